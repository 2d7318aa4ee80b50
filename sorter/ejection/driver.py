"""The ejector board on a serial port."""

import dataclasses
import math
import os
import threading
import time
from collections.abc import Callable
from typing import Self

import serial

from sorter.config.line import Line
from sorter.ejection.session import BoardSession
from sorter.ejection.status import BoardRefusedError, BoardStatus
from sorter.ejection.wire import Fault
from sorter.errors import SorterError
from sorter.items import Rows

CONNECT_S = 8.0  # opening the port resets an Arduino, which then waits in its bootloader
STALE_S = 0.1  # for this long after opening, a USB adapter may hand over what the board said before its reset
SILENT_S = 0.5  # a running board announces itself five times in this
REOPEN_S = 0.25
REFUSED_S = 5.0  # each try resets the board, and each boot wears its EEPROM
COMMAND_S = 1.0
READ_BYTES = 65_536
WRITE_S = 1e-6  # one try. With 0, pyserial 3.5 spins for as long as the port is full


class BoardLink:
    """Times are `time.monotonic()` seconds. Any thread may call any method.

    `send`, `heartbeat`, `results` and `status` never wait. The commands wait for the board's answer, about 10 ms.
    A thread polls the board and reopens a lost port. It never sends a heartbeat and never arms.
    """

    def __init__(self, line: Line, port: str | None = None) -> None:
        name = port or line.board.port
        if name is None:
            raise SorterError("No serial port is named for the board. Set `board.port` in the line file.")
        self.port = name
        self._settings = line.board
        self._session = BoardSession(line, self._write, time.monotonic)
        self._serial: serial.SerialBase | None = None
        self._problem: str | None = None
        self._stepped = threading.Condition()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._attend, name="board-link", daemon=True)

    def __enter__(self) -> Self:
        self.connect()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Connects in the background, for as long as it takes. `status.problem` says what is in the way."""
        self._thread.start()

    def connect(self) -> None:
        self.start()
        with self._stepped:
            self._stepped.wait_for(lambda: self._session.connected or self._problem)
            problem = self._problem
        if problem:
            self.close()
            raise SorterError(problem)

    def close(self) -> None:
        """Disarms, which cancels the shots still to come, and settles every shot. `results` still works."""
        if self._thread.is_alive():
            self.set_outputs(feeder=False, light=False, accept=False)
            self.disarm()
            with self._stepped:
                self._stepped.wait_for(lambda: not self._session.ledger.pending, COMMAND_S)
            self._closing.set()
            self._thread.join()

    def arm(self) -> None:
        """The heartbeat must follow within `board.heartbeat_ms`. Raises with the cause if the board stays disarmed."""
        self._command(self._session.arm)
        status = self.status
        if not status.armed:
            raise SorterError(f"The board cannot be armed. {status.fault or status.problem or 'Try again.'}")

    def disarm(self) -> None:
        """Closes the valves, stops the feeder and diverts."""
        self._command(self._session.disarm)

    def clear_fault(self) -> None:
        self._command(self._session.clear_fault)

    def set_outputs(self, *, feeder: bool | None = None, light: bool | None = None, accept: bool | None = None) -> None:
        """None leaves an output as it is. Without `accept`, product is diverted to rework.

        `feeder` and `accept` are on only while armed, and never come back by themselves. The light is restored after a
        reconnect.
        """
        self._command(lambda: self._session.set_outputs(feeder, light, accept))

    def heartbeat(self) -> None:
        with self._stepped:
            self._session.heartbeat()

    def send(self, shots: Rows) -> None:
        """Writes the SHOT rows that are near enough now; the others follow when they are."""
        if len(shots):
            with self._stepped:
                self._session.send(shots)

    def results(self) -> Rows:
        """SHOT_RESULT rows of the shots that were settled since the last call."""
        with self._stepped:
            return self._session.ledger.results()

    def drain(self, timeout_s: float = 60) -> None:
        """At the end of a feed: keeps the heartbeat going until every shot has its result."""
        deadline_s = time.monotonic() + timeout_s
        with self._stepped:
            while self._session.ledger.pending and time.monotonic() < deadline_s:
                self._session.heartbeat()
                self._stepped.wait(self._session.poll_s)

    @property
    def pending(self) -> int:
        """Shots that have no result yet."""
        with self._stepped:
            return self._session.ledger.pending

    @property
    def status(self) -> BoardStatus:
        with self._stepped:
            status = self._session.status
            if status.connected:
                return status
            silent = f"The board on {self.port} is not answering yet. If this lasts, check its cable and its power."
            return dataclasses.replace(status, problem=self._problem or silent)

    def _command(self, give: Callable[[], None]) -> None:
        with self._stepped:
            give()
            self._stepped.wait_for(lambda: self._session.commands_done, COMMAND_S + self._settings.heartbeat_ms / 1000)

    def _write(self, frames: bytes) -> None:
        # What a full port does not take is a damaged frame, and is resent like one. A dead port fails the next read.
        try:
            if self._serial is not None:
                self._serial.write(frames)
        except OSError:
            pass

    def _attend(self) -> None:
        while not self._closing.is_set():
            problem, pause_s = None, REOPEN_S
            try:
                self._converse(self._open())
            except SorterError as error:
                problem = str(error)
                pause_s = REFUSED_S if isinstance(error, BoardRefusedError) else REOPEN_S
            except OSError as error:
                problem = f"Lost the board on {self.port} ({error}). Check its USB cable."
            finally:
                with self._stepped:
                    self._session.lose(Fault.LINK_LOST)
                    port, self._serial, self._problem = self._serial, None, problem or "The link is closed."
                    self._stepped.notify_all()
                if port is not None:
                    port.close()
            self._closing.wait(pause_s)

    def _open(self) -> serial.SerialBase:
        try:
            port = serial.serial_for_url(
                self.port, self._settings.baud, timeout=0, write_timeout=WRITE_S, exclusive=True
            )
        except (OSError, ValueError, NotImplementedError) as error:
            cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
            raise SorterError(
                f"Cannot open the board's port {self.port} ({cause}). Check `board.port` and the cable, that no other"
                " program has the port, and that this user is in the `dialout` group."
            ) from None
        self._serial = port
        return port

    def _converse(self, port: serial.SerialBase) -> None:
        """Ends with an error when the port should be opened anew, which resets the board."""
        self._closing.wait(STALE_S)
        port.read(READ_BYTES)
        connected_s, heard_s = time.monotonic(), math.inf
        while not self._closing.is_set():
            with self._stepped:
                self._session.step(port.read(READ_BYTES))
                if self._session.connected:
                    connected_s, self._problem = time.monotonic(), None
                if self._session.hears_board:
                    heard_s = time.monotonic()
                self._stepped.notify_all()
            # After a reset, our polls have trapped it in its bootloader. Another reset, in silence, frees it.
            if not self._session.hears_board and time.monotonic() - heard_s > SILENT_S:
                raise SorterError(
                    f"The board on {self.port} fell silent. If this lasts, check its cable and its power."
                )
            if time.monotonic() - connected_s > CONNECT_S:
                raise SorterError(
                    f"No ejector board answers on {self.port} at {self._settings.baud} baud. Check `board.port`, and"
                    " flash the firmware that came with this sorter, built for `board.baud`."
                )
            time.sleep(self._session.poll_s)
