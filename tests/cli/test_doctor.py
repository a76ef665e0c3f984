"""`testbay doctor`, on a machine whose PATH has only what a test puts there."""

import ctypes
import json
import shlex
import shutil
import sys

import pytest
from support import FIXTURES, IS_SANITIZED, wait_until

GPU_TOOLS = ["memcheck", "racecheck", "synccheck", "initcheck"]


def install(project, name, *argv):
    """Puts a program on PATH. A link would lose a virtual environment, and what lies beside a script."""
    argv = [shutil.which(argv[0]) or pytest.fail(f"{argv[0]} is not installed"), *argv[1:]]
    script(project, name, f'#!/bin/sh\nPATH=$PATH:/usr/bin:/bin exec {shlex.join(map(str, argv))} "$@"\n')


def script(project, name, text):
    project.write(f"bin/{name}", text).chmod(0o755)


def at_python_start(project, code):
    project.write("site/sitecustomize.py", f"import sys\n{code}\n")


def fake_torch(project, cuda, hip, architectures):
    """What torch says of its GPU build, which cannot be had without a GPU."""
    build = f"""
        from types import SimpleNamespace
        __version__ = "2.0"
        version = SimpleNamespace(cuda={cuda!r}, hip={hip!r})
        targets = {architectures}
        cuda = SimpleNamespace(is_available=lambda: bool(targets), get_arch_list=lambda: targets)
    """
    project.write("site/torch.py", build)


@pytest.fixture(autouse=True)
def _bare(project):
    for name in ("CUDA_PATH", "CUDA_ROOT"):
        project.env.pop(name, None)
    folder = project.folder
    project.env.update(PATH=str(folder / "bin"), CUDA_HOME=str(folder), PYTHONPATH=str(folder / "site"))


@pytest.fixture
def gpu(project):
    install(project, "compute-sanitizer", sys.executable, "-S", FIXTURES / "bin/compute-sanitizer")
    return project.add_gpu()


class Visit:
    def __init__(self, project, *args, **options):
        self.run = project.testbay("doctor", *args, **options)
        self.checks = self.run.report["checks"]
        self.problems = [check for check in self.checks if check["status"] == "problem"]
        assert self.run.status == (3 if self.problems else 0)
        assert self.run.report["problems"] == len(self.problems)
        assert all(check["fix"] and f"fix: {check['fix']}" in self.run.stdout for check in self.problems)
        assert self.checks[-1]["name"] == "launchers", "the last step was not reached"

    def said(self, name, status="ok"):
        return [c["message"] for c in self.checks if (c["name"], c["status"]) == (name, status)]

    def problem(self, name):
        """The message and the fix of the only one."""
        assert [check["name"] for check in self.problems] == [name]
        return "{message}\n{fix}".format(**self.problems[0])


def test_what_is_optional_and_absent_is_no_problem(project):
    visit = Visit(project)
    assert visit.problems == []
    assert visit.said("devices", "note") == ["no GPU was found, so tests run on the CPU"]
    assert [note.split()[0] for note in visit.said("tools", "note")] == ["compute-sanitizer", "valgrind"]
    assert visit.said("python", "note") == ["cannot find python3; only Python tests need it"]
    assert visit.said("launchers", "note") == ["not on PATH: mpirun, mpiexec, srun, sbatch, torchrun"]
    assert list(project.folder.iterdir()) == []


def test_lines_are_aligned_and_json_can_have_standard_output(project):
    run = project.testbay("doctor", "--json", "-", report=False)
    checks = json.loads(run.stdout)["checks"]
    lines = [f"{check['status']:9}{check['name']:11}{check['message']}" for check in checks]
    assert run.stderr.splitlines() == [*lines, "", "No problems."]


def test_a_kernel_on_every_gpu_and_the_tools_on_one_of_each_architecture(project, gpu):
    project.add_gpu()
    project.add_gpu(arch="8 0")
    visit = Visit(project)
    assert visit.problems == []
    assert [message[:5] for message in visit.said("kernel")] == ["GPU 0", "GPU 1", "GPU 2"]
    for tool in GPU_TOOLS:
        assert [message.partition(" on ")[2][:5] for message in visit.said(tool)] == ["GPU 0", "GPU 2"]
    assert "compute-sanitizer 2025.3.1" in visit.said("memcheck")[0]


def test_guard_is_proved_with_a_planted_fault(project, gpu):
    assert Visit(project).said("guard") == ["sees a write past an allocation on GPU 0 (built in)"]
    assert "could not be mapped" in Visit(project, env={"FAKE_CUDA_NO_MAPPING": "1"}).problem("guard")


def test_a_broken_driver(project, gpu):
    (project.nvml / "broken").touch()
    assert "version mismatch" in Visit(project).problem("driver")
    assert Visit(project, "--devices", "cpu").problems == []


@pytest.mark.parametrize("others", [0, 1])
def test_a_lost_gpu(project, others):
    for _ in range(1 + others):
        project.add_gpu()
    (project.nvml / "0" / "lost").touch()
    visit = Visit(project)
    assert "does not answer" in visit.problem("devices")
    assert len(visit.said("kernel")) == others


@pytest.mark.parametrize(
    ("mode", "words"),
    [("802", "nvidia-fabricmanager"), ("999", "(CUDA error 999)"), ("miscalculates", "1 * 1 is 0")],
)
def test_a_gpu_that_cannot_run_a_clean_kernel_is_not_blamed_on_the_tools(project, gpu, mode, words):
    assert words in Visit(project, env={"FAKE_CUDA": mode}).problem("kernel")


@pytest.mark.parametrize(
    ("mask", "words"), [("7", "'7', which is not there"), ("", "every GPU is hidden"), ("0,7", "'7'")]
)
def test_a_bad_mask(project, gpu, mask, words):
    visit = Visit(project, env={"CUDA_VISIBLE_DEVICES": mask})
    assert words in visit.problem("masks")
    assert "unset CUDA_VISIBLE_DEVICES" in visit.problem("masks")
    assert visit.said("kernel") == []


def test_no_kernel_runs_outside_the_mask_or_the_flag(project):
    for _ in range(3):
        project.add_gpu()
    visit = Visit(project, "--devices", "2", env={"CUDA_VISIBLE_DEVICES": "1,2"})
    assert visit.problems == []
    assert [message[:5] for message in visit.said("masks", "note")] == ["GPU 0"]
    assert [message[:5] for message in visit.said("kernel")] == ["GPU 2"]
    assert "'5' is not a usable device" in Visit(project, "--devices", "5").problem("devices")


def test_declared_devices_replace_the_driver(project, gpu):
    (project.nvml / "broken").touch()
    project.write("testbay.toml", '[[device]]\nid = "emu0"\nvendor = "nvidia"')
    visit = Visit(project)
    assert (visit.problems, visit.said("kernel")) == ([], [])
    assert "emu0, declared" in visit.said("devices")[0]


def obey_permissions():
    """Gives up root's right to ignore them, for the program about to be started. Others never had it."""
    pr_capbset_drop, cap_dac_override = 24, 1
    ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0)


def test_amd_device_files(project):
    project.add_amd_node(simd_count=0)
    project.add_amd_node()
    project.add_amd_node(allowed=False)
    assert "--device=/dev/kfd" in Visit(project).problem("amd")
    (project.sysroot / "dev/kfd").touch()
    visit = Visit(project)
    assert visit.said("amd") == ["/dev/kfd and 1 render node can be opened"]
    assert "denied 1 AMD GPU" in visit.said("amd", "note")[0]
    assert "ROCR_VISIBLE_DEVICES=1" in Visit(project, env={"ROCR_VISIBLE_DEVICES": "1"}).problem("masks")
    (project.sysroot / "dev/dri/renderD129").chmod(0o444)
    assert "renderD129: Permission denied" in Visit(project, preexec_fn=obey_permissions).problem("amd")


@pytest.fixture
def rocm(project):
    project.add_amd_node()
    project.add_amd_node()
    (project.sysroot / "dev/kfd").touch()


def test_hip_runs_a_kernel_on_every_amd_gpu_and_only_guard_is_tried(project, rocm):
    install(project, "compute-sanitizer", sys.executable, "-S", FIXTURES / "bin/compute-sanitizer")
    visit = Visit(project)
    runtime, gpus = visit.said("hip")
    assert runtime.startswith(f"6.3.42134 ({project.env['LD_LIBRARY_PATH']}/libamdhip64.so")
    assert gpus == "sees 2 GPUs, as discovery does"
    assert [message[:5] for message in visit.said("kernel")] == ["GPU 0", "GPU 1"]
    trials = [check for check in visit.checks if "an allocation on GPU" in check["message"]]
    assert [(trial["name"], trial["message"].split()[0]) for trial in trials] == [("guard", "sees")]


@pytest.mark.parametrize(
    ("env", "name", "words"),
    [
        ({"FAKE_HIP_GPUS": ""}, "hip", "sees no GPU in place of gfx942 GPU-8000000000000000"),
        ({"FAKE_HIP_GPUS": "gfx942/8000000000000001"}, "hip", "sees gfx942 GPU-8000000000000001 in place"),
        ({"FAKE_HIP_GPUS": "gfx90a/8000000000000000"}, "hip", "sees gfx90a"),
        ({"FAKE_HIP": "miscalculates"}, "kernel", "1 * 1 is 0"),
        ({"FAKE_HIP": "no-compiler"}, "kernel", "device libraries\ninstall hiprtc"),
    ],
)
def test_a_rocm_that_does_not_work(project, rocm, env, name, words):
    assert words in Visit(project, "--devices", "0", env=env).problem(name)


def test_hip_is_looked_for_in_rocm_path_and_may_be_absent(project, rocm):
    env = {"LD_LIBRARY_PATH": "", "ROCM_PATH": str(project.folder)}
    visit = Visit(project, env=env)
    assert (visit.problems, visit.said("kernel")) == ([], [])
    assert "no kernel is tried" in visit.said("hip", "note")[0]
    project.write("lib/libamdhip64.so.7", "cut short")
    assert "libamdhip64.so.7: file too short" in Visit(project, env=env).problem("hip")


def test_a_gpu_that_only_hip_sees(project):
    visit = Visit(project, env={"FAKE_HIP_GPUS": "gfx1100/XX"})
    assert visit.said("hip", "note") == ["sees gfx1100 GPU-XX, which discovery does not"]


def test_an_emulator_is_checked_with_its_env(project):
    device = '[[device]]\nid = "emu{}"\nvendor = "amd"\narch = "gfx950"\nenv.FAKE_HIP_GPUS = "{}"\n'
    project.write("testbay.toml", device.format(0, "gfx950/1,gfx950/2") + device.format(1, ""))
    fake_torch(project, None, "6.4", ["gfx942"])
    visit = Visit(project, "--python", sys.executable)
    assert visit.said("hip")[1:] == ["sees emu0"]
    assert visit.said("hip", "problem") == ["sees no GPU in place of gfx950 emu1"]
    assert [message[:5] for message in visit.said("kernel")] == ["GPU 0"]
    assert "has no code for gfx950" in visit.said("torch", "problem")[0]


def test_a_missing_tool_is_a_problem_only_if_the_config_wants_it(project):
    project.add_gpu()
    assert Visit(project).problems == []
    project.write("testbay.toml", 'tools = ["racecheck"]')
    assert "install the CUDA toolkit" in Visit(project).problem("racecheck")
    project.write("testbay.toml", '[tool.memcheck]\nprogram = "gone/sanitizer"')
    assert "gone/sanitizer" in Visit(project).problem("memcheck")


@pytest.mark.parametrize(
    ("mode", "words"),
    [
        ("blind", "it reported nothing"),
        ("unsupported", "Device not supported"),
        ("no-summary", "printed no summary"),
        ("never-starts", "doesn't exist"),
    ],
)
def test_a_tool_that_does_not_work(project, gpu, mode, words):
    visit = Visit(project, env={"FAKE_SANITIZER": mode})
    assert [check["name"] for check in visit.problems] == GPU_TOOLS
    assert all(words in check["message"] for check in visit.problems)


def test_a_tool_that_hangs(project, gpu):
    project.write("testbay.toml", "[tool.all]\ntimeout_factor = 0.001")
    visit = Visit(project, env={"FAKE_SANITIZER": "hangs"})
    assert [check["name"] for check in visit.problems] == GPU_TOOLS
    assert all("timed out" in check["message"] for check in visit.problems)


def test_a_killed_doctor_leaves_nothing(project, gpu):
    doctor = project.start("doctor", env={"FAKE_SANITIZER": "hangs"})
    wait_until(lambda: list(project.temporary.glob("*/log")))
    doctor.kill()
    assert "runs a clean kernel" in project.finish(doctor).stdout
    wait_until(lambda: not project.processes())
    assert list(project.temporary.iterdir()) == []


def test_the_configs_tool_settings_count_but_not_its_suppressions(project, gpu):
    config = """
        tool.memcheck.args = ["--padding=64"]
        suppress = [{ kind = "invalid-write", reason = "known" }]
        [[suite]]
        name = "same"
        paths = ["a"]
        [[suite]]
        name = "other"
        paths = ["b"]
        tool.memcheck.args = ["--leak-check=full"]
    """
    project.write("testbay.toml", config)
    visit = Visit(project)
    assert visit.problems == []
    assert ["for suite other" in message for message in visit.said("memcheck")] == [False, True]
    top, other, *rest = project.sanitizer_calls()
    assert ("--padding=64" in top, "--padding=32" in top, "--leak-check=full" in other) == (True, False, True)
    assert len(rest) == 3


def test_the_real_valgrind(project):
    install(project, "valgrind", "valgrind")
    if IS_SANITIZED:  # the fault is in testbay's own program, which valgrind then cannot run
        assert Visit(project).problem("valgrind").startswith("cannot check")
        return
    assert Visit(project).said("valgrind")[0].startswith("sees a write past an allocation")
    project.write("hide.supp", "{\nall\nMemcheck:Addr1\nobj:*\n}\n")
    project.write("testbay.toml", 'tool.valgrind.args = ["--suppressions=hide.supp"]')
    blind = Visit(project).problem("valgrind")
    assert blind.startswith("misses")
    assert "try without the args --suppressions=hide.supp" in blind
    project.write("testbay.toml", 'tool.valgrind.args = ["--no-such-option"]')
    assert "Unknown option: --no-such-option" in Visit(project).problem("valgrind")


def test_the_real_python_pytest_and_torch(project):
    visit = Visit(project, "--python", sys.executable)
    assert visit.problems == []
    assert visit.said("python") == ["{}.{}.{} ({})".format(*sys.version_info[:3], sys.executable)]
    assert visit.said("pytest") == [pytest.__version__]
    assert "built for" in visit.said("torch")[0]


def test_what_is_not_python(project):
    assert "cannot find gone" in Visit(project, "--python", "gone").problem("python")
    script(project, "python3", "#!/bin/sh\necho 'no such environment' >&2; exit 4")
    assert "status 4: no such environment" in Visit(project).problem("python")


@pytest.mark.parametrize(
    ("code", "name", "words"),
    [
        ("sys.version_info = (3, 8, 18)", "python", "is too old"),
        ("import pytest; pytest.__version__ = '6.2.5'", "pytest", "6.2.5 is too old"),
        ("sys.modules['pluggy'] = None", "pytest", "pluggy"),
        ("sys.modules['pytest'] = None", "pytest", "a suite needs it"),
    ],
)
def test_a_suites_python_that_will_not_do(project, code, name, words):
    at_python_start(project, f"sys.modules['torch'] = None; {code}")
    suite = f'[[suite]]\nname = "a"\nframework = "pytest"\npaths = ["a"]\npython = "{sys.executable}"'
    project.write("testbay.toml", suite)
    assert words in Visit(project).problem(name)


def test_python_without_pytest_or_torch(project):
    at_python_start(project, "sys.modules.update(pytest=None, torch=None); print('a greeting', end='')")
    visit = Visit(project, "--python", sys.executable)
    assert visit.problems == []
    assert visit.said("pytest", "note") == visit.said("torch", "note") == ["is not installed"]


@pytest.mark.parametrize(
    ("cuda", "hip", "architectures", "status", "words"),
    [
        ("12.8", None, ["sm_80", "sm_90"], "ok", "has code for sm_90"),
        ("11.8", None, ["sm_80", "compute_80"], "ok", "has code for sm_90"),
        ("11.3", None, ["sm_70", "sm_86"], "problem", "has no code for sm_90"),
        ("13.0", None, [], "problem", "sees no GPU"),
        (None, None, [], "problem", "built for the CPU, cannot use GPU 0"),
        (None, "6.4", [], "problem", "built for ROCm 6.4, cannot use GPU 0"),
    ],
)
def test_whether_torch_fits_the_gpu(project, cuda, hip, architectures, status, words):
    project.add_gpu()
    fake_torch(project, cuda, hip, architectures)
    (message,) = Visit(project, "--python", sys.executable).said("torch", status)
    assert words in message


def test_a_package_that_crashes_hides_nothing_else(project):
    project.write("site/torch.py", "import os; os.kill(os.getpid(), 9)")
    visit = Visit(project, "--python", sys.executable)
    assert "SIGKILL" in visit.problem("torch")
    assert visit.said("pytest") == [pytest.__version__]


@pytest.mark.parametrize(
    ("text", "words"), [("timout = 5", "did you mean 'timeout'"), ("[", "testbay.toml:1")]
)
def test_a_bad_config_stops_no_other_check(project, gpu, text, words):
    project.write("testbay.toml", text)
    visit = Visit(project)
    assert words in visit.problem("config")
    assert all(visit.said(tool) for tool in GPU_TOOLS)


def test_folders_that_cannot_be_written(project, gpu):
    visit = Visit(project, env={"TMPDIR": str(project.folder / "gone")})
    assert "gone: No such file" in visit.problem("TMPDIR")
    assert visit.said("kernel")
    project.write(".testbay/runs", "a file")
    assert "runs: Not a directory" in Visit(project).problem(".testbay")


@pytest.mark.parametrize(("launcher", "kind"), [("openmpi", "Open MPI"), ("mpich", "MPICH")])
@pytest.mark.parametrize("compiler", ["openmpi", "mpich"])
def test_the_real_mpis(project, launcher, kind, compiler):
    install(project, "mpirun", f"mpirun.{launcher}")
    install(project, "mpicc", f"mpicc.{compiler}")
    visit = Visit(project)
    assert visit.said("mpirun")[0].removeprefix(kind + " ")[0].isdigit()
    if launcher == compiler:
        assert (visit.problems, len(visit.said("mpicc"))) == ([], 1)
    else:
        assert f"but mpirun is {kind}" in visit.problem("mpicc")


def test_the_real_slurm_tells_its_version_without_a_cluster(project):
    for name in ("srun", "sbatch"):
        install(project, name, name)
    visit = Visit(project, env={"SLURM_CONF": str(project.write("slurm.conf", ""))})
    assert visit.problems == []
    assert all(visit.said(name)[0].removeprefix("Slurm ")[0].isdigit() for name in ("srun", "sbatch"))


def test_torchrun_and_a_broken_launcher(project):
    script(project, "torchrun", f"#!{sys.executable}\n")
    script(project, "mpiexec", "#!/bin/sh\necho 'libmpi.so.40: cannot open' >&2; exit 127")
    visit = Visit(project)
    assert visit.said("torchrun")[0].startswith("torch 2.")
    assert "libmpi.so.40" in visit.problem("mpiexec")
