"""How even 16 shards are with a shared history, and how the time to merge them grows. Needs no GPU."""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import TESTBAY, Table, median

SHARDS, SEEDS = 16, 3


def write_lines(path: Path, lines: list[dict[str, object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def write_suite(folder: Path, chance: random.Random) -> dict[str, float]:
    """Both the files' sizes and their tests' times have a long tail. Returns the true times."""
    seconds: dict[str, float] = {}
    for file in range(60):
        count, scale = int(chance.lognormvariate(3.5, 1)) + 1, chance.lognormvariate(-2, 1)
        (folder / f"test_{file}.py").write_text("".join(f"def test_{n}(): pass\n" for n in range(count)))
        seconds.update(
            {f"test_{file}.py::test_{n}": scale * chance.lognormvariate(0, 1.3) for n in range(count)}
        )
    known = [
        {
            "arch": "cpu",
            "tool": "",
            "suite": "functions",
            "id": name,
            "day": 0,
            "seconds": time * chance.gauss(1, 0.1),
        }
        for name, time in seconds.items()
    ]
    write_lines(folder / "history", [{"format": 1}, *known])
    return seconds


def unevenness(folder: Path, seconds: dict[str, float], *flags: str) -> float:
    shards = []
    for index in range(1, SHARDS + 1):
        command = [TESTBAY, "list", "--framework", "functions", "--devices", "cpu", "-q", *flags]
        listed = subprocess.run(
            [*command, "--shard", f"{index}/{SHARDS}"], cwd=folder, capture_output=True, text=True, check=True
        )
        shards.append(listed.stdout.split())
    if sorted(name for shard in shards for name in shard) != sorted(seconds):
        sys.exit("the shards do not have each test once")
    return max(sum(seconds[name] for name in shard) for shard in shards) * SHARDS / sum(seconds.values())


def balance(table: Table, scratch: Path) -> None:
    """Where one test alone is longer than that, the target is to give it a shard to itself."""
    for seed in range(SEEDS):
        (folder := scratch / f"suite{seed}").mkdir()
        seconds = write_suite(folder, random.Random(seed))
        longest = max(seconds.values()) * SHARDS / sum(seconds.values())
        blind = unevenness(folder, seconds)
        print(f"{len(seconds)} tests, the longest {longest:.2f} of a shard; without history {blind:.2f}")
        table.at_most(
            "the longest shard over the mean",
            unevenness(folder, seconds, "--shard-history", "history"),
            max(1.1, longest * 1.001),
        )


def write_shard(folder: Path, index: int, results: int) -> None:
    lane = {"suite": "kernels", "target": None, "tool": "memcheck"}
    ids = [f"tests/test_{n // 250}.py::test_shape[{n}-bfloat16]" for n in range(index, results, SHARDS)]
    start = {"id": str(index), "time": "", "folder": "/", "arguments": [], "devices": [], "lanes": [lane]}
    events: list[dict[str, object]] = [
        {"format": 1, "event": "run", **start, "shard": {"index": index + 1, "count": SHARDS}},
        {
            "event": "listed",
            "lane": 0,
            "ids": ids,
            "division": {"tests": results, "digest": "1", "required": False},
        },
    ]
    for job, name in enumerate(ids):
        attempt = {"outcome": "passed", "purpose": "ordinary", "seconds": 0.01, "position": job}
        result = {"id": name, **lane, "outcome": "passed", "seconds": 0.01, "attempts": [attempt]}
        events += [
            {"event": "started", "job": job, "slot": 0, "at": job / 100},
            {"event": "finished", "job": job, "result": result},
        ]
    write_lines(
        folder / str(index) / "journal.jsonl",
        [*events, {"event": "ended", "status": 0, "seconds": 1, "reason": ""}],
    )


def merge(table: Table, scratch: Path) -> None:
    times = []
    for results in (20_000, 200_000):
        for index in range(SHARDS):
            write_shard(scratch / str(results), index, results)
        report = [TESTBAY, "report", str(results), "--json", "out.json", "--junit", "out.xml"]
        times.append(
            table.seconds(
                f"merging {results:,} results, to JSON and JUnit", median(report, scratch, 5).seconds
            )
        )
    table.at_most("times as long, where about 10 is the aim", times[1] / times[0], 12)


def main() -> int:
    table = Table()
    with tempfile.TemporaryDirectory() as scratch:
        balance(table, Path(scratch))
        merge(table, Path(scratch))
    return table.missed


if __name__ == "__main__":
    sys.exit(main())
