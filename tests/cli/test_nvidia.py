"""NVIDIA GPUs and inherited masks, through a fake NVML."""

import pytest

WHERE = """
    import os, pytest
    from fake_gpu import visible_uuids
    from scripted import meet, note
    @pytest.mark.parametrize("n", range(COUNT))
    def test_where(n):
        meet(WORKERS)
        assert os.environ["TESTBAY_DEVICES"] == ",".join(visible_uuids())
        note(os.environ["TESTBAY_DEVICES"] or "cpu")
"""


@pytest.fixture
def gpus(project):
    project.write("test_a.py", WHERE.replace("COUNT", "1").replace("WORKERS", "1"))
    return [project.add_gpu() for _ in range(4)]


def test_devices(project, gpus):
    run = project.testbay("devices", env={"CUDA_VISIBLE_DEVICES": "3,1"})
    assert [d["id"] for d in run.report["devices"]] == [gpus[3], gpus[1]]
    assert {"vendor": "nvidia", "arch": "sm_90", "memory": 80 << 30}.items() <= run.report["devices"][
        0
    ].items()
    assert run.stdout.count("hidden by CUDA_VISIBLE_DEVICES=3,1") == 2


def test_only_the_masks_gpus_are_handed_out_and_each_to_several_workers(project, gpus):
    project.write("test_a.py", WHERE.replace("COUNT", "24").replace("WORKERS", "3"))
    run = project.run("-j4", env={"CUDA_VISIBLE_DEVICES": "2,3"})
    assert run.status == 0
    assert set(project.notes()) == {r["devices"][0] for r in run.results} == set(gpus[2:])
    assert len({r["attempts"][0]["worker"] for r in run.results}) > 2


@pytest.mark.parametrize("mask", ["GPU-11aa-fake", "GPU-11", "1,-1,2", " 1 "])
def test_spellings_of_a_mask(project, gpus, mask):
    assert project.run(env={"CUDA_VISIBLE_DEVICES": mask}).status == 0
    assert project.notes() == [gpus[1]]


@pytest.mark.parametrize("mask", ["", "-1"])
def test_a_mask_that_hides_every_gpu(project, gpus, mask):
    run = project.run(env={"CUDA_VISIBLE_DEVICES": mask})
    assert (run.status, project.notes()) == (0, ["cpu"])
    assert "hidden by CUDA_VISIBLE_DEVICES" in run.stdout
    assert project.run("--tools", "memcheck", env={"CUDA_VISIBLE_DEVICES": mask}).status == 3


@pytest.mark.parametrize("mask", ["7", "0,7", "GPU-ffff", "GPU-", "MIG-1234"])
def test_a_mask_that_names_what_is_not_there(project, gpus, mask):
    run = project.run(env={"CUDA_VISIBLE_DEVICES": mask})
    assert (run.status, project.notes()) == (3, [])
    assert f"CUDA_VISIBLE_DEVICES={mask}" in run.stderr


def test_a_broken_driver_is_not_a_quiet_run_on_the_cpu(project, gpus):
    (project.nvml / "broken").touch()
    run = project.run()
    assert (run.status, project.notes()) == (3, [])
    assert "version mismatch" in run.stderr
    assert (project.run("--devices", "cpu").status, project.notes()) == (0, ["cpu"])


def test_a_lost_gpu_is_left_out(project, gpus):
    (project.nvml / "0" / "lost").touch()
    assert (project.run().status, project.notes()) == (0, [gpus[1]])
    assert "does not answer" in project.testbay("devices").stdout


def test_the_devices_flag_stays_inside_the_mask(project, gpus):
    mask = {"CUDA_VISIBLE_DEVICES": "2,3"}
    assert (project.run("--devices", "3", env=mask).status, project.notes()) == (0, [gpus[3]])
    outside = project.run("--devices", "0", env=mask)
    assert outside.status == 3
    assert "hidden by CUDA_VISIBLE_DEVICES" in outside.stderr


@pytest.mark.parametrize("args", [["--devices", "gpu"], ["--tools", "racecheck"]])
def test_no_gpu_where_one_is_needed(project, args):
    project.write("test_a.py", "def test_a(): pass")
    run = project.run(*args)
    assert run.status == 3
    assert "no GPU was found" in run.stderr
