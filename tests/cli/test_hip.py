"""A Python worker and the HIP runtime, which is fake."""

import pytest

HEAD = 'import ctypes, os\nhip = ctypes.CDLL("libamdhip64.so.6")\n'
WAITS = "def test_next(): assert hip.hipDeviceSynchronize() == 0\n"


@pytest.fixture(autouse=True)
def _gpu(project):
    project.add_amd_node()


@pytest.mark.parametrize(
    ("device", "aborts", "outcome", "message"),
    [(0, False, "failed", "hipErrorIllegalAddress"), (1, True, "crashed", "SIGABRT")],
)
def test_a_fault_that_a_test_does_not_wait_for_is_its_own(project, device, aborts, outcome, message):
    project.write("test_a.py", f"{HEAD}def test_wild(): hip.fakeWildWrite({device}, {aborts})\n{WAITS}")
    run = project.run("-j1")
    assert run.outcomes == {"wild": outcome, "next": "passed"}
    assert (message in run["wild"]["message"], len(run["next"]["attempts"])) == (True, 1)


@pytest.mark.parametrize(("on_import", "forked"), [("", True), ("hip.hipInit(0)", False)])
def test_a_worker_is_forked_only_until_hip_has_started(project, on_import, forked):
    project.write("test_a.py", f"{HEAD}{on_import}\ndef test_first(): pass\n{WAITS}")
    run = project.run("-j1", "--isolation", "test")
    assert run.status == 0
    assert [attempt["forked"] for attempt in run["next"]["attempts"]] == [forked]
