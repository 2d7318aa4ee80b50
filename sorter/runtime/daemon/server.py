"""The control socket. The file's mode decides who may connect, and each connection has a thread."""

import json
import logging
import shutil
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, ValidationError, validate_call

from sorter.errors import SorterError
from sorter.runtime.control import MAX_REQUEST_BYTES, short_address

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 64
_IDLE_S = 30


@contextmanager
def serving(path: Path, commands: object, group: str | None) -> Iterator[None]:
    """The caller must be the only daemon of this folder, since a socket that is left there is replaced."""
    path.unlink(missing_ok=True)
    with short_address(path) as address, _Server(address, commands) as server:
        try:
            # Nobody can connect before it listens, by when its mode is set.
            server.server_bind()
            if group:
                _give_to(path, group)
            path.chmod(0o660 if group else 0o600)
            server.server_activate()
            threading.Thread(target=server.serve_forever, args=(0.1,), name="control", daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()
        finally:
            path.unlink(missing_ok=True)


def _give_to(path: Path, group: str) -> None:
    try:
        shutil.chown(path, group=group)
    except (LookupError, PermissionError):
        raise SorterError(f"This user is in no group called {group}. Check `supervision.control_group`.") from None


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, address: str, commands: object) -> None:
        super().__init__(address, _Connection, bind_and_activate=False)
        self.places = threading.Semaphore(MAX_CONNECTIONS)
        checked = validate_call(config=ConfigDict(allow_inf_nan=False, defer_build=True))
        self._commands: dict[str, Callable[..., Any]] = {
            name: checked(getattr(commands, name)) for name in dir(commands) if not name.startswith("_")
        }

    def answer(self, line: bytes) -> dict[str, Any]:
        try:
            return {"ok": True, "result": self._obey(line)}
        except (SorterError, OSError) as error:
            return _refusal(str(error))
        except Exception:
            log.exception("A request failed.")
            return _refusal("The daemon could not do that. Its log has the details.")

    def _obey(self, line: bytes) -> Any:
        try:
            arguments = json.loads(line)
            name = arguments.pop("command")
            command = self._commands[name]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise SorterError(f"Send a JSON object whose `command` is one of: {', '.join(self._commands)}.") from None
        try:
            return command(**arguments)
        except ValidationError as error:
            problems = (f"`{'.'.join(map(str, each['loc']))}`: {each['msg']}." for each in error.errors())
            raise SorterError(f"The request for `{name}` is not valid. {' '.join(problems)}") from None


class _Connection(socketserver.StreamRequestHandler):
    server: _Server
    timeout = _IDLE_S

    def handle(self) -> None:
        admitted = self.server.places.acquire(blocking=False)
        try:
            with suppress(OSError):  # the client has left, or has stopped reading
                self._converse(admitted)
        finally:
            if admitted:
                self.server.places.release()

    def _converse(self, admitted: bool) -> None:
        if not admitted:
            self._send(_refusal(f"The daemon has {MAX_CONNECTIONS} clients already. Try again."))
            return
        while line := self.rfile.readline(MAX_REQUEST_BYTES + 1):
            if len(line) > MAX_REQUEST_BYTES:
                self._send(_refusal(f"The request is over {MAX_REQUEST_BYTES} bytes. Shorten it."))
                return
            self._send(self.server.answer(line))

    def _send(self, answer: dict[str, Any]) -> None:
        self.wfile.write(json.dumps(answer).encode() + b"\n")


def _refusal(message: str) -> dict[str, Any]:
    return {"ok": False, "error": message}
