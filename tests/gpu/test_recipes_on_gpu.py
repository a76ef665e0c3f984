"""The recipes, suppressions and child processes, with the real compute-sanitizer and the real torch."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support import ROOT

SUITES = Path(__file__).with_name("suites")
RACE = f"""
    import cupy, torch
    KERNELS = cupy.RawModule(code='#include "{SUITES}/kernels.cuh"', options=("-lineinfo",))
    def launch(name):
        out = torch.zeros(128, dtype=torch.int32, device="cuda")
        KERNELS.get_function(name)((1,), (128,), (cupy.uint64(out.data_ptr()), cupy.int32(127)))
        torch.cuda.synchronize()
    def test_clean(): launch("fill")
    def test_race(): launch("race")
"""
FAULTS = f"""
    #include "{SUITES}/kernels.cuh"
    int main(int count, char**) {{
      int* data = nullptr;
      for (int i = 0; count > 1 && i < 200; ++i) cudaSetDevice(99);
      cudaMalloc(&data, 400);
      write_at<<<1, 1>>>(data, 100);
      cudaDeviceSynchronize();
    }}
"""


@pytest.fixture(autouse=True)
def _libraries(gpu):
    for name in ("torch", "cupy"):
        pytest.importorskip(name, reason=f"needs the GPU library {name}")


def test_deepgemm_fails_on_a_race(project):
    project.write("deep_gemm/__init__.py", "")
    project.write("test_kernels.py", RACE)
    run = project.run("--config", ROOT / "recipes/deepgemm.toml", "--tools", "memcheck,racecheck")
    blamed = [
        (r["id"], r["tool"], r["findings"][0]["kernel"]) for r in run.results if r["outcome"] != "passed"
    ]
    assert (run.status, len(run.results), blamed) == (
        1,
        4,
        [("test_kernels.py::test_race", "racecheck", "race")],
    )


def test_smoke_runs_torch(project, gpu):
    project.write(
        "smoke-tests/test_smoke.py",
        """
        import pytest, torch
        @pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
        def test_matmul(dtype):
            x = torch.ones(64, 64, device="cuda", dtype=dtype)
            assert (x @ x).eq(64).all()
        """,
    )
    run = project.run("--config", ROOT / "recipes/pytorch-smoke.toml")
    assert [(r["target"], r["outcome"]) for r in run.results] == [(gpu["arch"], "passed")] * 2


@pytest.fixture(scope="module")
def faults(gpu, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    (folder / "faults.cu").write_text(FAULTS)
    subprocess.run(["nvcc", "-lineinfo", "-arch=native", "faults.cu", "-o", "faults"], cwd=folder, check=True)
    return folder / "faults"


def test_200_suppressed_findings_do_not_hide_a_real_one(project, faults):
    rule = '[[suppress]]\nkind = "api-error"\nlibrary = "faults"\nreason = "it probes for devices"'
    project.write("testbay.toml", f'[[suite]]\nname = "s"\ncommand = ["{faults}", "noisy"]\n{rule}')
    run = project.run("--tools", "memcheck")
    assert [finding["kernel"] for finding in run["s"]["findings"]] == ["write_at"]
    assert run.report["suppressed"][0]["count"] >= 200


def test_a_fault_in_a_child_or_under_the_tests_own_sanitizer_is_a_finding(project, faults):
    project.write(
        "test_children.py",
        f"""
        import subprocess
        def test_child(): subprocess.run(["{faults}"])
        def test_nested(): subprocess.run(["{shutil.which("compute-sanitizer")}", "{faults}"])
        """,
    )
    run = project.run("--tools", "memcheck", "--timeout", "2", "--isolation", "test")
    assert run.outcomes == {"child": "findings", "nested": "findings"}
