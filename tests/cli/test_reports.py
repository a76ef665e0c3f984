"""The terminal, JSON, JUnit and the journal."""

import json
import os
import pty
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from support import AWKWARD, AWKWARD_AS_TEXT

MIXED = {"S.a": "", "S.b": "print why; fail wrong sum", "S.c": "skip later", "S.d": "segv"}


def journal_of(project):
    return sorted(project.folder.glob(".testbay/runs/*/journal.jsonl"))[-1]


def test_junit(project):
    project.run(project.gtest(MIXED), "--junit", "out/junit.xml", "--isolation", "test")
    root = ET.parse(project.folder / "out/junit.xml").getroot()
    (suite,) = root
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    children = {case.get("name"): [child.tag for child in case] for case in suite}
    assert children == {"S.a": [], "S.b": ["failure", "system-out"], "S.c": ["skipped"], "S.d": ["error"]}
    assert {case.get("classname") for case in suite} == {"scripted"}
    assert all(float(case.get("time")) >= 0 for case in suite)


def junit_case(project, name):
    return ET.parse(project.folder / "junit.xml").find(f".//testcase[@name='{name}']")


def test_junit_keeps_each_failed_attempt(project):
    (project.folder / "awkward").write_bytes(AWKWARD + b"\n" * 20_000)  # past the buffer that a crash loses
    tests = {"S.a": "set-flag", "S.b": "if-flag cat awkward; if-flag segv; print alone; fail wrong sum"}
    run = project.run(project.gtest(tests), "-j1", "--junit", "junit.xml")
    assert [attempt["outcome"] for attempt in run["b"]["attempts"]] == ["crashed", "failed"]
    failure, rerun, output = junit_case(project, "S.b")
    assert (failure.tag, rerun.tag, rerun.get("type")) == ("failure", "rerunError", "crashed")
    assert "SIGSEGV" in rerun.findtext("stackTrace")
    assert AWKWARD_AS_TEXT in rerun.findtext("system-out")
    assert output.text.startswith("alone")


def test_junit_passes_a_flaky_test_only_if_it_is_tolerated(project):
    project.run(project.gtest({"S.a": "", "S.b": "fail-once"}), "-j1", "--junit", "junit.xml")
    failure, *_, attempts = junit_case(project, "S.b")
    assert (failure.tag, failure.get("type")) == ("failure", "flaky")
    assert "attempt 2 (alone): passed" in attempts.text

    (project.folder / "has-failed").rmdir()
    project.run("scripted", "-j1", "--junit", "junit.xml", "--retries", 1)
    case = junit_case(project, "S.b")
    assert {child.tag for child in case} == {"flakyFailure", "system-err"}
    assert "has-failed" in case.findtext("flakyFailure/stackTrace")
    assert ET.parse(project.folder / "junit.xml").getroot().get("failures") == "0"


def test_junit_keeps_the_tools_apart(project):
    project.add_gpu()
    project.write("tests/test_a.py", "from fake_gpu import launch\ndef test_a(): launch('racecheck-race')")
    project.run("--tools", "memcheck,racecheck", "--junit", "junit.xml")
    clean, faulty = sorted(ET.parse(project.folder / "junit.xml").iter("testcase"), key=len)
    assert (clean.get("name"), faulty.get("name")) == ("test_a [memcheck]", "test_a [racecheck]")
    assert faulty.get("classname") == "tests.test_a"
    assert "reverse_without_barrier at planted.cu:15" in faulty.find("failure").get("message")


def test_a_report_from_the_journal_equals_the_runs_own(project):
    formats = ("junit", "html", "sarif")
    live = project.run(project.gtest(MIXED), *(f"--{name}=live.{name}" for name in formats))
    for run in ([], [live.report["run"]], [journal_of(project).parent]):
        later = project.testbay("report", *run, *(f"--{name}=later.{name}" for name in formats))
        assert (later.status, later.report) == (1, live.report)
        assert all(project.read(f"later.{name}") == project.read(f"live.{name}") != "" for name in formats)
        assert "wrong sum" in later.stdout


def test_a_workers_exit_is_not_shown_as_start_up(project):
    project.write("test_a.py", "import atexit, time\ndef test_a(): atexit.register(time.sleep, 0.2)")
    assert project.run("test_a.py", "-j1").status == 0
    journal = journal_of(project).read_text()
    spans = [event for event in map(json.loads, journal.splitlines()) if event["event"] == "span"]
    assert spans[-1]["activity"] == "ending"
    assert spans[-1]["to"] - spans[-1]["from"] >= 0.19


def test_a_runs_folder_can_be_moved(project):
    project.run(project.gtest(MIXED))
    shutil.move(journal_of(project).parent, project.folder / "artefact")
    run = project.testbay("report", "artefact")
    assert Path(run["b"]["log"]).is_relative_to(project.folder / "artefact")
    assert b"why" in run.log("b")


def test_several_runs_merge(project):
    first = project.run(project.gtest({"S.a": "fail", "S.b": ""})).report["run"]
    second = project.run(project.gtest({"S.a": "", "S.c": ""})).report["run"]
    merged = project.testbay("report", first, second)
    assert (merged.status, merged.outcomes) == (0, dict.fromkeys("abc", "passed"))
    assert project.testbay("report", second, first).status == 1


def test_a_torn_last_line_is_ignored_and_other_damage_is_named(project):
    project.run(project.gtest({"S.a": ""}))
    journal = journal_of(project)
    lines = journal.read_text().splitlines(keepends=True)
    assert json.loads(lines[0])["format"] == 1
    journal.write_text("".join(lines)[:-10])
    torn = project.testbay("report")
    assert (torn.status, torn.report["complete"], torn.outcomes) == (1, False, {"a": "passed"})

    journal.write_text("".join([lines[0], "rubbish\n", *lines[1:]]))
    assert "journal.jsonl:2" in project.testbay("report").stderr
    journal.write_text("".join(lines).replace('"format":1', '"format":99'))
    assert "format 99" in project.testbay("report").stderr


def test_json_on_standard_output(project):
    run = project.run(project.gtest({"S.a": ""}), "--json", "-", report=False)
    assert json.loads(run.stdout)["results"][0]["id"] == "scripted::S.a"
    assert "Summary" in run.stderr


def test_plain_lines_with_the_failures_repeated(project):
    output = project.run(project.gtest(MIXED)).stdout
    during, _, after = output.partition("\nFailures\n")
    assert "\x1b" not in output
    assert "PASS     scripted::S.a" in during
    assert all("FAIL     scripted::S.b" in part and "wrong sum" in part for part in (during, after))
    assert "Summary  1 passed, 1 failed, 1 crashed, 1 skipped in " in after


@pytest.mark.parametrize(
    ("env", "live", "colour"),
    [({}, True, True), ({"NO_COLOR": "1"}, True, False), ({"CI": "true"}, False, True)],
)
def test_on_a_terminal(project, env, live, colour):
    ours, theirs = pty.openpty()
    binary = project.gtest({"S.quick": "", "S.slow": "wait-for seen" if live else "sleep 1.6"})
    process = project.start("run", binary, "-j1", stdout=theirs, env={"TERM": "xterm", **env})
    os.close(theirs)
    shown = ""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError, match="Input/output"):  # noqa: PT012
        while True:
            shown += terminal.read(4096).decode()
            if "s  scripted::S.slow" in shown:
                project.write("seen", "")
    assert project.finish(process).status == 0
    assert ("1/2, 1 running" in shown, "1s  scripted::S.slow" in shown, "\x1b[J" in shown) == (live,) * 3
    assert ("PASS" in shown) != live
    assert ("\x1b[1;32m" in shown) == colour


def test_list_says_what_would_run_and_why_not_the_rest(project):
    run = project.testbay(
        "list", project.gtest({"S.a": "note ran", "S.b": "", "S.DISABLED_c": ""}), "-k", "not S.b"
    )
    assert (run.status, run.stdout, project.notes()) == (0, "scripted::S.a\n", [])
    assert "scripted::S.b  not selected by -k" in run.stderr
    assert "scripted::S.DISABLED_c  skipped: disabled" in run.stderr
    assert [test["id"] for test in run.report["tests"] if test["runs"]] == ["scripted::S.a"]
    assert not (project.folder / ".testbay").exists()
