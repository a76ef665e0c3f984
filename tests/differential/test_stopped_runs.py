"""Random suites whose runs are stopped at random moments, mended in part, and rerun, beside plain pytest.

STOP_SEEDS=0-199 asks for the long form. A seed fixes the suite and the stops, but not their exact timing.
"""

import os
import random
import signal
import subprocess
import sys
import time

import pytest
from machine import FakeMachine
from support import wait_until

FIRST, _, LAST = os.environ.get("STOP_SEEDS", "0-7").partition("-")
MENDABLE = "assert os.path.exists('mended-{name}')"
# A test's body, and how common it is. `state` is its file's own.
BODIES = [
    ("pass", 6),
    (MENDABLE, 3),
    ("state.add('dirty')", 2),
    ("state.add('dirty'); " + MENDABLE, 2),
    ("assert 'dirty' not in state", 2),
    (MENDABLE + "; assert 'dirty' not in state", 1),
    ("'dirty' in state or pytest.skip('clean'); " + MENDABLE, 1),
    ("'dirty' in state or pytest.skip('clean'); assert 0", 0.5),
]


def write_suite(project, chance):
    """Returns the names of its tests."""
    names = []
    for file in range(chance.randint(1, 2)):
        lines = ["import os, time, pytest", "from scripted import note", "state = set()"]
        for body in chance.choices(*zip(*BODIES), k=chance.randint(3, 6)):
            names.append(f"t{len(names)}")
            lines.append(f"def test_{names[-1]}(): note(0); time.sleep(0.02); {body.format(name=names[-1])}")
        project.write(f"test_{file}.py", "\n".join(lines))
    return names


def stop_at_random(project, process, chance, tests):
    """Counts the tests that begin, trials among them, so that a stop falls anywhere on any machine."""
    begun = len(project.notes()) + chance.randint(1, tests + 4)
    wait_until(lambda: len(project.notes()) >= begun or process.poll() is not None, 300)
    time.sleep(chance.uniform(0, 0.03))
    process.send_signal(chance.choice([signal.SIGINT, signal.SIGINT, signal.SIGTERM, signal.SIGKILL]))


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
def test_no_rerun_is_green_while_pytest_is_red(tmp_path, seed):
    chance = random.Random(seed)
    project = FakeMachine(tmp_path / "project")
    names = write_suite(project, chance)

    def pytest_is_green():
        command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
        return (
            subprocess.run(command, cwd=project.folder, env=project.env, capture_output=True).returncode == 0
        )

    command = ["run", f"-j{chance.randint(1, 2)}", *chance.choice([[], [], ["-x"]])]
    for _ in range(chance.randint(1, 3)):
        process = project.start(*command)
        stop_at_random(project, process, chance, len(names))
        assert project.finish(process).status != 0 or pytest_is_green()
        project.wait_for_clean_up()
        for name in chance.sample(names, len(names) // 2):
            project.write(f"mended-{name}", "")
        command = ["rerun"]

    for name in names:
        project.write(f"mended-{name}", "")
    assert (project.testbay("rerun").status == 0) == pytest_is_green()
