"""Carries pytest-benchmark's measurements to the controller, which shows, saves and compares them all.

The plugin cannot do this itself, since it measures nothing under xdist. If each worker saved its own results,
it would overwrite the others', and the last to save might be one that only confirms a failure.
"""

from __future__ import annotations

import importlib
from collections.abc import Generator
from types import SimpleNamespace
from typing import Any

import pytest

KEY = "testbay_benchmarks"  # in `workeroutput`
FIELDS = ("name", "fullname", "group", "param", "params", "extra_info", "has_error")
NEEDS_ONE_WORKER = "pytest-benchmark measures only with one worker; pass -j1, or -n 1"


def _measured(config: Any) -> list[Any]:
    benchmarks: list[Any] = getattr(getattr(config, "_benchmarksession", None), "benchmarks", [])
    return benchmarks


def export_benchmarks(config: Any) -> None:
    """Moves a worker's measurements into its `workeroutput`. Call before its session finishes."""
    if benchmarks := _measured(config):
        config.workeroutput[KEY] = [
            {
                "fields": {name: getattr(benchmark, name) for name in FIELDS},
                "profile": getattr(benchmark.cprofile_stats, "stats", None),
                "iterations": benchmark.iterations,
                "options": benchmark.as_dict(stats=False)["options"],
                "data": benchmark.stats.data,
            }
            for benchmark in benchmarks
        ]
        benchmarks.clear()


class BenchmarkCollector:
    """The controller's plugin. It adds each worker's measurements to the controller's own session."""

    def __init__(self, is_serial: bool) -> None:
        self._is_serial = is_serial

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        option = config.option
        if getattr(option, "benchmark_compare_fail", None) and not self._is_serial:
            raise pytest.UsageError(f"--benchmark-compare-fail would check nothing: {NEEDS_ONE_WORKER}")
        if getattr(option, "benchmark_only", False) and not self._is_serial:
            raise pytest.UsageError(f"--benchmark-only would measure nothing: {NEEDS_ONE_WORKER}")
        yield

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        for sent in getattr(node, "workeroutput", {}).get(KEY, ()):
            profile = sent["profile"] and SimpleNamespace(stats=sent["profile"])
            fixture = SimpleNamespace(**sent["fields"], cprofile_stats=profile)
            stats = importlib.import_module("pytest_benchmark.stats")
            benchmark = stats.Metadata(fixture, sent["iterations"], sent["options"])
            benchmark.stats.data = sent["data"]
            _measured(node.config).append(benchmark)

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        outputs = ("json", "save", "autosave", "compare", "histogram")
        if not self._is_serial and any(getattr(config.option, f"benchmark_{o}", None) for o in outputs):
            terminalreporter.write_line(f"no benchmark was saved or compared: {NEEDS_ONE_WORKER}")
