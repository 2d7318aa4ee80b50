"""The client of the daemon's control socket: one line of JSON each way."""

import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sorter.config.records import data_folder, find_data_folder
from sorter.errors import CodedError, SorterError
from sorter.runtime.status import Status

SOCKET_NAME = "control.sock"
MAX_REQUEST_BYTES = 16_384
TIMEOUT_S = 90.0  # an orderly stop, or a large model, takes many seconds
START_LIFE_S = 5.0  # the daemon refuses a Start that is older


class NoDaemon(SorterError):
    pass


class NoAnswer(NoDaemon):
    """The request was sent. It may have been obeyed, or may yet be."""


class StartRefused(CodedError):
    """`code` is `cancelled`, `expired` or `other-product`."""


def find_socket(data: Path | None = None) -> Path:
    """This user's own daemon's, or else the installed service's."""
    own = data_folder(data) / SOCKET_NAME
    return own if os.access(own, os.F_OK) else find_data_folder(data) / SOCKET_NAME


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """A socket's address holds about 100 bytes, which a folder's path may exceed."""
    folder = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


class Control:
    """Each request has a connection of its own, so threads may share this and it outlives a restart of the daemon."""

    def __init__(self, path: Path | str | None = None, timeout_s: float = TIMEOUT_S) -> None:
        self.path, self._timeout_s = Path(path) if path else find_socket(), timeout_s

    def ask(self, command: str, **arguments: Any) -> Any:
        """Raises `NoAnswer` if the daemon may have done it. After any other `SorterError`, it has not."""
        if command == "start":
            arguments.setdefault("asked_s", time.monotonic())
        request = json.dumps({"command": command} | arguments).encode() + b"\n"
        if len(request) > MAX_REQUEST_BYTES:
            raise SorterError(f"The request is over {MAX_REQUEST_BYTES} bytes. Shorten it.")
        reply = b""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(self._timeout_s)
            self._send(connection, request)
            with suppress(OSError), connection.makefile("rb") as replies:
                reply = replies.readline()
        if not reply.endswith(b"\n"):
            raise NoAnswer(
                f"The daemon at {self.path} does not answer, so the outcome of `{command}` is unknown. "
                "Look at the line, and read the daemon's log."
            )
        answer = json.loads(reply)
        if answer["ok"]:
            return answer["result"]
        if "code" in answer:
            raise (StartRefused if command == "start" else CodedError)(answer["error"], answer["code"])
        raise SorterError(answer["error"])

    def status(self, command: str = "status", **arguments: Any) -> Status:
        """As `ask`, for the commands that answer with the status."""
        try:
            return Status.model_validate(self.ask(command, **arguments))
        except ValidationError:
            raise NoAnswer("The daemon is of another version, so its answer cannot be read. Restart it.") from None

    def _send(self, connection: socket.socket, request: bytes) -> None:
        try:
            with short_address(self.path) as address:
                connection.connect(address)
            connection.sendall(request)
        except PermissionError:
            raise SorterError(
                f"This user may not drive the daemon at {self.path}. Run the command as the daemon's user, or join "
                "the group named in `supervision.control_group`."
            ) from None
        except (TimeoutError, BlockingIOError):  # its queue is full
            raise NoDaemon(f"The daemon at {self.path} takes no requests. Read its log, and restart it.") from None
        except OSError:
            raise NoDaemon(
                f"No daemon answers at {self.path}. Start it with `sorter run`, or name its folder with --data."
            ) from None
