"""Any pytest suite under testbay with no -j, beside pytest-xdist at several -n: suite.py FOLDER [PATH ...]

It first checks that testbay gives each test the verdict that plain pytest does.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from measure import PYTEST, TESTBAY_RUN, Table, measure

WORKERS = (2, 4, 8)


def main(folder: Path, paths: list[str], scratch: Path) -> int:
    table = Table()
    # Once beforehand, so that every contender finds the compiled kernels cached.
    status = subprocess.run([*PYTEST, "-n", "auto", *paths], cwd=folder, capture_output=True).returncode
    search_path = os.pathsep.join(
        filter(None, [str(Path(__file__).resolve().parent), os.getenv("PYTHONPATH")])
    )
    env = {"PYTHONPATH": search_path, "VERDICTS_FILE": str(scratch / "plain.json")}
    times = [
        table.seconds("pytest", measure([*PYTEST, "-p", "verdicts", *paths], folder, status, env).seconds)
    ]
    times += [
        table.seconds(f"pytest -n{n}", measure([*PYTEST, f"-n{n}", *paths], folder, status).seconds)
        for n in WORKERS
    ]

    plain = json.loads((scratch / "plain.json").read_text())
    print(f"{len(plain)} tests: {dict(Counter(plain.values()))}")
    command = [*TESTBAY_RUN, *paths, "--json", str(scratch / "ours.json")]
    for history in (False, True):
        seconds = measure(command, folder, status, keep_history=history).seconds
        table.seconds(f"testbay, {'with' if history else 'without'} history", seconds)
        table.at_most("times as long as the best of those", seconds / min(times), 1)
        ours = {r["id"]: r["outcome"] for r in json.loads((scratch / "ours.json").read_text())["results"]}
        differing = sorted(test for test in plain.keys() | ours.keys() if plain.get(test) != ours.get(test))
        table.at_most("verdicts that differ from plain pytest's", len(differing), 0)
        for test in differing[:10]:
            print(f"    {test}: {plain.get(test)} under pytest, {ours.get(test)} under testbay")
    return table.missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(sys.argv[1]), sys.argv[2:], Path(temporary)))
