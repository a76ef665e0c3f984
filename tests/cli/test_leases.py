"""GPU memory, several GPUs, exclusive use, ports, and devices that fail."""

import itertools
import json
import time

import pytest
from support import wait_until

GB = 10**9
HEADER = "import os, time, pytest\nfrom fake_gpu import *\n"


def write_tests(project, marks):
    """A file for each, whose test occupies its devices for a while."""
    for name, mark in marks.items():
        project.write(
            f"test_{name}.py", f"{HEADER}@pytest.mark.testbay({mark})\ndef test_{name}(): occupy('{name}')"
        )


def start_together(project, workers):
    """No pytest worker takes a test until that many have collected, so they have the chance to overlap."""
    project.write(
        "conftest.py", f"from scripted import meet\ndef pytest_collection_finish(): meet({workers})"
    )


def spans(project):
    return {span["name"]: span for span in (json.loads(f.read_text()) for f in project.folder.glob("span-*"))}


def devices_of(span):
    return set(span["env"]["TESTBAY_DEVICES"].split(","))


def meetings(project):
    """The pairs of tests that were on one device at one time."""
    return {
        frozenset([a["name"], b["name"]])
        for a, b in itertools.combinations(spans(project).values(), 2)
        if a["start"] < b["end"] and b["start"] < a["end"] and devices_of(a) & devices_of(b)
    }


def test_declared_memory_on_a_declared_device(project):
    sizes = {"six": 6, "six2": 6, "three": 3, "twelve": 12}
    overrides = "".join(
        f'[[override]]\nwhere = "id(*::{n})"\ngpu_memory = "{s}GB"\n' for n, s in sizes.items()
    )
    project.write(
        "testbay.toml",
        f"""
        [[device]]
        id = "emu0"
        memory = "10GB"
        env = {{ THREADS = 8 }}
        [[suite]]
        name = "s"
        tests = {list(sizes)}
        command = ["{{python}}", "occupy.py", "{{test}}"]
        {overrides}""",
    )
    for seconds in project.growing_times(0.5):
        project.write("occupy.py", f"import sys, fake_gpu\nfake_gpu.occupy(sys.argv[1], {seconds})")
        run = project.run("-j4")
        if meetings(project):
            break
    assert run.outcomes == {"six": "passed", "six2": "passed", "three": "passed", "twelve": "error"}
    assert "largest device has only 9.3 GiB" in run["twelve"]["message"]
    assert run.stdout.index("s::twelve") < run.stdout.index("PASS")
    assert meetings(project)
    assert meetings(project) <= {frozenset(["three", six]) for six in ("six", "six2")}
    assert spans(project)["six"]["env"]["THREADS"] == "8"


def test_marks_on_a_gpu(project):
    project.add_gpu(total=10 * GB)
    write_tests(project, {f"t{i}": "gpu_memory='6GB'" for i in range(4)} | {"big": "gpu_memory=12 * 10**9"})
    start_together(project, 2)
    run = project.run("-j4", "--", "--strict-markers")
    assert run.outcomes == {**{f"t{i}": "passed" for i in range(4)}, "big": "error"}
    assert meetings(project) == set()


def test_several_gpus_and_exclusive_use_among_other_tests(project):
    gpus = {project.add_gpu() for _ in range(3)}
    special = {"two": "gpus=2", "all": "gpus=3, exclusive=True", "bench": "exclusive=True", "four": "gpus=4"}
    write_tests(project, {**{f"t{i}": "" for i in range(8)}, **special, "host": "gpus=0"})
    start_together(project, 4)
    run = project.run("-j4")
    assert (run.status, run.outcomes["four"]) == (0, "skipped")
    assert "1 test skipped for needing more GPUs" in run.stdout
    seen = spans(project)
    assert (len(devices_of(seen["two"])), devices_of(seen["all"]), devices_of(seen["host"])) == (
        2,
        gpus,
        {""},
    )
    assert not any(pair & {"all", "bench"} for pair in meetings(project))


def test_workers_that_run_together_have_different_ports(project):
    write_tests(project, dict.fromkeys("abcdef", ""))
    start_together(project, 3)
    run = project.run("-j3", env={"MASTER_PORT": "29500"})
    environments = [span["env"] for span in spans(project).values()]
    assert all(env["MASTER_PORT"] == env["TESTBAY_PORT"] for env in environments)
    assert len({env["MASTER_PORT"] for env in environments}) == len(
        {r["attempts"][0]["worker"] for r in run.results}
    )


def test_what_other_programs_hold_counts(project):
    project.add_gpu(total=10 * GB, used=8 * GB)
    free = project.add_gpu(total=10 * GB)
    write_tests(project, {"a": "gpu_memory='6GB'"})
    assert project.run()["a"]["devices"] == [free]
    for limit in project.growing_times(3):  # of the wait for memory, but also of pytest's start
        run = project.run("--devices", "0", "--startup-timeout", limit)
        if "pytest" not in run.outcomes:
            break
    assert run.outcomes == {"a": "error"}
    assert "other programs" in run["a"]["message"]


def test_a_test_waits_until_memory_is_back(project):
    project.add_gpu(total=10 * GB, used=0)
    used = project.nvml / "0" / "used"
    dies = "@pytest.mark.testbay(gpu_memory='6GB')\n"
    dies += f"def test_a(): open('{used}', 'w').write('{6 * GB}'); os.abort()"
    checks = f"@pytest.mark.testbay(gpu_memory='6GB')\ndef test_b(): assert open('{used}').read() == '0'"
    project.write("test_a.py", f"{HEADER}{dies}\n{checks}")
    began = time.monotonic()
    process = project.start("run", "-j1")
    wait_until(
        lambda: any("crashed" in f.read_text() for f in project.folder.glob(".testbay/runs/*/journal*"))
    )
    # Long enough for this machine to start another worker, and well within the runner's patience.
    with pytest.raises(AssertionError, match="in vain"):
        wait_until(lambda: process.poll() is not None, seconds=min(1 + time.monotonic() - began, 15))
    used.write_text("0")
    assert project.finish(process).outcomes == {"a": "crashed", "b": "passed"}


CROWDED = """
    from fake_gpu import allocate, occupy
    from scripted import perform

    def hold():
        try:
            allocate(6 * 10**9)
        except RuntimeError:
            perform("touch refused")
            raise
        perform("wait-for refused.ran")
        occupy("hold", 1.5)  # longer than the runner rests between two readings of the memory
        allocate(0)
"""


def test_running_out_of_memory_beside_others_is_retried_alone_and_remembered(project):
    project.add_gpu(total=10 * GB)
    project.write("crowded.py", CROWDED)
    for name in "abcd":
        project.write(f"test_{name}.py", f"from crowded import hold\ndef test_{name}(): hold()")
    first = project.run("-j4")
    assert (first.status, set(first.outcomes.values())) == (0, {"passed"})
    assert any("ran out of GPU memory" in result["message"] for result in first.results)
    second = project.run("-j4")
    assert (second.status, [len(result["attempts"]) for result in second.results]) == (0, [1] * 4)


def test_running_out_of_memory_alone_is_a_failure(project):
    project.add_gpu(total=10 * GB)
    write_tests(project, dict.fromkeys("ab", ""))
    project.write("test_c.py", f"{HEADER}def test_c(): allocate({12 * GB})")
    assert project.run("-j3").outcomes == {"a": "passed", "b": "passed", "c": "failed"}


@pytest.mark.parametrize("ending", ["assert 0", "time.sleep(600)"])
def test_a_gpu_that_stops_answering_is_retired_and_its_work_moves(project, ending):
    _, good = project.add_gpu(), project.add_gpu()
    project.write(
        "test_a.py", f"{HEADER}def test_a():\n  if card().name == '0': (card() / 'lost').touch(); {ending}"
    )
    run = project.run("-j1")
    assert (run.status, run["a"]["devices"]) == (0, [good])
    assert "GPU 0 (Fake, sm_90, 80.0 GiB) has stopped answering" in run.stdout
    (project.nvml / "0" / "lost").unlink()
    last = project.run("--devices", "0")
    assert (last.status, last.outcomes["a"]) == (3, "error")


def test_the_other_settings_of_a_mark(project):
    project.add_gpu()
    project.write(
        "test_a.py",
        HEADER
        + "def test_plain(): launch()\n"
        + "@pytest.mark.testbay(timeout=0.5)\ndef test_slow(): time.sleep(600)\n"
        + "@pytest.mark.testbay(tools=['racecheck'])\ndef test_race(): launch('racecheck-race')\n"
        + "@pytest.mark.testbay(isolation='test')\ndef test_apart(): pass\n"
        + "@pytest.mark.testbay(gpu_memry='1GB')\ndef test_typo(): pass\n",
    )
    run = project.run()
    expected = {"plain": "passed", "slow": "timeout", "race": "findings", "apart": "passed", "typo": "error"}
    assert (run.outcomes, run["race"]["tool"], run["plain"]["tool"]) == (expected, "racecheck", None)
    assert run["apart"]["attempts"][0]["position"] == 0
    assert "did you mean 'gpu_memory'?" in run["typo"]["message"]
    assert project.testbay("report").outcomes == expected
    limited = project.run("-k", "test_race or plain", "--tools", "memcheck")
    assert limited.outcomes == {"plain": "passed", "race": "skipped"}


@pytest.mark.parametrize(("mark", "args"), [("gpus=1", []), ("gpu_memory='1GB'", []), ("", ["--gpus", "1"])])
def test_a_declared_need_with_no_gpu_is_status_3(project, mark, args):
    write_tests(project, {"a": mark})
    assert (project.run(*args).status, spans(project)) == (3, {})


@pytest.mark.parametrize(("file", "limit"), [("cpu.max", "100000 100000"), ("memory.max", "1000")])
def test_the_number_of_workers_follows_the_cgroup(project, file, limit):
    (project.sysroot / "sys/fs/cgroup").mkdir(parents=True)
    (project.sysroot / "sys/fs/cgroup" / file).write_text(limit)
    run = project.run(project.gtest({f"S.t{i}": "sleep 0.2" for i in range(8)}))
    (journal,) = project.folder.glob(".testbay/runs/*/journal.jsonl")
    assert run.status == 0
    assert {event.get("slot", 0) for event in map(json.loads, journal.read_text().splitlines())} == {0}
