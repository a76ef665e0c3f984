"""One assertion for each rule. An infinity always matches only itself, and shapes must be equal."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from typing import Any

from ._library import Result, Rule, check, round_to
from ._views import View, is_array, of_number, view_of

__tracebackhide__ = True

LARGEST_FINITE = {
    "float8_e5m2": 57344.0,
    "float8_e5m2fnuz": 57344.0,
    "float8_e4m3fn": 448.0,
    "float8_e4m3fnuz": 240.0,
}


class WeakToleranceWarning(UserWarning):
    """The tolerance is so loose that an array of zeros would have passed too."""


def _compare(
    reference: Any,
    actual: Any,
    rule: Rule,
    tolerances: tuple[float | None, float | None],
    equal_nan: bool,
    allowed_mismatches: int = 0,
    view: Callable[[Any, Any], View] = lambda value, _other: view_of(value),
) -> Result:
    """For numpy's masked arrays, the masks must be equal and the masked elements are not compared."""
    ma, remark = sys.modules.get("numpy.ma"), ""
    if ma and (ma.is_masked(reference) or ma.is_masked(actual)):
        masks = [
            ma.getmaskarray(value)
            if ma.isMaskedArray(value)
            else ma.make_mask_none(getattr(value, "shape", ()))
            for value in (reference, actual)
        ]
        of_masks = check(view_of(masks[0]), view_of(masks[1]), Rule.EXACT)
        if not of_masks.passed:
            return of_masks._replace(text=f"the masks differ: {of_masks.text}")
        reference, actual = reference.compressed(), actual.compressed()
        remark = "of the elements that are not masked, counted in order: "
    views = view(reference, actual), view(actual, reference)
    result = check(*views, rule, tolerances, equal_nan, allowed_mismatches)
    return result._replace(text=remark + result.text) if result.text else result


def _raise_or_warn(result: Result, description: str = "") -> None:
    if not result.passed:
        raise AssertionError(description + result.text)
    if result.text:
        warnings.warn(description + result.text, WeakToleranceWarning, stacklevel=3)


def assert_close(
    ref: Any,
    tri: Any,
    maxtol: float | None = None,
    rmstol: float | None = None,
    description: str = "--",
    verbose: bool = True,
    *,
    equal_nan: bool = False,
    allowed_mismatches: int = 0,
) -> None:
    """Triton's rule, for each element's error relative to the larger of |ref| and the RMS of ref.

    If `tri` has a one-byte type, `ref` is first rounded to it. If both have that type, they must be equal.
    """
    maxtol, rmstol = 2e-2 if maxtol is None else maxtol, 4e-3 if rmstol is None else rmstol
    result = _compare(ref, tri, Rule.RELATIVE, (maxtol, rmstol), equal_nan, allowed_mismatches)
    if verbose:
        print(
            f"{description} relative error: at most {result.max_error:.6g} (maxtol {maxtol}),",
            f"RMS {result.rms_error:.6g} (rmstol {rmstol})",
        )
    _raise_or_warn(result, "" if description == "--" else f"{description}: ")


def _broadcast_view(value: Any, other: Any) -> View:
    """A view of the value. As in `==`, a plain number takes the other array's shape and precision."""
    is_scalar = getattr(value, "shape", None) == () and type(value).__module__.startswith(
        ("numpy", "ml_dtypes")
    )
    number = value.item() if is_scalar and not hasattr(value, "__len__") else value
    if not isinstance(number, (int, float, complex)):
        return view_of(value)
    view = view_of(other)
    if isinstance(number, complex):
        number = complex(round_to(view.type_code, number.real), round_to(view.type_code, number.imag))
    elif (rounded := round_to(view.type_code, number)) != float(number):
        number = rounded
    return of_number(number, view.shape)


def assert_equal(ref: Any, tri: Any, *, equal_nan: bool = False, allowed_mismatches: int = 0) -> None:
    """Every element is equal. Values that are not arrays are compared with `==`."""
    if is_array(ref) or is_array(tri):
        _raise_or_warn(
            _compare(ref, tri, Rule.EXACT, (None, None), equal_nan, allowed_mismatches, _broadcast_view)
        )
    elif not ref == tri:  # noqa: SIM201 - a class may define == alone
        raise AssertionError(f"the reference is {ref!r}, and the actual {tri!r}")


def assert_allclose(
    reference: Any,
    actual: Any,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    equal_nan: bool = False,
    allowed_mismatches: int = 0,
) -> None:
    """|actual - reference| <= atol + rtol * |reference|. The defaults are torch's for the types."""
    _raise_or_warn(_compare(reference, actual, Rule.CLOSE, (atol, rtol), equal_nan, allowed_mismatches))


def assert_ulps(
    reference: Any, actual: Any, ulps: float, *, equal_nan: bool = False, allowed_mismatches: int = 0
) -> None:
    """At most `ulps` steps apart, in the coarser of the two types."""
    _raise_or_warn(_compare(reference, actual, Rule.ULPS, (ulps, None), equal_nan, allowed_mismatches))


def assert_similar(reference: Any, actual: Any, limit: float = 1e-3, *, equal_nan: bool = False) -> None:
    """DeepGEMM's rule: sum((actual - reference)^2) / sum(actual^2 + reference^2) <= limit."""
    _raise_or_warn(_compare(reference, actual, Rule.SIMILAR, (limit, None), equal_nan))


def compute_actual_scale(x: Any, dtype: Any) -> Any:
    """The scale at which the largest magnitude in `x` is the largest finite number of an fp8 type."""
    return abs(x).max() / LARGEST_FINITE[getattr(dtype, "__name__", str(dtype).removeprefix("torch."))]
