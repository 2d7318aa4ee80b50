"""What stops a running line at once, and what keeps a stopped one from starting: the devices, and the passing of time.

What shows in the frames themselves is the monitors' work.
"""

from collections.abc import Callable, Sequence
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
        self,
        line: Line,
        board: EjectorBoard,
        cameras: Sequence[CameraState],
        frames: FrameLoop,
        clock: Callable[[], float],
    ) -> None:
        self._board, self._cameras, self._frames, self._clock = board, cameras, frames, clock
        self._stall_s = stall_s(line)
        self._board_due_s = clock() + CONNECT_S  # opening its port restarts it

    @property
    def ready(self) -> bool:
        return self._board.status.connected and all(camera.rate_per_s is not None for camera in self._cameras)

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
        for side, camera in enumerate(self._cameras):
            if camera.losses != run.camera_losses[side]:
                since_s = min(run.progress_s, self._frames.frame_s[side])
                return Notice.of("camera-lost", since_s, detail=camera.problem or "").of_side(side)
        stalled = self._stall(run) if punctual else None
        if found := run.fault or stalled or _board_obstacle(board):
            return found
        return Notice.of("heartbeat", run.progress_s) if run.armed and not board.armed else None

    def _stall(self, run: Run) -> Notice | None:
        now_s = self._clock()
        for side, frame_s in enumerate(self._frames.frame_s):
            if run.progress_s - max(frame_s, run.started_s) > self._stall_s:  # the other camera's frames have gone on
                return Notice.of("camera-stalled", frame_s, ms=round(1000 * (now_s - frame_s))).of_side(side)
        if now_s - run.progress_s <= self._stall_s:
            return None
        code = "pipeline-hung" if now_s - self._frames.turned_s > self._stall_s / 2 else "camera-stalled"
        return Notice.of(code, run.progress_s, ms=round(1000 * (now_s - run.progress_s)))

    def _camera_obstacle(self, now_s: float) -> Notice | None:
        frames, patience_s = self._frames, max(self._stall_s, 1)
        if now_s - frames.turned_s > patience_s:
            return Notice.of("pipeline-hung", ms=round(1000 * (now_s - frames.turned_s)))
        for side, (camera, frame_s) in enumerate(zip(self._cameras, frames.frame_s, strict=True)):
            if camera.problem:
                return Notice.of("camera-lost", detail=camera.problem).of_side(side)
            if camera.rate_per_s and now_s - frame_s > patience_s:
                return Notice.of("camera-stalled", ms=round(1000 * (now_s - frame_s))).of_side(side)
        return None


def _board_obstacle(board: BoardStatus) -> Notice | None:
    if board.problem:
        return Notice.of("board-missing", detail=board.problem)
    return Notice.of(board.open_interlocks[0].replace("_", "-")) if board.open_interlocks else None
