"""The real daemon with its page on a free port, and the programs that talk to it."""

import base64
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.daemon.rig import Rig, merged, wait_for
from tests.teaching.samples import write_colour_model

NOBODY = 65_534


def program(name):
    if path := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin"):
        return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Reply(NamedTuple):
    code: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


def fetch(port, path, body=None, headers=(), owner=None):
    """A body makes it a POST. `owner` is the user to whom the connection belongs."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.connect()
        if owner is not None:
            os.fchown(connection.sock.fileno(), owner, -1)
        if body is None:
            connection.request("GET", path, headers=dict(headers))
        else:
            content = body if isinstance(body, bytes) else json.dumps(body)
            connection.request("POST", path, content, {"Content-Type": "application/json"} | dict(headers))
        reply = connection.getresponse()
        return Reply(reply.status, reply.headers, reply.read())


def basic(password):
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()}


@contextmanager
def paused(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_for(lambda: "State:\tT" in Path(f"/proc/{pid}/status").read_text())
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


class Station(Rig):
    """Its model finds corn a little more likely sound than `defect`, so that a high sensitivity ejects it all."""

    def __init__(self, folder, defect="mouldy", **changes):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        product = {
            "name": "corn",
            "model": str(write_colour_model(folder / "corn.onnx", classes=("mouldy", "sound"))),
            "grams_per_mm2": 0.005,
            "grades": [
                {"name": "sound", "outlet": "accept", "length_mm": {"min": 9.5}},
                {"name": "small", "outlet": "reject", "classes": "sound"},
                {"name": defect, "outlet": "reject", "classes": "mouldy"},
            ],
        }
        settings = {"camera": {"source": "simulator"}, "web": {"enabled": True, "port": self.port}}
        super().__init__(folder, product, **merged(settings, changes))
        self.write("other.yaml", product | {"name": "other"})

    def serve(self):
        self.launch()
        wait_for(lambda: listens(self.port), self._story)
        return self

    @property
    def pids(self):
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if f"sorter.web\0--socket\0{self.data}/".encode() in path.read_bytes():
                    return {"daemon": self.process.pid, "web": int(path.parent.name)}
        raise LookupError("The web process does not run.")

    def come_to_rest(self):
        """Stopped and ready to start. A pause while sorting leaves an alarm."""
        self.ask("stop")
        self.recover()

    def feeder_starts(self, since_s):
        changes = pairwise(self.board.outputs())
        return [now.time_s for was, now in changes if now.feeder and not was.feeder and now.time_s >= since_s]

    def halt(self):
        """Gives the counts once they are final."""
        self.ask("stop")
        return self.until(lambda status: status["items"] == sum(lot["items"] for lot in self.ask("lots")))

    @contextmanager
    def second_server(self, program=("-m", "sorter.web"), **sections):
        """Another web process for the same daemon, with other settings."""
        line = self.write("second.yaml", merged(self.settings, {"web": {"enabled": False}} | sections))
        command = [sys.executable, *program, "--socket", self.data / "control.sock", "--line", line]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextmanager
    def stranger(self, **sections):
        """A second server, and the `owner` for another user's connections. Without root, the server changes user."""
        if os.geteuid() == 0:
            with self.second_server(**sections):
                yield NOBODY
        else:
            posing = (
                f"import os, runpy; os.geteuid = lambda: {NOBODY}; runpy.run_module('sorter.web', None, '__main__')"
            )
            with self.second_server(("-c", posing), **sections):
                yield os.geteuid()
