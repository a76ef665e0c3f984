"""`testbay compare`."""

import random
import subprocess

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from support import TESTBAY

VALUES = np.arange(1, 13, dtype=np.float32).reshape(3, 4)


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", VALUES)
    save_file({"w": torch.tensor(VALUES).bfloat16()}, "a.safetensors", {"a": "note"})

    def run(*args):
        ended = subprocess.run([TESTBAY, "compare", *args], capture_output=True, text=True)
        return ended.returncode, ended.stdout + ended.stderr

    return run


def test_flags_choose_the_rule(compare):
    np.save("b.npy", np.asfortranarray(VALUES.astype(np.float64) + (VALUES == 7) / 100))
    status, text = compare("a.npy", "b.npy")
    assert (status, "[1, 2]  reference 7  actual 7.01" in text) == (1, True)
    for flags in (
        ["--atol", "0.1"],
        ["--maxtol=0.01"],
        ["--similar=1e-3"],
        ["--exact", "--allow=1"],
        ["--ulps=1e5"],
    ):
        assert compare("a.npy", "b.npy", *flags)[0] == 0
    for flags in (["--atol=1", "--ulps=1"], ["--atol=-1"], ["--atol=nan"], ["third.npy"]):
        assert compare("a.npy", "b.npy", *flags)[0] == 2
    assert compare("a.npy", "a.safetensors", "--exact") == (0, "PASS  w\n")


def test_tensors_are_paired_by_name(compare):
    w = torch.tensor(VALUES)
    save_file(
        {"w": w, "fp8": w.to(torch.float8_e4m3fn), "none": torch.empty(0), "gone": w.int()}, "x.safetensors"
    )
    save_file({"w": w.T.contiguous(), "fp8": w.half(), "none": torch.empty(0), "new": w > 0}, "y.safetensors")
    status, text = compare("x.safetensors", "y.safetensors")
    verdicts = {line.split()[1]: line[:4] for line in text.splitlines() if line[:4] in ("PASS", "FAIL")}
    assert verdicts == {"w": "FAIL", "fp8": "PASS", "none": "PASS", "gone": "FAIL", "new": "FAIL"}
    assert (status, text.splitlines()[-1]) == (1, "2 of 5 tensors match")


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("a.npy", lambda data: data[:-1], "needs 48 bytes for its shape, and has 47"),
        ("a.npy", lambda data: data[:20], "ends within its header"),
        ("a.npy", lambda data: data.replace(b"<f4", b"<U1"), "type '<U1' cannot be compared"),
        ("a.npy", lambda data: data.replace(b"(3, 4)", b"(3,-4)"), "impossible shape"),
        ("a.npy", lambda data: b"", "it is empty"),
        ("a.safetensors", lambda data: data[:-1], "'w' lies past the end"),
        ("a.safetensors", lambda data: data.replace(b'"shape"', b'"shapf"'), "header is damaged"),
        ("a.safetensors", lambda data: b"version https://git-lfs", "neither a .npy nor"),
    ],
)
def test_a_damaged_file_gets_its_cause(compare, tmp_path, name, damage, message):
    (tmp_path / "bad").write_bytes(damage((tmp_path / name).read_bytes()))
    status, text = compare(name, "bad")
    assert (status, text.startswith("error: cannot read bad: "), message in text) == (3, True, True)


@pytest.mark.parametrize("name", ["a.npy", "a.safetensors"])
def test_no_damage_crashes_it(compare, tmp_path, name):
    chance = random.Random(0)
    for _ in range(150):
        data = bytearray((tmp_path / name).read_bytes())
        data[chance.randrange(80)] = chance.choice(b"0123456789-,[]{}()'\"\xff\0")
        (tmp_path / "bad").write_bytes(data)
        assert compare("bad", "bad")[0] in (0, 1, 3)
