"""Keeps each worker's coverage data apart until the controller combines it.

pytest-cov erases the data beside its data file when it starts, and combines all of it when it ends. So each
worker needs a folder of its own, because workers start at any time and several suites can measure at once.
"""

from __future__ import annotations

import contextlib
import fcntl
import glob
import os
import shutil
from collections.abc import Iterator
from typing import Any

import pytest


def is_coverage_enabled(options: Any) -> bool:
    return bool(getattr(options, "cov_source", None)) and not options.no_cov


def redirect_coverage_data(options: Any, shared: str) -> None:
    """Makes a worker write its data to its own folder, with no report. Call before pytest-cov starts."""
    folder = os.path.join(shared, f"coverage-{os.getpid()}")
    os.makedirs(folder, exist_ok=True)
    os.environ["COVERAGE_FILE"] = os.path.join(folder, "data")
    options.cov_report, options.cov_fail_under = {"": None}, 0


def update_coverage_pid(config: pytest.Config) -> None:
    """Gives pytest-cov a forked worker's pid. Before release 7, it would treat it as a test's child."""
    plugin: Any = config.pluginmanager.getplugin("_cov")
    if hasattr(plugin, "pid"):
        plugin.pid = os.getpid()


@contextlib.contextmanager
def staged_coverage_data(config: pytest.Config, shared: str) -> Iterator[None]:
    """Copies the workers' data to where the controller's pytest-cov combines it, one suite at a time."""
    if not is_coverage_enabled(config.known_args_namespace):
        yield
        return
    plugin: Any = config.pluginmanager.getplugin("_cov")
    data_file = os.path.abspath(plugin.cov_controller.cov.config.data_file)
    with open(os.path.join(os.path.dirname(shared), "coverage.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for number, part in enumerate(glob.glob(os.path.join(glob.escape(shared), "coverage-*", "data*"))):
            if not part.endswith("-journal"):  # SQLite leaves such a file if its worker is killed
                shutil.copyfile(part, f"{data_file}.testbay.{os.getpid()}.{number}")
        yield
