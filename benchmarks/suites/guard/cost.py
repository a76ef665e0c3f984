"""What benchmarks/guard.py times. Each test records its own figure, so that starting torch is left out."""

import os
import subprocess
import time
from pathlib import Path

import pytest
import torch


def seconds_for(work, repeats):
    for _ in range(repeats // 10):
        work()
    torch.cuda.synchronize()
    Path(f"ready-{os.getpid()}").touch()
    while len(list(Path().glob("ready-*"))) < int(os.environ["WORKERS"]):
        time.sleep(0.001)
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def test_matmul(record_property):
    a = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    record_property("figure", seconds_for(lambda: a @ a, 400))


def test_attention(record_property):
    q = torch.randn(4, 32, 4096, 128, device="cuda", dtype=torch.bfloat16)
    record_property(
        "figure", seconds_for(lambda: torch.nn.functional.scaled_dot_product_attention(q, q, q), 200)
    )


def test_elementwise(record_property):
    a = torch.randn(1 << 26, device="cuda")
    record_property("figure", seconds_for(lambda: a + a, 1000))


@pytest.mark.parametrize("worker", range(4))
def test_tiny(record_property, worker):
    a = torch.ones(100, device="cuda")
    record_property("figure", seconds_for(lambda: a + a, 100_000))


def test_live(record_property):
    def used_mib():
        torch.cuda.synchronize()
        query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
        return sum(map(int, subprocess.check_output(query).split()))

    before = used_mib()
    tensors = [torch.empty(100, device="cuda") for _ in range(100_000)]
    record_property("figure", used_mib() - before)
    assert tensors[-1].fill_(1).sum() == 100
