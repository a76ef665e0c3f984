"""Journals and a history that an earlier testbay wrote, at commit 7932219, open whole."""

import json
import shutil
import time

import pytest
from support import BUILD, FIXTURES

OLD = FIXTURES / "formats_7932219"
RUNS = sorted(path.name for path in (OLD / "runs").iterdir())


@pytest.fixture(autouse=True)
def _old_project(project):
    """The project in which they were recorded, with all its tests mended."""
    shutil.copytree(OLD / "project", project.folder, dirs_exist_ok=True)
    shutil.copytree(OLD / "runs", project.folder / "old")
    (project.folder / "scripted").symlink_to(BUILD / "tests" / "scripted")


def old_report(project, name):
    text = (OLD / "reports" / f"{name}.json").read_text()
    return json.loads(text.replace('"RUN/', f'"{project.folder}/old/{name}/'))


def without_new_keys(new, old):
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: without_new_keys(new[key], old[key]) for key in new if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(without_new_keys, new, old))
    return new


@pytest.mark.parametrize("name", RUNS)
def test_report_and_show_have_all_that_the_old_report_has(project, name):
    old = old_report(project, name)
    run = project.testbay("report", f"old/{name}", "--junit", "x", "--html", "h", "--sarif", "s")
    assert (without_new_keys(run.report, old), run.stderr) == (old, "")
    result = max(old["results"], key=lambda result: len(result["attempts"]))
    shown = project.testbay("show", result["id"], f"old/{name}")
    assert (shown.status, without_new_keys(shown.results, [result])) == (0, [result])
    assert "/home/user/project" in shown.results[0]["command"]
    assert " is missing" not in shown.stdout


def test_the_shards_merge(project):
    run = project.testbay("report", "old/shard1", "old/shard2")
    assert (run.report["complete"], run.outcomes) == (
        True,
        {"First.passes": "passed", "Second.fails": "failed"},
    )


@pytest.mark.parametrize(
    ("name", "left"),
    [
        ("verdicts", "victim fails crashes hangs exits listed"),
        ("findings", "writes no_line"),
        ("shard2", "fails"),
        ("interrupted", "victim waits never_starts"),
        ("rerun", "waits"),
        ("rerun_in_order", "victim"),
    ],
)
def test_rerun_runs_what_was_left(project, name, left):
    project.add_gpu()
    run = project.testbay("rerun", f"old/{name}")
    names = [result["id"].replace("::", ".").rpartition(".")[2] for result in run.results]
    assert (run.status, sorted(names)) == (0, sorted(left.split()))


def test_the_history_is_used_and_keeps_its_entries(project):
    head, *old = map(json.loads, (OLD / "history.jsonl").read_text().splitlines())
    for entry in old:
        entry["day"] = int(time.time() // 86400)  # or it would have expired
    project.write(".testbay/history.jsonl", "".join(json.dumps(line) + "\n" for line in [head, *old]))
    # The old times are long enough to split these tests among workers, but `needs_order` keeps them together.
    run = project.run("order", "-j4")
    attempts = [attempt for result in run.results for attempt in result["attempts"]]
    assert (run.status, [attempt["position"] for attempt in attempts]) == (0, [0, 1, 2, 3])

    def key(entry):
        return entry["arch"], entry["tool"], entry["suite"], entry["id"]

    _, *lines = project.read(".testbay/history.jsonl").splitlines()
    new = {key(entry): entry for entry in map(json.loads, lines)}
    for entry in old:
        kept = new[key(entry)]
        if entry["suite"] != "order":
            assert without_new_keys(kept, entry) == entry
        elif "::" in entry["id"]:
            assert kept.get("needs_order") == entry.get("needs_order")
            assert kept["seconds"] >= entry["seconds"] / 5, "the old time is part of the average"
