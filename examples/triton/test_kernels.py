"""Ordinary pytest tests, which know nothing of testbay."""

import kernels
import pytest
import torch


def check_add(kernel, count):
    x, y = torch.rand(count, device="cuda"), torch.rand(count, device="cuda")
    out = torch.empty_like(x)
    kernel[((count + 127) // 128,)](x, y, out, count, block=128)
    torch.testing.assert_close(out.cpu(), x.cpu() + y.cpu())


@pytest.mark.parametrize("count", [100, 126, 129, 1000, 4097])
def test_add(count):
    check_add(kernels.add, count)


def test_accumulate():
    x, out = torch.ones(32, device="cuda"), torch.ones(32, device="cuda")
    kernels.accumulate[(1,)](x, out, block=32, num_warps=1)
    assert out.tolist() == [2] * 32


def test_add_tail():
    check_add(kernels.add_without_mask, 126)


def test_accumulate_into_new_tensor():
    x, out = torch.ones(32, device="cuda"), torch.empty(32, device="cuda")
    kernels.accumulate[(1,)](x, out, block=32, num_warps=1)
    assert len(out.tolist()) == 32


def test_share():
    out = torch.zeros(128, dtype=torch.int32, device="cuda")
    kernels.share_one_cell[(1,)](out, block=128)
    assert all(0 <= seen < 128 for seen in out.tolist())


def test_meet():
    out = torch.zeros(32, dtype=torch.int32, device="cuda")
    kernels.meet_with_wrong_mask[(1,)](out, block=32, num_warps=1)
    assert out.tolist() == list(range(32))
