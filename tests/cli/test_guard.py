"""guard's real library, on a stand-in for the driver that has host memory and tells no fault's address."""

import shutil
import subprocess
from pathlib import Path

import pytest
from machine import Suite
from support import BUILD, FIXTURES

GUARD = ("--tools", "guard")
# By case: the kind, the kernel, and words of the message.
FAULTS = {
    "read-past-the-end": ("device-fault", "read", "was given a 400-byte allocation"),
    "wild-index": ("device-fault", "write", "was given a 400-byte allocation"),
    "into-the-slack": ("invalid-write", "write", "just past a 404-byte allocation"),
    "before-the-start": ("invalid-write", "write", "8 bytes before a 400-byte allocation"),
    "before-a-reset": ("invalid-write", "write", "4 bytes before a 400-byte allocation"),
    "after-free": ("device-fault", "read", "a freed 400-byte allocation"),
    "double-free": ("invalid-free", None, "double free of a 400-byte allocation"),
    "inner-free": ("invalid-free", None, "4 bytes after the start of a 400-byte allocation"),
    "long-copy": ("invalid-copy", None, "copy from a 400-byte allocation: it ends 4 bytes too late"),
    "long-fill": ("invalid-copy", None, "fill of a 400-byte allocation: it ends 8 bytes too late"),
    "accumulate": ("uninitialized-read", "add_one", "400-byte allocation was used before it was written"),
    "accumulate-quietly": ("uninitialized-read", "add_one", "was used before it was written"),
    "unwritten-tail": (
        "uninitialized-read",
        "write",
        "16 bytes of a 400-byte allocation were left unwritten",
    ),
}


@pytest.fixture(autouse=True)
def _gpu(project):
    project.add_gpu()


@pytest.fixture
def no_sanitizer(project):
    project.env.update(
        PATH=project.env["PATH"].replace(str(FIXTURES / "bin"), ""), CUDA_HOME=str(project.folder)
    )
    project.write("testbay.toml", '[tool.memcheck]\nprogram = "absent"')


def line_with(text):
    lines = (FIXTURES / "gpu_cases.cpp").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def purposes(result):
    return [attempt["purpose"] for attempt in result["attempts"]]


def check_faults(suite, names):
    tests = {}
    for number, name in enumerate(names):
        tests |= {f"clean{number}": "gpu dirty", f"fault{number}": f"gpu {name}"}
    run = suite.run(tests, *GUARD, "-j2")
    assert run.outcomes == {name: "findings" if "fault" in name else "passed" for name in tests}
    for number, name in enumerate(names):
        kind, kernel, words = FAULTS[name]
        (finding,) = run[f"fault{number}"]["findings"]
        assert (finding["kind"], finding["kernel"], words in finding["message"]) == (kind, kernel, True), name
    return run


@pytest.mark.usefixtures("no_sanitizer")
def test_each_fault_is_blamed_on_its_own_test(gtest):
    run = check_faults(gtest, list(FAULTS))
    made, freed = line_with("where they are made"), line_with("where they are freed")
    assert f"gpu_cases.cpp:{made}, freed at {FIXTURES}/gpu_cases.cpp:{freed}, launched from" in run.stdout
    assert "needs compute-sanitizer" in run.stdout
    assert gtest.project.testbay("report", "--json", "-").stdout.count('"made_at"') >= 10


@pytest.mark.usefixtures("no_sanitizer")
@pytest.mark.parametrize("framework", ["pytest", "functions"])
def test_in_python_the_place_is_a_line_of_python(project, framework):
    run = check_faults(Suite(project, framework), ["into-the-slack", "after-free"])
    places = run["fault0"]["findings"][0]["allocation"]["made_at"]
    assert ("test_fault0", "test_s.py") in [(frame["function"], frame["file"]) for frame in places]


def test_memcheck_adds_the_line_for_that_one_test(gtest):
    run = gtest.run({"a": "gpu clean", "b": "gpu past-the-end"}, *GUARD)
    (finding,) = run["b"]["findings"]
    assert (finding["kind"], finding["kernel"], Path(finding["file"]).name) == (
        "invalid-write",
        "write_past_end",
        "planted.cu",
    )
    assert (finding["line_from"], "(line from memcheck)" in run.stdout) == ("memcheck", True)
    assert len(gtest.project.sanitizer_calls()) == 1


def test_memcheck_sees_a_copy_that_its_padding_lets_through(suite):
    tests = {
        name.replace("-", "_"): f"launch use; gpu {name}" for name in ("clean", "long-copy", "long-fill")
    }
    run = suite.run(tests, "--tools", "memcheck")
    assert run.outcomes == {"clean": "passed", "long_copy": "findings", "long_fill": "findings"}
    (finding,) = run["long_copy"]["findings"]
    assert (finding["kind"], FAULTS["long-copy"][2] in finding["message"]) == ("invalid-copy", True)
    # What goes beyond the padding is left to the driver, whose stand-in allows it.
    run = suite.run(tests, "--tools", "memcheck", "--tool-arg=--padding=4", "--confirm", "none")
    assert run.outcomes == {"clean": "passed", "long_copy": "findings", "long_fill": "passed"}


def test_correct_tests_pass_and_are_fully_checked(suite):
    run = suite.run(
        {name.replace("-", "_"): f"gpu {name}" for name in ("clean", "threads", "stale-pointer-unused")},
        *GUARD,
    )
    assert [(r["outcome"], r["checked"]) for r in run.results] == [("passed", "run")] * 3


def test_memory_is_shared_with_another_process(gtest):
    assert gtest.run({"a": "gpu share"}, *GUARD).outcomes == {"a": "passed"}


@pytest.mark.parametrize("tool", ["guard", "memcheck"])
def test_only_a_frameworks_allocator_may_allocate_in_a_capture(project, tool):
    pool = project.folder / "cupy" / "pool.so"
    pool.parent.mkdir()
    shutil.copy(BUILD / "tests/fake_driver/libgpu_cases.so", pool)
    suite, tests = Suite(project, "functions"), {"a": "launch use; gpu graph"}
    assert suite.run(tests, "--tools", tool, env={"GPU_CASES": str(pool)})["a"]["checked"] == "run"
    assert project.testbay("report").status == 0
    assert suite.run(tests, "--tools", tool, "--confirm", "none").outcomes == {"a": "failed"}


@pytest.mark.parametrize(
    ("case", "args", "env", "reason"),
    [
        ("many", ["--tool-arg=--budget=256KiB"], {}, "6 allocations had only canaries"),
        ("managed", [], {}, "1 allocation of managed memory"),
        ("many", [], {"FAKE_CUDA_NO_MAPPING": "1"}, "10 allocations could not be mapped"),
        ("many", ["--keep-pools"], {}, "the memory pools were on"),
    ],
)
def test_what_cannot_be_guarded_still_runs_and_is_counted(gtest, case, args, env, reason):
    result = gtest.run({"a": f"gpu {case}"}, *GUARD, *args, env=env)["a"]
    assert (result["outcome"], result["checked"], reason in result["checked_reason"]) == (
        "passed",
        "partly",
        True,
    )


def test_beyond_the_budget_canaries_still_catch_a_write(gtest):
    run = gtest.run({"a": "gpu many-then-overrun"}, *GUARD, "--tool-arg=--budget=0")
    assert "just past a 16-byte allocation" in run["a"]["message"]


def test_a_crash_does_not_hide_an_earlier_tests_write(gtest):
    run = gtest.run({"a": "gpu into-the-slack", "b": "segv"}, *GUARD, "-j1")
    assert run.outcomes == {"a": "findings", "b": "crashed"}


def test_a_failure_of_the_tests_own_costs_one_run_without_guard(gtest):
    result = gtest.run({"a": "gpu clean; fail wrong"}, *GUARD)["a"]
    assert (result["outcome"], purposes(result)) == ("failed", ["ordinary", "plain"])


@pytest.mark.parametrize("framework", ["gtest", "pytest"])
def test_guard_explains_a_plain_run_and_no_innocent_test_is_named(project, framework):
    run = Suite(project, framework).run({"a": "gpu dirty", "b": "gpu accumulate"}, "-j1")
    assert (run.status, run.outcomes, "culprits" in run["b"]) == (1, {"a": "passed", "b": "findings"}, False)
    assert (run["b"]["findings"][0]["kernel"], "replay" in purposes(run["b"])) == ("add_one", False)
    assert "guard found this" in run.stdout


def test_a_test_that_guard_clears_is_still_replayed(gtest):
    run = gtest.run({"a": "set-flag", "b": "gpu clean; need-no-flag"}, "-j1")
    assert (run["b"]["outcome"], purposes(run["b"]).count("under-guard")) == ("order-dependent", 1)


def test_a_python_into_which_it_did_not_load_never_passes(project):
    python = project.write("python", '#!/bin/sh\nunset LD_PRELOAD\nexec python3 "$@"')
    python.chmod(0o755)
    run = Suite(project, "functions").run({"a": "gpu clean"}, *GUARD, "--python", python)
    assert (run.outcomes, "did not load" in run["a"]["message"]) == ({"a": "error"}, True)


def test_a_static_program_never_passes(project):
    source = project.write("static.c", "int main(void) { return 0; }")
    subprocess.run(["cc", "-static", source, "-o", project.folder / "static"], check=True)
    project.write("testbay.toml", '[[suite]]\nname = "c"\ntests = ["a"]\ncommand = ["./static", "{test}"]')
    run = project.run(*GUARD)
    assert (run.status, "did not load" in run.results[0]["message"]) == (1, True)


def test_a_library_that_goes_round_the_hooks_is_an_error(project):
    load = "ctypes.CDLL('libgpu_cases.so', os.RTLD_DEEPBIND)"
    project.write("test_s.py", f"import ctypes, os\ndef test_a(): {load}.gpu_case(b'into-the-slack')")
    run = project.run("test_s.py", *GUARD, "--confirm", "none")
    assert (run["a"]["outcome"], "guard cannot see" in run["a"]["message"]) == ("error", True)


def test_a_run_that_never_uses_the_gpu_proves_nothing(gtest):
    run = gtest.run({"a": ""}, *GUARD)
    assert (run.status, "nothing was checked by guard" in run.stdout) == (1, True)


def test_another_preloaded_library_keeps_working(gtest):
    preload = {"LD_PRELOAD": str(BUILD / "tests/fake_driver/libother_preload.so")}
    run = gtest.run({"a": "gpu into-the-slack"}, *GUARD, "--confirm", "none", env=preload)
    assert (run.outcomes, gtest.project.notes()) == ({"a": "findings"}, ["wrapped"])


def test_the_repro_command_prints_the_finding_and_fails_even_from_a_path_with_a_space(project):
    project.folder = project.folder.rename(project.folder.with_name("my project"))
    assert Suite(project, "gtest").run({"a": "gpu into-the-slack"}, *GUARD).outcomes == {"a": "findings"}
    command = project.testbay("show", "S.a", "--command", report=False).stdout
    again = subprocess.run(["sh", "-c", command], env=project.env, capture_output=True, text=True)
    assert (again.returncode, "just past a 404-byte allocation" in again.stderr) == (1, True)


def test_under_ranks_the_finding_names_its_rank(project):
    project.add_gpu()
    program = project.gtest({"S.a": "gpu clean", "S.b": "rank1 gpu into-the-slack"}, "scripted")
    run = project.run(program, *GUARD, "--ranks", 2, "--launcher", "mpich")
    assert (run.outcomes, run["b"]["findings"][0]["ranks"]) == ({"a": "passed", "b": "findings"}, [1])


def test_all_does_not_include_it_and_its_arguments_are_checked(gtest):
    listed = gtest.run({"a": "launch use; gpu clean"}, "--tools", "guard,all")
    assert [r["outcome"] for r in listed.results] == ["passed"] * 5
    refused = gtest.run({"a": ""}, *GUARD, "--tool-arg=--align=3")
    assert (refused.status, "power of 2" in refused.stderr) == (2, True)
