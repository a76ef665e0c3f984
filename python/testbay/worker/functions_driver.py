"""Runs plain `test*` functions, for projects that use no framework."""

from __future__ import annotations

import ast
import faulthandler
import importlib
import inspect
import os
import random
import sys
import traceback
from collections.abc import Callable
from types import ModuleType

from .imports import ImportWatcher
from .worker import Listing, Settings, Worker, headline

USAGE_ERROR = 4  # as pytest has it
SEED_FUNCTIONS = {"numpy.random": "seed", "torch": "manual_seed"}

Function = Callable[[], object]


class NoSuchTestError(Exception):
    pass


def run(worker: Worker) -> int:
    faulthandler.enable()
    sys.argv = ["", *worker.settings.args]
    ImportWatcher(SEED_FUNCTIONS, _seed_library)  # seeds a library that is first imported inside a test
    listing = Listing(worker.settings.base)
    functions: dict[str, Function] = {}
    try:
        for path, names in _select(worker.settings).items():
            if worker.narrowing.skip(path):
                _search_first(os.path.dirname(path))  # later files may import the modules beside it
            else:
                functions.update(_collect(path, names, listing))
    except NoSuchTestError as error:
        print(error)
        return USAGE_ERROR
    worker.leave_template(collected=True)
    for test_id in worker.serve(listing):
        if test_id in functions:
            worker.lease.in_test_body = True
            worker.report(*_call(functions[test_id]))
        else:
            worker.report_unknown(listing)
    return 0


def _select(settings: Settings) -> dict[str, set[str] | None]:
    """Each file, with the functions that were asked for by name, or None for all."""
    selected: dict[str, set[str] | None] = {}
    for argument in [_locate(name, settings.paths) for name in settings.only] or settings.paths or ["."]:
        path, _, name = argument.partition("::")
        path = os.path.abspath(path)
        if os.path.isdir(path):
            selected.update(dict.fromkeys(_modules_in(path, settings)))
        elif not name:
            selected[path] = None
        elif (names := selected.setdefault(path, set())) is not None:
            names.add(name)
    return selected


def _locate(name: str, paths: list[str]) -> str:
    """Turns `module.function`, or `module.py::function`, into the whole path and the function."""
    module, _, function = name.rpartition("::" if "::" in name else ".")
    file = module if module.endswith(".py") else module.replace(".", os.sep) + ".py"
    for path in paths:
        candidate = os.path.join(path if os.path.isdir(path) else os.path.dirname(path), file)
        if module and function and os.path.isfile(candidate):
            return f"{candidate}::{function}"
    raise NoSuchTestError(f"{name!r} is not MODULE.FUNCTION for any module in {', '.join(paths)}")


def _modules_in(root: str, settings: Settings) -> list[str]:
    """Every module directly in the folder, and those in its subfolders that are named like tests."""
    modules = []
    for folder, subfolders, files in os.walk(root):
        for names in (subfolders, files):
            names[:] = sorted(
                n for n in names if n[0] != "." and not settings.excludes(os.path.join(folder, n))
            )
        if "pyvenv.cfg" in files and folder != root:
            subfolders.clear()
        names = [name for name in files if name.endswith(".py")]
        wanted = [n for n in names if folder == root or n.startswith("test_") or n.endswith("_test.py")]
        modules += [os.path.join(folder, name) for name in wanted]
    return modules


def _names_bound(path: str) -> tuple[set[str], set[str]]:
    """The test-like names that the file defines with `def`, and those that it assigns."""
    with open(path, "rb") as file:
        nodes = list(ast.walk(ast.parse(file.read(), path)))
    defined = {n.name for n in nodes if isinstance(n, (ast.FunctionDef, ast.AsyncFunctionDef))}
    assigned = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return {n for n in defined if n.startswith("test")}, {n for n in assigned if n.startswith("test")}


def _search_first(folder: str) -> None:
    if sys.path[0] != folder:
        sys.path.insert(0, folder)


def _import(path: str) -> ModuleType:
    folder, file = os.path.split(path)
    _search_first(folder)
    module = importlib.import_module(os.path.splitext(file)[0])
    other = getattr(module, "__file__", None)
    if not other or not os.path.samefile(other, path):
        raise ImportError(f"the name {module.__name__!r} is taken by {other or 'a built-in module'}")
    return module


def _collect(path: str, wanted: set[str] | None, listing: Listing) -> dict[str, Function]:
    try:
        defined, assigned = _names_bound(path)
        # A script with no test is not imported, since that would run it.
        members = (
            vars(_import(path)) if wanted or defined or assigned or "test" in os.path.basename(path) else {}
        )
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        outcome, message = _describe(error)
        listing.add_verdict(path, "", "skipped" if outcome == "skipped" else "error", message)
        return {}
    # A decorator from elsewhere changes a function's __module__, so a `def` in this file counts too.
    found = {
        name: value
        for name, value in members.items()
        if name.startswith("test")
        and callable(value)
        and not inspect.isclass(value)
        and (name in defined | assigned or getattr(value, "__module__", None) == members["__name__"])
    }
    found.update(
        {name: members[name] for name in sorted(wanted or ()) if inspect.isfunction(members.get(name))}
    )
    for name in sorted((wanted or set()) - set(found)):
        raise NoSuchTestError(f"{path} has no function named {name!r}")
    chosen = {name: value for name, value in found.items() if not wanted or name in wanted}
    return {listing.add(path, name, usual_tools=_tools_of(value)): value for name, value in chosen.items()}


def _tools_of(function: Function) -> list[str]:
    """The tools that testbay.testing's `compute_sanitizer` decorator selects for the function."""
    tools: list[str] = getattr(function, "testbay_tools", lambda _: [])({})
    return tools


def _seed_library(module: ModuleType) -> None:
    getattr(module, SEED_FUNCTIONS[module.__name__])(0)


def _call(function: Function) -> tuple[str, str]:
    try:
        random.seed(0)
        for name in SEED_FUNCTIONS.keys() & sys.modules.keys():
            _seed_library(sys.modules[name])
        returned = function()
        if inspect.iscoroutine(returned):
            importlib.import_module("asyncio").run(returned)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return _describe(error)
    if inspect.isgenerator(returned) or inspect.isasyncgen(returned):
        return "error", "the function is a generator, so calling it ran none of its body"
    return "passed", ""


def _describe(error: BaseException) -> tuple[str, str]:
    # The skip exceptions of unittest and pytest are matched by name, so that neither has to be imported.
    if type(error).__name__ in ("SkipTest", "Skipped"):
        return "skipped", str(error)
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith((__name__, "importlib")):
        frames = frames.tb_next
    summary = headline(f"{type(error).__name__}: {error}")
    return "failed", summary + "\n" + "".join(traceback.format_exception(type(error), error, frames))
