"""The simulated camera and the virtual board, for line files that name them. Each is loaded only when it is used."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sorter.capture.live import LiveCamera
from sorter.config.line import Line, OppositeLine

if TYPE_CHECKING:
    from sorter.simulation.feed.live import SimulatedBelt


class SimulatedDevices:
    def __init__(self) -> None:
        self._belt: SimulatedBelt | None = None  # that two cameras share
        self._lock = threading.Lock()

    def camera(self, line: Line, folder: Path, feeding: Callable[[], bool]) -> LiveCamera:
        from sorter.simulation.feed.live import SimulatedBelt, SimulatedFeed

        whole = line.whole if isinstance(line, OppositeLine) else line
        if not whole.opposite_camera:
            return SimulatedFeed(SimulatedBelt(line, folder, feeding), 0)
        with self._lock:
            if self._belt is None or self._belt.line != whole:
                self._belt = SimulatedBelt(whole, folder, feeding)
            return SimulatedFeed(self._belt, int(whole is not line))

    @contextmanager
    def board_port(self, line: Line) -> Iterator[str]:
        from sorter.simulation.board.virtual import VirtualBoard

        with VirtualBoard(line.channels) as board:
            yield board.port
