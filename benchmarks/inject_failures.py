"""A pytest plugin: fails the tests in FAIL_TESTS once they have run, and drops those in LEAVE_OUT.

Both variables are JSON lists of node ids.
"""

import json
import os

import pytest

FAIL_TESTS = set(json.loads(os.environ.get("FAIL_TESTS", "[]")))
LEAVE_OUT = set(json.loads(os.environ.get("LEAVE_OUT", "[]")))


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = [item for item in items if item.nodeid not in LEAVE_OUT]


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    if item.nodeid in FAIL_TESTS:
        raise AssertionError("the benchmark has made this test fail")
