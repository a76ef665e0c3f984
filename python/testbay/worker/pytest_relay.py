"""Gives the controller's plugins the reports behind each final result, as xdist gives them its workers'."""

from __future__ import annotations

import builtins
import warnings
from typing import Any, NamedTuple

import pytest

from .pytest_xdist import Node
from .session_files import SESSION_END, Record, RecordedWarning, SessionFiles

END_OF_OUTPUT = "\n[testbay: end of the test's output]\n"  # in a log, before the runner's remarks


class FinalResult(NamedTuple):
    """As the runner sends it."""

    id: str
    outcome: str
    has_failed: bool
    message: str
    seconds: float
    log: str
    attempt: tuple[int, int] | None  # the worker, and the position in it


class Relay:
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
        self.failures = 0  # the failed reports that have been passed on
        self.has_gaps = False  # a test did not get to its end, or its worker's `workeroutput` never came

    def pass_on(self, result: FinalResult) -> None:
        if result.id not in self._node_ids:
            self._read_listings()
        record = self._files.take_record(*result.attempt) if result.attempt else None
        if result.id not in self._node_ids:  # a module that could not be collected
            return
        # A narrowed worker's `workeroutput` describes only a part of the suite.
        self.has_gaps = self.has_gaps or record is None or record.details["narrowed"]
        node = self._node_of(result.attempt[0], record) if result.attempt and record else None
        # Under a second tool or target. Plugins keep a test's last report, and that must not hide a failure.
        if self._has_failed.get(result.id) and not result.has_failed:
            return
        if record and result.id not in self._has_failed:
            self._pass_on_warnings(record)
        self._has_failed[result.id] = result.has_failed

        reports = [self._rebuild(data) for data in record.reports] if record else []
        self.has_gaps = self.has_gaps or result.has_failed or any(report.failed for report in reports)
        if not _agree(reports, result):
            reports = _made_up_reports(self._node_ids[result.id], result)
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
        self.has_gaps = self.has_gaps or len(self._has_failed) < len(self._node_ids)
        for worker, node in self._nodes.items():
            if record := self._files.take_record(worker, SESSION_END):
                self._pass_on_warnings(record)
                node.workeroutput = record.details
            self.has_gaps = self.has_gaps or record is None
            self._hook.pytest_testnodedown(node=node, error=None if record else "Not properly terminated")
        return sum(hasattr(node, "workeroutput") for node in self._nodes.values())

    def _read_listings(self) -> None:
        for listing in self._files.read_new_listings():
            if not self._node_ids:
                self._pass_on_warnings(listing)
            self._node_ids.update(listing.details)
            self._item_indexes = {test_id: index for index, test_id in enumerate(self._node_ids)}
            self._session.testscollected = len(self._node_ids)
            for report in map(self._rebuild, listing.reports):
                if report.nodeid not in self._collectors_seen:
                    self._collectors_seen.add(report.nodeid)
                    self.failures += report.failed
                    self.has_gaps = self.has_gaps or report.failed
                    self._hook.pytest_collectreport(report=report)

    def _node_of(self, worker: int, record: Record) -> Node:
        """A worker is made known by the first final result that comes from it."""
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

    def _pass_on_warnings(self, record: Record) -> None:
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


def _agree(reports: list[pytest.TestReport], result: FinalResult) -> bool:
    """They do not if a tool, a crash or an override has decided the result."""
    return bool(reports) and any(report.failed for report in reports) == result.has_failed


def _made_up_reports(nodeid: str, result: FinalResult) -> list[pytest.TestReport]:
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
    """The runner has captured the output in pytest's place."""
    if not log or any(report.capstdout or report.capstderr for report in reports):
        return
    with open(log, encoding="utf-8", errors="replace") as file:
        output = file.read().partition(END_OF_OUTPUT)[0]
    for report in reports:
        if output and report.when != "setup":
            report.sections.append(("Captured stdout call", output))
