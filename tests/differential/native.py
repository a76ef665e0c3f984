"""What the comparisons with GoogleTest, Catch2 and CTest share."""

import shlex

from support import short_name

OUTCOMES = {"passed": "passed", "xfailed": "passed", "skipped": "skipped"}


def verdicts_of(run):
    """By name, in the three words that each of those frameworks has."""
    return {short_name(result): OUTCOMES.get(result["outcome"], "failed") for result in run.results}


def split_line(line):
    """The variables at the start of a shell's line, and the arguments that follow."""
    words, env = shlex.split(line), {}
    while words and words[0].partition("=")[0].isupper() and not words[0].startswith("-"):
        name, _, value = words.pop(0).partition("=")
        env[name] = value
    return env, words


def assert_same(twins, run, own_status, own_verdicts, ignored=()):
    assert verdicts_of(run) == own_verdicts
    assert run.status == (1 if own_status else 0)
    twins.assert_same_files(ignored)


def assert_rerun_follows(project, first, mend, env):
    """A rerun takes the failed tests with the same options, and is green only once they are mended."""
    failed = {name for name, verdict in verdicts_of(first).items() if verdict == "failed"}
    if not failed:
        return
    again = project.testbay("rerun", env=env)
    assert (again.status, verdicts_of(again)) == (1, dict.fromkeys(failed, "failed"))
    mend()
    again = project.testbay("rerun", env=env)
    assert (again.status, verdicts_of(again)) == (0, dict.fromkeys(failed, "passed"))
