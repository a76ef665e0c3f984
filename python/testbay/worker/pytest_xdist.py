"""What plugins and conftests expect of xdist, which need not be installed: its hooks, options and nodes."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import platform
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import pytest

from .worker import Settings


class XdistHooks:
    """The hooks that xdist declares, for a pytest without it."""

    def pytest_xdist_setupnodes(self, config: Any, specs: Any) -> None: ...
    def pytest_xdist_newgateway(self, gateway: Any) -> None: ...
    def pytest_configure_node(self, node: Any) -> None: ...
    def pytest_testnodeready(self, node: Any) -> None: ...
    def pytest_xdist_node_collection_finished(self, node: Any, ids: Any) -> None: ...
    def pytest_testnodedown(self, node: Any, error: Any) -> None: ...

    # These are never called, since the runner schedules the tests and deals with crashes.
    def pytest_xdist_rsyncstart(self, source: Any, gateways: Any) -> None: ...
    def pytest_xdist_rsyncfinish(self, source: Any, gateways: Any) -> None: ...
    def pytest_xdist_getremotemodule(self) -> None: ...
    def pytest_xdist_make_scheduler(self, config: Any, log: Any) -> None: ...
    def pytest_xdist_auto_num_workers(self, config: Any) -> None: ...
    def pytest_handlecrashitem(self, crashitem: Any, report: Any, sched: Any) -> None: ...


def add_dist_option(parser: pytest.Parser) -> None:
    if importlib.util.find_spec("xdist") is None:
        parser.addoption("--dist", default="no", help="loadfile, loadscope or loadgroup, as in xdist")


def register_xdist_stub(config: pytest.Config) -> None:
    """Registers a plugin named xdist, without which others do not add the hooks that fill `workerinput`."""
    manager = config.pluginmanager
    if manager.hasplugin("xdist"):
        return
    if not manager.hasplugin("xdist.plugin"):
        for name in vars(XdistHooks):
            if name.startswith("pytest_"):
                pytest.hookspec(getattr(XdistHooks, name))
        manager.add_hookspecs(XdistHooks)
        config.addinivalue_line("markers", "xdist_group(name): under --dist loadgroup, these share a worker")
    manager._name2plugin.pop("xdist", None)  # `-p no:xdist` has left None there
    manager.register(SimpleNamespace, "xdist")


def turn_off_xdist(option: Any) -> None:
    option.numprocesses = option.maxprocesses = None
    option.dist, option.tx, option.distload, option.looponfail = "no", [], False, False


def hide_xdist_from(config: pytest.Config, *packages: str) -> None:
    """These packages' plugins are configured as they would be without xdist."""
    hooks: list[Any] = config.hook.pytest_configure.get_hookimpls()
    for hook in hooks:
        if hook.function.__module__.partition(".")[0] in packages:
            hook.function = _without_xdist(config)(hook.function)


@contextlib.contextmanager
def _without_xdist(config: pytest.Config) -> Iterator[None]:
    plugins, option = config.pluginmanager._name2plugin, config.option
    saved = plugins.pop("xdist"), option.dist
    option.dist = "no"
    try:
        with worker_variable(None):
            yield
    finally:
        plugins["xdist"], option.dist = saved


@contextlib.contextmanager
def worker_variable(name: str | None) -> Iterator[None]:
    """Sets PYTEST_XDIST_WORKER to the name for the duration, or unsets it for None."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTEST_XDIST_WORKER", raising=False)
        if name:
            patch.setenv("PYTEST_XDIST_WORKER", name)
        yield


def run_uid(option: Any, settings: Settings) -> str:
    return getattr(option, "testrunuid", None) or settings.run_id


def worker_name(index: int) -> str:
    return f"gw{index}"


def worker_variables(settings: Settings) -> dict[str, str]:
    return {
        "PYTEST_XDIST_WORKER": worker_name(settings.seat),
        "PYTEST_XDIST_WORKER_COUNT": str(settings.seats),
        "PYTEST_XDIST_TESTRUNUID": settings.run_id,
    }


class Node:
    """A worker as the controller's plugins see it: the part of xdist's WorkerController that they use."""

    def __init__(self, config: pytest.Config, workerinput: dict[str, Any]) -> None:
        self.config = config
        self.workerinput = workerinput
        name = workerinput["workerid"]
        spec = SimpleNamespace(id=name, popen=True, ssh=None, socket=None, chdir=None, env={})
        self.workerinfo = {
            "id": name,
            "spec": spec,
            "version": sys.version,
            "version_info": tuple(sys.version_info),
            "sysplatform": sys.platform,
            "platform": platform.system(),
            "executable": sys.executable,
            "cwd": os.getcwd(),
        }
        remote = SimpleNamespace(**{**self.workerinfo, "platform": sys.platform})
        self.gateway = SimpleNamespace(id=name, spec=spec, _rinfo=lambda: remote)
        self.nodemanager = SimpleNamespace(roots=[], testrunuid=workerinput["testrunuid"])
        self.workeroutput: dict[str, Any]  # set only once its session has ended well

    def __repr__(self) -> str:
        return f"<WorkerController {self.gateway.id}>"
