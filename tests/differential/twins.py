"""Two copies of one project, so that neither runner sees what the other has left."""

import subprocess

from machine import FakeMachine


def files_in(project, ignored=()):
    """By path, the content of each file. Links, testbay's own folder and `ignored` names are left out."""
    left_out = {".testbay", "__pycache__", *ignored}
    paths = {path.relative_to(project.folder): path for path in project.folder.rglob("*")}
    return {
        str(name): path.read_bytes()
        for name, path in paths.items()
        if path.is_file() and not path.is_symlink() and left_out.isdisjoint(name.parts)
    }


class Twins:
    """The framework's own runner works in `own`, and testbay in `ours`. Iterating gives both."""

    def __init__(self, folder):
        (folder / "own").mkdir()
        (folder / "ours").mkdir()
        self.own = FakeMachine(folder / "own" / "project")
        self.ours = FakeMachine(folder / "ours" / "project")

    def __iter__(self):
        return iter((self.own, self.ours))

    def write(self, name, text):
        return [project.write(name, text) for project in self]

    def run_own(self, *argv, env=None):
        """Standard error is part of the result's `stdout`."""
        done = subprocess.run(
            list(map(str, argv)),
            cwd=self.own.folder,
            env={**self.own.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="backslashreplace",
            timeout=300,
        )
        print(done.stdout[-20000:])  # pytest shows it if the test fails
        return done

    def assert_same_files(self, ignored=()):
        ours, own = files_in(self.ours, ignored), files_in(self.own, ignored)
        assert ours == own, f"testbay left {ours}, and the framework's runner {own}"
