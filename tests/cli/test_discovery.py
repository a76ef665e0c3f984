"""No test of a folder vanishes because another kind is there too."""

import shutil

import pytest
from support import BUILD


def ids_found(project, *paths):
    return set(project.testbay("list", *paths, "-k", "Succeeds or test_a", report=False).stdout.split())


@pytest.fixture
def mixed(project):
    (project.folder / "sub").mkdir()
    (project.folder / "sub/features").symlink_to(BUILD / "tests" / "features")
    return project


@pytest.mark.parametrize(
    ("name", "text", "path"),
    [
        ("pytest.toml", '[pytest]\npython_files = ["check_*.py"]', "."),
        (".pytest.toml", '[pytest]\npython_files = ["check_*.py"]', "sub"),
        (".pytest.ini", "[pytest]\npython_files = check_*.py", "."),
        ("pyproject.toml", '[tool.pytest.ini_options]\naddopts = "-o python_files=check_*.py"', "sub"),
    ],
)
def test_pytests_config_names_its_files(mixed, name, text, path):
    mixed.write(name, text)
    mixed.write("sub/check_it.py", "def test_a(): assert False")
    assert ids_found(mixed, path) == {"sub/features::Plain.Succeeds", "sub/check_it.py::test_a"}


def test_links_to_folders_are_followed_once(mixed):
    mixed.write("../elsewhere/test_it.py", "def test_a(): assert False")
    shutil.copy(BUILD / "tests" / "features", mixed.folder / "../elsewhere/far")
    (mixed.folder / "linked").symlink_to("../elsewhere")
    (mixed.folder / "again").symlink_to("sub")
    assert ids_found(mixed) == {
        "sub/features::Plain.Succeeds",
        "linked/far::Plain.Succeeds",
        "linked/test_it.py::test_a",
    }


def test_a_link_upward_and_a_helper_script_add_nothing(mixed):
    (mixed.folder / "sub/up").symlink_to("../..")
    mixed.write("../test_outside.py", "def test_a(): pass")
    mixed.write("sub/generate.py", "raise SystemExit(1)")
    assert ids_found(mixed, "sub", "--python", "/no/such/python") == {"sub/features::Plain.Succeeds"}
