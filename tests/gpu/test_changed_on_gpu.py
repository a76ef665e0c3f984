"""--changed spares tests until their launches change, and then finds what a full run would."""

import subprocess

import pytest

KERNELS = """
    import triton, triton.language as tl

    @triton.autotune([triton.Config({"BLOCK": size}) for size in (64, 256)], key=["count"])
    @triton.jit
    def double(data, out, count, BLOCK: tl.constexpr):
        offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + offsets, 2 * tl.load(data + offsets, offsets < count), offsets < count)

    @triton.jit
    def total(data, out):
        tl.store(out, tl.sum(tl.load(data + tl.arange(0, 1024))))
"""
TESTS = """
    import pytest, torch, triton
    from kernels import double, total

    @pytest.mark.parametrize("case", range(2))
    def test_double(case):
        data, out = torch.randn(1001, device="cuda"), torch.empty(1001, device="cuda")
        double[lambda meta: (triton.cdiv(1001, meta["BLOCK"]),)](data, out, 1001)
        torch.testing.assert_close(out, data * 2)
        assert data.pow(2).double().sum() > 0  # their kernels take structs that differ in each run

    def test_total_in_a_graph():
        data, out = torch.ones(1024, device="cuda"), torch.zeros(1, device="cuda")
        graph = torch.cuda.CUDAGraph()
        total[(1,)](data, out)
        with torch.cuda.graph(graph):
            total[(1,)](data, out)
        graph.replay()
        assert (out @ out).item() == 1024**2

    def test_host(): assert torch.ones(2).sum() == 2
"""
STRUCTS = """
    #include <gtest/gtest.h>
    #include <unistd.h>
    struct Empty {};
    struct Padded { int lanes; float* out; bool is_used; };
    __global__ void spread(Padded p, Empty) {
      __shared__ float cells[32];
      cells[threadIdx.x % p.lanes] = threadIdx.x;
      if (p.is_used) p.out[threadIdx.x] = cells[threadIdx.x % p.lanes];
    }
    TEST(S, padded) {
      Padded p;
      for (unsigned i = 0; i < sizeof p; i += 4) ((volatile int*)&p)[i / 4] = getpid();
      p.lanes = atoi(getenv("LANES"));
      p.is_used = true;
      cudaMalloc(&p.out, 128);
      spread<<<1, 32>>>(p, {});
      EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    }
"""


@pytest.mark.parametrize("kernels", ["all", "own"])
def test_triton(project, kernels):
    def ran(status):
        run = project.run(
            "test_k.py", "--tools=all", "--changed", "--kernels", kernels, "--confirm=none", "--debug"
        )
        assert run.status == status
        slow = [r for r in run.results if r["tool"] != "guard" and r["checked"] in ("run", "partly")]
        return {r["id"].partition("::test_")[2] for r in slow}

    pytest.importorskip("triton", reason="needs the GPU library triton")
    project.write("kernels.py", KERNELS)
    project.write("test_k.py", TESTS)
    assert ran(0) == {"double[0]", "double[1]", "total_in_a_graph"}
    listed = project.testbay("kernels").report["kernels"]
    assert {k["name"]: len(k["tests"]) for k in listed if not k["vendor"]} == {"double": 2, "total": 1}
    project.write("kernels.py", "\n    # Every line moves down." + KERNELS)
    assert ran(0) == set()
    project.write("kernels.py", KERNELS.replace("tl.arange(0, 1024)", "tl.arange(0, 2048)"))
    assert ran(1) == {"total_in_a_graph"}


def test_a_structs_members_count_and_its_padding_does_not(project):
    def after(lanes):
        project.env["LANES"] = str(lanes)
        run = project.run("s", "--tools=racecheck", "--changed", "--confirm=none")
        return next((r["outcome"], r["checked"]) for r in run.results if r["tool"] == "racecheck")

    flags = ["-lineinfo", "-arch=native", "-lgtest_main", "-lgtest", "-o", project.folder / "s"]
    subprocess.run(["nvcc", project.write("s.cu", STRUCTS), *flags], check=True)
    assert [after(32), after(32), after(16)] == [
        ("passed", "run"),
        ("passed", "unchanged"),
        ("findings", "run"),
    ]
