"""CMake build folders: order, leases and shared processes. tests/differential compares the verdicts."""

import itertools
import os
import subprocess

import pytest
from cmake_project import configure, discover

ORDERED = """
    step(cleanup 0 FIXTURES_CLEANUP db)
    step(late 0 DEPENDS early)
    step(user1 0 FIXTURES_REQUIRED db LABELS gpu)
    step(user2 1 FIXTURES_REQUIRED db)
    step(lock1 0 RESOURCE_LOCK port)
    step(serial 0 RUN_SERIAL ON)
    step(lock2 0 RESOURCE_LOCK port)
    step(early 1)
    step(setup 0 FIXTURES_SETUP db)
"""


def test_dependencies_fixtures_locks_and_serial_tests(project):
    configure(project, ORDERED)
    for seconds in project.growing_times(0.15):
        run = project.run("build", "-j4", env={"STEP_SECONDS": str(seconds)})
        running = list(itertools.accumulate(1 if note[0] == "+" else -1 for note in project.notes()))
        if max(running) > 1:
            break
    assert [name for name, outcome in run.outcomes.items() if outcome != "passed"] == ["user2", "early"]
    at = project.notes().index
    assert at("-early") < at("+late")
    assert at("-setup") < min(at("+user1"), at("+user2"))
    assert max(at("-user1"), at("-user2")) < at("+cleanup")
    assert at("-lock1") < at("+lock2") or at("-lock2") < at("+lock1")
    assert (running[at("+serial")], at("-serial")) == (1, at("+serial") + 1)
    assert max(running) > 1


@pytest.mark.parametrize(
    "choice", [["build", "-k", "tag(gpu)"], ["build::user1"], ["build", "--", "-L", "gpu"]]
)
def test_a_chosen_test_brings_its_fixture(project, choice):
    configure(project, ORDERED)
    assert project.run(*choice).status == 0
    assert project.notes() == ["+setup", "-setup", "+user1", "-user1", "+cleanup", "-cleanup"]


def test_a_fixture_serves_one_target_at_a_time(project):
    project.add_gpu(), project.add_gpu()
    configure(project, ORDERED)
    assert len(project.run("build::user1", "--each", "device", "-j4").results) == 6
    assert project.notes() == ["+setup", "-setup", "+user1", "-user1", "+cleanup", "-cleanup"] * 2


def test_a_cycle_is_an_error_and_the_rest_run(project):
    configure(project, "shell(a true DEPENDS b)\nshell(b true DEPENDS a)\nshell(c true)")
    run = project.run("build")
    assert run.status != 0
    assert "cycle" in run.output


def test_gpu_resource_groups_become_a_lease(project):
    gpus = [project.add_gpu() for _ in range(3)]
    configure(
        project,
        """
        shell(two "env" RESOURCE_GROUPS "2,gpus:30" ENVIRONMENT CUDA_VISIBLE_DEVICES=0)
        shell(four "env" RESOURCE_GROUPS "4,gpus:1")
        """,
    )
    run = project.run("build", "--devices", "1,2")
    env = dict(line.partition("=")[::2] for line in run.log("two").decode().splitlines())
    assert (env["CUDA_VISIBLE_DEVICES"], env["TESTBAY_DEVICES"]) == ("1,2", ",".join(gpus[1:]))
    assert [env[f"CTEST_RESOURCE_GROUP_{name}"] for name in ("COUNT", "1", "1_GPUS")] == [
        "2",
        "gpus",
        "id:1,slots:30",
    ]
    assert run["four"]["outcome"] == "skipped"


def test_discovered_tests_share_processes_when_asked(project):
    discover(
        project,
        {
            **{f"S.t{n}": "note-pid" for n in range(40)},
            "S.bad": "fail x",
            "S.skips": "skip y",
            "S.dies": "segv",
        },
    )
    run = project.run("build", "-j2", "--isolation", "reuse")
    assert len(set(project.notes())) < 15
    others = {name: outcome for name, outcome in run.outcomes.items() if outcome != "passed"}
    assert others == {"u/S.bad": "failed", "u/S.skips": "skipped", "u/S.dies": "crashed"}
    assert "entries share processes" in run.stdout


def test_a_test_that_only_sharing_breaks_passes_as_under_ctest(project):
    discover(project, {"A.leaks": "set-flag", "B.first": "need-no-flag", "B.second": "need-no-flag"})
    run = project.run("build", "--isolation", "reuse", "-j1")
    assert (run.status, set(run.outcomes.values())) == (0, {"passed"})
    assert "process of its own" in run["u/B.first"]["message"]
    assert [
        len(result["attempts"]) for result in project.run("build", "--isolation", "reuse", "-j1").results
    ] == [1, 1, 1]


def test_a_failure_that_sharing_does_not_explain_is_flaky(project):
    discover(project, {"S.a": "", "S.b": "fail-once"})
    assert project.run("build", "--isolation", "reuse", "-j1").outcomes == {
        "u/S.a": "passed",
        "u/S.b": "flaky",
    }


def test_a_finding_in_a_shared_process_is_traced_to_its_entry(project):
    project.add_gpu()
    discover(project, {"S.a": "launch use", "S.b": "launch memcheck-oob", "S.c": "launch use"})
    run = project.run("build", "--isolation", "reuse", "--tools", "memcheck")
    assert run.outcomes == {"u/S.a": "passed", "u/S.b": "findings", "u/S.c": "passed"}


def test_a_folder_that_cmake_has_not_made_is_status_3(project):
    os.mkdir(project.folder / "empty")
    run = project.run("empty", "--framework", "ctest")
    assert (run.status, "CTestTestfile.cmake" in run.stderr) == (3, True)


def test_a_fixtures_server_outlives_its_set_up(project):
    configure(
        project,
        """
        shell(start "sleep 600 >/dev/null 2>&1 & echo $! > pid" FIXTURES_SETUP server)
        shell(other "true" DEPENDS start)
        shell(use "kill -0 `cat pid`" FIXTURES_REQUIRED server DEPENDS other)
        """,
    )
    assert project.run("build", "-j1").status == 0


def test_two_folders_in_one_suite_have_their_own_ids(project):
    configure(project, "shell(t true)")
    subprocess.run(["cmake", "-S", ".", "-B", "other"], cwd=project.folder, check=True, capture_output=True)
    project.write("testbay.toml", '[[suite]]\nname = "c"\npaths = ["build", "other"]')
    assert [result["id"] for result in project.run().results] in (
        ["build::t", "other::t"],
        ["other::t", "build::t"],
    )
