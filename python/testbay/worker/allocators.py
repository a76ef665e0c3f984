"""Measures and trims the GPU memory caches of torch and CuPy. It never imports or initializes either."""

from __future__ import annotations

import contextlib
import gc
import sys

# A cache up to this size is kept, because filling it again would cost more than freeing it gains.
KEPT_BYTES = 256 << 20


def _trim_torch() -> tuple[int, int] | None:
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if cuda is None or not cuda.is_initialized():
        return None
    devices = range(cuda.device_count())

    def largest(figure: str) -> int:
        stats = (cuda.memory_stats_as_nested_dict(device) for device in devices)
        return int(max(s["reserved_bytes"]["all"][figure] if s else 0 for s in stats))

    peak = largest("peak")
    if peak <= KEPT_BYTES:
        return peak, peak
    cuda.empty_cache()
    for device in devices:
        cuda.reset_peak_memory_stats(device)
    return largest("current"), peak


def _trim_cupy() -> tuple[int, int] | None:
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

    def trim_caches(self, has_cuda: bool) -> tuple[int, int] | None:
        """Frees large caches, so that other workers can have the memory and each test is measured alone.

        Returns the bytes held now, and the peak since the last call, on the fullest device.
        """
        figures = self._trim_all(has_cuda)
        if figures and figures[0] > self._held + KEPT_BYTES:
            gc.collect()  # the frames of a failed test keep its tensors in cycles
            figures = (self._trim_all(has_cuda) or figures)[0], figures[1]
        self._held = figures[0] if figures else 0
        return figures

    @staticmethod
    def _trim_all(has_cuda: bool) -> tuple[int, int] | None:
        found = []
        # CuPy's pool is read only once CUDA is in use, because reading it would start the driver.
        for trim in (_trim_torch, _trim_cupy) if has_cuda else (_trim_torch,):
            with contextlib.suppress(Exception):  # another version, a mock, or a dead context
                found.append(trim())
        figures = [pair for pair in found if pair]
        return (sum(held for held, _ in figures), sum(peak for _, peak in figures)) if figures else None
