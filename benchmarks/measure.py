"""Timing and reporting, shared by the benchmarks. Each target is a ratio to a peer in the same run."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Optional, Union

ROOT = Path(__file__).resolve().parent.parent
TESTBAY = str(Path(os.environ.get("TESTBAY", ROOT / "build" / "testbay")).resolve())
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
TESTBAY_RUN = [TESTBAY, "run", "--python", sys.executable]
SANITIZER_TOOLS = ("memcheck", "initcheck", "synccheck", "racecheck")

Command = Sequence[Union[str, Path]]
Result = dict[str, Any]  # as in the JSON report


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: int  # of the largest process in the tree


def measure(
    command: Command,
    folder: Path,
    status: int = 0,
    env: Optional[dict[str, str]] = None,
    keep_history: bool = False,
) -> Measurement:
    """Runs the command once, and ends the benchmark unless it exits with `status`."""
    if not keep_history:
        shutil.rmtree(folder / ".testbay", ignore_errors=True)
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env={**os.environ, **(env or {})}, stdout=output, stderr=output
        )
        _, wait_status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(wait_status)
        if process.returncode != status:
            output.seek(0)
            sys.exit(f"{output.read().decode()[-4000:]}\n{command} exited with {process.returncode}")
    return Measurement(seconds, usage.ru_maxrss * 1024)


def median(command: Command, folder: Path, runs: int) -> Measurement:
    samples = [measure(command, folder) for _ in range(runs)]
    return Measurement(statistics.median(s.seconds for s in samples), max(s.peak_bytes for s in samples))


def timed_results(folder: Path, *args: str) -> tuple[list[Result], float]:
    """Runs testbay, and ends the benchmark unless the run has a verdict, green or red."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        command = [*TESTBAY_RUN, "--json", str(report), "--quiet", *args]
        start = time.perf_counter()
        ended = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if ended.returncode > 1:
            sys.exit(f"{(ended.stdout + ended.stderr)[-4000:]}\n{command} exited with {ended.returncode}")
        return json.loads(report.read_text())["results"], seconds


class Table:
    """Prints figures, and ratios beside their targets."""

    def __init__(self) -> None:
        self.missed = 0

    def seconds(self, what: str, seconds: float) -> float:
        print(f"{what:<72} {seconds:>9.3f} s", flush=True)
        return seconds

    def at_least(self, what: str, value: float, target: float) -> None:
        self._target(what, value, f"at least {target:g}", value >= target)

    def at_most(self, what: str, value: float, target: float) -> None:
        self._target(what, value, f"at most {target:g}", value <= target)

    def _target(self, what: str, value: float, target: str, met: bool) -> None:
        self.missed += not met
        print(f"  {what:<70} {value:>9.3f}   {target}: {'met' if met else 'MISSED'}", flush=True)
