"""Which launcher starts the ranks, how they learn who they are, and which GPUs they get."""

import pytest
from ranked import RankedSuite, use_mpi

NOTE = "echo $0 $TESTBAY_RANK/$TESTBAY_RANKS $CUDA_VISIBLE_DEVICES >> notes.txt"
# Starts $1 copies of the command, each with its number in MY_RANK.
OWN_LAUNCHER = """
#!/bin/sh
count=$1; shift
for rank in $(seq 0 $((count - 1))); do MY_RANK=${RANK_FOR_ALL:-$rank} "$@" & done
wait
"""


def commands(project, settings, script=NOTE, tests='["a"]'):
    command = f'command = ["sh", "-c", "{script}", "{{test}}"]'
    project.write("testbay.toml", f'[[suite]]\nname = "c"\ntests = {tests}\n{command}\n{settings}\n')


@pytest.mark.parametrize(
    ("settings", "gpus", "masks"),
    [
        ("", 2, ["0", "1"]),
        ("gpus = 2", 4, ["01", "23"]),
        ('visible_gpus = "all"', 2, ["01", "01"]),
        ("share_gpus = true", 1, ["0", "0"]),
        ("share_gpus = true", 2, ["0", "1"]),
        ("gpus = 0", 2, ["", ""]),
    ],
)
def test_each_rank_gets_its_part_of_the_lease(project, settings, gpus, masks):
    for _ in range(gpus):
        project.add_gpu()
    commands(project, f'ranks = 2\nlauncher = "mpich"\n{settings}')
    assert project.run().status == 0
    wanted = [f"a {rank}/2 {','.join(mask)}".strip() for rank, mask in enumerate(masks)]
    assert sorted(project.notes()) == wanted


def test_too_few_gpus_skip_and_say_how_to_share(project):
    project.add_gpu()
    commands(project, "ranks = 2")
    run = project.run()
    assert (run.status, run["a"]["message"]) == (
        5,
        "needs 2 GPUs, and can have 1; --share-gpus lets its ranks share",
    )


def test_launches_run_side_by_side_where_their_leases_fit(project):
    for _ in range(4):
        project.add_gpu()
    meet = f"{NOTE}; until [ $(wc -l < notes.txt) = 4 ]; do sleep 0.05; done"
    commands(project, 'ranks = 2\nlauncher = "mpich"\nexclusive = true\ntimeout = 120', meet, '["a", "b"]')
    assert project.run("-j2").status == 0
    assert len({line.split()[2] for line in project.notes()}) == 4


def test_a_mark_gives_one_test_ranks(project):
    use_mpi(project, "mpich")
    project.write(
        "test_s.py",
        """
        import os, pytest
        def test_plain(): assert "TESTBAY_RANK" not in os.environ
        @pytest.mark.testbay(ranks=3)
        def test_ranked():
            from mpi4py import MPI
            assert MPI.COMM_WORLD.allreduce(int(os.environ["TESTBAY_RANK"])) == 3
        """,
    )
    run = project.run("--launcher", "mpich")
    assert (run.outcomes, len(run["ranked"]["ranks"])) == ({"plain": "passed", "ranked": "passed"}, 3)
    run = project.run("--launcher", "mpch")
    assert (run.status, run.outcomes) == (3, {"plain": "passed", "ranked": "error", "pytest": "error"})
    assert "cannot find the launcher mpch; did you mean 'mpich'?" in run.stdout


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_the_program_chooses_its_mpi_and_the_other_is_refused(project, mpi):
    other = {"openmpi": "mpich", "mpich": "openmpi"}[mpi]
    arguments = RankedSuite(project, "gtest", mpi).write({"a": "rank0 note one; mpi barrier"})
    assert (project.run(*arguments, "--ranks", 2).status, project.notes()) == (0, ["one"])
    run = project.run(*arguments, "--ranks", 2, "--launcher", other)
    assert (run.status, f"a world of its own; use --launcher {mpi}" in run.stderr) == (3, True)


def test_the_other_mpi_is_noticed_behind_a_script(project):
    RankedSuite(project, "gtest", "openmpi").write({"a": "sleep 600"})
    commands(project, 'ranks = 2\nlauncher = "mpich"', "./scripted")
    run = project.run()
    assert (run["a"]["outcome"], "built for Open MPI" in run["a"]["message"]) == ("error", True)


def test_mpi4py_must_see_all_the_ranks(project):
    project.write("launch", OWN_LAUNCHER).chmod(0o755)
    arguments = RankedSuite(project, "pytest", "mpich").write({"a": "mpi barrier"})
    run = project.run(
        *arguments, "--ranks", 2, "--launcher", "./launch 2", "--local-rank-variable", "MY_RANK"
    )
    assert (run["a"]["outcome"], "a world of 1, not of 2" in run["a"]["message"]) == ("error", True)


@pytest.mark.parametrize(
    ("launcher", "variable", "env", "complaint"),
    [
        ("./launch {ranks}", "MY_RANK", {"SLURM_PROCID": "0", "SLURM_LOCALID": "0"}, None),
        ("mpiexec.mpich -np 2", "", {}, None),
        ("env 'A B=1' mpiexec.mpich -n {ranks}", "", {}, None),
        ("./launch 1", "MY_RANK", {}, "had started only 1 of 2 ranks"),
        ("./launch 3", "MY_RANK", {}, "has started more than 2 ranks"),
        ("./launch 0", "MY_RANK", {}, "had started no rank"),
        ("mpirun.openmpi -n 3", "", {}, "has started 3 ranks, and not 2"),
        ("./launch 2", "MY_RANK", {"RANK_FOR_ALL": "0"}, "has started rank 0 twice"),
        ("./launch 2", "MY_RANK", {"RANK_FOR_ALL": "x"}, "MY_RANK to 'x', which is not a whole number"),
        ("./launch 2", "OTHER", {"OTHER": "0"}, "has not set the local rank's variable, OTHER"),
        ("./launch 2", "", {}, "name it with --local-rank-variable"),
    ],
)
def test_the_ranks_that_were_asked_for_or_an_error(project, launcher, variable, env, complaint):
    project.write("launch", OWN_LAUNCHER).chmod(0o755)
    commands(project, f'ranks = 2\nlauncher = "{launcher}"\nlocal_rank_variable = "{variable}"')
    run = project.run(env=env)
    if complaint is None:
        assert (run.status, sorted(project.notes())) == (0, ["a 0/2", "a 1/2"])
    else:
        assert (run.status, run["a"]["outcome"], complaint in run["a"]["message"]) == (1, "error", True)


def test_a_launcher_that_hangs_times_out(project):
    commands(project, 'ranks = 2\nlauncher = ["sh", "-c", "sleep 600"]')
    run = project.run("--startup-timeout", 1)
    assert (run["a"]["outcome"], "sh timed out after 1" in run["a"]["message"]) == ("error", True)


def test_a_listing_that_fails_on_one_rank_names_it(project):
    arguments = RankedSuite(project, "gtest", "mpich").write(
        {"a": ""}, main="rank1 print no input; rank1 quit 4; mpi init"
    )
    run = project.run(*arguments, "--ranks", 2, "--grace", 1)
    assert (run.status, "cannot list the tests: rank 1 exited with status 4" in run.stdout) == (3, True)


@pytest.mark.parametrize("flags", [["--ranks", "two"], ["--launcher", "'open"], ["--visible-gpus", "some"]])
def test_wrong_flags(project, flags):
    run = project.run(*flags)
    assert (run.status, run.stderr.startswith(f"error: {flags[0]}: ")) == (2, True)
