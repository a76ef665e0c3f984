"""A worker's link to its suite's controller: it reads `workerinput`, and writes reports and warnings."""

from __future__ import annotations

import os
import warnings
from collections.abc import Generator, Sequence
from typing import Any

import pytest

from .lease import MASKS
from .pytest_benchmarks import export_benchmarks
from .session_files import SESSION_END, Record, RecordedWarning, SessionFiles
from .worker import Worker


class ControllerLink:
    def __init__(self, worker: Worker, config: pytest.Config) -> None:
        """Waits until the controller's session has started."""
        self._worker = worker
        self._config: Any = config
        self._files = SessionFiles(worker.settings.controller)
        self._collect_reports: list[pytest.CollectReport] = []
        self._warnings: list[Any] = []
        start = self._files.wait_for_start()
        vars(config).update(workerinput=start.inputs[worker.settings.seat], workeroutput={})
        _inherit_variables(start.variables)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._collect_reports.append(report)

    def pytest_warning_recorded(
        self, warning_message: warnings.WarningMessage, when: str, nodeid: str
    ) -> None:
        if when == "config":  # the controller's own configuration raises the same warnings
            return
        kind, text = warning_message.category, str(warning_message.message)
        place = warning_message.filename, warning_message.lineno
        self._warnings.append(RecordedWarning(kind.__name__, kind.__module__, text, *place, when, nodeid))

    def send_listing(self, node_ids: dict[str, str]) -> None:
        self._files.write_listing(self._record(self._collect_reports, node_ids))

    def drop_listing(self) -> None:
        """Discards the warnings of collection, which the controller gets with another worker's listing."""
        self._warnings.clear()

    def send_reports(self, reports: Sequence[pytest.TestReport]) -> None:
        if self._worker.attempt and self._worker.is_own_process():
            details = {"seat": self._worker.settings.seat, "narrowed": self._worker.is_narrowed}
            self._files.write_record(*self._worker.attempt, self._record(reports, details))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> Generator[None, Any, None]:
        output = self._config.workeroutput
        output.update(exitstatus=exitstatus, shouldfail=session.shouldfail, shouldstop=session.shouldstop)
        attempt = self._worker.attempt if self._worker.is_own_process() else None
        if attempt:
            export_benchmarks(self._config)
        if (yield).excinfo is None and attempt:
            self._files.write_record(attempt[0], SESSION_END, self._record([], output))

    def _record(self, reports: Sequence[Any], details: dict[str, Any]) -> Record:
        serialize = self._config.hook.pytest_report_to_serializable
        recorded, self._warnings = self._warnings, []
        return Record(
            [serialize(config=self._config, report=report) for report in reports], recorded, details
        )


def _inherit_variables(variables: dict[str, tuple[str | None, str | None]]) -> None:
    """Copies the variables that the controller's hooks have set. xdist's workers would inherit them."""
    for name, (before, after) in variables.items():
        if name in MASKS or os.environ.get(name) != before:  # this worker has a value of its own
            continue
        if after is None:
            del os.environ[name]
        else:
            os.environ[name] = after
