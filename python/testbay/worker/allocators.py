"""What the GPU allocators of the tests' libraries hold. Never imports one, nor starts it."""

from __future__ import annotations

import contextlib
import gc
import sys

# A smaller cache is not worth the time that it takes to fill it again.
KEPT_BYTES = 256 << 20


def _settle_torch() -> tuple[int, int] | None:
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if cuda is None or not cuda.is_initialized():
        return None
    devices = range(cuda.device_count())

    def most(figure: str) -> int:
        stats = (cuda.memory_stats_as_nested_dict(device) for device in devices)
        return int(max(s["reserved_bytes"]["all"][figure] if s else 0 for s in stats))

    peak = most("peak")
    if peak <= KEPT_BYTES:
        return peak, peak
    cuda.empty_cache()
    for device in devices:
        cuda.reset_peak_memory_stats(device)
    return most("current"), peak


def _settle_cupy() -> tuple[int, int] | None:
    cupy = sys.modules.get("cupy")
    if cupy is None:
        return None
    pool = cupy.get_default_memory_pool()
    peak = pool.total_bytes()
    if peak > KEPT_BYTES:
        pool.free_all_blocks()
    return pool.total_bytes(), peak


class Allocators:
    def __init__(self) -> None:
        self._held = 0

    def settle(self, has_cuda: bool) -> tuple[int, int] | None:
        """Gives large caches back, so that other workers can have the memory and each test is measured alone.

        Returns the bytes held now and at most since the last call, on the fullest device.
        """
        figures = self._settle_all(has_cuda)
        if figures and figures[0] > self._held + KEPT_BYTES:
            gc.collect()  # the frames of a failed test keep its tensors in cycles
            figures = (self._settle_all(has_cuda) or figures)[0], figures[1]
        self._held = figures[0] if figures else 0
        return figures

    @staticmethod
    def _settle_all(has_cuda: bool) -> tuple[int, int] | None:
        found = []
        # Asking CuPy's pool would start the driver.
        for settle in (_settle_torch, _settle_cupy) if has_cuda else (_settle_torch,):
            with contextlib.suppress(Exception):  # another version, a mock, or a dead context
                found.append(settle())
        figures = [pair for pair in found if pair]
        return (sum(held for held, _ in figures), sum(peak for _, peak in figures)) if figures else None
