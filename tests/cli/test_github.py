"""Annotations and the job summary of GitHub Actions."""

import json
import re
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt
from support import AWKWARD, AWKWARD_AS_TEXT


@pytest.fixture(autouse=True)
def summary(project):
    path = project.folder.parent / "summary.md"
    project.env.update(
        GITHUB_ACTIONS="true", GITHUB_WORKSPACE=str(project.folder.parent), GITHUB_STEP_SUMMARY=str(path)
    )
    return path


def annotations(text):
    """Reads them as GitHub does: the properties end at the first `::`, and part at each comma."""
    found = []
    for level, properties, message in re.findall(r"^\s*::(\w+) (.*?)::(.*)$", text, re.MULTILINE):
        pairs = (pair.split("=", 1) for pair in properties.split(","))
        found.append({"level": level, "message": unquote(message), **{k: unquote(v) for k, v in pairs}})
    return found


def test_a_failure_is_annotated_at_its_line(project):
    project.write(
        "tests/test_a,b.py",
        r"""
        def helper():
            raise ValueError("100%0A\r\n::error title=x::forged\nlocalhost:80: refused")
        def test_a():
            helper()
        """,
    )
    for framework in ("pytest", "functions"):
        (error,) = annotations(project.run("tests/test_a,b.py", "--framework", framework).stdout)
        assert (error["level"], error["file"], error["line"]) == ("error", "project/tests/test_a,b.py", "2")
        assert error["title"] == "failed: tests/test_a,b.py::test_a"
        assert error["message"].startswith("ValueError: 100%0A\n")


def test_a_compiled_tests_failure_is_annotated_at_its_first_check_in_the_project(project):
    project.write("src/a.cpp", "")
    (project.folder / "build/tests").mkdir(parents=True)
    (project.folder / project.gtest({"S.a": "fail"})).rename(project.folder / "build/tests/a")
    assert "file" not in annotations(project.run("build/tests/a").stdout)[0]

    def relocate(events):
        (result,) = (event["result"] for event in events if event["event"] == "finished")
        result["message"] += "\n../src/a.cpp:7: Failed\n../src/a.cpp:9: Failed"
        return events

    project.edit_journal(relocate)
    (error,) = annotations(project.testbay("report").stdout)
    assert (error["file"], error["line"]) == ("project/src/a.cpp", "7")


def test_a_shared_finding_or_failure_is_annotated_once(project, summary):
    project.add_gpu()
    tests = {"S.a": "launch memcheck-oob", "S.b": "launch memcheck-oob", "S.c": "launch use; fail"}
    run = project.run(project.gtest(tests), "--tools", "memcheck,racecheck", "-j2")
    finding, failure = annotations(run.stdout)
    assert (finding["file"], finding["line"]) == ("project/planted.cu", "10")
    assert finding["title"] == "invalid-write in write_past_end"
    assert "found in 2 tests" in finding["message"]
    assert failure["title"] == "failed: scripted::S.c [memcheck]"
    assert failure["message"].endswith("also failed: scripted::S.c [racecheck]")
    assert "<code>planted.cu:10</code>, 2 tests" in summary.read_text()


def test_what_does_not_fail_the_run_is_a_warning(project, summary):
    project.write("testbay.toml", '[[suite]]\nname = "s"\ncommand = ["false"]\nadvisory = true\n')
    assert [a["level"] for a in annotations(project.run().stdout)] == ["warning"]
    assert "testbay: passed" in summary.read_text()

    (project.folder / "testbay.toml").unlink()
    project.run(project.gtest({"S.a": "", "S.b": "fail-once"}), "-j1", "--retries", 1)
    assert [a["level"] for a in annotations(project.testbay("report").stdout)] == ["warning"]


def test_many_failures_stay_within_the_limits(project, summary):
    earlier = "x" * (2**20 - 30_000)
    summary.write_text(earlier)
    project.write("long", "a line of output\n" * 1000)
    run = project.run(project.gtest({f"S.t{i}": "cat long; fail" for i in range(30)}), "--isolation", "test")
    *shown, last = annotations(run.stdout)
    assert (len(shown), last["message"].split()[0]) == (9, "21")
    assert summary.stat().st_size <= 2**20
    added = summary.read_text().removeprefix(earlier)
    entries = added.count("<details")
    assert 0 < entries == added.count("</details>")
    assert f"Not shown here: {30 - entries} failures" in added


def test_users_text_stays_text_in_the_summary(project, summary):
    markup = b"\n```\n# heading\n</details>\n````\n[link](x) @someone\n"
    (project.folder / "awkward").write_bytes(AWKWARD + markup)
    name = "</summary><img src=x> *b* `c`"
    command = 'command = ["sh", "-c", "cat awkward; false", "{test}"]'
    project.write("testbay.toml", f'[[suite]]\nname = "s"\ntests = ["{name}"]\n{command}\n')
    project.run()
    page = MarkdownIt("commonmark").enable("table").render(summary.read_text())
    ours = {
        "h2",
        "h3",
        "p",
        "b",
        "code",
        "pre",
        "details",
        "summary",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert set(re.findall(r"<(\w+)", page)) == ours
    assert page.count("</details>") == page.count("</summary>") == 1
    assert "<code>s::&lt;/summary&gt;&lt;img src=x&gt; *b* `c`</code>" in page
    blocks = [token.content for token in MarkdownIt().parse(summary.read_text()) if token.type == "fence"]
    assert AWKWARD_AS_TEXT + markup.decode() in blocks


def test_a_report_on_standard_output_stays_whole(project):
    run = project.run(project.gtest({"S.a": "fail"}), "--json", "-", report=False)
    assert json.loads(run.stdout)["status"] == 1
    assert len(annotations(run.stderr)) == 1


def test_a_summary_that_cannot_be_written_changes_no_status(project, summary):
    summary.mkdir()
    run = project.run(project.gtest({"S.a": ""}))
    assert (run.status, [a["level"] for a in annotations(run.stdout)]) == (0, ["notice"])


def test_elsewhere_there_is_none_of_it(project, summary):
    run = project.run(project.gtest({"S.a": "fail"}), env={"GITHUB_ACTIONS": "false"})
    assert (run.status, annotations(run.output), summary.exists()) == (1, [], False)
