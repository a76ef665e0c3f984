"""One script of actions as a suite of each kind that can have ranks, built for either MPI."""

import json
import os
from pathlib import Path

# Ranks that wait for each other spin, so a grace period that runs out costs a core for each.
SHORT_GRACE = 0.3


def use_mpi(project, mpi):
    """Makes mpi4py load this one, and makes ranks start quickly and leave each other the cores."""
    project.env.update(HWLOC_COMPONENTS="-gl,-opencl,-pci,-linuxio")
    project.env.update(OMPI_MCA_mpi_yield_when_idle="1", OMPI_MCA_pml="ob1", OMPI_MCA_btl="self,vader")
    project.env.update(OMPI_MCA_osc="sm", OMPI_MCA_odls_base_sigkill_timeout="0")
    project.env["MPI4PY_LIBMPI"] = {"openmpi": "libmpi.so.40", "mpich": "libmpi.so.12"}[mpi]
    alias = project.folder.parent / "lib/libmpi.so.12"  # Debian has it under another name
    if not alias.exists():
        alias.parent.mkdir()
        alias.symlink_to(next(Path("/usr/lib").glob("*/libmpich.so.12")))
        project.env["LD_LIBRARY_PATH"] += os.pathsep + str(alias.parent)


class RankedSuite:
    def __init__(self, project, framework, mpi, ranks=2):
        self.project, self.framework, self.mpi, self.ranks = project, framework, mpi, ranks
        use_mpi(project, mpi)

    def write(self, tests, main="mpi init"):
        """Returns the arguments that select it."""
        if self.framework == "pytest":
            lines = ["from scripted import perform", f"perform({main!r})"]
            lines += [f"def test_{name}(): perform({actions!r})" for name, actions in tests.items()]
            self.project.write("test_s.py", "\n".join(lines) + "\n")
            return ["test_s.py"]
        script = {f"S.{name}": actions for name, actions in tests.items()}
        self.project.gtest({**script, "main": main, "exit": "mpi finalize"}, f"scripted_{self.mpi}")
        if self.framework == "gtest":
            return ["scripted"]
        command = 'command = ["./scripted", "--gtest_filter=S.{test}"]'
        self.project.write(
            "testbay.toml", f'[[suite]]\nname = "c"\ntests = {json.dumps(list(tests))}\n{command}\n'
        )
        return []

    def launch(self, *args, grace=120, **options):
        """Where a failure leaves its peers waiting for ever, pass `SHORT_GRACE`."""
        flags = ["--ranks", self.ranks, "--launcher", self.mpi, "--grace", grace]
        return self.project.run(*args, *flags, **options)

    def run(self, tests, *args, main="mpi init", **options):
        return self.launch(*self.write(tests, main), *args, **options)
