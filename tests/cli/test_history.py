"""What one run teaches the next."""

import json


def entries(project):
    header, *lines = map(json.loads, project.read(".testbay/history.jsonl").splitlines())
    assert header == {"format": 1}
    return [line for line in lines if "::" in line["id"]]


def test_failures_and_then_long_work_come_first(project):
    for seconds in project.growing_times(0.7):
        for name, actions in {"a": "", "b": f"sleep {seconds}", "c": "fail"}.items():
            project.write(
                f"test_{name}.py", f"from scripted import *\ndef test_it(): perform('note {name}; {actions}')"
            )
        took = {result["id"]: result["seconds"] for result in project.run("-j1").results}
        if took["test_b.py::test_it"] > 5 * took["test_a.py::test_it"]:
            break
    (project.folder / "notes.txt").unlink()
    project.run("-j1")
    assert project.notes() == ["c", "b", "a"]


def test_a_file_that_needs_its_order_is_kept_whole_the_next_time(suite):
    tests = {"makes": "meet 2; set-flag", **{f"t{i}": "meet 2; need-flag; sleep 0.3" for i in range(12)}}
    first, second = suite.run(tests, "-j4"), suite.run(tests, "-j4")
    assert first.status == second.status == 0
    assert max(len(r["attempts"]) for r in first.results) > 1
    assert max(len(r["attempts"]) for r in second.results) == 1


def test_it_is_kept_per_architecture_and_tool(project):
    project.add_gpu("8 0")
    project.add_gpu("9 0")
    binary = project.gtest({"S.a": "launch use"})
    project.run(binary, "--each", "arch")
    project.run(binary, "--arch", "sm_90", "--tools", "memcheck")
    assert {(e["arch"], e["tool"]) for e in entries(project)} == {
        ("sm_80", ""),
        ("sm_90", ""),
        ("sm_90", "memcheck"),
    }


def test_concurrent_runs_lose_nothing(project):
    binary = project.gtest({f"S.t{i}": "meet 8" for i in range(8)})
    for process in [project.start("run", f"{binary}::S.t{i}", report=False) for i in range(8)]:
        assert project.finish(process).status == 0
    assert len(entries(project)) == 8


def test_damage_costs_a_note_and_a_later_format_is_left_alone(project):
    binary = project.gtest({"S.a": ""})
    project.write(".testbay/history.jsonl", '{"format":1}\nrubbish\n')
    run = project.run(binary)
    assert (run.status, "damaged" in run.stdout, len(entries(project))) == (0, True, 1)
    project.write(".testbay/history.jsonl", '{"format":2}\n')
    assert (project.run(binary).status, project.read(".testbay/history.jsonl")) == (0, '{"format":2}\n')


def test_figures_that_no_test_has_are_damage(project):
    binary = project.gtest({f"S.{name}": "" for name in "abcd"})
    project.run(binary)
    wrong = [{"seconds": 1e308}, {"seconds": 1e308}, {"gpu_memory": -1}, {"day": 10**15}]
    lines = [{"format": 1}, *({**entry, **change} for entry, change in zip(entries(project), wrong))]
    project.write(".testbay/history.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    run = project.run(binary)
    assert (run.status, "damaged" in run.stdout) == (0, True)
    assert "damaged" not in project.run(binary).stdout


def test_ids_that_never_come_again_do_not_pile_up(project):
    for number in range(14):
        project.run(project.gtest({f"S.t{number}": "", **({"S.twice": ""} if number < 2 else {})}))
    kept = {entry["id"].removeprefix("scripted::S.") for entry in entries(project)}
    assert kept == {"twice", *(f"t{number}" for number in range(4, 14))}
