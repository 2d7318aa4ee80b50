"""What stops a running line at once, and what keeps a stopped one from starting."""

import time

from sorter.config.line import Line
from sorter.daemon.camera import ReconnectingCamera
from sorter.daemon.frames import FrameLoop, stall_s
from sorter.daemon.run import Run
from sorter.ejection.status import BoardStatus
from sorter.monitors.notices import Notice, board_code


def sudden_fault(run: Run, board: BoardStatus, camera: ReconnectingCamera, stalled: Notice | None) -> Notice | None:
    """The first cause, where one fault brings on others."""
    board_fault = board_code(board.fault.code) if board.fault and run.armed else None
    if board_fault and board_fault != "heartbeat":
        return Notice.of(board_fault, time.monotonic() - board.reply_age_s)
    if camera.losses != run.camera_losses:
        return Notice.of("camera-lost", run.progress_s, detail=camera.problem or "")
    if found := run.fault or stalled or _board_obstacle(board):
        return found
    return Notice.of("heartbeat", run.progress_s) if run.armed and not board.armed else None


def stall(line: Line, run: Run, frames: FrameLoop, now_s: float) -> Notice | None:
    if now_s - run.progress_s <= stall_s(line):
        return None
    code = "pipeline-hung" if now_s - frames.turned_s > stall_s(line) / 2 else "camera-stalled"
    return Notice.of(code, run.progress_s, ms=round(1000 * (now_s - run.progress_s)))


def obstacles(
    line: Line, board: BoardStatus, camera: ReconnectingCamera, frames: FrameLoop, now_s: float
) -> list[Notice]:
    """What is known to be wrong with the devices. One that is still on its first try is not."""
    found, patience_s = [_board_obstacle(board)], max(stall_s(line), 1)
    if now_s - frames.turned_s > patience_s:
        found.append(Notice.of("pipeline-hung", ms=round(1000 * (now_s - frames.turned_s))))
    elif camera.problem:
        found.append(Notice.of("camera-lost", detail=camera.problem))
    elif camera.rate_per_s and now_s - frames.frame_s > patience_s:
        found.append(Notice.of("camera-stalled", ms=round(1000 * (now_s - frames.frame_s))))
    return [notice for notice in found if notice]


def _board_obstacle(board: BoardStatus) -> Notice | None:
    if board.problem:
        return Notice.of("board-missing", detail=board.problem)
    return Notice.of(board.open_interlocks[0].replace("_", "-")) if board.open_interlocks else None
