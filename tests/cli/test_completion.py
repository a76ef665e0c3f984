"""Completion, by pressing Tab in bash and zsh, and by asking fish."""

import os
import pty
import re
import select
import subprocess

import pytest
from support import TESTBAY

PROMPT = b"[ready]"


class Typist:
    """An interactive shell in which `testbay` only says what its last argument was."""

    def __init__(self, argv, setup, folder, env):
        self.terminal, other_end = pty.openpty()
        ends = {"stdin": other_end, "stdout": other_end, "stderr": other_end}
        self.shell = subprocess.Popen(["setsid", "--ctty", *argv], cwd=folder, env=env, **ends)
        os.close(other_end)
        self.read_prompt()
        self.enter('testbay() { printf "<<%s>>" "${@: -1}"; }')
        self.enter(setup)

    def read_prompt(self, after=b""):
        seen = b""
        while not re.search(after + b".*" + re.escape(PROMPT), seen, re.DOTALL):
            assert select.select([self.terminal], [], [], 60)[0], seen
            seen += os.read(self.terminal, 65536)
        return seen.decode()

    def enter(self, line):
        os.write(self.terminal, line.encode() + b"\n")
        return self.read_prompt(after=b"\n")

    def __call__(self, arguments):
        os.write(self.terminal, f"testbay {arguments}\t\n".encode())
        shown = self.read_prompt(after=b">>")
        assert not re.search(r"bash:|_testbay:|_arguments:", shown)
        return re.search(r"<<(.*)>>", shown)[1]

    def close(self):
        self.shell.kill()
        self.shell.wait()
        os.close(self.terminal)


def shell_environment(project):
    # Each shell finds the script in its home, which is not the folder whose files are completed.
    home = project.folder.parent
    return {**project.env, "HOME": str(home), "TERM": "dumb", "PS1": PROMPT.decode(), "INPUTRC": os.devnull}


SHELLS = {
    "bash": (["bash", "--norc", "--noprofile"], "source ~/_testbay"),
    "zsh": (["zsh", "-f"], "autoload compinit; compinit -D -u; source ~/_testbay"),
    "zsh from fpath": (["zsh", "-f"], "fpath+=(~); autoload compinit; compinit -D -u"),
}


@pytest.fixture(params=[*SHELLS, "fish"])
def complete(request, project):
    """From testbay's arguments as typed, to what the last one is after a Tab."""
    script = project.folder.parent / "_testbay"
    script.write_bytes(subprocess.check_output([TESTBAY, "completion", request.param.split()[0]]))
    for name in ("test_kernels.py", "fixture.toml", "with space.npy"):
        project.write(name, "")
    env = shell_environment(project)

    def ask_fish(arguments):
        argv = ["fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]"]
        done = subprocess.run(
            [*argv, script, f"testbay {arguments}"], cwd=project.folder, env=env, capture_output=True
        )
        assert done.stderr == b""
        offers = [line.partition("\t")[0] for line in done.stdout.decode().splitlines()]
        return offers[0] if len(offers) == 1 else arguments.split()[-1]

    if request.param == "fish":
        yield ask_fish
    else:
        typist = Typist(*SHELLS[request.param], project.folder, env)
        yield typist
        typist.close()


def test_verbs_choices_and_files(complete):
    expected = {
        "doc": "doctor",
        "--vers": "--version",
        "test_k": "test_k",
        "run test_k": "test_kernels.py",
        "run -q test_kernels.py fi": "fixture.toml",
        "run --config fi": "fixture.toml",
        "run --config=fi": "--config=fixture.toml",
        "run --isolation fi": "file",
        "run --isolation=fi": "--isolation=file",
        "run --isolation file fi": "fixture.toml",
        "run --isolation fix": "fix",
        "run --devices c": "cpu",
        "run --devices LI": "LI",
        "run -n a": "auto",
        "run -- --isol": "--isol",
        "run -- --isolation fi": "fixture.toml",
        "run --ulp": "--ulp",
        "compare --ulp": "--ulps",
        "compare wi": "with space.npy",
        "devices test_k": "test_k",
        "completion fi": "fish",
    }
    assert {typed: complete(typed) for typed in expected} == expected


def test_every_flag_of_every_verb(complete, project):
    def help_of(*verb):
        return subprocess.check_output([TESTBAY, *verb, "--help"], cwd=project.folder, text=True)

    verbs = re.findall(r"^  (\w+) ", help_of().lower().partition("subcommands:")[2], re.MULTILINE)
    assert {"run", "compare", "completion"} <= set(verbs)
    for verb in verbs:
        usages = re.findall(r"^ {2,10}(-[-\w]+(?:, *-[-\w]+)*)", help_of(verb), re.MULTILINE)
        flags = re.findall(r"--[-\w]+", " ".join(usages))
        assert "--help" in flags
        for flag in flags:
            if sum(other.startswith(flag[:-1]) for other in flags) == 1:
                assert complete(f"{verb} {flag[:-1]}").rstrip("=") == flag


def test_the_shell_must_be_a_known_one(project):
    run = project.testbay("completion", "bsah", report=False)
    assert (run.status, run.stdout) == (2, "")
    assert "unknown shell 'bsah'" in run.stderr
    assert "bash" in run.stderr
    assert project.testbay("completion", report=False).status == 2


def test_a_broken_config_does_not_spoil_a_shell_that_starts_beside_it(project):
    project.write("testbay.toml", "[[")
    run = project.testbay("completion", "bash", report=False)
    assert (run.status, run.stderr) == (0, "")
    assert "--isolation" in run.stdout
