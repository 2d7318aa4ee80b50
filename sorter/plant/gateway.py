"""The one way to the daemon. However many clients there are, and however they behave, it is asked at a bounded rate."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from sorter.errors import SorterError
from sorter.runtime.control import Control

log = logging.getLogger(__name__)

Status = dict[str, Any]
Answer = TypeVar("Answer")

STATES = ("stopped", "starting", "running", "faulted", "stopping", "dry-run")
_READ_TIMEOUT_S = 2
_MOST_WAITING = 16


class Busy(SorterError):
    pass


class Shared(Generic[Answer]):
    """Callers share one answer, or one failure, until it is `keep_s` old."""

    def __init__(self, fetch: Callable[[], Awaitable[Answer]], keep_s: float) -> None:
        self._fetch, self._keep_s = fetch, keep_s
        self._task: asyncio.Task[Answer | SorterError] | None = None
        self._expires_s = 0.0

    async def __call__(self) -> Answer:
        if self._task is None or (self._task.done() and time.monotonic() >= self._expires_s):
            self._task = asyncio.create_task(self._renew())
        answer = await asyncio.shield(self._task)
        if isinstance(answer, SorterError):
            raise type(answer)(*answer.args)
        return answer

    def forget(self) -> None:
        self._task = None

    async def _renew(self) -> Answer | SorterError:
        try:
            return await self._fetch()
        except SorterError as error:
            return error
        finally:
            self._expires_s = time.monotonic() + self._keep_s


class Turns:
    """One at a time, with a pause between, and a short queue."""

    def __init__(self, pause_s: float) -> None:
        self._pause_s, self._lock = pause_s, asyncio.Lock()
        self._waiting, self._free_s = 0, 0.0

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        if self._waiting >= _MOST_WAITING:
            raise Busy("Too many requests are waiting. Try again.")
        self._waiting += 1
        try:
            async with self._lock:
                await asyncio.sleep(self._free_s - time.monotonic())
                try:
                    yield
                finally:
                    self._free_s = time.monotonic() + self._pause_s
        finally:
            self._waiting -= 1


class Gateway:
    def __init__(self, socket: Path) -> None:
        self._reading, self._commanding = Control(socket, _READ_TIMEOUT_S), Control(socket)
        self._queries, self._commands, self._stops = Turns(0.1), Turns(0.05), Turns(0.05)
        self.status: Shared[Status] = Shared(partial(self._read, "status"), 0.2)
        self.picture: Shared[dict[str, Any]] = Shared(partial(self._read, "picture"), 0.4)
        self.trend: Shared[list[dict[str, Any]]] = Shared(partial(self._read, "trend"), 4)
        self.lots: Shared[list[dict[str, Any]]] = Shared(partial(self.query, "lots", limit=200), 2)
        self.products: Shared[list[str]] = Shared(partial(self.query, "products"), 5)
        self.problems: dict[str, str | None] = {}  # by signal; None while it works

    async def query(self, command: str, **arguments: Any) -> Any:
        """For answers that cannot be shared."""
        async with self._queries.take():
            return await asyncio.to_thread(self._commanding.ask, command, **arguments)

    async def command(self, command: str, by: str, **arguments: Any) -> Any:
        """A stop never waits behind anything else."""
        async with (self._stops if command == "stop" else self._commands).take():
            try:
                return await asyncio.to_thread(self._commanding.ask, command, by=by, **arguments)
            finally:
                self.status.forget()
                self.lots.forget()

    def report(self, signal: str, problem: str | None) -> None:
        """Any thread may call it."""
        if problem and problem != self.problems.get(signal):
            log.warning("%s Sorting goes on.", problem)
        self.problems = self.problems | {signal: problem}

    async def _read(self, command: str) -> Any:
        return await asyncio.to_thread(self._reading.ask, command)


def state_of(status: Status) -> str:
    """The daemon's state, telling apart the two kinds of `running` in which a plant should not count on it."""
    return "stopping" if status["stopping"] else "dry-run" if status["dry"] else str(status["state"])
