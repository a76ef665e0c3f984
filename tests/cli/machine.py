"""A project on a machine whose GPUs are fake, and suites that misbehave alike in each framework."""

import json
import os

from support import BUILD, FIXTURES, Project

MASKS = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")


class FakeMachine(Project):
    """Has no GPU until a test adds one, whatever the real machine has."""

    def __init__(self, folder):
        super().__init__(folder)
        self.nvml = folder.parent / "nvml"
        self.sysroot = folder.parent / "sysroot"
        self.nvml.mkdir()
        self.env = {name: value for name, value in self.env.items() if name not in MASKS}
        self.env.update(
            FAKE_NVML=str(self.nvml),
            TESTBAY_SYSROOT=str(self.sysroot),
            LD_LIBRARY_PATH=str(BUILD / "tests" / "fake_driver"),
            PYTHONPATH=str(FIXTURES),
            # Finding and loading the installed plugins is a fifth of a short pytest run.
            PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
            PATH=os.pathsep.join([str(FIXTURES / "bin"), self.env["PATH"]]),
        )

    def add_gpu(self, arch="9 0", total=80 << 30, **files):
        """Returns its UUID."""
        index = len(list(self.nvml.glob("[0-9]*")))
        uuid = f"GPU-{index}{index}aa-fake"
        for name, value in {"uuid": uuid, "name": "Fake", "arch": arch, "total": total, **files}.items():
            path = self.nvml / str(index) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(str(value))
        return uuid

    def add_amd_node(self, version=90402, unique_id=None, allowed=True, **properties):
        nodes = self.sysroot / "sys/class/kfd/kfd/topology/nodes"
        number = len(list(nodes.glob("*")))
        properties = {
            "simd_count": 304,
            "gfx_target_version": version,
            "drm_render_minor": 128 + number,
            "unique_id": 2**63 + number if unique_id is None else unique_id,
            **properties,
        }
        files = {"properties": "".join(f"{key} {value}\n" for key, value in properties.items())}
        for bank, (heap, size) in enumerate([(1, 6 << 30), (2, 4 << 30), (0, 99 << 30)]):
            files[f"mem_banks/{bank}/properties"] = f"heap_type {heap}\nsize_in_bytes {size}\n"
        for name, text in files.items():
            (nodes / str(number) / name).parent.mkdir(parents=True, exist_ok=True)
            (nodes / str(number) / name).write_text(text)
        (self.sysroot / "dev/dri").mkdir(parents=True, exist_ok=True)
        if allowed:
            (self.sysroot / f"dev/dri/renderD{128 + number}").touch()
        if allowed and properties["simd_count"]:
            arch = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
            gpus = f"{self.env.get('FAKE_HIP_GPUS', '')},{arch}/{properties['unique_id']:016x}"
            self.env["FAKE_HIP_GPUS"] = gpus.lstrip(",")

    def gtest(self, script, program="scripted"):
        """Sets up tests/fixtures/scripted.cpp: by name, the actions, separated by `;`."""
        lines = [f"{name}\t" + actions.replace("; ", "\t") for name, actions in script.items()]
        (self.folder / "script.txt").write_text("\n".join(lines) + "\n")
        binary = self.folder / "scripted"
        if not binary.exists():
            binary.symlink_to(BUILD / "tests" / program)
        return "scripted"

    def load_installed_plugins(self):
        """Lets pytest load xdist, pytest-cov and pytest-timeout by itself, as it does for a user."""
        del self.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]

    def notes(self):
        return self.read("notes.txt").splitlines()

    def sanitizer_calls(self):
        """The options of each instance of the stand-in for compute-sanitizer, oldest first."""
        return [json.loads(line) for line in self.read("sanitizer-calls.jsonl").splitlines()]


class Suite:
    """Writes one script as a GoogleTest, pytest or plain-function suite, and runs it."""

    def __init__(self, project, framework):
        self.project, self.framework = project, framework
        self.name = "scripted" if framework == "gtest" else framework

    def write(self, tests, at_exit=""):
        """Returns the arguments that select it."""
        if self.framework == "gtest":
            return [self.project.gtest({**{f"S.{n}": a for n, a in tests.items()}, "exit": at_exit})]
        lines = ["import atexit", "from scripted import perform", f"atexit.register(perform, {at_exit!r})"]
        lines += [f"def test_{name}(): perform({actions!r})" for name, actions in tests.items()]
        self.project.write("test_s.py", "\n".join(lines) + "\n")
        return ["test_s.py", "--framework", self.framework]

    def run(self, tests, *args, at_exit="", **options):
        return self.project.run(*self.write(tests, at_exit), *args, **options)
