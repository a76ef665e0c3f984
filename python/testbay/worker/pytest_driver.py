"""Runs the tests that the runner asks for through the real pytest."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from .channel import clean
from .decorated import tools_of
from .pytest_coverage import measure_only
from .pytest_habits import Habits, marked_timeout, usual_timeout
from .pytest_teardown import Teardown
from .pytest_verdict import describe_failure, judge, skip_reason
from .worker import Listing, Worker

Wrapper = Generator[None, Any, None]


def run(worker: Worker) -> int:
    # The runner captures the output: raw, bounded, and not lost when the process dies.
    args = ["--capture=no", *worker.settings.paths, *worker.settings.args]
    sys.argv = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *args]
    habits = Habits(worker)
    driver = Driver(worker, habits)
    plugins = [driver, habits, *([WiderFixtures(worker)] if worker.settings.under_tool else [])]
    status = int(pytest.main(args, plugins=plugins))
    # pytest calls a broken conftest.py a usage error, but the command line is not at fault.
    return int(pytest.ExitCode.INTERNAL_ERROR) if driver.conftest_failed else status


class Driver:
    def __init__(self, worker: Worker, habits: Habits) -> None:
        self._habits = habits
        self.conftest_failed = False
        self._worker = worker
        self._listing = Listing(worker.settings.base)
        self._collector_paths: dict[str, str] = {}
        self._reports: list[pytest.TestReport] = []
        self._told_of_stop = False
        self._failures_reported: int | None = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Wrapper:
        measures = measure_only(early_config.known_args_namespace, self._worker.settings)
        self._listing.about_suite["has_epilogue"] = measures
        raised = (yield).excinfo
        self.conftest_failed = raised is not None and not issubclass(raised[0], pytest.UsageError)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        option = config.option
        if option.collectonly:
            raise pytest.UsageError("--collect-only runs no test; use `testbay list`")
        self._habits.take_over(option)
        self._listing.about_suite.update(max_fail=option.maxfail or 0, junit=clean(self._habits.junit))
        option.maxfail = 0  # the runner counts failures across workers
        yield

    def pytest_configure(self, config: pytest.Config) -> None:
        needs = "gpus, gpu_memory, exclusive, timeout, isolation, tools, ranks, share_gpus, retries"
        config.addinivalue_line("markers", f"testbay({needs}): what the test needs from testbay")

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        self._collector_paths[collector.nodeid] = str(collector.path)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.passed:
            return
        path = self._collector_paths.get(report.nodeid, report.fspath)
        name = report.nodeid.partition("::")[2]
        if report.skipped:
            self._listing.add_verdict(path, name, "skipped", skip_reason(report))
        else:
            self._listing.add_verdict(path, name, "error", describe_failure(report, "cannot be collected: "))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = session.items
        usual = usual_timeout(session.config)
        positions = {self._list(item, usual): position for position, item in enumerate(items)}
        if self._habits.distribution == "loadgroup":  # the runner takes a group's tests to be together
            self._listing.tests.sort(key=lambda test: test["file"] if test.get("whole") else "")
        if self._worker.leave_template():
            _reopen_capture(session.config)
        teardown = Teardown(session, self._worker)
        with _quiet_terminal(session.config):
            for test_id in self._worker.serve(self._listing):
                position = positions.get(test_id)
                if position is None:
                    self._worker.report_unknown(self._listing)
                    continue
                if teardown.prepare_for(items[position]):
                    self._run(items[position], items[(position + 1) % len(items)], teardown)
            teardown.prepare_for(None)
        self._failures_reported = session.testsfailed
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)
        if report.failed and self._worker.settings.progress:
            self._worker.report_failing(judge(self._reports)[1])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Wrapper:
        # The runner knows of the failed tests. With them cleared, any status means something more.
        explained = (pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)
        if session.exitstatus in explained and session.testsfailed == self._failures_reported:
            session.exitstatus = pytest.ExitCode.OK
        yield

    def _list(self, item: pytest.Item, usual: float | None) -> str:
        marks = list(item.iter_markers())
        # The mark nearest the test comes last, and wins.
        settings = [pair for mark in reversed(marks) if mark.name == "testbay" for pair in _settings_in(mark)]
        details: dict[str, object] = {"tags": sorted({mark.name for mark in marks}), "settings": settings}
        if marks and (seconds := marked_timeout(item)):
            settings.insert(0, ("timeout", f"{seconds:f}"))
        if tools := tools_of(item):
            details["usual_tools"] = tools
        if usual:
            details["usual_timeout"] = usual
        if group := self._habits.group_of(item):
            details.update(file=clean(group), whole=True)
        return self._listing.add(str(item.path), item.nodeid.partition("::")[2], **details)

    def _run(self, item: pytest.Item, following: pytest.Item, teardown: Teardown) -> None:
        self._reports = []
        with teardown.during(item):
            nextitem = None if self._worker.is_last_test else following
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=nextitem)
        reason = item.session.shouldfail or item.session.shouldstop
        if reason and not self._told_of_stop:
            self._told_of_stop = True
            self._worker.report_problem(f"a plugin has failed the session after {item.nodeid}: {reason}")
        self._worker.report(*judge(self._reports))


def _settings_in(mark: pytest.Mark) -> list[tuple[str, str]]:
    """As text, which the runner reads as it does a flag's or a config's."""

    def as_text(value: object) -> str:
        return clean(",".join(map(str, value)) if isinstance(value, (list, tuple, set)) else str(value))

    unnamed = [(as_text(value), "") for value in mark.args]
    return unnamed + [(name, as_text(value)) for name, value in mark.kwargs.items() if value is not None]


class WiderFixtures:
    """Keeps what a tool finds while a wider fixture is built apart from the test that first needs it."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._inside = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        if fixturedef.scope == "function" or self._inside or not self._worker.is_own_process():
            yield
            return
        self._inside = True
        with self._worker.outside():
            yield
        self._inside = False


def _reopen_capture(config: pytest.Config) -> None:
    """With --capture=fd, a fork shares its capture files with the workers before it."""
    capture = config.pluginmanager.getplugin("capturemanager")
    if capture is not None and config.getoption("capture") == "fd":
        capture.stop_global_capturing()
        capture.start_global_capturing()
        capture.suspend_global_capture()


@contextlib.contextmanager
def _quiet_terminal(config: pytest.Config) -> Iterator[None]:
    """Keeps pytest's progress out of the tests' logs. Its summary still goes to the worker's log."""
    writer = getattr(config.pluginmanager.getplugin("terminalreporter"), "_tw", None)
    if writer is None:
        yield
        return
    original = writer._file
    with open(os.devnull, "w", encoding="utf-8", errors="replace") as writer._file:
        try:
            yield
        finally:
            writer._file = original
