"""A virtual ejector board on a real pty. It runs in its own process, so it takes no share of the interpreter."""

import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from sorter.ejection.wire import Interlock
from sorter.errors import SorterError
from sorter.items import Rows

PULSE = np.dtype([("channel", "<i2"), ("open_s", "<f8"), ("close_s", "<f8")])


class Outputs(NamedTuple):
    time_s: float
    feeder: bool
    divert: bool
    light: bool


class VirtualBoard:
    """A context manager. Give `port` to a `BoardLink`. Times are `time.monotonic()` seconds."""

    def __init__(self, channels: int = 64) -> None:
        self.lost_pulses = 0  # left unread behind half a million newer ones
        self._channels = channels
        self._asking = threading.Lock()

    def __enter__(self) -> Self:
        self.port = str(Path(tempfile.mkdtemp(prefix="sorter-board-")) / "tty")
        self._control, theirs = Pipe()
        with theirs:
            arguments = (str(theirs.fileno()), self.port, str(self._channels))
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sorter.simulation.board.server", *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,  # Ctrl-C must leave the host a board to disarm
            )
        self.outputs()  # answered once the port exists
        return self

    def __exit__(self, *_: object) -> None:
        self._control.close()
        self._process.wait()

    def pulses(self) -> Rows:
        """PULSE rows of the merged pulses that ended since the last call, in order of closing."""
        packed, self.lost_pulses = self._ask("pulses")
        return np.frombuffer(packed, PULSE)

    def outputs(self) -> list[Outputs]:
        """The state at boot and after each change, up to the last 10,000."""
        return [Outputs(*change) for change in self._ask("outputs")]

    def open_valves(self) -> list[int]:
        return list(self._ask("open_valves"))

    def set_interlock(self, name: str, opened: bool = True) -> None:
        """`name` is "emergency_stop", "door" or "air"."""
        self._ask("set_interlock", Interlock[name.upper()], opened)

    def reset(self, watchdog: bool = False) -> None:
        """Starts the firmware again at once, as after a hang or a dip in an Uno's supply."""
        self._ask("reset", watchdog)

    def press_reset(self) -> None:
        """Restarts through the bootloader, which any byte keeps for 7 s. Opening the port does the same."""
        self._ask("press_reset")

    def unplug(self) -> None:
        """The port vanishes; the board keeps its power."""
        self._ask("unplug")

    def replug(self) -> None:
        self._ask("replug")

    def cut_wires(self, to_board: bool = True, to_host: bool = True) -> None:
        """The port stays, but bytes stop. False mends a wire."""
        self._ask("cut_wires", to_board, to_host)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """It reads nothing meanwhile, so the port fills up, and it cannot be asked anything."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def set_encoder(self, counts_per_s: float) -> None:
        self._ask("set_encoder", counts_per_s)

    def set_clock_error(self, share: float) -> None:
        self._ask("set_clock_error", share)

    def set_reply_delay(self, most_s: float) -> None:
        self._ask("set_reply_delay", most_s)

    def set_noise(self, chance: float) -> None:
        """Each byte's chance, both ways, of each of being dropped, flipped and followed by a stray one."""
        self._ask("set_noise", chance)

    def _ask(self, method: str, *arguments: object) -> Any:
        with self._asking:
            try:
                self._control.send((method, arguments))
                return self._control.recv()
            except (EOFError, OSError):
                raise SorterError("The virtual board's process has ended. Check that ptys can be opened.") from None
