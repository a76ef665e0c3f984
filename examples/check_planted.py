"""Checks that a run found exactly the planted faults: check_planted.py REPORT.json FOLDER...

A planted fault is a source line in one of the folders that ends in `planted: TOOL`.
"""

import json
import re
import sys
from pathlib import Path

Fault = tuple[str, str, int]  # tool, file, line


def planted_in(folder: Path) -> set[Fault]:
    faults = set()
    for path in folder.iterdir():
        lines = path.read_text().splitlines() if path.is_file() else []
        for number, line in enumerate(lines, 1):
            if mark := re.search(r"planted: (\w+)$", line):
                faults.add((mark[1], str(path.resolve()), number))
    return faults


def main(report: str, folders: list[str]) -> int:
    missed = {fault for folder in folders for fault in planted_in(Path(folder))}
    planted = len(missed)
    surprises = []
    for result in json.loads(Path(report).read_text())["results"]:
        found = {
            (result["tool"], str(Path(f["file"] or "").resolve()), f["line"]) for f in result["findings"]
        }
        if result["outcome"] != "passed" and not (result["outcome"] == "findings" and found <= missed):
            surprises.append(f"unexpected: {result['id']} under {result['tool']} is {result['outcome']}")
        missed -= found
    surprises += [f"missed: {file}:{line} under {tool}" for tool, file, line in sorted(missed)]
    print("\n".join(surprises) or f"testbay found the {planted} planted faults, and blamed nothing else.")
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
