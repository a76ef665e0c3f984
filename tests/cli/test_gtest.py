"""GoogleTest binaries, as GoogleTest itself judges them."""

import shutil

import pytest
from support import BUILD

FEATURES = BUILD / "tests" / "features"


@pytest.mark.parametrize("jobs", ["-j1", "-j3"])
def test_each_kind_of_test(project, jobs):
    run = project.run(FEATURES, jobs)
    assert run.outcomes == {
        "Plain.DISABLED_Off": "skipped",
        "Plain.Succeeds": "passed",
        "Plain.Skips": "skipped",
        "Plain.FailsThenSkips": "failed",
        "Typed/0.IsSmall": "passed",
        "Typed/1.IsSmall": "failed",
        "Few/Param.IsEven/0": "passed",
        "Few/Param.IsEven/1": "failed",
        "AbortDeathTest.Forked": "passed",
        "AbortDeathTest.Executed": "passed",
        "AbortDeathTest.Survives": "failed",
    }
    assert "features.cpp:" in run["Typed/1.IsSmall"]["message"]


def test_disabled_tests_run_when_asked(project):
    run = project.run(FEATURES, "--", "--gtest_also_run_disabled_tests", "--gtest_filter=*Off")
    assert run.outcomes == {"Plain.DISABLED_Off": "failed"}


def test_an_environment_that_skips(project):
    run = project.run(project.gtest({"S.a": "", "S.b": "", "environment": "skip no device"}))
    assert (run.status, run.outcomes) == (5, {"a": "skipped", "b": "skipped"})
    assert run["a"]["message"] == "no device"


def test_an_environment_that_fails(project):
    run = project.run(project.gtest({"S.a": "", "environment": "fail no device"}))
    assert (run.status, run.outcomes["scripted"]) == (1, "error")
    assert run.outcomes["a"] != "passed"
    assert "no device" in run["scripted"]["message"]


@pytest.mark.parametrize("action", ["fail broken", "segv", "exit 0"])
def test_a_suite_set_up_that_goes_wrong(project, action):
    run = project.run(project.gtest({"A.x": "", "B.x": "", "B setup": action, "C.x": ""}), "-j1")
    assert (run.status, run.outcomes["scripted"]) == (1, "error")
    assert "SetUpTestSuite" in run["scripted"]["message"]
    assert (run.outcomes["A.x"], run.outcomes["C.x"]) == ("passed", "passed")
    assert run.outcomes["B.x"] != "passed"


@pytest.mark.parametrize("isolation", ["reuse", "test"])
def test_names_with_the_filters_own_syntax_run_once(project, isolation):
    names = ["k:8-n", "k_8_n", "k*", "kk", "a b", "é<&>"]
    binary = project.gtest({f"S.{name}": f"note {name}" for name in names})
    run = project.run(binary, "--isolation", isolation, "-j1")
    assert run.outcomes == dict.fromkeys(names, "passed")
    assert sorted(project.notes()) == sorted(names)


def test_a_banner_and_a_custom_printer(project):
    script = {"main": "print Banner.; print   NotATest; no-printer", "S.a": "", "S.b": "skip", "S.c": "skip"}
    run = project.run(project.gtest({**script, "S.d": "print why; fail", "T.e": "segv", "T.f": ""}), "-j1")
    expected = {
        "a": "passed",
        "b": "skipped",
        "c": "skipped",
        "d": "failed",
        "T.e": "crashed",
        "T.f": "passed",
    }
    assert run.outcomes == expected
    assert b"why" in run.log("d")


def test_an_inherited_filter_applies_once(project):
    run = project.run(project.gtest({"S.a": "", "S.b": "", "T.c": ""}), env={"GTEST_FILTER": "S.*"})
    assert run.outcomes == {"a": "passed", "b": "passed"}
    assert "GTEST_FILTER=S.*" in run.stdout


def test_inherited_shards_and_fail_fast_do_not_apply(project):
    env = {"GTEST_TOTAL_SHARDS": "3", "GTEST_SHARD_INDEX": "1", "GTEST_FAIL_FAST": "1"}
    run = project.run(project.gtest({"S.a": "fail", "S.b": "note b", "S.c": "note c"}), "-j1", env=env)
    assert run.outcomes == {"a": "failed", "b": "passed", "c": "passed"}
    assert project.notes() == ["b", "c"]


def test_more_tests_than_one_filter_holds(project):
    tests = {f"S.{'long_' * 20}{i}": "" for i in range(3000)}
    run = project.run(project.gtest(tests), "-j1", "-q")
    assert (run.status, len(run.results)) == (0, 3000)


def test_isolation_by_file_gives_each_gtest_suite_a_process(project):
    project.run(project.gtest(dict.fromkeys(["A.x", "A.y", "B.x"], "note-pid")), "-j1", "--isolation", "file")
    first, second, third = project.notes()
    assert first == second != third


def test_binaries_are_found_in_a_folder_and_nothing_else_is_run(project):
    (project.folder / "build").mkdir()
    shutil.copy(FEATURES, project.folder / "build")
    shutil.copy(BUILD / "testbay", project.folder / "build")
    project.write("build/deploy.sh", "#!/bin/sh\ntouch deployed\n").chmod(0o755)
    project.write("tests/test_a.py", "def test_a(): pass")
    run = project.run("-k", "Succeeds or test_a")
    assert {r["id"] for r in run.results} == {"build/features::Plain.Succeeds", "tests/test_a.py::test_a"}
    assert not (project.folder / "deployed").exists()


def test_a_program_that_is_not_googletest(project):
    assert project.run("/bin/true").status == 2
    forced = project.run("/bin/true", "--framework", "gtest")
    assert forced.status == 3
    assert "no list of tests" in forced.stdout


def test_flags_that_would_hide_results_are_refused(project):
    run = project.run(FEATURES, "--", "--gtest_output=xml")
    assert run.status == 2
    assert "--junit" in run.stderr


def test_a_suite_set_up_that_hangs_costs_only_its_own_tests(project):
    binary = project.gtest({"A.x": "", "A setup": "sleep 600", "B.x": ""})
    for limit in project.growing_times(1):  # every start has to meet it
        run = project.run(binary, "-j1", "--startup-timeout", limit)
        if run.outcomes.get("B.x") == "passed":
            break
    assert run.outcomes == {"A.x": "error", "B.x": "passed", "scripted": "error"}
