"""The arguments, fixtures and plugins that people already use with pytest."""

import xml.etree.ElementTree as ET

import pytest

TESTS = """
    import pytest, time
    @pytest.mark.slow
    def test_slow(): time.sleep(1)
    def test_bad(): assert False
    def test_last(): pass
"""


@pytest.fixture(autouse=True)
def _plugins(project):
    project.load_installed_plugins()


@pytest.fixture
def tests(project):
    project.write("test_a.py", TESTS)
    project.write("pytest.ini", "[pytest]\nmarkers = slow")
    return project


@pytest.mark.parametrize("dashes", [[], ["--"]])
def test_arguments_mean_the_same_before_and_after_the_dashes(tests, dashes):
    assert set(tests.run(*dashes, "-m", "not slow", "-k", "slow or last").outcomes) == {"last"}
    assert tests.run(*dashes, "-m", "slow", "--timeout=0.3").outcomes == {"slow": "timeout"}
    run = tests.run(*dashes, "-n1", "-x", "--junit-xml", "out/r.xml")
    assert run.outcomes == {"slow": "passed", "bad": "failed", "last": "not-run"}
    assert ET.parse(tests.folder / "out/r.xml").getroot().get("tests") == "3"


def test_junit_in_pytests_own_config_has_every_test(tests):
    tests.write("pytest.ini", "[pytest]\nmarkers = slow\naddopts = --junitxml=r.xml")
    tests.run("-j2")
    assert ET.parse(tests.folder / "r.xml").getroot().get("tests") == "3"


def test_pytest_timeouts_settings_become_the_runners(project):
    project.write("pytest.ini", "[pytest]\ntimeout = 0.3")
    body = "(): time.sleep(0.8)\n"
    project.write(
        "test_a.py", f"import pytest, time\ndef test_a{body}@pytest.mark.timeout(30)\ndef test_b{body}"
    )
    assert project.run().outcomes == {"a": "timeout", "b": "passed"}
    assert project.run("--timeout", "30").status == 0


def test_n_starts_that_many_workers_with_xdists_names(project):
    project.write(
        "test_a.py",
        """
        import os, pytest, time
        @pytest.mark.parametrize("n", range(3))
        def test_a(n, worker_id, testrun_uid, tmp_path_factory):
            assert os.environ["PYTEST_XDIST_WORKER"] == worker_id
            assert int(os.environ["PYTEST_XDIST_WORKER_COUNT"]) >= 3
            shared = tmp_path_factory.getbasetemp().parent
            (shared / f"{testrun_uid}.{worker_id}").touch(exist_ok=False)
            while len(list(shared.glob(f"{testrun_uid}.gw[012]"))) < 3: time.sleep(0.01)
        """,
    )
    assert project.run("--timeout", "120", "--", "-n", "3").status == 0


def test_a_conftest_that_deals_out_gpus_stays_in_its_lease(project):
    gpus = [project.add_gpu() for _ in range(4)]
    project.write(
        "conftest.py",
        """
        import os, pytest
        os.environ["CUDA_VISIBLE_DEVICES"] = os.environ["PYTEST_XDIST_WORKER"][2:]
        @pytest.fixture(autouse=True)
        def deal(worker_id, monkeypatch): monkeypatch.setenv("CUDA_VISIBLE_DEVICES", worker_id[2:] + ",1")
        """,
    )
    project.write(
        "test_a.py",
        """
        import os, subprocess
        def seen(**how):
            return subprocess.check_output(["printenv", "CUDA_VISIBLE_DEVICES"], text=True, **how).strip()
        def test_dealt(): assert seen(env=dict(os.environ)) == os.environ["TESTBAY_DEVICES"]
        def test_in_the_body(monkeypatch):
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
            assert (os.environ["CUDA_VISIBLE_DEVICES"], seen()) == ("0,1", os.environ["TESTBAY_DEVICES"])
            monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
            assert seen() == os.environ["TESTBAY_DEVICES"]
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
            assert seen() == ""
        """,
    )
    run = project.run("-j2", "--devices", "2,3", "--mask-form", "uuid")
    assert run.status == 0
    assert {device for result in run.results for device in result["devices"]} <= set(gpus[2:])


def test_a_group_stays_in_one_worker(project):
    for name in "ab":
        tests = "@pytest.mark.xdist_group('g')\n@pytest.mark.parametrize('n', range(3))\n"
        tests += f"def test_{name}(n): perform('note-pid; sleep 0.3')\ndef test_free_{name}(): pass"
        project.write(
            f"test_{name}.py", "import pytest\nfrom scripted import perform\nperform('meet 3')\n" + tests
        )
    assert project.run("--", "-n3", "--dist", "loadgroup").status == 0
    assert (len(project.notes()), len(set(project.notes()))) == (6, 1)


@pytest.mark.parametrize(("chosen", "status", "total"), [("test", 0, "100%"), ("test_a", 1, "75%")])
def test_coverage_is_of_all_the_workers(project, chosen, status, total):
    project.write("lib.py", "def a():\n    return 1\ndef b():\n    return 1\n")
    workers = 2 if chosen == "test" else 1
    for name in "ab":
        test = f"def test_{name}(): lib.{name}(); scripted.meet({workers})"
        project.write(f"test_{name}.py", f"import lib, scripted\n{test}")
    run = project.run(
        "-j2",
        "-k",
        chosen,
        "--",
        "--cov=lib",
        "--cov-fail-under=100",
        "--cov-report=xml",
        "--cov-report=term",
    )
    assert run.status == status
    assert {line.split()[-1] for line in run.stdout.splitlines() if "TOTAL" in line} == {total}
    assert (
        float(ET.parse(project.folder / "coverage.xml").getroot().get("line-rate")) == int(total[:-1]) / 100
    )


def test_arguments_go_only_to_the_framework_that_they_are_for(project):
    project.write("test_a.py", "def test_a(): pass\ndef test_b(): pass")
    commands = '[[suite]]\nname = "c"\ncommand = ["sh", "-c", "test $# = 0", "sh"]\n'
    project.write("testbay.toml", commands + '[[suite]]\nname = "p"\npaths = "."')
    assert project.run("--", "-k", "test_b").outcomes == {"c": "passed", "b": "passed"}
