"""guard gives each fault its test, kernel, line and allocation, and breaks no correct test."""

import importlib.util
import re
import subprocess
from pathlib import Path

import pytest
from session import Session
from tutorial import follow_tutorial

SUITES = Path(__file__).with_name("suites")
# By test: the kind, the kernel, and the allocation's size.
FAULTS = {
    "write_past_the_end": ("invalid-write", "write_at", 400),
    "read_past_the_end": ("invalid-read", "read_at", 400),
    "wild_index": ("invalid-write", "write_at", 400),
    "before_the_start": ("invalid-write", "write_at", 400),
    "into_the_slack": ("invalid-write", "write_at", 404),
    "after_free": ("invalid-read", "read_at", 400),
    "double_free": ("invalid-free", None, 400),
    "inner_free": ("invalid-free", None, 400),
    "long_copy": ("invalid-copy", None, 400),
    "fresh_memory": ("uninitialized-read", "add_one", 400),
    "stream_ordered": ("invalid-write", "write_at", 400),
    "pitched": ("invalid-write", "write_at", 1536),
}


@pytest.fixture(autouse=True)
def _libraries(gpu):
    for name in ("torch", "triton", "cupy", "jax", "numba"):
        if not importlib.util.find_spec(name):
            pytest.skip(f"needs the GPU library {name}")


def line_of(source, mark):
    return next(n for n, line in enumerate(source.read_text().splitlines(), 1) if line.endswith(mark))


def check_faults(results, source):
    assert len(results) >= 9
    for result in results:
        name = re.split(r"\.|::test_", result["id"])[-1]
        kind, kernel, size = FAULTS[name]
        found = [(f["kind"], f["kernel"], f["allocation"]["size"]) for f in result["findings"]]
        assert found == [(kind, kernel, size)], name
        (finding,) = result["findings"]
        assert kernel is None or finding["line"] == line_of(source, f"fault: {kernel}"), name
        lines = [
            frame["line"] for frame in finding["allocation"]["made_at"] if frame["file"].endswith(source.name)
        ]
        assert lines, name
        assert name in ("stream_ordered", "pitched") or lines[0] == line_of(source, "made: floats"), name


def build(project, *flags):
    flags = ["-std=c++17", "-g", "-lineinfo", "-arch=native", "-lgtest_main", "-lgtest", "-lcuda", *flags]
    subprocess.run(
        ["nvcc", SUITES / "guard_test.cu", *flags, "-o", project.folder / "guard_test"], check=True
    )
    return "guard_test"


def test_cuda_with_the_static_runtime(project):
    run = project.run(build(project), "--tools", "guard")
    assert {r["outcome"] for r in run.results if "Fault." not in r["id"]} == {"passed"}
    check_faults([r for r in run.results if "Fault." in r["id"]], SUITES / "guard_test.cu")


def test_cuda_with_the_shared_runtime_and_a_stream_for_each_thread(project):
    program = build(project, "-cudart=shared", "-default-stream=per-thread")
    run = project.run(program, "--tools", "guard", "--confirm", "none")
    expected = {name: "passed" if "Correct." in name else "findings" for name in run.outcomes}
    assert run.outcomes == {**expected, "Fault.fresh_memory": "failed"}


def test_triton(project):
    source = SUITES / "guard_faults.py"
    check_faults(project.run(source, "--tools", "guard").results, source)


def test_the_frameworks(project):
    run = project.run(SUITES / "guard_correct.py", "--tools", "guard", "--confirm", "none")
    assert run.outcomes == {name: "findings" if "overrun" in name else "passed" for name in run.outcomes}
    assert [r["id"] for r in run.results if r["checked"] != "run"] == []


@pytest.mark.parametrize("tool", ["memcheck", "initcheck"])
def test_graphs_and_jax_are_fully_checked_by_compute_sanitizer(project, tool):
    wanted = "graph or jax" if tool == "memcheck" else "graph"
    run = project.run(SUITES / "guard_correct.py", "--tools", tool, "--confirm", "none", "-k", wanted)
    assert run.outcomes == {name: "findings" if "overrun" in name else "passed" for name in run.outcomes}
    assert {result["checked"] for result in run.results} == {"run"}


def test_debug_stops_cuda_gdb_at_the_faulting_line(project):
    project.run(build(project), "--tools", "guard", "-k", "write_past_the_end or into_the_slack")
    for name in ("write_past_the_end", "into_the_slack"):
        with Session(project, "debug", f"Fault.{name}") as terminal:
            assert "// fault: write_at" in terminal.expect("(cuda-gdb) ")
            terminal.ask("set confirm off", "(cuda-gdb) ")
            terminal.type("quit\n")
            terminal.end()


def test_memcheck_sees_a_far_overrun_and_names_the_allocation(project):
    source = project.write(
        "test_far.py",
        f"""
        import sys, torch
        sys.path.insert(0, {str(SUITES)!r})
        from guard_faults import floats, write_at
        def test_far():
            tensors = [floats(size) for size in (1 << 30, 100, 1 << 30, 1 << 24, 1 << 30)]
            write_at[(1,)](tensors[3], 1 << 29)
        def test_far_from_a_small_one():
            tensors = [floats(size) for size in (1 << 30, 100, 1 << 30)]
            write_at[(1,)](tensors[1], -(1 << 29))
        def test_far_among_the_first():
            tensors = [floats(1 << 29) for _ in range(3)]
            write_at[(1,)](tensors[1], 1 << 29 | 1000)
        def test_slack(): write_at[(1,)](floats(101), 101)
        """,
    )
    run = project.run(source, "--tools", "memcheck")
    assert list(run.outcomes.values()) == ["findings"] * 4
    assert "just past a 404-byte allocation" in run["slack"]["message"]
    assert "allocated at" in run.stdout  # of one test, since all have the same kernel and line


def test_memcheck_sees_a_copy_into_its_padding(project):
    wanted = "long_copy or (Correct and not describes)"  # the driver counts the padding in a size
    run = project.run(build(project), "--tools", "memcheck", "-k", wanted)
    assert run.outcomes == {name: "findings" if "Fault" in name else "passed" for name in run.outcomes}
    assert [finding["kind"] for finding in run["Fault.long_copy"]["findings"]] == ["invalid-copy"]


def test_the_tutorial(project):
    assert follow_tutorial(project, with_gpu=True) > 10
