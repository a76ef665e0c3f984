"""A config's own options, and what they can decide: environment, arguments, paths and checks."""

import json

import pytest

SHOW = """
[[suite]]
name = "show"
command = [
  "{python}", "-c", "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ), os.getcwd()]))"
]
"""
OPTIONS = """
description = "Our tests."
[options]
size = { flag = ["--size", "-s"], env = "SIZE", type = "int", default = 1, help = "How large" }
tools = { flag = "--tools", default = "none" }
loud = { flag = "--loud", default = false }
names = { flag = "--names", type = "list" }
mode = { flag = "--mode", choices = ["fast", "full"] }
above = { default = "{where.parent}/x" }
where = { flag = "--where", type = "path", default = "sub" }
"""


def shown(project, *args, **options):
    run = project.run(*args, **options)
    assert run.status == 0
    return json.loads(run.log("show"))


def test_a_flag_beats_the_variable_which_beats_the_default(project):
    project.write(
        "testbay.toml", OPTIONS + SHOW + 'args = ["{size}", "{tools}", "{loud}", "{names}", "{{size}}"]'
    )
    assert shown(project, env={"SIZE": ""})[0] == ["1", "none", "false", "{size}"]
    assert shown(project, env={"SIZE": "2"})[0][0] == "2"
    flags = ["-s", "3", "--tools={size} $(x)", "--loud", "--names", "a, b", "--names=c"]
    assert shown(project, *flags, env={"SIZE": "2"})[0] == [
        "3",
        "{size} $(x)",
        "true",
        "a",
        "b",
        "c",
        "{size}",
    ]
    assert shown(project, "--loud", "False")[0][2] == "false"


def test_a_configs_flag_takes_only_its_own_spelling_and_its_own_value(project):
    options = OPTIONS + 'j = { flag = "-j", default = "" }\n'
    project.write("testbay.toml", options + SHOW + 'args = ["{j}", "{size}", "{loud}", "<{tools}>"]')
    flags = ["-j", "x", "--jobs", "1", "-s=2", "--junit", "--size=9", "--tools=", "--loud", "show"]
    assert shown(project, *flags)[0] == ["x", "2", "true", "<>"]
    assert "SUBCOMMAND" not in project.run("--help").stdout


def test_a_path_is_relative_to_where_it_was_written_and_its_parent_follows_links(project):
    project.write("testbay.toml", OPTIONS + SHOW + 'args = ["{where}", "{above}"]')
    top = project.folder
    project.write("real/bin/x", "")
    (top / "sub").symlink_to("real/bin")
    project.folder /= "real"
    assert shown(project)[0] == [f"{top}/sub", f"{top}/real/x"]
    assert shown(project, "--where", "bin/")[0][1] == f"{top}/real/x"


@pytest.mark.parametrize(
    ("args", "env", "message"),
    [
        (["--size", "big"], {}, "--size: 'big' is not a whole number"),
        ([], {"SIZE": "big"}, "SIZE: 'big' is not a whole number"),
        (["--mode", "fsat"], {}, "did you mean 'fast'?"),
        (["--sise=1"], {}, "did you mean '--size'?"),
        (["--size"], {}, "--size needs a value"),
    ],
)
def test_wrong_values(project, args, env, message):
    project.write("testbay.toml", OPTIONS + SHOW)
    run = project.run(*args, env=env)
    assert (run.status, message in run.stderr) == (2, True)


def test_help_has_the_configs_flags(project):
    project.write("testbay.toml", OPTIONS + SHOW)
    text = project.run("--help").stdout
    assert "testbay.toml: Our tests." in text
    assert "How large (or $SIZE; by default 1)" in text


def test_environment_and_working_folder(project):
    project.write("sub/x", "")
    changes = """
        [env]
        A = "top"
        KEPT = { default = "new" }
        FILLED = { default = "new" }
        GONE = { unset = true }
        LIST = { prepend = ["lib", "{mode}/lib"], append = "/last" }
        NEW = { append = ["/only"] }
        FLAGS = { append = "-g", separator = " " }
        ABSENT = "{mode}"
    """
    own = 'cwd = "sub"\nenv = { A = 2, LIST = { prepend = "/first" } }\n'
    own += '[[override]]\nwhere = "show"\nenv.B = "3"'
    project.write("testbay.toml", OPTIONS + changes + SHOW + own)
    _, env, folder = shown(project, env={"KEPT": "old", "GONE": "x", "LIST": "/old", "FLAGS": "-O2"})
    names = ["A", "B", "KEPT", "FILLED", "GONE", "NEW", "FLAGS", "ABSENT"]
    assert [env.get(name) for name in names] == ["2", "3", "old", "new", None, "/only", "-O2 -g", None]
    assert (env["LIST"], folder) == (f"/first:{project.folder}/lib:/old:/last", f"{project.folder}/sub")


def test_conditional_arguments(project):
    project.add_gpu("9 0")
    conditions = ["option(names = B*)", "option(mode)", "exists({where}/*.so)", "arch(sm_90)", "arch(sm_80)"]
    args = ", ".join(f'{{ when = "{when}", then = {n} }}' for n, when in enumerate(conditions))
    project.write("testbay.toml", OPTIONS + SHOW + f"args = [{args}]")
    assert shown(project)[0] == ["3"]
    project.write("a) [b]/x.so", "")
    assert shown(project, "--names=a,bc", "--mode=full", "--where", "a) [b]")[0] == ["0", "1", "2", "3"]


def test_paths_that_must_or_should_exist(project):
    checks = 'must_exist = [{ path = "lib/**/*.so", hint = "Build it." }]\nshould_exist = "docs"\n'
    project.write("testbay.toml", checks + SHOW)
    run = project.run()
    assert run.status == 3
    assert f"testbay.toml:1: nothing matches {project.folder}/lib/**/*.so\n  Build it." in run.stderr
    project.write("lib/a/b/c.so", "")
    run = project.run()
    assert (run.status, f"cannot find {project.folder}/docs" in run.stdout) == (0, True)


@pytest.mark.parametrize("framework", ["pytest", "functions"])
@pytest.mark.parametrize("paths", ["t", "t/**/test_*.py"])
def test_an_excluded_file_is_never_imported(project, framework, paths):
    project.write("t/test_kept.py", "def test_kept(): pass\ndef test_unwanted(): pass")
    for name in ("t/test_bad.py", "t/old/test_old.py", "t/new/test_big_one.py"):
        project.write(name, "open('notes.txt', 'w').write('imported')\ndef test_x(): pass")
    keys = 'exclude = ["t/test_bad.py", "t/old/", "*_big_*"]\nselect = "not unwanted"'
    project.write(
        "testbay.toml", f'[[suite]]\nname = "s"\nframework = "{framework}"\npaths = "{paths}"\n{keys}'
    )
    assert (project.run().outcomes, project.notes()) == ({"kept": "passed"}, [])
    assert project.run(".").outcomes == {"kept": "passed"}
    assert "test_unwanted  select = not unwanted does not hold" in project.testbay("list").stderr
    assert project.run("t/test_bad.py").outcomes == {"x": "passed"}


LISTER = """
    #!/bin/sh
    echo banner; echo Tokens:; echo warning >&2; cat tokens
"""


@pytest.mark.parametrize(
    ("tokens", "status", "outcomes"),
    [
        ("a\r\n\nb c\na\n", 0, {"a": "passed", "b c": "passed"}),
        ("$(touch x);" + "y" * 1000, 0, {"$(touch x);" + "y" * 1000: "passed"}),
        ("".join(f"bad{n}\n" for n in range(256)), 1, {f"bad{n}": "failed" for n in range(256)}),
        ("", 5, {}),
    ],
    ids=["repeats", "long", "256", "none"],
)
def test_listed_commands(project, tokens, status, outcomes):
    project.write("list", LISTER).chmod(0o755)
    (project.folder / "tokens").write_bytes(tokens.encode())
    command = """["sh", "-c", 'test $# = 0 && test "${{0#bad}}" = "$0"', "{test}"]"""
    project.write(
        "testbay.toml", f'[[suite]]\nname = "s"\nlist = "./list"\nlist_after = "Tokens:"\ncommand = {command}'
    )
    run = project.run()
    assert (run.status, run.outcomes) == (status, outcomes)


def test_a_listing_without_its_marker_is_status_3(project):
    project.write(
        "testbay.toml", '[[suite]]\nname = "s"\nlist = ["echo", "a"]\nlist_after = "T:"\ncommand = "true"'
    )
    run = project.run()
    assert (run.status, "never printed 'T:'" in run.stdout) == (3, True)
