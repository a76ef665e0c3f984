"""Catch2's options, in each version that scripts/test has found, beside the binary itself."""

import re
import xml.etree.ElementTree as ET

import pytest
from native import assert_rerun_follows, split_line, verdicts_of
from support import BUILD

VERSIONS = sorted(int(path.name[-1]) for path in (BUILD / "tests").glob("catch2_options_v?")) or [2]


def cases(both=(), v2=(), v3=()):
    """Rows for each version that is there. A row is a line, or a tuple that starts with one."""
    rows = [(version, row) for version in VERSIONS for row in [*both, *(v2 if version == 2 else v3)]]
    return [(version, *(row if isinstance(row, tuple) else [row])) for version, row in rows]


def run_both(twins, version, line, flags=("-j1",)):
    """Returns testbay's run, the binary's own status, and its verdicts as a sorted list."""
    env, args = split_line(line)
    for project in twins:
        project.write("specs.txt", "# a comment\nbreaks\nhas sections\n")
        if not (project.folder / "cases").exists():
            (project.folder / "cases").symlink_to(BUILD / "tests" / f"catch2_options_v{version}")
    report = twins.own.folder.parent / "own.xml"
    report.unlink(missing_ok=True)
    own = twins.run_own("./cases", *args, "-r", "xml", "-o", report, env=env)
    verdicts = []
    for case in ET.parse(report).iter("TestCase") if report.exists() and report.stat().st_size else []:
        for result in case.findall("OverallResult"):
            verdict = "skipped" if result.get("skips", "0") != "0" else "passed"
            verdicts.append((case.get("name"), verdict if result.get("success") == "true" else "failed"))
    return twins.ours.run("cases", *flags, "--", *args, env=env), own.returncode, sorted(verdicts)


def listed(run):
    """As `run_both` gives the binary's own: a name lacks what tells it from its namesakes."""
    return sorted((re.sub(r" \[.*", "", name), verdict) for name, verdict in verdicts_of(run).items())


@pytest.mark.parametrize(
    ("version", "line"),
    cases(
        both=[
            "",
            "breaks,hidden",
            "'[gpu]' '~[fast]'",
            "'*s' exclude:breaks",
            "'[slow],[!shouldfail]'",
            "-f specs.txt",
            "--input-file=specs.txt -w NoAssertions",
            "-# '[#catch2_options][gpu]'",
            "-si breaks,passes",
            "-c two '[gpu]'",
            "--section:one '[gpu]' -b",
            "--order lex --rng-seed 5",
            "--order:rand --rng-seed=time",
            "-d yes -D 0.5 -n name --wait-for-keypress never",
            "--benchmark-samples 2 --benchmark-resamples 2 --benchmark-confidence-interval 0.5"
            " --benchmark-warmup-time 1 --benchmark-no-analysis '[gpu]'",
        ],
        v2=["--use-colour yes", "-w NoTests '[gpu]'"],
        v3=[
            "adds",
            "'[half]'",
            "'[single]'",
            "--colour-mode ansi --skip-benchmarks --allow-running-no-tests '[gpu]'",
            "--order decl --shard-count 3 --shard-index 0",
            "-w UnmatchedTestSpec '[gpu]'",
            "BAZEL_TEST=1 TESTBRIDGE_TEST_ONLY=breaks,hidden",
        ],
    ),
)
def test_an_option_has_its_effect(twins, version, line):
    broken = twins.write("broken", "")

    def mend():
        for path in broken:
            path.unlink(missing_ok=True)

    run, status, verdicts = run_both(twins, version, line)
    assert (listed(run), run.status) == (verdicts, 1 if status else 0)
    twins.assert_same_files()
    assert_rerun_follows(twins.ours, run, mend, split_line(line)[0])
    mend()
    run, status, verdicts = run_both(twins, version, line, ["-j2"])
    assert (listed(run), run.status, status) == (verdicts, 0, 0)


@pytest.mark.parametrize(("version", "line"), cases(["-w NoAssertions"]))
def test_a_warning_can_fail_a_test(twins, version, line):
    run, status, verdicts = run_both(twins, version, line)
    assert (listed(run), run.status, status != 0) == (verdicts, 1, True)


@pytest.mark.parametrize(("version", "line", "broken"), cases([("LEAK_STATUS=99", b) for b in (False, True)]))
def test_a_status_that_no_failure_explains_is_the_suites(twins, version, line, broken):
    if broken:
        twins.write("broken", "")
    run, status, verdicts = run_both(twins, version, line)
    assert (status, run.status, listed(run)) == (99, 1, sorted([*verdicts, ("cases", "failed")]))


@pytest.mark.parametrize("version", [version for version in VERSIONS if version > 2])
def test_namesakes_are_known_apart(twins, version):
    twins.write("broken", "")
    run, _, _ = run_both(twins, version, "~[.]adds,copies", ["--isolation", "test"])
    assert run.outcomes == {
        "adds [single]": "passed",
        "adds [half]": "failed",
        "copies [copy] Single": "passed",
        "copies [copy] Half": "failed",
    }
    assert twins.ours.run("cases", "-k", "tag(half)").outcomes == {"adds [half]": "failed"}
    assert twins.ours.run("cases::adds [single]").outcomes == {"adds [single]": "passed"}
    assert twins.ours.run("cases::copies [copy] Half").outcomes == {"copies [copy] Half": "failed"}
    assert twins.ours.run("cases::adds [.][slow]").outcomes == {"adds [.][slow]": "passed"}


@pytest.mark.parametrize(
    ("version", "line", "status", "advice"),
    cases(
        both=[
            ("-r junit", 2, "--junit"),
            ("--out:report.txt", 2, "--junit"),
            ("-sa", 2, "--max-fail"),
            ("--abortx=2", 2, "--max-fail"),
            ("-e", 2, "drops tests"),
            ("--list-tags", 2, "testbay list"),
            ("--list-reporters", 2, "runs no test"),
            ("--libidentify", 2, "runs no test"),
            ("-v normal", 2, "changes the listing"),
            ("--no-such-option", 3, "Unrecognised token"),
            ("nothing", 5, ""),
        ],
        v2=[("-w NoTests passes,nothing", 2, "several specs")],
        v3=[
            ("-w UnmatchedTestSpec passes,nothing", 2, "several specs"),
            ("--allow-running-no-tests nothing", 5, ""),
            ("skips", 5, "skipped"),
        ],
    ),
)
def test_deliberately_these_are_not_green(twins, version, line, status, advice):
    (twins.ours.folder / "cases").symlink_to(BUILD / "tests" / f"catch2_options_v{version}")
    run = twins.ours.run("cases", "--", *split_line(line)[1])
    assert (run.status, advice in run.output) == (status, True)


@pytest.mark.parametrize("version", [version for version in VERSIONS if version > 2])
def test_deliberately_bazels_shards_and_report_are_ignored(twins, version):
    line = (
        "BAZEL_TEST=1 TEST_TOTAL_SHARDS=3 TEST_SHARD_INDEX=0 TEST_SHARD_STATUS_FILE=s XML_OUTPUT_FILE=out.xml"
    )
    run, _, verdicts = run_both(twins, version, line)
    assert (len(verdicts), len(run.results)) == (4, 12)
    assert [(project.folder / "out.xml").exists() for project in twins] == [True, False]
    assert "TEST_TOTAL_SHARDS is set, but ignored" in run.stdout
