"""The files through which a pytest controller and its workers talk, all in the controller's folder.

    start              for the workers, once the controller's session has started
    listing-DIGEST     what a worker has collected
    worker-NUMBER      a record of each test that the worker ran, and one of its session's end

They are files and not a socket, because reports must outlive a crash, and a rank may be on another machine.
"""

from __future__ import annotations

import io
import os
import pickle
import time
from collections.abc import Iterator

# Imported by name, so that a test that patches `os` does not affect the records.
from os import open as open_fd
from os import write
from typing import Any, NamedTuple

POLL_SECONDS = 0.005
SIZE_BYTES = 8
SESSION_END = -1  # the position of a worker's last record
PLAIN_TYPES: tuple[Any, ...] = (int, float, str, bytes, dict, list, tuple, set, frozenset)


class Start(NamedTuple):
    inputs: list[dict[str, Any]]  # the `workerinput` for each worker index
    variables: dict[str, tuple[str | None, str | None]]  # those that the controller changed: before, after


class RecordedWarning(NamedTuple):
    category: str
    module: str
    text: str
    filename: str
    lineno: int
    when: str
    nodeid: str


class Record(NamedTuple):
    reports: list[Any]  # as pytest_report_to_serializable gives them
    warnings: list[Any]  # the fields of RecordedWarning
    # In a listing, the node id of each test by its id. At the session's end, the `workeroutput`.
    details: dict[str, Any]


class _PlainPickler(pickle.Pickler):
    """Writes built-in types only, so that the reader never imports a module or touches a GPU."""

    def reducer_override(self, value: Any) -> Any:
        if any(value is plain for plain in PLAIN_TYPES):
            return NotImplemented
        for plain in PLAIN_TYPES:
            if isinstance(value, plain):
                return plain, (plain(value),)
        return str, (str(value),)


def _encode(value: tuple[Any, ...]) -> bytes:
    buffer = io.BytesIO()
    _PlainPickler(buffer, protocol=5).dump(tuple(value))
    return buffer.getvalue()


class SessionFiles:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._own_fd: int | None = None
        self._listings_read: set[str] = set()
        self._offsets: dict[int, int] = {}
        self._pending: dict[tuple[int, int], Record] = {}

    def _publish(self, name: str, value: tuple[Any, ...]) -> None:
        draft = os.path.join(self._folder, f"draft-{os.uname().nodename}-{os.getpid()}")
        with open(draft, "wb") as file:
            file.write(_encode(value))
        os.replace(draft, os.path.join(self._folder, name))

    def _load(self, name: str) -> Any:
        with open(os.path.join(self._folder, name), "rb") as file:
            return pickle.load(file)

    def write_start(self, start: Start) -> None:
        self._publish("start", start)

    def wait_for_start(self) -> Start:
        """The runner ends this process if the controller fails to start."""
        while "start" not in os.listdir(self._folder):  # a network file system caches a failed look-up
            time.sleep(POLL_SECONDS)
        return Start(*self._load("start"))

    def write_listing(self, listing: Record) -> None:
        name = f"listing-{hash(frozenset(listing.details))}"
        if not os.path.exists(os.path.join(self._folder, name)):
            self._publish(name, listing)

    def read_new_listings(self) -> Iterator[Record]:
        for name in sorted(set(os.listdir(self._folder)) - self._listings_read):
            if name.startswith("listing-"):
                self._listings_read.add(name)
                yield Record(*self._load(name))

    def write_record(self, worker: int, position: int, record: Record) -> None:
        if self._own_fd is None:
            self._own_fd = open_fd(f"{self._folder}/worker-{worker}", os.O_WRONLY | os.O_CREAT, 0o600)
        body = _encode((position, tuple(record)))
        data = memoryview(len(body).to_bytes(SIZE_BYTES, "little") + body)
        while data:
            data = data[write(self._own_fd, data) :]

    def take_record(self, worker: int, position: int) -> Record | None:
        """Returns None if the worker ended before it wrote the record."""
        if (worker, position) not in self._pending:
            self._read_records(worker)
        return self._pending.pop((worker, position), None)

    def _read_records(self, worker: int) -> None:
        path = os.path.join(self._folder, f"worker-{worker}")
        if not os.path.exists(path):
            return
        with open(path, "rb") as file:
            file.seek(self._offsets.get(worker, 0))
            while len(header := file.read(SIZE_BYTES)) == SIZE_BYTES:
                size = int.from_bytes(header, "little")
                if len(body := file.read(size)) < size:
                    break
                position, fields = pickle.loads(body)
                self._pending[worker, position] = Record(*fields)
                self._offsets[worker] = file.tell()
