"""A run has one seed, which its reruns and shards share."""

import pytest
from machine import Suite

SAMPLED = """
    [[suite]]
    name = "s"
    list = ["sh", "-c", "echo a$0; echo b$0", "{seed}"]
    command = ["test", "-e", "fixed"]
"""


def test_a_rerun_lists_what_its_run_did(project):
    project.write("testbay.toml", SAMPLED)
    first = project.run()
    seed = first.report["seed"]
    assert first.outcomes == {f"a{seed}": "failed", f"b{seed}": "failed"}
    assert f"(seed {seed})" in first.stdout
    assert project.testbay("rerun").outcomes == first.outcomes
    project.write("fixed", "")
    last = project.testbay("rerun")
    assert (last.status, last.outcomes.keys()) == (0, first.outcomes.keys())
    assert any(project.run().report["seed"] != seed for _ in range(3))


@pytest.mark.parametrize(("flags", "seed"), [([], 1), (["--seed", 0], 0), (["--seed", 2**32 - 1], 2**32 - 1)])
def test_shards_list_the_same(project, flags, seed):
    project.write("testbay.toml", SAMPLED)
    project.write("fixed", "")
    merged = project.testbay(
        "report", *(project.run("--shard", f"{i}/2", *flags).report["run"] for i in (1, 2))
    )
    assert (merged.status, merged.outcomes) == (0, {f"a{seed}": "passed", f"b{seed}": "passed"})


def test_python_hashes_by_it(project):
    run = Suite(project, "functions").run({"a": "print-env PYTHONHASHSEED"})
    assert f"PYTHONHASHSEED={run.report['seed']}\n".encode() in run.log("a")


def test_an_option_of_that_name_comes_first(project):
    project.write("testbay.toml", '[options.seed]\nflag = "--seed"\ndefault = "x"\n' + SAMPLED)
    assert project.run().outcomes.keys() == {"ax", "bx"}
    assert project.run("--seed", "y").outcomes.keys() == {"ay", "by"}
