"""Builds the programs in suites/guard/ with one fault planted in each."""

import os
import re
import subprocess
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SUITES = Path(__file__).resolve().parent / "suites" / "guard"
MEMORY_FAULTS = ("planted.cu",)
RACES = ("races.cu", "warp.cuh")


def kernel_of(name: str) -> str:
    return name.partition("/")[0]


def plant(
    sources: tuple[str, ...], folder: Path, kernels: Collection[str] = ()
) -> tuple[list[str], list[str]]:
    """Returns the faults' names, and one for each correct kernel. NAME's program is folder/NAME/planted."""
    text = "".join((SUITES / source).read_text() for source in sources)
    faults = sorted(set(re.findall(r'HAS\("([^"]+)"\)', text)))
    faults = [name for name in faults if not kernels or kernel_of(name) in kernels]
    correct = sorted({f"{kernel_of(name)}/none" for name in faults})

    def build(name: str) -> None:
        (folder / name).mkdir(parents=True)
        flags = ["-std=c++17", "-lineinfo", "-arch=native", "-w", f'-DFAULT="{name}"']
        subprocess.run(["nvcc", *flags, SUITES / sources[0], "-o", folder / name / "planted"], check=True)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(build, faults + correct))
    return faults, correct
