"""The fixture of the tests that run one input under testbay and under its framework's own runner."""

import pytest
from twins import Twins

pytest.register_assert_rewrite("native")


@pytest.fixture
def twins(tmp_path):
    return Twins(tmp_path)
