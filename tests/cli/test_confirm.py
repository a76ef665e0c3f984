"""How far a failure is confirmed, what spares it a trial, and what --debug says of that."""

import json

import pytest
from machine import Suite

SPOILED = {"a": "set-flag", "b": "need-no-flag"}
CASES = """
    import os, pytest
    earlier = []
    def test_first(): earlier.append(1)
    @pytest.mark.parametrize("n", range(12))
    def test_case(n):
        assert n != 11 or {condition}
"""


def purposes(result):
    return [attempt["purpose"] for attempt in result["attempts"]]


def pretend_tests_took(project, seconds):
    """So that the next run splits their file, however quick they are."""
    path = project.folder / ".testbay/history.jsonl"
    entries = [json.loads(line) for line in path.read_text().splitlines()]
    edited = [{**entry, "seconds": seconds} if "seconds" in entry else entry for entry in entries]
    path.write_text("".join(json.dumps(entry) + "\n" for entry in edited))


@pytest.mark.parametrize(
    ("level", "outcome", "confirmed", "attempts"),
    [("none", "failed", False, 1), ("quick", "flaky", False, 2), ("full", "order-dependent", True, None)],
)
def test_each_level_is_red_and_says_how_much_it_knows(suite, level, outcome, confirmed, attempts):
    run = suite.run(SPOILED, "-j1", "--confirm", level)
    assert (run.status, run["b"]["outcome"], run["b"]["confirmed"]) == (1, outcome, confirmed)
    assert len(run["b"]["attempts"]) == attempts if attempts else "replay" in purposes(run["b"])
    assert ("--confirm full" in run["b"]["message"]) == (level == "quick")


def test_retries_are_made_at_every_level(suite):
    run = suite.run({"a": "fail-on a 1"}, "--confirm", "none", "--retries", "1")
    assert (run.status, run.outcomes) == (0, {"a": "flaky"})


def test_an_unknown_level_is_refused_with_the_choices(project):
    run = project.run("--confirm", "some")
    assert (run.status, "quick" in run.stderr) == (2, True)


def split_and_fail(project, condition):
    project.write("test_s.py", CASES.format(condition=f"not os.path.exists('red') or {condition}"))
    assert project.run("test_s.py", "-j1").status == 0
    pretend_tests_took(project, 1)
    project.write("red", "")
    return project.run("test_s.py", "-j2", "--debug")


def test_a_case_whose_siblings_passed_when_split_is_not_run_through_its_file(project):
    run = split_and_fail(project, "False")
    result = run["case[11]"]
    assert (result["outcome"], "in-order" in purposes(result)) == ("failed", False)
    assert "not run again after the tests before it in its file, since other cases" in result["message"]


def test_a_test_that_needs_an_earlier_one_passes_when_split(project):
    suite = Suite(project, "pytest")
    tests = {"a": "if-file split wait-for b.ran; set-flag", "b": "if-file split touch b; need-flag"}
    assert suite.run(tests, "-j1").status == 0
    pretend_tests_took(project, 30)
    project.write("split", "")
    run = suite.run(tests, "-j2")
    assert (run.status, "in-order" in purposes(run["b"])) == (0, True)


def test_a_trial_in_a_large_suite_imports_only_its_file(project):
    # The template is left after torch. The thread keeps the worker from leaving one that has collected all.
    project.write("torch/__init__.py", "manual_seed = int")
    project.write(
        "conftest.py",
        "import torch, threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()",
    )
    many = "import pytest\n@pytest.mark.parametrize('n', range(100))\ndef test_many(n): pass\n"
    project.write("test_a.py", f"from scripted import note\nnote('imported')\n{many}")
    project.write("test_b.py", "def test_b(): assert False")
    run = project.run("test_a.py", "test_b.py", "-j1")
    assert (run["b"]["confirmed"], purposes(run["b"])[:2]) == (True, ["ordinary", "alone"])
    assert project.notes() == ["imported"]


def test_a_rerun_runs_slow_earlier_tests_only_once_the_test_passes_without_them(project):
    assert Suite(project, "pytest").run(SPOILED, "-j1", "--confirm", "none").outcomes["b"] == "failed"

    def slow_down(events):
        for event in events:
            event.get("result", event)["seconds"] = 60
        return events

    project.edit_journal(slow_down)
    rerun = project.testbay("rerun")
    assert (rerun.status, purposes(rerun["b"])[:2]) == (1, ["ordinary", "replay"])


@pytest.mark.parametrize("how", [{"args": ["--debug"]}, {"env": {"TESTBAY_DEBUG": "1"}}])
def test_debug_gives_the_reason_for_each_decision(suite, how):
    run = suite.run(SPOILED, "-j1", *how.get("args", []), env=how.get("env"))
    for reason in ("slot 0 starts for", "slot 0 takes the piece", "b runs again first in a new", "closes: "):
        assert reason in run.stderr
    assert "slot 0" not in run.stdout


def test_without_debug_there_are_no_reasons(suite):
    assert suite.run(SPOILED, "-j1").stderr == ""
