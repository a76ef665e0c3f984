"""Ordinary torch.distributed tests, as for `torchrun -m pytest`. They know nothing of testbay."""

import os
from collections.abc import Iterator

import pytest
import torch
import torch.distributed as dist


@pytest.fixture(scope="session")
def device() -> Iterator[torch.device]:
    has_own_gpu = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    dist.init_process_group("nccl" if has_own_gpu else "gloo")
    yield torch.device("cuda", int(os.environ["LOCAL_RANK"])) if has_own_gpu else torch.device("cpu")
    dist.destroy_process_group()


def test_all_reduce(device: torch.device) -> None:
    total = torch.tensor([dist.get_rank() + 1], device=device)
    dist.all_reduce(total)
    assert total.item() == sum(range(dist.get_world_size() + 1))


@pytest.mark.parametrize("source", [0, 1])
def test_broadcast(device: torch.device, source: int) -> None:
    value = torch.tensor([dist.get_rank()], device=device)
    dist.broadcast(value, source)
    assert value.item() == source
