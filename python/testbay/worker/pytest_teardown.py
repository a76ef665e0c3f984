"""Ends the fixtures that are wider than one test.

pytest decides which of them to keep from the next test. Promising that test in advance would tie it to
this worker while others sit idle. So pytest is told the one that follows in its own order, and if another
comes instead, what that one does not share is torn down before it starts.
"""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Iterator
from typing import Any

import pytest
from _pytest.warnings import catch_warnings_for_item

from .worker import Worker


class Teardown:
    def __init__(self, session: pytest.Session, worker: Worker) -> None:
        self._worker = worker
        state: Any = session._setupstate
        self._state = state
        self._tear_down = state.teardown_exact
        self._running: pytest.Item | None = None
        self._previous: pytest.Item | None = None
        state.teardown_exact = self._after_test

    @contextlib.contextmanager
    def during(self, item: pytest.Item) -> Iterator[None]:
        self._running = self._previous = item
        try:
            yield
        finally:
            self._running = None

    def prepare_for(self, item: pytest.Item | None) -> bool:
        """Ends what the item does not share with the test before. Returns whether to go on and run it."""
        previous = self._previous
        if previous is None or not self._ending_before(item):
            return True
        # Outside pytest's own hooks, so its warning filters have to be put back.
        with catch_warnings_for_item(previous.config, previous.ihook, "runtest", previous):
            self._end_wider(item, before_test=True)
        return not self._worker.told_to_stop

    def _after_test(self, nextitem: pytest.Item | None) -> None:
        __tracebackhide__ = True
        running = self._running
        if running is None or not self._worker.is_own_process():
            self._tear_down(nextitem)
            return
        try:
            self._tear_down(running.parent)  # the test's own, whose errors are the test's
        finally:
            if self._ending_before(nextitem):
                self._end_wider(nextitem, before_test=False)

    def _ending_before(self, item: pytest.Item | None) -> list[Any]:
        kept = item.listchain() if item else []
        return [node for node in self._state.stack if node not in kept]

    def _end_wider(self, item: pytest.Item | None, before_test: bool) -> None:
        """Which test happens to come last in a worker is chance, so an error here is the suite's."""
        innermost = self._ending_before(item)[-1]
        with self._worker.outside(before_test):
            try:
                self._tear_down(item)
            except (KeyboardInterrupt, pytest.exit.Exception):
                raise
            except BaseException as error:
                self._worker.report_problem(
                    f"a fixture's teardown failed after the tests of {innermost.nodeid}: {error!r}\n"
                    + "".join(traceback.format_exception(type(error), error, error.__traceback__, limit=-3))
                )
