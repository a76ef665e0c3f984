"""Nothing is left behind and nothing is lost, however tests and the runner end."""

import os
import resource
import signal
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from support import IS_SANITIZED, wait_until

NASTY = b"nul\0 \x1b[31mred\x1b[0m \xff\xfe \xef\xbf\xbe ]]> <script>&amp; \xc3\xa9\n"


def test_a_hang_that_ignores_sigterm_times_out(suite):
    tests = {"a": "", "hangs": "ignore-term; note ignoring; sleep 600", "b": ""}
    for limit in suite.project.growing_times(0.3):
        suite.project.set_timeout("hangs", limit)
        run = suite.run(tests, "-j1", "--grace", "200ms")
        if suite.project.notes():
            break
    assert run.outcomes == {"a": "passed", "hangs": "timeout", "b": "passed"}
    assert len(run["hangs"]["attempts"]) == 1


def test_a_test_that_outlasts_sigterm_still_timed_out(suite):
    for limit in suite.project.growing_times(0.3):
        suite.project.set_timeout("id(*late)", limit)
        tests = {"late": f"ignore-term; sleep {2 * limit + 0.4}; note outlasted", "b": ""}
        run = suite.run(tests, "-j1", "--grace", "120s")
        if suite.project.notes():
            break
    assert run.outcomes == {"late": "timeout", "b": "passed"}


def test_a_hang_in_native_code_shows_pythons_stack(project):
    project.write(
        "test_a.py",
        """
        import ctypes, signal
        def test_hangs():
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            mutex = ctypes.create_string_buffer(64)
            for _ in range(2):
                ctypes.PyDLL(None).pthread_mutex_lock(mutex)
        """,
    )
    for limit in project.growing_times(0.5):  # to reach the lock, and then to print the stack
        run = project.run("--timeout", limit, "--grace", limit)
        if b"line 6" in run.log("hangs"):
            break
    assert run.outcomes == {"hangs": "timeout"}
    assert b'test_a.py", line 6 in test_hangs' in run.log("hangs")
    assert "line 6 in test_hangs" in run.stdout


def test_a_daemon_ends_with_its_worker_and_strangers_are_untouched(suite):
    with subprocess.Popen(["sleep", "600"]) as stranger:
        try:
            run = suite.run({"a": "daemon", "b": "segv", "c": "daemon"}, "-j1")
            assert run.outcomes == {"a": "passed", "b": "crashed", "c": "passed"}
            assert stranger.poll() is None
        finally:
            stranger.kill()


def test_a_stray_outlives_its_test_but_not_its_worker(project):
    project.write(
        "test_a.py",
        """
        import os, pathlib, subprocess
        pid = pathlib.Path("pid")
        def test_starts():
            pid.write_text(str(subprocess.Popen(["sleep", "600"], start_new_session=True).pid))
        def test_still_there():
            assert os.path.exists(f"/proc/{pid.read_text()}")
        """,
    )
    project.write(
        "test_b.py",
        """
        import os, pathlib
        def test_gone():
            assert not os.path.exists(f"/proc/{pathlib.Path('pid').read_text()}")
        """,
    )
    assert project.run("-j1", "--isolation", "file").status == 0


def test_500_megabytes_of_output(suite):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (128 << 20, 128 << 20))

    # AddressSanitizer maps terabytes, and so has a limit of its own.
    suite.project.env["ASAN_OPTIONS"] += ":hard_rss_limit_mb=200"
    tests = {"loud": "flood 500", "b": "print quiet"}
    run = suite.run(tests, "-j1", preexec_fn=None if IS_SANITIZED else limit_memory)
    assert run.status == 0
    log = run.log("loud")
    assert log.startswith(b"the head\n")
    assert log.endswith(b"the tail\n")
    assert b"bytes omitted" in log
    assert len(log) < 3 << 20
    assert run.log("b") == b"quiet\n"


def test_any_bytes_stay_text(suite):
    project = suite.project
    (project.folder / "bytes").write_bytes(NASTY)
    run = suite.run({"a": "cat bytes; fail ]]><script>\x1b[31m\x07"}, "--junit", "junit.xml")
    assert NASTY in run.log("a")
    case = ET.parse(project.folder / "junit.xml").find("testsuite/testcase")
    assert "]]><script>" in case.find("failure").text
    assert r"nul\x00 red \xff\xfe \xef\xbf\xbe ]]> <script>&amp; é" in case.find("system-out").text
    assert "]]><script>" in run["a"]["message"]
    assert not set(run.stdout) & {"\x1b", "\x07", "\0"}


def start_until_hanging(suite, *args):
    project = suite.project
    tests = {"a": "", "b": "fail", "hangs": "daemon; note hanging; sleep 600", "d": ""}
    process = project.start("run", *suite.write(tests), "-j1", *args)
    wait_until(project.notes)
    (journal,) = project.folder.glob(".testbay/runs/*/journal.jsonl")
    wait_until(lambda: '"started","job":2' in journal.read_text())
    return process


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_run_with_reports(suite, signum):
    project = suite.project
    process = start_until_hanging(suite, "--junit", "junit.xml", "--grace", "120")
    process.send_signal(signum)
    run = project.finish(process)
    assert run.status == 128 + signum
    assert run.outcomes == {"a": "passed", "b": "failed", "hangs": "not-run", "d": "not-run"}
    assert (run.report["complete"], run["b"]["confirmed"]) == (False, False)
    assert "was running" in run["hangs"]["message"]
    assert any("hangs" in line and "was running" in line for line in run.stdout.splitlines())
    assert len(ET.parse(project.folder / "junit.xml").findall("testsuite/testcase")) == 4
    assert project.processes() == []


def test_a_killed_runner_leaves_nothing_and_its_journal_reports(suite):
    project = suite.project
    process = start_until_hanging(suite)
    process.kill()
    project.finish(process)
    wait_until(lambda: not project.processes())
    run = project.testbay("report")
    assert run.outcomes == {"a": "passed", "b": "failed", "hangs": "not-run", "d": "not-run"}
    assert "was running" in run["hangs"]["message"]
    assert (run.status, run.report["complete"]) == (1, False)


def test_a_killed_keeper_costs_one_test(suite):
    project = suite.project
    process = project.start("run", *suite.write({"hangs": "daemon; note hanging; sleep 600", "b": ""}), "-j1")
    wait_until(project.notes)
    for keeper in subprocess.check_output(["pgrep", "-P", str(process.pid)]).split():
        scratch = Path(Path(f"/proc/{int(keeper)}/cmdline").read_text().split("\0")[2])
        has_child = subprocess.call(["pgrep", "-P", keeper], stdout=subprocess.DEVNULL) == 0
        if has_child and not (scratch / "results.jsonl").exists():  # the worker's, and not a controller's
            os.kill(int(keeper), signal.SIGKILL)
    assert project.finish(process).outcomes == {"hangs": "crashed", "b": "passed"}
    assert project.processes() == []


def test_ctrl_c_tears_fixtures_down(project):
    project.write(
        "test_a.py",
        """
        import pytest
        from scripted import perform
        @pytest.fixture(scope="session")
        def server():
            yield
            perform("note stopped")
        def test_hangs(server):
            perform("note hanging; sleep 600")
        """,
    )
    process = project.start("run", "--grace", "120")
    wait_until(project.notes)
    process.send_signal(signal.SIGINT)
    assert project.finish(process).status == 130
    assert project.notes() == ["hanging", "stopped"]


def test_a_listing_that_hangs_times_out(project):
    project.write("test_a.py", "import time; time.sleep(600)")
    project.gtest({"S.a": "", "main": "sleep 600"})
    for limit in project.growing_times(2):  # for pytest to get as far as the module
        run = project.run("--startup-timeout", limit)
        if "test_a.py" in run["pytest"]["message"]:
            break
    assert run.outcomes == {"pytest": "error", "scripted": "error"}
    assert all(f"timed out after {limit}s" in result["message"] for result in run.results)
    assert 'test_a.py", line 1' in run["pytest"]["message"]
    assert run.status == 3


def test_a_hang_at_exit_is_the_suites(suite):
    # The worker's start has to meet the limit too.
    for limit in suite.project.growing_times(3 if suite.framework == "pytest" else 1):
        run = suite.run({"a": "set-flag; note ran"}, "--startup-timeout", limit, at_exit="if-flag sleep 600")
        if suite.project.notes():
            break
    assert run.outcomes == {"a": "passed", suite.name: "error"}
    assert "timed out" in run[suite.name]["message"]


def test_stdin_is_at_its_end(suite):
    never_written, other_end = os.pipe()
    run = suite.run({"a": "read-stdin"}, "--timeout", "120", stdin=never_written)
    os.close(never_written)
    os.close(other_end)
    assert run.outcomes == {"a": "passed"}


def test_a_full_disk_is_a_clear_error(suite):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    run = suite.run({"a": "", "loud": "flood 5; sleep 600"}, "-j1", preexec_fn=limit_files)
    assert run.status == 3
    assert "error: cannot write to" in run.stderr
    assert "File too large" in run.stderr
    assert not run.report["complete"]


def test_a_report_that_cannot_be_written_is_an_error(suite):
    run = suite.run({"a": ""}, "--junit", "/dev/full")
    assert run.status == 3
    assert "/dev/full: No space left on device" in run.stderr
    assert run.outcomes == {"a": "passed"}


def test_a_closed_stdout_ends_the_run_cleanly(suite):
    reader, writer = os.pipe()
    os.close(reader)
    run = suite.run({"a": "sleep 600"}, stdout=writer)
    os.close(writer)
    assert (run.status, run.stderr, run.report["complete"]) == (128 + signal.SIGPIPE, "", False)
