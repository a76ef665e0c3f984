"""A connection to the runner that carries one JSON object a line."""

from __future__ import annotations

import socket

# Bound now, because tests replace these in their modules.
from json import dumps, loads
from os import close, read, write
from typing import Any

Message = dict[str, Any]


def clean(text: str) -> str:
    """The text without lone surrogates, which JSON cannot carry."""
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


class Channel:
    def __init__(self, name: str, role: str, **details: object) -> None:
        connection = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        connection.setblocking(True)
        connection.connect("\0" + name)
        self._fd = connection.detach()
        self._received = b""
        self.send({"type": "hello", "role": role, **details})

    def send(self, message: Message) -> None:
        data = memoryview(dumps(message).encode() + b"\n")
        while data:
            data = data[write(self._fd, data) :]

    def receive(self) -> Message | None:
        """The next message, or None once the runner has hung up."""
        while b"\n" not in self._received:
            data = read(self._fd, 65536)
            if not data:
                return None
            self._received += data
        line, _, self._received = self._received.partition(b"\n")
        message: Message = loads(line)
        return message

    def close(self) -> None:
        close(self._fd)
