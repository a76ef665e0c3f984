"""Seeded pairs of tensors that lie on both sides of their tolerances, and a float64 model of the rules."""

import os
from typing import NamedTuple

import ml_dtypes
import numpy as np
from support import BUILD

os.environ.setdefault("TESTBAY_COMPARE_LIBRARY", str(BUILD / "compare" / "libtestbay_compare.so"))

from testbay.testing._library import Rule, check
from testbay.testing._views import view_of

SMALL = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float4_e2m1fn"]
FLOATS = ["float64", "float32", "float16", "bfloat16", *SMALL]
OTHERS = [
    "complex64",
    "complex128",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "bool",
]


class Case(NamedTuple):
    reference: np.ndarray
    actual: np.ndarray
    rule: Rule
    tolerances: tuple
    equal_nan: bool
    allowed: int

    def check(self, move=view_of):
        return check(move(self.reference), move(self.actual), *self[2:])


def scatter(random, array):
    """The same values in another layout."""
    how = random.integers(6)
    if how == 0:
        return np.array(array, order="F")
    if how == 1 and array.ndim:
        return array[..., ::-1].copy()[..., ::-1]
    if how == 2 and array.ndim:
        return np.repeat(array, 2, axis=-1)[..., 1::2]
    return array


def make_case(seed):
    random = np.random.default_rng(seed)
    names = [FLOATS[:4], FLOATS, FLOATS + OTHERS][random.integers(3)]
    types = list(random.choice(names, 2))
    types[1] = types[random.integers(2)]
    shape = [(), (7,), (3000,), (33, 65), (2, 1, 5, 130)][random.integers(5)]
    extreme = (
        {"float64": 1e300, "float32": 1e35, "bfloat16": 1e35}.get(types[0], 2) if types[0] == types[1] else 2
    )
    values = random.normal(size=shape) * random.choice([1, 1, 1, 20, extreme, 1 / extreme, 0])
    values = np.abs(values) if any(name[0] in "ub" and name != "bfloat16" for name in types) else values
    values = values * (1 + 1j) if all(name.startswith("complex") for name in types) else values
    size = 10 ** random.uniform(-8, 0)
    noisy = values * (
        1 + size * random.normal(size=shape) * (random.random(shape) < random.choice([0, 0.002, 1]))
    )
    pair = [np.array(values), np.array(noisy)]
    if set(types) <= set(FLOATS[:-1]) and shape and random.random() < 0.3:
        for array in pair:
            array.flat[3] = random.choice([np.inf, np.inf, -np.inf, np.nan])
    with np.errstate(all="ignore"):
        reference, actual = (scatter(random, array.astype(name)) for array, name in zip(pair, types))
    rule = Rule(random.integers(5))
    first = random.choice([0, 1, 2, 1000]) if rule == Rule.ULPS else size * random.choice([0.1, 3, 30])
    tolerances = (float(first**2 if rule == Rule.SIMILAR else first), size * random.choice([0.01, 3, 30]))
    return Case(reference, actual, rule, tolerances, random.random() < 0.5, int(random.choice([0, 0, 3])))


def precision(dtype):
    try:
        return ml_dtypes.finfo(dtype)
    except ValueError:
        return None


def steps_from_zero(values, info):
    """In long double, whose 64 bits hold a float64's place."""
    size = np.abs(values).astype(np.longdouble)
    exponent = np.where(size > 0, np.maximum(np.frexp(size)[1] - 1, info.minexp), info.minexp)
    return np.sign(values) * (np.ldexp(size, -exponent) + (exponent - info.minexp)) * 2.0**info.nmant


def as_triton_casts(reference, dtype):
    if dtype == np.bool_:
        return np.where(np.isnan(reference), reference, reference != 0)
    info = precision(dtype)
    if info is None:
        return np.trunc(reference.real) + (reference - reference.real if np.iscomplexobj(reference) else 0)
    step = np.ldexp(float(info.eps), np.maximum(np.frexp(reference.real)[1] - 1, info.minexp))
    rounded = np.rint(reference.real / step) * step
    beyond = {"float8_e5m2": np.inf, "float8_e4m3fn": 448, "float4_e2m1fn": 6}.get(dtype.name, np.nan)
    return np.where(np.abs(rounded) > float(info.max), np.sign(rounded) * beyond, rounded)


@np.errstate(all="ignore")
def model(case, slack):
    """Whether the case passes with its tolerances multiplied by `slack`."""
    wide = np.complex128 if "c" in (case.reference.dtype.kind, case.actual.dtype.kind) else np.float64
    x, y = case.reference.astype(wide).ravel(), case.actual.astype(wide).ravel()
    rule, (first, second) = case.rule, (value * slack for value in case.tolerances)
    if rule == Rule.RELATIVE and case.actual.itemsize == 1:
        rule = Rule.EXACT if case.reference.dtype == case.actual.dtype else rule
        x = x if rule == Rule.EXACT else as_triton_casts(x, case.actual.dtype)
    finite = np.isfinite(x) & np.isfinite(y)
    bad = ~finite & ~((x == y) | (case.equal_nan & np.isnan(x) & np.isnan(y)))
    sizes = np.abs(np.where(np.isfinite(x), x, 0)).astype(np.longdouble)
    x, y = np.where(finite, x, 0), np.where(finite, y, 0)
    error, as_a_whole = np.abs(x - y).astype(np.longdouble), True
    if rule == Rule.EXACT:
        bad |= error > 0
    elif rule == Rule.CLOSE:
        bad |= error > first + second * np.abs(x)
    elif rule == Rule.ULPS:
        if infos := [info for info in map(precision, (case.actual.dtype, case.reference.dtype)) if info]:
            info = max(infos, key=lambda info: float(info.eps))
            error = np.maximum(
                *(
                    abs(steps_from_zero(part(x), info) - steps_from_zero(part(y), info))
                    for part in (np.real, np.imag)
                )
            )
        bad |= error > first
    elif rule == Rule.RELATIVE:
        error /= np.maximum(
            np.sqrt(np.mean(sizes**2)) + np.longdouble(1e-30) * (sizes.max() or 1e-30), np.abs(x)
        )
        bad |= error > first
        as_a_whole = np.sqrt(np.mean(np.where(bad, 0, error) ** 2)) <= second
    else:
        as_a_whole = np.sum(error**2) <= first * np.sum(
            np.abs(x).astype(np.longdouble) ** 2 + np.abs(y).astype(np.longdouble) ** 2
        )
    return bool(as_a_whole and bad.sum() <= case.allowed)


def disagreements(seeds, move=view_of):
    """The seeds on which the library is outside what the model allows, and how many of the cases passed."""
    wrong, passes = [], 0
    for seed in seeds:
        case = make_case(seed)
        passed = case.check(move).passed
        passes += passed
        if not model(case, 1 - 1e-5) <= passed <= model(case, 1 + 1e-5):
            wrong.append(seed)
    return wrong, passes
