"""What --changed and --kernels own save, and that --changed misses nothing, on a GPU."""

import argparse
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import PYTEST, SANITIZER_TOOLS, Result, Table, timed_results
from planted import MEMORY_FAULTS, RACES, SUITES, kernel_of, plant

FULL = ("--tools", "all", "--confirm", "none")
CHANGED = (*FULL, "--changed")
PYTEST_COUNTS = r"\d+ (?:passed|failed|skipped)"


def tools_that_fail(results: list[Result]) -> set[str]:
    return {
        result["tool"]
        for result in results
        if result["tool"] in SANITIZER_TOOLS and result["outcome"] != "passed"
    }


def tools_spared(results: list[Result]) -> set[str]:
    return {result["tool"] for result in results if result.get("checked") in ("unchanged", "not-needed")}


def faults(table: Table, scratch: Path, kernels: list[str]) -> None:
    def check(name: str) -> tuple[set[str], set[str], set[str]]:
        """The tools that are spared, those that fail the test, and the spared ones that a full run fails."""
        folder, kernel = scratch / name, kernel_of(name)
        suite = f'[[suite]]\nname = "s"\ntests = ["{kernel}"]\ncommand = ["./planted", "{{test}}"]'
        (folder / "testbay.toml").write_text(f"timeout = 30\n[tool.all]\ntimeout_factor = 3\n{suite}")
        if name not in correct:
            shutil.copytree(scratch / kernel / "none/.testbay/clean", folder / ".testbay/clean")
        results, _ = timed_results(folder, *CHANGED)
        spared = tools_spared(results)
        full = timed_results(folder, "--tools", ",".join(spared), "--confirm", "none")[0] if spared else []
        found, missed = tools_that_fail(results), tools_that_fail(full)
        print(
            f"  {name:<52} found by {sorted(found)}, spared {sorted(spared)}, missed {sorted(missed)}",
            flush=True,
        )
        return spared, found, missed

    names, correct = [], []
    for sources in (MEMORY_FAULTS, RACES):
        planted, clean = plant(sources, scratch, kernels)
        names += planted
        correct += clean
    with ThreadPoolExecutor(8) as pool:
        first, second = (list(pool.map(check, correct)) for _ in range(2))
        checks = dict(zip(names, pool.map(check, names)))
    table.at_most("correct kernels that fail", sum(bool(found) for _, found, _ in first), 0)
    table.at_most(
        "correct kernels that run twice", sum(spared != set(SANITIZER_TOOLS) for spared, _, _ in second), 0
    )
    print(f"{sum(bool(found) for _, found, _ in checks.values())} of {len(names)} faults fail under a tool")
    table.at_most(
        "failures that only a full run has", sum(len(missed) for _, _, missed in checks.values()), 0
    )


def recording(table: Table, scratch: Path) -> None:
    def figures(*args: str) -> dict[str, float]:
        wanted = "matmul or attention or tiny[0]"
        results, _ = timed_results(
            scratch, str(SUITES / "cost.py"), "-j1", "--tools=guard", "-k", wanted, *args
        )
        return {r["id"].partition("::test_")[2]: float(dict(r["properties"])["figure"]) for r in results}

    (scratch / "testbay.toml").write_text('[env]\nWORKERS = "1"')
    without, recorded = figures("--tool-arg=--record=no"), figures()
    for name, target in (("matmul", 1.05), ("attention", 1.05), ("tiny[0]", 1.2)):
        table.seconds(f"{name}, under guard with no record", without[name])
        table.at_most("times as long with one", recorded[name] / without[name], target)


def suite(table: Table, options: argparse.Namespace) -> None:
    def run(what: str, *flags: str) -> float:
        results, seconds = timed_results(options.folder, *flags, *options.args)
        counts = Counter(
            r["checked"] if r["outcome"] == "passed" and r["tool"] in SANITIZER_TOOLS else r["outcome"]
            for r in results
        )
        table.seconds(f"{what}: {dict(counts)}", seconds)
        if "unchanged" in counts:
            ran = (r for r in results if r["tool"] in SANITIZER_TOOLS and not tools_spared([r]))
            print("  under the tools:", dict(Counter(r["id"].partition("[")[0] for r in ran)), flush=True)
        return seconds

    def pytest_under(tool: str) -> float:
        command = ["compute-sanitizer", "--tool", tool, *PYTEST, *shlex.split(options.pytest)]
        start = time.perf_counter()
        ended = subprocess.run(command, cwd=options.folder, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        return table.seconds(f"pytest under {tool}: {re.findall(PYTEST_COUNTS, ended.stdout)}", seconds)

    def build() -> None:
        if options.build:
            subprocess.run(
                shlex.split(options.build), cwd=options.folder, check=True, stdout=subprocess.DEVNULL
            )

    shutil.rmtree(options.folder / ".testbay", ignore_errors=True)
    run("plain, to fill the compilers' caches", "--confirm", "none")
    plain = run("plain", "--confirm", "none")
    full = run("--tools all", *FULL)
    own = run("--kernels own", *FULL, "--kernels", "own") if options.own else None
    first = run("--changed, the first time", *CHANGED)
    build()
    table.at_most("times the plain run", run("--changed, with no change", *CHANGED) / plain, 2)
    if options.edit:
        file, (old, new) = options.folder / options.edit[0], options.edit[1:]
        text = file.read_text()
        if old not in text:
            sys.exit(f"{file} does not have {old}")
        try:
            file.write_text(text.replace(old, new, 1))
            build()
            edited = run("--changed, after the edit", *CHANGED)
            table.at_least("times faster than --tools all", full / edited, 10)
        finally:
            file.write_text(text)
    if options.pytest:
        peer = sum(pytest_under(tool) for tool in SANITIZER_TOOLS)
        table.at_least("times faster with --tools all", peer / full, 4)
        table.at_least("times faster with --changed, the first time", peer / first, 4)
        if own:
            table.at_least("times faster with --kernels own", peer / own, 4)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    verbs = parser.add_subparsers(dest="verb", required=True)
    planting = verbs.add_parser("faults", help="faults that are planted after a clean run")
    planting.add_argument("kernels", nargs="*", help="only in these")
    verbs.add_parser("recording", help="what the launch record costs")
    any_suite = verbs.add_parser("suite", help="any suite: plain, in full, unchanged, and after an edit")
    any_suite.add_argument("--edit", nargs=3, metavar=("FILE", "OLD", "NEW"), help="in one kernel")
    any_suite.add_argument("--build", metavar="COMMAND", help="is run before the last two runs")
    any_suite.add_argument("--own", action="store_true", help="also time --kernels own")
    any_suite.add_argument("--pytest", metavar="ARGS", help="also time pytest under compute-sanitizer")
    any_suite.add_argument("folder", type=Path)
    any_suite.add_argument("args", nargs=argparse.REMAINDER, help="testbay's")
    options, table = parser.parse_args(), Table()
    with tempfile.TemporaryDirectory() as scratch:
        if options.verb == "suite":
            suite(table, options)
        elif options.verb == "faults":
            faults(table, Path(scratch), options.kernels)
        else:
            recording(table, Path(scratch))
    return table.missed


if __name__ == "__main__":
    sys.exit(main())
