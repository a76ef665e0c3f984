"""Limits hold, and only limits, when something is slow, stopped or suspended."""

import contextlib
import os
import signal
import time
from pathlib import Path

import pytest
from machine import Suite
from support import wait_until


@contextlib.contextmanager
def stopped(pids):
    try:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in reversed(pids):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


def write_test(project, framework):
    """Test `a` notes `began`, waits for the file `go` whatever SIGTERM says, and notes `ended`."""
    if framework != "command":
        return Suite(project, framework).write({"a": "ignore-term; note began; wait-for go; note ended"})
    wait = "until [ -e go ]; do sleep 0.02; done"
    command = f'["sh", "-c", "trap : TERM; echo began >> notes.txt; {wait}; echo ended >> notes.txt"]'
    project.write("testbay.toml", f'[[suite]]\nname = "a"\ncommand = {command}\n')
    return []


def start_test(project, framework, limit):
    """Returns the runner once that test has begun, or has timed out even before that."""
    process = project.start("run", *write_test(project, framework), "--timeout", limit, "--grace", 120, "-j1")
    wait_until(lambda: project.notes() or has_a_result(project))
    return process


def has_a_result(project):
    return any('"finished"' in path.read_text() for path in project.folder.glob("**/journal.jsonl"))


def test_limits_and_signals_are_heeded_while_another_suite_is_planned(project):
    project.add_gpu()
    project.write(
        "testbay.toml",
        """
        [[suite]]
        name = "waits"
        setup = ["true"]
        list_archs = ["sh", "-c", "touch asked; sleep 600"]
        command = ["true"]
        [[suite]]
        name = "hangs"
        setup = ["sh", "-c", "until [ -e asked ]; do sleep 0.02; done"]
        command = ["sleep", "600"]
        timeout = 0.2
        """,
    )
    process = project.start("run")
    wait_until(lambda: has_a_result(project))
    process.terminate()
    run = project.finish(process)
    assert (run.status, run.outcomes) == (128 + signal.SIGTERM, {"hangs": "timeout", "waits": "not-run"})
    assert project.processes() == []


def test_a_driver_that_hangs_holds_nothing_up(project):
    project.add_gpu()
    hang = f"echo 600 > {project.nvml}/0/delay; sleep 600"
    project.write("testbay.toml", f'[[suite]]\nname = "s"\ncommand = ["sh", "-c", "{hang}"]\ntimeout = 1.5\n')
    assert project.run().outcomes == {"s": "timeout"}


def test_a_reader_that_does_not_read_holds_nothing_up(project):
    project.write("wide", ("x" * 400 + "\n") * 30)
    tests = {**{f"S.t{i}": "cat wide; fail" for i in range(10)}, "S.hangs": "sleep 600"}
    reader, writer = os.pipe()
    project.set_timeout("hangs", 0.3)
    process = project.start("run", project.gtest(tests), "--isolation", "test", "-j1", stdout=writer)
    wait_until(lambda: project.report_file.exists() and '"complete":true' in project.report_file.read_text())
    assert process.poll() is None
    process.terminate()
    run = project.finish(process)
    os.close(reader)
    os.close(writer)
    assert run.outcomes["hangs"] == "timeout"


@pytest.mark.parametrize("framework", ["gtest", "functions", "command"])
def test_a_test_that_overran_while_the_runner_was_stopped_has_timed_out(project, framework):
    for limit in project.growing_times(1):  # for the test to begin
        process = start_test(project, framework, limit)
        with stopped([process.pid]):
            time.sleep(limit + 0.5)
            project.write("go", "")
            wait_until(lambda: "ended" in project.notes() or not project.notes())
            time.sleep(1.5)
        run = project.finish(process)
        if project.notes():
            break
    assert run.outcomes == {"a": "timeout"}


@pytest.mark.parametrize(
    ("framework", "everything"),
    [("gtest", True), ("functions", True), ("functions", False), ("command", False)],
)
def test_a_pause_is_not_charged_to_a_test(project, framework, everything):
    for limit in project.growing_times(1):  # the pause always outlasts it, and the rest of the test must not
        process = start_test(project, framework, limit)
        with stopped(sorted(project.processes()) if everything else [process.pid]):
            project.write("go", "")
            time.sleep(limit + 1)
        run = project.finish(process)
        if run["a"]["attempts"][0]["outcome"] != "timeout":
            break
    assert [attempt["outcome"] for attempt in run["a"]["attempts"]] == ["passed"]


@pytest.mark.parametrize("whom", ["0", "os.getppid()"], ids=["group", "parent"])
@pytest.mark.parametrize("framework", ["functions", "command"])
def test_a_test_that_stops_its_surroundings_times_out(project, framework, whom):
    stop = f"import os, signal, time; open('stopping', 'w'); os.kill({whom}, signal.SIGSTOP); time.sleep(600)"
    project.write("test_a.py", f"def test_a(): {stop}\n")
    suite = f'command = ["{{python}}", "-c", "{stop}"]' if framework == "command" else 'paths = ["test_a.py"]'
    project.write("testbay.toml", f'[[suite]]\nname = "a"\nframework = "{framework}"\n{suite}\n')
    for limit in project.growing_times(0.5):
        run = project.run("--timeout", limit, "--grace", 0.2)
        if (project.folder / "stopping").exists():
            break
    assert (run.status, run.outcomes) == (1, {"a": "timeout"})


def keepers_of(project):
    return [pid for pid in project.processes() if Path(f"/proc/{pid}/comm").read_text() == "keeper\n"]


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL])
def test_keepers_that_are_stopped_hold_nothing_up(project, ending):
    project.write("testbay.toml", 'setup = ["true"]\ncleanup = ["touch", "cleaned"]\n')
    project.write(
        "test_a.py", "def test_a():\n    print(file=open('notes.txt', 'w'), flush=True); open('go').read()"
    )
    os.mkfifo(project.folder / "go")
    process = project.start("run", "--framework", "functions", "--startup-timeout", 5, "--grace", 0.2)
    wait_until(project.notes)
    for pid in keepers_of(project):
        os.kill(pid, signal.SIGSTOP)
    process.send_signal(ending) if ending else project.write("go", "")
    run = project.finish(process)
    assert (
        run.status == {None: 0, signal.SIGTERM: 128 + signal.SIGTERM, signal.SIGKILL: -signal.SIGKILL}[ending]
    )
    wait_until(lambda: not project.processes())
    assert (project.folder / "cleaned").exists()
