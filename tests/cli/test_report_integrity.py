"""A report is valid, and red, whatever became of its run. Nothing in it is a command to CI."""

import json
import re
import xml.etree.ElementTree as ET

import pytest
from support import wait_until

FILES = ["--junit", "r.xml", "--sarif", "r.sarif", "--html", "r.html"]


def assert_reports_hold(project, run, text):
    assert (run.report["complete"], text in run.report["reason"]) == (False, True)
    assert text in ET.parse(project.folder / "r.xml").find(".//testcase/error").text
    (invocation,) = json.loads(project.read("r.sarif"))["runs"][0]["invocations"]
    assert not invocation["executionSuccessful"]
    assert text in project.read("r.html")


@pytest.mark.parametrize(
    ("command", "status", "text"),
    [
        (["run", "absent"], 3, "absent"),
        (["run", "--config", "bad.toml"], 2, "bad.toml:1"),
        (["report"], 3, "there is no run"),
        (["rerun"], 3, "there is no run"),
    ],
)
def test_an_error_before_the_run_is_in_every_report(project, command, status, text):
    project.write("bad.toml", "timeout = ")
    run = project.testbay(*command, *FILES)
    assert (run.status, run.report["status"], run.outcomes) == (status, status, {"testbay": "error"})
    assert_reports_hold(project, run, text)


def test_a_killed_run_leaves_valid_reports_and_spoils_any_merge(project):
    suite = '[[suite]]\nname = "s"\ncommand = ["true"]\n'
    project.write("testbay.toml", 'cleanup = ["sh", "-c", "touch cleaning; sleep 600"]\n' + suite)
    process = project.start("run", *FILES)
    wait_until((project.folder / "cleaning").exists)
    (killed,) = project.folder.glob(".testbay/runs/*")
    wait_until(lambda: '"finished"' in (killed / "journal.jsonl").read_text())
    process.kill()
    assert_reports_hold(project, project.finish(process), "never ended")

    project.write("testbay.toml", suite)
    other = project.run().report["run"]
    for runs in ([killed, other], [other, killed]):
        merged = project.testbay("report", *runs, *FILES)
        assert (merged.status, merged.outcomes) == (1, {"s": "passed"})
        assert_reports_hold(project, merged, f"run {killed.name} did not finish")
    project.testbay("rerun", killed)
    assert project.testbay("report", ".testbay/runs").status == 0


def test_a_skip_in_another_run_settles_no_failure(project):
    runs = [project.run(project.gtest({"S.a": a, "S.b": ""})).report["run"] for a in ("fail", "skip")]
    merged = project.testbay("report", *runs)
    assert (merged.status, merged.outcomes) == (1, {"a": "failed", "b": "passed"})


@pytest.mark.parametrize("doomed", [".testbay", "../project"])
def test_a_run_whose_folder_is_deleted_says_so(project, doomed):
    project.write(
        "testbay.toml",
        f"""
        [[suite]]
        name = "tidy"
        command = ["sh", "-c", "echo deleting; rm -r {doomed}; false"]
        """,
    )
    run = project.run()
    assert (run.status, run.report["complete"], "Summary" in run.stdout) == (3, False, True)
    assert " was deleted while suite tidy ran" in run.stderr


def test_a_suite_whose_working_folder_is_deleted_says_so(project):
    (project.folder / "work").mkdir()
    project.write(
        "testbay.toml", '[[suite]]\nname = "s"\npaths = ["test_a.py"]\nframework = "functions"\ncwd = "work"'
    )
    project.write("test_a.py", "import os\ndef test_a(): os.rmdir(os.getcwd())\ndef test_b(): pass")
    run = project.run("-j1", "--no-fork", "--isolation", "test")
    assert run.outcomes == {"a": "passed", "b": "error", "s": "error"}
    assert "in its working folder: No such file" in run["s"]["message"]


def commands_in(text):
    """As GitHub's runner finds them."""
    lines = [line for line in text.splitlines() if not re.match(r"::error [^:]*title=", line)]
    return [line for line in lines if "##[" in line or line.lstrip().startswith("::")]


def test_no_text_of_a_test_is_a_command_to_github(project):
    project.env["GITHUB_ACTIONS"] = "true"
    project.write("output", "a ###[error]b\n\u00a0 ::error::c\n")
    project.write(
        "testbay.toml",
        r"""
        [[suite]]
        name = "##[error]name"
        description = "first\n::error::description"
        tests = ["##[error]id"]
        command = ["sh", "-c", "cat output; false", "{test}"]
        """,
    )
    run = project.run()
    assert ("## [error]id" in run.stdout, "| ::error::description" in run.stdout) == (True, True)
    piped = [project.testbay("report", f"--{form}", "-", report=False) for form in ("json", "junit")]
    assert json.loads(piped[0].stdout)["results"] == run.results
    assert "a ###[error]b\n\u00a0 ::error::c" in ET.fromstring(piped[1].stdout).find(".//system-out").text
    others = [project.testbay(*command) for command in (["list"], ["show", "id"], ["run", "x\n::error::y"])]
    assert [commands_in(some.output) for some in (run, *piped, *others)] == [[]] * 6
