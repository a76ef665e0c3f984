"""CTest's test properties and options, beside ctest itself."""

import xml.etree.ElementTree as ET

import pytest
from cmake_project import configure, discover
from native import assert_rerun_follows, assert_same, split_line, verdicts_of

PROPERTIES = r"""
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
    shell(slow "sleep 600" TIMEOUT 0.3)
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
    shell(skipped-setup "exit 4" FIXTURES_SETUP g SKIP_RETURN_CODE 4)
    shell(disabled-setup "false" FIXTURES_SETUP g DISABLED ON)
    shell(needs-skipped-setup "true" FIXTURES_REQUIRED g)
    shell(after-a-failure "true" DEPENDS fails)
    shell(skip-beats-will-fail "exit 4" SKIP_RETURN_CODE 4 WILL_FAIL ON)
    shell(skip-text-and-crash "echo none && kill -ABRT $$" SKIP_REGULAR_EXPRESSION none)
    shell(no-newline "printf ERROR" FAIL_REGULAR_EXPRESSION "ERROR[^_]")
    shell(at-the-end "printf ok" PASS_REGULAR_EXPRESSION "^ok$")
    shell(late "(sleep 0.3 && echo ERROR) &" FAIL_REGULAR_EXPRESSION ERROR)
    shell(failing-child "false & wait")
    shell(slow-after-match "echo ready && exec sleep 600")
    shell(quick-after-match "echo ready")
    set_tests_properties(slow-after-match quick-after-match PROPERTIES PROCESSORS 1)
    set_property(TEST slow-after-match PROPERTY TIMEOUT_AFTER_MATCH 0.3 "re.dy")
    set_property(TEST quick-after-match PROPERTY TIMEOUT_AFTER_MATCH 200 "re.dy")
    shell(for-dashboards "true" ATTACHED_FILES nothing ATTACHED_FILES_ON_FAIL nothing MEASUREMENT a=1 COST 3)
    shell(pinned "true" PROCESSOR_AFFINITY ON RUN_SERIAL ON RESOURCE_LOCK a RESOURCE_GROUPS widgets:1)
    shell(interactive "test $CTEST_INTERACTIVE_DEBUG_MODE = 1")
    shell(leaves-a-file "echo text > ../left")
    add_test(NAME empty-argument COMMAND sh -c "test $# = 2" sh "" x)
    add_test(NAME no-first-line COMMAND ${CMAKE_SOURCE_DIR}/bare)
"""
CHOICES = """
    shell(setup "touch ../setup.ran" FIXTURES_SETUP db)
    shell(uses "touch ../uses.ran" FIXTURES_REQUIRED db LABELS gpu)
    shell(cleanup "touch ../cleanup.ran" FIXTURES_CLEANUP db)
    shell(breaks "test -f ../mended")
    set_tests_properties(breaks PROPERTIES LABELS "gpu;slow")
    shell(config "echo $CMAKE_CONFIG_TYPE > ../config.ran")
    shell(ignored "false")
    add_test(NAME nightly COMMAND touch ../nightly.ran CONFIGURATIONS Nightly)
    file(WRITE ${CMAKE_BINARY_DIR}/CTestCustom.cmake "set(CTEST_CUSTOM_TESTS_IGNORE ignored)")
"""


def run_both(twins, line="", flags=("-j2",), folder="build"):
    """Returns testbay's run, and ctest's status and verdicts."""
    env, args = split_line(line)
    report = twins.own.folder.parent / "own.xml"
    report.write_text("<none/>")
    own = twins.run_own("ctest", "--test-dir", folder, "--output-junit", report, *args, env=env)
    verdicts = {}
    for case in ET.parse(report).iter("testcase"):
        is_skip = case.get("status") == "disabled" or any(
            "SKIP_" in s.get("message") for s in case.iter("skipped")
        )
        verdict = "passed" if case.get("status") == "run" else "failed"
        verdicts[case.get("name")] = "skipped" if is_skip else verdict
    return twins.ours.run(folder, *flags, "--", *args, env=env), own.returncode, verdicts


def compare(twins, *args, **options):
    run, status, verdicts = run_both(twins, *args, **options)
    assert_same(twins, run, status, verdicts, ignored=["build"])
    return run


def test_every_property(twins):
    for project in twins:
        configure(project, PROPERTIES)
        project.write("bare", "exit 0\n").chmod(0o755)
    run = compare(twins)
    assert (run["slow"]["outcome"], run["slow-after-match"]["outcome"]) == ("timeout", "timeout")
    assert (run["env"]["outcome"], run["env"]["id"]) == ("passed", "build::env")
    assert "it needs build::bad-setup" in run["needs-bad-setup"]["message"]


@pytest.mark.parametrize(
    "line",
    [
        "",
        "-R 'uses|breaks'",
        "--tests-regex s$ --exclude-regex uses",
        "-E breaks",
        "-L gpu -L slow",
        "--label-regex gpu -LE slow",
        "-L gpu -FA db",
        "-L gpu -FS db",
        "-L gpu --fixture-exclude-cleanup db",
        "-I 2,5,2",
        "-I 4,4 -R config -U ON",
        "-C Nightly",
        "CTEST_PARALLEL_LEVEL=2 CTEST_OUTPUT_ON_FAILURE=1 --output-on-failure --progress --no-tests=error",
        "-j3 --timeout 200 --no-label-summary --no-subproject-summary --force-new-ctest-process",
    ],
)
def test_an_option_has_its_effect(twins, line):
    for project in twins:
        configure(project, CHOICES)
    run = compare(twins, line)
    assert_rerun_follows(twins.ours, run, lambda: twins.write("mended", ""), {})
    twins.write("mended", "")
    assert compare(twins, line).status == 0


@pytest.mark.parametrize(
    ("line", "lists"), [("--timeout 1", ""), ("", 'file(WRITE build/DartConfiguration.tcl "TimeOut: 1")')]
)
def test_a_default_timeout(twins, line, lists):
    for project in twins:
        configure(project, f'shell(slow "exec sleep 600")\n{lists}')
    assert compare(twins, line).outcomes == {"slow": "timeout"}


def test_a_multi_config_build(twins):
    for project in twins:
        project.write("sub/CMakeLists.txt", "shell(below true)\nadd_test(below-plain true)")
        text = """
            shell(debug "test $<CONFIG> = Debug")
            add_test(NAME only-release COMMAND true CONFIGURATIONS Release)
            add_test(plain true)
            add_subdirectory(sub)
        """
        configure(project, text, "-G", "Ninja Multi-Config")
    assert [compare(twins, line).status for line in ("-C Release", "--build-config debug")] == [1, 0]
    for line, folder in [("", "build"), ("-C Relaese", "build"), ("", "build/sub")]:
        run, status, _ = run_both(twins, line, folder=folder)
        assert (status != 0, run.status) == (True, 2)
        assert "give -C and one of Debug, RelWithDebInfo, Release" in run.stderr


ENTRIES = {
    "Lazy.initialises": "add",
    "Lazy.alone": "need-sum-below 1",
    "Leak.frees": "",
    "Leak.forgets": "set-flag",
    "Known.fault": "fail as ever",
    "Other.skips": "skip no device",
    "Other.dies": "segv",
    "Other.DISABLED_off": "fail x",
    "exit": "if-flag quit 9",
}


def test_each_discovered_test_is_judged_by_its_own_process(twins):
    for project in twins:
        discover(project, ENTRIES)
    run = compare(twins, flags=["-j1"])
    assert run["u/Leak.forgets"]["message"] == "the program exited with status 9"
    assert run["u/Known.fault"]["message"].endswith(": Failed\nas ever")
    assert (run["u/Other.skips"]["message"], run["u/Other.dies"]["outcome"]) == ("no device", "crashed")


def test_a_discovered_test_gets_nothing_from_an_earlier_one(twins):
    for project in twins:
        discover(project, {"Lazy.initialises": "set-flag", "Lazy.uses": "need-flag"})
    assert compare(twins, flags=["-j1"]).status == 1
    # Deliberately, sharing can be asked for, and the run says what that means.
    run = twins.ours.run("build", "-j1", "--isolation", "reuse")
    assert (run.status, "can pass on what an earlier one has left" in run.stdout) == (0, True)


def test_googletests_variables_reach_a_discovered_test(twins):
    for project in twins:
        discover(project, {"S.second": "add; need-sum-below 2"})
    run, status, verdicts = run_both(twins, "GTEST_REPEAT=2 GTEST_OUTPUT=xml:out.xml")
    assert (verdicts_of(run), status != 0) == (verdicts, True)
    assert [(project.folder / "out.xml").exists() for project in twins] == [True, True]


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        ({"S.a": "", "S setup": "fail no device"}, "failed"),
        ({"S.a": "exit 0"}, "crashed"),
        ({"S.a": "fail x", "exit": "quit 0"}, "failed"),
        ({"S.a": "", "main": "option filter Gone.*"}, "error"),
    ],
)
def test_deliberately_a_discovered_test_has_to_pass_for_googletest_too(twins, script, outcome):
    for project in twins:
        discover(project, script, listed={"S.a": ""})
    run, status, _ = run_both(twins)
    assert (status, run.status, run.outcomes) == (0, 1, {"u/S.a": outcome})


def test_deliberately_a_program_has_to_be_there_when_the_tests_are_listed(twins):
    for project in twins:
        text = """
            shell(builds "cp ../step made" FIXTURES_SETUP program)
            add_test(NAME uses COMMAND ${CMAKE_BINARY_DIR}/made)
            set_tests_properties(uses PROPERTIES FIXTURES_REQUIRED program)
        """
        configure(project, text)
    run, status, _ = run_both(twins)
    assert (status, run.outcomes) == (0, {"builds": "passed", "uses": "error"})


def test_deliberately_custom_steps_do_not_run_around_the_tests(twins):
    for project in twins:
        configure(project, 'shell(a "touch ../a.ran")')
        project.write("build/CTestCustom.cmake", 'set(CTEST_CUSTOM_POST_TEST "test ! -f ../a.ran")')
    run, status, _ = run_both(twins)
    assert (status != 0, run.status, "CTEST_CUSTOM_POST_TEST do not run" in run.stdout) == (True, 0, True)


def test_deliberately_other_options_are_refused(twins):
    configure(twins.ours, CHOICES)
    rows = {
        "--gtest_filter=S.*": "name the GoogleTest binary",
        "--output-junit out.xml": "--junit",
        "--stop-on-failure": "--max-fail",
        "--repeat until-pass:2": "--retries",
        "--rerun-failed": "testbay rerun",
        "-N": "testbay list",
        "-VV": "use -v",
        "--test-dir other": "name the build folder",
        "--preset ci": "name the build folder",
        "--resource-spec-file gpus.json": "--devices",
        "--no-tests=ignore": "status 5",
        "-T memcheck": "--tools",
        "-R": "needs a value",
        **dict.fromkeys(
            ["-O log", "--schedule-random", "--stop-time 1:00", "-S a.cmake", "uses"], "only lists"
        ),
    }
    for line, advice in rows.items():
        run = twins.ours.run("build", "--", *line.split())
        assert (line, run.status, advice in run.stderr) == (line, 2, True)
    assert twins.ours.run("build", "--", "-R", "nothing").status == 5
