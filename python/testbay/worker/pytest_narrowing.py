"""Makes a narrowed worker's pytest skip the files that the worker does not need.

pytest keeps its arguments and still visits every folder, so the rootdir, the conftests and the node ids are
those of a whole collection. Each file is decided as pytest reaches it, because a worker that is forked in the
middle of collection learns only then that it is narrowed.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .narrowing import DUPLICATE_SUFFIX
from .worker import Listing, Worker


class NarrowCollection:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        file = collector.getparent(pytest.File)  # type: ignore[type-abstract]
        # Before pytest 8 a package is a File too, and skipping it would skip the files in it.
        if (
            file is None
            or isinstance(file, pytest.Package)
            or not self._worker.narrowing.skip(str(file.path))
        ):
            return None
        return pytest.CollectReport(collector.nodeid, "passed", longrepr=None, result=[])

    @pytest.hookimpl(hookwrapper=True, specname="pytest_make_collect_report")
    def pytest_allow_unmatched_arguments(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        """An argument FILE::NAME matches nothing if its file was skipped, which pytest calls an error."""
        yield
        if isinstance(collector, pytest.Session) and self._worker.narrowing.has_skipped:
            collector._notfound.clear()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, None]:
        """Puts back the wanted tests that a hook has deselected.

        A plugin such as pytest-split chooses by position, so it chooses other tests from a part of the suite.
        """
        collected = list(items)
        yield
        narrowing = self._worker.narrowing
        if not narrowing.has_skipped:
            return
        listing = Listing(self._worker.settings.base)
        missing = set(narrowing.ids).difference(listing.add(*path_and_name(item)) for item in items)
        wanted = missing | {DUPLICATE_SUFFIX.sub("", test_id) for test_id in missing}
        kept = set(items)
        items += [
            item
            for item in collected
            if item not in kept and listing.plain_id(*path_and_name(item)) in wanted
        ]


def path_and_name(item: pytest.Item) -> tuple[str, str]:
    """The two parts from which the item's testbay id is made."""
    return str(item.path), item.nodeid.partition("::")[2]
