"""The one way to the daemon. However many clients there are, and however they behave, it is asked at a bounded rate."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from sorter.errors import SorterError
from sorter.runtime.arrivals import BEAT_S, ArrivalClock
from sorter.runtime.control import Control, NoAnswer
from sorter.runtime.status import Status

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")

STATES = ("stopped", "starting", "running", "faulted", "stopping", "dry-run")
_READ_TIMEOUT_S = 2
_MOST_WAITING = 16
_LONGEST_WAIT_S = 5  # for a shared answer, or for a command's turn
_STOP_PAUSE_S = 0.05
_ARRIVAL_BEATS = 8  # fewer than the daemon's, so that a Start here may follow a Stop that the daemon has answered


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
        try:
            answer = await asyncio.wait_for(asyncio.shield(self._task), _LONGEST_WAIT_S)
        except TimeoutError:  # or callers would pile up until the server had no room for a Stop
            raise NoAnswer("The daemon does not answer.") from None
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

    def __init__(self, pause_s: float, patience_s: float | None = None) -> None:
        self._pause_s, self._patience_s, self._lock = pause_s, patience_s, asyncio.Lock()
        self._waiting, self._free_s = 0, 0.0

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        if self._waiting >= _MOST_WAITING:
            raise Busy("Too many requests are waiting. Try again.")
        self._waiting += 1
        try:
            await self._await_turn()
            try:
                await asyncio.sleep(self._free_s - time.monotonic())
                yield
            finally:
                self._free_s = time.monotonic() + self._pause_s
                self._lock.release()
        finally:
            self._waiting -= 1

    async def _await_turn(self) -> None:
        try:
            async with asyncio.timeout(self._patience_s):
                await self._lock.acquire()
        except TimeoutError:
            raise Busy("The daemon is still busy with an earlier request. Try again.") from None


class Stops:
    """A Stop is never refused and waits for nothing else. Those that come together are sent as one."""

    def __init__(self, socket: Path) -> None:
        self._control = Control(socket, _READ_TIMEOUT_S)
        self._threads = ThreadPoolExecutor(round(_READ_TIMEOUT_S / _STOP_PAUSE_S), "stop")
        self._unsent: asyncio.Task[Status] | None = None
        self._free_s = 0.0

    async def send(self, by: str) -> Status:
        self._unsent = self._unsent or asyncio.create_task(self._send_next(by))
        return await asyncio.shield(self._unsent)

    async def _send_next(self, by: str) -> Status:
        await asyncio.sleep(self._free_s - time.monotonic())
        self._unsent, self._free_s = None, time.monotonic() + _STOP_PAUSE_S
        ask = partial(self._control.status, "stop", by=by, wait=False)
        return await asyncio.get_running_loop().run_in_executor(self._threads, ask)


class Gateway:
    def __init__(self, socket: Path) -> None:
        self.socket = socket
        self._reading, self._commanding = Control(socket, _READ_TIMEOUT_S), Control(socket)
        self._queries, self._commands, self._stops = Turns(0.1), Turns(0.05, _LONGEST_WAIT_S), Stops(socket)
        self.arrivals = ArrivalClock(_ARRIVAL_BEATS)
        self.status: Shared[Status] = Shared(partial(asyncio.to_thread, self._reading.status), 0.2)
        self.picture: Shared[dict[str, Any]] = Shared(partial(self._read, "picture"), 0.4)
        self.trend: Shared[list[dict[str, Any]]] = Shared(partial(self._read, "trend"), 4)
        self.lots: Shared[list[dict[str, Any]]] = Shared(partial(self.query, "lots", limit=200), 2)
        self.products: Shared[list[str]] = Shared(partial(self.query, "products"), 5)
        self.unusable_products: Shared[list[dict[str, str]]] = Shared(partial(self.query, "unusable_products"), 5)
        self.problems: dict[str, str | None] = {}  # by signal; None while it works

    async def query(self, command: str, **arguments: Any) -> Any:
        """For answers that cannot be shared."""
        async with self._queries.take():
            return await asyncio.to_thread(self._commanding.ask, command, **arguments)

    async def command(self, command: str, by: str, **arguments: Any) -> Any:
        async with self._commands.take():
            try:
                return await asyncio.to_thread(self._commanding.ask, command, by=by, **arguments)
            finally:
                self.status.forget()
                self.lots.forget()

    async def start(self, by: str, asked_s: float, **arguments: Any) -> Any:
        """Where the client gives no `asked_s`, it is `arrivals.earliest_s` as the request was read."""
        return await self.command("start", by, asked_s=asked_s, wait=False, **arguments)

    async def stop(self, by: str) -> Status:
        try:
            status = await self._stops.send(by)
        finally:
            self.status.forget()
        # A Start that is sent after this answer must be dated after the Stop.
        while self.arrivals.earliest_s < status.clock_s:
            await self._beat()
        return status

    async def keep_time(self) -> None:
        """Runs for as long as requests are taken."""
        while True:
            await self._beat()

    async def _beat(self) -> None:
        await asyncio.sleep(BEAT_S)
        self.arrivals.beat()

    def report(self, signal: str, problem: str | None) -> None:
        """Any thread may call it."""
        if problem and problem != self.problems.get(signal):
            log.warning("%s Sorting goes on.", problem)
        self.problems = self.problems | {signal: problem}

    async def _read(self, command: str) -> Any:
        return await asyncio.to_thread(self._reading.ask, command)


def state_of(status: Status) -> str:
    """The daemon's state, telling apart the two kinds of `running` in which a plant should not count on it."""
    return "stopping" if status.stopping else "dry-run" if status.dry else status.state
