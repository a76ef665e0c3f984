"""The limits of docs/limits.md. tests/cli/test_config.py has more of a config's."""

import json
import os
import struct
import xml.etree.ElementTree as ET

import pytest

# Deep enough to overflow the stack of whatever recurses over it.
DEEP = "[" * 200_000 + "]" * 200_000
ONE_TEST = '[[suite]]\nname = "s"\ncommand = ["true"]\ntests = ["a"]\n'


def script(project, name, body):
    project.write(name, "#!/bin/sh\n" + body).chmod(0o755)


def refusal(run):
    """The exit status, and all that the user is told."""
    return run.status, run.output + "".join(result["message"] for result in run.results)


@pytest.mark.parametrize(
    ("most", "config", "message"),
    [
        (
            1000,
            lambda n: "".join(ONE_TEST.replace('"s"', f'"s{i}"') for i in range(n)),
            "at most 1000 suites",
        ),
        (200, lambda n: "".join(f"options.o{i}.default = 'x'\n" for i in range(n)) + ONE_TEST, "at most 200"),
        (2**20, lambda n: ONE_TEST.ljust(n, "#"), "at most 1 MiB"),
    ],
    ids=["suites", "options", "bytes"],
)
def test_a_config_can_reach_a_limit_but_not_pass_it(project, most, config, message):
    project.write("testbay.toml", config(most))
    assert project.testbay("devices").status == 0
    project.write("testbay.toml", config(most + 1))
    run = project.run()
    assert (run.status, message in run.stderr) == (2, True)


def test_a_filter_has_at_most_64_levels(project):
    project.write("testbay.toml", ONE_TEST)
    assert project.run("-k", "(" * 64 + "a" + ")" * 64).outcomes == {"a": "passed"}
    for expression in ("(" * 65 + "a" + ")" * 65, "not " * 30_000 + "a"):
        run = project.run("-k", expression)
        assert (run.status, "more than 64 levels of nesting" in run.stderr) == (2, True)


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--ranks", "4097", "up to 4096"),
        ("--retries", "1001", "up to 1000"),
        ("--shard", "1/10001", "1/10001"),
        ("--gpu-memory", str(2**62), "is not a size"),
    ],
)
def test_a_number_that_is_too_large(project, flag, value, message):
    run = project.run(flag, value)
    assert (run.status, message in run.stderr) == (2, True)


def test_a_long_mask_is_read_to_its_end(project):
    first, _ = project.add_gpu(), project.add_gpu()
    run = project.testbay("devices", env={"CUDA_VISIBLE_DEVICES": "0," * 30_000})
    assert [device["id"] for device in run.report["devices"]] == [first]
    run = project.testbay("devices", env={"CUDA_VISIBLE_DEVICES": "0," * 30_000 + "9" * 30})
    assert (run.status, "which is not there" in run.stderr) == (3, True)


@pytest.mark.parametrize(
    ("suite_text", "list_file"),
    [
        ('command = ["true"]\nlist = ["./lister"]', "/dev/stdout"),
        ('framework = "gtest"\npaths = ["lister"]', "${last#*xml:}"),
        ('framework = "catch2"\npaths = ["lister"]', "$last"),
    ],
    ids=["command", "gtest", "catch2"],
)
def test_a_listing_has_at_most_512_mib(project, suite_text, list_file):
    script(project, "lister", f'for last; do :; done; truncate -s 513M "{list_file}"')
    project.write("testbay.toml", f'[[suite]]\nname = "s"\n{suite_text}')
    status, text = refusal(project.run())
    assert (status, "its list of tests has more than 512 MiB" in text) == (3, True)


def run_ctest_listing(project, tests):
    script(project, "ctest", f"cat {project.folder}/listing.json")
    project.write("listing.json", f'{{"tests": {tests}}}')
    project.write("build/CMakeCache.txt", f"#\nCMAKE_CTEST_COMMAND:INTERNAL={project.folder}/ctest\n")
    project.write("build/CTestTestfile.cmake", "")
    return project.run("build")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("LABELS", DEEP, "more than 32 levels of nesting"),
        ("SKIP_RETURN_CODE", "1e30", "'SKIP_RETURN_CODE' must be a whole number"),
        (
            "RESOURCE_GROUPS",
            '[{"requirements": [{".type": "gpus", "slots": -2.5}]}]',
            "'slots' must be a whole",
        ),
    ],
    ids=["depth", "status", "slots"],
)
def test_a_ctest_listing_that_is_refused(project, name, value, message):
    tests = f'[{{"name": "a", "properties": [{{"name": "{name}", "value": {value}}}]}}]'
    status, text = refusal(run_ctest_listing(project, tests))
    assert (status, message in text) == (3, True)


def test_a_repeated_ctest_name_takes_no_other_tests_id(project):
    programs = [("a", "/bin/true"), ("a", "/bin/false"), ("a#2", "/bin/true")]
    run = run_ctest_listing(project, json.dumps([{"name": n, "command": [p]} for n, p in programs]))
    assert run.outcomes == {"a": "passed", "a#3": "failed", "a#2": "passed"}


def test_a_tools_long_lines_and_stacks_are_cut_and_the_finding_stands(project):
    frames = [f"at 0x1: f{i} (a.cpp:{i + 1})" for i in range(600)]
    lines = ["BEGIN-ERROR", "Invalid write " + "x" * 100_000, *frames, "END-ERROR"]
    lines.append("ERROR SUMMARY: 1 errors from 1 contexts")
    project.write("log.txt", "".join(f"==7== {line}\n" for line in lines))
    script(project, "tool", f'cat {project.folder}/log.txt > "${{1#--log-file=}}"')
    project.write("testbay.toml", f'[tool.valgrind]\nprogram = "{project.folder}/tool"\n{ONE_TEST}')
    run = project.run("--tools", "valgrind")
    (finding,) = run["a"]["findings"]
    assert (run.status, finding["kind"]) == (1, "invalid-write")
    assert (len("==7== " + finding["message"]), len(finding["host_stack"])) == (65536, 499)


def test_a_log_keeps_the_first_and_the_last_mib(project):
    script(project, "flood", "echo head; head -c 5000000 /dev/zero; echo tail")
    project.write("testbay.toml", ONE_TEST.replace('"true"', '"./flood"'))
    log = project.run().log("a")
    note = f"\n[testbay: output truncated, {5_000_010 - 2**21} bytes omitted]\n".encode()
    assert log == b"head\n".ljust(2**20, b"\0") + note + b"tail\n".rjust(2**20, b"\0")


def write_journal(project, *lines):
    start = {"format": 1, "event": "run", "id": "r", "time": "", "folder": str(project.folder)}
    start.update(arguments=[], devices=[], lanes=[{"suite": "s"}])
    head = [json.dumps(start), '{"event": "listed", "lane": 0, "ids": ["a"]}']
    project.write("run/journal.jsonl", "".join(line + "\n" for line in [*head, *lines]))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f'{{"deep": {DEEP}, "event": "note", "text": ""}}', "more than 32 levels of nesting"),
        (json.dumps({"event": "later", **dict.fromkeys(range(10_000))}), "more than 10000 keys"),
        ('{"event": "withdrawn", "job": 1e30}', "'job' must be a whole number"),
        ('{"event": "ended", "status": 0.5, "seconds": 0, "reason": ""}', "'status' must be a whole number"),
    ],
    ids=["depth", "keys", "job", "status"],
)
def test_a_journal_that_is_refused(project, line, message):
    write_journal(project, line)
    run = project.testbay("report", "run")
    assert (run.status, "journal.jsonl:3: " in run.stderr, message in run.stderr) == (3, True, True)


@pytest.mark.parametrize("event", ["finished", "suspected"])
@pytest.mark.parametrize("runs", [["run"], ["run", "copy"]], ids=["one", "merged"])
@pytest.mark.parametrize(
    ("log", "is_quoted"),
    [
        ("logs/a..log", True),
        ("{}/other.log", False),
        ("../other.log", False),
        ("logs/../../other.log", False),
    ],
)
def test_a_journal_can_name_only_logs_in_its_folder(project, event, runs, log, is_quoted):
    for name in ("other.log", "run/logs/a..log", "copy/logs/a..log"):
        project.write(name, "words of the file\n")
    failure = {"outcome": "failed", "log": log.format(project.folder)}
    failure["ranks"] = [dict(failure)]
    attempt = {**failure, "purpose": "ordinary"}
    result = {**failure, "suite": "s", "id": "a", "attempts": [attempt]}
    write_journal(project, json.dumps({"event": event, "job": 0, "result": result, "attempt": attempt}))
    project.write("copy/journal.jsonl", project.read("run/journal.jsonl"))
    run = project.testbay("report", *runs, "--html", "a.html", "--junit", "a.xml")
    assert (run.status, run.outcomes) == (1, {"a": "failed"})
    assert "other.log" not in json.dumps(run.report)
    for report in ("a.html", "a.xml"):
        assert ("words of the file" in project.read(report)) == is_quoted


def test_a_finding_on_the_largest_line_number_is_reported(project):
    project.write("a.cu", "one\n")
    finding = {"kind": "race", "file": "a.cu", "line": 2**31 - 1, "source": "one"}
    result = {"suite": "s", "id": "a", "outcome": "findings", "findings": [finding]}
    write_journal(project, json.dumps({"event": "finished", "job": 0, "result": result}))
    assert project.testbay("report", "run", "--html", "a.html", "--junit", "a.xml").status == 1
    assert '"around":null' in project.read("a.html")
    assert "a.cu:2147483647" in ET.parse(project.folder / "a.xml").find(".//failure").text


@pytest.mark.parametrize(
    ("line", "size", "note"),
    [
        (f'{{"deep": {DEEP}, "id": "a"}}', None, "has damaged lines"),
        ('{"arch": "", "tool": "", "suite": "s", "id": "a", "day": 1e30}', None, "has damaged lines"),
        ("", 2**30 + 1, "has more than 1 GiB"),
    ],
    ids=["depth", "day", "size"],
)
def test_history_past_a_limit_costs_no_run_and_is_mended(project, line, size, note):
    project.write("testbay.toml", ONE_TEST)
    history = project.write(".testbay/history.jsonl", line + "\n")
    os.truncate(history, size or history.stat().st_size)
    run = project.run()
    assert (run.status, note in "".join(run.report["notes"])) == (0, True)
    assert note not in project.run().output


def compare_with_itself(project, header, data=b"\0", header_size=None):
    """`header` is a .safetensors file's. What `header_size` adds to it is a hole in the file."""
    size = header_size or len(header)
    with open(project.folder / "a.safetensors", "wb") as file:
        file.write(struct.pack("<Q", size) + header.encode())
        file.seek(8 + size)
        file.write(data)
    return project.testbay("compare", "a.safetensors", "a.safetensors", "--quiet", report=False)


def one_tensor(shape, offsets=(0, 1)):
    return json.dumps({"a": {"dtype": "U8", "shape": shape, "data_offsets": offsets}})


@pytest.mark.parametrize(
    ("header", "header_size", "message"),
    [
        ("{", 100_000_001, "its header has more than 100 MB"),
        (f'{{"a": {DEEP}}}', None, "more than 32 levels of nesting"),
        (one_tensor([1] * 65), None, "has more than 64 axes"),
        (one_tensor([2**31, 2**31, 0]), None, "has an impossible shape"),
        (one_tensor([1.5]), None, "'shape' must be a whole number"),
        (one_tensor([1], [0, 1e30]), None, "'data_offsets' must be a whole number"),
    ],
    ids=["size", "depth", "axes", "elements", "fraction", "offset"],
)
def test_a_tensor_file_that_is_refused(project, header, header_size, message):
    run = compare_with_itself(project, header, header_size=header_size)
    assert (run.status, message in run.stderr) == (3, True)


def test_a_tensor_can_have_64_axes_and_a_file_many_tensors(project):
    assert compare_with_itself(project, one_tensor([1] * 64)).status == 0
    tensors = {i: {"dtype": "U8", "shape": [], "data_offsets": [i, i + 1]} for i in range(20_000)}
    run = compare_with_itself(project, json.dumps(tensors), bytes(20_000))
    assert (run.status, run.stdout) == (0, "20000 of 20000 tensors match\n")
