"""The comparison's kernels."""

import importlib
import os

import pytest
from support import ROOT


@pytest.fixture
def modules(gpu):
    needed = [pytest.importorskip(name, reason=f"needs the GPU library {name}") for name in ("torch", "cupy")]
    return *needed, importlib.import_module("tensor_cases"), importlib.import_module("testbay.testing")


def test_the_gpu_agrees_with_the_model_and_the_host(modules):
    torch, _, cases, _ = modules

    def move(array):
        """Copies the memory under it as it is."""
        owner = array
        while owner.base is not None:
            owner = owner.base
        copy = torch.frombuffer(bytearray(owner.tobytes(order="A")), dtype=torch.uint8).cuda()
        view = cases.view_of(array)
        return view._replace(address=copy.data_ptr() + view.address - owner.ctypes.data, memory=1, owner=copy)

    assert cases.disagreements(range(600), move)[0] == []
    assert [
        seed
        for seed in range(600)
        if cases.make_case(seed).check(move).passed != cases.make_case(seed).check().passed
    ] == []


def test_it_waits_for_the_current_stream(modules):
    torch, _, _, testing = modules
    ones, late = torch.ones(2**20, device="cuda"), torch.zeros(2**20, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        testing.assert_equal(ones, late.add_(1))


def test_each_librarys_arrays(modules):
    torch, cupy, _, testing = modules
    jnp = pytest.importorskip("jax.numpy", reason="needs the GPU library jax")
    values = torch.arange(12.0, device="cuda").reshape(3, 4)
    for other in (
        cupy.arange(12).reshape(3, 4),
        jnp.arange(12, dtype=jnp.bfloat16).reshape(3, 4),
        values.cpu(),
    ):
        testing.assert_equal(values, other)
        with pytest.raises(AssertionError, match="12 of 12"):
            testing.assert_equal(values + 1, other)


def test_more_elements_than_32_bits_can_count(modules):
    torch, _, _, testing = modules
    reference, actual = (torch.zeros(2**31 + 9, device="cuda", dtype=torch.bfloat16) for _ in range(2))
    actual[-2] = 1
    with pytest.raises(AssertionError, match=rf"\[{2**31 + 7}\]"):
        testing.assert_allclose(reference, actual)


def test_the_kernels_are_clean(modules, project):
    project.write(
        "test_kernels.py",
        """
        import pytest, torch
        from testbay import testing
        @pytest.mark.parametrize("step", [1, 3])
        @pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
        def test_rules(dtype, step):
            x, y = (torch.ones(70_003, device="cuda", dtype=dtype)[::step] for _ in range(2))
            testing.assert_close(x, y), testing.assert_equal(x, y)
            testing.assert_similar(x, y), testing.assert_ulps(x, y, 0)
        """,
    )
    env = {
        "PYTHONPATH": str(ROOT / "python"),
        "TESTBAY_COMPARE_LIBRARY": os.environ["TESTBAY_COMPARE_LIBRARY"],
    }
    run = project.run("--tools", "all", env=env)
    assert (run.status, len(run.results)) == (0, 24)
