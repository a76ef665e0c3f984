"""Tears down the fixtures whose scope is wider than one test.

pytest needs to know the next test to decide which fixtures to keep. The runner does not choose that test in
advance, because that would tie it to this worker while others sit idle. So pytest is told the test that
follows in its own order. If another test comes, the fixtures that it does not share are torn down first.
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
        """Tears down what the item does not share with the previous test. Returns whether to run it."""
        previous = self._previous
        if previous is None or not self._nodes_not_shared_with(item):
            return True
        # This runs outside pytest's hooks, so pytest's warning filters have to be applied here.
        with catch_warnings_for_item(previous.config, previous.ihook, "runtest", previous):
            self._tear_down_wider(item, before_test=True)
        return not self._worker.told_to_stop

    def _after_test(self, nextitem: pytest.Item | None) -> None:
        __tracebackhide__ = True
        running = self._running
        if running is None or not self._worker.is_own_process():
            self._tear_down(nextitem)
            return
        try:
            self._tear_down(running.parent)  # function-scoped fixtures, whose errors fail the test
        finally:
            if self._nodes_not_shared_with(nextitem):
                self._tear_down_wider(nextitem, before_test=False)

    def _nodes_not_shared_with(self, item: pytest.Item | None) -> list[Any]:
        kept = item.listchain() if item else []
        return [node for node in self._state.stack if node not in kept]

    def _tear_down_wider(self, item: pytest.Item | None, before_test: bool) -> None:
        """Reports an error here as the suite's, because it is chance which test comes last in a worker."""
        innermost = self._nodes_not_shared_with(item)[-1]
        with self._worker.outside_test(before_test):
            try:
                self._tear_down(item)
            except (KeyboardInterrupt, pytest.exit.Exception):
                raise
            except BaseException as error:
                self._worker.report_problem(
                    f"a fixture's teardown failed after the tests of {innermost.nodeid}: {error!r}\n"
                    + "".join(traceback.format_exception(type(error), error, error.__traceback__, limit=-3))
                )
