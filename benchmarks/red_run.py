"""What failing tests cost: a red run beside a green one and pytest-xdist, and `rerun` beside `pytest --lf`.

red_run.py cpu                      a generated suite with a slow import and one long file
red_run.py rerun                    a generated suite of 20,000 tests, of which 1,000 fail
red_run.py gpu FOLDER [PATH ...]    any pytest suite, such as CuPy's
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Optional

from measure import PYTEST, TESTBAY, TESTBAY_RUN, Command, Table, measure

TESTS_IN_SHORT_FILE, TEST_SECONDS = 10, 0.05
TESTS_IN_RERUN_FILE, FAILURE_INTERVAL = 200, 20


def failing(tests: list[str]) -> dict[str, str]:
    """The environment in which inject_failures.py fails these tests."""
    search_path = [str(Path(__file__).resolve().parent), os.getenv("PYTHONPATH")]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
        "PYTEST_PLUGINS": ",".join(filter(None, ["inject_failures", os.getenv("PYTEST_PLUGINS")])),
        "FAIL_TESTS": json.dumps(tests),
    }


def outcomes_in(report: Path) -> Counter[str]:
    return Counter(result["outcome"] for result in json.loads(report.read_text())["results"])


class Comparison:
    """Times one suite, green and red, under xdist and under testbay."""

    def __init__(self, options: argparse.Namespace, folder: Path, paths: list[str], scratch: Path) -> None:
        self._options, self._folder, self._paths, self._scratch = options, folder, paths, scratch
        # One run beforehand, so that every contender finds the bytecode and the compiled kernels cached.
        # A real suite may have failures of its own, which are then left out of every run.
        cache = scratch / "cache"
        warm_up = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            f"-ocache_dir={cache}",
            f"-n{max(options.workers)}",
            *paths,
        ]
        ended = subprocess.run(warm_up, cwd=folder, env={**os.environ, **failing([])}, capture_output=True)
        if ended.returncode not in (0, 1):
            sys.exit(f"{(ended.stdout + ended.stderr).decode()[-4000:]}\n{warm_up} could not run the suite")
        if ended.returncode:
            os.environ["LEAVE_OUT"] = json.dumps(list(json.loads((cache / "v/cache/lastfailed").read_text())))
            print(f"Left out, since they fail by themselves: {os.environ['LEAVE_OUT']}")
        listing = subprocess.run(
            [*PYTEST, "--collect-only", "--disable-warnings", *paths],
            cwd=folder,
            env={**os.environ, **failing([])},
            capture_output=True,
            text=True,
        )
        tests = [line for line in listing.stdout.splitlines() if "::" in line]
        self._failures = random.Random(options.seed).sample(tests, round(len(tests) * options.percent / 100))

    def _seconds(self, command: Command, is_red: bool, history: Optional[Path] = None) -> float:
        """The median time. Each run starts with a copy of `history` as its .testbay folder, or with none."""
        state = self._folder / ".testbay"
        status, env = (1, failing(self._failures)) if is_red else (0, failing([]))
        times = []
        for _ in range(self._options.repeats):
            shutil.rmtree(state, ignore_errors=True)
            if history:
                shutil.copytree(history, state, symlinks=True)
            times.append(measure(command, self._folder, status, env, keep_history=True).seconds)
        return statistics.median(times)

    def xdist(self, table: Table, is_red: bool) -> float:
        """Returns the best time."""
        return min(
            table.seconds(
                f"{'red' if is_red else 'green'}, pytest -n{n}",
                self._seconds([*PYTEST, f"-n{n}", *self._paths], is_red),
            )
            for n in self._options.workers
        )

    def testbay(self, table: Table, flags: list[str], best_xdist: float) -> None:
        report, green_history = self._scratch / "report.json", self._scratch / "history"
        command = [*TESTBAY_RUN, *flags, *self._paths, "--json", str(report)]
        for history in (None, green_history):
            what = f"testbay, {'with a green history' if history else 'without history'}"
            green = table.seconds(f"green, {what}", self._seconds(command, False, history))
            if not history:
                shutil.copytree(self._folder / ".testbay", green_history, symlinks=True)
            red = table.seconds(f"red, {what}", self._seconds(command, True, history))
            print(f"  {dict(outcomes_in(report))}")
            table.at_most("times as long as the green run", red / green, 1.15)
            table.at_most("times as long as the best red run of xdist", red / best_xdist, 1)


def write_parametrized(path: Path, count: int, imports: str, body: str) -> None:
    test = f"@pytest.mark.parametrize('n', range({count}))\ndef test_case(n):\n    {body}\n"
    path.write_text(f"import {imports}\n\n{test}")


def cpu(table: Table, options: argparse.Namespace, scratch: Path) -> None:
    """The import and the tests sleep, as they would wait for a disk and a GPU, so few cores are enough."""
    (folder := scratch / "suite").mkdir()
    (folder / "slow_library.py").write_text(f"import time\ntime.sleep({options.import_seconds})\n")
    sizes = {f"short_{n}": TESTS_IN_SHORT_FILE for n in range(options.short_files)}
    for name, count in {"long": options.long_tests, **sizes}.items():
        body = f"time.sleep({TEST_SECONDS})"
        write_parametrized(folder / f"test_{name}.py", count, "pytest, slow_library, time", body)
    comparison = Comparison(options, folder, [], scratch)
    comparison.xdist(table, is_red=False)
    best_xdist = comparison.xdist(table, is_red=True)
    comparison.testbay(table, ["--devices", "cpu", f"-j{max(options.workers)}"], best_xdist)


def gpu(table: Table, options: argparse.Namespace, scratch: Path) -> None:
    """testbay has no -j. xdist runs only red, since no target needs its green runs."""
    comparison = Comparison(options, options.folder, options.paths, scratch)
    comparison.testbay(table, [], comparison.xdist(table, is_red=True))


def rerun(table: Table, options: argparse.Namespace, scratch: Path) -> None:
    """Every file has failures, so both sides collect the whole suite. The failures fail again each time."""
    (folder := scratch / "suite").mkdir()
    for file in range(options.files):
        body = f"assert n % {FAILURE_INTERVAL}"
        write_parametrized(folder / f"test_{file}.py", TESTS_IN_RERUN_FILE, "pytest", body)

    def median_of_red(command: Command) -> float:
        runs = (measure(command, folder, 1, keep_history=True) for _ in range(options.repeats))
        return statistics.median(run.seconds for run in runs)

    tests = options.files * TESTS_IN_RERUN_FILE
    what = f"{tests // FAILURE_INTERVAL:,} failures of {tests:,} tests"
    pytest = [sys.executable, "-m", "pytest", "-q"]  # with its cache, which --lf reads
    table.seconds(f"{what}, pytest", measure(pytest, folder, 1).seconds)
    last_failed = table.seconds(f"{what}, pytest --lf", median_of_red([*pytest, "--lf"]))
    table.seconds(f"{what}, testbay run", measure([*TESTBAY_RUN, "--devices", "cpu"], folder, 1).seconds)
    report = scratch / "report.json"
    ours = table.seconds(f"{what}, testbay rerun", median_of_red([TESTBAY, "rerun", "--json", report]))
    print(f"  {dict(outcomes_in(report))}")
    table.at_most("times as long as pytest --lf", ours / last_failed, 2)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    subparsers = parser.add_subparsers(required=True)
    parts = {part: subparsers.add_parser(part.__name__) for part in (cpu, rerun, gpu)}
    for part, subparser in parts.items():
        subparser.set_defaults(part=part)
        subparser.add_argument(
            "--repeats", type=int, default=1 if part is gpu else 3, help="runs behind each median"
        )
    for part in (cpu, gpu):
        parts[part].add_argument(
            "-n",
            "--workers",
            type=lambda text: [int(n) for n in text.split(",")],
            default=[2, 4, 8],
            help="xdist's numbers of workers, as in 2,4,8",
        )
        parts[part].add_argument("--percent", type=float, default=1, help="the share of tests that fail")
        parts[part].add_argument("--seed", type=int, default=1, help="chooses them")
    parts[cpu].add_argument("--long-tests", type=int, default=400, help="tests in the long file")
    parts[cpu].add_argument("--short-files", type=int, default=20, help="files of 10 tests")
    parts[cpu].add_argument("--import-seconds", type=float, default=3, help="the time of the slow import")
    parts[rerun].add_argument("--files", type=int, default=100, help="files of 200 tests")
    parts[gpu].add_argument("folder", type=Path, help="where pytest runs")
    parts[gpu].add_argument("paths", nargs="*", help="the tests, relative to the folder")
    return parser.parse_args()


def main() -> int:
    options, table = parse_options(), Table()
    with tempfile.TemporaryDirectory() as scratch:
        options.part(table, options, Path(scratch))
    return table.missed


if __name__ == "__main__":
    sys.exit(main())
