"""Lets what people already use with pytest keep its meaning: xdist's names, pytest-timeout, --ignore."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from .worker import Worker

NO_TIMEOUT = 3_600_000.0


class Habits:
    def __init__(self, worker: Worker) -> None:
        settings = worker.settings
        self._worker = worker
        self._worker_id = f"gw{settings.seat}" if settings.seats > 1 else "master"
        self._run_id = os.path.basename(os.path.dirname(settings.shared))
        self.distribution = "no"
        self.junit = ""
        if settings.seats > 1:
            os.environ["PYTEST_XDIST_WORKER"] = self._worker_id
            os.environ["PYTEST_XDIST_WORKER_COUNT"] = str(settings.seats)
            os.environ["PYTEST_XDIST_TESTRUNUID"] = self._run_id

    def take_over(self, option: Any) -> None:
        """Turns off what each worker would do for itself, and only the runner can do for all."""
        self.distribution = getattr(option, "dist", "no")
        turn_off_xdist(option)
        if getattr(option, "xmlpath", None):
            self.junit = os.path.abspath(os.path.expanduser(os.path.expandvars(option.xmlpath)))
            option.xmlpath = None
        # Each pytest empties its own. As under xdist, the folder above is the run's, for workers to meet in.
        above = option.basetemp or self._worker.settings.shared
        os.makedirs(above, exist_ok=True)
        option.basetemp = os.path.join(above, f"worker-{os.getpid()}")

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        stand_in_for_xdist(parser)

    def pytest_configure(self, config: pytest.Config) -> None:
        names = {"worker_id": self._worker_id, "testrun_uid": self._run_id}

        class Names:
            @pytest.fixture(scope="session")
            def worker_id(self) -> str:
                """This worker's name, which no other live worker has."""
                return names["worker_id"]

            @pytest.fixture(scope="session")
            def testrun_uid(self) -> str:
                """The same in all the workers of a run."""
                return names["testrun_uid"]

        # Registered last, so that they replace xdist's own.
        config.pluginmanager.register(Names(), "testbay-names")

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return self._worker.settings.excludes(str(collection_path)) or None

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        self._worker.lease.in_test_body = True
        yield
        self._worker.lease.in_test_body = False

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """The runner keeps the time instead: it scales it for a tool, and can end native code."""
        return True

    def group_of(self, item: pytest.Item) -> str | None:
        """The name of the tests that xdist was told to keep in one worker with this one."""
        if self.distribution in ("loadfile", "loadscope"):
            return item.nodeid.partition("::")[0]
        mark = item.get_closest_marker("xdist_group") if self.distribution == "loadgroup" else None
        return f"@{mark.args[0] if mark.args else mark.kwargs.get('name', 'default')}" if mark else None


def stand_in_for_xdist(parser: pytest.Parser) -> None:
    if importlib.util.find_spec("xdist") is None:
        parser.addoption("--dist", default="no", help="loadfile, loadscope or loadgroup, as in xdist")


def turn_off_xdist(option: Any) -> None:
    if hasattr(option, "numprocesses"):
        option.numprocesses, option.dist, option.tx, option.distload = 0, "no", [], False
        option.looponfail = False


def _seconds(value: Any) -> float | None:
    try:
        return float(value) or NO_TIMEOUT
    except (TypeError, ValueError):
        return None


def marked_timeout(item: pytest.Item) -> float | None:
    mark = item.get_closest_marker("timeout") if item.config.pluginmanager.hasplugin("timeout") else None
    return _seconds(mark.args[0] if mark.args else mark.kwargs.get("timeout")) if mark else None


def usual_timeout(config: pytest.Config) -> float | None:
    if not hasattr(config.option, "timeout_method"):
        return None
    given = (config.option.timeout, os.environ.get("PYTEST_TIMEOUT"), config.getini("timeout"))
    return next((seconds for seconds in map(_seconds, given) if seconds), None)
