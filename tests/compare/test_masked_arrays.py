"""Arrays that are more than the numbers in their memory."""

import numpy as np
import pytest
import torch
from testbay import testing

masked = np.ma.array


@pytest.fixture(
    params=[
        testing.assert_equal,
        testing.assert_allclose,
        testing.assert_close,
        testing.assert_similar,
        lambda reference, actual: testing.assert_ulps(reference, actual, 1),
    ]
)
def assertion(request):
    return request.param


@pytest.mark.parametrize(
    "pair",
    [
        (np.array([1.0, 2.0]), masked([1.0, 2.0], mask=True)),
        (torch.tensor([1.0, 2.0]), masked([1.0, 2.0], mask=[0, 1])),
        (masked([1.0, 1.0], mask=[0, 1]), masked([1.0, 1.0], mask=[1, 0])),
        (0.0, np.ma.masked),
    ],
)
def test_masks_that_differ_fail(assertion, pair):
    for reference, actual in (pair, pair[::-1]):
        with pytest.raises(AssertionError, match="the masks differ"):
            assertion(reference, actual)


def test_only_what_is_not_masked_counts(assertion):
    assertion(masked([1.0, 5.0], mask=[0, 1]), masked([1.0, np.nan], mask=[0, 1]))
    assertion(np.array([1.0, 5.0]), masked([1.0, 5.0], mask=False))
    with pytest.raises(AssertionError, match="not masked"):  # hidden giants would swamp a relative error
        assertion(masked([1.0, 1e9], mask=[0, 1]), masked([2.0, 1e9], mask=[0, 1]))


def test_subclasses_are_refused_if_their_numbers_are_not_all(tmp_path):
    class WithUnit(np.ndarray):
        def __eq__(self, other):
            return (self.unit == other.unit) & super().__eq__(other)

    metres, miles = np.ones(2).view(WithUnit), np.ones(2).view(WithUnit)
    metres.unit, miles.unit = "m", "mi"
    with pytest.warns(UserWarning, match="prototype"):
        wrapper = torch.masked.masked_tensor(torch.ones(2), torch.tensor([True, False]))
    for reference, actual in [(metres, miles), (masked(metres), masked(miles)), (torch.ones(2), wrapper)]:
        with pytest.raises(TypeError, match="pass a plain array"):
            testing.assert_equal(reference, actual)
    testing.assert_equal(np.zeros(2), np.memmap(tmp_path / "file", float, "w+", shape=2))
    testing.assert_equal(np.ones(2), torch.nn.Parameter(torch.ones(2)))
