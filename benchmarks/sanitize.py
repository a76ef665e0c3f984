"""200 small torch tests under memcheck and racecheck. Needs an NVIDIA GPU, torch, Triton and pytest."""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from measure import PYTEST, TESTBAY_RUN, Table, measure

TOOLS = ("memcheck", "racecheck")
FILES, TESTS_PER_FILE = 10, 20
SAMPLED_TESTS = 2
POOL_OFF = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}

CLEAN = """
def test_{n}():
    x = torch.arange({n} + 1, device="cuda", dtype=torch.float32)
    assert (x + x).sum().item() == {n} * ({n} + 1)
"""
# Each faulty test has a kernel of its own, so each finding is distinct and costs the most.
FAULTY = """
import triton
import triton.language as tl

@triton.jit
def kernel(out):
    offsets = tl.arange(0, 128)
    tl.store(out + offsets, {value})

def test_faulty():
    kernel[(1,)](torch.zeros({size}, dtype=torch.int32, device="cuda"))
"""
PAST_THE_END = FAULTY.format(value="offsets", size=126)
SHARE = "{ .shared .b32 c; st.volatile.shared.b32 [c], $1; ld.volatile.shared.b32 $0, [c]; }"
RACE = FAULTY.format(
    value=f'tl.inline_asm_elementwise("{SHARE}", "=r,r", [offsets], tl.int32, False, 1)', size=128
)


def write_suite(folder: Path, with_faults: bool) -> None:
    for file in range(FILES):
        tests = [CLEAN.format(n=n) for n in range(TESTS_PER_FILE)]
        if with_faults:
            tests[TESTS_PER_FILE // 2] = RACE if file % 2 else PAST_THE_END
        (folder / f"test_{file}.py").write_text("import torch\n" + "".join(tests))


def sanitizer(tool: str) -> list[str]:
    return ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1"]


def process_per_test(folder: Path) -> float:
    """An estimate for the whole suite, from a sample: all of it would take over half an hour."""
    samples = [
        measure(
            [*sanitizer(tool), sys.executable, "-c", f"import test_0; test_0.test_{n}()"],
            folder,
            env=POOL_OFF,
        )
        for tool in TOOLS
        for n in range(SAMPLED_TESTS)
    ]
    return statistics.mean(sample.seconds for sample in samples) * FILES * TESTS_PER_FILE * len(TOOLS)


def testbay(folder: Path, faults: int) -> float:
    command = [*TESTBAY_RUN, "--tools", ",".join(TOOLS), "--json", "report.json"]
    seconds = measure(command, folder, status=1 if faults else 0).seconds
    outcomes = [result["outcome"] for result in json.loads((folder / "report.json").read_text())["results"]]
    expected = FILES * TESTS_PER_FILE * len(TOOLS) - faults, faults
    if (outcomes.count("passed"), outcomes.count("findings")) != expected:
        sys.exit(f"testbay did not report {expected[0]} passes and {expected[1]} findings")
    return seconds


def main(folder: Path) -> int:
    table = Table()
    write_suite(folder, with_faults=False)
    measure(PYTEST, folder)  # so that every contender finds the files cached
    sampled = f"a process per test and tool (from a sample of {SAMPLED_TESTS * len(TOOLS)})"
    slow = table.seconds(sampled, process_per_test(folder))
    bare = sum(measure([*sanitizer(tool), *PYTEST], folder, env=POOL_OFF).seconds for tool in TOOLS)
    table.seconds("one bare pytest per tool, in turn", bare)
    clean = table.seconds("testbay", testbay(folder, faults=0))
    table.at_least("times as fast as a process per test and tool", slow / clean, 100)
    table.at_least("times as fast as one bare pytest per tool", bare / clean, 1)
    write_suite(folder, with_faults=True)
    faulty = table.seconds("testbay, with 10 of the tests faulty", testbay(folder, faults=FILES))
    table.at_least("times as fast as a process per test and tool", slow / faulty, 40)
    return table.missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
