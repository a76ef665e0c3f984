"""Reads the tools that testbay.testing's `compute_sanitizer` decorator selects for a pytest item."""

from __future__ import annotations

from typing import Any


def tools_of(item: Any) -> list[str]:
    select_tools = getattr(getattr(item, "function", None), "testbay_tools", None)
    if select_tools is None:
        return []
    params = item.callspec.params if hasattr(item, "callspec") else {}
    # Indirect parameters are left out, because the test gets the fixture's value and not the parameter.
    fixtures = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    direct = {
        name: value
        for name, value in params.items()
        if name not in fixtures or fixtures[name][-1].func.__module__.startswith("_pytest")
    }
    tools: list[str] = select_tools(direct, item.fixturenames)
    return tools
