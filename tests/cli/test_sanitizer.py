"""compute-sanitizer's tools, through recorded output."""

import pytest

USE = "launch use"
OOB = "launch memcheck-oob"
MEMCHECK = ["--tools", "memcheck"]


@pytest.fixture(autouse=True)
def gpu(project):
    return project.add_gpu()


def test_each_tool_blames_its_own_test_though_it_exits_with_0(suite, gpu):
    faults = {
        "oob": ("memcheck", "invalid-write", "write_past_end", 10),
        "race": ("racecheck", "race", "reverse_without_barrier", 15),
        "sync": ("synccheck", "barrier", "wrong_warp_mask", 20),
        "uninit": ("initcheck", "uninitialized-read", "copy_one", 18),
    }
    tests = {}
    for name, (tool, *_) in faults.items():
        tests.update({f"{name}_clean{i}": USE for i in range(5)})
        tests[name] = f"launch {tool}-{name}"
    suite.project.write("planted.cu", "".join(f"source line {n}\n" for n in range(1, 30)))
    run = suite.run({**tests, "last": USE}, "--tools", "all")
    assert (run.status, len(run.results)) == (1, 4 * 25)
    assert all(result["devices"] == [gpu] for result in run.results)
    blamed = [r for r in run.results if r["outcome"] != "passed"]
    assert len(blamed) == 4
    for result in blamed:
        (finding,) = result["findings"]
        expected = faults[result["id"].split(".")[-1].split("_")[-1]]
        assert (result["tool"], finding["kind"], finding["kernel"], finding["line"]) == expected
        assert (result["outcome"], result["confirmed"], finding["file"]) == ("findings", True, "planted.cu")
    assert "  invalid write of 4 bytes, just past a 400-byte allocation\n" in run.stdout
    assert "  kernel write_past_end, planted.cu:10\n     10 | source line 10\n" in run.stdout


def test_ten_thousand_threads_are_one_finding(suite):
    run = suite.run({"a": USE, "many": f"{OOB} 10000", "b": USE, "one": OOB, "c": USE}, *MEMCHECK, "-j1")
    assert run.outcomes == {
        "a": "passed",
        "many": "findings",
        "b": "passed",
        "one": "findings",
        "c": "passed",
    }
    (many,), (one,) = run["many"]["findings"], run["one"]["findings"]
    # Past its print limit the tool only counts, and that includes the four calls that then failed.
    assert (many["count"], one["count"]) == (10004, 1)


@pytest.mark.parametrize("mode", ["", "hides-repeats"])
def test_three_tests_with_one_faulty_helper(suite, mode):
    tests = {"a": OOB, "b": OOB, "clean": USE, "c": OOB}
    run = suite.run(tests, *MEMCHECK, "-j1", env={"FAKE_SANITIZER": mode})
    assert run.outcomes == {"a": "findings", "b": "findings", "clean": "passed", "c": "findings"}


def test_a_finding_outranks_a_crash_and_a_printed_summary(suite):
    run = suite.run({"a": f"print ========= ERROR SUMMARY: 0 errors; {OOB}; abort", "b": USE}, *MEMCHECK)
    assert run.outcomes == {"a": "findings", "b": "passed"}
    assert b"Invalid __global__ write" in run.log("a")


def test_failures_crashes_and_timeouts_keep_their_verdicts(suite):
    tests = {"a": USE, "fails": "fail", "b": USE, "crashes": "segv", "c": USE, "hangs": "sleep 600", "d": USE}
    suite.project.set_timeout("hangs", 0.5)
    run = suite.run(tests, *MEMCHECK, "-j1", "--timeout-factor", "4")
    assert run.outcomes == {
        **dict.fromkeys("abcd", "passed"),
        "fails": "failed",
        "crashes": "crashed",
        "hangs": "timeout",
    }
    assert "SIGSEGV" in run["crashes"]["message"]
    assert "after 2s (0.5s, times 4 under memcheck)" in run["hangs"]["message"]


def test_a_crash_at_exit_is_seen_under_the_tool(suite):
    run = suite.run({"a": f"{USE}; set-flag; daemon"}, *MEMCHECK, at_exit="if-flag segv")
    assert run.outcomes == {"a": "passed", suite.name: "error"}


def test_a_missing_tool(suite):
    path = suite.project.env["PATH"].split(":")[1]
    run = suite.run({"a": USE}, *MEMCHECK, env={"PATH": path, "CUDA_HOME": "/nonexistent"})
    assert run.status == 3
    assert "compute-sanitizer is not on PATH or in /nonexistent" in run.stderr


def test_the_tool_is_found_in_the_cuda_folder(suite):
    fake, python, *_ = suite.project.env["PATH"].split(":")
    assert suite.run({"a": USE}, *MEMCHECK, env={"PATH": python, "CUDA_HOME": f"{fake}/.."}).status == 0


@pytest.mark.parametrize("mode", ["no-summary", "never-starts", "unsupported"])
def test_a_tool_that_does_not_work_gives_no_pass(suite, mode):
    run = suite.run({"a": USE, "b": USE}, *MEMCHECK, env={"FAKE_SANITIZER": mode})
    assert run.status in (1, 3)
    assert set(run.outcomes.values()) == {"error"}


def test_a_tool_that_dies_in_one_test(suite):
    run = suite.run({"a": USE, "kills": "launch kill-tool; sleep 600", "b": USE}, *MEMCHECK, "-j1")
    assert run.outcomes == {"a": "passed", "kills": "error", "b": "passed"}
    assert "memcheck was killed by SIGKILL" in run["kills"]["message"]


def test_an_error_that_is_counted_but_never_printed(suite):
    run = suite.run({"a": "launch count-only"}, *MEMCHECK)
    assert run.outcomes == {"a": "error", suite.name: "error"}
    assert "counted 1 error but printed 0" in run["a"]["message"]


def test_a_kernel_that_the_tool_could_not_check(suite):
    run = suite.run({"a": USE, "big": "launch unchecked", "b": USE}, *MEMCHECK, "-j1")
    assert run.outcomes == {"a": "passed", "big": "error", "b": "passed"}
    assert "could not check" in run["big"]["message"]


def test_no_test_uses_cuda(suite):
    run = suite.run({"a": "", "b": "fail"}, *MEMCHECK, "-j1")
    assert run.outcomes == {"a": "passed", "b": "failed", suite.name: "error"}
    assert "nothing was checked by memcheck" in run[suite.name]["message"]
    assert suite.run({"a": ""}, *MEMCHECK).status == 1


def test_one_suite_does_not_use_cuda(project):
    project.write("test_a.py", "from fake_gpu import launch as test_a")
    project.gtest({"S.b": ""})
    run = project.run(*MEMCHECK)
    assert (run.status, run.outcomes) == (0, {"a": "passed", "b": "passed"})
    assert "nothing was checked by memcheck in 1 worker of scripted" in run.stdout


def test_a_finding_at_exit_is_the_suites(suite):
    run = suite.run({"a": USE, "b": USE}, *MEMCHECK, "-j1", at_exit="launch memcheck-leak")
    assert run.outcomes == {"a": "passed", "b": "passed", suite.name: "findings"}
    assert [f["kind"] for f in run[suite.name]["findings"]] == ["leak"]


@pytest.mark.parametrize(
    "place",
    [
        "launch('memcheck-oob')",
        "@pytest.fixture(scope='module', autouse=True)\ndef wide(): launch('memcheck-oob')",
        "@pytest.fixture(scope='module', autouse=True)\ndef wide():\n yield\n launch('memcheck-oob')",
    ],
    ids=["import", "set-up", "teardown"],
)
def test_a_finding_outside_any_python_test_is_the_suites(project, place):
    project.write("test_a.py", f"import pytest\nfrom fake_gpu import launch\n{place}\ndef test_a(): launch()")
    project.write("test_b.py", "from fake_gpu import launch\ndef test_b(): launch()")
    run = project.run(*MEMCHECK, "-j1")
    assert (run.status, run.outcomes) == (1, {"a": "passed", "b": "passed", "pytest": "findings"})


def test_a_finding_that_no_single_test_reproduces_is_the_suites(project):
    script = {"S.a": f"{USE}; set-flag", "S.b": "if-flag launch racecheck-race", "S.c": USE}
    run = project.run(project.gtest(script), "--tools", "racecheck", "-j1")
    assert run.outcomes == {"a": "passed", "b": "passed", "c": "passed", "scripted": "findings"}


def test_a_python_finding_stands_though_it_does_not_recur(project):
    project.write(
        "test_a.py",
        """
        from scripted import perform
        def test_a(): perform("launch use; set-flag")
        def test_b(): perform("launch use; if-flag launch memcheck-oob")
        """,
    )
    run = project.run(*MEMCHECK, "-j1")
    assert (run["b"]["outcome"], run["b"]["confirmed"]) == ("findings", False)


def test_host_backtraces_are_taken_once_for_each_distinct_finding(project):
    tests = "\n".join(f"def test_{name}(): launch('memcheck-triton')" for name in "abc")
    project.write("test_a.py", f"from fake_gpu import launch\n{tests}")
    run = project.run(*MEMCHECK, "-j1")
    assert set(run.outcomes.values()) == {"findings"}
    assert sum("--show-backtrace=yes" in call for call in project.sanitizer_calls()) == 1
    assert {"function": "run", "file": "triton_bug.py", "line": 8, "library": None} in run["a"]["findings"][
        0
    ]["host_stack"]


def test_a_device_assert_is_located_by_its_message(suite):
    message = (
        "planted.cu:23: void fail_assert(int): block: [0,0,0], thread: [0,0,0] Assertion `n < 0` failed."
    )
    run = suite.run({"a": f"print {message}; launch memcheck-assert"}, *MEMCHECK)
    (finding,) = run["a"]["findings"]
    assert (finding["kind"], finding["kernel"], finding["line"]) == ("device-assert", "fail_assert", 23)


def test_a_hint_where_lineinfo_is_missing(suite):
    assert "-lineinfo" in suite.run({"a": "launch memcheck-no-lineinfo"}, *MEMCHECK).stdout


def test_pools_are_off_unless_kept(project):
    project.write("cupy.py", "from scripted import note\nclass cuda: set_allocator = note")
    project.write(
        "test_a.py",
        """
        import os, cupy
        from scripted import note, launch
        def test_a():
            launch()
            note(f"{os.environ['TESTBAY_TOOL']} {os.environ.get('PYTORCH_NO_CUDA_MEMORY_CACHING')}")
        """,
    )
    assert project.run(*MEMCHECK).status == project.run(*MEMCHECK, "--keep-pools").status == 0
    assert project.notes() == ["None", "memcheck 1", "memcheck None"]
    assert "--padding=32" in project.sanitizer_calls()[0]


def test_tool_arguments_replace_defaults(project):
    binary = project.gtest({"S.a": USE})
    args = ["--tool-arg", "memcheck:--padding=128", "--tool-arg=--demangle=simple"]
    assert project.run(binary, "--tools", "MemCheck,synccheck", "-j1", *args).status == 0
    memcheck, synccheck = project.sanitizer_calls()
    assert [arg for arg in memcheck if "padding" in arg] == ["--padding=128"]
    assert "--demangle=simple" in synccheck
    assert "--padding=128" not in synccheck
    refused = project.run(binary, *MEMCHECK, "--tool-arg=--print-limit=0")
    assert (refused.status, "--print-limit" in refused.stderr) == (2, True)
