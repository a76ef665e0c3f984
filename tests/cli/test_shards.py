"""--shard, and the report that makes one run of the shards."""

import json
import shutil

import pytest
from machine import Suite
from test_ctest import configure


def run_shards(project, count, *args):
    return [project.run(*args, "--shard", f"{index}/{count}") for index in range(1, count + 1)]


def report(project, *runs_and_flags):
    return project.testbay("report", *(r if isinstance(r, str) else r.report["run"] for r in runs_and_flags))


def commands(project, **suites):
    tables = [
        f'[[suite]]\nname = "{name}"\ntests = {json.dumps(tests)}\ncommand = ["true", "{{test}}"]'
        for name, tests in suites.items()
    ]
    project.write("testbay.toml", "\n".join(tables))


def test_each_job_is_in_one_shard_whatever_each_machine_remembers(suite):
    project = suite.project
    project.add_gpu()
    tests = {f"t{i}": "launch use" + ("; sleep 0.2" if i == 3 else "") for i in range(20)}
    arguments = [*suite.write(tests), "--tools", "memcheck,initcheck"]
    project.run(*arguments)
    first = project.run(*arguments, "--shard", "1/3")
    (project.folder / ".testbay/history.jsonl").unlink()
    shards = [first, *(project.run(*arguments, "--shard", f"{i}/3", f"-j{i - 1}") for i in (2, 3))]
    jobs = [(r["id"], r["tool"]) for shard in shards for r in shard.results]
    assert (len(jobs), len(set(jobs))) == (40, 40)
    assert sorted(len(shard.results) for shard in shards) == [13, 13, 14]
    assert first.report["shard"] == {"index": 1, "count": 3}
    merged = report(project, *shards)
    assert (merged.status, len(merged.results), merged.report["complete"], merged.report["shard"]) == (
        0,
        40,
        True,
        None,
    )


def test_list_divides_by_the_shared_history_as_a_run_does(project):
    commands(project, c=list("abcdef"))
    entry = {"arch": "cpu", "tool": "", "suite": "c", "day": 0}
    lines = [
        {"format": 1},
        *({**entry, "id": f"c::{name}", "seconds": 60 if name == "d" else 1} for name in "abcdef"),
    ]
    project.write("history", "".join(json.dumps(line) + "\n" for line in lines))
    flags = ["--shard", "1/2", "--shard-history", "history"]
    assert project.testbay("list", *flags, "-q").stdout.split() == ["c::d"]
    assert project.run(*flags).outcomes == {"d": "passed"}


def test_the_order_of_a_listing_does_not_matter(project):
    names = [f"t{i}" for i in range(30)]
    commands(project, a=names)
    first = project.run("--shard", "1/2")
    commands(project, a=names[::-1])
    assert report(project, first, project.run("--shard", "2/2")).status == 0


def test_a_shared_history_balances_across_suites(project):
    seconds = {"a::long": 60, "b::long": 60, **{f"{suite}::t{i}": 1 for suite in "ab" for i in range(30)}}
    commands(project, **{suite: ["long", *(f"t{i}" for i in range(30))] for suite in "ab"})
    entries = [
        {"arch": "sm_80", "tool": "", "suite": id[0], "id": id, "day": 1, "seconds": s}
        for id, s in seconds.items()
    ]
    project.write("times", "".join(json.dumps(line) + "\n" for line in [{"format": 1}, *entries]))
    shards = run_shards(project, 3, "--shard-history", "times")
    assert [sum(seconds[r["id"]] for r in shard.results) for shard in shards] == [60, 60, 60]
    mixed = report(project, shards[0], shards[1], project.run("--shard", "3/3"))
    assert (mixed.status, "different --shard-history" in mixed["shards"]["message"]) == (1, True)


def test_a_report_saves_the_history_for_the_next_run(project):
    for seconds in project.growing_times(0.5):
        arguments = [project.gtest({"S.slow": f"sleep {seconds}", **{f"Quick{i}.a": "" for i in range(9)}})]
        shards = run_shards(project, 2, *arguments)
        if sum(r["seconds"] for shard in shards for r in shard.results if "Quick" in r["id"]) < seconds / 2:
            break
    assert report(project, *shards, "--save-history", "times").status == 0
    assert run_shards(project, 2, *arguments, "--shard-history", "times")[0].outcomes == {"slow": "passed"}


def test_a_missing_shard_or_another_plan_fails_the_report(project):
    commands(project, a=list("abcdef"))
    one, two, three = run_shards(project, 3)
    missing = report(project, one, three, "--junit", "out.xml")
    assert (missing.status, missing.report["complete"]) == (1, False)
    assert missing["shards"]["message"] == "shard 2 of 3 is missing"
    assert 'errors="1"' in project.read("out.xml")
    assert "not of one run" in report(project, one, two, three, project.run("--shard", "1/2")).stdout
    for tests in (list("abcdefg"), list("abcdeg")):
        commands(project, a=tests)
        other = report(project, one, two, project.run("--shard", "3/3"))
        assert (other.status, "planned different tests" in other.stdout) == (1, True)


def test_a_shard_that_never_ended_fails_the_report_until_it_is_rerun(project):
    commands(project, a=list("abcd"))
    shards = run_shards(project, 2)
    project.edit_journal(lambda events: events[:-1])
    assert "shard 2/2 did not finish" in report(project, *shards)["shards"]["message"]
    whole = report(project, *shards, project.testbay("rerun"))
    assert (whole.status, len(whole.results)) == (0, 4)


def test_the_runs_are_found_in_a_folder_of_artefacts(project):
    arguments = Suite(project, "gtest").write({"a": "print hello; fail x", "b": ""})
    for index in (1, 2):
        project.run(*arguments, "--shard", f"{index}/2")
        shutil.move(project.folder / ".testbay", project.folder / f"artefacts/{index}")
    run = report(project, "artefacts")
    assert (run.status, run.outcomes, b"hello" in run.log("a")) == (1, {"a": "failed", "b": "passed"}, True)


def test_an_empty_shard_passes_but_an_empty_run_does_not(project):
    commands(project, a=["only"])
    assert [shard.status for shard in run_shards(project, 3)] == [0, 0, 0]
    assert project.run("--shard", "2/3", "-k", "nothing").status == 5


def test_a_required_suite_has_to_run_a_test_in_some_shard(project):
    commands(project, b=list("ab"), a=list("ab"))
    project.write(
        "testbay.toml",
        project.read("testbay.toml") + '\nrequired = true\n[[override]]\nwhere = "suite(a)"\nskip = "no"',
    )
    assert "no test in any shard" in report(project, *run_shards(project, 2)).results[-1]["message"]


@pytest.mark.parametrize(("first", "status"), [("launch use", 0), ("", 1)])
def test_a_tool_has_to_check_something_in_some_shard(project, first, status):
    project.add_gpu()
    shards = run_shards(
        project, 2, *Suite(project, "gtest").write({"a": first, "b": ""}), "--tools", "memcheck"
    )
    assert ([shard.status for shard in shards], report(project, *shards).status) == ([0, 0], status)


def test_a_rerun_keeps_what_its_shard_owes_when_the_division_changes(project):
    Suite(project, "gtest").run({"b": "fail x", "c": ""}, "--shard", "1/2")
    Suite(project, "gtest").write({"a": "", "b": "fail x", "c": ""})
    assert project.testbay("rerun").outcomes["b"] == "failed"


def test_a_shard_that_is_run_afresh_replaces_one_that_was_killed(project):
    commands(project, a=list("ab"))
    killed = project.run("--shard", "1/2")
    project.edit_journal(lambda events: events[:1])
    assert report(project, killed, *run_shards(project, 2)).status == 0


def test_a_test_gets_what_an_earlier_one_in_another_shard_makes(suite):
    shards = run_shards(suite.project, 2, *suite.write({"a": "set-flag", "b": "need-flag"}))
    assert [shard.outcomes for shard in shards] == [{"a": "passed"}, {"b": "passed"}]


def test_ctest_fixtures_stay_with_their_users(project):
    configure(
        project,
        """
        step(up 0 FIXTURES_SETUP f)
        step(user 0 FIXTURES_REQUIRED f)
        step(down 0 FIXTURES_CLEANUP f)
        step(a 0)
        step(b 0)
        """,
    )
    assert [set(shard.outcomes) for shard in run_shards(project, 2, "build")] == [
        {"up", "user", "down"},
        {"a", "b"},
    ]


def test_list_says_which_shard_has_a_test(project):
    commands(project, s=["a", "b"])
    run = project.testbay("list", "--shard", "2/2")
    assert (run.stdout, "s::a  is in shard 1" in run.stderr) == ("s::b\n", True)


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--shard", "0/2"], 2, "I from 1 to N"),
        (["--shard", "3/2"], 2, "I from 1 to N"),
        (["--shard", "2"], 2, "I/N"),
        (["--shard-history", "x"], 2, "needs --shard"),
        (["--shard", "1/2", "--shard-history", "x"], 3, "an empty file will do"),
        (["--shard", "1/2", "--shard-history", "testbay.toml"], 3, "is not a history"),
        (["--shard", "1/2", "--slurm", "2"], 2, "its own shards"),
        (["--sbatch-arg=-pgpu"], 2, "needs --slurm"),
        (["--slurm", "2", "--sbatch-arg", "--array=1"], 2, "--array cannot be passed"),
    ],
)
def test_wrong_flags(project, flags, status, words):
    commands(project, s=["a"])
    run = project.run(*flags)
    assert (run.status, words in run.stderr) == (status, True)
