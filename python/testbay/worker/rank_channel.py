"""Replaces the socket for a rank: messages go to a file, and the next test comes from a fixed batch."""

from __future__ import annotations

import os
import sys

# Imported by name, so that a test that patches `json`, `os` or `time` does not affect the channel.
from json import dumps
from os import fstat, write
from time import time

from .channel import Message

_RANKS = int(os.environ.get("TESTBAY_RANKS", "1"))


class RankChannel:
    def __init__(self, path: str, batch: list[str]) -> None:
        self._fd = os.open(path, os.O_WRONLY | os.O_APPEND)
        self._output = os.dup(1)
        self._is_listing = not batch
        self._remaining_tests = batch[::-1]
        self._last_sent_type = ""

    def send(self, message: Message) -> None:
        self._last_sent_type = message["type"]
        if not self._is_listing:
            message.pop("tests", None)
        if self._last_sent_type == "stop":
            self._remaining_tests.clear()
        if self._last_sent_type == "result":
            _check_world_size(message)
            # A rank stops after a failure, because it may now be out of step with the other ranks.
            if message["outcome"] in ("failed", "error") or message["device_error"]:
                self._remaining_tests.clear()
        message.update(at=time(), offset=fstat(self._output).st_size)
        data = memoryview(dumps(message).encode() + b"\n")
        while data:
            data = data[write(self._fd, data) :]

    def receive(self) -> Message | None:
        if self._last_sent_type not in ("ready", "result"):
            return {"go_on": True}
        if not self._remaining_tests:
            return None
        self.send({"type": "began"})
        return {"run": self._remaining_tests.pop(), "last": False}


def _check_world_size(result: Message) -> None:
    """Turns the result into an error if MPI's world has the wrong size.

    Under another MPI's launcher each rank gets a world of size 1, in which the test may well pass.
    """
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not mpi.Is_initialized() or mpi.Is_finalized():
        return
    size = mpi.COMM_WORLD.Get_size()
    if size != _RANKS and "TORCHELASTIC_RUN_ID" not in os.environ:
        advice = f"use the launcher of {mpi.get_vendor()[0]}, or give srun its --mpi"
        result.update(outcome="error", message=f"mpi4py sees a world of {size}, not of {_RANKS}; {advice}")
