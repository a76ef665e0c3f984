"""Makes pytest-cov report on a whole suite. Each worker only measures, and an epilogue joins their data."""

from __future__ import annotations

import fcntl
import glob
import os
import shutil
from typing import Any

import pytest

from .pytest_habits import stand_in_for_xdist, turn_off_xdist
from .worker import Settings


def measure_only(options: Any, settings: Settings) -> bool:
    """Call before pytest-cov starts. Returns whether it is in use."""
    if not getattr(options, "cov_source", None) or options.no_cov:
        return False
    folder = os.path.join(settings.shared, f"coverage-{os.getpid()}")
    os.makedirs(folder, exist_ok=True)
    os.environ["COVERAGE_FILE"] = os.path.join(folder, "data")
    options.cov_report, options.cov_fail_under = {"": None}, 0
    return True


class Epilogue:
    def __init__(self, shared: str) -> None:
        self._shared = shared

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        plugin: Any = session.config.pluginmanager.getplugin("_cov")
        data_file = os.path.abspath(plugin.cov_controller.cov.config.data_file)
        for number, part in enumerate(
            glob.glob(os.path.join(glob.escape(self._shared), "coverage-*", "data"))
        ):
            shutil.copyfile(part, f"{data_file}.testbay.{os.getpid()}.{number}")
        plugin.cov_controller.cov.set_option(
            "run:disable_warnings", ["no-data-collected", "module-not-imported"]
        )
        session.items = []
        return True

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        stand_in_for_xdist(parser)

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        option = config.option
        option.xmlpath, option.verbose, option.no_header = None, -2, True
        turn_off_xdist(option)


def run_epilogue(settings: Settings) -> int:
    # One suite at a time, since each joins whatever data lies beside the one data file.
    with open(os.path.join(os.path.dirname(settings.shared), "coverage.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        status = pytest.main([*settings.paths, *settings.args], plugins=[Epilogue(settings.shared)])
    return 0 if status == pytest.ExitCode.NO_TESTS_COLLECTED else int(status)
