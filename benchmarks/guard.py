"""What guard catches and what it costs, on a GPU.

guard.py faults                     planted faults: plain, under guard with two alignments, and under memcheck
guard.py cost                       heavy kernels, tiny ones, and many live allocations
guard.py suite FOLDER [ARG ...]     any suite, plain and under guard; the arguments are testbay's
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from measure import Result, Table, timed_results
from planted import MEMORY_FAULTS, SUITES, plant


def run(folder: Path, tool: str, *args: str) -> tuple[dict[str, Result], float]:
    """The results by id, and the seconds that the run took."""
    for old in (*folder.glob("ready-*"), folder / ".testbay" / "history.jsonl"):
        old.unlink(missing_ok=True)
    results, seconds = timed_results(folder, "--tools", tool, *args)
    return {result["id"]: result for result in results}, seconds


def faults(table: Table, scratch: Path) -> None:
    names, clean = plant(MEMORY_FAULTS, scratch)
    command = '["./{test}/planted", "{test}"]'
    config = f'[[suite]]\nname = "s"\ntests = {json.dumps(names + clean)}\ncommand = {command}'
    (scratch / "testbay.toml").write_text(config)
    outcomes, caught = {}, {}
    for tool in ("none", "guard", "guard --tool-arg=--align=4", "memcheck"):
        results, seconds = run(scratch, *tool.split(), "--confirm", "none")
        outcomes[tool] = {name.rpartition("::")[2]: result["outcome"] for name, result in results.items()}
        caught[tool] = {name for name in names if outcomes[tool][name] != "passed"}
        ways = dict(Counter(outcomes[tool][name] for name in caught[tool]))
        table.seconds(f"{tool}: {len(caught[tool])} of {len(names)} caught, {ways}", seconds)
        table.at_most("correct kernels that fail", sum(outcomes[tool][name] != "passed" for name in clean), 0)
    for name in names:
        print(f"  {name:<52}", *(f"{by_name[name]:<9}" for by_name in outcomes.values()))
    table.at_least(
        "share of memcheck's that guard catches",
        len(caught["guard"] & caught["memcheck"]) / len(caught["memcheck"]),
        0.9,
    )
    table.at_least("caught by guard and not by memcheck", len(caught["guard"] - caught["memcheck"]), 1)


def cost(table: Table, scratch: Path) -> None:
    def figures(tool: str, workers: int, *args: str) -> dict[str, float]:
        (scratch / "testbay.toml").write_text(f'[env]\nWORKERS = "{workers}"')
        results, _ = run(scratch, tool, str(SUITES / "cost.py"), f"-j{workers}", "--confirm", "none", *args)
        if failed := [r["message"] for r in results.values() if r["outcome"] != "passed"]:
            sys.exit(failed[0])
        return {
            name.partition("::test_")[2]: float(dict(r["properties"])["figure"])
            for name, r in results.items()
        }

    plain, guarded = (figures(tool, 1) for tool in ("none", "guard"))
    for name, target in (("matmul", 1.15), ("attention", 1.15), ("elementwise", 2), ("tiny[0]", 2)):
        table.seconds(f"{name}, plain", plain[name])
        table.at_most("times as long under guard", guarded[name] / plain[name], target)
    table.at_most("more MiB for 100,000 live allocations", guarded["live"] - plain["live"], 1024)
    together = [
        max(figures(tool, 4, "-k", "tiny", "--isolation", "test").values()) for tool in ("none", "guard")
    ]
    table.seconds("tiny, in 4 workers at once, plain", together[0])
    table.at_most("times as long under guard", together[1] / together[0], 2)


def suite(table: Table, folder: Path, args: list[str]) -> None:
    run(folder, "none", "--confirm", "none", *args)  # so that both find the compiled kernels cached
    (plain, plain_seconds), (guarded, seconds) = (
        run(folder, tool, "--confirm", "none", *args) for tool in ("none", "guard")
    )
    table.seconds(f"plain: {dict(Counter(r['outcome'] for r in plain.values()))}", plain_seconds)
    table.seconds(
        f"guard: {dict(Counter(r['checked'] for r in guarded.values() if 'checked' in r))}", seconds
    )
    table.at_most("times as long", seconds / plain_seconds, 1.5)
    changed = [
        name for name, result in guarded.items() if plain.get(name, {}).get("outcome") != result["outcome"]
    ]
    for name in changed:
        print(f"  {name}: {guarded[name]['outcome']}: {guarded[name]['message'][:200]!r}")
    table.at_most("verdicts that have changed", len(changed), 0)


def main() -> int:
    table = Table()
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1:] in (["faults"], ["cost"]):
            (faults if sys.argv[1] == "faults" else cost)(table, Path(scratch))
        elif sys.argv[1:2] == ["suite"] and sys.argv[2:]:
            suite(table, Path(sys.argv[2]), sys.argv[3:])
        else:
            sys.exit(__doc__)
    return table.missed


if __name__ == "__main__":
    sys.exit(main())
