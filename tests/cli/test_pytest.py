"""pytest suites, as pytest itself judges them."""

import random

import pytest


@pytest.fixture(autouse=True)
def _plugins(project):
    project.load_installed_plugins()


def test_each_kind_of_test(project):
    project.write(
        "test_a.py",
        """
        import unittest, pytest
        @pytest.fixture
        def broken(): raise RuntimeError("no fixture")
        @pytest.fixture
        def messy():
            yield
            raise RuntimeError("no teardown")
        @pytest.mark.xfail(reason="known")
        def test_xfail(): assert 0
        @pytest.mark.xfail
        def test_xpass(): pass
        @pytest.mark.xfail(strict=True)
        def test_strict(): pass
        @pytest.mark.skipif(True, reason="never")
        def test_skipif(): pass
        def test_setup(broken): pass
        def test_teardown(messy): pass
        def test_rewritten(): assert [1, 2] == [1, 3]
        def test_sys_exit(): raise SystemExit(0)
        def test_capture(capsys):
            print("mine")
            assert capsys.readouterr().out == "mine\\n"
        def test_subtests(subtests):
            for i in range(3):
                with subtests.test(i=i): assert i != 1
        def test_skipped_subtest(subtests):
            with subtests.test(): pytest.skip()
        class Old(unittest.TestCase):
            def test_sub(self):
                with self.subTest(): self.fail()
        """,
    )
    run = project.run()
    assert run.outcomes == {
        "xfail": "xfailed",
        "xpass": "passed",
        "strict": "failed",
        "skipif": "skipped",
        "setup": "error",
        "teardown": "error",
        "rewritten": "failed",
        "sys_exit": "failed",
        "capture": "passed",
        "subtests": "failed",
        "skipped_subtest": "passed",
        "Old::test_sub": "failed",
    }
    assert "At index 1 diff: 2 != 3" in run["rewritten"]["message"]
    assert (run["xfail"]["message"], run["skipif"]["message"]) == ("known", "never")


def test_awkward_ids_run_once_and_can_be_selected(project):
    names = ["a::b", "a b", "'q\"", "[x]", "é", "$(touch x)", "a,b", ""]
    project.write(
        "tests é/test_a.py",
        f"""
        import pytest
        from scripted import note
        @pytest.mark.parametrize("name", {names!r})
        def test_a(name): note(name)
        """,
    )
    run = project.run("-j2")
    assert (run.status, sorted(project.notes())) == (0, sorted(names))
    ids = [result["id"] for result in run.results]
    assert "tests é/test_a.py::test_a[a::b]" in ids
    assert sorted(r["id"] for r in project.run(*ids[:4]).results) == sorted(ids[:4])


def test_ids_are_relative_to_the_current_folder_not_to_rootdir(project):
    project.write("sub/pytest.ini", "[pytest]")
    project.write("sub/test_a.py", "def test_a(): pass")
    assert [r["id"] for r in project.run("sub").results] == ["sub/test_a.py::test_a"]


def test_inherited_xdist_runs_each_test_once(project):
    project.write("test_a.py", "from scripted import note\ndef test_a(): note(1)\ndef test_b(): note(2)")
    run = project.run(env={"PYTEST_ADDOPTS": "-n4"})
    assert (run.outcomes, sorted(project.notes())) == ({"a": "passed", "b": "passed"}, ["1", "2"])


def test_a_module_that_cannot_be_imported(project):
    project.write("test_bad.py", "import os\nimport no_such_module")
    project.write("test_good.py", "def test_good(): pass")
    project.write("test_off.py", "import pytest\npytest.importorskip('no_such_module')")
    run = project.run()
    assert run.outcomes == {"bad.py": "error", "good": "passed", "off.py": "skipped"}
    assert "test_bad.py:2" in run["bad.py"]["message"]
    assert "No module named 'no_such_module'" in run["bad.py"]["message"]
    assert run.status == 1


def test_a_broken_conftest_is_a_failed_listing(project):
    project.write("conftest.py", "raise RuntimeError('no config')")
    project.write("test_a.py", "def test_a(): pass")
    run = project.run()
    assert (run.status, run.outcomes) == (3, {"pytest": "error"})
    assert "no config" in run.stdout


def test_wrong_arguments_are_a_usage_error(project):
    project.write("test_a.py", "def test_a(): pass")
    run = project.run("--", "--no-such-option")
    assert run.status == 2
    assert "--no-such-option" in run.stdout


def test_a_python_without_pytest(project):
    project.write("test_a.py", "def test_a(): pass")
    project.write("bare", '#!/bin/sh\nexec python3 -S "$@"\n').chmod(0o755)
    run = project.run("--python", "./bare")
    assert run.status == 3
    assert "pytest is not installed" in run.stdout


@pytest.mark.parametrize(
    "parameters", ["set('abcdefghijklmnop')", "[f'{os.getpid()}-{i}' for i in range(16)]"]
)
def test_ids_that_differ_between_processes(project, parameters):
    project.write(
        "test_a.py",
        f"""
        import os, pytest
        from scripted import perform
        perform("meet 2")
        @pytest.mark.parametrize("value", {parameters})
        def test_a(value): perform(f"sleep 0.25; note {{value}}")
        """,
    )
    run = project.run("-j3")
    assert (run.status, len(run.results), len(set(project.notes()))) == (0, 16, 16)


def test_ids_that_a_later_worker_lacks_are_an_error_with_the_cause(project):
    project.write(
        "test_a.py",
        """
        import os, pytest
        def test_crash(): os.abort()
        @pytest.mark.parametrize("value", [os.getpid()])
        def test_a(value): pass
        """,
    )
    (result,) = [r for r in project.run("-j1", "--no-fork").results if "test_a[" in r["id"]]
    assert result["outcome"] == "error"
    assert "differs between processes" in result["message"]


def test_a_status_from_sessionfinish_fails_the_run(project):
    project.write("conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 1")
    project.write("test_a.py", "def test_a(): pass")
    run = project.run()
    assert (run.status, run.outcomes) == (1, {"a": "passed", "pytest": "error"})


@pytest.mark.parametrize("scope", ["module", "session"])
def test_a_wider_fixture_whose_teardown_fails(project, scope):
    project.write(
        "test_a.py",
        f"""
        import pytest
        @pytest.fixture(scope="{scope}")
        def wide():
            yield
            raise RuntimeError("no teardown")
        def test_a(wide): pass
        """,
    )
    project.write("test_b.py", "def test_b(): pass")
    run = project.run("-j1")
    assert (run.status, run.outcomes) == (1, {"a": "passed", "b": "passed", "pytest": "error"})
    assert "no teardown" in run["pytest"]["message"]


def test_fixtures_are_built_and_torn_down_as_usual(project):
    project.write(
        "conftest.py",
        """
        import pytest
        from scripted import note
        def logged(scope):
            def body():
                note("+" + scope)
                yield
                note("-" + scope)
            return pytest.fixture(body, scope=scope, autouse=True, name=scope + "_log")
        a, b = logged("session"), logged("module")
        """,
    )
    for name in "ab":
        project.write(
            f"test_{name}.py", f"from scripted import note\ntest_{name}1 = test_{name}2 = lambda: note(0)"
        )
    assert project.run("-j1").status == 0
    assert project.notes() == ["+session", *["+module", "0", "0", "-module"] * 2, "-session"]


def test_a_seed_from_import_survives_a_fork(project):
    project.write(
        "test_a.py",
        """
        import random
        from scripted import note
        random.seed(7)
        def test_a(): note(random.random())
        def test_b(): note(random.random())
        """,
    )
    run = project.run("-j1", "--isolation", "test")
    assert run["b"]["attempts"][0]["forked"]
    assert project.notes() == [str(random.Random(7).random())] * 2


def test_marks_plugins_and_arguments_work(project):
    project.write("pytest.ini", "[pytest]\nmarkers = slow\naddopts = --strict-markers --basetemp=base")
    project.write(
        "test_a.py",
        """
        import time, pytest
        @pytest.mark.slow
        def test_slow(): time.sleep(600)
        def test_quick(tmp_path): assert tmp_path.is_dir()
        """,
    )
    assert project.run("--", "-m", "not slow").outcomes == {"quick": "passed"}
    assert project.run("-k", "not tag(slow)").outcomes == {"quick": "passed"}
    for limit in project.growing_times(0.5):
        run = project.run("--", f"--timeout={limit}")
        if run.outcomes["quick"] != "timeout":
            break
    assert run.outcomes == {"slow": "timeout", "quick": "passed"}


def test_exitfirst_stops_the_run(project):
    project.write("test_a.py", "def test_a(): assert 0\ndef test_b(): pass")
    assert project.run("-j1", "--", "-x").outcomes == {"a": "failed", "b": "not-run"}


def test_an_option_that_runs_no_test_is_not_a_pass(project):
    project.write("test_a.py", "def test_a(): pass")
    assert project.run("--", "--setup-only").outcomes == {"a": "error"}


def test_the_current_folder_is_importable_and_children_can_be_spawned(project):
    project.write("mine.py", "def double(x): return 2 * x")
    project.write(
        "tests/test_a.py",
        """
        import multiprocessing, os, pytest, mine
        def test_no_children():
            with pytest.raises(ChildProcessError): os.waitpid(-1, os.WNOHANG)
        @pytest.mark.parametrize("method", ["spawn", "fork"])
        def test_pool(method):
            with multiprocessing.get_context(method).Pool(1) as pool:
                assert pool.map(mine.double, [2]) == [4]
        """,
    )
    assert project.run("tests", "-j1").status == 0


@pytest.mark.parametrize("args", [[], ["-k", "not test_b"]])
def test_warning_filters_apply_to_a_wider_fixtures_teardown(project, args):
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error")
    project.write(
        "test_a.py",
        """
        import warnings, pytest
        @pytest.fixture(scope="module")
        def wide():
            yield
            warnings.warn("leaked")
        def test_a(wide): pass
        def test_b(wide): pass
        """,
    )
    project.write("test_z.py", "def test_z(): pass")
    run = project.run("-j1", *args)
    assert (run.status, "leaked" in run["pytest"]["message"]) == (1, True)


def test_a_plugin_that_fails_the_session(project):
    project.write("conftest.py", "def pytest_runtest_call(item): item.session.shouldfail = 'GPU leak'")
    project.write("test_a.py", "def test_a(): pass")
    run = project.run()
    assert (run.status, "GPU leak" in run["pytest"]["message"]) == (1, True)
