"""One verdict from several ranks, under the real Open MPI and the real MPICH."""

import signal
from pathlib import Path

import pytest
from ranked import SHORT_GRACE, RankedSuite, use_mpi
from support import wait_until

MPIS = ["openmpi", "mpich"]
WELL = "mpi barrier"


def fixture_of(*cases):
    @pytest.fixture(params=cases, ids=lambda case: "-".join(map(str, case)))
    def ranked(request, project):
        return RankedSuite(project, *request.param)

    return ranked


every_size = fixture_of(
    *[(kind, mpi, n) for kind in ("gtest", "command") for mpi in MPIS for n in (2, 4)],
    ("pytest", "openmpi", 2),
    ("pytest", "mpich", 4),
)
every_kind = fixture_of(("gtest", "mpich"), ("pytest", "openmpi"), ("command", "openmpi"))
batched = fixture_of(("gtest", "openmpi"), ("pytest", "mpich"))


def test_each_way_for_one_rank_to_go_wrong(every_size):
    # A command's failure is known only when it exits.
    fail = "rank1 quit 9" if every_size.framework == "command" else "rank1 fail the sum is off"
    # A barrier comes before each fault, so that every rank is in that test however short the grace is.
    tests = {
        "before": f"print-env TESTBAY_RANK; {WELL}",
        "fails": f"rank0 print waiting; {WELL}; {fail}; rank0 mpi wait",
        "crashes": f"{WELL}; rank1 segv; {WELL}",
        "after": WELL,
    }
    run = every_size.run(tests, grace=SHORT_GRACE)
    assert (run.status, run.outcomes) == (
        1,
        {"before": "passed", "fails": "failed", "crashes": "crashed", "after": "passed"},
    )
    ranks = list(range(every_size.ranks))
    for name, cause in {"fails": fail.split(" ", 2)[2], "crashes": "SIGSEGV"}.items():
        assert run[name]["message"].startswith("rank 1: ")
        assert cause in run[name]["message"].partition("\nrank")[0]
        assert run[name]["ranks"][0]["rank"] == 1
        assert sorted(rank["rank"] for rank in run[name]["ranks"] if Path(rank["log"]).exists()) == ranks
    assert "still in the test" in run["fails"]["message"]
    for rank in run["before"]["ranks"]:
        assert Path(rank["log"]).read_text().count(f"TESTBAY_RANK={rank['rank']}\n") == 1


def test_a_rank_that_exits_with_0_early_and_a_timeout(every_size):
    tests = {
        "exits": f"{WELL}; rank1 quit 0; {WELL}",
        "hangs": f"rank1 ignore-term; rank1 note hanging; rank1 sleep 600; {WELL}",
        "after": WELL,
    }
    project = every_size.project
    # A command's time includes the start of MPI.
    for limit in project.growing_times(1.5 if every_size.framework == "command" else 0.5):
        arguments = every_size.write(tests)
        project.set_timeout("hangs", limit)
        run = every_size.launch(*arguments, grace=SHORT_GRACE)
        if project.notes():
            break
    assert (run.status, run.outcomes) == (1, {"exits": "crashed", "hangs": "timeout", "after": "passed"})
    assert "exited early" in run["exits"]["message"]
    assert "rank 1" in run["exits"]["message"].partition("\n")[0]


@pytest.mark.parametrize("mpi", MPIS)
def test_mpi_abort_fails_with_its_ranks_words(project, mpi):
    run = RankedSuite(project, "command", mpi).run(
        {"a": f"rank1 note-stderr no more; rank1 mpi abort; {WELL}"}, grace=SHORT_GRACE
    )
    assert (run.status, run["a"]["outcome"] in ("failed", "crashed")) == (1, True)
    assert b"[rank 1]\n" in run.log("a")
    assert b"no more" in run.log("a")


def test_tests_share_a_launch(batched):
    run = batched.run({f"t{n}": f"rank0 note-pid; {WELL}" for n in range(30)}, "-j1")
    assert list(run.outcomes.values()) == ["passed"] * 30
    assert len(set(batched.project.notes())) == 1


def test_a_test_is_skipped_only_if_every_rank_skips(batched):
    run = batched.run(
        {"all": "skip none wanted", "one": "rank1 skip idle; sleep 1", "next": WELL}, grace=SHORT_GRACE
    )
    assert run.outcomes == {"all": "skipped", "one": "passed", "next": "passed"}


def test_the_same_failure_is_told_once(batched):
    batched.ranks = 3
    message = batched.run({"a": "fail everywhere"})["a"]["message"]
    assert message.startswith("ranks 0-2: ")
    assert "\nrank" not in message


def test_a_rank_without_a_printer_fails_as_soon(project):
    tests = {"a": f"{WELL}; rank1 fail quietly; rank0 mpi wait", "b": WELL}
    run = RankedSuite(project, "gtest", "mpich").run(
        tests, main="mpi init; rank1 no-printer", grace=SHORT_GRACE
    )
    assert run.outcomes == {"a": "failed", "b": "passed"}


def test_a_python_rank_fails_before_its_teardown_and_its_peer_shows_its_stack(project):
    use_mpi(project, "openmpi")
    project.write(
        "test_s.py",
        """
        import pytest
        from mpi4py import MPI
        @pytest.fixture
        def world():
            yield MPI.COMM_WORLD
            MPI.COMM_WORLD.Barrier()
        def test_a(world):
            assert world.rank == 0
            world.recv(source=1)
        """,
    )
    for grace in project.growing_times(1):  # for the peer to reach its last line, and then to print its stack
        run = project.run("--ranks", 2, "--launcher", "openmpi", "--grace", grace)
        peer_log = Path(run["a"]["ranks"][1]["log"]).read_text()
        if "line 9" in peer_log:
            break
    assert run["a"]["message"].startswith("rank 1: assert 1 == 0")
    assert 'test_s.py", line 9 in test_a' in peer_log


def test_a_crash_at_one_ranks_exit_is_the_suites(project):
    project.gtest({"S.a": "", "exit": "if-flag segv", "S.b": "rank1 set-flag"}, "scripted_mpich")
    run = project.run("scripted", "--ranks", 2, "-j1", "--grace", 120)
    assert run.outcomes == {"a": "passed", "b": "passed", "scripted": "error"}
    assert run["scripted"]["message"].startswith("rank 1: the program was killed by SIGSEGV")


def test_a_finding_names_its_ranks(every_kind):
    every_kind.project.add_gpu()
    tests = {
        "clean": "launch use",
        "one": "launch use; rank1 launch memcheck-oob",
        "both": "launch memcheck-oob",
    }
    run = every_kind.run(tests, "--tools", "memcheck", "--share-gpus")
    assert (run.status, run.outcomes) == (1, {"clean": "passed", "one": "findings", "both": "findings"})
    assert [[f["ranks"] for f in run[name]["findings"]] for name in ("one", "both")] == [[[1]], [[0, 1]]]
    assert "rank 1, kernel " in run.stdout


def test_every_ranks_tool_must_prove_its_part(project):
    project.add_gpu()
    tests = {"a": "launch use; rank1 launch count-only"}
    run = RankedSuite(project, "gtest", "mpich").run(tests, "--tools", "memcheck", "--share-gpus")
    assert run["a"]["outcome"] == "error"
    assert "in rank 1, memcheck counted 1 error" in run["a"]["message"]


def test_valgrind_runs_inside_the_launcher(project):
    project.gtest({"S.a": "rank1 overrun"})
    run = project.run("scripted", "--ranks", 2, "--launcher", "mpich", "--tools", "valgrind")
    assert [(f["kind"], f["ranks"]) for f in run["a"]["findings"]] == [("invalid-write", [1])]


def test_a_ranks_flood_is_bounded(project):
    run = RankedSuite(project, "gtest", "mpich").run({"a": "rank1 flood 40"})
    log = Path(run["a"]["ranks"][1]["log"]).read_bytes()
    assert (len(log) < 3 << 20, b"the head" in log, b"the tail" in log) == (True, True, True)


@pytest.mark.parametrize("mpi", MPIS)
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_rank_outlives_the_runner(project, mpi, how):
    arguments = RankedSuite(project, "gtest", mpi).write({"a": "ignore-term; daemon; note began; sleep 600"})
    process = project.start("run", *arguments, "--ranks", 2, "--grace", 1)
    wait_until(lambda: len(project.notes()) == 2)
    wait_until(lambda: any('"started"' in path.read_text() for path in project.folder.rglob("journal.jsonl")))
    process.send_signal(how)
    run = project.finish(process)
    wait_until(lambda: project.processes() == [])
    if how == signal.SIGINT:
        assert (run.status, run["a"]["message"]) == (130, "was running when the run was stopped")
