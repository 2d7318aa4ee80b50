"""What the steps do, say and expect differently with an area camera and with a line-scan camera."""

from typing import Any

import numpy as np

from sorter.calibration.finding import Check, NotSeen, check
from sorter.calibration.operator import Task
from sorter.calibration.session import Session
from sorter.calibration.watching import passing_strips, still_picture
from sorter.config.line import Line
from sorter.items import Floats, Pixels

_PREVIEW_ROWS = 400


class AreaCamera:
    place = "in the camera's view"
    most_dropped = 0.05  # it sees each item several times
    preview_rows = 1  # the least that a picture must have to be worth looking at
    times_each_item = True  # by its own speed
    stretches = False  # things along the travel, by an amount that depends on their speed

    def flat_picture(self, session: Session, task: Task, thing: str, how: str) -> Pixels:
        """Has the operator show a sheet, a card or a coin."""
        session.do(task, f"Stop the belt. Lay {thing} {how}, in the camera's view.")
        return still_picture(session)

    def row_figures(self, mm_per_row: float) -> tuple[dict[str, Any], dict[str, Any], list[Check]]:
        """The figures, line-file values and checks that follow from how far apart the rows were."""
        return {}, {}, []

    def rate(self, frames_per_s: float, periods_per_s: float, rows: int) -> float:
        """From the frames that came, and those that should have."""
        return frames_per_s

    def light_swing(self, profiles: list[Floats]) -> float:
        """From each frame's brightness by row. Row by row, since a rolling shutter turns flicker into bands."""
        return float(np.median(np.std(profiles, axis=0)))

    def rate_check(self, rate: float, stated: float) -> Check:
        fix = f"It should give {stated:g}. Shorten the exposure, use a USB 3 port, or set `camera.pixel_format: MJPG`."
        return check(f"It gives {rate:.1f} frames a second.", rate > 0.9 * stated, fix)


class ScanCamera:
    place = "on the scan line"
    most_dropped = 0.0  # its lost rows are never seen
    preview_rows = _PREVIEW_ROWS
    times_each_item = False
    stretches = True

    def __init__(self, lines_per_s: float) -> None:
        self._lines_per_s = lines_per_s

    def flat_picture(self, session: Session, task: Task, thing: str, how: str) -> Pixels:
        session.do(task, f"Run the belt. At the cue, send {thing} through, {how}.")
        if session.rig.still:
            return still_picture(session)
        with session.watch(cue="Send it through now.") as feed:
            for strip in passing_strips(feed.frames, session.line):
                return strip
        raise NotSeen("Nothing went past the scan line. Send it through after the cue.")

    def row_figures(self, mm_per_row: float) -> tuple[dict[str, Any], dict[str, Any], list[Check]]:
        speed_m_s = mm_per_row * self._lines_per_s / 1000
        fact = f"One row is {mm_per_row:.4f} mm, so it moved at {speed_m_s:.3f} m/s."
        return {"mm_per_row": mm_per_row}, {"transport.speed_m_s": speed_m_s}, [Check("good", fact)]

    def rate(self, frames_per_s: float, periods_per_s: float, rows: int) -> float:
        return periods_per_s * rows

    def light_swing(self, profiles: list[Floats]) -> float:
        return float(np.concatenate(profiles).std())

    def rate_check(self, rate: float, stated: float) -> Check:
        fix = f"The line file says {stated:g}. Correct `camera.lines_per_s`."
        return check(f"It takes {rate:.0f} lines a second.", abs(rate / stated - 1) < 0.01, fix)


def kind_of(line: Line) -> AreaCamera | ScanCamera:
    return ScanCamera(line.camera.lines_per_s) if line.camera.lines_per_s else AreaCamera()
