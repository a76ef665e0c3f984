"""A pytest plugin that writes each test's verdict, in testbay's words, to the file in VERDICTS_FILE."""

import json
import os
from pathlib import Path

import pytest

verdicts: dict[str, str] = {}


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if not report.passed:
        verdicts[report.nodeid] = "skipped" if report.skipped else "error"


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    verdict: str = report.outcome
    if report.skipped and hasattr(report, "wasxfail"):
        verdict = "xfailed"
    elif report.failed and report.when != "call":
        verdict = "error"
    if verdicts.get(report.nodeid, "passed") == "passed":
        verdicts[report.nodeid] = verdict


def pytest_sessionfinish() -> None:
    Path(os.environ["VERDICTS_FILE"]).write_text(json.dumps(verdicts))
