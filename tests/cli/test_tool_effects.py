"""What a tool changes, or cannot see, never silently decides a verdict."""

import re

import pytest
from testbay.worker.unseen_writes import written_by_matmul

MEMCHECK = ["--tools", "memcheck"]
# As torch behaves without its pool.
TORCH = """
import os, pytest
from fake_gpu import launch
HAS_POOL = "PYTORCH_NO_CUDA_MEMORY_CACHING" not in os.environ
def capture():
    launch("use" if HAS_POOL else "memcheck-capture")
    if not HAS_POOL:
        raise RuntimeError("CUDA error: operation not permitted when stream is capturing")
"""


@pytest.fixture(autouse=True)
def gpu(project):
    return project.add_gpu()


def write(project, *tests):
    project.write("test_a.py", TORCH + "\n".join(tests) + "\n")


def purposes(result):
    return [attempt["purpose"] for attempt in result["attempts"]]


def checked(run):
    return {name: (outcome, run[name]["checked"]) for name, outcome in run.outcomes.items()}


@pytest.mark.parametrize("tool", ["memcheck", "initcheck"])
def test_a_test_that_needs_the_pool_passes_partly_checked_and_no_other_gets_it(project, tool):
    write(
        project,
        "def test_graph(): capture()",
        "def test_statistics(): launch(); assert HAS_POOL",
        "def test_clean(): launch(); assert not HAS_POOL",
    )
    run = project.run("--tools", tool, "-j1", "-v")
    assert run.status == 0
    assert checked(run) == {
        "graph": ("passed", "partly"),
        "statistics": ("passed", "partly"),
        "clean": ("passed", "run"),
    }
    assert purposes(run["graph"]) == ["ordinary", "pooled"]
    assert [a["outcome"] for a in run["statistics"]["attempts"]] == ["failed", "failed", "passed", "passed"]
    assert "memory pools" in run["graph"]["checked_reason"]
    assert "(partly checked: the memory pools were on" in run.stdout
    assert "Partly checked  2 tests that passed" in run.stdout
    assert checked(project.testbay("report")) == checked(run)


def test_the_pool_never_hides_a_finding_or_a_failure(project):
    write(
        project,
        "def test_overruns(): launch('use' if HAS_POOL else 'memcheck-oob'); capture()",
        "def test_overruns_in_the_graph(): capture(); launch('memcheck-oob')",
        "def test_allocates_by_itself(): launch('memcheck-capture')",
        "def test_is_wrong(): capture(); assert 1 == 2",
        "def test_skips(): capture(); pytest.skip()",
    )
    run = project.run(*MEMCHECK, "-j1")
    assert run.outcomes == {
        "overruns": "findings",
        "overruns_in_the_graph": "findings",
        "allocates_by_itself": "findings",
        "is_wrong": "failed",
        "skips": "findings",
    }
    assert "pooled" not in purposes(run["overruns"])
    assert [f["kind"] for f in run["overruns_in_the_graph"]["findings"]] == ["invalid-write"]
    assert "1 == 2" in run["is_wrong"]["message"]


def test_the_pool_never_hides_a_fault_that_kills_the_context(project):
    write(
        project, "from fake_gpu import driver", "def test_a(): launch(); HAS_POOL or driver().fakeWildWrite()"
    )
    run = project.run("--tools", "initcheck")
    assert (run.status, run.outcomes, purposes(run["a"])) == (1, {"a": "failed"}, ["ordinary"])


@pytest.mark.parametrize("failures", ["1", "1, 3, 4"])
def test_a_pass_by_chance_is_not_put_down_to_the_pool(project, failures):
    write(
        project,
        "from scripted import note",
        f"def test_a(): launch(); note('x'); assert len(open('notes.txt').readlines()) not in [{failures}]",
    )
    run = project.run(*MEMCHECK)
    assert run.status == 1
    assert run["a"]["outcome"] in ("flaky", "failed")


def test_pools_can_be_kept_for_one_test(project):
    write(
        project,
        "@pytest.mark.testbay(keep_pools=True)\ndef test_marked(): capture()",
        "def test_named(): capture()",
        "def test_other(): launch(); assert not HAS_POOL",
        "@pytest.mark.testbay(keep_pools=False)\ndef test_never(): launch(); assert not HAS_POOL",
    )
    project.write("testbay.toml", '[[override]]\nwhere = "named"\nkeep_pools = true')
    run = project.run(*MEMCHECK)
    partly, whole = ("passed", "partly"), ("passed", "run")
    assert checked(run) == {"marked": partly, "named": partly, "other": whole, "never": whole}
    assert all(purposes(result) == ["ordinary"] for result in run.results)
    assert checked(project.run(*MEMCHECK, "--keep-pools", "-k", "never or named")) == {
        "never": whole,
        "named": partly,
    }


def test_a_failure_that_only_the_tool_causes_says_so_and_its_advice_works(project):
    write(
        project,
        "@pytest.mark.parametrize('name', ['''{a}'\"*'''])",
        "def test_table(name): launch(); assert 'FAKE_GPU' not in os.environ, 'the profiler has no kernel'",
        "def test_wrong(): launch(); assert False",
        "def test_clean(): launch()",
    )
    run = project.run("--tools", "synccheck", "-j1")
    (table,) = [r for r in run.results if "table" in r["id"]]
    assert (run.status, table["outcome"], purposes(table)) == (1, "failed", ["ordinary", "plain"])
    assert table["message"].startswith("passes without synccheck, and fails under it with no finding\n")
    assert "likely cause: it reads a profiler" in run.stdout
    assert "passes without" not in run["wrong"]["message"]

    project.write("testbay.toml", re.search(r"\[\[override.*\n.*\n.*\n", table["message"])[0])
    again = project.run("--tools", "synccheck", "-j1")
    assert sorted(again.outcomes.values()) == ["failed", "passed", "skipped"]


def test_a_program_is_tried_without_the_tool_too(project):
    project.write("check.sh", '#!/bin/sh\ntest -z "$FAKE_GPU$TESTBAY_TOOL"').chmod(0o755)
    project.write("testbay.toml", '[[suite]]\nname = "s"\ncommand = "./check.sh"')
    (result,) = [r for r in project.run(*MEMCHECK).results if r["attempts"]]
    assert (result["outcome"], purposes(result)) == ("failed", ["ordinary", "plain"])
    assert "passes without memcheck" in result["message"]
    assert "likely cause: it depends on timing" in result["message"]


def test_leaving_kernels_out_is_a_partial_check(project):
    run = project.run(project.gtest({"S.a": "launch use"}), *MEMCHECK, "--tool-arg=--kernel-name=kns=add")
    assert checked(run) == {"a": ("passed", "partly")}


def test_memory_shared_with_another_process_is_a_blind_spot_of_initcheck(project):
    project.write("torch.py", "class UntypedStorage:\n def _share_cuda_(self): return 'handle'")
    write(
        project,
        "import torch",
        "def test_shares():",
        "    assert torch.UntypedStorage()._share_cuda_() == 'handle'",
        "    launch('initcheck-torch', 500)",
        "def test_next(): launch('initcheck-torch')",
        "def test_clean(): launch()",
    )
    run = project.run("--tools", "initcheck", "-j1")
    assert checked(run) == {
        "shares": ("passed", "partly"),
        "next": ("findings", "run"),
        "clean": ("passed", "run"),
    }
    assert "another process's writes" in run["shares"]["checked_reason"]


def test_a_store_through_a_tensor_map_is_one_too(project):
    """The fake cannot be told what was written, as an old release cannot."""
    project.write("torch.py", "class Tensor: pass\nclass cuda:\n class current_stream: cuda_stream = 0")
    project.write(
        "triton.py", "class JITFunction:\n def run(self, ptx): self.asm = {'ptx': ptx}; return self"
    )
    write(
        project,
        "import torch, triton",
        "def use(ptx): triton.JITFunction().run(ptx); launch('initcheck-torch')",
        "def test_stores(): use('cp.async.bulk.tensor.2d.global.shared::cta.bulk_group')",
        "def test_loads(): use('cp.async.bulk.tensor.2d.shared::cluster.global')",
    )
    run = project.run("--tools", "initcheck", "-j1")
    assert checked(run) == {"stores": ("passed", "partly"), "loads": ("findings", "run")}


@pytest.mark.parametrize(
    ("shape", "beta", "ranges"),
    [
        ("R_16F rows=64 cols=3 ld=64", "0", [(0, 384)]),
        ("R_32F rows=2 cols=2 ld=5", "0", [(0, 8), (20, 8)]),
        ("R_8F_E4M3 rows=2 cols=3 ld=4 order=ORDER_ROW", "0", [(0, 3), (4, 3)]),
        ("C_32F rows=1 cols=1 ld=1 batchCount=2 stridedBatchOffset=4", "0", [(0, 8), (32, 8)]),
        ("R_16F rows=64 cols=64 ld=64", "?", []),
        ("R_8I rows=64 cols=64 ld=64 order=ORDER_COL32", "0", []),
    ],
)
def test_only_what_a_matmul_overwrites_counts_as_written(shape, beta, ranges):
    trace = f"C=0X8 Cdesc=[type=R_64F] D=0X100 Ddesc=[type={shape}] beta={beta} outOfPlace=0 stream=0X0"
    assert written_by_matmul(trace) == [(0x100 + offset, size) for offset, size in ranges]


@pytest.mark.parametrize("workers", ["-j1", "-j3"])
def test_a_race_in_the_set_up_of_a_gtest_suite_is_the_suites(project, workers):
    script = {
        "S setup": "launch racecheck-set-up",
        "S.a": "launch use",
        "S.b": "launch use",
        "T.c": "launch use",
    }
    run = project.run(project.gtest(script), "--tools", "racecheck", workers)
    assert run.outcomes == {"a": "passed", "b": "passed", "T.c": "passed", "scripted": "findings"}
    assert {f["kernel"] for f in run["scripted"]["findings"]} == {"reverse_without_barrier"}


def test_a_race_in_a_gtest_test_stays_its_own_and_gets_a_host_stack(project):
    run = project.run(
        project.gtest({"S.a": "launch racecheck-test", "S.b": "launch use"}), "--tools", "racecheck"
    )
    assert run.outcomes == {"a": "findings", "b": "passed"}
    (finding,) = run["a"]["findings"]
    assert finding["count"] == 512
    assert "T_b_Test::TestBody()" in [frame["function"] for frame in finding["host_stack"]]
