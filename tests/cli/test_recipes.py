"""Each recipe, on a small stand-in for its project's tree."""

import json
import xml.etree.ElementTree as ET

import pytest
from support import ROOT


def run_recipe(project, name, *args, **env):
    return project.run("--config", ROOT / "recipes" / f"{name}.toml", *args, env=env)


@pytest.fixture
def deepgemm(project):
    project.add_gpu()
    project.write("deep_gemm/__init__.py", "")
    project.write("deep_gemm/test_inner.py", "def test_inner(): assert False")
    project.write("test_sanitizer.py", "raise SystemExit('imported')")
    project.write("generators.py", "def test_imported(): assert False")
    project.write("test_mega_moe.py", "from fake_gpu import launch\ndef moe(): launch()")
    project.write(
        "test_fp8.py",
        """
        import os, random
        from fake_gpu import launch
        from generators import test_imported
        def test_gemm():
            launch()
            assert random.random() == random.Random(0).random()
            names = ["DG_JIT_PTXAS_CHECK", "DG_USE_NVIDIA_TOOLS", "DG_USE_TEMP_CUBLASLT_WORKSPACE"]
            names += ["CUDA_LAUNCH_BLOCKING"]
            for name in [*names, "PYTORCH_NO_CUDA_MEMORY_CACHING", "TORCH_SHOW_CPP_STACKTRACES"]:
                assert os.environ[name] == "1"
        def test_race(): launch("racecheck-race")
        def test_filter_shapes(): launch()
        """,
    )
    return project


def test_deepgemm_by_default(deepgemm):
    run = run_recipe(deepgemm, "deepgemm")
    assert (run.status, "testing the library in" in run.stdout) == (0, True)
    ran = {(r["id"], r["tool"]) for r in run.results}
    assert ran == {(f"test_fp8.py::test_{n}", t) for n in ("gemm", "race") for t in ("memcheck", "synccheck")}
    for call in deepgemm.sanitizer_calls():
        assert {"--force-blocking-launches", "--kernel-name-exclude=kns=nvjet"} < set(call)
    assert deepgemm.testbay("report", "--config", ROOT / "recipes/deepgemm.toml").results == run.results


def test_deepgemm_fails_on_a_race_and_goes_on(deepgemm):
    run = run_recipe(deepgemm, "deepgemm", "--tools", "racecheck", "--funcs", "all")
    assert (run.status, run.outcomes) == (1, {"gemm": "passed", "race": "findings"})


def test_deepgemm_runs_any_function_that_is_named(deepgemm):
    funcs = "test_fp8.test_filter_shapes, test_mega_moe.moe"
    run = run_recipe(deepgemm, "deepgemm", "--tools", "memcheck", "--funcs", funcs)
    assert run.outcomes == {"filter_shapes": "passed", "moe": "passed"}


@pytest.mark.parametrize("name", ["test_fp8.test_none", "test_none.test_gemm", "test_gemm"])
def test_deepgemm_refuses_a_wrong_name(deepgemm, name):
    run = run_recipe(deepgemm, "deepgemm", "--funcs", name)
    assert (run.status, name.split(".")[-1] in run.output) == (2, True)


def test_deepgemm_needs_its_library(deepgemm):
    deepgemm.write("deep_gemm/__init__.py", "raise ImportError('not built')")
    run = run_recipe(deepgemm, "deepgemm")
    assert (run.status, "not built" in run.stdout) == (3, True)


@pytest.fixture
def smoke(project):
    for version in (90402, 90402, 110000, 90010):
        project.add_amd_node(version)
    project.write("torch.py", "class cuda:\n    def get_arch_list(): return ['gfx942', 'gfx1100']")
    project.write(
        "smoke-tests/test_smoke.py",
        """
        import os
        def test_any(): pass
        def test_large(): assert os.environ["ROCR_VISIBLE_DEVICES"] in "01"
        """,
    )
    return project


def targets(run):
    return sorted((r["target"], r["outcome"]) for r in run.results if "large" in r["id"])


def test_smoke_runs_once_for_each_supported_architecture(smoke):
    run = run_recipe(smoke, "pytorch-smoke", "--", "--junit-xml=smoke.xml")
    assert (run.status, targets(run)) == (1, [("gfx1100", "failed"), ("gfx942", "passed")])
    assert "gfx90a" in " ".join(run.report["notes"])
    assert ET.parse(smoke.folder / "smoke.xml").getroot().get("tests") == "4"


def test_smoke_family_masks_and_pytest_arguments(smoke):
    only_942 = [("gfx942", "passed")]
    assert targets(run_recipe(smoke, "pytorch-smoke", AMDGPU_FAMILY="gfx94X-dcgpu")) == only_942
    assert (
        targets(run_recipe(smoke, "pytorch-smoke", "--amdgpu-family", "GFX942", AMDGPU_FAMILY="x"))
        == only_942
    )
    assert (
        targets(run_recipe(smoke, "pytorch-smoke", ROCR_VISIBLE_DEVICES="1,2", HIP_VISIBLE_DEVICES="0"))
        == only_942
    )
    assert run_recipe(smoke, "pytorch-smoke", "--", "-k", "any", "--tb=short").status == 0


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"AMDGPU_FAMILY": "gfx950"}, "no usable GPU matches"),
        ({"AMDGPU_FAMILY": "gfx90a"}, "its build supports gfx942 gfx1100"),
        ({"TESTBAY_SYSROOT": "/nowhere"}, "needs a GPU"),
    ],
)
def test_smoke_without_a_suitable_gpu(smoke, env, message):
    run = run_recipe(smoke, "pytorch-smoke", **env)
    assert (run.status, message in run.stderr) == (3, True)


def test_smoke_in_the_wrong_folder(project):
    run = run_recipe(project, "pytorch-smoke")
    assert (run.status, "folder that holds smoke-tests" in run.stderr) == (3, True)


TENSILE = "build/share/hipblaslt/tensilelite"
CONFTEST = """
    def pytest_addoption(parser):
        parser.addoption("--snapshot-warn-unused", action="store_true")
        for name in ("--prebuilt-client", "--global-parameters", "--tensile-options"):
            parser.addoption(name)
    def pytest_configure(config): config.addinivalue_line("markers", "gfx1250: x")
"""
STAGE = """
    import json, os, pytest, time
    @pytest.mark.gfx1250
    def test_NAME(request):
        seen = {**os.environ, "args": request.config.invocation_params.args, "cwd": os.getcwd()}
        json.dump(seen, open("NAME.json", "w"))
        print("NAME", file=open("notes.txt", "a"), flush=True)
        time.sleep(600 * (os.getenv("HANGS") == "NAME"))
        assert os.getenv("FAILS") != "NAME"
    def test_unmarked_NAME(): pass
"""


@pytest.fixture
def rock(project):
    project.load_installed_plugins()
    project.write("build/bin/.keep", "")
    project.write(f"{TENSILE}/Tensile/__init__.py", "ROOT_PATH = __path__[0]")
    for name in ("__init__.py", "instruction.py", "_rocisa.abi3.so"):
        project.write(f"{TENSILE}/rocisa/{name}", "")
    project.write(f"{TENSILE}/Tensile/Tests/conftest.py", CONFTEST)
    project.write(f"{TENSILE}/Tensile/Tests/pytest.ini", "[pytest]")
    for name, folder in {
        "rocisa": "rocisa_tests",
        "unit": "Tensile/Tests/unit",
        "common": "Tensile/Tests/common",
    }.items():
        project.write(f"{TENSILE}/{folder}/test_{name}.py", STAGE.replace("NAME", name))
    project.env["TENSILE_NUM_PYTEST_WORKERS"] = "2"
    return project


def test_tensilelite_on_a_gpu_family(rock):
    (rock.folder / "link").symlink_to("build/bin")
    run = run_recipe(
        rock, "tensilelite", AMDGPU_FAMILIES="gfx94X-dcgpu", THEROCK_BIN_DIR="link", JUNIT_XML_DIR="out"
    )
    assert (run.status, rock.notes(), "stable ABI" in run.stdout) == (0, ["rocisa", "unit"], False)
    seen, rocm = json.loads(rock.read("unit.json")), rock.folder / "build"
    assert (seen["ROCM_PATH"], seen["cwd"]) == (str(rocm), str(rock.folder))
    assert seen["PYTHONPATH"] == f"{rock.folder / TENSILE}:{rock.env['PYTHONPATH']}"
    assert seen["LD_LIBRARY_PATH"] == f"{rocm}/lib:{rocm}/lib/llvm/lib:{rock.env['LD_LIBRARY_PATH']}"
    assert seen["PATH"] == f"{rocm}/bin:{rocm}/lib/llvm/bin:{rock.env['PATH']}"
    assert ("--snapshot-warn-unused" in seen["args"], "HSA_MODEL_NUM_THREADS" in seen) == (True, False)
    assert sorted(path.name for path in rock.folder.glob("out/*")) == ["rocisa.xml", "tensilelite-unit.xml"]


@pytest.mark.parametrize(
    ("env", "status", "ran"),
    [
        ({"FAILS": "rocisa"}, 1, ["rocisa"]),
        ({"FAILS": "unit", "FFM_PER_TEST_TIMEOUT": "0"}, 1, ["rocisa", "unit"]),
        ({"HANGS": "unit", "FFM_PER_TEST_TIMEOUT": "{limit}"}, 1, ["rocisa", "unit"]),
        ({"AMDGPU_FAMILIES": "gfx1250", "FAILS": "rocisa"}, 0, ["rocisa", "common"]),
        ({"AMDGPU_FAMILIES": "gfx1250", "FAILS": "common"}, 1, ["rocisa", "common"]),
        ({"AMDGPU_FAMILIES": "gfx942, gfx1250-emu"}, 0, ["rocisa", "common"]),
    ],
)
def test_tensilelite_stages(rock, env, status, ran):
    for limit in rock.growing_times(1):  # the tests before the hang have to meet it too
        run = run_recipe(
            rock, "tensilelite", **{name: text.format(limit=limit) for name, text in env.items()}
        )
        if "HANGS" not in env or env["HANGS"] in rock.notes():
            break
    assert (run.status, list(dict.fromkeys(rock.notes()))) == (status, ran)


def test_tensilelite_under_emulation(rock):
    run = run_recipe(rock, "tensilelite", AMDGPU_FAMILIES="gfx1250", TENSILE_NUM_PYTEST_WORKERS="3")
    seen = json.loads(rock.read("common.json"))
    assert [r["id"].split("::")[1] for r in run.results if r["suite"] == "common"] == ["test_common"]
    assert (seen["HSA_MODEL_NUM_THREADS"], int(seen["PYTEST_XDIST_WORKER_COUNT"]) >= 3) == ("8", True)
    assert ("ROCR_VISIBLE_DEVICES" in seen, seen["args"][-1], "TEST_PROFILE=default" in run.stdout) == (
        False,
        "gfx1250",
        True,
    )

    client = rock.write("build/libexec/hipblaslt/tensilelite/tensilelite-client", "")
    compiler = rock.write("build/bin/amdclang++", "")
    env = {"HSA_MODEL_NUM_THREADS": "2", "TEST_PROFILE": "nightly", "JUNIT_XML_DIR": "out"}
    run = run_recipe(rock, "tensilelite", AMDGPU_FAMILIES="gfx1250", **env)
    seen = json.loads(rock.read("common.json"))
    assert (seen["HSA_MODEL_NUM_THREADS"], "TEST_PROFILE=nightly" in run.stdout) == ("2", True)
    assert seen["args"][-3:] == [
        f"--prebuilt-client={client}",
        "--global-parameters=LibraryFormat='msgpack'",
        f"--tensile-options=--cxx-compiler,{compiler},--gpu-targets,gfx1250",
    ]
    assert ET.parse(rock.folder / "out/tensilelite.xml").getroot().get("tests") == "1"


@pytest.mark.parametrize(
    ("gone", "status", "message"),
    [
        ("", 3, "HIPBLASLT_INSTALL_TENSILELITE_TEST_ARTIFACTS"),
        ("rocisa", 3, "lacks the rocisa package"),
        ("rocisa/instruction.py", 3, "No module named 'rocisa.instruction'"),
        ("rocisa/_rocisa.abi3.so", 0, "without the stable ABI"),
        ("Tensile/Tests/common", 3, "gfx1250 would have no test"),
        ("Tensile/Tests/common/test_common.py", 1, "it ran no test"),
    ],
)
def test_tensilelite_with_a_part_missing(rock, gone, status, message):
    (rock.folder / TENSILE / gone).rename(rock.temporary / "gone")
    run = run_recipe(rock, "tensilelite", AMDGPU_FAMILIES="gfx1250")
    assert (run.status, message in run.output) == (status, True)


def test_tensilelite_without_xdist(rock):
    rock.write(f"{TENSILE}/sitecustomize.py", "import sys; sys.modules.update(xdist=None, filelock=None)")
    without = """
    import pytest
    @pytest.fixture(scope="session")
    def worker_id(): return None
    @pytest.fixture(autouse=True)
    def lock(worker_id):
        if worker_id: import filelock
    """
    rock.write(f"{TENSILE}/Tensile/Tests/conftest.py", CONFTEST + without)
    rock.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    assert (run_recipe(rock, "tensilelite").status, rock.notes()) == (0, ["rocisa", "unit"])
    run = run_recipe(rock, "tensilelite", AMDGPU_FAMILIES="gfx1250")
    assert (run.status, "ModuleNotFoundError: import of xdist" in run.stdout) == (3, True)
