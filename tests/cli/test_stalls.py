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
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in reversed(pids):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


def write_tests(project, framework, tests):
    """Each notes `began`, sleeps, and notes `ended`."""
    if framework != "command":
        script = {name: f"note began; sleep {seconds}; note ended" for name, seconds in tests.items()}
        return Suite(project, framework).write(script)
    ((name, seconds),) = tests.items()
    command = f'["sh", "-c", "echo began >> notes.txt; sleep {seconds}; echo ended >> notes.txt"]'
    project.write("testbay.toml", f'[[suite]]\nname = "{name}"\ncommand = {command}\n')
    return []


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
    wait_until(
        lambda: any('"finished"' in path.read_text() for path in project.folder.glob("**/journal.jsonl"))
    )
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
    process = project.start(
        "run", project.gtest(tests), "--timeout", 2, "--isolation", "test", "-j1", stdout=writer
    )
    wait_until(
        lambda: project.report_file.exists() and '"complete":true' in project.report_file.read_text(), 120
    )
    assert process.poll() is None
    process.terminate()
    run = project.finish(process)
    os.close(reader)
    os.close(writer)
    assert run.outcomes["hangs"] == "timeout"


@pytest.mark.parametrize("framework", ["gtest", "functions", "command"])
def test_a_test_that_overran_while_the_runner_was_stopped_has_timed_out(project, framework):
    process = project.start("run", *write_tests(project, framework, {"a": 2.5}), "--timeout", 2, "-j1")
    wait_until(project.notes)
    with stopped([process.pid]):
        wait_until(lambda: "ended" in project.notes())
        time.sleep(1.5)
    assert project.finish(process).outcomes == {"a": "timeout"}


@pytest.mark.parametrize(
    ("framework", "everything"),
    [("gtest", True), ("functions", True), ("functions", False), ("command", False)],
)
def test_a_pause_is_not_charged_to_a_test(project, framework, everything):
    process = project.start("run", *write_tests(project, framework, {"a": 0.5}), "--timeout", 4, "-j1")
    wait_until(project.notes)
    with stopped(sorted(project.processes()) if everything else [process.pid]):
        time.sleep(4.5)
    run = project.finish(process)
    assert [attempt["outcome"] for attempt in run["a"]["attempts"]] == ["passed"]


@pytest.mark.parametrize("whom", ["0", "os.getppid()"], ids=["group", "parent"])
@pytest.mark.parametrize("framework", ["functions", "command"])
def test_a_test_that_stops_its_surroundings_times_out(project, framework, whom):
    stop = f"import os, signal, time; os.kill({whom}, signal.SIGSTOP); time.sleep(600)"
    project.write("test_a.py", f"def test_a(): {stop}\n")
    suite = f'command = ["{{python}}", "-c", "{stop}"]' if framework == "command" else 'paths = ["test_a.py"]'
    project.write("testbay.toml", f'[[suite]]\nname = "a"\nframework = "{framework}"\n{suite}\n')
    run = project.run("--timeout", 1, "--grace", 0.2)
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
