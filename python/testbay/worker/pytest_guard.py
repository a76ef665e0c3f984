"""Reports hooks that count a failure, add a test or run the tests, which the runner would not notice."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .worker import Worker


class SessionGuard:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._config: pytest.Config | None = None  # set when pytest_runtestloop is called
        self._listed: list[pytest.Item] | None = None  # None until the runner's own loop has begun
        self._failures_known = 0  # the part of `session.testsfailed` that the runner has been told of

    def begin(self, session: pytest.Session) -> None:
        self._listed = list(session.items)

    def count_failures(self, count: int) -> None:
        self._failures_known += count

    def check(self, session: pytest.Session, when: str) -> None:
        if session.testsfailed > self._failures_known:
            self._failures_known = session.testsfailed
            self._worker.report_problem(f"a hook has counted a failure that is no test's own, {when}")
        if len(session.items) != len(self._listed or ()):
            self._check_items(session, when)

    def end(self, session: pytest.Session) -> None:
        """Resets the failure count, so that an exit status other than 0 means an unreported problem."""
        self.check(session, "outside any test")
        self._check_items(session, "outside any test")
        session.testsfailed = 0

    def _check_items(self, session: pytest.Session, when: str) -> None:
        assert self._listed is not None
        if session.items == self._listed:  # far cheaper than hashing every item
            return
        listed = set(self._listed)
        if added := [item.nodeid for item in session.items if item not in listed]:
            self._worker.report_problem(
                f"a hook has added {added[0]} to the session {when}, and only collected tests are run; "
                "add tests in pytest_collection_modifyitems"
            )
        self.begin(session)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        self._config = session.config
        if (yield).excinfo is None:
            self._refuse_other_loop()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self) -> None:
        self._refuse_other_loop()

    def _refuse_other_loop(self) -> None:
        if self._listed is not None or self._config is None:
            return
        loops = [
            hook.plugin_name
            for hook in self._config.hook.pytest_runtestloop.get_hookimpls()
            if not hook.function.__module__.startswith(("_pytest.", f"{__package__}."))
        ]
        raise pytest.UsageError(
            f"pytest_runtestloop of {' or '.join(loops)} runs the tests itself, so testbay cannot; "
            "have it return None where the variable TESTBAY_TMPDIR is set"
        )
