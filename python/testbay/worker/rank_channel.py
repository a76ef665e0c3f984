"""A rank's stand-in for the channel: it reports into a file, and answers from the batch that it was given."""

from __future__ import annotations

import os
import sys

# Bound now, because tests replace these in their modules.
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
        self._left = batch[::-1]
        self._asked = ""

    def send(self, message: Message) -> None:
        self._asked = message["type"]
        if not self._is_listing:
            message.pop("tests", None)
        if self._asked == "stop":
            self._left.clear()
        if self._asked == "result":
            _check_world(message)
            # It may now be out of step with its peers, so nothing that it went on to do would count.
            if message["outcome"] in ("failed", "error") or message["device_error"]:
                self._left.clear()
        message.update(at=time(), offset=fstat(self._output).st_size)
        data = memoryview(dumps(message).encode() + b"\n")
        while data:
            data = data[write(self._fd, data) :]

    def receive(self) -> Message | None:
        if self._asked not in ("ready", "result"):
            return {"go_on": True}
        if not self._left:
            return None
        self.send({"type": "began"})
        return {"run": self._left.pop(), "last": False}


def _check_world(result: Message) -> None:
    """Under a launcher that is not its MPI's, each rank is a world of its own, and may well pass."""
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not mpi.Is_initialized() or mpi.Is_finalized():
        return
    size = mpi.COMM_WORLD.Get_size()
    if size != _RANKS and "TORCHELASTIC_RUN_ID" not in os.environ:
        advice = f"use the launcher of {mpi.get_vendor()[0]}, or give srun its --mpi"
        result.update(outcome="error", message=f"mpi4py sees a world of {size}, not of {_RANKS}; {advice}")
