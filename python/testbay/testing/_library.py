"""Calls the comparison library. compare/src/c_interface.cpp defines the functions."""

from __future__ import annotations

import ctypes
import enum
import functools
import math
import os
import sys
from array import array
from typing import NamedTuple

from ._views import View


class Rule(enum.IntEnum):
    CLOSE, EXACT, ULPS, RELATIVE, SIMILAR = range(5)


class Result(NamedTuple):
    passed: bool
    max_error: float
    rms_error: float
    text: str  # the report of a failure, or a warning about a pass


@functools.cache
def _library() -> ctypes.CDLL:
    path = os.environ.get("TESTBAY_COMPARE_LIBRARY") or os.path.join(
        os.path.dirname(__file__), "libtestbay_compare.so"
    )
    if not os.path.exists(path):
        raise ImportError(f"{path} is missing; install testbay with pip, or set TESTBAY_COMPARE_LIBRARY")
    library = ctypes.CDLL(path)
    library.testbay_check.argtypes = [ctypes.c_void_p] * 4
    library.testbay_check.restype = ctypes.c_char_p
    library.testbay_round.argtypes = [ctypes.c_int, ctypes.c_double]
    library.testbay_round.restype = ctypes.c_double
    return library


def round_to(type_code: int, value: float) -> float:
    return float(_library().testbay_round(type_code, value))


def _pack(view: View) -> array[int]:
    return array(
        "q",
        (view.address, view.type_code, view.memory, view.stream, len(view.shape), *view.shape, *view.strides),
    )


def _threads() -> int:
    """The thread count that torch or OMP_NUM_THREADS sets, or 0, which means one for each core."""
    if torch := sys.modules.get("torch"):
        return int(torch.get_num_threads())
    given = os.environ.get("OMP_NUM_THREADS", "")
    return int(given) if given.isdecimal() else 0


def check(
    reference: View,
    actual: View,
    rule: Rule,
    tolerances: tuple[float | None, float | None] = (None, None),
    equal_nan: bool = False,
    allowed_mismatches: int = 0,
) -> Result:
    if allowed_mismatches < 0 or any(value is not None and math.isnan(value) for value in tolerances):
        raise ValueError("a tolerance and the number of allowed mismatches must be 0 or more")
    first, second = (math.nan if value is None else value for value in tolerances)
    figures = array("d", bytes(40))
    parts = (
        _pack(reference),
        _pack(actual),
        array("d", (rule, first, second, equal_nan, allowed_mismatches, _threads())),
    )
    text = _library().testbay_check(*[part.buffer_info()[0] for part in (*parts, figures)]).decode()
    if figures[0] < 0:
        raise ValueError(text) if figures[0] == -1 else RuntimeError(text)
    return Result(figures[0] == 1, figures[3], figures[4], text)
