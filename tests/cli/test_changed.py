"""--changed, --kernels own and kernel coverage, with guard's real library on the stand-in for the driver."""

import json
import re
import shutil
import sys

import pytest
from launches import checked, kernel, kernels
from machine import Suite
from support import BUILD

TOOLS = ("memcheck", "initcheck", "synccheck", "racecheck")
CHANGED = ("--tools", "memcheck", "--changed")
# guard cannot use a second worker for one whole file, so the tool's worker keeps its place while it waits.
ONE_WORKER_EACH = ("-j2", "--isolation", "file")
REPLACED = "a new one is to leave other kernels out"
# By test: the change in its launch.
EDITS = {
    "grid": "grid=2",
    "shared": "shared=64",
    "scalar": "scalar=8",
    "size": "floats=104",
    "offset": "offset=4",
    "fill": "fill=no",
}


@pytest.fixture(autouse=True)
def _gpu(project):
    project.add_gpu()


@pytest.fixture
def library(project):
    """Kernels that are launched from it count as a vendor's."""
    return shutil.copy(BUILD / "tests/fake_driver/libgpu_cases.so", project.temporary / "libcublas.so.13")


def stored(project):
    return sorted(project.folder.glob(".testbay/clean/*"))


def test_a_test_runs_again_only_if_its_kernel_has_changed(suite):
    project = suite.project
    tests = kernels(project, "a", "b")
    first = suite.run(tests, *CHANGED)
    assert (first.status, checked(first)) == (0, {"a": "run", "b": "run"})

    second = suite.run(tests, *CHANGED)
    assert (second.status, checked(second)) == (0, {"a": "unchanged", "b": "unchanged"})
    assert {r["checked_in"] for r in second.results if r["tool"] == "memcheck"} == {first.report["run"]}
    assert checked(second, "guard") == {"a": "run", "b": "run"}
    assert "0 run, 2 unchanged, 0 not needed under memcheck" in second.stdout
    assert project.testbay("report").results == second.results

    kernel(project, "b", tool="memcheck-oob")
    for _ in range(2):  # a finding is never remembered
        third = suite.run(tests, *CHANGED, "--confirm", "none")
        assert (third.status, checked(third)) == (1, {"a": "unchanged", "b": "findings"})


def test_a_tools_worker_waits_for_the_records_unless_it_is_to_leave_kernels_out(project):
    suite, tests = Suite(project, "pytest"), kernels(project, "a")
    for args, starts in (((), 1), (("--kernels", "own"), 2)):
        run = suite.run(tests, *CHANGED, "-j8", "--debug", *args)
        assert checked(run) == {"a": "run"}
        assert run.stderr.count("starts for pytest under memcheck") == starts


def test_any_change_in_a_launch_counts_and_neither_repeats_nor_source_lines_do(gtest):
    project = gtest.project
    tests = kernels(project, *EDITS, "lines")
    tests["repeats"] = kernel(project, "repeats", "repeats=2")
    tests["in_graph"] = kernel(project, "in_graph", "graph=yes")
    tests["same_graph"] = kernel(project, "same_graph", "graph=yes")
    gtest.run(tests, *CHANGED)
    for name, edit in EDITS.items():
        kernel(project, name, edit)
    kernel(project, "repeats", "repeats=5")
    kernel(project, "lines", code="// a comment\n.loc 1 2 3\n")
    kernel(project, "in_graph", "graph=yes scalar=8")
    assert checked(gtest.run(tests, *CHANGED)) == {
        **dict.fromkeys([*EDITS, "in_graph"], "run"),
        **dict.fromkeys(["repeats", "lines", "same_graph"], "unchanged"),
    }


def test_so_do_the_tool_its_arguments_and_the_architecture(gtest):
    def again(*args, **env):
        return checked(gtest.run(tests, *CHANGED, *args, env=env))["a"]

    tests = kernels(gtest.project, "a")
    assert [again(), again("--tool-arg=--padding=64"), again(FAKE_SANITIZER_RELEASE="2026.1")] == ["run"] * 3
    assert again() == "unchanged"
    assert checked(gtest.run(tests, "--tools", "memcheck")) == {"a": "run"}
    (gtest.project.nvml / "0/arch").write_text("8 0")
    assert again() == "run"


def test_a_tool_that_looks_for_leaks_runs_every_time(gtest):
    for _ in range(2):
        run = gtest.run(kernels(gtest.project, "a"), *CHANGED, "--tool-arg=--leak-check=full")
        assert checked(run) == {"a": "run"}


def test_any_doubt_runs_a_python_test_and_so_does_an_edit_of_its_file(project):
    kernels(project, "a")
    kernel(project, "updated", "graph=updated")
    source = """
        import os, subprocess, sys, pytest
        from scripted import perform
        CHILD = [sys.executable, "-c", "import scripted; scripted.perform('gpu @a')"]
        def test_plain(): perform("gpu @a")
        def test_child(): subprocess.run(CHILD, check=True)
        def test_child_without_the_library():
            subprocess.run(CHILD, check=True, env={**os.environ, "LD_PRELOAD": ""})
        def test_updated_graph(): perform("gpu @updated")
        def test_unknown_code(): perform("gpu dirty")
        @pytest.mark.testbay(always_check=True)
        def test_marked(): perform("gpu @a")
        @pytest.mark.testbay(keep_pools=True)
        def test_pools(): perform("gpu @a")
        def test_child_without_gpu(): perform("gpu @a"); subprocess.run(["true"])
        """
    project.write("test_s.py", source)
    first = checked(project.run("test_s.py", *CHANGED))
    assert set(first.values()) <= {"run", "partly"}
    second = project.run("test_s.py", *CHANGED, "--debug")
    assert checked(second) == {**first, "plain": "unchanged", "child_without_gpu": "unchanged"}
    assert "test_child under memcheck runs: a child process may have used the GPU" in second.stderr
    project.write("test_s.py", source + "# edited")
    assert checked(project.run("test_s.py", *CHANGED, "-k", "plain")) == {"plain": "run"}


def test_a_finding_that_needs_another_test_stays_red(gtest):
    tests = kernels(gtest.project, "a", "b")
    tests = {"a": f"{tests['a']}; set-flag", "b": f"{tests['b']}; if-flag launch memcheck-oob"}
    assert [gtest.run(tests, *CHANGED, "-j1").status for _ in range(2)] == [1, 1]


def test_a_finding_of_a_full_run_voids_the_pass_on_any_machine_with_the_store(gtest):
    project = gtest.project
    tests = {"a": f"{kernel(project, 'a')}; if-file bad-data launch memcheck-oob", "b": kernel(project, "b")}
    gtest.run(tests, *CHANGED)
    project.write("bad-data", "")
    assert gtest.run(tests, "--tools=memcheck").status == 1
    (project.folder / ".testbay/history.jsonl").unlink()
    assert checked(gtest.run(tests, *CHANGED)) == {"a": "findings", "b": "unchanged"}


def test_launches_that_have_had_a_finding_run_until_they_change(gtest):
    project = gtest.project
    tests = {"a": f"{kernel(project, 'a')}; if-file bad-luck launch memcheck-oob"}
    bad_luck = project.write("bad-luck", "")
    assert checked(gtest.run(tests, *CHANGED)) == {"a": "findings"}
    bad_luck.unlink()
    assert [checked(gtest.run(tests, *CHANGED))["a"] for _ in range(3)] == ["run"] * 3
    kernel(project, "a", "grid=2")
    assert [checked(gtest.run(tests, *CHANGED))["a"] for _ in range(2)] == ["run", "unchanged"]


def test_an_old_driver_spares_nothing(gtest):
    for _ in range(2):
        run = gtest.run(kernels(gtest.project, "a"), *CHANGED, env={"FAKE_CUDA": "old"})
        assert checked(run) == {"a": "run"}


def test_a_fixtures_kernel_counts_for_the_test_that_sets_it_up(project):
    tests = {"S.a": kernel(project, "a"), "S setup": kernel(project, "shared_set_up")}
    program = project.gtest(tests)
    assert [checked(project.run(program, *CHANGED))["a"] for _ in range(2)] == ["run", "unchanged"]
    kernel(project, "shared_set_up", tool="memcheck-oob")
    assert [project.run(program, *CHANGED, "--confirm", "none").status for _ in range(2)] == [1, 1]


def test_a_pass_is_not_remembered_if_the_tool_saw_other_launches(project):
    kernels(project, "a", "b")
    project.write(
        "test_s.py",
        """
        import os
        from scripted import perform
        def test_lighter(): perform("gpu @a" if os.environ["TESTBAY_TOOL"] == "guard" else "gpu @b")
        """,
    )
    for _ in range(2):
        run = project.run("test_s.py", *CHANGED, "--confirm", "none", "-k", "lighter")
        assert checked(run) == {"lighter": "run"}


def test_a_tool_leaves_out_the_tests_in_which_it_can_find_nothing(gtest):
    project = gtest.project
    tests = {
        "host": "",
        "copies": "launch use; gpu no-kernel",
        "plain": kernel(project, "plain"),
        "static": kernel(project, "static", code=".shared"),
        "dynamic": kernel(project, "dynamic", "shared=64"),
    }
    run = gtest.run(tests, "--tools", "all", "--changed")
    spared = {tool: {n for n, how in checked(run, tool).items() if how == "not-needed"} for tool in TOOLS}
    assert spared == {
        "memcheck": {"host"},
        "initcheck": {"host"},
        "synccheck": {"host", "copies"},
        "racecheck": {"host", "copies", "plain"},
    }
    reasons = {r["checked_reason"] for r in run.results if r["checked"] == "not-needed"}
    assert "none of its kernels has shared memory" in reasons
    assert (run.status, "13 run, 0 unchanged, 7 not needed" in run.stdout) == (0, True)


def test_without_the_flags_everything_runs(gtest):
    run = gtest.run({"a": kernel(gtest.project, "a"), "b": ""}, "--tools", "guard,racecheck")
    assert (checked(run, "racecheck"), stored(gtest.project)) == ({"a": "run", "b": "run"}, [])
    assert "2 run, 0 unchanged, 0 not needed" in run.stdout


def test_vendors_kernels_are_left_out_except_by_initcheck(gtest, library):
    project = gtest.project
    gemm = kernel(project, "gemm", f"library={library}")
    tests = {"mine": f"{kernel(project, 'mine')}; {gemm}", "theirs": gemm}
    run = gtest.run(tests, "--tools", "memcheck,initcheck,synccheck", "--kernels", "own")
    assert checked(run, "synccheck") == {"mine": "run", "theirs": "not-needed"}
    calls = project.sanitizer_calls()
    excluding = {call[0] for call in calls if "--kernel-name-exclude=kne=gemm" in call}
    assert excluding == {"--tool=memcheck", "--tool=synccheck"}
    assert run.report["kernels_left_out"] == ["gemm"]
    shown = project.testbay("kernels")
    assert "libcublas.so.13  1 kernel, checked by guard, initcheck; left out by memcheck, synccheck" in (
        shown.stdout
    )


def test_racecheck_leaves_out_a_vendors_kernel_that_never_has_shared_memory(suite, library):
    project = suite.project
    launches = [
        kernel(project, "add", f"library={library}"),
        kernel(project, "gemm", f"library={library} shared=64"),
        kernel(project, "mine"),
    ]
    tests = {f"t{i}": "; ".join(launches) for i in range(10)}
    run = suite.run(tests, "--tools", "memcheck,racecheck", "--changed", "-j8")
    assert checked(run, "racecheck") == dict.fromkeys(tests, "run")
    calls = project.sanitizer_calls()
    excluded = {(call[0], arg) for call in calls for arg in call if "exclude" in arg}
    assert excluded == {("--tool=racecheck", "--kernel-name-exclude=kne=add")}
    assert (run.report["kernels_left_out"], "Left out" in run.stdout) == ([], False)
    assert checked(suite.run(tests, "--tools", "racecheck", "--changed"), "racecheck") == dict.fromkeys(
        tests, "unchanged"
    )


@pytest.mark.parametrize(("tests", "restarts"), [(9, False), (10, True)])
def test_a_waiting_worker_is_replaced_to_leave_kernels_out_only_for_many_tests(
    project, tests, restarts, library
):
    actions = f"{kernel(project, 'add', f'library={library}')}; {kernel(project, 'mine', 'shared=64')}"
    arguments = ("--tools", "racecheck", "--changed", *ONE_WORKER_EACH, "--debug")
    run = Suite(project, "pytest").run({f"t{i}": actions for i in range(tests)}, *arguments)
    assert (run.status, REPLACED in run.stderr) == (0, restarts)


@pytest.mark.parametrize(("tool", "choice"), [("racecheck", "all"), ("memcheck", "own")])
def test_a_waiting_worker_leaves_out_the_last_runs_kernels_until_the_records_differ(
    project, tool, choice, library
):
    def after(edit, origin):
        """Whether each instance of the tool has left `add` out, and whether a worker was replaced."""
        actions = f"{kernel(project, 'add', origin)}; {kernel(project, 'mine', f'shared={edit}')}"
        project.write("sanitizer-calls.jsonl", "")
        arguments = ("--tools", tool, "--changed", "--kernels", choice, *ONE_WORKER_EACH, "--debug")
        run = Suite(project, "pytest").run({f"t{i}": actions for i in range(10)}, *arguments)
        assert set(checked(run, tool).values()) == {"run"}
        replaced = {int(slot) for slot in re.findall(rf"slot (\d+) closes: {REPLACED}", run.stderr)}
        assert not replaced & {r["attempts"][0]["slot"] for r in run.results}
        calls = project.sanitizer_calls()
        return ["--kernel-name-exclude=kne=add" in call for call in calls], bool(replaced)

    assert after(32, f"library={library}")[0][:2] == [False, True]
    leaves_out, is_replaced = after(64, f"library={library}")
    assert (all(leaves_out), is_replaced) == (True, False)
    leaves_out, is_replaced = after(64, "")  # the project now has a kernel of that name
    assert (leaves_out[0], any(leaves_out[1:]), is_replaced) == (True, False, True)


def test_a_run_without_records_ignores_the_last_runs_kernels(project, library):
    suite, tests = Suite(project, "pytest"), {"a": kernel(project, "add", f"library={library}")}
    assert suite.run(tests, "--tools", "memcheck", "--kernels", "own").report["kernels_left_out"] == ["add"]
    project.write("sanitizer-calls.jsonl", "")
    assert checked(suite.run(tests, "--tools", "memcheck")) == {"a": "run"}
    assert "exclude" not in project.read("sanitizer-calls.jsonl")


def test_a_vendors_numbers_count_and_its_structs_do_not(gtest, library):
    def after(scalar):
        launch = f"library={library} scalar={scalar}"
        tests = {name: kernel(gtest.project, symbol, launch) for name, symbol in symbols.items()}
        return checked(gtest.run(tests, *CHANGED))

    symbols = {"numbers": "_Z1kPfll", "structs": "_Z1kPf1SS0_", "unknown": "k"}
    after(7)
    assert after(8) == {"numbers": "run", "structs": "unchanged", "unknown": "run"}


def test_a_damaged_or_expired_store_runs_the_tests(gtest):
    project, tests = gtest.project, kernels(gtest.project, "a")
    gtest.run(tests, *CHANGED)
    (file,) = stored(project)
    file.write_text(file.read_text() + "1\n")
    run = gtest.run(tests, *CHANGED)
    assert (checked(run), "1 damaged file" in run.output) == ({"a": "run"}, True)
    project.write("testbay.toml", 'clean_expiry = "1ms"')
    assert checked(gtest.run(tests, *CHANGED)) == {"a": "run"}


def test_the_stores_of_shards_merge_by_copying_and_serve_another_checkout(gtest):
    project, tests = gtest.project, kernels(gtest.project, "a", "b", "c", "d")
    merged = project.temporary / "merged"
    for shard in ("1/2", "2/2"):
        shutil.rmtree(project.folder / ".testbay", ignore_errors=True)
        assert gtest.run(tests, *CHANGED, "--shard", shard).status == 0
        shutil.copytree(project.folder / ".testbay/clean", merged, dirs_exist_ok=True)
    project.folder = project.folder.rename(project.folder.with_name("elsewhere"))
    shutil.rmtree(project.folder / ".testbay")
    project.write("testbay.toml", f'clean_store = "{merged}"')
    assert set(checked(gtest.run(tests, *CHANGED)).values()) == {"unchanged"}


def test_runs_at_the_same_time_lose_nothing(gtest):
    project, tests = gtest.project, kernels(gtest.project, "a", "b", "c")
    program = gtest.write(tests)
    runs = [project.start("run", *program, *CHANGED, "-k", f"S.{name}", report=False) for name in tests]
    assert [project.finish(run).status for run in runs] == [0, 0, 0]
    assert set(checked(gtest.run(tests, *CHANGED)).values()) == {"unchanged"}


def test_a_command_is_known_by_its_arguments_and_their_files(project):
    kernels(project, "a", "b")
    project.write("launch.py", "import scripted, sys\nscripted.perform('gpu @' + sys.argv[1])")
    command = json.dumps([sys.executable, "launch.py", "{test}"])
    project.write("testbay.toml", f'[[suite]]\nname = "c"\ntests = ["a", "b"]\ncommand = {command}')
    project.run(*CHANGED)
    kernel(project, "b", "grid=2")
    assert checked(project.run(*CHANGED)) == {"a": "unchanged", "b": "run"}
    project.write("launch.py", project.read("launch.py") + "\n")
    assert checked(project.run(*CHANGED)) == {"a": "run", "b": "run"}


@pytest.mark.parametrize("program", sorted((BUILD / "tests").glob("catch2_v?")), ids=lambda path: path.name)
def test_catch2s_tests_are_told_apart(project, program):
    kernels(project, "first", "second")
    (project.folder / "cases").symlink_to(program)
    args = ("cases", *CHANGED, "-j1", "--", "[gpu]")
    project.run(*args)
    kernel(project, "second", "grid=2")
    assert checked(project.run(*args)) == {"launches first": "unchanged", "launches second": "run"}


def test_kernels_shows_the_tests_and_tools_of_each_and_selects_by_it(gtest):
    project = gtest.project
    scale, add = kernel(project, "_ZN2ns5scaleIfEEvPT_"), kernel(project, "add", "shared=64")
    tests = {"a": scale, "b": f"{scale}; {add}", "c": ""}
    unrecorded = gtest.run(tests, "-k", "kernel(add)")
    assert (unrecorded.results, "run with --tools guard" in unrecorded.output) == ([], True)
    gtest.run(tests)
    assert "has recorded no launches" in project.testbay("kernels").stderr

    gtest.run(tests, "--tools", "racecheck", "--changed")
    listed = project.testbay("kernels").report["kernels"]
    assert [(k["name"], [t["id"] for t in k["tests"]], k["tools"]) for k in listed] == [
        ("add", ["scripted::S.b"], ["guard", "racecheck"]),
        ("ns::scale<float>", ["scripted::S.a", "scripted::S.b"], ["guard", "racecheck"]),
    ]
    assert set(gtest.run(tests, "-k", "kernel(scale)").outcomes) == {"a", "b"}
    assert set(gtest.run(tests, "-k", "not kernel(a*)").outcomes) == {"a", "c"}


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('clean_expiry = "soon"', "is not a duration"),
        ('[[override]]\nwhere = "kernel(a)"\ntimeout = 1', "kernel() can be used only with -k"),
    ],
)
def test_bad_settings_are_refused(gtest, config, words):
    gtest.project.write("testbay.toml", config)
    run = gtest.run({"a": ""}, *CHANGED)
    assert (run.status, words in run.stderr) == (2, True)
