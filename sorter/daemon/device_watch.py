"""What stops a running line at once, and what keeps a stopped one from starting: the devices, and the passing of time.

What shows in the frames themselves is the monitors' work.
"""

from collections.abc import Callable
from dataclasses import replace

from sorter.config.line import Line
from sorter.daemon.camera import CameraState
from sorter.daemon.frames import FrameLoop, stall_s
from sorter.daemon.run import Run
from sorter.ejection.driver import CONNECT_S
from sorter.ejection.status import BoardStatus
from sorter.monitors.notices import Notice, board_code
from sorter.runtime.arming import EjectorBoard


class DeviceWatch:
    def __init__(
        self, line: Line, board: EjectorBoard, camera: CameraState, frames: FrameLoop, clock: Callable[[], float]
    ) -> None:
        self._board, self._camera, self._frames, self._clock = board, camera, frames, clock
        self._stall_s = stall_s(line)
        self._board_due_s = clock() + CONNECT_S  # opening its port restarts it

    @property
    def ready(self) -> bool:
        return self._board.status.connected and self._camera.rate_per_s is not None

    def obstacles(self) -> list[Notice]:
        """What is known to be wrong with the devices. One that is still on its first try is not."""
        board, now_s = self._board.status, self._clock()
        if board.connected:
            self._board_due_s = now_s
        elif now_s < self._board_due_s:
            board = replace(board, problem=None)
        return [notice for notice in (_board_obstacle(board), self._camera_obstacle(now_s)) if notice]

    def fault_of(self, run: Run, board: BoardStatus, punctual: bool) -> Notice | None:
        """The first cause, where one fault brings on others. A caller that was itself held up is not `punctual`."""
        board_fault = board_code(board.fault.code) if board.fault and run.armed else None
        if board_fault and board_fault != "heartbeat":
            return Notice.of(board_fault, self._clock() - board.reply_age_s)
        if self._camera.losses != run.camera_losses:
            return Notice.of("camera-lost", run.progress_s, detail=self._camera.problem or "")
        stalled = self._stall(run) if punctual else None
        if found := run.fault or stalled or _board_obstacle(board):
            return found
        return Notice.of("heartbeat", run.progress_s) if run.armed and not board.armed else None

    def _stall(self, run: Run) -> Notice | None:
        now_s = self._clock()
        if now_s - run.progress_s <= self._stall_s:
            return None
        code = "pipeline-hung" if now_s - self._frames.turned_s > self._stall_s / 2 else "camera-stalled"
        return Notice.of(code, run.progress_s, ms=round(1000 * (now_s - run.progress_s)))

    def _camera_obstacle(self, now_s: float) -> Notice | None:
        camera, frames, patience_s = self._camera, self._frames, max(self._stall_s, 1)
        if now_s - frames.turned_s > patience_s:
            return Notice.of("pipeline-hung", ms=round(1000 * (now_s - frames.turned_s)))
        if camera.problem:
            return Notice.of("camera-lost", detail=camera.problem)
        if camera.rate_per_s and now_s - frames.frame_s > patience_s:
            return Notice.of("camera-stalled", ms=round(1000 * (now_s - frames.frame_s)))
        return None


def _board_obstacle(board: BoardStatus) -> Notice | None:
    if board.problem:
        return Notice.of("board-missing", detail=board.problem)
    return Notice.of(board.open_interlocks[0].replace("_", "-")) if board.open_interlocks else None
