"""What a failed comparison says."""

import re

import numpy as np
import pytest
from testbay import testing


def report(where, assertion=testing.assert_allclose, shape=(64, 128), value=1.5, **options):
    actual = np.ones(shape, np.float32)
    actual[where] = value
    with pytest.raises(AssertionError) as failure:
        assertion(np.ones(shape, np.float32), actual, **options)
    return str(failure.value)


@pytest.mark.parametrize(
    ("where", "down", "across"),
    [
        (np.s_[:, -3:], "all", "125-127 (the last 3)"),
        (np.s_[0, 31::32], "0 (the first)", "31, and again every 32 up to 127"),
        (np.s_[16:32, [3, 4, 9]], "16-31", "3-4, 9"),
    ],
)
def test_the_ranges_along_each_axis(where, down, across):
    assert f"along axis 0: {down}\nalong axis 1: {across}\n" in report(where)


def test_one_tile_is_plain_on_the_map():
    rows = report(np.s_[16:32, 32:49]).splitlines()[-16:]
    assert [row.split()[1] for row in rows] == ["." * 64] * 4 + ["." * 16 + "#" * 8 + "+" + "." * 39] * 4 + [
        "." * 64
    ] * 8


def test_the_worst_come_first_also_from_other_threads():
    text = report(np.s_[[5, 999_999, 70]], shape=1_000_000, value=[2, 9, np.nan])
    assert re.findall(r"^  \[(\d+)\]", text, re.MULTILINE) == ["70", "999999", "5"]
    assert text.startswith("3 of 1000000 elements")
    assert "NaN among them: 0 in the reference, 1 in the actual" in text


@pytest.mark.parametrize(
    ("assertion", "options", "pattern"),
    [
        (testing.assert_allclose, {}, r"with (atol) ([^,]+),"),
        (testing.assert_allclose, {}, r"or with (rtol) (\S+)"),
        (testing.assert_close, {}, r"(maxtol|rmstol) (\S+)"),
        (testing.assert_close, {"maxtol": 1}, r"(maxtol|rmstol) (\S+)"),
        (testing.assert_similar, {"limit": 1e-6}, r"a (limit) of (\S+)"),
    ],
)
def test_the_tolerance_that_it_names_does_pass(assertion, options, pattern):
    enough = {
        name: float(value)
        for name, value in re.findall(pattern, report(np.s_[3], assertion, value=1.2345, **options))
    }
    actual = np.ones((64, 128), np.float32)
    actual[3] = 1.2345
    assertion(np.ones_like(actual), actual, **enough)
    assert report(np.s_[3], assertion, value=1.2345, **{name: value * 0.99 for name, value in enough.items()})
