"""How quick the HTML report is at 100,000 results: to write, to open, to search and to change views.

Needs Chromium, chromedriver and selenium, but no GPU: the run is a generated journal.
"""

import json
import random
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import TESTBAY, Table, measure
from selenium import webdriver

TESTS, RUNS = 25_000, 5
ARCHS, TOOLS = ("sm_90", "sm_100"), ("memcheck", "racecheck")
VIEWS = ("tests", "matrix", "timeline", "slowest", "failures")
# Each time ends when the next frame has been drawn.
UNTIL_DRAWN = "return new Promise((done) => requestAnimationFrame(() => setTimeout(() => done({}))));"
SEARCH = "const box = byId('search'); box.value = 'shape12'; box.dispatchEvent(new Event('input'));"


def events(failing: float) -> Iterator[dict[str, object]]:
    chance = random.Random(0)
    devices = [{"id": f"GPU-{i}", "arch": arch, "index": i} for i, arch in enumerate(ARCHS)]
    lanes = [{"suite": "kernels", "target": arch, "tool": tool} for arch in ARCHS for tool in TOOLS]
    ids = [
        f"tests/test_kernel_{n // 250}.py::test_matches_reference[shape{n}-bfloat16]" for n in range(TESTS)
    ]
    start = {
        "id": "generated",
        "time": "",
        "folder": "/",
        "arguments": [],
        "devices": devices,
        "lanes": lanes,
    }
    yield {"format": 1, "event": "run", **start}
    at = 0.0
    for slot, lane in enumerate(lanes):
        yield {"event": "listed", "lane": slot, "ids": ids}
        at = 0.0
        where = {"slot": slot, "devices": [f"GPU-{slot // len(TOOLS)}"]}
        for n, name in enumerate(ids):
            seconds = chance.expovariate(20)
            ended: dict[str, object] = {"outcome": "passed", "seconds": seconds, **where}
            if chance.random() < failing:
                message = f"AssertionError: {n} elements differ\n" + "    a line of the traceback\n" * 40
                ended.update(outcome="failed", message=message, log="output.log")
            result = {"id": name, **lane, **ended, "attempts": [{**ended, "purpose": "ordinary", "at": at}]}
            yield {"event": "finished", "job": slot * TESTS + n, "result": result}
            activity = "starting" if n % 5 == 0 else "working"
            yield {"event": "span", **lane, **where, "activity": activity, "from": at, "to": at + seconds}
            at += seconds
    yield {"event": "ended", "status": 1, "seconds": at, "reason": ""}


def visit(browser: webdriver.Chrome, page: Path) -> dict[str, float]:
    def seconds(action: str, since: str = "performance.now()") -> float:
        script = f"const start = {since}; {action}" + UNTIL_DRAWN.format("performance.now() - start")
        return float(browser.execute_script(script)) / 1000

    browser.get("about:blank")
    browser.get(page.as_uri())
    times = {"open the page": seconds("", since="0")}
    times.update({f"show {view}": seconds(f"byId('tab-{view}').click();") for view in VIEWS})
    return {**times, "first search": seconds(SEARCH), "later search": seconds(SEARCH)}


def benchmark(browser: webdriver.Chrome, folder: Path, failing: float) -> None:
    table, page = Table(), folder / "report.html"
    (folder / "output.log").write_text("a line that the test has printed\n" * 60)
    with open(folder / "journal.jsonl", "w") as journal:
        journal.writelines(json.dumps(event) + "\n" for event in events(failing))
    print(f"100,000 results, of which {failing:.0%} fail")
    for flags in ([], ["--html", page.name]):
        writes = [measure([TESTBAY, "report", "-q", ".", *flags], folder, 1).seconds for _ in range(RUNS)]
        table.seconds(" ".join(["  testbay report", *flags]), statistics.median(writes))
    print(f"  the page has {page.stat().st_size / 2**20:.1f} MiB")
    visits = [visit(browser, page) for _ in range(RUNS)]
    for what in visits[0]:
        table.seconds(f"  {what}", statistics.median(times[what] for times in visits))


def main() -> None:
    options = webdriver.ChromeOptions()
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(f"--{flag}")
    options.add_argument("--window-size=1400,1000")
    driver = shutil.which("chromedriver") or sys.exit("chromedriver is not on PATH")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        for failing in (0.01, 1.0):
            with tempfile.TemporaryDirectory() as folder:
                benchmark(browser, Path(folder), failing)


if __name__ == "__main__":
    main()
