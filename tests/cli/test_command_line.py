"""Bad input gets an error that names the cause."""

import pytest


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["run", "--tools", "memchek"], 2, "did you mean 'memcheck'?"),
        (["run", "--timout", "5"], 2, "did you mean '--timeout'?"),
        (["run", "--tb=short"], 2, "go after --"),
        (["run", "--timeout", "soon"], 2, "'soon' is not a duration"),
        (["run", "-j", "0"], 2, "'0' is not a whole number from 1"),
        (["run", "--isolation", "thread"], 2, "reuse, file or test"),
        (["run", "--framework", "pytset"], 2, "did you mean 'pytest'?"),
        (["run", "-k", "a and"], 2, "column 6"),
        (["run", "--tools", "memcheck", "--devices", "cpu"], 2, "needs a GPU"),
        (["run", "--tool-arg=--padding=8"], 2, "needs a tool"),
        (["run", "missing.py"], 3, "cannot find missing.py"),
        (["run", "--python", "python0"], 3, "python0"),
        (["run", "--junit", "/proc/none/junit.xml"], 3, "/proc/none"),
        (["report"], 3, "there is no run"),
        (["report", "yesterday"], 2, "'yesterday' is neither"),
        (["rnu"], 2, "did you mean 'run'?"),
    ],
)
def test_errors(project, args, status, message):
    run = project.testbay(*args, report=False)
    assert run.status == status
    assert run.stderr.startswith("error: ")
    assert message in run.stderr


def test_an_empty_folder_is_status_5(project):
    assert project.run().status == 5


def test_help(project):
    run = project.testbay("run", "--help")
    assert run.status == 0
    assert "--tools LIST" in run.stdout


def test_what_a_test_sees(project):
    project.write(
        "test_a.py",
        """
        import os, socket, pytest
        @pytest.mark.parametrize("n", range(2))
        def test_a(n):
            assert os.environ["TESTBAY_TOOL"] == os.environ["TESTBAY_DEVICES"] == ""
            assert os.listdir(os.environ["TESTBAY_TMPDIR"]) == []
            os.mkdir(os.path.join(os.environ["TESTBAY_TMPDIR"], "mine"))
            with socket.socket() as server:
                server.bind(("127.0.0.1", int(os.environ["TESTBAY_PORT"])))
        """,
    )
    assert project.run("--isolation", "test").status == 0
