"""Runs the real binary on small projects, for every test in this folder."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
import uuid
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
TESTBAY = Path(os.environ.get("TESTBAY", BUILD / "testbay")).resolve()
FIXTURES = ROOT / "tests" / "fixtures"
IS_SANITIZED = TESTBAY.exists() and b"__asan_init" in TESTBAY.read_bytes()
# Variables of the caller's own test run or machine, which would change what a test sees.
FOREIGN = ("PYTEST_", "GTEST_", "TESTBAY_", "GITHUB_", "CI", "NO_COLOR", "PYTHONHASHSEED", "PYTHONUNBUFFERED")
# What a report must show as text: markup of each kind, control characters, and bytes that are not UTF-8.
AWKWARD = b"nul\0 \x1b[31mred\x1b[0m \xff \xef\xbf\xbe ]]> <!--<script></script><img src=x> &amp;"
AWKWARD_AS_TEXT = r"nul\x00 red \xff \xef\xbf\xbe ]]> <!--<script></script><img src=x> &amp;"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


class Run:
    """What a command printed, and the JSON report if it wrote one."""

    def __init__(self, status, stdout, stderr, report_file):
        self.status, self.stdout, self.stderr = status, stdout, stderr
        self.output = stdout + stderr
        text = report_file.read_text() if report_file.exists() else ""
        self.report = json.loads(text) if text else {}
        self.results = self.report.get("results", [])
        keys = [(r["suite"], r["id"], r["target"], r["tool"]) for r in self.results]
        assert len(keys) == len(set(keys)), "a job was reported twice"
        print(self.output[-20000:])  # pytest shows it if the test fails

    @property
    def outcomes(self):
        """By `short_name`."""
        outcomes = {short_name(r): r["outcome"] for r in self.results}
        assert len(outcomes) == len(self.results), "names are ambiguous"
        return outcomes

    def __getitem__(self, name):
        (result,) = [r for r in self.results if short_name(r) == name]
        return result

    def log(self, name):
        return Path(self[name]["log"]).read_bytes()


def short_name(result):
    """The test's name, the same in every framework: `a` for `f.py::test_a` and for `binary::S.a`."""
    return (result["id"].partition("::")[2] or result["id"]).removeprefix("test_").removeprefix("S.")


class Project:
    """A folder to write tests into and to run testbay in."""

    def __init__(self, folder):
        self.folder = folder
        self.temporary = folder.parent / "tmp"
        self.report_file = folder.parent / "report.json"
        folder.mkdir()
        self.temporary.mkdir()
        self.marker = uuid.uuid4().hex
        self.prefix = []  # of each command
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(FOREIGN)}
        self.env.update(
            PATH=os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
            TMPDIR=str(self.temporary),
            # Cached bytecode hides an edit that keeps a file's size and falls within the same second.
            PYTHONDONTWRITEBYTECODE="1",
            STARTED_BY_TEST=self.marker,
            # In files, since a helper process's standard error may be lost.
            ASAN_OPTIONS=f"log_path={folder.parent}/sanitizer:quarantine_size_mb=16",
            UBSAN_OPTIONS=f"log_path={folder.parent}/sanitizer:print_stacktrace=1",
        )

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def read(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def set_timeout(self, where, seconds):
        """Gives a short limit to the test that hangs, so that no other test has to be quick."""
        with (self.folder / "testbay.toml").open("a") as config:
            config.write(f'\n[[override]]\nwhere = "{where}"\ntimeout = {seconds}\n')

    def growing_times(self, seconds):
        """Yields `seconds`, and then three times as many each round, for a set-up that races a real clock.

        The caller leaves the loop once its set-up has held, and asserts after that. Whatever a round has
        added to the project's folder is removed before the next.
        """
        kept = set(self.folder.iterdir())
        while seconds < 60:
            yield seconds
            for path in set(self.folder.iterdir()) - kept:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            seconds *= 3
        raise AssertionError("the set-up did not hold, however much time it had")

    def start(self, verb, *args, env=None, report=True, **popen):
        self.report_file.unlink(missing_ok=True)
        argv = [
            *self.prefix,
            TESTBAY,
            verb,
            *(["--json", self.report_file] if report else []),
            *map(str, args),
        ]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL, **popen}
        return subprocess.Popen(argv, cwd=self.folder, env={**self.env, **(env or {})}, **options)

    def finish(self, process, seconds=300):
        try:
            stdout, stderr = process.communicate(timeout=seconds)
        finally:
            process.kill()
        reports = [path.read_text() for path in self.temporary.parent.glob("sanitizer.*")]
        assert [report for report in reports if "SUMMARY" in report or "runtime error" in report] == []
        return Run(process.returncode, (stdout or b"").decode(), (stderr or b"").decode(), self.report_file)

    def testbay(self, verb, *args, **options):
        run = self.finish(self.start(verb, *args, **options))
        assert self.processes() == [], "processes outlived the run"
        assert list(self.temporary.glob("testbay-*")) == [], "temporary folders outlived the run"
        return run

    def run(self, *args, **options):
        return self.testbay("run", *args, **options)

    def edit_journal(self, edit):
        """Replaces the last run's events by what `edit` makes of their list."""
        journal = max(self.folder.glob(".testbay/runs/*/journal.jsonl"))
        events = edit([json.loads(line) for line in journal.read_text().splitlines()])
        journal.write_text("".join(json.dumps(event) + "\n" for event in events))

    def wait_for_clean_up(self):
        """A runner that is killed between making an empty folder and starting its keeper leaves it."""
        wait_until(lambda: not self.processes())
        for folder in self.temporary.glob("testbay-*"):
            folder.rmdir()

    def processes(self):
        """The live processes that this project's commands have started, however deep."""
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            try:
                if self.marker.encode() in path.read_bytes():
                    found.append(int(path.parent.name))
            except OSError:
                continue
        return found
