"""Checks that a run found exactly the planted faults: check_planted.py REPORT.json FOLDER...

A planted fault is a source line in one of the folders that ends in `planted: TOOL`.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

Fault = tuple[str, str, int]  # tool, file, line


def planted_in(folder: Path) -> set[Fault]:
    faults = set()
    for path in folder.iterdir():
        lines = path.read_text().splitlines() if path.is_file() else []
        for number, line in enumerate(lines, 1):
            if mark := re.search(r"planted: (\w+)$", line):
                faults.add((mark[1], str(path.resolve()), number))
    return faults


def fault_of(result: dict[str, Any], finding: dict[str, Any]) -> Fault:
    return result["tool"], str(Path(finding["file"] or "").resolve()), finding["line"]


def main(report: str, folders: list[str]) -> int:
    planted = {fault for folder in folders for fault in planted_in(Path(folder))}
    results = json.loads(Path(report).read_text())["results"]
    found = {
        (fault_of(result, finding), result["id"]) for result in results for finding in result["findings"]
    }
    faulty_tests = {test for fault, test in found if fault in planted}
    lines = {fault[1:] for fault in planted}
    # A fault that kills the context fails its test under the other tools too: the bad barrier, on Hopper.
    blamed = {result["id"] for result in results if result["outcome"] != "passed"}
    surprises = [f"blamed without cause: {test}" for test in blamed - faulty_tests]
    surprises += [f"not planted: {fault} in {test}" for fault, test in found if fault[1:] not in lines]
    surprises += [f"missed: {fault}" for fault in planted - {fault for fault, _ in found}]
    if len(faulty_tests) != len(planted):
        surprises.append(f"{len(planted)} faults were blamed on {len(faulty_tests)} tests")
    print(
        "\n".join(surprises) or f"testbay found the {len(planted)} planted faults, and blamed nothing else."
    )
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
