"""CMake build folders, with the real ctest as the judge of what is right."""

import itertools
import os
import subprocess
import textwrap
import xml.etree.ElementTree as ET

import pytest
from support import BUILD

# Notes when it starts and ends, and fails if it is told to.
STEP = """
    #!/bin/sh
    echo "+$1" >> "$(dirname "$0")/notes.txt"; sleep 0.15; echo "-$1" >> "$(dirname "$0")/notes.txt"
    exit "${2:-0}"
"""
HELPERS = """
    cmake_minimum_required(VERSION 3.22)
    project(p NONE)
    enable_testing()
    function(shell name script)
      add_test(NAME "${name}" COMMAND sh -c "${script}")
      if(ARGN)
        set_tests_properties("${name}" PROPERTIES ${ARGN})
      endif()
    endfunction()
    function(step name status)
      shell(${name} "${CMAKE_SOURCE_DIR}/step ${name} ${status}" ${ARGN})
    endfunction()
"""


def configure(project, text):
    project.write("step", STEP).chmod(0o755)
    project.write("CMakeLists.txt", textwrap.dedent(HELPERS) + textwrap.dedent(text))
    subprocess.run(["cmake", "-S", ".", "-B", "build"], cwd=project.folder, check=True, capture_output=True)


def verdicts_of_ctest(project):
    subprocess.run(["ctest", "--output-junit", "own.xml"], cwd=project.folder / "build", env=project.env)
    verdicts = {}
    for case in ET.parse(project.folder / "build/own.xml").iter("testcase"):
        skip = case.find("skipped")
        is_skip = case.get("status") == "disabled" or (skip is not None and "SKIP_" in skip.get("message"))
        verdicts[case.get("name")] = "skipped" if is_skip else case.get("status") == "run"
    return verdicts


def verdicts_of(run):
    return {
        name: "skipped" if outcome == "skipped" else outcome == "passed"
        for name, outcome in run.outcomes.items()
    }


def test_every_property_is_judged_as_ctest_judges_it(project):
    configure(
        project,
        r"""
        shell("a name; with $odd [things]" "true")
        shell(fails "exit 77")
        shell(will-fail "false" WILL_FAIL ON)
        shell(will-not-fail "true" WILL_FAIL ON)
        shell(crash-is-no-failure "kill -SEGV $$" WILL_FAIL ON)
        shell(skip-code "exit 9" SKIP_RETURN_CODE 9)
        shell(skip-text "echo no GPU >&2 && false" SKIP_REGULAR_EXPRESSION "no (GPU|card)")
        shell(pass-text "echo one && echo two && false" PASS_REGULAR_EXPRESSION "^one.two")
        shell(no-pass-text "echo one && echo two" PASS_REGULAR_EXPRESSION "^two")
        shell(fail-text "echo NaN" FAIL_REGULAR_EXPRESSION "[^a-z]a[N\\]")
        shell(braces-are-text "echo 'x{2}d'" PASS_REGULAR_EXPRESSION "x{2}\\d")
        shell(fail-text-will-fail "echo bad" FAIL_REGULAR_EXPRESSION bad WILL_FAIL ON)
        shell(disabled "false" DISABLED ON)
        shell(slow "sleep 60" TIMEOUT 0.3)
        shell(folder "test -f step" WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
        shell(default-folder "test -f CMakeCache.txt")
        shell(needs-file "true" REQUIRED_FILES nothing)
        shell(env "test $A$B$C = 1=x:yz")
        set_tests_properties(env PROPERTIES ENVIRONMENT "A=1=;B=y;C=no"
          ENVIRONMENT_MODIFICATION "B=path_list_prepend:x;B=string_append:z;C=unset:")
        add_test(NAME not-built COMMAND no-such-program)
        shell(bad-setup "false" FIXTURES_SETUP f)
        shell(needs-bad-setup "true" FIXTURES_REQUIRED f)
        shell(cleans-anyway "true" FIXTURES_CLEANUP f)
        """,
    )
    run = project.run("build")
    assert verdicts_of(run) == verdicts_of_ctest(project)
    assert len(run.results) == 22
    assert (run["slow"]["outcome"], run["env"]["outcome"], run["env"]["id"]) == (
        "timeout",
        "passed",
        "build::env",
    )
    assert "it needs build::bad-setup" in run["needs-bad-setup"]["message"]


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
    run = project.run("build", "-j4")
    assert [name for name, outcome in run.outcomes.items() if outcome != "passed"] == ["user2", "early"]
    at = project.notes().index
    assert at("-early") < at("+late")
    assert at("-setup") < min(at("+user1"), at("+user2"))
    assert max(at("-user1"), at("-user2")) < at("+cleanup")
    assert at("-lock1") < at("+lock2") or at("-lock2") < at("+lock1")
    running = list(itertools.accumulate(1 if note[0] == "+" else -1 for note in project.notes()))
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
    assert env["CUDA_VISIBLE_DEVICES"] == ",".join(gpus[1:])
    assert [env[f"CTEST_RESOURCE_GROUP_{name}"] for name in ("COUNT", "1", "1_GPUS")] == [
        "2",
        "gpus",
        "id:1,slots:30",
    ]
    assert run["four"]["outcome"] == "skipped"


def discover(project, script):
    """Has CMake's own script list the tests, as it does after a build."""
    project.gtest(script)
    configure(
        project,
        f"""
        include(GoogleTest)
        add_executable(scripted IMPORTED)
        set_target_properties(scripted PROPERTIES IMPORTED_LOCATION {BUILD}/tests/scripted)
        gtest_discover_tests(scripted DISCOVERY_MODE PRE_TEST TEST_PREFIX u/
          WORKING_DIRECTORY {project.folder})
        """,
    )


def test_discovered_tests_share_processes(project):
    discover(
        project,
        {
            **{f"S.t{n}": "note-pid" for n in range(40)},
            "S.bad": "fail x",
            "S.skips": "skip y",
            "S.dies": "segv",
        },
    )
    run = project.run("build", "-j2")
    assert (len(project.notes()), len(set(project.notes())) < 10) == (40, True)
    assert verdicts_of(run) == verdicts_of_ctest(project)
    assert run["u/S.dies"]["outcome"] == "crashed"


def test_a_test_that_only_sharing_breaks_passes_as_under_ctest(project):
    discover(project, {"A.leaks": "set-flag", "B.first": "need-no-flag", "B.second": "need-no-flag"})
    run = project.run("build", "-j1")
    assert (run.status, set(run.outcomes.values())) == (0, {"passed"})
    assert "process of its own" in run["u/B.first"]["message"]
    assert [len(result["attempts"]) for result in project.run("build", "-j1").results] == [1, 1, 1]


def test_a_failure_that_sharing_does_not_explain_is_flaky(project):
    discover(project, {"S.a": "", "S.b": "fail-once"})
    assert project.run("build", "-j1").outcomes == {"u/S.a": "passed", "u/S.b": "flaky"}


def test_a_finding_in_a_shared_process_is_traced_to_its_entry(project):
    project.add_gpu()
    discover(project, {"S.a": "launch use", "S.b": "launch memcheck-oob", "S.c": "launch use"})
    run = project.run("build", "--tools", "memcheck")
    assert run.outcomes == {"u/S.a": "passed", "u/S.b": "findings", "u/S.c": "passed"}


def test_a_folder_that_cmake_has_not_made_is_status_3(project):
    os.mkdir(project.folder / "empty")
    run = project.run("empty", "--framework", "ctest")
    assert (run.status, "CTestTestfile.cmake" in run.stderr) == (3, True)


def test_patterns_see_the_output_that_ctest_sees(project):
    configure(
        project,
        """
        shell(no-newline "printf ERROR" FAIL_REGULAR_EXPRESSION "ERROR[^_]")
        shell(at-the-end "printf ok" PASS_REGULAR_EXPRESSION "^ok$")
        shell(late "(sleep 0.3 && echo ERROR) &" FAIL_REGULAR_EXPRESSION ERROR)
        shell(quiet-daemon "sleep 2 >/dev/null 2>&1 &" FAIL_REGULAR_EXPRESSION ERROR TIMEOUT 1.5)
        """,
    )
    assert verdicts_of(project.run("build")) == verdicts_of_ctest(project)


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
