"""Tests that cannot all share the GPU pass with nothing declared, and history then keeps them apart."""

import subprocess
import sys

import pytest

SUITE = """
    import time, pytest, torch

    @pytest.mark.parametrize("n", range(4))
    def test_large(n):
        held = torch.empty(int(0.3 * {memory}), dtype=torch.uint8, device="cuda")
        time.sleep(1)
        assert held[-1:].fill_(n).item() == n
"""


def test_a_suite_that_runs_out_of_memory_under_xdist(project, gpu):
    pytest.importorskip("torch", reason="needs the GPU library torch")
    project.env["CUDA_VISIBLE_DEVICES"] = gpu["id"]
    for file in range(4):
        project.write(f"test_{file}.py", SUITE.format(memory=gpu["memory"]))
    command = [sys.executable, "-m", "pytest", "-n8", "-q"]
    xdist = subprocess.run(command, cwd=project.folder, env=project.env, capture_output=True, text=True)
    assert "OutOfMemoryError" in xdist.stdout

    first = project.run("-j8")
    assert (first.status, len(first.results)) == (0, 16)
    assert any(len(result["attempts"]) > 1 for result in first.results)

    second = project.run("-j8")
    assert second.status == 0
    assert [len(result["attempts"]) for result in second.results] == [1] * 16
    assert len({result["attempts"][0]["worker"] for result in second.results}) > 1
