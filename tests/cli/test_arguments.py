"""Each argument is applied or refused, whatever the verb and the mix of frameworks."""

import pytest
from cmake_project import configure

MARKED = """
    import pytest
    @pytest.mark.a
    def test_a(): pass
    @pytest.mark.b
    def test_b(): pass
    @pytest.mark.a
    @pytest.mark.b
    def test_both(): pass
"""


@pytest.mark.parametrize("verb", [["rerun"], ["show", "a"], ["report"], ["devices"], ["doctor"]])
def test_a_verb_that_starts_no_new_run_refuses_arguments_for_the_tests(project, verb):
    run = project.testbay(*verb, "--", "--gtest_filter=S.a")
    assert (run.status, "--gtest_filter=S.a" in run.stderr, "testbay run" in run.stderr) == (2, True, True)


@pytest.mark.parametrize("args", [["-m", "b"], ["-qmb"]])
def test_marks_before_and_after_the_dashes_both_apply(project, args):
    project.write("test_m.py", MARKED)
    assert project.run("-m", "a", "--", *args).outcomes == {"both": "passed"}


@pytest.mark.parametrize("where", ["flag", "config"])
def test_none_is_a_tool_among_others(project, where):
    project.write("testbay.toml", 'tools = ["none", "valgrind"]' if where == "config" else "")
    run = project.run(project.gtest({"S.a": ""}), *(["--tools", "valgrind,None"] if where == "flag" else []))
    assert sorted((r["tool"] or "", r["outcome"]) for r in run.results) == [
        ("", "passed"),
        ("valgrind", "passed"),
    ]


def test_a_mixed_run_says_who_gets_what(project):
    configure(project, "shell(one true)\nshell(two true)")
    run = project.run("build", project.gtest({"S.a": "", "S.b": ""}), "--", "-R", "one", "--gtest_filter=S.a")
    assert run.outcomes == {"one": "passed", "a": "passed"}
    assert "only ctest gets -R one, and only gtest gets --gtest_filter=S.a" in run.stdout


def test_a_rerun_gives_each_argument_to_the_same_framework(project):
    project.gtest({"S.a": ""})
    project.write(
        "testbay.toml",
        '[[suite]]\nname = "g"\npaths = ["scripted"]\n[[suite]]\nname = "c"\npaths = ["build"]',
    )
    configure(project, 'shell(one "test -f ../mended")')
    assert project.run("--", "--gtest_filter=S.a").status == 1
    project.write("mended", "")
    assert project.testbay("rerun").outcomes == {"one": "passed"}


def test_a_suite_that_its_condition_leaves_out_takes_no_argument(project):
    project.write(
        "testbay.toml",
        """
        [[suite]]
        name = "c"
        command = ["sh", "-c", 'test "$0" = given']
        tests = ["t"]
        [[suite]]
        name = "p"
        framework = "pytest"
        paths = ["."]
        when = "vendor(nobody)"
        """,
    )
    assert project.run("--", "given").outcomes == {"t": "passed"}
