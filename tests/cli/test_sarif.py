"""--sarif: the findings, for code scanning."""

import json

import pytest

OOB = "launch memcheck-oob"
SOURCE = "".join(f"source line {n} {{\n" for n in range(1, 30))


@pytest.fixture(autouse=True)
def gpu(project):
    project.add_gpu()


def sarif_of(project, verb, *args, **options):
    project.testbay(verb, *args, "--sarif", "out.sarif", **options)
    log = json.loads(project.read("out.sarif"))
    assert log["version"] == "2.1.0"
    (run,) = log["runs"]
    return run


def check(project, tests, tools="memcheck", **options):
    return sarif_of(project, "run", project.gtest(tests), "--tools", tools, "-j2", **options)


def place(result):
    (location,) = result["locations"]
    return location["physicalLocation"]["artifactLocation"], location["physicalLocation"]["region"][
        "startLine"
    ]


def move_findings(project, **changes):
    def move(events):
        for event in events:
            for finding in event.get("result", {}).get("findings", []):
                finding.update(changes)
        return events

    project.edit_journal(move)


def test_a_finding_that_tests_share_is_one_result(project):
    project.write("planted.cu", SOURCE)
    tests = {"S.a": OOB, "S.b": OOB, "S.c": "launch racecheck-race", "S.d": "launch use; fail"}
    run = check(project, tests, "memcheck,racecheck")
    write, race = run["results"]
    rules = run["tool"]["driver"]["rules"]
    assert [rules[result["ruleIndex"]]["id"] for result in (write, race)] == ["invalid-write", "race"]
    assert all(rule[key]["text"] for rule in rules for key in ("shortDescription", "fullDescription", "help"))
    assert (write["ruleId"], write["level"]) == ("invalid-write", "error")
    assert place(write) == ({"uri": "planted.cu", "uriBaseId": "%SRCROOT%"}, 10)
    assert run["originalUriBaseIds"]["%SRCROOT%"]["uri"] == project.folder.as_uri() + "/"
    assert [test["id"] for test in write["properties"]["tests"]] == ["scripted::S.a", "scripted::S.b"]
    assert "source line 10 {{\n" in write["message"]["text"]
    assert "scripted::S.a [memcheck]\n  scripted::S.b [memcheck]" in write["message"]["text"]
    device, host = (stack["frames"][0] for stack in write["stacks"])
    assert device["location"]["physicalLocation"]["region"]["startLine"] == 10
    assert (host["location"]["logicalLocations"][0]["name"], host["module"]) == ("main", "planted")
    assert run["invocations"][0]["executionSuccessful"]


def test_a_fingerprint_follows_its_line_when_that_moves(project):
    project.write("planted.cu", SOURCE)
    (first,) = check(project, {"S.a": OOB})["results"]
    move_findings(project, line=25, count=7)
    (moved,) = sarif_of(project, "report")["results"]
    move_findings(project, source="another statement")
    (other,) = sarif_of(project, "report")["results"]
    assert place(moved)[1] == 25
    assert first["partialFingerprints"] == moved["partialFingerprints"] != other["partialFingerprints"]


def test_code_scanning_knows_an_alert_by_its_own_hash_of_the_line(project):
    def hash_at(line, text):
        (project.folder / "planted.cu").write_bytes(text)
        move_findings(project, line=line, source="b")
        return sarif_of(project, "report")["results"][0]["partialFingerprints"]["primaryLocationLineHash"]

    check(project, {"S.a": OOB})
    assert hash_at(2, b"a\nb\nc\nd") == "54703d4cd895b18:1"  # as GitHub's upload action computes it
    assert hash_at(4, "é😀\r\n\r\na\r\n\tb\r\nc\r\nd".encode()) == "54703d4cd895b18:1"
    assert hash_at(2, b"\xff\nb\n") == hash_at(3, b"\xff\n\nb\n") != ""


def test_paths_are_encoded_and_start_at_the_workspace(project):
    check(project, {"S.a": OOB})
    move_findings(project, file="k ü/a#1%:.cu")
    (result,) = sarif_of(project, "report", env={"GITHUB_WORKSPACE": str(project.folder.parent)})["results"]
    assert place(result)[0]["uri"] == "project/k%20%C3%BC/a%231%25%3A.cu"

    move_findings(project, file="/opt/a library/k.cuh")
    (result,) = sarif_of(project, "report")["results"]
    assert place(result)[0] == {"uri": "file:///opt/a%20library/k.cuh"}
    project.write("planted.cu", SOURCE)  # which is on its stack
    (result,) = sarif_of(project, "report")["results"]
    assert place(result)[0]["uri"] == "planted.cu"


def test_a_finding_without_a_line_still_has_a_place(project):
    (result,) = check(project, {"S.a": "launch memcheck-no-lineinfo"})["results"]
    assert place(result) == ({"uri": "scripted", "uriBaseId": "%SRCROOT%"}, 1)


def test_a_tool_that_could_not_check_is_not_a_clean_scan(project):
    run = check(project, {"S.a": "launch unchecked"})
    (invocation,) = run["invocations"]
    assert (run["results"], invocation["executionSuccessful"]) == ([], False)
    assert invocation["toolExecutionNotifications"][0]["level"] == "error"
