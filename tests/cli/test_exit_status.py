"""A failure that is excused does not excuse what the program's exit status says of its other tests."""

import os
import signal

import pytest
from cmake_project import discover
from support import BUILD, wait_until

EXPECT = '[[override]]\nwhere = "known"\nexpect = ["failed", "crashed"]\nreason = "a known fault"\n'


def leaky(status, known="fail x"):
    return {"S.leaks": "set-flag; launch use", "S.known": known, "exit": f"if-flag quit {status}"}


@pytest.mark.parametrize("status", [9, 1])
@pytest.mark.parametrize("flags", [[], ["--tools", "memcheck"], ["--ranks", "2", "--share-gpus"]])
def test_a_leak_beside_an_expected_failure(project, status, flags):
    project.add_gpu()
    project.write("testbay.toml", EXPECT)
    binary = project.gtest(leaky(status), "scripted_openmpi" if "--ranks" in flags else "scripted")
    run = project.run(binary, "-j1", "--grace", 120, *flags)
    assert (run.status, run.outcomes) == (1, {"leaks": "passed", "known": "xfailed", "scripted": "error"})
    assert f"exited with status {status} after its tests had ended" in run["scripted"]["message"]


def test_a_leak_before_an_expected_crash(project):
    project.write("testbay.toml", EXPECT)
    run = project.run(project.gtest(leaky(9, "segv")), "-j1")
    assert (run.status, run.outcomes) == (1, {"leaks": "passed", "known": "xfailed", "scripted": "error"})


def test_a_leak_beside_a_failure_that_a_retry_excuses(project):
    run = project.run(project.gtest(leaky(1, "fail-once")), "-j1", "--retries", "1")
    assert (run.status, run.outcomes) == (1, {"leaks": "passed", "known": "flaky", "scripted": "error"})


def test_without_a_leak_an_expected_failure_leaves_the_run_green(project):
    project.write("testbay.toml", EXPECT)
    script = {"S.a": "note a", "S.known": "set-flag; fail x", "S.needs": "need-flag"}
    run = project.run(project.gtest(script), "-j1")
    assert (run.status, run.outcomes) == (0, {"a": "passed", "known": "xfailed", "needs": "passed"})
    assert len(run["a"]["attempts"]) == 1


def test_a_run_that_is_stopped_before_the_status_is_known_stays_red(project):
    project.write("testbay.toml", EXPECT)
    script = {
        "S.known": "fail x",
        "S.leaks": "note ran; set-flag",
        "exit": "if-flag cat gate; if-flag quit 1",
    }
    os.mkfifo(project.folder / "gate")
    process = project.start("run", project.gtest(script), "-j1")
    (project.folder / "gate").write_text("only the first process gets through\n")
    wait_until(lambda: project.notes() == ["ran", "ran"])
    process.send_signal(signal.SIGINT)
    assert project.finish(process).outcomes["scripted"] == "error"
    project.gtest({**script, "exit": "if-flag quit 1"})
    assert project.testbay("rerun").status == 1


@pytest.mark.parametrize("isolation", [[], ["--isolation", "reuse"]])
def test_a_leak_among_ctest_entries(project, isolation):
    project.write("testbay.toml", EXPECT)
    discover(project, leaky(1))
    run = project.run("build", "-j1", *isolation)
    assert (run.status, run.outcomes["u/S.known"]) == (1, "xfailed")
    assert run.outcomes["build" if isolation else "u/S.leaks"] == ("error" if isolation else "failed")


@pytest.mark.parametrize("program", sorted((BUILD / "tests").glob("catch2_options_v?")), ids=lambda p: p.name)
@pytest.mark.parametrize("status", [2, 42])
def test_a_leak_with_the_status_of_catch2s_own_failures(project, program, status):
    project.write("testbay.toml", EXPECT.replace('"known"', '"breaks"'))
    project.write("broken", "")
    (project.folder / "cases").symlink_to(program)
    assert project.run("cases", "-j1", "--", "breaks,leaks").status == 0
    run = project.run("cases", "-j1", "--", "breaks,leaks", env={"LEAK_STATUS": str(status)})
    assert (run.status, run.outcomes) == (1, {"breaks": "xfailed", "leaks": "passed", "cases": "error"})


@pytest.mark.parametrize("flags", [[], ["--tools", "valgrind"], ["--ranks", "2", "--launcher", "mpich"]])
def test_a_commands_status_under_a_tool_and_as_ranks(project, flags):
    project.write(
        "testbay.toml",
        """
        [[suite]]
        name = "c"
        command = ["/bin/sh", "-c", "{test}"]
        tests = ["exit 0", "exit 9", "exit 77", "kill -ABRT $$"]
        """,
    )
    outcomes = {"exit 0": "passed", "exit 9": "failed", "exit 77": "skipped", "kill -ABRT $$": "crashed"}
    assert project.run(*flags).outcomes == outcomes


@pytest.mark.parametrize("program", sorted((BUILD / "tests").glob("catch2_options_v?")), ids=lambda p: p.name)
def test_a_forked_child_cannot_pass_a_catch2_test_for_its_parent(project, program):
    assert project.run(program, "--", "forks a child").status == 1


def test_a_forked_child_cannot_pass_a_gtest_test_for_its_parent(project):
    assert project.run(project.gtest({"S.a": "fail-after-child"})).status == 1
