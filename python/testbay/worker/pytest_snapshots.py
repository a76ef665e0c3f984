"""Keeps syrupy and inline-snapshot from deleting the snapshots of tests that a process has not run."""

from __future__ import annotations

import fcntl
import os
import sys
from typing import Any

import pytest

from .pytest_xdist import worker_name, worker_variable
from .worker import Settings, Worker


def keep_unused_snapshots(config: Any) -> None:
    """Stops syrupy from deleting or listing unused snapshots, in a session that has not run every test.

    syrupy is patched, because old releases have no option for this and new ones warn when it is used.
    """
    if snapshots := getattr(config, "_syrupy", None):
        config.option.warn_unused_snapshots = config.option.no_cleanup = True
        snapshots.remove_unused_snapshots = lambda *_, **__: None
        if report_class := getattr(sys.modules.get("syrupy.report"), "SnapshotReport", None):
            report_class.unused = property(lambda report: type(report.used)())  # so that it lists none


class WorkerSnapshots:
    """A worker's plugin. Only the controller may decide that a snapshot is unused."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: Any) -> None:
        if snapshots := getattr(session.config, "_syrupy", None):
            keep_unused_snapshots(session.config)
            finish, settings = snapshots.finish, self._worker.settings
            snapshots.finish = lambda: _finish_under_lock(finish, settings, session.config.option)
        # No template is left if inline-snapshot edits the tests' files. It finds each place to edit from the
        # running code, and a fork would still run the code from before an earlier worker's edits.
        if not _inline_flags().issubset({"report", "short-report", "disable"}):
            self._worker.disable_templates()


def _finish_under_lock(finish: Any, settings: Settings, option: Any) -> Any:
    """Before release 7, syrupy rewrites a file in place without a lock, so workers would lose snapshots."""
    os.makedirs(settings.shared, exist_ok=True)  # a rank on another machine has its own
    with open(os.path.join(os.path.dirname(settings.shared), "snapshots.lock"), "w") as lock:
        if option.update_snapshots:
            fcntl.flock(lock, fcntl.LOCK_EX)
        # Releases 5.5 to 6.0 send the collected tests only from the first worker, which may have run none.
        with worker_variable(worker_name(0) if settings.controller else None):
            return finish()


def keep_inline_snapshots() -> None:
    """Turns off trimming in a worker that has not passed every test, as the others may need the rest."""
    _inline_flags().discard("trim")


def _inline_flags() -> set[str]:
    state = getattr(sys.modules.get("inline_snapshot.pytest_plugin"), "state", None)
    flags: set[str] = getattr(state(), "flags", set()) if state else set()
    return flags
