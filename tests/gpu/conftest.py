"""These tests need a real NVIDIA GPU with the CUDA toolkit, and skip without one."""

import json
import shutil
import subprocess

import pytest
from support import TESTBAY, Project


@pytest.fixture(scope="session")
def gpu():
    listing = subprocess.run([TESTBAY, "devices", "--json", "-"], capture_output=True, check=False)
    devices = json.loads(listing.stdout)["devices"] if listing.returncode == 0 else []
    if not any(device["vendor"] == "nvidia" for device in devices):
        pytest.skip("needs an NVIDIA GPU, and there is none")
    if not (shutil.which("compute-sanitizer") and shutil.which("nvcc")):
        pytest.skip("needs the GPU's toolkit (nvcc and compute-sanitizer) on PATH")
    return devices[0]


@pytest.fixture
def project(gpu, tmp_path):
    return Project(tmp_path / "project")
