"""Correct tests that a tool's settings or blind spots would fail, and one fault that must still be found."""

import pytest
import torch
import triton
import triton.language as tl


def ones(*shape):
    return torch.ones(*shape, device="cuda", dtype=torch.float16)


def send_sum(tensors, sums):
    sums.put(tensors.get().sum().item())


@triton.jit
def fill_through_tensor_map(out):
    tl.make_tensor_descriptor(out, [64, 64], [64, 1], [64, 64]).store(
        [0, 0], tl.full((64, 64), 1, tl.float16)
    )


def test_graph():
    values, graph = ones(8), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        doubled = values * 2
    graph.replay()
    assert doubled.sum().item() == 16


def test_statistics():
    values = ones(1024)
    assert torch.cuda.max_memory_allocated() >= values.nbytes


def test_sharing():
    context = torch.multiprocessing.get_context("spawn")
    tensors, sums, values = context.SimpleQueue(), context.Queue(), ones(8)
    tensors.put(values)
    child = context.Process(target=send_sum, args=(tensors, sums), daemon=True)
    child.start()
    assert sums.get(timeout=120) == 8
    child.join()


@pytest.mark.parametrize("depth", [64, 2048])
def test_matmul(depth):
    assert (ones(64, depth) @ ones(depth, 64) == depth).all()


def test_beside_a_matmul():
    both = torch.empty(64, 128, device="cuda", dtype=torch.float16)
    torch.mm(ones(64, 64), ones(64, 64), out=both[:, :64])
    both[:, 64:].isnan().any().item()


def test_tensor_map():
    triton.set_allocator(lambda size, *_: torch.zeros(size, device="cuda", dtype=torch.int8))
    out = torch.empty(64, 64, device="cuda", dtype=torch.float16)
    fill_through_tensor_map[(1,)](out)
    assert (out == 1).all()


def test_profiler():
    with torch.profiler.profile() as profile:
        ones(8).sum().item()
    assert any(event.device_type.name == "CUDA" for event in profile.events())
