"""The examples with ranks, as their comments say to run them."""

import shutil
import subprocess

import pytest
from ranked import use_mpi
from support import ROOT


@pytest.mark.parametrize(("mpi", "ranks"), [("openmpi", 2), ("mpich", 4)])
def test_the_mpi_program_finds_the_launcher_that_fits_it(project, mpi, ranks):
    use_mpi(project, mpi)
    shutil.copytree(ROOT / "examples/mpi", project.folder, dirs_exist_ok=True)
    for arguments in (["-B", "build", f"-DMPI_CXX_COMPILER=mpicxx.{mpi}"], ["--build", "build"]):
        subprocess.run(["cmake", *arguments], cwd=project.folder, check=True)
    run = project.run("--ranks", ranks)
    assert (run.status, [len(result["ranks"]) for result in run.results]) == (0, [ranks, ranks])


def test_under_torchrun_a_rank_that_fails_does_not_leave_its_peer_waiting(project):
    shutil.copytree(ROOT / "examples/distributed", project.folder, dirs_exist_ok=True)
    bad = "def test_bad(device):\n    assert dist.get_rank() == 0\n    dist.barrier()\n"
    project.write("test_collectives.py", project.read("test_collectives.py") + bad)
    run = project.run("--grace", 1, "-j1")
    assert run.outcomes == {
        "all_reduce": "passed",
        "broadcast[0]": "passed",
        "broadcast[1]": "passed",
        "bad": "failed",
    }
    assert run["bad"]["message"].startswith("rank 1: assert 1 == 0")
