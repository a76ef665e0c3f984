"""Compares tensors that claim to be on a GPU, with tests/fixtures/fake_kernels.cpp as the driver."""

import ctypes
import shutil

import numpy as np
from support import BUILD
from tensor_cases import Case, Rule, disagreements, view_of
from testbay.testing import _views


def main(memory):
    driver = ctypes.CDLL(
        BUILD / "tests/fake_kernels" / ("libcuda.so.1" if memory == "CUDA" else "libamdhip64.so")
    )

    def move(array):
        view = view_of(array)
        return view._replace(address=view.address | 1 << 62, memory=getattr(_views, memory))

    reference = np.ones((3000, 3000), np.float32)
    actual = np.array(reference, order="F")
    assert Case(reference[:64], reference[:64], Rule.RELATIVE, (0, 0), False, 0).check(move).passed
    if memory == "CUDA" and shutil.which("nvcc"):
        assert (driver.fake_launches(), driver.fake_copies()) == (2, 0)
    actual[1500:, -3:] = 2  # across several chunks
    large = Case(reference, actual, Rule.EXACT, (0, 0), False, 0)
    assert large.check(move) == large.check()
    assert disagreements(range(1500), move)[0] == []
    print("agreed")
