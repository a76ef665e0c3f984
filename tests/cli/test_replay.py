"""A test that has both failed and passed: replays to find the cause, --retries and --repeat."""

import xml.etree.ElementTree as ET

import pytest
from machine import Suite
from support import short_name


def purposes(result):
    return [attempt["purpose"] for attempt in result["attempts"]]


def culprits(result):
    return [short_name({"id": culprit}) for culprit in result["culprits"]]


def test_a_leaked_setting_is_order_dependent_and_both_tests_are_named(suite):
    run = suite.run({"a": "", "leaks": "set-flag", "b": "", "victim": "need-no-flag", "c": ""}, "-j1")
    assert (run.status, run.outcomes.pop("victim")) == (1, "order-dependent")
    assert [name for name, outcome in run.outcomes.items() if outcome != "passed"] == ["victim"]
    assert (culprits(run["victim"]), run["victim"]["confirmed"]) == (["leaks"], True)
    assert f"fails after {run['leaks']['id']}" in run.stdout.rpartition("Failures")[2]


@pytest.mark.parametrize(
    ("framework", "place"), [("gtest", 0), ("gtest", 137), ("gtest", 499), ("pytest", 250)]
)
def test_a_culprit_among_500_is_found_in_12_replays(project, framework, place):
    tests = {f"t{i}": "set-flag" if i == place else "" for i in range(500)}
    tests["t7"] = "fail unrelated"
    run = Suite(project, framework).run({**tests, "victim": "need-no-flag"}, "-j1")
    assert (run["victim"]["outcome"], culprits(run["victim"])) == ("order-dependent", [f"t{place}"])
    assert purposes(run["victim"]).count("replay") <= 12


def test_a_failure_that_takes_two_tests_names_both(project):
    tests = {f"t{i}": "add" if i in (3, 30) else "" for i in range(40)}
    run = Suite(project, "gtest").run({**tests, "victim": "need-sum-below 2"}, "-j1")
    assert culprits(run["victim"]) == ["t3", "t30"]


def test_the_later_victims_of_a_culprit_cost_one_replay_each_and_there_is_a_budget(project):
    victims = {f"t{i}": "need-no-flag" for i in range(420)}
    run = Suite(project, "gtest").run({"leaks": "set-flag", "a": "", **victims}, "-j1")
    assert {(run[name]["outcome"], *culprits(run[name])) for name in victims} == {
        ("order-dependent", "leaks")
    }
    assert 420 > sum(purposes(run[name]).count("replay") for name in victims) > 300
    assert {run[name]["confirmed"] for name in victims} == {True, False}


def test_a_flaky_test_is_not_excused_by_a_failure_before_it(suite):
    run = suite.run({"fails": "fail x", "once": "fail-on once 1"}, "-j1")
    assert run.outcomes == {"fails": "failed", "once": "flaky"}
    assert purposes(run["once"])[-1] == "replay"


def test_a_flaky_test_that_fails_in_a_replay_by_chance_blames_nobody(project):
    run = Suite(project, "gtest").run({"a": "", "odd": "fail-on odd 1 3 4"}, "-j1")
    assert (run["odd"]["outcome"], "culprits" in run["odd"]) == ("flaky", False)


@pytest.mark.parametrize(
    ("retries", "status", "outcome"), [(0, 1, "failed"), (1, 1, "failed"), (2, 0, "flaky")]
)
def test_retries_let_a_flaky_test_pass_and_keep_every_attempt(suite, retries, status, outcome):
    run = suite.run({"twice": "fail-on twice 1 2"}, "--retries", retries, "--junit", "out.xml")
    assert (run.status, run["twice"]["outcome"]) == (status, outcome)
    assert [a["outcome"] for a in run["twice"]["attempts"]] == ["failed", "failed", "passed"][: retries + 1]
    elements = [child.tag for child in ET.parse(suite.project.folder / "out.xml").find(".//testcase")]
    wanted = [["failure"], ["failure", "rerunFailure"], ["flakyFailure", "flakyFailure"]][retries]
    assert [tag for tag in elements if not tag.startswith("system")] == wanted


def test_retries_excuse_neither_a_finding_nor_an_order(project):
    project.add_gpu()
    tests = {"leaks": "launch use; set-flag", "victim": "need-no-flag", "bad": "launch memcheck-oob"}
    run = Suite(project, "pytest").run(tests, "--retries", 3, "--tools", "memcheck", "-j1")
    assert run.outcomes == {"leaks": "passed", "victim": "order-dependent", "bad": "findings"}
    assert "retry" not in purposes(run["bad"]) + purposes(run["victim"])


def test_an_override_gives_retries_to_some_tests(suite):
    suite.project.write("testbay.toml", '[[override]]\nwhere = "lucky"\nretries = 1')
    run = suite.run({"lucky": "fail-on a 1", "other": "fail-on b 1"}, "--isolation", "test")
    assert (run["lucky"]["tolerated"], "tolerated" in run["other"], run.status) == (True, False, 1)


def test_repeat_reports_each_test_once_with_its_failure_rate(suite):
    tests = {"makes": "note a; set-flag", "needs": "need-flag", "some": "fail-on some 1 5 9", "all": "fail x"}
    run = suite.run(tests, "--repeat", 20, "-j1")
    assert run.outcomes == {"makes": "passed", "needs": "passed", "some": "flaky", "all": "failed"}
    rates = {name: (run[name]["repeats"]["failures"], run[name]["repeats"]["runs"]) for name in tests}
    assert rates == {"makes": (0, 20), "needs": (0, 20), "some": (3, 20), "all": (20, 20)}
    assert len(run["makes"]["attempts"]) == 20
    assert "(failed 3 of 20 runs, 15%)" in run.stdout


def test_repeat_keeps_its_worker_warm_and_max_fail_ends_it(project):
    run = Suite(project, "pytest").run({"a": "note-pid; fail-on a 30"}, "--repeat", 1000, "-x", "-j1")
    assert (run.status, run["a"]["outcome"], run["a"]["repeats"]["failures"]) == (1, "flaky", 1)
    assert len(set(project.notes()[:30])) == 1
    assert run["a"]["repeats"]["runs"] < 100
