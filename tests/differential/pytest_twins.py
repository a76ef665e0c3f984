"""Twins in which the framework is pytest, with the plugins of requirements.txt to hand."""

import json
import os
import shlex
import sys
from typing import NamedTuple

from support import BUILD, short_name
from twins import Twins, files_in

PLUGINS = BUILD / "pytest_plugins"
# Only a pytest that collects writes this list, and a controller does not. Neither does xdist's.
COLLECTED_IDS = "nodeids"


class Verdicts(NamedTuple):
    status: int
    outcomes: dict  # by `short_name`

    def but(self, status=None, **outcomes):
        """With these differences. A test whose outcome is None has none."""
        changed = {name: outcome for name, outcome in {**self.outcomes, **outcomes}.items() if outcome}
        return Verdicts(self.status if status is None else status, changed)


class PytestTwins(Twins):
    """Arguments are strings, split as a shell would."""

    def __init__(self, folder, files, env=None):
        assert PLUGINS.is_dir(), "scripts/test installs the plugins"
        super().__init__(folder)
        self._verdicts = folder / "verdicts.json"
        for project in self:
            project.env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each pytest compiles its plugins again
            path = os.pathsep.join([project.env["PYTHONPATH"], str(PLUGINS)])
            project.env.update({"PYTHONPATH": path, **(env or {})})
        for name, text in files.items():
            self.write(name, text)

    def pytest(self, args=""):
        self._verdicts.write_text("{}")
        argv = [sys.executable, "-m", "pytest", "-p", "own_verdicts", *shlex.split(args)]
        self.own_run = self.run_own(*argv, env={"OWN_VERDICTS": str(self._verdicts)})
        outcomes = json.loads(self._verdicts.read_text())
        return Verdicts(self.own_run.returncode, {short_name({"id": t}): o for t, o in outcomes.items()})

    def testbay(self, args):
        self.our_run = self.ours.testbay(*shlex.split(args))
        return Verdicts(self.our_run.status, self.our_run.outcomes)

    def assert_same_files(self, ignored=()):
        own, ours = (files_in(project, [COLLECTED_IDS, *ignored]) for project in self)
        for files in own, ours:  # its order is that in which the failures came
            files.update({name: json.loads(files[name]) for name in files if name.endswith("lastfailed")})
        differences = {name: (ours.get(name), own.get(name)) for name in {*ours, *own}}
        differences = {name: pair for name, pair in differences.items() if pair[0] != pair[1]}
        assert not differences, f"by file, what testbay has left and what pytest has: {differences}"
