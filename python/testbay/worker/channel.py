"""A connection to the runner that carries one JSON object a line."""

from __future__ import annotations

import socket

# Imported by name, so that a test that patches `json` or `os` does not affect the channel.
from json import dumps, loads
from os import close, read, write
from typing import Any

Message = dict[str, Any]


def escape_surrogates(text: str) -> str:
    """Escapes lone surrogates, because the runner accepts only JSON that is valid Unicode."""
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
