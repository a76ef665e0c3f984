"""Makes a worker look like one of xdist's to its tests, and adapts pytest-timeout and --ignore."""

from __future__ import annotations

import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from .pytest_xdist import add_dist_option, run_uid, worker_name, worker_variables
from .worker import Worker

NO_TIMEOUT = 3_600_000.0


class XdistCompat:
    """A worker's plugin. It provides xdist's variables, its fixtures and its --dist option."""

    def __init__(self, worker: Worker) -> None:
        settings = worker.settings
        self._worker = worker
        if settings.controller:
            os.environ.update(worker_variables(settings))

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        add_dist_option(parser)

    def pytest_configure(self, config: pytest.Config) -> None:
        if self._worker.settings.controller:
            os.environ["PYTEST_XDIST_TESTRUNUID"] = run_uid(config.option, self._worker.settings)

    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        settings = self._worker.settings

        class XdistFixtures:
            @pytest.fixture(scope="session")
            def worker_id(self) -> str:
                """This worker's name, which no other live worker has."""
                return worker_name(settings.seat) if settings.controller else "master"

            @pytest.fixture(scope="session")
            def testrun_uid(self) -> str:
                """The same in all the workers of a run."""
                return run_uid(early_config.option, settings)

        # Registered now, so that they override xdist's fixtures and a conftest.py can override them.
        early_config.pluginmanager.register(XdistFixtures(), "testbay-names")

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return self._worker.settings.excludes(str(collection_path)) or None

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        self._worker.lease.in_test_body = True
        yield
        self._worker.lease.in_test_body = False

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """Disables pytest-timeout's timer. The runner's own scales for a tool, and can end native code."""
        return True


def _seconds(value: Any) -> float | None:
    try:
        return float(value) or NO_TIMEOUT
    except (TypeError, ValueError):
        return None


def marked_timeout(item: pytest.Item) -> float | None:
    mark = item.get_closest_marker("timeout") if hasattr(item.config.option, "timeout_method") else None
    return _seconds(mark.args[0] if mark.args else mark.kwargs.get("timeout")) if mark else None


def configured_timeout(config: pytest.Config) -> float | None:
    if not hasattr(config.option, "timeout_method"):
        return None
    given = (config.option.timeout, os.environ.get("PYTEST_TIMEOUT"), config.getini("timeout"))
    return next((seconds for seconds in map(_seconds, given) if seconds), None)
