"""Two ranks on one GPU, under the real compute-sanitizer and a real MPI."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support import ROOT


def test_a_fault_in_one_rank_is_named_with_its_rank_kernel_and_line(project):
    if not shutil.which("mpicxx"):
        pytest.skip("needs an MPI beside the GPU")
    shutil.copytree(ROOT / "examples/mpi", project.folder, dirs_exist_ok=True)
    for arguments in (
        ["-B", "build", "-DWITH_CUDA=ON", "-DCMAKE_CUDA_ARCHITECTURES=all-major"],
        ["--build", "build"],
    ):
        subprocess.run(["cmake", *arguments], cwd=project.folder, check=True)
    run = project.run("--tools", "memcheck")
    assert (run.status, run.outcomes) == (1, {"Halo.EvenSplit": "passed", "Halo.UnevenSplit": "findings"})
    (finding,) = run["Halo.UnevenSplit"]["findings"]
    assert (finding["ranks"], finding["kernel"], Path(finding["file"]).name) == (
        [1],
        "smooth_kernel",
        "smooth.cu",
    )
    assert finding["source"].endswith("the planted fault")

    command = project.testbay("show", "UnevenSplit", "--command").stdout
    by_hand = subprocess.run(
        ["sh", "-c", command], env=project.env, capture_output=True, text=True, timeout=120
    )
    assert (by_hand.returncode, f"smooth.cu:{finding['line']}" in by_hand.stdout) == (1, True)
