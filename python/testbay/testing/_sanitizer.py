"""A decorator that runs chosen cases of a test under compute-sanitizer."""

from __future__ import annotations

import enum
import functools
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from ._delegate import check_through_testbay

Test = TypeVar("Test", bound=Callable[..., Any])


class ComputeSanitizerTool(enum.Enum):
    MEMCHECK = "memcheck"
    RACECHECK = "racecheck"
    SYNCCHECK = "synccheck"
    INITCHECK = "initcheck"


def _should_run_directly() -> bool:
    """True in a testbay worker, which has already chosen the tools, and under a tool."""
    under_tool = os.environ.get("TESTBAY_TOOL") or "NV_SANITIZER_INJECTION_PORT_BASE" in os.environ
    return "_testbay_worker" in sys.modules or bool(under_tool)


def compute_sanitizer(**target_kwargs: Any) -> Callable[[Test], Test]:
    """Runs the cases whose arguments have these values under compute-sanitizer, and the others as usual.

    `tools_to_check` is a list of ComputeSanitizerTool, by default memcheck alone. `clear_torch_cache` empties
    torch's cache before each case. A case with a false `run_sanitizer` argument is not sanitized, and
    SKIP_COMPUTE_SANITIZER=1 in the environment turns all of this off.
    """
    clears_cache = target_kwargs.pop("clear_torch_cache", False)
    chosen = target_kwargs.pop("tools_to_check", [ComputeSanitizerTool.MEMCHECK])
    if not isinstance(chosen, (list, tuple)) or not chosen:
        raise TypeError(f"tools_to_check must be a list of at least one ComputeSanitizerTool, not {chosen!r}")
    tools = [ComputeSanitizerTool(tool).value for tool in chosen]

    def tools_for(arguments: Mapping[str, Any], not_known_yet: Any = ()) -> list[str]:
        """An argument that is not known yet, such as a fixture's value, is taken to select the case."""
        is_selected = all(
            arguments[name] is wanted or arguments[name] == wanted
            if name in arguments
            else name in not_known_yet
            for name, wanted in target_kwargs.items()
        )
        is_wanted = arguments.get("run_sanitizer", True) and os.environ.get("SKIP_COMPUTE_SANITIZER") != "1"
        return tools if is_selected and is_wanted else []

    def decorate(test: Test) -> Test:
        @functools.wraps(test)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            if clears_cache and os.environ.get("SKIP_COMPUTE_SANITIZER") != "1" and "torch" in sys.modules:
                sys.modules["torch"].cuda.empty_cache()
            if _should_run_directly() or not tools_for(kwargs):
                return test(*args, **kwargs)
            return check_through_testbay(tools)

        vars(wrapper)["testbay_tools"] = tools_for
        return cast("Test", wrapper)

    return decorate
