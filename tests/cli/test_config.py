"""testbay.toml."""

import pytest

COMMANDS = """
    [env]
    WHO = "top"
    [[suite]]
    name = "c"
    command = ["./check", "{test}", "{{x}}"]
    tests = ["0", "77", "3", "kill", "hang", "$(touch x) {y}", "0"]

    [[override]]
    where = "hang"
    timeout = 0.3
"""
SUITE = '[[suite]]\nname = "{}"\ncommand = "true"\nneeds = "{}"\n'
CHECK = """
    #!/bin/sh
    echo "$WHO $1 $2"
    case "$1" in kill) kill -SEGV $$;; hang) sleep 600;; [0-9]*) exit "$1";; esac
"""


@pytest.fixture
def commands(project):
    project.write("testbay.toml", COMMANDS)
    project.write("check", CHECK).chmod(0o755)
    return project


def test_commands(commands):
    run = commands.run()
    odd = "$(touch x) {y}"
    assert run.outcomes == {
        "0": "passed",
        "77": "skipped",
        "3": "failed",
        "kill": "crashed",
        "hang": "timeout",
        odd: "passed",
    }
    assert run.log(odd) == f"top {odd} {{x}}\n".encode()
    assert not (commands.folder / "x").exists()


def test_from_a_subfolder_by_id_and_by_suite(commands):
    commands.write("sub/test_a.py", "import os\ndef test_a(): assert os.environ['WHO'] == 'top'")
    commands.folder /= "sub"
    assert [r["id"] for r in commands.run("c::0").results] == ["c::0"]
    assert [(r["id"], r["outcome"]) for r in commands.run("test_a.py").results] == [
        ("sub/test_a.py::test_a", "passed")
    ]
    assert commands.testbay("report").outcomes == {"a": "passed"}
    assert len(commands.testbay("list", "c").stdout.splitlines()) == 6
    assert commands.run("c::1").status == 2


def test_a_flag_beats_an_override_which_beats_the_suite_which_beats_the_top(project):
    project.write("t/test_a.py", "import time\ndef test_a(): time.sleep(600)\ndef test_b(): time.sleep(600)")
    project.write(
        "testbay.toml",
        """
        timeout = "0.4s"
        [[suite]]
        name = "s"
        paths = ["t"]
        timeout = "0.3s"
        [[override]]
        where = "test_b"
        timeout = "0.2s"
        """,
    )

    def limits(*args):
        return [r["message"].split()[-1] for r in project.run("--no-fork", *args).results]

    assert limits() == ["0.3s", "0.2s"]
    assert limits("t/test_a.py::test_a") == ["0.3s"]
    assert limits("--timeout", "0.1") == ["0.1s", "0.1s"]


def test_a_bom_crlf_and_any_letter_case(project):
    project.add_gpu()
    project.gtest({"S.a": "launch use"})
    text = '\ufefftools = ["MemCheck"]\r\narch = "SM_90"\r\n[[suite]]\r\nname = "s"\r\npaths = "scripted"\r\n'
    (project.folder / "other.toml").write_bytes(text.encode())
    run = project.run("--config", "other.toml")
    assert [(r["suite"], r["tool"], r["outcome"]) for r in run.results] == [("s", "memcheck", "passed")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '[[suite]]\nname = "unit"\ntimout = 5',
            ":3: unknown key 'timout' in suite 'unit'; did you mean 'timeout'?",
        ),
        ('\ngpu_memory = "lots"', ":2: 'gpu_memory' at the top level: 'lots' is not a size"),
        ("timeout = ", "testbay.toml:1: "),
        ("[=", "testbay.toml:1: "),
        ("\ngröße = 1", "testbay.toml:2: "),
        ('[suite]\nname = "a"', "write each as [[suite]]"),
        ('[[suite]]\nname = "a"', "name at least one"),
        ('[[suite]]\nname = "a"\ncommand = "make check"', "no shell is involved"),
        (
            '[[suite]]\nname = "a"\ncommand = ["x", "{tset}"]',
            ":3: 'command' in suite 'a': unknown placeholder {tset}",
        ),
        ('[[override]]\nwhere = "id(a"', ":2: 'where' in [[override]]: expected ')'"),
        (
            '[[device]]\nid = "a"\n[[device]]\nid = "a"',
            ":4: 'id' in device 'a': an earlier device has this id",
        ),
        (
            SUITE.format("a", "b") + SUITE.format("b", "a"),
            ":8: 'needs' in suite 'b': the suites form a cycle: a -> b -> a",
        ),
        (SUITE.format("unit", "unti"), "there is no suite 'unti'; did you mean 'unit'?"),
        ('[options]\na.default = "{b}"\nb.default = "{a}"', "the defaults form a cycle: a -> b -> a"),
        ('[options.a]\nflga = "--a"', ":2: unknown key 'flga' in [options.a]; did you mean 'flag'?"),
        ('[options.a]\nflag = "--a"\nrequired = true', "'a' needs a value; pass --a"),
        ("[env]\nA = { prepnd = 1 }", ":2: unknown key 'prepnd' for A in env; did you mean 'prepend'?"),
        ("[tool.memchek]", "did you mean 'memcheck'?"),
        ('[tool.all]\nargs = "--log-file=x"', ":2: 'args' for all in [tool]: the tool argument --log-file"),
        ('[[suppress]]\nkind = "race"', "'reason' in [[suppress]]: it is missing"),
        ('[[suppress]]\nreason = "x"', "say what it suppresses"),
        ('[[suppress]]\nreason = "x"\nkind = "racee"', "did you mean 'race'?"),
        ('[[override]]\nwhere = "a"\nexpect = "finding"', "did you mean 'findings'?"),
        ('[[override]]\nwhere = "a"\nskip = true', "give the reason"),
        ('[[suite]]\nname = "a"\ncommand = "x"\nwhen = "id(a)"', "id() cannot be known here"),
        ('[[suite]]\nname = "a"\ncommand = "x"\nwhen = "option(x)"', "there is no option 'x'"),
        pytest.param("#" * 2**20 + "\n", "at most 1 MiB", id="large"),
        pytest.param("\n" + "a." * 200_000 + "a = 1", ":2: a config can be nested at most 16", id="deep key"),
        pytest.param("a = " + "[" * 100_000, "nested at most 16", id="deep list"),
        pytest.param(
            '[[override]]\nwhere = "' + "(" * 100_000 + '"', "more than 64 levels", id="deep filter"
        ),
        pytest.param(
            "[options]\na0.default = 'x'\n"
            + "".join(f"a{n + 1}.default = '{{a{n}}}{{a{n}}}'\n" for n in range(60)),
            "longer than 128 KiB",
            id="doubling",
        ),
    ],
)
def test_errors_name_the_line_and_the_cause(project, text, message):
    project.write("testbay.toml", "").write_text(text)
    run = project.run()
    assert run.status == 2
    assert message in run.stderr


def test_a_missing_program_is_status_3(project):
    project.write("testbay.toml", '[[suite]]\nname = "a"\ncommand = ["./nothing"]')
    run = project.run()
    assert (run.status, "nothing" in run.stderr) == (3, True)
