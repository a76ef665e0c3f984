"""Compares tensors, and runs chosen tests under compute-sanitizer. See docs/comparison.md.

It takes torch, numpy, CuPy and JAX arrays without copying them, and imports none of those libraries.
The order is always (reference, actual).
"""

from ._assertions import (
    WeakToleranceWarning,
    assert_allclose,
    assert_close,
    assert_equal,
    assert_similar,
    assert_ulps,
    compute_actual_scale,
)
from ._sanitizer import ComputeSanitizerTool, compute_sanitizer

__all__ = [
    "ComputeSanitizerTool",
    "WeakToleranceWarning",
    "assert_allclose",
    "assert_close",
    "assert_equal",
    "assert_similar",
    "assert_ulps",
    "compute_actual_scale",
    "compute_sanitizer",
]
