"""Findings that a config suppresses or expects, and its settings for the tools."""

import pytest


@pytest.fixture(autouse=True)
def _gpu(project):
    project.add_gpu()


def suppress(project, **keys):
    lines = [f'{key} = "{value}"' for key, value in {**keys, "reason": "not ours"}.items()]
    project.write("testbay.toml", "[[suppress]]\n" + "\n".join(lines))


def test_asking_the_driver_for_a_function_that_it_lacks_is_no_fault(suite):
    run = suite.run({"a": "launch memcheck-probe 34", "b": "launch memcheck-api"}, "--tools", "memcheck")
    assert run.outcomes == {"a": "passed", "b": "findings"}
    assert [rule["rule"] for rule in run.report["suppressed"]] == ["kind api-error, message cuGetProcAddress"]


def test_t5_a_suppressed_finding_is_counted_and_no_other_is_hidden(suite):
    suppress(suite.project, kind="api-error")
    run = suite.run({"a": "launch memcheck-api 3", "b": "launch use"}, "--tools", "memcheck")
    assert (run.status, run.outcomes) == (0, {"a": "passed", "b": "passed"})
    assert run.report["suppressed"] == [{"rule": "kind api-error", "reason": "not ours", "count": 3}]
    assert "3 findings of kind api-error: not ours" in suite.project.testbay("report").stdout
    run = suite.run({"a": "launch memcheck-api; launch memcheck-oob"}, "--tools", "memcheck")
    assert [finding["kind"] for finding in run["a"]["findings"]] == ["invalid-write"]


@pytest.mark.parametrize(
    ("recording", "rule", "outcome"),
    [
        ("racecheck-race", {"kernel": "reverse_*"}, "passed"),
        ("racecheck-race", {"kernel": "reverse"}, "findings"),
        ("racecheck-race", {"kind": "race", "file": "other.cu"}, "findings"),
        ("racecheck-race", {"kind": "race", "when": "arch(sm_80)"}, "findings"),
        ("memcheck-api", {"library": "planted"}, "passed"),
        ("memcheck-api", {"message": "cudaErrorInvalidDevice"}, "passed"),
        ("memcheck-full-paths", {"library": "__triton_launcher"}, "passed"),
        ("memcheck-full-paths", {"library": "python3"}, "findings"),  # in the stack, but not the caller
    ],
)
def test_t5_what_a_rule_matches(project, recording, rule, outcome):
    suppress(project, **rule)
    project.write("test_a.py", f"from fake_gpu import launch\ndef test_a(): launch({recording!r})")
    assert project.run("--tools", recording.split("-")[0]).outcomes == {"a": outcome}


def test_a_tools_failure_to_check_cannot_be_suppressed(suite):
    suppress(suite.project, kind="*")
    assert suite.run({"a": "launch unchecked"}, "--tools", "memcheck").outcomes == {"a": "error"}


def test_t8_suppressed_findings_do_not_drown_a_real_one(suite):
    suppress(suite.project, kind="api-error")
    noise = "launch memcheck-api 200"
    tests = {"a": "launch use", "b": noise, "c": f"{noise}; launch memcheck-oob", "d": "launch use"}
    run = suite.run(tests, "--tools", "memcheck", "-j1")
    assert run.outcomes == {"a": "passed", "b": "passed", "c": "findings", "d": "passed"}


CHILD = """
    import subprocess, sys
    FAULT = [sys.executable, "-c", "from fake_gpu import launch; launch('memcheck-oob')"]
    def test_child(): subprocess.run(FAULT)
    def test_child_under_tool(): subprocess.run(["compute-sanitizer", *FAULT])
    def test_clean(): pass
"""


def test_t9_a_fault_in_a_child_is_a_finding_that_an_override_can_expect(project):
    project.write("test_a.py", CHILD)
    assert project.run("--tools", "memcheck").outcomes == {
        "child": "findings",
        "child_under_tool": "findings",
        "clean": "passed",
    }
    project.write("testbay.toml", '[[override]]\nwhere = "child"\nexpect = "findings"\nreason = "on purpose"')
    run = project.run("--tools", "memcheck")
    assert (run.status, run.outcomes) == (
        0,
        {"child": "xfailed", "child_under_tool": "xfailed", "clean": "passed"},
    )
    assert "on purpose" in run["child"]["message"]
    assert run["child"]["findings"][0]["kind"] == "invalid-write"


def test_an_expectation_is_strict(suite):
    suite.project.write("testbay.toml", '[[override]]\nwhere = "not other"\nexpect = ["failed", "timeout"]')
    tests = {"a": "set-flag; fail x", "other": "need-no-flag", "b": "", "c": "segv"}
    run = suite.run(tests, "-j1")
    assert run.outcomes == {"a": "xfailed", "other": "order-dependent", "b": "failed", "c": "crashed"}


def test_tool_settings(project):
    project.gtest({"S.a": "launch use; sleep 600"})
    project.write(
        "testbay.toml",
        """
        [tool.all]
        args = ["--padding=8", "--leak-check=no"]
        [[suite]]
        name = "s"
        paths = "scripted"
        tools = "memcheck"
        timeout = 0.5
        tool.MemCheck = { args = "--check-device-heap=no", timeout_factor = 2 }
        """,
    )
    run = project.run("--tool-arg=--padding=64")
    given = project.sanitizer_calls()[0]
    assert given[-3:] == ["--leak-check=no", "--check-device-heap=no", "--padding=64"]
    assert "times 2 under memcheck" in run["a"]["message"]
