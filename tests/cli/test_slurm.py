"""--slurm and srun, against a real Slurm."""

import signal
import xml.etree.ElementTree as ET

import pytest
from machine import Suite
from ranked import RankedSuite
from support import wait_until

from cluster import Cluster

pytestmark = pytest.mark.xdist_group("slurm")


@pytest.fixture(scope="module")
def cluster():
    cluster = Cluster()
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def slurm(cluster, project):
    project.prefix = cluster.inside
    project.env.update(cluster.env, OMPI_MCA_oob_tcp_if_include="lo")
    project.gpus = [project.add_gpu(), project.add_gpu()]
    yield cluster
    wait_until(lambda: not cluster.jobs())


def cancel_a_task(slurm, *how):
    task = slurm.jobs()[0]
    slurm.ask("scancel", *how, task)
    wait_until(lambda: task not in slurm.jobs())


def test_the_tasks_make_one_run(slurm, project):
    project.write("testbay.toml", '[[suite]]\nname = "s"\npaths = ["test_s.py"]\njunit = "suite.xml"')
    tests = {f"t{i}": f"note t{i}; sleep 0.1" for i in range(12)}
    Suite(project, "pytest").write(
        {**tests, "bad": "print-env SLURM_JOB_NAME; print-env PYTHONHASHSEED; need-file fixed"}
    )
    run = project.run("--slurm", 3, "--sbatch-arg=--gres=gpu:1", "--sbatch-arg", "--job-name=it's $x")
    assert (run.status, run.outcomes) == (1, {**dict.fromkeys(tests, "passed"), "bad": "failed"})
    assert b"SLURM_JOB_NAME=it's $x" in run.log("bad")
    assert f"PYTHONHASHSEED={run.report['seed']}\n".encode() in run.log("bad")
    assert {device for result in run.results for device in result["devices"]} == set(project.gpus)
    assert len(ET.parse(project.folder / "suite.xml").findall(".//testcase")) == 13
    assert project.testbay("report").results == run.results
    assert "-m pytest" in project.testbay("show", "bad", "--command").stdout
    project.write("fixed", "")
    again = project.testbay("rerun")
    assert (again.status, again.outcomes, "under Slurm" in again.stdout) == (0, {"bad": "passed"}, True)


@pytest.mark.parametrize("how", [[], ["--full", "--signal=KILL"]], ids=["cancelled", "killed"])
def test_a_task_that_is_ended_midway_has_the_rest_submitted_again(slurm, project, how):
    tests = {f"t{i:02}": f"note t{i:02}; if-flag wait-for cancelled; set-flag" for i in range(16)}
    process = project.start("run", *Suite(project, "gtest").write(tests), "--slurm", 2, "-j1")
    wait_until(lambda: len(project.notes()) == 4)  # each task is in its second test
    cancel_a_task(slurm, *how)
    project.write("cancelled", "")
    run = project.finish(process)
    assert (run.status, run.outcomes, run.report["complete"]) == (0, dict.fromkeys(tests, "passed"), True)
    assert "so the rest of it is job" in run.stdout
    assert len(project.notes()) <= 18  # what was running, and what had ended but not been written
    wait_until(lambda: not project.processes())


def test_a_task_starts_nothing_when_the_signal_that_ends_it_reaches_a_test_first(slurm, project):
    script = "echo $0 >> notes.txt; [ -e cancelled ] || kill -TERM $$"
    command = f'command = ["sh", "-c", "{script}", "{{test}}"]'
    project.write("testbay.toml", f'[[suite]]\nname = "c"\ntests = ["a", "b"]\n{command}')
    process = project.start("run", "--slurm", 1, "-j1")
    wait_until(project.notes)
    cancel_a_task(slurm)
    project.write("cancelled", "")
    run = project.finish(process)
    assert (run.status, run.outcomes) == (0, {"a": "passed", "b": "passed"})
    assert project.notes() == ["a", "a", "b"]


def test_a_task_is_submitted_again_only_so_often(slurm, project):
    cancel = 'command = ["sh", "-c", "echo $0 >> notes.txt; scancel $SLURM_JOB_ID; sleep 600", "{test}"]'
    project.write("testbay.toml", f'[[suite]]\nname = "c"\ntests = ["a"]\n{cancel}')
    run = project.run("--slurm", 1, "--resubmit", 1)
    assert (run.status, run.outcomes, project.notes()) == (1, {"a": "not-run", "shards": "error"}, ["a", "a"])
    assert "in 2 submissions" in run["shards"]["message"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_our_jobs_are_cancelled_and_no_others(slurm, project, ending):
    (other,) = slurm.ask("sbatch", "--parsable", "--output=/dev/null", "--wrap=sleep 600")
    arguments = Suite(project, "gtest").write(dict.fromkeys("abc", "note up; sleep 600"))
    process = project.start("run", *arguments, "--slurm", 3, "--sbatch-arg=--gres=gpu:1")
    wait_until(lambda: len(project.notes()) == 2)  # the third waits for a GPU
    process.send_signal(ending)
    run = project.finish(process)
    wait_until(lambda: slurm.jobs() == [other] and not project.processes())
    slurm.ask("scancel", other)
    if ending == signal.SIGINT:
        assert (run.status, run.report["complete"], set(run.outcomes.values())) == (130, False, {"not-run"})


def test_what_slurm_or_a_task_refuses_is_said_once(slurm, project):
    arguments = [*Suite(project, "gtest").write({"a": ""}), "--slurm", 2]
    refused = project.run(*arguments, "--sbatch-arg=--partition=nowhere")
    assert (refused.status, "nowhere" in refused.stderr) == (3, True)
    wrong = project.run(*arguments, "--arch", "gfx942")
    assert (wrong.status, "gfx942" in wrong["shards"]["message"], "the rest of it" in wrong.stdout) == (
        3,
        True,
        False,
    )


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_srun_starts_ranks_that_each_have_a_gpu_of_the_allocation(slurm, project, mpi):
    tests = {
        "a": "mpi barrier; print-env CUDA_VISIBLE_DEVICES",
        "b": "rank1 fail one; rank0 mpi wait",
        "c": "",
    }
    arguments = RankedSuite(project, "gtest", mpi).write(tests)
    run = project.run(*arguments, "--ranks", 2, "--launcher", "srun", "--gpus", 1, "--grace", 1, "-j1")
    assert run.outcomes == {"a": "passed", "b": "failed", "c": "passed"}
    assert [rank["devices"] for rank in run["a"]["ranks"]] == [[gpu] for gpu in project.gpus]
    assert run["b"]["message"].startswith("rank 1: ")


def test_a_failure_is_not_forgotten_when_its_trial_is_cut_short(slurm, project):
    tests = {"a": "", "b": "note b; fail-on b 1; wait-for cancelled"}
    process = project.start("run", *Suite(project, "pytest").write(tests), "--slurm", 1, "-j1")
    wait_until(lambda: len(project.notes()) == 2)
    cancel_a_task(slurm)
    project.write("cancelled", "")
    run = project.finish(process)
    assert (run.status, run.outcomes) == (1, {"a": "passed", "b": "flaky"})
