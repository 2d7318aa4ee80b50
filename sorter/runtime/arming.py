"""The one way to arm a board. Product goes to rework until whoever sorts it opens the accept bin."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from sorter.config.line import Line
from sorter.ejection.status import BoardStatus
from sorter.errors import SorterError
from sorter.runtime.runner import ShotLink
from sorter.runtime.trust import camera_reason


class EjectorBoard(ShotLink, Protocol):
    """As `BoardLink` drives it."""

    @property
    def status(self) -> BoardStatus: ...

    def arm(self) -> None: ...

    def disarm(self) -> None: ...

    def clear_fault(self) -> None: ...

    def set_outputs(self, *, feeder: bool | None = None, accept: bool | None = None) -> None: ...


def arm(board: EjectorBoard, line: Line, *, bench_test: bool = False) -> None:
    """A bench test fires valves by a recording, and must never run the feeder."""
    if not bench_test and (reason := camera_reason(line)):
        raise SorterError(str(reason))
    board.clear_fault()
    board.arm()


@contextmanager
def armed(board: EjectorBoard, line: Line, *, feeder: bool = False, bench_test: bool = False) -> Iterator[None]:
    try:
        arm(board, line, bench_test=bench_test)
        board.heartbeat()
        board.set_outputs(feeder=feeder and not bench_test)
        yield
    finally:
        board.disarm()


def require_no_fault(board: EjectorBoard) -> None:
    if fault := board.status.fault:
        raise SorterError(f"The board stopped: {fault}")
