"""Planted faults, each among clean tests that must not be blamed. The kernels come through CuPy."""

from pathlib import Path

import cupy
import pytest
import torch
import triton
import triton.language as tl

SOURCE = Path(__file__).with_name("kernels.cuh")
KERNELS = cupy.RawModule(code=f'#include "{SOURCE}"', options=("-lineinfo",))


def launch(kernel, threads, pointer, number, wait=True):
    KERNELS.get_function(kernel)((1,), (threads,), (cupy.uint64(pointer), cupy.int32(number)))
    if wait:
        cupy.cuda.runtime.deviceSynchronize()


def zeros(count):
    return torch.zeros(count, dtype=torch.int32, device="cuda")


@triton.jit
def store_block(out, block: tl.constexpr):
    tl.store(out + tl.arange(0, block), 1)  # fault: store_block


class Clean:
    @pytest.mark.parametrize("count", range(1, 21))
    def test_clean(self, count):
        values = zeros(count)
        launch("fill", 128, values.data_ptr(), count)
        assert values.tolist() == list(range(count))


class TestTimeout(Clean):
    def test_outlasts_timeout(self):
        launch("spin", 1, 0, 40)


class TestEnd(Clean):
    def test_past_the_end(self):
        values = cupy.zeros(100, dtype=cupy.int32)
        launch("write_at", 1, values.data.ptr, 100)


class TestNeighbour(Clean):
    def test_into_a_neighbour(self):
        first, _second = zeros(128), zeros(128)
        launch("write_at", 1, first.data_ptr(), 128)


class TestTriton(Clean):
    def test_triton_past_the_end(self):
        store_block[(1,)](zeros(126), block=128)


class TestAlignment(Clean):
    def test_misaligned(self):
        values = zeros(8)
        launch("read_misaligned", 1, values.data_ptr(), 1)


class TestRace(Clean):
    def test_race(self):
        values = zeros(128)
        launch("race", 128, values.data_ptr(), 127)


class TestBarrier(Clean):
    def test_bad_barrier(self):
        values = zeros(32)
        launch("bad_barrier", 32, values.data_ptr(), 17)


class TestInitialisation(Clean):
    def test_uninitialised_read(self):
        values = torch.empty(8, dtype=torch.int32, device="cuda")
        launch("read_at", 1, values.data_ptr(), 3)


class TestAssert(Clean):
    def test_device_assert(self):
        launch("check_negative", 1, 0, 1)


class TestWaiting(Clean):
    def test_never_waits(self):
        type(self).kept = zeros(100)  # freeing it would wait
        launch("write_at", 1, self.kept.data_ptr(), 1 << 30, wait=False)

    def test_never_waits_for_race(self):
        type(self).kept = zeros(128)
        launch("race", 128, self.kept.data_ptr(), 127, wait=False)


class TestLast(Clean):
    pass
