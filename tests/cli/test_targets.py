"""--arch, --each, MIG, and the architectures that a suite's build supports."""

import xml.etree.ElementTree as ET

import pytest

WHERE = "import os, time\nfrom scripted import note\ndef test_a(): note(os.environ['CUDA_VISIBLE_DEVICES'])"


@pytest.fixture
def gpus(project):
    project.write("test_a.py", WHERE)
    return [project.add_gpu(arch) for arch in ("8 0", "9 0", "9 0")]


def placed(run):
    return {result["target"]: result["devices"] for result in run.results}


def test_each_architecture_has_its_own_result_in_every_report(project, gpus):
    run = project.run("--each", "arch", "--junit", "junit.xml")
    assert placed(run) == {"sm_80": [gpus[0]], "sm_90": [gpus[1]]}
    names = {case.get("name") for case in ET.parse(project.folder / "junit.xml").iter("testcase")}
    assert names == {"test_a [sm_80]", "test_a [sm_90]"}
    assert "test_a  sm_80  GPU 0" in run.stdout


def test_each_device_runs_in_parallel(project, gpus):
    meet = "\n    while len(open('notes.txt').readlines()) < 3: time.sleep(0.01)"
    project.write("test_a.py", WHERE.replace(": note", ":\n    note") + meet)
    run = project.run("--each", "device", "-j3", "--timeout", "120")
    assert (run.status, placed(run)) == (0, {gpu: [gpu] for gpu in gpus})


def test_arch_selects_and_no_match_lists_what_there_is(project, gpus):
    assert placed(project.run("--arch", "gfx942,SM_80")) == {None: [gpus[0]]}
    run = project.run("--arch", "gfx94X-dcgpu")
    assert run.status == 3
    assert all(arch in run.stderr for arch in ("sm_80", "sm_90"))


def test_a_card_that_the_build_does_not_support_is_reported(project, gpus):
    config = '[[suite]]\nname = "s"\npaths = ["test_a.py"]\nlist_archs = ["{python}", "-c", "print([ARCH])"]'
    project.write("testbay.toml", config.replace("ARCH", "'sm_90a'"))
    run = project.run("--each", "arch")
    assert (run.status, list(placed(run))) == (0, ["sm_90"])
    assert "GPU 0 (Fake, sm_80, 80.0 GiB) is left out" in run.stdout
    project.write("testbay.toml", config.replace("ARCH", "'gfx942'"))
    assert project.run().status == 3


def test_an_override_keeps_a_test_off_an_architecture(project, gpus):
    project.write("testbay.toml", '[[override]]\nwhere = "arch(sm_80)"\nskip = "needs Hopper"')
    assert placed(project.run()) == {None: [gpus[1]]}
    each = project.run("--each", "arch")
    assert {r["target"]: r["message"] for r in each.results} == {"sm_80": "needs Hopper", "sm_90": ""}


def test_mig_instances(project):
    project.write("test_a.py", WHERE)
    files = {f"mig/{n}/{k}": v for n in (0, 2) for k, v in {"uuid": f"MIG-{n}", "total": 10 << 30}.items()}
    project.add_gpu(**files)
    devices = project.testbay("devices").report["devices"]
    assert [(d["id"], d["arch"], d["memory"]) for d in devices] == [
        (f"MIG-{n}", "sm_90", 10 << 30) for n in (0, 2)
    ]
    assert (project.run(env={"CUDA_VISIBLE_DEVICES": "MIG-2"}).status, project.notes()) == (0, ["MIG-2"])
    assert project.run("--gpus", "2").outcomes == {"a": "skipped"}


def test_indices_of_different_models_are_read_in_cudas_own_order(project):
    project.add_gpu("8 0")
    project.add_gpu("9 0", uuid="GPU-11111111-1111-1111-1111-111111111111")
    mask = {"CUDA_VISIBLE_DEVICES": "0", "FAKE_CUDA_FIRST_UUID_BYTE": "17"}
    assert [d["index"] for d in project.testbay("devices", env=mask).report["devices"]] == [1]
    by_bus = {**mask, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    assert [d["index"] for d in project.testbay("devices", env=by_bus).report["devices"]] == [0]
