"""Turns pytest's reports of one test into an outcome and a message."""

from __future__ import annotations

from collections.abc import Sequence

import pytest


def skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
    return reason.removeprefix("Skipped: ")


def describe_failure(report: pytest.TestReport | pytest.CollectReport, prefix: str = "") -> str:
    """One line that says what went wrong, then pytest's own account."""
    account = report.longreprtext
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        summary = crash.message.partition("\n")[0]
    else:
        lines = account.splitlines()
        errors = [line[1:].strip() for line in lines if line.startswith("E ")]
        summary = (errors or lines or ["failed"])[0]
    parts = [prefix + summary, account if account != summary else ""]
    parts += [f"{title}:\n{text}" for title, text in report.sections]
    return "\n".join(part for part in parts if part)


def _is_subtest(report: pytest.TestReport) -> bool:
    return hasattr(report, "context")


def judge(reports: Sequence[pytest.TestReport]) -> tuple[str, str]:
    failures = [report for report in reports if report.failed]
    if failures:
        # A plugin that runs tests in a child reports that child's crash with a phase of "???".
        around = ("setup", "teardown")
        messages = [describe_failure(r, f"in {r.when}: " if r.when in around else "") for r in failures]
        return "error" if all(r.when in around for r in failures) else "failed", "\n\n".join(messages)
    own = [report for report in reports if not _is_subtest(report)]
    for report in own:
        if report.skipped and hasattr(report, "wasxfail"):
            return "xfailed", report.wasxfail.removeprefix("reason: ")
        if report.skipped:
            return "skipped", skip_reason(report)
    for report in own:
        if report.when == "call" and report.passed:
            return "passed", "passed, though marked xfail" if hasattr(report, "wasxfail") else ""
    return "error", "pytest never called the test; an option or a plugin kept it from running"
