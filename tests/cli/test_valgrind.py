"""The real valgrind."""

import pytest
from support import FIXTURES

VALGRIND = ["--tools", "valgrind"]
SOURCE = (FIXTURES / "scripted.cpp").read_text().splitlines()
FAULTY_LINE = next(n for n, line in enumerate(SOURCE, 1) if "valgrind must name" in line)


def test_three_tests_with_one_faulty_helper(project):
    clean = {f"S.t{i}": "" for i in range(20)}
    run = project.run(
        project.gtest({"S.a": "overrun", **clean, "S.b": "overrun", "S.c": "overrun"}), *VALGRIND
    )
    assert {name: o for name, o in run.outcomes.items() if o != "passed"} == dict.fromkeys("abc", "findings")
    assert len(run.results) == 23
    (finding,) = run["b"]["findings"]
    assert (finding["kind"], finding["kernel"]) == ("invalid-write", "write_past_the_end")
    assert (finding["file"], finding["line"]) == (str(FIXTURES / "scripted.cpp"), FAULTY_LINE)


@pytest.mark.parametrize("place", ["main", "environment", "S setup", "exit"])
def test_a_finding_outside_any_test_is_the_suites(project, place):
    run = project.run(project.gtest({"S.a": "", "S.b": "", place: "overrun"}), *VALGRIND, "-j1")
    assert run.outcomes == {"a": "passed", "b": "passed", "scripted": "findings"}


def test_a_clean_run_in_a_folder_with_a_percent_sign(project):
    project.folder = project.folder.rename(project.folder.with_name("100%p"))
    run = project.run(project.gtest({"S.a": "daemon", "S.b": "skip"}), *VALGRIND, "-j1")
    assert (run.status, run.outcomes) == (0, {"a": "passed", "b": "skipped"})


def test_a_script_is_refused_since_only_its_shell_would_be_checked(project):
    project.write("wrapper", '#!/bin/sh\n./scripted "$@"\n').chmod(0o755)
    run = project.run("wrapper", "--framework", "gtest", *VALGRIND)
    assert run.status == 2
    assert "is a script" in run.stderr


def test_native_code_under_python(project):
    project.write(
        "checks.py",
        """
        import ctypes
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        def fill(size): ctypes.memset(libc.malloc(16), 0, size)
        def test_fits(): fill(16)
        def test_overruns(): fill(17)
        def test_overruns_too(): fill(17)
        """,
    )
    project.write("shim", '#!/bin/sh\nexec python3 "$@"\n').chmod(0o755)
    # CPython itself reads uninitialised digits of small integers.
    args = ["--python", "./shim", "--tool-arg=--undef-value-errors=no", "--framework", "functions", "-j1"]
    run = project.run(*VALGRIND, *args)
    assert run.outcomes == {"fits": "passed", "overruns": "findings", "overruns_too": "findings"}
