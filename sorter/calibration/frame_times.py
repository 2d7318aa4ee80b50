"""Whether the frames' times are good enough to aim by, so that the air is not blamed for them."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from sorter.calibration.finding import Check
from sorter.capture.frame import Frame
from sorter.capture.steady_rate import USB_GRID_S
from sorter.config.line import Line

_MOST_ERROR_MM = 2.5  # of travel
_USUAL_SHARE = 0.8  # of the intervals; the others may be dropped frames
_IN_STEP, _MOST_PHASES = 5e-4, 3  # of the period; a longer pattern leaves too little doubt to matter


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
        hidden_ms = 1000 * _hidden_s(period_s) if line.camera.driver == "v4l2" else 0
        if hidden_ms * speed_m_s > _MOST_ERROR_MM:
            return Check(
                "warning",
                f"At {1 / period_s:.3g} frames a second, a USB 2 camera's times can be {hidden_ms:.0f} ms out unseen, "
                f"which is {hidden_ms * speed_m_s:.0f} mm of travel. Choose 60, 90 or 120, or use USB 3.",
            )
        return None


def _hidden_s(period_s: float) -> float:
    """Frames in step with the grid meet it at only a few phases, and nothing shows where between two they are."""
    steps = period_s / USB_GRID_S
    pattern = Fraction(steps).limit_denominator(_MOST_PHASES)
    return USB_GRID_S / pattern.denominator / 2 if abs(pattern / steps - 1) < _IN_STEP else 0
