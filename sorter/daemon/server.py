"""The control socket. The file's mode decides who may connect, and each connection has a thread."""

import json
import logging
import shutil
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, validate_call

from sorter.errors import CodedError, SorterError
from sorter.runtime.arrivals import BEAT_S, ArrivalClock
from sorter.runtime.control import MAX_REQUEST_BYTES, short_address

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 64
_IDLE_S = 30
_UNADMITTED_IDLE_S = 0.5
_ARRIVAL_BEATS = 12


@contextmanager
def serving(path: Path, commands: object, group: str | None) -> Iterator[None]:
    """The caller must be the only daemon of this folder, since a socket that is left there is replaced."""
    path.unlink(missing_ok=True)
    with short_address(path) as address, _ControlServer(address, commands) as server:
        try:
            # Nobody can connect before it listens, by when its mode is set.
            server.server_bind()
            if group:
                _give_to(path, group)
            path.chmod(0o660 if group else 0o600)
            server.server_activate()
            threading.Thread(target=server.serve_forever, args=(BEAT_S,), name="control", daemon=True).start()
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


class _ControlServer(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, address: str, commands: object) -> None:
        super().__init__(address, _ControlConnection, bind_and_activate=False)
        self.places = threading.Semaphore(MAX_CONNECTIONS)
        self._arrivals, self._serving = ArrivalClock(_ARRIVAL_BEATS), True
        checked = validate_call(config=ConfigDict(allow_inf_nan=False, defer_build=True))
        self._commands: dict[str, Callable[..., Any]] = {
            name: checked(getattr(commands, name)) for name in dir(commands) if not name.startswith("_")
        }

    def service_actions(self) -> None:
        self._arrivals.beat()

    def shutdown(self) -> None:
        self._serving = False
        super().shutdown()

    def answer(self, line: bytes, admitted: bool) -> dict[str, Any]:
        try:
            return {"ok": True, "result": self._obey(line, admitted)}
        except CodedError as error:
            log.warning("A request was refused. %s", error)
            return _refusal(str(error)) | {"code": error.code}
        except (SorterError, OSError) as error:
            return _refusal(str(error))
        except Exception:
            log.exception("A request failed.")
            return _refusal("The daemon could not do that. Its log has the details.")

    def _obey(self, line: bytes, admitted: bool) -> Any:
        try:
            arguments = json.loads(line)
            name = arguments.pop("command")
            command = self._commands[name]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise SorterError(f"Send a JSON object whose `command` is one of: {', '.join(self._commands)}.") from None
        if not admitted and name != "stop":
            raise SorterError(f"The daemon has {MAX_CONNECTIONS} clients already. Try again.")
        if name == "start" and arguments.get("asked_s") is None:
            arguments["asked_s"] = self._arrivals.earliest_s
        try:
            result = command(**arguments)
        except ValidationError as error:
            problems = (f"`{'.'.join(map(str, each['loc']))}`: {each['msg']}." for each in error.errors())
            raise SorterError(f"The request for `{name}` is not valid. {' '.join(problems)}") from None
        if name == "stop":
            self._outwait_earlier_requests()
        return result

    def _outwait_earlier_requests(self) -> None:
        """So that a Start which is sent after a Stop's answer is also dated after that Stop."""
        stopped_s = time.monotonic()
        while self._serving and self._arrivals.earliest_s < stopped_s:
            time.sleep(BEAT_S)


class _ControlConnection(socketserver.StreamRequestHandler):
    server: _ControlServer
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
        if not admitted:  # its one request is still read, since it may be a Stop
            self.connection.settimeout(_UNADMITTED_IDLE_S)
        while line := self.rfile.readline(MAX_REQUEST_BYTES + 1):
            if len(line) > MAX_REQUEST_BYTES:
                self._send(_refusal(f"The request is over {MAX_REQUEST_BYTES} bytes. Shorten it."))
                return
            self._send(self.server.answer(line, admitted))
            if not admitted:
                return

    def _send(self, answer: dict[str, Any]) -> None:
        self.wfile.write(json.dumps(answer, default=BaseModel.model_dump).encode() + b"\n")


def _refusal(message: str) -> dict[str, Any]:
    return {"ok": False, "error": message}
