"""A failure is printed in full when it happens, and its verdict adds only what is new."""

import threading

import pytest
from machine import Suite

BLOCKS_WHEN_ALONE = """
    import os, time
    earlier = []
    def test_a(): earlier.append(1)
    def test_b():
        print("its", "output")
        while not earlier and not os.path.exists("seen"): time.sleep(0.01)
        raise ValueError(f"wrong {object()}")
"""


def before_summary(run):
    """What was printed for the first attempt of the last test, and what came after that."""
    during = run.stdout.partition("\nFailures\n")[0].partition("RECHECK")[2]
    first, _, later = during.partition("  log: ")
    return first, [line for line in later.splitlines()[1:] if not line.startswith("PASS")]


@pytest.mark.parametrize("flags", [[], ["--quiet"]])
def test_the_details_come_before_the_confirming_attempt_ends(project, flags):
    project.write("test_s.py", BLOCKS_WHEN_ALONE)
    process = project.start("run", "test_s.py", "-j1", *flags, bufsize=0)
    watchdog = threading.Timer(120, process.kill)
    watchdog.start()
    early = ""
    while "  log: " not in early and (line := process.stdout.readline()):
        early += line.decode()
    watchdog.cancel()
    (project.folder / "seen").touch()
    run = project.finish(process)
    assert "RECHECK  test_s.py::test_b" in early
    assert ("raise ValueError" in early, "  | its output" in early) == (True, True)
    later, _, summary = run.stdout.partition("\nFailures\n")
    (verdict,) = later.splitlines()
    assert verdict.startswith("FAIL     test_s.py::test_b")
    assert "ValueError: wrong" in summary
    report = project.testbay("report").stdout
    assert (report.count("raise ValueError"), report.count("its output"), "RECHECK" in report) == (
        1,
        1,
        False,
    )


def test_the_verdict_adds_its_note(suite):
    run = suite.run({"a": "set-flag", "b": "print why; if-flag fail wrong sum"}, "-j1")
    first, (verdict, note) = before_summary(run)
    assert ("wrong sum" in first, "why" in first, verdict.split()[0]) == (True, True, "ORDER")
    assert note == f"  passes alone, and fails after {run['a']['id']}"


def test_a_different_failure_is_printed_in_full_too(project):
    tests = {"S.a": "set-flag", "S.b": "if-flag segv; print alone; fail wrong sum"}
    first, later = before_summary(project.run(project.gtest(tests), "-j1"))
    assert ("crashed" in first, "SIGSEGV" in first, later[0].split()[0]) == (True, True, "FAIL")
    assert ("  alone" in later, "wrong sum" in "\n".join(later)) == (True, True)


def test_of_a_message_with_other_values_only_those_are_printed(project):
    project.write(
        "test_s.py", "n = [1]\ndef test_a(): n[0] = 2\ndef test_b():\n  x = n[0]\n  y = 0\n  assert x == y"
    )
    first, later = before_summary(project.run("test_s.py", "-j1"))
    later = "\n".join(later)
    assert ("assert 2 == 0" in first, "assert 1 == 0" in later, "x = n[0]" in later) == (True, True, False)


def test_only_findings_that_the_first_attempt_lacked_are_added(project):
    project.add_gpu()
    tests = {"a": "set-flag; launch use", "b": "launch memcheck-oob; if-no-flag launch memcheck-misaligned"}
    first, later = before_summary(Suite(project, "functions").run(tests, "-j1", "--tools", "memcheck"))
    later = "\n".join(later)
    assert ("invalid write of 4" in first, "misaligned" in first) == (True, False)
    assert ("invalid write of 4" in later, "misaligned" in later) == (False, True)
