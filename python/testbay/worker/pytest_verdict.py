"""Turns pytest's reports of one test into an outcome and a message."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pytest

from .channel import escape_surrogates
from .worker import headline

DOCTEST_FAILURE = re.compile(r"^(UNEXPECTED EXCEPTION: .*|(Expected|Differences)\b(.+\n?)+)", re.MULTILINE)


def skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
    return reason.removeprefix("Skipped: ")


def describe_failure(report: pytest.TestReport | pytest.CollectReport, prefix: str = "") -> str:
    """One line that says what went wrong, then pytest's full text."""
    full_text = report.longreprtext
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        summary = headline(crash.message)
    else:
        errors = [line[1:] for line in full_text.splitlines() if line.startswith("E ")]
        summary = (
            headline("\n".join(errors)) or _doctest_headline(full_text) or headline(full_text) or "failed"
        )
    parts = [prefix + summary, full_text if full_text != summary else ""]
    parts += [f"{title}:\n{text}" for title, text in report.sections]
    return "\n".join(part for part in parts if part)


def _doctest_headline(full_text: str) -> str:
    """Finds the mismatch, since the text of a failed doctest starts with its source and not the error."""
    found = DOCTEST_FAILURE.search(full_text) if ">>> " in full_text else None
    return "doctest: " + " ".join(found[0].split())[:200] if found else ""


def is_marked_to_skip(item: pytest.Item) -> bool:
    """Whether a mark skips the test, so that the skip cannot depend on the tests before it."""
    if any(getattr(getattr(item, owner, None), "__unittest_skip__", False) for owner in ("cls", "function")):
        return True
    # A condition that is a string does not count, because it is evaluated only when the test starts.
    conditions = [
        c for mark in item.iter_markers("skipif") for c in (*mark.args, mark.kwargs.get("condition"))
    ]
    return item.get_closest_marker("skip") is not None or any(c is True for c in conditions)


def properties_in(reports: Sequence[pytest.TestReport]) -> list[tuple[str, str]]:
    """What `record_property` has recorded."""
    return [
        (escape_surrogates(str(name)), escape_surrogates(str(value)))
        for name, value in (reports[-1].user_properties if reports else ())
    ]


def is_subtest(report: pytest.TestReport) -> bool:
    return hasattr(report, "context")


def outcome_and_message(reports: Sequence[pytest.TestReport]) -> tuple[str, str]:
    failures = [report for report in reports if report.failed]
    if failures:
        # A plugin that runs tests in a child reports that child's crash with a phase of "???".
        fixture_phases = ("setup", "teardown")
        messages = [
            describe_failure(r, f"in {r.when}: " if r.when in fixture_phases else "") for r in failures
        ]
        return "error" if all(r.when in fixture_phases for r in failures) else "failed", "\n\n".join(messages)
    own = [report for report in reports if not is_subtest(report)]
    for report in own:
        if report.skipped and hasattr(report, "wasxfail"):
            return "xfailed", report.wasxfail.removeprefix("reason: ")
        if report.skipped:
            return "skipped", skip_reason(report)
    for report in own:
        if report.when == "call" and report.passed:
            return "passed", "passed, though marked xfail" if hasattr(report, "wasxfail") else ""
    return "error", "pytest never called the test; an option or a plugin kept it from running"
