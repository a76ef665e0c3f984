"""recipes/rocfft-mpi.toml, with stand-ins for rocFFT's two programs and a real MPI."""

import json

import pytest
from ranked import use_mpi
from support import ROOT

TOKENS = """
#!/bin/sh
printf '%s\\n' "$@" > asked.txt
echo "rocFFT version 1"; echo "Tokens:"; echo "warning: not a token" >&2
cat tokens.txt
"""
WORKER = """
#!/bin/sh
printf '%s|%s|%s|%s\\n' "$TESTBAY_RANK" "$ROCR_VISIBLE_DEVICES" "$2" "$3" >> notes.txt
case "$2" in hangs) exec sleep 600 ;; bad*) exit 1 ;; esac
"""


@pytest.fixture(params=[(mpi, ranks) for mpi in ("openmpi", "mpich") for ranks in (2, 4)], ids=str)
def rocfft(request, project):
    mpi, ranks = request.param
    use_mpi(project, mpi)
    for _ in range(8):
        project.add_amd_node()
    project.write("rocfft-test", TOKENS).chmod(0o755)
    project.write("worker", WORKER).chmod(0o755)

    def run(tokens, *args):
        project.write("tokens.txt", "".join(f"{token}\n" for token in tokens))
        flags = ["--worker", "worker", "--rocffttest", "rocfft-test", "--launcher", mpi, "--nranks", ranks]
        return project.run("--config", ROOT / "recipes/rocfft-mpi.toml", *flags, "--grace", 1, *args)

    run.ranks = ranks
    return run


def test_each_token_runs_once_as_one_argument_and_a_hang_costs_only_itself(rocfft, project):
    odd = ["x" * 1000, "a b; touch pwned $(id) `id` 'q' {test} > out"]
    for limit in project.growing_times(2):  # the recipe has one limit for all its tokens
        run = rocfft(["hangs", *odd, odd[0]], "--timeout", limit, "--gpusperrank", 2)
        if "timeout" not in (run.outcomes[token] for token in odd):
            break
    assert (run.status, run.outcomes) == (1, {"hangs": "timeout", odd[0]: "passed", odd[1]: "passed"})
    assert f"--mp_ranks\n{rocfft.ranks}\n" in project.read("asked.txt")
    assert f"--seed\n{run.report['seed']}\n" in project.read("asked.txt")
    for token in odd:
        calls = sorted(line.split("|") for line in project.notes() if f"|{token}|" in line)
        assert [(int(rank), flag) for rank, _, _, flag in calls] == [
            (n, "--accuracy") for n in range(rocfft.ranks)
        ]
        assert len({gpu for _, mask, _, _ in calls for gpu in json.loads(f"[{mask}]")}) == 2 * rocfft.ranks
    assert not (project.folder / "pwned").exists()


@pytest.mark.parametrize("rocfft", [("mpich", 2)], indirect=True, ids=str)  # the quicker to launch
def test_256_failed_tokens_fail_the_run_and_are_all_listed_at_the_end(rocfft):
    tokens = [f"bad_{n}_" for n in range(256)]
    run = rocfft(tokens, "-j2")
    assert (run.status, set(run.outcomes.values())) == (1, {"failed"})
    assert [token for token in tokens if token not in run.stdout.rpartition("\nFailures\n")[2]] == []


def test_no_tokens_is_no_pass(rocfft):
    assert rocfft([]).status == 5


@pytest.mark.parametrize("rocfft", [("mpich", 2)], indirect=True, ids=str)
def test_accuracy_can_be_turned_off_and_an_unset_variable_is_an_error(rocfft, project):
    assert rocfft(["a"], "--accuracy", "False", "--gpuidvar", "MPI_LOCALRANKID").status == 0
    assert sorted(project.notes()) == ["0|0|a|", "1|1|a|"]
    run = rocfft(["a"], "--gpuidvar", "NO_SUCH_ID")
    assert (run.status, run["a"]["outcome"], "NO_SUCH_ID" in run["a"]["message"]) == (1, "error", True)
