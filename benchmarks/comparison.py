"""The comparison beside torch's and Triton's: comparison.py TRITON_TESTING_PY [host|gpu|decorator ...]

The argument is the path of `triton_kernels/testing.py` in a checkout of Triton. `gpu` and `decorator` need
an NVIDIA GPU, and run by default if there is one.
"""

import importlib
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measure import PYTEST, ROOT, TESTBAY, Table, measure

DECORATED = """
import pytest, torch
from {module} import compute_sanitizer

@pytest.fixture
def request_fixture(request): return request

@pytest.mark.parametrize("n", range({cases}))
@compute_sanitizer()
def test_sum(n, request_fixture):
    assert torch.ones(n + 1, device="cuda").sum().item() == n + 1
"""
CASES, SAMPLED_CASES = 50, 3


class Bench:
    def __init__(self, original: Path, folder: Path) -> None:
        # The one thing that the file imports from its package.
        numerics = (
            "MAX_FINITE_FLOAT8E4B8, MAX_FINITE_FLOAT8E4NV, MAX_FINITE_FLOAT8E5 = 240.0, 448.0, 57344.0\n"
        )
        (folder / "triton_kernels").mkdir()
        (folder / "triton_kernels/numerics.py").write_text(numerics)
        (folder / "triton_kernels/testing.py").symlink_to(original.resolve())
        os.environ.setdefault(
            "TESTBAY_COMPARE_LIBRARY", str(Path(TESTBAY).parent / "compare/libtestbay_compare.so")
        )
        sys.path[:0] = [str(folder), str(ROOT / "python")]
        self.torch, self.theirs, self.ours = map(
            importlib.import_module, ("torch", "triton_kernels.testing", "testbay.testing")
        )
        self.folder = folder
        self.table = Table()

    def time(self, work: Callable[[], object], runs: int) -> float:
        samples = []
        for _ in range(runs + 1):
            start = time.perf_counter()
            work()
            if self.torch.cuda.is_initialized():
                self.torch.cuda.synchronize()
            samples.append(time.perf_counter() - start)
        return statistics.median(samples[1:])

    def pair(self, count: int, name: str, device: str) -> tuple[Any, Any]:
        """Most are equal and some are a step apart, as a right kernel's results are."""
        reference = self.torch.randn(count, device=device)
        dtype = getattr(self.torch, name)
        return reference.to(dtype), (reference * (1 + self.torch.finfo(dtype).eps / 8)).to(dtype)

    def race(
        self, reference: Any, actual: Any, runs: int, targets: tuple[float, float]
    ) -> tuple[float, float]:
        """Returns our times, under Triton's rule and under torch's."""
        what = f"{reference.numel():,} {reference.dtype} on {reference.device}"
        contests: dict[str, list[Any]] = {
            "Triton's": [
                lambda m=m: m.assert_close(reference, actual, verbose=False) for m in (self.theirs, self.ours)
            ],
            "torch's": [
                lambda: self.torch.testing.assert_close(actual, reference),
                lambda: self.ours.assert_allclose(reference, actual),
            ],
        }
        times = []
        for (peer, contenders), target in zip(contests.items(), targets):
            theirs, ours = (self.time(work, runs) for work in contenders)
            print(f"{what}: {peer} {theirs * 1e3:.3f} ms, testbay {ours * 1e3:.3f} ms")
            self.table.at_least(f"times as fast as {peer}", theirs / ours, target)
            times.append(ours)
        return times[0], times[1]

    def host(self) -> None:
        for name in ("bfloat16", "float32"):
            self.race(*self.pair(2**26, name, "cpu"), 3, (8, 8))

    def gpu(self) -> None:
        reference, actual = self.pair(2**28, "bfloat16", "cuda")
        free = self.torch.cuda.mem_get_info()[0]
        self.ours.assert_close(reference, actual, verbose=False)
        self.ours.assert_allclose(reference, actual)
        self.table.at_most("extra GPU memory, MiB", (free - self.torch.cuda.mem_get_info()[0]) / 2**20, 4)
        for name in ("bfloat16", "float32"):
            self.race(*self.pair(4096, name, "cuda"), 200, (2, 2))
            self.bandwidth(*self.pair(2**28, name, "cuda"))

    def bandwidth(self, reference: Any, actual: Any) -> None:
        relative, close = self.race(reference, actual, 20, (10, 5))
        copy = self.time(lambda: actual.copy_(reference), 20)  # moves two tensors' worth
        self.table.at_least("share of a copy's bandwidth, reading three tensors", 1.5 * copy / relative, 0.7)
        self.table.at_least("share of a copy's bandwidth, reading two tensors", copy / close, 0.7)

    def decorator(self) -> None:
        def run(module: str, cases: int) -> float:
            (self.folder / "test_cases.py").write_text(DECORATED.format(module=module, cases=cases))
            return measure(
                PYTEST, self.folder, env={"PYTHONPATH": str(ROOT / "python"), "TESTBAY": TESTBAY}
            ).seconds

        run("triton_kernels.testing", 1)  # so that neither of the next two reads its files from the disk
        one, several = (run("triton_kernels.testing", cases) for cases in (1, 1 + SAMPLED_CASES))
        self.table.seconds("1 decorated case, Triton's", one)
        self.table.seconds(f"{1 + SAMPLED_CASES} decorated cases, Triton's", several)
        theirs = one + (several - one) / SAMPLED_CASES * (CASES - 1)
        self.table.seconds(f"{CASES} decorated cases, Triton's (from a sample of {SAMPLED_CASES})", theirs)
        ours = self.table.seconds(f"{CASES} decorated cases, testbay's", run("testbay.testing", CASES))
        self.table.at_least("times as fast", theirs / ours, 15)


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(sys.argv[1]), Path(folder))
        for name in sys.argv[2:] or [
            "host",
            *(["gpu", "decorator"] if bench.torch.cuda.is_available() else []),
        ]:
            getattr(bench, name)()
    return bench.table.missed


if __name__ == "__main__":
    sys.exit(main())
