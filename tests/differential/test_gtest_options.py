"""GoogleTest's options, as flags, as variables, in a flag file and set in `main`."""

import xml.etree.ElementTree as ET

import pytest
from native import assert_rerun_follows, assert_same, split_line, verdicts_of

SCRIPT = {
    "A.passes": "touch passes",
    "A.breaks": "touch breaks; need-file mended",
    "A.mute": "skip",
    "A.DISABLED_off": "touch off; need-file mended",
    "A.later": "touch later",
    "B.skips": "skip no device",
    "B.last": "touch last",
    "DISABLED_C.off": "touch suite-off",
}
FLAG_FILES = {
    "disabled.txt": "--gtest_also_run_disabled_tests\n",
    "filter.txt": "--gtest_filter=A.*\n\n--gtest_shuffle\n",
    "repeat.txt": "--gtest_repeat=2\n",
    "output.txt": "--gtest_output=xml:out.xml\n",
    "fast.txt": "--gtest_fail_fast\n",
}


def run_both(twins, line, script=SCRIPT, flags=("-j1",)):
    """MAIN among the line's variables is what `main` does. Returns testbay's run, and the binary's own."""
    env, args = split_line(line)
    for project in twins:
        project.gtest({**script, "main": env.get("MAIN", "")})
        for name, text in FLAG_FILES.items():
            project.write(name, text)
    report = twins.own.folder.parent / "own.xml"
    report.write_text("<none/>")
    own = twins.run_own("./scripted", *args, f"--gtest_output=xml:{report}", env=env)
    verdicts = {}
    for case in ET.parse(report).iter("testcase"):
        verdict = "passed" if case.get("result") == "completed" else "skipped"
        if case.get("name"):
            verdicts[f"{case.get('classname')}.{case.get('name')}"] = (
                "failed" if case.findall("failure") else verdict
            )
    return twins.ours.run("scripted", *flags, "--", *args, env=env), own.returncode, verdicts


@pytest.mark.parametrize(
    "line",
    [
        "",
        "--gtest_filter=A.*",
        "--gtest_filter=-A.breaks",
        "--gtest_filter=*.l?st:A.*-*.later",
        "--gtest_filter=A.breaks --gtest_filter=B.*",
        "GTEST_FILTER=B.*",
        "GTEST_FILTER=B.* --gtest_filter=A.*",
        "TESTBRIDGE_TEST_ONLY=A.breaks",
        "--gtest_flagfile=filter.txt",
        "MAIN='option filter A.*'",
        "--gtest_also_run_disabled_tests",
        "--gtest_also_run_disabled_tests=yes",
        "--gtest_also_run_disabled_tests=False",
        "--gtest_also_run_disabled_tests --gtest_also_run_disabled_tests=0",
        "GTEST_ALSO_RUN_DISABLED_TESTS=false",
        "GTEST_ALSO_RUN_DISABLED_TESTS=1 --gtest_also_run_disabled_tests=0",
        "--gtest_flagfile=disabled.txt",
        "MAIN='option also_run_disabled_tests 1'",
        "MAIN='option also_run_disabled_tests 0' --gtest_also_run_disabled_tests",
        "--gtest_shuffle --gtest_random_seed=7",
        "GTEST_SHUFFLE=1 GTEST_RANDOM_SEED=7",
        "GTEST_REPEAT=2 --gtest_recreate_environments_when_repeating",
        "MAIN='option repeat 2'",
        "--gtest_brief=1 --gtest_color=yes --gtest_print_time=0 --gtest_print_utf8=0",
        "GTEST_BRIEF=1 GTEST_COLOR=yes GTEST_PRINT_TIME=0 GTEST_PRINT_UTF8=0 GTEST_STACK_TRACE_DEPTH=1",
        "--gtest_death_test_style=threadsafe --gtest_death_test_use_fork --gtest_catch_exceptions=0",
        "GTEST_INSTALL_FAILURE_SIGNAL_HANDLER=1 TEST_PREMATURE_EXIT_FILE=running --the-programs-own word",
    ],
)
def test_an_option_has_its_effect(twins, line):
    run, status, verdicts = run_both(twins, line)
    assert_same(twins, run, status, verdicts)
    assert_rerun_follows(twins.ours, run, lambda: twins.write("mended", ""), split_line(line)[0])
    twins.write("mended", "")
    run, status, verdicts = run_both(twins, line, flags=["-j2"])
    assert status == 0
    assert_same(twins, run, status, verdicts)


@pytest.mark.parametrize(
    "script",
    [
        {"A.leaks": "set-flag", "A.b": "", "exit": "if-flag quit 9"},
        {"A.leaks": "set-flag", "A.b": "fail x", "exit": "if-flag quit 9"},
        {"A.a": "set-flag", "exit": "if-flag abort"},
        {"A.a": "", "A setup": "fail x", "B.b": ""},
        {"A.a": "", "environment": "fail x"},
    ],
)
def test_trouble_outside_the_tests_is_the_suites(twins, script):
    run, status, verdicts = run_both(twins, "", script)
    assert (run.status, status != 0) == (1, True)
    assert verdicts_of(run) == {**verdicts, "scripted": "failed"}


@pytest.mark.parametrize("line", ["GTEST_REPEAT=3", "MAIN='option repeat 2'"])
def test_deliberately_a_failure_in_a_later_round_is_the_suites(twins, line):
    run, status, _ = run_both(twins, line, {"A.second": "add; need-sum-below 2"})
    assert (status, run.status, run.outcomes) == (1, 1, {"A.second": "passed", "scripted": "error"})
    assert "A.second passed, but not when GoogleTest repeated it" in run["scripted"]["message"]


@pytest.mark.parametrize(
    "line",
    [
        "GTEST_FAIL_FAST=1",
        "TESTBRIDGE_TEST_RUNNER_FAIL_FAST=1",
        "MAIN='option fail_fast 1'",
        "--gtest_break_on_failure",
        "GTEST_THROW_ON_FAILURE=1",
        "GTEST_TOTAL_SHARDS=5 GTEST_SHARD_INDEX=1",
    ],
)
def test_deliberately_every_test_runs(twins, line):
    run, status, verdicts = run_both(twins, line)
    assert (status != 0, verdicts.get("B.last") != "passed") == (True, True)
    assert (run.status, verdicts_of(run)) == (1, run_both(twins, "")[2])


@pytest.mark.parametrize(
    ("line", "status", "advice"),
    [
        ("--gtest_output=json", 2, "--json"),
        ("--gtest_flagfile=output.txt", 2, "--junit"),
        ("--gtest_list_tests", 2, "testbay list"),
        ("--gtest_fail_fast", 2, "--max-fail"),
        ("--gtest_flagfile=fast.txt", 2, "--max-fail"),
        ("--gtest_repeat=2", 2, "--repeat"),
        ("--gtest_flagfile=repeat.txt", 2, "--repeat"),
        ("--gtest_stream_result_to=", 2, "reads the results this way"),
        ("--gtest_filtre=A.*", 3, "must know each that starts with --gtest_"),
        ("--help", 3, "no list of tests"),
        ("--gtest_filter=nothing", 5, ""),
        ("--gtest_filter=*.skips:*.off", 5, "skipped"),
    ],
)
def test_deliberately_these_are_not_green(twins, line, status, advice):
    twins.write("mended", "")
    run, own_status, _ = run_both(twins, line)
    assert (own_status, run.status, advice in run.output) == (0, status, True)


@pytest.mark.parametrize("name", ["GTEST_OUTPUT", "XML_OUTPUT_FILE"])
def test_deliberately_a_variable_writes_no_report(twins, name):
    env = {name: "xml:out.xml" if name == "GTEST_OUTPUT" else "out.xml"}
    for project in twins:
        project.gtest({"A.a": ""})
    twins.run_own("./scripted", env=env)
    assert f"{name} is set, but ignored: use --junit" in twins.ours.run("scripted", env=env).stdout
    assert [(project.folder / "out.xml").exists() for project in twins] == [True, False]


@pytest.mark.parametrize("script", [{"A.a": "exit 0"}, {"A.a": "fail x", "exit": "quit 0"}])
def test_deliberately_status_0_is_no_proof(twins, script):
    run, status, _ = run_both(twins, "", script)
    assert (status, run.status, verdicts_of(run)) == (0, 1, {"A.a": "failed"})
