"""The verdicts of the comparison, on the host."""

import os
import subprocess
import sys
import warnings

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from support import ROOT
from tensor_cases import SMALL, disagreements
from testbay import testing

RULES = [
    testing.assert_close,
    testing.assert_equal,
    testing.assert_allclose,
    testing.assert_similar,
    lambda x, y: testing.assert_ulps(x, y, 0),
]


def passes(assertion, *args, **kwargs):
    try:
        assertion(*args, **kwargs)
    except AssertionError:
        return False
    return True


def in_python(code, **env):
    paths = os.pathsep.join([str(ROOT / "tests"), str(ROOT / "python")])
    return subprocess.check_output(
        [sys.executable, "-c", code], env={**os.environ, "PYTHONPATH": paths, **env}, text=True
    )


@pytest.mark.parametrize("assertion", RULES)
def test_n1_n2_infinities_and_nans(assertion):
    assert passes(assertion, np.float32([1, np.inf]), np.float32([1, np.inf]))
    assert not passes(assertion, np.float32([1, np.inf]), np.float32([1, -np.inf]))
    assert not passes(assertion, np.float32([np.nan]), np.float32([np.nan]))
    with pytest.raises(AssertionError, match=r"\[1\]  reference 1  actual nan"):
        assertion(np.float32([1, 1]), np.float32([1, np.nan]))


def test_n3_nothing_is_lost_in_a_cast():
    for assertion in RULES:
        assert not passes(assertion, np.complex64([1 + 1j]), np.complex64([1 - 5j]))
        assert not passes(assertion, np.float64([1e300]), np.float64([-1e100]))
    assert not passes(testing.assert_allclose, np.int32([1000]), np.int32([1001]))
    with pytest.raises(AssertionError, match=f"reference {2**64 - 1}  actual {2**64 - 2}  difference 1"):
        testing.assert_equal(np.uint64([2**64 - 1]), np.uint64([2**64 - 2]))
    assert not passes(testing.assert_equal, np.int64([2**53 + 1]), np.float64([2**53]))


@pytest.mark.parametrize("assertion", RULES)
def test_n4_shapes(assertion):
    assert passes(assertion, torch.empty(0, 3), torch.empty(0, 3))
    with pytest.raises(AssertionError, match=r"reference has \(2, 3\), and the actual \(3,\)"):
        assertion(torch.ones(2, 3), torch.ones(3))


def test_n4_a_plain_number_is_one_side_of_assert_equal():
    tenths = torch.full((2, 3), 0.1, dtype=torch.bfloat16)
    for pair in [
        (tenths, 0.1),
        (0.1, tenths),
        (np.arange(1), 0),
        (np.float32(2), np.full(3, 2)),
        ("a", "a"),
        ([1], [1]),
    ]:
        assert passes(testing.assert_equal, *pair)
    for pair in [(tenths, 0.2), (0.5, np.zeros(3, int)), (2**62 + 1, np.int64([2**62])), (1, 2)]:
        assert not passes(testing.assert_equal, *pair)


def test_n5_a_tolerance_that_zeros_satisfy():
    with pytest.warns(testing.WeakToleranceWarning, match="zeros would satisfy"):
        testing.assert_allclose(np.full(9, 4e-6), np.zeros(9), atol=1e-2)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        testing.assert_allclose(np.ones(9), np.ones(9), atol=1e-2)


@pytest.mark.parametrize("name", [*SMALL, "float16", "bfloat16"])
def test_n6_every_code_decodes_as_ml_dtypes_says_and_is_one_step_from_the_next(name):
    size = np.dtype(name).itemsize
    codes = np.arange(16 if "float4" in name else 256**size).astype(f"u{size}").view(name)
    with np.errstate(invalid="ignore"):
        values, singles = codes.astype(np.float64), codes.astype(np.float32)
    testing.assert_equal(values, codes, equal_nan=True)
    testing.assert_equal(singles, codes, equal_nan=True)
    ladder = np.unique(values[np.isfinite(values)]).astype(name)
    testing.assert_ulps(ladder[1:], ladder[:-1], 1)
    with pytest.raises(AssertionError, match=f"^{len(ladder) - 2} of {len(ladder) - 2} "):
        testing.assert_ulps(ladder[2:], ladder[:-2], 1)


def test_packed_fp4():
    packed = torch.tensor([[0x21, 0xF7], [0x00, 0x43]], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    testing.assert_equal(torch.tensor([[0.5, 1, 6, -6], [0, 0, 1.5, 2]]), packed)
    testing.assert_equal(torch.tensor([[0.5, 1, 0, 0], [6, -6, 1.5, 2]]), packed.T)


def test_the_rules_agree_with_a_float64_model():
    wrong, passed = disagreements(range(6000))
    assert (wrong, 1500 < passed < 5000) == ([], True)


def test_so_do_the_loops_for_older_processors():
    code = "from tensor_cases import *; print(disagreements(range(1500))[0])"
    assert in_python(code, TESTBAY_NO_AVX2="1") == "[]\n"


@pytest.mark.parametrize(
    "dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.complex64, torch.int32]
)
@pytest.mark.filterwarnings("ignore::testbay.testing.WeakToleranceWarning")
def test_the_defaults_agree_with_torch(dtype):
    torch.manual_seed(0)
    verdicts = []
    for exponent in torch.linspace(-10, 0, 200):
        expected = torch.randn(5, 9, dtype=torch.float64) * 10
        actual = (expected + 10**exponent * torch.randn(5, 9)).to(dtype)
        verdicts.append(passes(testing.assert_allclose, expected.to(dtype), actual))
        assert verdicts[-1] == passes(torch.testing.assert_close, actual, expected.to(dtype))
    assert set(verdicts) == {True, False}


@pytest.mark.parametrize("memory", ["CUDA", "HIP"])
def test_a_fake_gpu_agrees_with_the_host(memory):
    assert in_python(f"import compare.fake_device as fake; fake.main({memory!r})") == "agreed\n"


def test_more_elements_than_32_bits_can_count():
    rows = np.zeros(2**15 + 2**16 + 1, np.uint8)
    wide = np.lib.stride_tricks.as_strided(rows, (2**15 + 2, 2**16), (1, 1))
    rows[-1] = 1
    with pytest.raises(AssertionError, match=rf"(?s)^1 of {wide.size} .*\[{2**15 + 1}, {2**16 - 1}\]"):
        testing.assert_equal(np.broadcast_to(np.zeros(2**16, np.uint8), wide.shape), wide)


def test_arrays_of_each_library_and_of_odd_kinds():
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    records = np.zeros((2, 3), [("a", "u1"), ("b", "f4")])
    records["b"] = values
    tensor = torch.tensor(values, requires_grad=True)
    for other in (
        jnp.array(values, jnp.bfloat16),
        tensor,
        tensor.to_sparse(),
        values.astype(">f8"),
        records["b"],
    ):
        testing.assert_equal(values, other)
        assert not passes(testing.assert_equal, values + 1, other)
    testing.assert_equal(np.complex64([1 - 2j]), torch.tensor([1 + 2j]).conj())
    with pytest.raises(TypeError, match="type str"):
        testing.assert_equal(values, np.array(["a"]))
    with pytest.raises(ValueError, match="0 or more"):
        testing.assert_allclose(values, values, atol=-1)


def test_no_array_library_is_imported():
    assert (
        in_python("import sys, testbay.testing; print({'torch', 'numpy', 'jax', 'cupy'} & set(sys.modules))")
        == "set()\n"
    )


def test_tritons_helpers(capsys):
    reference = torch.linspace(-500, 500, 999)
    testing.assert_close(reference, reference.clamp(-448, 448).to(torch.float8_e4m3fn), 0, 0, "fp8")
    assert capsys.readouterr().out.startswith("fp8 relative error: at most 0 ")
    assert testing.compute_actual_scale(reference, torch.float8_e4m3fnuz) == torch.tensor(500.0) / 240
