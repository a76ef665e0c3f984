"""How many launches a second the processes on one GPU make together under each tool of compute-sanitizer."""

import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from measure import SANITIZER_TOOLS
from planted import SUITES

COUNTS = (1, 2, 4, 8)
SMALL, LARGE = 16, 4096  # blocks


class Worker:
    def __init__(self, tool: str, program: Path, stack: ExitStack) -> None:
        command = ["compute-sanitizer", "--tool", tool, "--log-file=/dev/null", str(program)]
        if tool == "racecheck":
            command.insert(3, "--racecheck-num-workers=4")
        pipe = subprocess.PIPE
        self._process = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))

    def start(self, blocks: int, seconds: float) -> None:
        print(blocks, seconds, file=self._process.stdin, flush=True)

    def rate(self) -> float:
        assert self._process.stdout is not None
        return float(self._process.stdout.readline())


def rates(workers: list[Worker], blocks: int, seconds: float = 0.7) -> list[float]:
    for worker in workers:
        worker.start(blocks, seconds)
    return [worker.rate() for worker in workers]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        program = Path(scratch, "launch_rate")
        subprocess.run(["nvcc", "-arch=native", SUITES / "launch_rate.cu", "-o", program], check=True)
        workers = {
            tool: [Worker(tool, program, stack) for _ in range(max(COUNTS))] for tool in SANITIZER_TOOLS
        }
        for some in workers.values():
            rates(some, SMALL, 0)  # makes their contexts

        print(f"{'workers':<50}", *(f"{count:>8}" for count in COUNTS))
        for tool, some in workers.items():
            for blocks in (SMALL, LARGE):
                row = (sum(rates(some[:count], blocks)) for count in COUNTS)
                print(f"{f'{tool}, {blocks} blocks':<50}", *(f"{rate:>8.0f}" for rate in row), flush=True)
        others = workers["memcheck"][:4]
        row = (sum(rates(others + workers["racecheck"][:count], SMALL)[:4]) for count in COUNTS)
        print(f"{'4 of memcheck, beside so many of racecheck':<50}", *(f"{rate:>8.0f}" for rate in row))


if __name__ == "__main__":
    main()
