"""A failure turns green only on finished proof, and what the runner splits changes no verdict."""

import signal

import pytest
from machine import Suite
from support import wait_until


def with_seconds(seconds):
    """An edit of a journal, so that what counts as quick does not depend on the machine."""
    return lambda events: [
        {**e, "result": {**e["result"], "seconds": seconds}} if "result" in e else e for e in events
    ]


def test_an_interrupt_during_the_replays_leaves_the_failure_standing(suite):
    project = suite.project
    tests = {
        "dirties": "set-flag; if-file began.ran note replaying; if-file began.ran sleep 600",
        "own_fault": "need-file fixed",
        "victim": "touch began; need-no-flag",
    }
    process = project.start("run", *suite.write(tests), "-j1")
    wait_until(project.notes)
    process.send_signal(signal.SIGINT)
    victim = project.finish(process)["victim"]
    assert (victim["outcome"], victim["confirmed"]) == ("failed", False)
    project.write("fixed", "")
    suite.write({**tests, "dirties": "set-flag"})
    run = project.testbay("rerun")
    assert (run.status, run.outcomes) == (1, {"own_fault": "passed", "victim": "order-dependent"})


def test_a_rerun_takes_the_tests_that_a_culprit_has_excused(suite):
    first = suite.run({"culprit": "set-flag; need-file fixed", "victim": "need-no-flag"}, "-j1")
    assert (first["victim"]["outcome"], first["victim"]["excused_by"]) == ("passed", first["culprit"]["id"])
    suite.project.write("fixed", "")
    assert suite.project.testbay("rerun").outcomes == {"culprit": "passed", "victim": "order-dependent"}


def test_a_failure_that_was_never_confirmed_is_rerun_after_what_ran_before_it(project):
    project.write("test_a.py", "from scripted import *\ndef test_dirties(): perform('set-flag')")
    victim = "need-no-flag; if-file hang note alone; if-file hang sleep 600"
    project.write("test_b.py", f"from scripted import *\ndef test_victim(): perform({victim!r})")
    project.write("hang", "")
    process = project.start("run", "-j1")
    wait_until(project.notes)
    process.kill()
    process.communicate()
    wait_until(lambda: not project.processes())
    (project.folder / "hang").unlink()
    assert project.testbay("rerun").outcomes == {"victim": "order-dependent"}


def test_a_rerun_of_a_stopped_run_does_not_split_a_quick_file(suite):
    tests = {
        "dirties": "set-flag",
        "stops": "need-file fixed",
        "slow": "if-file hang sleep 600",
        "victim": "need-no-flag",
    }
    suite.project.write("hang", "")
    assert suite.run(tests, "-j1", "-x")["victim"]["outcome"] == "not-run"
    (suite.project.folder / "hang").rename(suite.project.folder / "fixed")
    assert suite.project.testbay("rerun")["victim"]["outcome"] == "order-dependent"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_stopped_as_its_session_ends_is_not_green_when_rerun(project, stop):
    project.write(
        "conftest.py",
        """
        from scripted import perform
        ran = []
        def pytest_runtest_logreport(report): ran.append(report)
        def pytest_sessionfinish(session):
            if ran and not hasattr(session.config, "workerinput"):
                perform("if-file hang note ending; if-file hang sleep 600")
                session.exitstatus = 1
        """,
    )
    project.write("hang", "")
    process = project.start("run", *Suite(project, "pytest").write({"a": ""}), "--grace", 0.1)
    wait_until(project.notes)
    process.send_signal(stop)
    process.communicate()
    project.wait_for_clean_up()
    (project.folder / "hang").unlink()
    assert project.testbay("rerun").outcomes == {"a": "passed", "pytest": "error"}


def test_a_rerun_is_red_if_a_test_that_only_sets_the_scene_now_fails(suite):
    suite.run({"earlier": "", "b": "need-file fixed"}, "-j1")
    suite.project.edit_journal(with_seconds(0))
    suite.write({"earlier": "fail broken by the fix", "b": ""})
    run = suite.project.testbay("rerun")
    assert (run.status, run.outcomes) == (1, {"b": "passed", suite.name: "error"})
    assert suite.project.testbay("rerun").outcomes == {"earlier": "failed", "b": "passed"}


def test_a_skip_does_not_settle_a_failure(suite):
    tests = {"makes": "set-flag", "needs": "if-flag fail wrong; skip nothing was made"}
    assert suite.run(tests, "-j1").status == 1
    # Its predecessor is then too slow to be run again as a matter of course.
    suite.project.edit_journal(with_seconds(60))
    run = suite.project.testbay("rerun")
    assert (run.status, run["needs"]["outcome"] in ("failed", "order-dependent")) == (1, True)
    suite.write({**tests, "needs": "skip for good"})
    run = suite.project.testbay("rerun")
    assert (run.status, run.outcomes) == (1, {"needs": "error"})
    assert "is now skipped: for good" in run["needs"]["message"]


def test_a_skip_settles_a_test_that_was_killed_from_outside(project):
    suite = Suite(project, "functions")
    project.write("test_s.py", "import os\ndef test_a(): pass\ndef test_b(): os.kill(os.getpid(), 9)")
    assert project.run("test_s.py", "--framework", "functions")["b"]["outcome"] == "crashed"
    suite.write({"a": "", "b": "skip no such card"})
    run = project.testbay("rerun")
    assert (run.status, run.outcomes) == (0, {"b": "skipped"})


@pytest.mark.parametrize(("framework", "between"), [("gtest", 0), ("gtest", 20), ("functions", 20)])
def test_a_quick_file_is_not_split(project, framework, between):
    suite = Suite(project, framework)
    tests = {"leaks": "set-flag", **{f"t{i}": "" for i in range(between)}, "checks": "need-no-flag"}
    for _with_history in (False, True):
        run = suite.run(tests, "-j4")
        began = [r["attempts"][0]["at"] for r in run.results]
        has_stalled = max(began) - min(began) > 0.25  # and so the file was not quick
        assert run["checks"]["outcome"] == "order-dependent" or has_stalled


def test_shards_do_not_split_a_file_that_one_of_them_can_hold(project):
    script = {f"{name}.{test}": act for name in "ABCD" for test, act in [("a", "add"), ("b", "note-pid")]}
    shards = [project.run(project.gtest(script), "--shard", f"{i}/2").results for i in (1, 2)]
    assert [len({r["id"].split(".")[0] for r in results}) for results in shards] == [2, 2]


@pytest.mark.parametrize(("then", "outcome"), [("note ran", "passed"), ("fail wrong", "order-dependent")])
def test_a_test_that_skips_without_an_earlier_one_runs_after_it(suite, then, outcome):
    # The crash splits the file whatever the machine's speed.
    tests = {
        "makes": "set-flag",
        "crashes": "segv",
        "needs": f"if-flag {then}; if-no-flag skip nothing was made",
    }
    run = suite.run(tests, "-j1")
    assert run["needs"]["outcome"] in (outcome, outcome.replace("order-dependent", "failed"))
    assert [attempt["purpose"] for attempt in run["needs"]["attempts"]][:2] == ["ordinary", "in-order"]


def test_such_tests_run_when_their_file_is_shared_out(project):
    suite = Suite(project, "pytest")
    later = {f"t{i}": "meet 2; if-no-flag skip nothing was made" for i in range(16)}
    run = suite.run({"makes": "meet 2; set-flag", **later}, "-j4")
    assert {(r["outcome"], r["confirmed"]) for r in run.results} <= {("passed", True), ("skipped", False)}
    assert any("runs only after" in r["message"] for r in run.results)


def test_a_skip_that_needs_no_check_gets_none(project):
    project.write(
        "test_a.py",
        """
        import os, pytest
        def test_in_order(): pytest.skip("no such card")
        def test_crashes(): os.abort()
        def test_same_reason(): pytest.skip("no such card")
        @pytest.mark.skipif(True, reason="marked")
        def test_marked(): pass
        def test_other_reason(): pytest.skip("other")
        """,
    )
    names = ("same_reason", "marked", "other_reason")
    first = project.run("-j1")
    assert [len(first[name]["attempts"]) for name in names] == [1, 1, 2]
    with_history = project.run("-j1")
    assert [len(with_history[name]["attempts"]) for name in names] == [1, 1, 1]


def test_a_failure_excuses_nothing_in_another_suite(project):
    suite = '[[suite]]\nname = "{0}"\npaths = "test_s.py"\nenv = {{ SUITE = "{0}" }}\n'
    project.write("testbay.toml", suite.format("a") + suite.format("b") + 'after = ["a"]')
    project.write(
        "test_s.py",
        """
        from scripted import *
        in_b = os.environ["SUITE"] == "b"
        def test_first(): perform("set-flag" if in_b else "fail")
        def test_later(): perform("need-no-flag")
        """,
    )
    outcomes = {(r["suite"], r["id"].split("_")[-1]): r["outcome"] for r in project.run("-j1").results}
    assert (outcomes["a", "first"], outcomes["b", "later"]) == ("failed", "order-dependent")


@pytest.mark.parametrize(
    ("fault", "outcome"), [("launch memcheck-oob", "passed"), ("fail", "order-dependent")]
)
def test_only_a_finding_excuses_a_failure_under_another_tool(project, fault, outcome):
    project.add_gpu()
    project.write(
        "test_s.py",
        f"""
        from scripted import *
        def test_first(): perform({fault!r} if os.environ["TESTBAY_TOOL"] else "set-flag")
        def test_later(): perform("launch use; need-no-flag")
        """,
    )
    results = project.run("-j1", "--tools", "none,memcheck").results
    assert [r["outcome"] for r in results if r["id"].endswith("later") and not r["tool"]] == [outcome]


@pytest.mark.parametrize("framework", ["pytest", "functions"])
def test_a_skip_hides_neither_a_fault_nor_a_finding(project, framework):
    project.add_gpu()
    suite = Suite(project, framework)
    run = suite.run({"a": "wild-write; skip not here", "b": "launch use"}, "-j1")
    assert (run.outcomes, "then skipped: not here" in run["a"]["message"]) == (
        {"a": "failed", "b": "passed"},
        True,
    )
    assert suite.run({"a": "launch racecheck-race; skip x"}, "--tools", "racecheck").outcomes == {
        "a": "findings"
    }


def test_xfail_shows_a_fault_and_does_not_expect_a_finding(project):
    project.add_gpu()
    test = "import pytest\nfrom scripted import *\n@pytest.mark.xfail\ndef test_a(): perform('{}; fail')"
    project.write("test_a.py", test.format("wild-write"))
    run = project.run()
    assert (run.status, run["a"]["outcome"], "the GPU failed with CUDA_" in run["a"]["message"]) == (
        0,
        "xfailed",
        True,
    )
    assert "the GPU failed with" in run.stdout
    project.write("test_a.py", test.format("launch memcheck-oob"))
    assert project.run("--tools", "memcheck").outcomes == {"a": "findings"}
    project.write("testbay.toml", '[[override]]\nwhere = "test_a"\nexpect = "findings"\nreason = "known"')
    assert project.run("--tools", "memcheck").status == 0
