"""AMD GPUs, from written topology trees."""

import json

import pytest

MASKS = ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"]
ROCR, HIP, CUDA, ORDINAL = MASKS


def usable(project, *args, env=None, field="index"):
    run = project.testbay("devices", *args, env=env)
    assert run.status == 0
    return [device[field] for device in run.report["devices"]]


def masks_seen(project, *args, env=None):
    body = f"note(json.dumps({{name: os.environ[name] for name in {MASKS} if name in os.environ}}))"
    project.write("test_a.py", f"import json, os\nfrom scripted import note\ndef test_a(): {body}")
    assert project.run(*args, env=env).status == 0
    return [json.loads(line) for line in project.notes()]


@pytest.fixture
def _four(project):
    project.add_amd_node(simd_count=0)
    for _ in range(4):
        project.add_amd_node()


def test_nodes_in_numeric_order_less_those_that_are_denied(project):
    project.add_amd_node(simd_count=0)
    project.add_amd_node(allowed=False)
    for version in [90010] * 8 + [120001]:
        project.add_amd_node(version)
    devices = project.testbay("devices").report["devices"]
    assert [d["arch"] for d in devices] == ["gfx90a"] * 8 + ["gfx1201"]
    assert {"id": "GPU-8000000000000002", "vendor": "amd", "memory": 10 << 30}.items() <= devices[0].items()


def test_partitions_that_share_a_uuid_have_their_own_ids(project):
    for unique_id in (7, 7, 0):
        project.add_amd_node(unique_id=unique_id)
    assert usable(project, field="id") == ["amd-0", "amd-1", "amd-2"]
    assert project.testbay("devices", env={ROCR: "GPU-0000000000000007"}).status == 3


@pytest.mark.usefixtures("_four")
@pytest.mark.parametrize(
    ("env", "cards"),
    [
        ({ROCR: "3,1"}, [3, 1]),
        ({ROCR: "2,3", CUDA: "0"}, [2]),
        ({HIP: "1", CUDA: "2"}, [1]),
        ({ROCR: "GPU-8000000000000003"}, [2]),
        ({ROCR: "1,1,2"}, [1]),
        ({ROCR: "1,x,2"}, [1]),
        ({ROCR: ""}, []),
        ({ORDINAL: "2"}, [0, 1, 2, 3]),
        ({ROCR: "2,3", CUDA: "2,3", ORDINAL: "2,3"}, [2, 3]),
    ],
)
def test_masks(project, env, cards):
    assert usable(project, env=env) == cards


@pytest.mark.usefixtures("_four")
def test_stacked_masks_leave_one_card_and_the_worker_gets_only_that(project):
    env = {ROCR: "2,3", HIP: "1", ORDINAL: "0"}
    assert masks_seen(project, env=env) == [{ROCR: "3", HIP: "0"}]
    shown = project.testbay("devices", env=env).stdout
    assert (shown.count(f"hidden by {ROCR}=2,3"), shown.count(f"hidden by {HIP}=1")) == (2, 1)


@pytest.mark.usefixtures("_four")
@pytest.mark.parametrize("env", [{ROCR: "9"}, {ROCR: "1", HIP: "1"}])
def test_a_mask_that_names_what_is_not_there(project, env):
    project.write("test_a.py", "def test_a(): pass")
    run = project.run(env=env)
    assert run.status == 3
    assert "which is not there" in run.stderr


def test_an_integrated_gpu_is_used_only_alone_or_when_asked(project):
    project.add_amd_node(110003)
    assert usable(project) == [0]
    project.add_amd_node(110000)
    assert usable(project) == [1]
    assert "integrated" in project.testbay("devices").stdout
    assert usable(project, "--devices", "0") == usable(project, "--arch", "gfx1103") == [0]


def test_a_worker_sees_one_vendors_card_on_a_machine_with_both(project):
    project.add_amd_node()
    project.add_gpu()
    seen = masks_seen(project, "--each", "arch", "-j1")
    assert seen == [{CUDA: "0", ROCR: ""}, {ROCR: "0", HIP: "0", CUDA: ""}]
