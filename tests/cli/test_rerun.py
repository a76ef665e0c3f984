"""`testbay rerun`, and the pruning of old runs."""

import shutil
import signal

import pytest
from machine import Suite
from support import wait_until
from test_ctest import configure


def runs(project):
    return sorted((project.folder / ".testbay/runs").iterdir())


def test_only_what_failed_runs_again_until_nothing_is_left(suite):
    project = suite.project
    tests = {"good": "note good", "a": "need-file a", "b": "need-file b", "skips": "note skips; skip x"}
    assert suite.run(tests, "--isolation", "test", "--junit", "first.xml").status == 1
    first = project.read("first.xml")
    project.write("a", "")
    assert project.testbay("rerun").outcomes == {"a": "passed", "b": "failed"}
    project.write("b", "")
    run = project.testbay("rerun")
    assert (run.status, run.outcomes) == (0, {"b": "passed"})
    assert (sorted(project.notes()), project.read("first.xml")) == (["good", "skips"], first)
    nothing = project.testbay("rerun")
    assert (nothing.status, nothing.results, "Nothing to run again" in nothing.stdout) == (0, [], True)
    whole = project.testbay("report", *runs(project))
    assert (whole.status, whole.outcomes) == (0, {**dict.fromkeys(tests, "passed"), "skips": "skipped"})


@pytest.mark.parametrize("torn", [b"", b'{"event":"fini'])
def test_after_a_killed_runner(suite, torn):
    project = suite.project
    tests = {"a": "note a", "b": "fail x", "hangs": "note hangs", "c": "note c"}
    process = project.start(
        "run", *suite.write({**tests, "hangs": "note hangs; sleep 600"}), "-j1", "--isolation", "test"
    )
    wait_until(lambda: "hangs" in project.notes())
    assert "in progress" in project.finish(project.start("rerun")).stderr
    process.kill()
    process.communicate()
    wait_until(lambda: not project.processes())
    with (runs(project)[0] / "journal.jsonl").open("ab") as journal:
        journal.write(torn)
    suite.write(tests)
    assert project.testbay("rerun").outcomes == {"b": "failed", "hangs": "passed", "c": "passed"}
    assert project.notes().count("a") == 1


def test_it_has_the_runs_own_folder_flags_and_options(project):
    project.add_gpu()
    project.write(
        "testbay.toml",
        """
        [options.word]
        env = "WORD"
        [env]
        SEEN = "{word}"
        """,
    )
    project.write(
        "sub/test_x.py",
        "from scripted import *\ndef test_a(): launch('use'); note(os.environ['SEEN']); assert 0\n",
    )
    base, project.folder = project.folder, project.folder / "sub"
    project.run("test_x.py", "--tools", "memcheck", env={"WORD": "first"})
    project.folder = base
    run = project.testbay("rerun", "--retries", 1)
    assert [(r["id"], r["tool"], [a["purpose"] for a in r["attempts"]]) for r in run.results] == [
        ("sub/test_x.py::test_a", "memcheck", ["ordinary", "retry", "pooled", "plain"])
    ]
    assert project.read("sub/notes.txt").split() == ["first"] * 7


def test_a_copy_of_the_project_reruns_in_the_copy(project):
    Suite(project, "pytest").run({"a": "need-file fixed"})
    project.folder = shutil.copytree(project.folder, project.folder.with_name("copy"))
    project.write("fixed", "")
    assert project.testbay("rerun").outcomes == {"a": "passed"}


def test_an_order_dependent_test_runs_after_its_culprit_again(suite):
    suite.run({"leaks": "set-flag", "b": "", "victim": "need-no-flag"}, "-j1")
    assert suite.project.testbay("rerun", "-j2").outcomes == {"victim": "order-dependent"}
    suite.write({"leaks": "", "b": "", "victim": "need-no-flag"})
    assert suite.project.testbay("rerun").outcomes == {"victim": "passed"}


def test_a_test_gets_what_an_earlier_one_makes(suite):
    suite.run({"makes": "set-flag", "needs": "need-flag; need-file fixed"}, "-j1")
    suite.project.write("fixed", "")
    assert suite.project.testbay("rerun").outcomes == {"needs": "passed"}


def test_a_suites_own_error_runs_all_of_it_again(suite):
    suite.run({"a": "", "b": "set-flag"}, "-j1", at_exit="if-flag segv")
    assert suite.project.testbay("rerun").outcomes == {"a": "passed", "b": "passed", suite.name: "error"}


def test_a_module_that_can_now_be_imported_and_a_test_that_has_gone(project):
    project.write("test_a.py", "import nowhere")
    project.write("test_b.py", "def test_b(): assert 0\ndef test_c(): pass")
    project.run()
    project.write("test_a.py", "def test_a(): pass")
    project.write("test_b.py", "def test_c(): pass")
    run = project.testbay("rerun")
    assert (run.status, run.outcomes) == (1, {"a": "passed", "testbay": "error"})
    assert run["testbay"]["message"].endswith("run again:\ntest_b.py::test_b")


def test_settled_suites_are_not_listed_and_blocked_ones_run(project):
    suite = """
        [[suite]]
        name = "{0}"
        list = ["sh", "-c", "echo {0} | tee -a notes.txt"]
        command = ["test", "-e", "{{test}}"]
        """
    project.write(
        "testbay.toml", suite.format("a") + suite.format("b") + suite.format("c") + 'needs = ["a", "b"]'
    )
    for name in "ac":
        project.write(name, "")
    assert project.run().outcomes == {"a": "passed", "b": "failed", "c": "not-run"}
    project.write("b", "")
    run = project.testbay("rerun")
    assert (run.status, run.outcomes, project.notes().count("a")) == (0, {"b": "passed", "c": "passed"}, 1)
    assert project.testbay("report", ".testbay").status == 0


def test_old_runs_are_pruned_but_not_one_in_progress_or_renamed(project):
    project.write("testbay.toml", "keep_runs = 2")
    project.gtest({"S.hangs": "note hangs; sleep 600", "S.a": ""})
    project.run("scripted::S.a")
    kept = runs(project)[0].rename(project.folder / ".testbay/runs/1-kept")
    going = project.start("run", "scripted::S.hangs", report=False)
    wait_until(project.notes)
    in_progress = runs(project)[-1]
    ids = [project.finish(project.start("run", "scripted::S.a")).report["run"] for _ in range(4)]
    assert [run.name for run in runs(project)] == [kept.name, in_progress.name, *ids[2:]]
    going.send_signal(signal.SIGINT)
    going.communicate()
    project.run("scripted::S.a")
    assert len(runs(project)) == 3


def test_a_finding_that_needs_an_earlier_test_gets_it_again(project):
    project.add_gpu()
    tests = {"a": "launch use; set-flag", "b": "if-flag launch memcheck-oob"}
    assert not Suite(project, "pytest").run(tests, "--tools", "memcheck", "-j1")["b"]["confirmed"]
    assert project.testbay("rerun").outcomes == {"b": "findings"}


def test_a_worker_that_was_killed_as_it_ended_is_seen_to_its_end(suite):
    at_exit = "if-flag note ending; if-flag wait-for killed; if-flag segv"
    process = suite.project.start("run", *suite.write({"a": "set-flag"}, at_exit), "-j1")
    wait_until(
        lambda: (
            suite.project.notes() and b'"finished"' in (runs(suite.project)[0] / "journal.jsonl").read_bytes()
        )
    )
    process.kill()
    process.communicate()
    wait_until(lambda: not suite.project.processes())
    suite.project.write("killed", "")
    assert suite.project.testbay("rerun").outcomes == {"a": "passed", suite.name: "error"}


def test_a_fixture_that_fails_only_in_a_rerun_stays_owed(project):
    fixture = """
        shell(user "test -e ../fixed" FIXTURES_REQUIRED f)
        shell(down "test ! -e ../fixed" FIXTURES_CLEANUP f)
        """
    configure(project, fixture)
    project.run("build")
    project.write("fixed", "")
    assert project.testbay("rerun").outcomes == {"user": "passed", "down": "failed"}
    assert project.testbay("rerun").outcomes == {"down": "failed"}


def test_a_required_suite_stays_required(project):
    project.add_gpu()
    project.write("testbay.toml", '[[suite]]\nname = "s"\ncommand = ["true"]\ngpus = 2\nrequired = true')
    assert (project.run("--each", "arch").status, project.testbay("rerun").status) == (1, 1)


def test_the_last_run_is_neither_a_renamed_one_nor_one_that_never_began(project):
    Suite(project, "gtest").run({"a": ""})
    runs(project)[0].rename(project.folder / ".testbay/runs/kept")
    Suite(project, "gtest").run({"a": "fail x"})
    project.write(".testbay/runs/29990101-000000-000000/journal.jsonl", "")
    assert project.testbay("report").outcomes == {"a": "failed"}
