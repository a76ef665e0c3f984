"""Finds the tests that have to run in one worker, in pytest's order."""

from __future__ import annotations

from typing import Any

import pytest

from .worker import Settings

WHOLE_SUITE = "@"


class Groups:
    def __init__(self, option: Any, settings: Settings) -> None:
        """Call before xdist's options are turned off."""
        self._option = option
        self._distribution = getattr(option, "dist", "no")
        # The runner consumes a -n on the command line. So this one is from addopts, and has lower priority.
        counts = (getattr(option, "numprocesses", None), getattr(option, "maxprocesses", None) or None)
        self._is_serial = (counts[0] in (0, 1) and not settings.workers) or counts[1] == 1

    def names(self, items: list[pytest.Item]) -> dict[pytest.Item, str]:
        """The group of each test that has one."""
        by_file = self._distribution in ("loadfile", "loadscope")
        ordered = _marked(items, "order") if hasattr(self._option, "order_scope") else {}
        # --sw needs pytest's order, because it assumes that every test before the last failure has passed.
        if self._is_serial or getattr(self._option, "stepwise", False):
            return dict.fromkeys(items, WHOLE_SUITE)
        if ordered and not by_file and self._option.order_scope not in ("module", "class"):
            return dict.fromkeys(items, WHOLE_SUITE)

        dependent = _marked(items, "dependency") if hasattr(self._option, "ignore_unknown_dependency") else {}
        if any(mark.kwargs.get("scope") in ("session", "package") for mark in dependent.values()):
            return dict.fromkeys(items, WHOLE_SUITE)
        files = {_file_of(item) for item in (items if by_file else [*ordered, *dependent])}
        names = {item: _file_of(item) for item in items if _file_of(item) in files} if files else {}
        for item in _marked(items, "xdist_group") if self._distribution == "loadgroup" else ():
            if item in names:  # it belongs to two groups
                return dict.fromkeys(items, WHOLE_SUITE)
            names[item] = _xdist_group(item)
        return names


def _file_of(item: pytest.Item) -> str:
    return item.nodeid.partition("::")[0]


def _marked(items: list[pytest.Item], name: str) -> dict[pytest.Item, pytest.Mark]:
    return {item: mark for item in items if (mark := item.get_closest_marker(name))}


def _xdist_group(item: pytest.Item) -> str:
    marks = item.iter_markers("xdist_group")
    names = {str(mark.args[0] if mark.args else mark.kwargs.get("name", "default")) for mark in marks}
    return "@group " + "_".join(sorted(names))


def make_groups_adjacent(tests: list[dict[str, Any]]) -> None:
    """Moves each group's tests next to its first, because the runner groups only adjacent tests."""
    firsts: dict[str, int] = {}
    places = {
        test["id"]: firsts.setdefault(test["file"], place) if test.get("whole") else place
        for place, test in enumerate(tests)
    }
    tests.sort(key=lambda test: places[test["id"]])
