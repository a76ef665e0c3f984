"""Keeps each worker's coverage data apart until the controller joins it.

pytest-cov erases the data beside its file when it starts, and joins all of it when it ends. Here workers
start at any time, and several suites can measure at once.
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


def is_measuring(options: Any) -> bool:
    return bool(getattr(options, "cov_source", None)) and not options.no_cov


def measure_only(options: Any, shared: str) -> None:
    """For a worker. Call before pytest-cov starts."""
    folder = os.path.join(shared, f"coverage-{os.getpid()}")
    os.makedirs(folder, exist_ok=True)
    os.environ["COVERAGE_FILE"] = os.path.join(folder, "data")
    options.cov_report, options.cov_fail_under = {"": None}, 0


def go_on_measuring(config: pytest.Config) -> None:
    """For a worker that may be a fork. Before release 7, pytest-cov would take it for a test's child."""
    plugin: Any = config.pluginmanager.getplugin("_cov")
    if hasattr(plugin, "pid"):
        plugin.pid = os.getpid()


@contextlib.contextmanager
def workers_data(config: pytest.Config, shared: str) -> Iterator[None]:
    """For the controller. Puts the workers' data where pytest-cov joins it, one suite at a time."""
    if not is_measuring(config.known_args_namespace):
        yield
        return
    plugin: Any = config.pluginmanager.getplugin("_cov")
    data_file = os.path.abspath(plugin.cov_controller.cov.config.data_file)
    with open(os.path.join(os.path.dirname(shared), "coverage.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for number, part in enumerate(glob.glob(os.path.join(glob.escape(shared), "coverage-*", "data*"))):
            if not part.endswith("-journal"):  # SQLite's, of a worker that was killed
                shutil.copyfile(part, f"{data_file}.testbay.{os.getpid()}.{number}")
        yield
