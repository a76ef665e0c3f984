"""Later workers are forked from a template, and a fork changes no verdict."""

import pytest

TESTS = "\n".join(f"def test_{name}(): check()" for name in "abc")


def run_each_in_its_own_worker(project, preamble, *args, timeout=50):
    # The import is slow in real life, so each one is counted.
    project.write("torch/__init__.py", "from scripted import note\nnote('import')")
    project.write(
        "test_a.py", f"from scripted import note\nnote('before')\n{preamble}\nnote('collect')\n{TESTS}"
    )
    for limit in project.growing_times(timeout):  # a test that hangs in a fork has to meet it outside one
        run = project.run("test_a.py", "-j1", "--isolation", "test", "--timeout", limit, *args)
        if "timeout" not in run.outcomes.values():
            break
    assert (run.status, run.outcomes) == (0, dict.fromkeys("abc", "passed"))
    return run


def counts(project):
    return [project.notes().count(stage) for stage in ("import", "collect")]


def test_it_forks_after_collection_where_it_can(project):
    run_each_in_its_own_worker(project, "import torch, fake_gpu\ncheck = fake_gpu.driver")
    assert counts(project) == [1, 1]


@pytest.mark.parametrize(
    "unsafe",
    [
        "import fake_gpu\ncheck = fake_gpu.driver\ncheck()",
        "import threading, time\n"
        "t = threading.Thread(target=time.sleep, args=[600], daemon=True)\nt.start()\n"
        "def check(): assert t.is_alive()",
        "import ctypes, os\nlibc = ctypes.CDLL(None)\n"
        "libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)\n"
        "def check(): assert len(os.listdir('/proc/self/task')) == 2",
        "import subprocess\np = subprocess.Popen(['sleep', '600'])\ndef check(): assert p.poll() is None",
    ],
    ids=["driver", "thread", "native thread", "child"],
)
def test_it_forks_after_the_import_if_collection_started_something(project, unsafe):
    run = run_each_in_its_own_worker(project, f"import torch\n{unsafe}")
    assert counts(project) == [1, 3]
    assert project.notes().count("before") == 1
    assert all(len(result["attempts"]) == 1 for result in run.results)


def test_it_starts_afresh_if_the_driver_came_first(project):
    run_each_in_its_own_worker(project, "import fake_gpu\ncheck = fake_gpu.driver\ncheck()\nimport torch")
    assert counts(project) == [3, 3]


def test_no_fork(project):
    run_each_in_its_own_worker(project, "import torch\ncheck = int", "--no-fork")
    assert counts(project) == [3, 3]


@pytest.mark.parametrize(
    "unsafe",
    [
        "import os\npid = os.getpid()\ndef check(): assert os.getpid() == pid",
        "import os, tempfile\nkept = tempfile.TemporaryDirectory()\n"
        "def check(): assert os.path.isdir(kept.name)",
        "import os, time\npid = os.getpid()\ndef check(): time.sleep(0 if os.getpid() == pid else 600)",
    ],
    ids=["pid", "removed at exit", "hang"],
)
def test_a_fork_that_proves_unsafe_changes_no_verdict(project, unsafe):
    run = run_each_in_its_own_worker(project, unsafe, timeout=1 if "sleep" in unsafe else 50)
    assert "not forked" in run["b"]["message"]
    assert "started afresh" in run.stdout


def test_a_flaky_test_is_not_excused_by_a_fork(project):
    project.write(
        "test_a.py",
        """
        import pathlib
        def test_a(): pass
        def test_once():
            first = not pathlib.Path("ran").exists()
            pathlib.Path("ran").touch()
            assert not first
        """,
    )
    assert project.run("-j1", "--isolation", "test").outcomes == {"a": "passed", "once": "flaky"}


def test_a_fault_that_is_not_waited_for_fails_its_own_test(project):
    project.write(
        "test_a.py",
        """
        from fake_gpu import driver
        def test_before(): assert driver().cuCtxSynchronize() == 0
        def test_wild(): driver().fakeWildWrite()
        def test_after(): assert driver().cuCtxSynchronize() == 0
        """,
    )
    run = project.run("-j1")
    assert run.outcomes == {"before": "passed", "wild": "failed", "after": "passed"}
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in run["wild"]["message"]
    assert len(run["after"]["attempts"]) == 1


@pytest.mark.parametrize(("error", "retires"), [("CUDA out of memory", True), ("wrong sum", False)])
def test_what_retires_a_worker(project, error, retires):
    project.write("test_a.py", f"def test_a(): raise RuntimeError({error!r})\ndef test_b(): pass")
    run = project.run("-j1")
    assert (run["a"]["attempts"][0]["worker"] != run["b"]["attempts"][0]["worker"]) == retires


def test_a_killed_template_and_a_stray_do_not_stall_the_slot(project):
    project.write(
        "test_s.py",
        """
        import os, signal, subprocess
        def test_crashes():
            os.abort()
        def test_kills_its_template():
            subprocess.Popen(["sleep", "600"], start_new_session=True)
            if not os.path.exists("done"):
                os.mkdir("done")
                os.kill(os.getppid(), signal.SIGKILL)
        """,
    )
    run = project.run("-j1", "--startup-timeout", 60)
    assert (run["kills_its_template"]["outcome"], "timed out" in run.stdout) == ("passed", False)


def test_a_daemon_does_not_hide_the_end_of_a_worker_whose_template_has_gone(project):
    project.write(
        "test_s.py",
        """
        import os, signal
        from scripted import perform
        def test_a(): os._exit(1)
        def test_b():
            perform("daemon")
            os.kill(os.getppid(), signal.SIGKILL)
        """,
    )
    run = project.run(
        "test_s.py", "--framework", "functions", "-j1", "--confirm", "none", "--startup-timeout", 20
    )
    assert (run["b"]["attempts"][0]["forked"], "timed out" in run.stdout) == (True, False)
