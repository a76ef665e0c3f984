"""A worker that is given ids to collect imports only their files. These tests speak the worker's protocol."""

import contextlib
import os

import pytest
from support import BUILD
from worker_client import Controller, Slot

FRAMEWORKS = pytest.mark.parametrize("framework", ["pytest", "functions"])
A, B, C = (f"test_{name}.py::test_it" for name in "abc")


@pytest.fixture
def start(project):
    """Starts a Slot or a Controller, and ends it after the test."""
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    project.env["PYTHONPATH"] += os.pathsep + str(BUILD / "pytest_plugins")
    with contextlib.ExitStack() as stack:
        yield lambda kind, **settings: stack.enter_context(contextlib.closing(kind(project, **settings)))


def write_files(project, imports_torch=""):
    """Three files that each note their import. Those that are named import a stand-in for torch first."""
    project.write("torch/__init__.py", "manual_seed = int")
    for name in "abc":
        heavy = "import torch" if name in imports_torch else ""
        project.write(
            f"test_{name}.py", f"{heavy}\nfrom scripted import note\nnote({name!r})\ndef test_it(): pass"
        )


def passes(slot, test_id):
    return (slot.run(test_id)["outcome"], slot.end_worker()) == ("passed", 0)


@FRAMEWORKS
def test_it_imports_only_the_files_of_its_ids(project, start, framework):
    write_files(project, imports_torch="b")
    slot = start(Slot, framework=framework, collect=[B])
    assert (slot.ready["narrowed"], {"tests", "missing"} & set(slot.ready)) == (True, set())
    assert (project.notes(), slot.templates) == (["b"], [])
    assert passes(slot, B)


@FRAMEWORKS
def test_a_fork_in_the_middle_of_collection_skips_the_remaining_files(project, start, framework):
    write_files(project, imports_torch="a")
    slot = start(Slot, framework=framework)
    assert [test["id"] for test in slot.ready["tests"]] == [A, B, C]
    assert [template.hello["collected"] for template in slot.templates] == [False, True]
    assert passes(slot, A)
    early, collected = slot.templates

    slot.fork(early, collect=[C])
    assert (slot.ready["narrowed"], project.notes()[3:]) == (True, ["a", "c"])
    assert passes(slot, C)

    slot.fork(collected, collect=[C])
    assert {"narrowed", "tests"}.isdisjoint(slot.ready)
    assert passes(slot, B)


@FRAMEWORKS
def test_a_template_left_before_the_first_skip_can_fork_a_whole_worker(project, start, framework):
    write_files(project, imports_torch="a")
    slot = start(Slot, framework=framework, collect=[A])
    assert passes(slot, A)
    (template,) = slot.templates
    slot.fork(template)
    assert ("narrowed" in slot.ready, project.notes()) == (False, ["a", "a", "b", "c"])
    assert passes(slot, C)


def test_ids_conftests_and_arguments_are_those_of_a_whole_collection(project, start):
    write_files(project)
    project.write("other/conftest.py", "from scripted import note\nnote('conftest')")
    project.write("package/__init__.py", "")
    project.write("package/conftest.py", "import pytest\n@pytest.fixture\ndef one(): return 1")
    project.write("package/test_d.py", "class TestD:\n    def test_it(self, one): assert one == 1")
    paths = [A, "other", "package/test_d.py", "package/test_d.py"]
    duplicate = "project/package/test_d.py::TestD::test_it#2"
    settings = {"paths": paths, "args": ["--keep-duplicates"], "base": str(project.folder.parent)}
    assert start(Slot, **settings).ready["tests"][-1]["id"] == duplicate

    slot = start(Slot, **settings, collect=[duplicate])
    assert project.notes() == ["conftest", "a", "conftest"]
    assert passes(slot, duplicate)


def test_a_hook_that_selects_by_position_does_not_lose_the_test(project, start):
    write_files(project)
    project.write("conftest.py", "def pytest_collection_modifyitems(items): del items[0]")
    assert passes(start(Slot, collect=[B]), B)


@FRAMEWORKS
def test_it_names_the_ids_that_need_a_skipped_file(project, start, framework):
    project.write("test_a.py", "import builtins\nbuiltins.ready = True\ndef test_it(): pass")
    project.write("test_b.py", "assert ready\ndef test_it(): pass")
    slot = start(Slot, framework=framework, collect=[B])
    assert slot.ready["missing"] == [B]
    result = slot.run(B)
    assert (result["outcome"], "skipped other test files" in result["message"]) == ("error", True)
    assert slot.end_worker() == 0


def test_the_controller_uses_its_reports_and_deletes_no_snapshot(project, start):
    for name in "ab":
        project.write(f"test_{name}.py", "def test_it(snapshot): assert snapshot == 1")
        project.write(
            f"__snapshots__/test_{name}.ambr", "# serializer version: 1\n# name: test_it\n  1\n# ---\n"
        )
    project.write(
        "conftest.py",
        """
        from scripted import note
        def pytest_runtest_makereport(item):
            item.user_properties[:] = [("collected", len(item.session.items))]
        def pytest_runtest_logreport(report):
            if hasattr(report, "node") and report.when == "teardown":
                note(f"{report.nodeid} {report.item_index} of {report.user_properties[0][1]}")
        """,
    )
    args = ["-p", "syrupy", "--snapshot-update"]
    controller = start(Controller, args=args)
    for number, (test_id, collect) in enumerate([(A, []), (B, [B])]):
        slot = start(Slot, args=args, controller=str(controller.folder), collect=collect)
        result = slot.run(test_id, attempt=(number, 0))
        assert (result["outcome"], slot.end_worker()) == ("passed", 0)
        controller.pass_on(test_id, result, attempt=(number, 0))
    assert controller.finish() == 0
    assert project.notes() == [f"{A} 0 of 2", f"{B} 1 of 1"]
    assert len(list(controller.folder.glob("listing-*"))) == 1
    assert all("test_it" in project.read(f"__snapshots__/test_{name}.ambr") for name in "ab")


@FRAMEWORKS
def test_a_fork_exits_as_the_first_worker_does(project, start, framework):
    project.write("log.py", "file = open('log.txt', 'a')\ndef write(text): file.write(text)")
    project.write(
        "test_a.py",
        """
        import atexit, ctypes
        from log import write
        libc = ctypes.CDLL(None)
        atexit.register(write, "handler ")
        def test_it(): write("test ")
        def test_status(): libc["__cxa_atexit"](libc._exit, ctypes.c_void_p(7), None)
        """,
    )
    slot = start(Slot, framework=framework)
    assert passes(slot, A)
    slot.fork(slot.templates[-1])
    assert passes(slot, A)
    assert project.read("log.txt") == "test handler " * 2

    slot.fork(slot.templates[-1])
    assert (slot.run("test_a.py::test_status")["outcome"], slot.end_worker()) == ("passed", 7)
