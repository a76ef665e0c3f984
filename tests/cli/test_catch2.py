"""Catch2, in each version that scripts/test has found."""

import pytest
from support import BUILD

PROGRAMS = sorted(path.name for path in (BUILD / "tests").glob("catch2_v?")) or ["catch2_v2"]
LONG = "a name so long that a listing for a terminal of eighty columns has to wrap it onto a second line, é"
ODD = ['a, b [c] \\d "e"', "*ses", "~ -tilde", "-dash", "#hash", "exclude:passes", "THROWS", LONG]


@pytest.fixture(params=PROGRAMS)
def cases(request, project):
    (project.folder / "cases").symlink_to(BUILD / "tests" / request.param)
    project.can_skip = request.param.endswith("3")
    return project


def expected(project):
    return {
        **dict.fromkeys(["passes", "crashes", "exits", "hangs", "overruns", *ODD], "passed"),
        **dict.fromkeys(["fails in a section", "throws", "should fail"], "failed"),
        "may fail": "xfailed",
        "skips": "skipped" if project.can_skip else "passed",
    }


@pytest.mark.parametrize("flags", [["-j1"], ["--isolation", "test"]])
def test_verdicts_are_catch2s_own_whatever_the_names(cases, flags):
    run = cases.run(*flags)
    assert (run.status, run.outcomes) == (1, expected(cases))
    message = run["fails in a section"]["message"]
    assert "CHECK(1 + 1 == 3) failed as 2 == 3\n  in outer\n  with some context" in message
    assert b"said <this> & </TestCase>" in run.log("fails in a section")
    assert "thrown" in run["throws"]["message"]


def test_a_crash_an_exit_and_a_hang_cost_one_test_each(cases):
    cases.set_timeout("hangs", 0.5)
    run = cases.run("cases", "-j1", env={"CASES": "crash exit hang"})
    assert run.outcomes == {**expected(cases), "crashes": "crashed", "exits": "crashed", "hangs": "timeout"}


def test_tests_are_chosen_by_id_by_tag_and_by_catch2s_own_specs(cases):
    assert cases.run("cases::passes").outcomes == {"passes": "passed"}
    assert cases.run("cases::hidden").outcomes == {"hidden": "passed"}
    assert set(cases.run("-k", "tag(fast)").outcomes) == {"passes", LONG}
    assert set(cases.run("-k", "tag(a tag)").outcomes) == {"passes"}
    assert cases.run("--", "[slow]", "--rng-seed", "5").outcomes == {"hidden": "passed"}
    assert cases.run("cases::pases").status == 2
    assert "use --junit" in cases.run("--", "-r", "junit").stderr


def test_a_finding_is_traced_to_its_test(cases):
    run = cases.run("-k", "not tag(bad)", "--tools", "valgrind", env={"CASES": "overrun"})
    assert [name for name, outcome in run.outcomes.items() if outcome == "findings"] == ["overruns"]
    assert run["overruns"]["findings"][0]["file"].endswith("catch2_cases.cpp")
    assert run["passes"]["outcome"] == "passed"
