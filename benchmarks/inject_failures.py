"""A pytest plugin that fails the share of the tests that FAIL_PERCENT gives, each after its body has run.

A hash of the node id chooses them, so every runner and every worker fails the same tests.
LEAVE_OUT is a JSON list of node ids to deselect.
"""

import hashlib
import json
import os

import pytest

PERCENT = float(os.environ.get("FAIL_PERCENT", "0"))
LEAVE_OUT = set(json.loads(os.environ.get("LEAVE_OUT", "[]")))


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = [item for item in items if item.nodeid not in LEAVE_OUT]


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    digest = hashlib.sha256(item.nodeid.encode()).digest()
    if int.from_bytes(digest[:4], "big") < PERCENT / 100 * 2**32:
        raise AssertionError("the benchmark has made this test fail")
