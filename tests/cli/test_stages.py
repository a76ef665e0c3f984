"""Suites that wait for each other, their conditions, and their set-up and clean-up."""

import signal
import xml.etree.ElementTree as ET

import pytest
from support import wait_until


def note(text, status=0):
    return f'["sh", "-c", "echo {text} >> notes.txt; exit {status}"]'


def suite(name, status=0, **keys):
    lines = [f'name = "{name}"', f"command = {note(name, status)}", *(f"{k} = {v}" for k, v in keys.items())]
    return "[[suite]]\n" + "\n".join(lines) + "\n"


def by_suite(run):
    return {result["suite"]: result["outcome"] for result in run.results}


def test_needs_waits_for_a_pass_and_after_only_for_the_end(project):
    config = suite("far", needs='"near"') + suite("near", needs='["bad"]') + suite("then", after='["bad"]')
    project.write("testbay.toml", config + suite("bad", 1))
    run = project.run("--junit", "all.xml")
    assert by_suite(run) == {"bad": "failed", "near": "not-run", "far": "not-run", "then": "passed"}
    assert (run.status, project.notes(), run["far"]["message"]) == (
        1,
        ["bad", "then"],
        "not run, since bad failed",
    )
    assert project.testbay("report").results == run.results


def test_a_suite_that_is_asked_for_by_name_runs_alone(project):
    project.write("testbay.toml", suite("a", 1) + suite("b", needs='"a"'))
    run = project.run("b")
    assert (run.status, project.notes()) == (0, ["b"])
    assert "b runs without a" in run.stdout


def test_independent_suites_run_side_by_side_in_processes_of_their_own(project):
    for own, other in ("ab", "ba"):
        body = f"open('{own}.pid', 'w').write(str(os.getpid())); wait_for('{other}.pid')"
        project.write(
            f"test_{own}.py", f"import os\nfrom scripted import wait_for\ndef test_{own}():\n {body}"
        )
    project.write("testbay.toml", "".join(f'[[suite]]\nname = "{n}"\npaths = "test_{n}.py"\n' for n in "ab"))
    assert project.run("-j2", "--timeout", "120").status == 0
    assert project.read("a.pid") != project.read("b.pid")


@pytest.mark.parametrize(("flags", "status", "ran"), [(["--lax"], 0, ["a", "b"]), ([], 1, ["a"])])
def test_an_advisory_suite_warns_and_blocks_nothing(project, flags, status, ran):
    option = '[options.lax]\nflag = "--lax"\ntype = "bool"\n'
    project.write("testbay.toml", option + suite("a", 1, advisory='"option(lax)"') + suite("b", needs='"a"'))
    run = project.run(*flags, "--max-fail", "1")
    assert (run.status, project.notes(), run["a"]["outcome"]) == (status, ran, "failed")
    assert run["a"].get("advisory", False) == ("1 failure in advisory suites" in run.stdout) == (status == 0)


def test_when_is_asked_of_each_device_and_list_says_why(project):
    project.add_gpu("8 0")
    hopper = project.add_gpu("9 0")
    project.write("testbay.toml", suite("new", when='"not arch(sm_80)"') + suite("amd", when='"vendor(amd)"'))
    run = project.run("--each", "device")
    assert [(r["suite"], r["devices"]) for r in run.results] == [("new", [hopper])]
    assert run.report["left_out"] == [{"suite": "amd", "reason": "when = vendor(amd) does not hold"}]
    assert "amd  when = vendor(amd) does not hold" in project.testbay("list").stderr


def test_a_later_suite_can_run_what_an_earlier_one_makes(project):
    project.write("source", "def test_a(): pass")
    make = '[[suite]]\nname = "make"\ncommand = ["cp", "source", "test_new.py"]\n'
    project.write("testbay.toml", make + '[[suite]]\nname = "use"\nneeds = "make"\npaths = "test_n*.py"')
    assert "use  cannot be listed before" in project.testbay("list").stderr
    assert by_suite(project.run("--", "-k", "test_a")) == {"make": "passed", "use": "passed"}


def test_a_required_suite_must_run_a_test(project):
    project.write("testbay.toml", suite("a") + suite("b", 77, required="true"))
    run = project.run()
    assert (run.status, "required, and it ran no test" in run.stdout) == (1, True)
    assert project.run("-k", "a::").status == 0


def test_a_required_suite_cannot_skip_for_want_of_gpus(project):
    project.add_gpu()
    config = '[[suite]]\nname = "s"\ncommand = "true"\ntests = ["a", "wide"]\n'
    config += '[[override]]\nwhere = "wide"\ngpus = 2'
    project.write("testbay.toml", config)
    assert project.run().status == 0
    project.write("testbay.toml", config.replace("tests =", "required = true\ntests ="))
    assert project.run().status == 1


def test_set_up_and_clean_up_go_around_the_tests(project):
    top = f"setup = {note('up')}\ncleanup = [{note('down1', 4)}, {note('down2')}]\n"
    project.write("testbay.toml", top + suite("a", 1, setup=note("a-up"), cleanup=note("a-down")))
    run = project.run()
    assert project.notes() == ["up", "a-up", "a", "a-down", "down1", "down2"]
    assert "clean-up failed" in run["testbay.toml"]["message"]
    project.testbay("list")
    assert len(project.notes()) == 6


@pytest.mark.parametrize("at_top", [True, False])
def test_a_failed_set_up_is_status_3_and_is_cleaned_up_after(project, at_top):
    chores = {"setup": f"[{note('up', 1)}, {note('never')}]", "cleanup": note("down")}
    top = "".join(f"{key} = {value}\n" for key, value in chores.items())
    project.write("testbay.toml", top + suite("a") if at_top else suite("a", **chores))
    run = project.run()
    assert (run.status, project.notes()) == (3, ["up", "down"])
    assert "passed" not in run.outcomes.values()


def test_a_server_from_set_up_lasts_until_clean_up(project):
    alive = '["sh", "-c", "kill -0 $(cat pid)"]'
    start = '["sh", "-c", "sleep 600 & echo $! > pid"]'
    project.write(
        "testbay.toml", f'[[suite]]\nname = "a"\nsetup = {start}\ncommand = {alive}\ncleanup = {alive}'
    )
    assert project.run().status == 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_clean_up_runs_however_the_runner_ends(project, how):
    hang = '["sh", "-c", "echo a >> notes.txt; sleep 600"]'
    config = f'[[suite]]\nname = "a"\ncommand = {hang}\ncleanup = {note("down")}\n'
    project.write("testbay.toml", config + suite("b", after='"a"', cleanup=note("never")))
    process = project.start("run")
    wait_until(project.notes)
    process.send_signal(how)
    project.finish(process)
    wait_until(lambda: not project.processes())
    assert project.notes() == ["a", "down"]
    assert by_suite(project.testbay("report")) == {"a": "not-run", "b": "not-run"}


def test_each_suite_can_have_its_own_junit_file(project):
    project.write("testbay.toml", suite("a", 1, junit='"out/a.xml"') + suite("b", junit='"out/b.xml"'))
    project.run()
    for name, failures in (("a", "1"), ("b", "0")):
        root = ET.parse(project.folder / f"out/{name}.xml").getroot()
        assert ([s.get("name") for s in root], root.get("failures")) == ([name], failures)


def test_workers_limits_a_suite_under_all_its_targets(project):
    project.add_gpu(), project.add_gpu()
    command = '["sh", "-c", "mkdir lock && sleep 0.05 && rmdir lock"]'
    project.write(
        "testbay.toml", f'[[suite]]\nname = "a"\ncommand = {command}\ntests = [1, 2, 3]\nworkers = 1'
    )
    run = project.run("-j4", "--each", "device")
    assert [result["outcome"] for result in run.results] == ["passed"] * 6


def test_conditions_on_one_architecture_do_not_reach_another(project):
    project.add_gpu("8 0"), project.add_gpu("9 0")
    project.write("testbay.toml", suite("a", 1, advisory='"arch(sm_90)"'))
    run = project.run("--each", "arch")
    assert (run.status, {r["target"]: "advisory" in r for r in run.results}) == (
        1,
        {"sm_80": False, "sm_90": True},
    )
    project.write("testbay.toml", suite("a", args='[{ when = "arch(sm_90)", then = "x" }]'))
    assert (project.run().status, project.run("--each", "arch").status) == (2, 0)


def test_what_an_earlier_command_makes_is_found_and_checked(project):
    project.write("make", "#!/bin/sh\ntest $# = 0 && mkdir -p bin && cp /bin/true bin/made").chmod(0o755)
    top = 'env.PATH.prepend = "bin"\nsetup = [["./make"], ["made"]]\ncleanup = "made"\n'
    project.write("testbay.toml", top + suite("a", when='"exists(bin)"', must_exist='"never"'))
    run = project.run()
    assert (run.status, by_suite(run), "never" in run["a"]["message"]) == (3, {"a": "error"}, True)
