"""Each release of compute-sanitizer has its own options, and its own way to word a report."""

import pytest
from support import BUILD

USE = "launch use"
MEMCHECK = ["--tools", "memcheck"]
TOOLS = ["memcheck", "racecheck", "synccheck", "initcheck"]


@pytest.fixture(autouse=True)
def gpu(project):
    return project.add_gpu()


@pytest.mark.parametrize("cuda", ["12.1", "12.6", "13.2"])
def test_the_real_tool_accepts_our_arguments(project, cuda):
    """Without a GPU it checks nothing. But it opens its log only once it has accepted every argument."""
    program = BUILD / "sanitizers" / cuda / "bin" / "compute-sanitizer"
    assert program.exists(), "scripts/test installs it, with micromamba"
    project.write("testbay.toml", f'[tool.all]\nprogram = "{program}"\nargs = ["--force-blocking-launches"]')
    project.write("test_a.py", "def test_a(): pass")
    project.env["ASAN_OPTIONS"] += ":handle_segv=0"  # without a driver, its library crashes as it is loaded
    run = project.run(project.gtest({"S.a": ""}), "test_a.py", "--tools", "all")
    assert run.status in (1, 3)
    workers = next(project.folder.glob(".testbay/runs/2*/workers"))
    assert [log.name for log in workers.iterdir() if "Usage: " in log.read_text()] == []
    for tool in TOOLS:
        logs = list(workers.glob(f"*.{tool}.log"))
        assert len(logs) >= 2
        assert all(log.read_text().startswith("========= COMPUTE-SANITIZER\n") for log in logs)


@pytest.mark.parametrize(
    ("env", "has", "lacks"),
    [
        ({"FAKE_SANITIZER_RELEASE": "2024.3"}, "--force-synchronization-limit=1", "--strip-paths=no"),
        ({"FAKE_SANITIZER_RELEASE": "2025.3"}, "--strip-paths=no", "--check-tensor-ops=yes"),
        ({"FAKE_SANITIZER_RELEASE": "2026.3"}, "--check-tensor-ops=yes", "--force-blocking-launches"),
        (
            {"FAKE_SANITIZER_RELEASE": "2022.3", "FAKE_SANITIZER": "fewer-options"},
            "--force-blocking-launches=yes",
            "--force-synchronization-limit=1",
        ),
    ],
)
def test_arguments_follow_what_the_tool_offers(project, env, has, lacks):
    assert project.run(project.gtest({"S.a": USE}), *MEMCHECK, env=env).status == 0
    (call,) = project.sanitizer_calls()
    assert (has in call, lacks in call) == (True, False)


def test_a_program_that_is_not_the_tool(project):
    project.write("testbay.toml", '[tool.all]\nprogram = "/bin/true"')
    run = project.run(project.gtest({"S.a": USE}), *MEMCHECK)
    assert run.status == 3
    assert "--help does not list the options of compute-sanitizer" in run.stderr


@pytest.mark.parametrize("arg", ["--launch-count=1", "--launch-skip", "-c1", "-s", "--launch-c=1"])
def test_counting_launches_is_refused(project, arg):
    run = project.run(project.gtest({"S.a": USE}), *MEMCHECK, f"--tool-arg={arg}")
    assert (run.status, "counts the launches of a process" in run.stderr) == (2, True)


def test_the_start_of_a_reserved_option_is_refused_too(project):
    run = project.run(project.gtest({"S.a": USE}), *MEMCHECK, "--tool-arg=--print-lim=1")
    assert (run.status, "--print-limit cannot be changed" in run.stderr) == (2, True)


def test_older_frames_give_the_kernel_the_line_and_the_caller(project):
    run = project.run(project.gtest({"S.a": "launch memcheck-nested-2023.1"}), *MEMCHECK)
    assert "kernel ns::nested<int>, /src/planted.cu:30\n" in run.stdout
    assert "launched from /src/planted.cu:" in run.stdout


def test_a_suppression_matches_the_extended_form_of_an_api_error(project):
    project.write("test_a.py", "from fake_gpu import launch\ndef test_a(): launch('memcheck-api-2026.1')")
    (finding,) = project.run(*MEMCHECK)["a"]["findings"]
    assert finding["message"].startswith("cudaSetDevice failed with cudaErrorInvalidDevice")
    project.write("testbay.toml", '[[suppress]]\nmessage = "cudaSetDevice"\nreason = "it probes"')
    run = project.run(*MEMCHECK)
    assert (run.status, run.outcomes) == (0, {"a": "passed"})
    assert "--report-api-errors=explicit" in project.sanitizer_calls()[0]


@pytest.mark.parametrize(
    ("mode", "cause"),
    [("confidential", "Confidential compute mode"), ("too-late", "CUDA initialized before the Sanitizer")],
)
def test_a_tool_that_turns_itself_off_gives_no_pass(suite, mode, cause):
    run = suite.run({"a": USE, "b": USE}, *MEMCHECK, "-j1", "-v", env={"FAKE_SANITIZER": mode})
    assert (run.status, run["a"]["outcome"], run["b"]["outcome"]) == (3, "error", "error")
    assert all(cause in run[name]["message"] for name in "ab")
    assert "PASS" not in run.stdout


def test_each_heading_has_its_kind(project):
    recordings = ["racecheck-deadlock", "memcheck-free-before-alloc", "initcheck-unused"]
    project.write("test_a.py", f"from fake_gpu import launch\ndef test_a(): list(map(launch, {recordings}))")
    run = project.run("--tools", "racecheck,memcheck,initcheck")
    assert {r["tool"]: [(f["kind"], f["kernel"], f["line"]) for f in r["findings"]] for r in run.results} == {
        "racecheck": [("deadlock", "wait_alone", 26)],
        "memcheck": [("stream-order", None, None)],
        "initcheck": [("leak", None, None)],
    }


def test_a_host_stack_has_the_users_frames_and_the_log_has_the_rest(project):
    project.write("test_a.py", "from fake_gpu import launch\ndef test_a(): launch('initcheck-torch')")
    run = project.run("--tools", "initcheck")
    (finding,) = run["a"]["findings"]
    assert [(f["function"], f["line"]) for f in finding["host_stack"]] == [("matmul", 5), ("<module>", 27)]
    assert b"_PyEval_EvalFrameDefault" in run.log("a")
    assert ("blind spot" in finding["hint"], "-lineinfo" in finding["hint"]) == (True, False)
