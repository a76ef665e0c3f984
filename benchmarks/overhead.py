"""What the runner itself costs: trivial tests at -j2, beside ctest, xargs and pytest-xdist.

Needs no GPU. Arguments choose among googletest, commands and pytest.
"""

import sys
import tempfile
from pathlib import Path

from measure import PYTEST, ROOT, TESTBAY_RUN, Table, measure, median

ON_CPU = [*TESTBAY_RUN, "--devices", "cpu", "-j2"]


def googletest(table: Table, folder: Path) -> None:
    measure(["cmake", ROOT / "benchmarks/suites/trivial", "-DCMAKE_BUILD_TYPE=Release"], folder)
    measure(["cmake", "--build", "."], folder)
    ctest = table.seconds("2,000 GoogleTest cases, ctest -j2", measure(["ctest", "-j2"], folder).seconds)
    small = table.seconds(
        "2,000 GoogleTest cases, testbay", median([*ON_CPU, "trivial_2000"], folder, 9).seconds
    )
    table.at_least("times as fast as ctest", ctest / small, 30)
    entries = median([*ON_CPU, ".", "--isolation", "reuse"], folder, 9).seconds
    table.seconds("2,000 gtest_discover_tests entries, testbay with --isolation reuse", entries)
    table.at_least("times as fast as ctest", ctest / entries, 10)
    large = median([*ON_CPU, "trivial_20000", "--json", "report.json"], folder, 5)
    table.seconds("20,000 GoogleTest cases, testbay with a JSON report", large.seconds)
    table.at_most("times as long as 2,000", large.seconds / small, 12)
    table.at_most("peak memory, MiB", large.peak_bytes / 2**20, 64)


def commands(table: Table, folder: Path) -> None:
    (folder / "names").write_text("".join(f"{n}\n" for n in range(20_000)))
    suite = '[[suite]]\nname = "empty"\nlist = ["cat", "names"]\ncommand = ["true", "{test}"]\n'
    (folder / "testbay.toml").write_text(suite)
    xargs = median(["xargs", "-a", "names", "-n1", "-P2", "true"], folder, 3).seconds
    table.seconds("20,000 empty commands, xargs -P2", xargs)
    ours = table.seconds("20,000 empty commands, testbay", median(ON_CPU, folder, 3).seconds)
    table.at_most("times as long as xargs", ours / xargs, 1.25)


def pytest(table: Table, folder: Path) -> None:
    for file in range(20):
        tests = "".join(f"def test_{n}():\n    assert {n} >= 0\n\n" for n in range(100))
        (folder / f"test_{file}.py").write_text(tests)
    table.seconds("2,000 pytest cases, pytest", median(PYTEST, folder, 3).seconds)
    xdist = table.seconds("2,000 pytest cases, pytest -n2", median([*PYTEST, "-n2"], folder, 5).seconds)
    ours = table.seconds("2,000 pytest cases, testbay", median(ON_CPU, folder, 5).seconds)
    table.at_least("times as fast as pytest -n2", xdist / ours, 1.3)


def main() -> int:
    table = Table()
    for benchmark in (googletest, commands, pytest):
        if sys.argv[1:] and benchmark.__name__ not in sys.argv[1:]:
            continue
        with tempfile.TemporaryDirectory() as folder:
            benchmark(table, Path(folder))
    return table.missed


if __name__ == "__main__":
    sys.exit(main())
