"""Forwards the pytest reports of each final result to the controller's plugins, as xdist does."""

from __future__ import annotations

import builtins
import warnings
from typing import Any, NamedTuple

import pytest

from .pytest_xdist import Node
from .session_files import SESSION_END, Record, RecordedWarning, SessionFiles

END_OF_OUTPUT = "\n[testbay: end of the test's output]\n"  # in a log, before the runner's remarks


class FinalResult(NamedTuple):
    """One line of results.jsonl."""

    id: str
    outcome: str
    has_failed: bool
    message: str
    seconds: float
    log: str
    attempt: tuple[int, int] | None  # the worker, and the position in it


class ReportRelay:
    def __init__(self, session: pytest.Session, files: SessionFiles, inputs: list[dict[str, Any]]) -> None:
        self._session = session
        self._config = session.config
        self._hook = session.config.hook
        self._files = files
        self._inputs = inputs
        self._node_ids: dict[str, str] = {}
        self._item_indexes: dict[str, int] = {}  # each id's position in `_node_ids`
        self._nodes: dict[int, Node] = {}  # by the runner's number for the worker
        self._has_failed: dict[str, bool] = {}  # by the id of each test that has had a result
        self._collectors_seen: set[str] = set()
        self.failures = 0  # the number of failed reports that have been forwarded
        # True if a test did not run to its end, or a worker's `workeroutput` is missing or partial.
        self.is_incomplete = False

    def forward(self, result: FinalResult) -> None:
        if result.id not in self._node_ids:
            self._read_listings()
        record = self._files.take_record(*result.attempt) if result.attempt else None
        if result.id not in self._node_ids:  # a module that could not be collected
            return
        # A narrowed worker's `workeroutput` describes only a part of the suite.
        self.is_incomplete = self.is_incomplete or record is None or record.details["narrowed"]
        node = self._node_of(result.attempt[0], record) if result.attempt and record else None
        # A test has a result for each tool and target. A pass is dropped after a failure, because plugins
        # keep only a test's last report.
        if self._has_failed.get(result.id) and not result.has_failed:
            return
        if record and result.id not in self._has_failed:
            self._forward_warnings(record)
        self._has_failed[result.id] = result.has_failed

        reports = [self._rebuild(data) for data in record.reports] if record else []
        self.is_incomplete = (
            self.is_incomplete or result.has_failed or any(report.failed for report in reports)
        )
        if not _reports_match(reports, result):
            reports = _synthetic_reports(self._node_ids[result.id], result)
        _attach_log(reports, result.log)
        node = node or Node(self._config, self._inputs[0])
        origin = {"node": node, "worker_id": node.gateway.id, "testrun_uid": node.workerinput["testrunuid"]}
        place = {"nodeid": reports[0].nodeid, "location": reports[0].location}
        self._hook.pytest_runtest_logstart(**place)
        for report in reports:
            vars(report).update(origin, item_index=self._item_indexes[result.id])
            self.failures += report.failed
            self._hook.pytest_runtest_logreport(report=report)
        self._hook.pytest_runtest_logfinish(**place)

    def finish(self) -> int:
        """Call once every worker has ended. Returns how many of them have left their `workeroutput`."""
        self._read_listings()
        self.is_incomplete = self.is_incomplete or len(self._has_failed) < len(self._node_ids)
        for worker, node in self._nodes.items():
            if record := self._files.take_record(worker, SESSION_END):
                self._forward_warnings(record)
                node.workeroutput = record.details
            self.is_incomplete = self.is_incomplete or record is None
            self._hook.pytest_testnodedown(node=node, error=None if record else "Not properly terminated")
        return sum(hasattr(node, "workeroutput") for node in self._nodes.values())

    def _read_listings(self) -> None:
        for listing in self._files.read_new_listings():
            if not self._node_ids:
                self._forward_warnings(listing)
            self._node_ids.update(listing.details)
            self._item_indexes = {test_id: index for index, test_id in enumerate(self._node_ids)}
            self._session.testscollected = len(self._node_ids)
            for report in map(self._rebuild, listing.reports):
                if report.nodeid not in self._collectors_seen:
                    self._collectors_seen.add(report.nodeid)
                    self.failures += report.failed
                    self.is_incomplete = self.is_incomplete or report.failed
                    self._hook.pytest_collectreport(report=report)

    def _node_of(self, worker: int, record: Record) -> Node:
        """Announces a worker to the plugins at its first final result, so they never see one without any."""
        if worker not in self._nodes:
            node = self._nodes[worker] = Node(self._config, self._inputs[record.details["seat"]])
            self._hook.pytest_testnodeready(node=node)
            self._hook.pytest_xdist_node_collection_finished(node=node, ids=self._ids_for_hook())
        return self._nodes[worker]

    def _ids_for_hook(self) -> list[str]:
        is_wanted = self._hook.pytest_xdist_node_collection_finished.get_hookimpls()
        return list(self._node_ids.values()) if is_wanted else []

    def _rebuild(self, data: dict[str, Any]) -> Any:
        return self._hook.pytest_report_from_serializable(config=self._config, data=data)

    def _forward_warnings(self, record: Record) -> None:
        for warning in (RecordedWarning(*fields) for fields in record.warnings):
            if warning.module == "builtins" and hasattr(builtins, warning.category):
                kind = getattr(builtins, warning.category)
            else:  # importing the real class could take seconds
                kind = type(warning.category, (Warning,), {"__module__": warning.module})
            message = warnings.WarningMessage(kind(warning.text), kind, warning.filename, warning.lineno)
            self._hook.pytest_warning_recorded.call_historic(
                kwargs={
                    "warning_message": message,
                    "when": warning.when,
                    "nodeid": warning.nodeid,
                    "location": None,
                }
            )


def _reports_match(reports: list[pytest.TestReport], result: FinalResult) -> bool:
    """Whether pytest's reports have the final verdict. A tool, a crash or an override can change it."""
    return bool(reports) and any(report.failed for report in reports) == result.has_failed


def _synthetic_reports(nodeid: str, result: FinalResult) -> list[pytest.TestReport]:
    path, _, name = nodeid.partition("::")

    def report(when: Any, outcome: Any = "passed", longrepr: Any = None, **extra: Any) -> pytest.TestReport:
        return pytest.TestReport(nodeid, (path, 0, name), {}, outcome, longrepr, when, **extra)

    if result.has_failed:
        call = report("call", "failed", f"{result.outcome}: {result.message}", duration=result.seconds)
    elif result.outcome == "skipped":
        return [report("setup", "skipped", (path, 0, f"Skipped: {result.message}")), report("teardown")]
    elif result.outcome == "xfailed":
        call = report("call", "skipped", result.message, duration=result.seconds, wasxfail=result.message)
    else:
        call = report("call", duration=result.seconds)
    return [report("setup"), call, report("teardown")]


def _attach_log(reports: list[pytest.TestReport], log: str) -> None:
    """Adds the test's output from its log, because the runner has captured it and pytest has not."""
    if not log or any(report.capstdout or report.capstderr for report in reports):
        return
    with open(log, encoding="utf-8", errors="replace") as file:
        output = file.read().partition(END_OF_OUTPUT)[0]
    for report in reports:
        if output and report.when != "setup":
            report.sections.append(("Captured stdout call", output))
