"""Under all four tools, each planted fault is blamed on its own test, and no clean test is blamed."""

import importlib.util
import re
import subprocess
from pathlib import Path

import pytest

SUITES = Path(__file__).with_name("suites")
TOOLS = {"memcheck", "racecheck", "synccheck", "initcheck"}
LIMITS = ["--timeout-factor", "1", "--grace", "1"]
# Short for that test only: while its kernel spins, the other workers take seconds to make a context.
CONFIG = '[[override]]\nwhere = "test_outlasts_timeout"\ntimeout = 5'

# By test: the tool that must find it, the kind, and the kernel.
FAULTS = {
    "test_past_the_end": ("memcheck", "invalid-write", "write_at"),
    "test_into_a_neighbour": ("memcheck", "invalid-write", "write_at"),
    "test_misaligned": ("memcheck", "misaligned-read", "read_misaligned"),
    "test_race": ("racecheck", "race", "race"),
    "test_bad_barrier": ("synccheck", "barrier", "bad_barrier"),
    "test_uninitialised_read": ("initcheck", "uninitialized-read", "read_at"),
    "test_device_assert": ("memcheck", "device-assert", "check_negative"),
    "test_never_waits": ("memcheck", "invalid-write", "write_at"),
    "test_never_waits_for_race": ("racecheck", "race", "race"),
}


@pytest.fixture(autouse=True)
def _config(project):
    project.write("testbay.toml", CONFIG)


def marked_line(kernel):
    for path in (SUITES / "kernels.cuh", SUITES / "planted.py"):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if line.endswith(f"fault: {kernel}"):
                return path.name, number
    raise LookupError(kernel)


def check(run, faults):
    assert run.status == 1
    assert run.report["complete"]
    clean = [r for r in run.results if "test_clean" in r["id"]]
    assert len(clean) >= 200 * len(TOOLS)
    assert [(r["id"], r["tool"], r["message"]) for r in clean if r["outcome"] != "passed"] == []

    planted = {(re.split(r"::|\.", r["id"])[-1], r["tool"]): r for r in run.results if r not in clean}
    assert set(planted) == {(test, tool) for test in [*faults, "test_outlasts_timeout"] for tool in TOOLS}
    assert {planted["test_outlasts_timeout", tool]["outcome"] for tool in TOOLS} == {"timeout"}
    for test, (tool, kind, kernel) in faults.items():
        result = planted[test, tool]
        assert result["outcome"] == "findings", test
        found = [(f["kind"], f["kernel"], Path(f["file"] or "").name, f["line"]) for f in result["findings"]]
        assert found == [(kind, kernel, *marked_line(kernel))], test


def needs_modules(*names):
    if missing := [name for name in names if importlib.util.find_spec(name) is None]:
        pytest.skip(f"needs the GPU libraries {', '.join(missing)}")


def test_pytest(project):
    needs_modules("torch", "triton", "cupy")
    run = project.run(SUITES / "planted.py", "--tools", "all", "-q", *LIMITS)
    check(run, {**FAULTS, "test_triton_past_the_end": ("memcheck", "invalid-write", "store_block")})
    assert re.search(r"launched from \S*planted\.py:\d+", run.stdout)


def test_googletest(project):
    flags = ["-std=c++17", "-lineinfo", "-arch=native", "-lgtest", "-o", project.folder / "planted_test"]
    subprocess.run(["nvcc", SUITES / "planted_test.cu", *flags], check=True)
    check(project.run("planted_test", "--tools", "all", "-q", *LIMITS), FAULTS)


def test_without_a_tool_a_fault_that_is_never_waited_for_fails_its_own_test(project, gpu):
    needs_modules("torch", "triton", "cupy")
    run = project.run(SUITES / "planted.py", "-j1", "-k", "TestWaiting or TestLast")
    blamed = {name: outcome for name, outcome in run.outcomes.items() if outcome != "passed"}
    assert blamed == {"TestWaiting::test_never_waits": "failed"}
    assert "did not wait for failed with CUDA_ERROR_" in run["TestWaiting::test_never_waits"]["message"]
    assert all(result["devices"] == [gpu["id"]] for result in run.results)


def test_a_race_in_a_suites_set_up(project):
    source = f"""
        #include <gtest/gtest.h>
        #include "{SUITES / "kernels.cuh"}"
        int* data() {{ int* p; cudaMalloc(&p, 512); return p; }}
        struct S : testing::Test {{ static void SetUpTestSuite() {{ race<<<1, 128>>>(data(), 127); }} }};
        TEST_F(S, a) {{ fill<<<1, 128>>>(data(), 1); }}
        TEST_F(S, b) {{}}
        """
    flags = ["-std=c++17", "-lineinfo", "-arch=native", "-lgtest_main", "-lgtest", "-o", project.folder / "s"]
    subprocess.run(["nvcc", project.write("s.cu", source), *flags], check=True)
    assert project.run("s", "--tools", "racecheck").outcomes == {
        "a": "passed",
        "b": "passed",
        "s": "findings",
    }
