"""The runner's side of docs/worker-protocol.md, for tests that talk to a Python worker without the binary."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import uuid

from support import ROOT

WORKER = ROOT / "python" / "testbay" / "worker"
PATIENCE_SECONDS = 120


def in_hex(value):
    if isinstance(value, list):
        return [in_hex(item) for item in value]
    return os.fsencode(value).hex() if isinstance(value, str) else value


class Peer:
    """A process that has connected: a host, a template or a worker."""

    def __init__(self, connection):
        connection.settimeout(PATIENCE_SECONDS)
        self._connection = connection
        self._lines = connection.makefile("rb")
        self.hello = self.receive()

    def receive(self):
        line = self._lines.readline()
        assert line, "the process has hung up"
        return json.loads(line)

    def send(self, message):
        self._connection.sendall(json.dumps(message).encode() + b"\n")

    def close(self):
        self._lines.close()
        self._connection.close()


class WorkerProcess:
    """The worker's program, started with the given settings. Its output goes to the test's own."""

    def __init__(self, project, **given):
        scratch = project.temporary / uuid.uuid4().hex
        shared = project.temporary / "run" / "0"
        scratch.mkdir()
        shared.mkdir(parents=True, exist_ok=True)
        settings = {
            **dict.fromkeys(["socket", "progress", "controller"], ""),
            **{name: [] for name in ["batch", "paths", "only", "exclude", "args"]},
            **dict.fromkeys(["lists_only", "guards_lease", "under_tool", "pools_off"], False),
            **dict.fromkeys(["seed", "seat", "workers"], 0),
            "framework": "pytest",
            "shared": str(shared),
            "base": str(project.folder),
            "seats": 2,
            "stack_signal": signal.SIGUSR2,
            "templates": True,
            **given,
        }
        file = scratch / "settings.json"
        file.write_text(json.dumps({name: in_hex(value) for name, value in settings.items()}))
        self.process = subprocess.Popen(
            [sys.executable, WORKER, file], cwd=project.folder, env=project.env, start_new_session=True
        )

    def close(self):
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Slot(WorkerProcess):
    """A host, its templates, and one live worker, whose `ready` message has been read."""

    def __init__(self, project, **settings):
        name = f"worker-test-{uuid.uuid4().hex}"
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        self._listener.bind("\0" + name)
        self._listener.listen()
        self._listener.settimeout(PATIENCE_SECONDS)
        super().__init__(project, socket=name, **settings)
        self._peers = []
        self._parent = self._accept()  # the process that reports the live worker's exit
        self._await_worker()

    @property
    def templates(self):
        return [peer for peer in self._peers if peer.hello["role"] == "template"]

    def _accept(self):
        self._peers.append(Peer(self._listener.accept()[0]))
        return self._peers[-1]

    def _await_worker(self):
        self._worker = self._accept()
        self.ready = self._worker.receive()
        # Each template has connected before the worker that left it says `ready`.
        self._listener.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                self._accept()
        self._listener.settimeout(PATIENCE_SECONDS)

    def _ask(self, message):
        """Returns the first message that is not `enter` or `leave`."""
        self._worker.send(message)
        while (answer := self._worker.receive())["type"] in ("enter", "leave"):
            self._worker.send({"go_on": True})
        return answer

    def run(self, test_id, attempt=(1, 0), last=True):
        """Returns the result. Any `problem` or `stop` before it fails the test."""
        result = self._ask({"run": test_id, "last": last, "attempt": attempt})
        assert result["type"] == "result"
        return result

    def end_worker(self):
        """Returns the worker's exit status. Its last test must have been run as the last."""
        self._worker.send({})
        assert self._worker._lines.read() == b"", "the worker has reported a problem"
        return os.waitstatus_to_exitcode(self._parent.receive()["status"])

    def fork(self, template, **request):
        self._parent = template
        template.send(request)
        self._await_worker()

    def close(self):
        super().close()
        for peer in self._peers:
            peer.close()
        self._listener.close()


class Controller(WorkerProcess):
    """A suite's pytest controller."""

    def __init__(self, project, **settings):
        self.folder = project.temporary / "controller"
        self.folder.mkdir()
        (self.folder / "results.jsonl").touch()
        super().__init__(project, controller=str(self.folder), **settings)

    def _append(self, message):
        with open(self.folder / "results.jsonl", "a") as file:
            print(json.dumps(message), file=file)

    def pass_on(self, test_id, result, attempt):
        outcome = {"outcome": result["outcome"], "has_failed": result["outcome"] in ("failed", "error")}
        self._append({"id": test_id, **outcome, "message": "", "seconds": 0, "log": "", "attempt": attempt})

    def finish(self):
        """Returns its exit status."""
        self._append({"stopped": ""})
        return self.process.wait(PATIENCE_SECONDS)
