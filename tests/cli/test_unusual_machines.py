"""Machines that are not a plain server of equal cards, and libraries that are particular about masks."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import support
from machine import MASKS, Suite

CUDA, ROCR, HIP, ORDINAL = MASKS
GIB = 1 << 30
ONES = "GPU-11111111-1111-1111-1111-111111111111"
CUDA_SEES_ONES = {"FAKE_CUDA_FIRST_UUID_BYTE": "17"}
# A context lasts as long as its process, and so does this lock.
TAKES_THE_CARD = """
    import fcntl, functools, time, pytest
    from fake_gpu import card
    @functools.cache
    def context():
        file = open(card() / "uuid")
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return file
    @pytest.mark.parametrize("n", range(3))
    def test_NAME(n):
        context()
        time.sleep(0.1)
"""


def masks_seen(project, *args, config="", **env):
    project.write("testbay.toml", config + '\n[[suite]]\nname = "s"\ncommand = ["env"]\n')
    run = project.run(*args, env=env)
    assert run.status == 0
    seen = dict(line.partition("=")[::2] for line in run.log("s").decode().splitlines())
    return {name: seen[name] for name in (*MASKS, "CUDA_DEVICE_ORDER") if name in seen}, run


def devices(project, **env):
    return project.testbay("devices", env=env).report["devices"]


def start_mps(project):
    project.write("../sysroot/tmp/nvidia-mps/nvidia-cuda-mps-control.pid", "1")


def test_what_was_not_discovered_is_not_hidden(project):
    masks, run = masks_seen(project)
    assert (masks, "none is hidden from them" in run.stdout) == ({}, True)
    assert masks_seen(project, "--devices", "cpu")[0] == {CUDA: "", ROCR: ""}
    refused = project.run(env={HIP: "0"})
    assert (refused.status, "[[device]]" in refused.stderr) == (3, True)
    project.write("../sysroot/dev/dxg", "")  # as on WSL2
    assert masks_seen(project, HIP_VISIBLE_DEVICES="0")[0] == {HIP: "0"}


@pytest.mark.parametrize("mps", [False, True])
def test_a_card_that_cannot_be_shared_has_one_worker_at_a_time(project, mps):
    project.add_gpu(mode=3)
    if mps:
        start_mps(project)
    for name in "ab":
        project.write(f"test_{name}.py", TAKES_THE_CARD.replace("NAME", name))
    project.write(
        "testbay.toml", "".join(f'[[suite]]\nname = "{n}"\npaths = ["test_{n}.py"]\n' for n in "ab")
    )
    run = project.run(*([] if mps else ["-j4"]))
    assert [(r["outcome"], len(r["attempts"])) for r in run.results] == [("passed", 1)] * 6
    assert "one worker at a time" in run.stdout


def test_workers_share_an_exclusive_card_through_mps_if_asked(project):
    project.add_gpu(mode=3)
    start_mps(project)
    meet = '["sh", "-c", "touch $0; until [ -e a -a -e b ]; do sleep 0.02; done", "{test}"]'
    project.write("testbay.toml", f'[[suite]]\nname = "s"\ntests = ["a", "b"]\ncommand = {meet}\n')
    assert project.run("-j2", "--timeout", 120).status == 0


def test_a_card_that_is_taken_or_prohibited_is_left_out(project):
    project.add_gpu(mode=3, **{"pids/1": GIB})
    project.add_gpu(mode=2)
    refused = project.testbay("devices")
    assert (refused.status, "another program has it" in refused.stderr) == (3, True)
    free = project.add_gpu()
    assert masks_seen(project)[0] == {CUDA: free}


def test_mps_renumbers_the_cards_that_it_serves(project):
    project.add_gpu()
    project.add_gpu(uuid=ONES)
    start_mps(project)
    assert [d["id"] for d in devices(project, **CUDA_SEES_ONES)] == [ONES]
    assert masks_seen(project, CUDA_VISIBLE_DEVICES="0", **CUDA_SEES_ONES)[0] == {CUDA: ONES}
    assert project.run("--mask-form", "index").status == 3


def test_the_form_of_an_nvidia_mask(project):
    project.add_gpu("8 0")
    second = project.add_gpu("9 0")
    by_index = {CUDA: "1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    assert masks_seen(project, "--devices", "1")[0] == by_index
    assert masks_seen(project, "--devices", "1", config='mask_form = "uuid"')[0] == {CUDA: second}
    assert masks_seen(project, CUDA_VISIBLE_DEVICES=second)[0] == {CUDA: second}
    assert masks_seen(project, "--mask-form", "index", CUDA_VISIBLE_DEVICES=second)[0] == by_index
    masks, run = masks_seen(project, "--devices", "1", config=f'env = {{ {CUDA} = "0" }}')
    assert (masks, "replaces that of the config's env" in run.stdout) == (by_index, True)


@pytest.mark.parametrize(
    ("form", "masks"),
    [
        ("auto", {ROCR: "1,2", HIP: "0,1"}),
        ("uuid", {ROCR: "GPU-8000000000000001,2", HIP: "0,1"}),
        ("rocr", {ROCR: "1,2"}),
        ("hip", {HIP: "1,2"}),
    ],
)
def test_the_form_of_an_amd_mask(project, form, masks):
    for unique_id in (None, None, 0):
        project.add_amd_node(unique_id=unique_id)
    assert masks_seen(project, "--devices", "1,2", "--gpus", 2, "--mask-form", form)[0] == masks


@pytest.mark.parametrize("vendor", ["nvidia", "amd"])
def test_a_test_can_give_each_child_its_own_card_of_the_lease(project, vendor):
    for _ in range(3):
        project.add_gpu() if vendor == "nvidia" else project.add_amd_node()
    project.write(
        "test_a.py",
        f"""
        import os, subprocess
        def test_a():
            for place in ("0", "1", ""):
                os.environ["{CUDA}"] = place
                subprocess.run("printenv {CUDA if vendor == "nvidia" else HIP} >> notes.txt", shell=True)
        """,
    )
    assert project.run("--devices", "1,2", "--gpus", 2).status == 0
    assert sorted(project.notes()) == (["", "1", "2"] if vendor == "nvidia" else ["", "0", "1"])


def test_jetsons_uuid_gets_its_prefix(project):
    project.add_gpu("8 7", total="none", uuid=ONES.removeprefix("GPU-"))
    assert masks_seen(project)[0][CUDA] == "0"
    assert masks_seen(project, CUDA_VISIBLE_DEVICES="GPU-1111")[0] == {CUDA: ONES}


def test_shared_memory_is_bounded_by_the_hosts(project):
    project.add_gpu("12 1", total="none")
    assert GIB < devices(project)[0]["memory"] <= int(Path("/proc/meminfo").read_text().split()[1]) * 1024
    project.write("../sysroot/sys/fs/cgroup/memory.max", str(GIB))
    assert devices(project)[0]["memory"] == GIB
    suite = Suite(project, "gtest")
    assert suite.run({"a": ""}).status == 0
    assert "has only 1.0 GiB" in suite.run({"a": ""}, "--gpu-memory", "2GiB")["a"]["message"]


def test_an_overridden_architecture_is_the_one_that_counts(project):
    project.add_amd_node(simd_count=0)
    project.add_amd_node(allowed=False)
    project.add_amd_node(100301)
    project.add_amd_node(110002)
    override = "HSA_OVERRIDE_GFX_VERSION"
    found = devices(project, **{override: "10.3.0", f"{override}_2": "9.0.10"})
    assert [device["arch"] for device in found] == ["gfx1030", "gfx90a"]
    config = f'env = {{ {override}_1 = "10.3.0" }}'
    assert masks_seen(project, "--arch", "gfx1030", config=config)[0][ROCR] == "0"
    wrong = project.run(env={override: "gfx1030"})
    assert (wrong.status, "is not like 10.3.0" in wrong.stderr) == (3, True)


def test_opencls_mask_is_ignored_with_a_note(project):
    project.add_amd_node()
    project.add_amd_node()
    run = project.testbay("devices", env={ORDINAL: "1"})
    assert (len(run.report["devices"]), f"{ORDINAL}=1 is ignored" in run.stdout) == (2, True)


def test_indices_do_not_count_a_card_that_is_denied(project):
    _, first, second = project.add_gpu(denied=""), project.add_gpu(), project.add_gpu()
    assert [d["id"] for d in devices(project)] == [first, second]
    assert masks_seen(project, CUDA_VISIBLE_DEVICES="0")[0] == {CUDA: first}
    assert masks_seen(project, "--devices", second, "--mask-form", "index")[0][CUDA] == "1"
    beyond = project.run(env={CUDA: "2"})
    assert (beyond.status, "this machine has 2 NVIDIA GPUs" in beyond.stderr) == (3, True)


def test_the_python_beside_the_program_is_taken_if_only_that_has_pytest(project, monkeypatch, tmp_path):
    for name in ("bare", "own"):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / name], check=True)
    (packages,) = (tmp_path / "own").glob("lib/*/site-packages")
    (packages / "pytest.pth").write_text("\n".join(filter(None, sys.path)))
    monkeypatch.setattr(support, "TESTBAY", shutil.copy(support.TESTBAY, tmp_path / "own/bin"))
    project.write("test_a.py", "import json, sys\ndef test_a(): json.dump(sys.prefix, open('prefix', 'w'))")
    for path, prefix in [
        (tmp_path / "bare/bin", tmp_path / "own"),
        (Path(sys.executable).parent, sys.prefix),
    ]:
        assert project.run(env={"PATH": str(path)}).status == 0
        assert json.loads(project.read("prefix")) == str(prefix)
