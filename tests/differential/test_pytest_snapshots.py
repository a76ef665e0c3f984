"""Snapshots are the user's files. A whole run treats them as pytest does, and any other deletes none."""

import signal

import pytest
from pytest_twins import PytestTwins, Verdicts
from support import wait_until

FILE = "__snapshots__/test_a.ambr"
UPDATE = "-- --snapshot-update"
TESTS = """
    import os, pytest
    from scripted import perform
    @pytest.mark.parametrize("n", range(4))
    def test_code(n, snapshot):
        n == 2 and perform(os.environ.get("THIRD", ""))
        assert n == snapshot
    """
OTHER = "import os\ndef test_other(): assert not os.path.exists('broken')"


def snapshots(*names):
    return "# serializer version: 1\n" + "".join(f"# name: {name}\n  {name[-2]}\n# ---\n" for name in names)


USED = [f"test_code[{n}]" for n in range(4)]
UNUSED = "test_code[9]"


def twins_with(tmp_path, names, plugins="-p syrupy", **env):
    files = {"pytest.ini": f"[pytest]\naddopts = {plugins}", "test_a.py": TESTS, "test_b.py": OTHER}
    return PytestTwins(tmp_path, {**files, **({FILE: snapshots(*names)} if names else {})}, env)


@pytest.mark.parametrize("plugins", ["-p syrupy", "-p xdist -p syrupy"])
def test_a_whole_run_writes_checks_and_deletes_as_pytest_does(tmp_path, plugins):
    twins = twins_with(tmp_path, [], plugins)
    assert twins.testbay(f"run -j2 --isolation test {UPDATE}") == twins.pytest("--snapshot-update")
    assert twins.ours.read(FILE) == snapshots(*USED)
    twins.assert_same_files()

    twins.write(FILE, snapshots(*USED, UNUSED))
    own = twins.pytest()
    assert (own.status, twins.testbay("run -j2")) == (1, own.but(pytest="error"))
    assert "1 snapshot unused" in twins.our_run["pytest"]["message"]
    assert twins.testbay(f"run -j2 {UPDATE}") == twins.pytest("--snapshot-update")
    assert twins.ours.read(FILE) == snapshots(*USED)
    twins.assert_same_files()


@pytest.mark.parametrize("update", ["", "--snapshot-update"])
def test_a_filtered_run_and_a_red_one_are_as_under_pytest(tmp_path, update):
    twins = twins_with(tmp_path, USED)
    assert twins.testbay(f"run -j1 -k 'test_code[0]' -- {update}") == twins.pytest(
        f"-k 'test_code[0]' {update}"
    )
    twins.write("broken", "")
    assert twins.testbay(f"run -j2 -- {update}") == twins.pytest(update)
    assert (twins.our_run.status, twins.ours.read(FILE)) == (1, snapshots(*USED))


# The command, what the third test does before its assertion, the config, and the status.
PARTIAL_RUNS = {
    "a shard": (f"run --shard 1/2 {UPDATE}", "", "", 0),
    "a listing": (f"list {UPDATE}", "", "", 0),
    "a failure before the assertion": (f"run -j2 {UPDATE}", "fail", "", 1),
    "a stop at the first failure": (f"run -j1 {UPDATE} -x", "fail", "", 1),
    "a crash": (f"run -j1 {UPDATE}", "exit 1", "", 1),
    "an override's skip": (f"run {UPDATE}", "", '[[override]]\nwhere = "[2]"\nskip = true\nreason = "r"', 0),
    "an expected failure": (
        f"run {UPDATE}",
        "fail",
        '[[override]]\nwhere = "[2]"\nexpect = "failed"\nreason = "r"',
        0,
    ),
    "an excluded file": (f"run {UPDATE}", "", 'exclude = "test_a.py"', 0),
    "ranks": (f"run --ranks 2 -k 'test_code[0]' {UPDATE}", "", "", 0),
}


@pytest.mark.parametrize("name", PARTIAL_RUNS)
def test_a_partial_run_deletes_nothing(tmp_path, name):
    command, third, config, status = PARTIAL_RUNS[name]
    twins = twins_with(tmp_path, [*USED, UNUSED], THIRD=third)
    if config:
        twins.write("testbay.toml", config)
    assert twins.testbay(command).status == status
    assert ("pytest" in twins.our_run.outcomes, "unused" in twins.our_run.output.lower()) == (False, False)
    assert twins.ours.read(FILE) == snapshots(*USED, UNUSED)


@pytest.mark.parametrize("again", ["rerun", f"run {UPDATE} --lf"])
def test_running_the_failures_again_deletes_nothing(tmp_path, again):
    twins = twins_with(tmp_path, USED, THIRD="need-file mended")
    assert twins.testbay(f"run -j1 {UPDATE}").status == 1
    twins.write("mended", "")
    assert twins.testbay(again) == Verdicts(0, {"code[2]": "passed"})
    assert twins.ours.read(FILE) == snapshots(*USED)


def test_an_interrupted_run_deletes_nothing(tmp_path):
    project = twins_with(tmp_path, USED, THIRD="note began; sleep 600").ours
    process = project.start("run", "-j2", *UPDATE.split())
    wait_until(project.notes, 120)
    process.send_signal(signal.SIGINT)
    assert (project.finish(process).status, project.read(FILE)) == (130, snapshots(*USED))


INLINE = """
    from inline_snapshot import snapshot
    SHARED = snapshot([1, 2, 9])
    def test_one(): assert 1 in SHARED
    def test_two(): assert 2 in SHARED
    """


def test_inline_snapshots_are_rewritten_with_one_worker(tmp_path):
    stale = "def test_stale(): assert [1, 2] == snapshot([])\n    def test_new(): assert 'a' == snapshot()\n"
    twins = PytestTwins(tmp_path, {"test_a.py": INLINE + stale})
    args = "-p inline_snapshot --inline-snapshot=fix,create"
    assert twins.testbay(f"run -j2 -- {args}") == Verdicts(2, {"pytest": "error"})
    assert "pass -j1, or -n 1" in twins.our_run["pytest"]["message"]
    own = twins.pytest(args)
    # Confirming a failure runs the rewritten test.
    assert twins.testbay(f"run -j2 -- {args} -n 0") == own.but(stale="flaky", new="flaky")
    assert (own.status, "snapshot([1, 2])" in twins.ours.read("test_a.py")) == (1, True)
    twins.assert_same_files()


def test_inline_snapshots_are_trimmed_only_by_a_worker_that_has_run_every_test(tmp_path):
    twins = PytestTwins(tmp_path, {"test_a.py": INLINE})
    args = "-p inline_snapshot --inline-snapshot=trim"
    assert twins.testbay(f"run -j1 -k test_one -- {args}").status == 0
    assert "snapshot([1, 2, 9])" in twins.ours.read("test_a.py")
    assert twins.testbay(f"run -j1 -- {args}") == twins.pytest(args)
    assert "snapshot([1, 2])" in twins.ours.read("test_a.py")
    twins.assert_same_files()
