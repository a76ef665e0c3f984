"""Which tools a pytest case is to run under, by testbay.testing's decorator."""

from __future__ import annotations

from typing import Any


def tools_of(item: Any) -> list[str]:
    ask = getattr(getattr(item, "function", None), "testbay_tools", None)
    if ask is None:
        return []
    given = item.callspec.params if hasattr(item, "callspec") else {}
    # An indirect parameter goes to a fixture, whose value the test gets instead.
    fixtures = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    direct = {
        name: value
        for name, value in given.items()
        if name not in fixtures or fixtures[name][-1].func.__module__.startswith("_pytest")
    }
    tools: list[str] = ask(direct, item.fixturenames)
    return tools
