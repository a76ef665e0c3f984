"""Lists, scripts and folders as people really save and name them."""

import os

import pytest
from cmake_project import configure
from machine import FakeMachine
from support import BUILD

LISTED = '[[suite]]\nname = "c"\nlist = ["cat", "tokens.txt"]\ncommand = ["test", "{test}", "!=", "bad"]'


def run_tokens(project, content):
    project.write("testbay.toml", LISTED)
    (project.folder / "tokens.txt").write_bytes(content)
    return project.run()


def test_a_list_with_byte_order_marks_and_crlf_is_the_clean_list(project):
    run = run_tokens(project, "bad\r\n".encode("utf-8-sig") + "good\r\n".encode("utf-8-sig"))
    assert run.outcomes == {"bad": "failed", "good": "passed"}


def test_a_list_in_utf_16_is_named_as_such(project):
    run = run_tokens(project, "bad\r\n".encode("utf-16"))
    assert (run.status, "UTF-16" in run.output) == (3, True)


def test_a_token_that_no_argument_can_hold(project):
    run = run_tokens(project, b"good\n" + b"x" * 200_000 + b"\n" + b"y" * 131_071)
    by_letter = {result["id"][3]: result for result in run.results}
    assert {letter: r["outcome"] for letter, r in by_letter.items()} == {
        "g": "passed",
        "x": "error",
        "y": "passed",
    }
    assert (run.status, by_letter["x"]["suite"]) == (1, "c")
    assert "its name has 200000 bytes" in run.stdout
    assert "2 passed" in run.stdout


@pytest.mark.parametrize("first_line", ["#!/bin/sh", "#!/usr/bin/env sh"])
@pytest.mark.parametrize(
    "keys",
    [
        'command = ["./script"]\ntests = ["t"]',
        'command = ["true"]\nlist = ["./script"]',
        'command = ["true"]\ntests = ["t"]\nsetup = ["./script"]',
        'framework = "gtest"\npaths = ["script"]',
    ],
)
def test_a_script_with_crlf_is_named_as_such(project, first_line, keys):
    project.write("testbay.toml", f'[[suite]]\nname = "c"\n{keys}')
    project.write("script", "").chmod(0o755)
    (project.folder / "script").write_bytes(f"{first_line}\r\nexit 0\r\n".encode())
    run = project.run()
    assert (run.status != 0, "script has Windows line ends (CRLF)" in run.output) == (True, True)


@pytest.mark.parametrize("kind", ["gtest", "catch2", "command", "pytest", "functions"])
def test_a_folder_with_a_latin_1_name(tmp_path, kind):
    project = FakeMachine(tmp_path / os.fsdecode(b"caf\xe9"))
    args = []
    if kind == "gtest":
        project.gtest({"S.a": "need-file mended"})
    elif kind == "catch2":
        (project.folder / "cases").symlink_to(max((BUILD / "tests").glob("catch2_options_v?")))
        args = ["--", "breaks"]
    elif kind != "command":
        project.write("test_it.py", "def test_a(): open('mended').close()")
        args = ["test_it.py", "--framework", kind]
    else:
        project.write(
            "testbay.toml", '[[suite]]\nname = "c"\ncommand = ["test", "-f", "{root}/mended"]\ntests = "a"'
        )
    project.write("broken", "")
    assert [result["outcome"] for result in project.run(*args).results] == ["failed"]
    (project.folder / "broken").rename(project.folder / "mended")
    assert [result["outcome"] for result in project.testbay("rerun").results] == ["passed"]


def test_ctest_cannot_list_a_folder_with_a_latin_1_name(tmp_path):
    project = FakeMachine(tmp_path / os.fsdecode(b"caf\xe9"))
    configure(project, "shell(a true)")
    run = project.run("build")
    assert (run.status, "caf\\xe9/build is not UTF-8" in run.stderr) == (3, True)
