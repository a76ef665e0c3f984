"""A pass is proven, and a fault costs no other test its verdict, in every framework."""

import pytest
from machine import Suite


def test_all_pass(suite):
    run = suite.run({"a": "", "b": "print hello", "c": "skip not today"})
    assert run.outcomes == {"a": "passed", "b": "passed", "c": "skipped"}
    assert (run.status, run.report["format"], run.report["complete"]) == (0, 1, True)
    assert run.log("b") == b"hello\n"
    assert run["c"]["message"] == "not today"
    assert "no GPU was found, so the tests run on the CPU" in run.stdout


@pytest.mark.parametrize("jobs", ["-j1", "-j4"])
def test_an_early_exit_with_status_0_is_a_crash(suite, jobs):
    run = suite.run({"a": "fail wrong sum", "b": "exit 0", "c": ""}, jobs)
    assert run.outcomes == {"a": "failed", "b": "crashed", "c": "passed"}
    assert "wrong sum" in run["a"]["message"]
    assert "exited early" in run["b"]["message"]
    assert run.status == 1


@pytest.mark.parametrize(("action", "signal"), [("segv", "SIGSEGV"), ("abort", "SIGABRT")])
def test_a_crash_among_100_costs_only_itself(suite, action, signal):
    tests = {f"t{i}": f"note {i}" for i in range(100)}
    run = suite.run({**tests, "t40": action, "t70": "fail"}, "-j1")
    assert run.outcomes == {**dict.fromkeys(tests, "passed"), "t40": "crashed", "t70": "failed"}
    assert signal in run["t40"]["message"]
    assert run["t40"]["confirmed"]


def test_a_crash_in_an_exit_handler_is_the_suites(suite):
    # The handler runs after a GoogleTest listing too, so only a process that has run a test may crash.
    run = suite.run({"a": "set-flag", "b": "set-flag"}, at_exit="if-flag segv")
    assert run.outcomes == {"a": "passed", "b": "passed", suite.name: "error"}
    assert "SIGSEGV" in run[suite.name]["message"]
    assert run.status == 1


def test_printed_markers_do_not_make_a_pass(suite):
    fakes = [
        "[       OK ] S.a (0 ms)",
        "[  SKIPPED ] S.a (0 ms)",
        "[  PASSED  ] 1 test.",
        "1 passed in 0.01s",
    ]
    script = "; ".join(f"print {line}" for line in [*fakes, "========= ERROR SUMMARY: 0 errors"])
    run = suite.run({"a": script + "; fail", "b": "skip", "c": "fail"}, "-j1")
    assert run.outcomes == {"a": "failed", "b": "skipped", "c": "failed"}


def test_all_skipped_is_status_5(suite):
    run = suite.run({"a": "skip"})
    assert (run.status, run.outcomes) == (5, {"a": "skipped"})


def test_nothing_selected_is_status_5(suite):
    run = suite.run({"a": ""}, "-k", "nothing")
    assert (run.status, run.results) == (5, [])


def test_a_failure_that_spoils_its_worker_is_the_only_failure(suite):
    victims = {f"t{i}": "need-no-flag" for i in range(150)}
    run = suite.run({"first": "", "culprit": "set-flag; fail", **victims}, "-j1")
    assert run.outcomes == {"first": "passed", "culprit": "failed", **dict.fromkeys(victims, "passed")}
    assert "culprit" in run["t0"]["message"]


def test_tests_that_need_earlier_ones_pass_when_parted_from_them(suite):
    later = {f"t{i}": "meet 2; need-flag" for i in range(30)}
    run = suite.run({"makes": "meet 2; set-flag", **later}, "-j4")
    assert set(run.outcomes.values()) == {"passed"}
    assert any("only after the tests before it" in r["message"] for r in run.results)
    assert run.status == 0


def test_a_crash_between_a_test_and_what_it_needs(suite):
    run = suite.run({"makes": "set-flag", "crashes": "segv", "needs": "need-flag"}, "-j1")
    assert run.outcomes == {"makes": "passed", "crashes": "crashed", "needs": "passed"}


def test_confirming_has_a_budget(suite):
    run = suite.run({f"t{i}": "note-pid; fail" for i in range(400)}, "-j2")
    assert list(run.outcomes.values()) == ["failed"] * 400
    assert {r["confirmed"] for r in run.results} == {True, False}
    assert len(set(suite.project.notes())) < 100


@pytest.mark.parametrize(("isolation", "processes"), [("reuse", 1), ("file", 1), ("test", 4)])
def test_isolation_within_a_file(suite, isolation, processes):
    run = suite.run(dict.fromkeys("abcd", "note-pid"), "-j1", "--isolation", isolation)
    assert run.status == 0
    assert len(suite.project.notes()) == 4
    assert len(set(suite.project.notes())) == processes


def test_isolation_is_not_excused_by_order(suite):
    run = suite.run({"makes": "set-flag", "needs": "need-flag"}, "--isolation", "test")
    assert run.outcomes == {"makes": "passed", "needs": "failed"}


def test_max_fail(suite):
    rest = {f"t{i}": "sleep 600" for i in range(20)}
    run = suite.run({"a": "", "b": "fail", "c": "", "d": "fail", **rest}, "-j1", "--max-fail", "2")
    assert [run.outcomes[name] for name in "abcd"] == ["passed", "failed", "passed", "failed"]
    assert {run.outcomes[name] for name in rest} == {"not-run"}
    assert (run.status, run.report["complete"]) == (1, False)


def test_slow_tests_of_one_file_are_shared_out(suite):
    run = suite.run(dict.fromkeys("abcdefgh", "note-pid; meet 2"), "-j4")
    assert run.status == 0
    assert len(suite.project.notes()) == 8
    assert len(set(suite.project.notes())) > 1


def test_a_file_that_has_become_slow_is_shared_out_in_spite_of_its_history(project):
    suite = Suite(project, "pytest")
    names = [f"t{i:02}" for i in range(40)]
    assert suite.run(dict.fromkeys(names, ""), "-j2").status == 0
    run = suite.run({**dict.fromkeys(names, "meet 2"), **dict.fromkeys(names[:3], "sleep 0.7")}, "-j2")
    assert run.status == 0
    assert len({result["attempts"][0]["slot"] for result in run.results}) == 2


def test_ids_select_tests(suite):
    args = suite.write({"a": "", "ab": "", "b": ""})
    listed = suite.project.testbay("list", *args).stdout.split()
    assert len(listed) == 3
    assert suite.project.run(listed[0], listed[2], *args[1:]).outcomes == {"a": "passed", "b": "passed"}
    missing = suite.project.run(listed[2] + "x", *args[1:])
    assert missing.status == 2
    assert "bx" in missing.output
