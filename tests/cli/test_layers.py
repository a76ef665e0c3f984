"""scripts/check_layers.py, on small source trees."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/check_layers.py"


def problems(src, files):
    for name, text in files.items():
        (src / name).parent.mkdir(parents=True, exist_ok=True)
        (src / name).write_text(text)
    run = subprocess.run([sys.executable, SCRIPT, src], capture_output=True, text=True)
    assert run.returncode == (1 if run.stderr else 0)
    return run.stderr


def test_a_folder_may_include_itself_and_earlier_ones(tmp_path):
    text = '#include "run/a.hpp"\n#include "os/b.hpp"\n#include "testbay/compare.hpp"\n#include <sys/wait.h>'
    assert not problems(tmp_path, {"run/part/a.cpp": text})


@pytest.mark.parametrize(
    ("name", "header", "message"),
    [
        ("config/a.hpp", "tools/b.hpp", "src/config/a.hpp:2: cannot include tools/b.hpp: tools/ comes after"),
        ("text/a.cpp", "os/b.hpp", "os/ comes after text/"),
        ("os/a.cpp", "../cli/b.hpp", "cannot include ../cli/b.hpp: its folder is unknown"),
        ("extra/a.cpp", "os/b.hpp", "src/extra/a.cpp: its folder is unknown"),
    ],
)
def test_other_includes_and_folders_are_refused(tmp_path, name, header, message):
    assert message in problems(tmp_path, {name: f'\n#include "{header}"\n'})


@pytest.mark.parametrize(
    "definition",
    [
        "Queue::Queue(int size) : size_(size) {}",
        "Queue::~Queue() = default;",
        "const Job* Queue::front() const {",
        "std::vector<std::function<void()>> Queue::take(",
        "Queue& Queue::operator=(Queue&& other) {",
    ],
)
def test_a_class_has_one_source_file(tmp_path, definition):
    found = problems(tmp_path, {"run/a.cpp": "void Queue::push() {}", "run/b.cpp": definition})
    assert "Queue is defined in src/run/a.cpp, src/run/b.cpp" in found


@pytest.mark.parametrize(
    "text",
    [
        "void f() {\n  Queue::make();\n}",
        "const auto queue = Queue::make();",
        "Queue::Entry first_of(const Queue& queue) {",
        "// See Queue::push().",
        "class Queue {\n};\nvoid Queue::pop() {}",
    ],
)
def test_a_use_or_a_private_class_of_the_same_name_does_not_count(tmp_path, text):
    assert not problems(tmp_path, {"run/a.cpp": "void Queue::push() {}", "run/b.cpp": text})
