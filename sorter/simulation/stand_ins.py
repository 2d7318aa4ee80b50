"""The simulated camera and the virtual board, for line files that name them. Each is loaded only when it is used."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sorter.capture.live import LiveCamera
from sorter.config.line import Line


class SimulatedDevices:
    def camera(self, line: Line, folder: Path, feeding: Callable[[], bool]) -> LiveCamera:
        from sorter.simulation.feed.live import SimulatedFeed

        return SimulatedFeed(line, folder, feeding)

    @contextmanager
    def board_port(self, line: Line) -> Iterator[str]:
        from sorter.simulation.board.virtual import VirtualBoard

        with VirtualBoard(line.channels) as board:
            yield board.port
