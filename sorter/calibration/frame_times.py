"""How good the frames' times are for aiming by, so that shots allow for them and the air is not blamed."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sorter.calibration.finding import Check
from sorter.calibration.session import Session
from sorter.capture.frame import Frame
from sorter.capture.steady_rate import USB_GRID_S, grid_pattern
from sorter.config.line import Line

SETTLE_S = 1.5
_MOST_ERROR_MM = 2.5  # of travel
_USUAL_SHARE = 0.8  # of the intervals; the others may be dropped frames
_IN_STEP = 1e-3  # of the period


class FrameTimes:
    def __init__(self) -> None:
        self._intervals_s: list[float] = []

    def noted(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        last = None
        for frame in frames:
            if last and frame.sequence == last.sequence + 1:
                self._intervals_s.append(frame.time_s - last.time_s)
            last = frame
            yield frame

    def hidden_ms(self, line: Line) -> float:
        """How far out the times may be if the camera is on USB 2, differently each time that it is opened.

        Frames in step with the grid meet it at only a few phases, and nothing shows where between two they are.
        """
        may_be_usb = line.sensor.may_have_coarse_stamps and line.camera.driver not in ("genicam", "stream")
        if not (self._intervals_s and may_be_usb):
            return 0
        period_s = float(np.median(self._intervals_s))
        in_step_s, slip_s = grid_pattern(period_s, USB_GRID_S)
        return 1000 * slip_s / 2 if abs(in_step_s / period_s - 1) < _IN_STEP else 0

    def doubt(self, line: Line, speed_m_s: float) -> Check | None:
        if not self._intervals_s:
            return None
        period_s = float(np.median(self._intervals_s))
        uneven_ms = 1000 * float(np.quantile(np.abs(np.subtract(self._intervals_s, period_s)), _USUAL_SHARE))
        if uneven_ms * speed_m_s > _MOST_ERROR_MM:
            return Check(
                "warning",
                f"The frames' times are uneven by {uneven_ms:.1f} ms, which is {uneven_ms * speed_m_s:.0f} mm of "
                "travel. Give the camera a fixed frame rate and a port of its own, or slow the belt.",
            )
        if (hidden_ms := self.hidden_ms(line)) * speed_m_s > _MOST_ERROR_MM:
            return Check(
                "warning",
                f"At {1 / period_s:.3g} frames a second, a USB 2 camera's times can be {hidden_ms:.1f} ms out unseen, "
                f"so pulses are {2 * hidden_ms * speed_m_s:.0f} mm longer. Choose 60, 90 or 120 frames a second.",
            )
        return None


@contextmanager
def watch_on_clock(session: Session, cue: str) -> Iterator[Iterator[Frame]]:
    """The frames, from when the frame clock has stamps enough to be as good as on the running line."""
    with session.watch() as view:
        if session.rig.live:
            let_clock_settle(view.frames, session.line)
            session.operator.tell(cue)
        yield view.frames


def let_clock_settle(frames: Iterator[Frame], line: Line) -> None:
    if any(side.sensor.may_have_coarse_stamps for side in line.sides):
        until_s = next(frames).time_s + SETTLE_S
        next(frame for frame in frames if frame.time_s >= until_s)
