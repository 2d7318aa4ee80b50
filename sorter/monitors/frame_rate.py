"""A camera that slows down in mid-run, as one does that lengthens its exposure or loses its share of the bus."""

from sorter.capture.frame import Frame
from sorter.monitors.monitor import Monitor, Observation
from sorter.monitors.notices import Notice
from sorter.tracking.speed_error import speed_tolerance
from sorter.view import View

_WINDOW_S, _LEAST_FRAMES = 0.5, 3
_LEAST_TAKEN, _LEAST_DELIVERED = 0.6, 0.4  # shares of an area camera's usual rate
_ROW_RATE_TOLERANCE = 0.1
_BEHIND_FRAMES = 4


class FrameRate(Monitor):
    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._sensor = self.line.sensor
        self._usual_per_s = self._sensor.rate_per_s
        # Rows that the belt triggers come as fast as it runs, and shots are timed by the typed speed.
        follows_belt = self.line.camera.rows_follow_belt and not self.line.board.encoder_mm_per_count
        self._row_tolerance = speed_tolerance(self.line) if follows_belt else _ROW_RATE_TOLERANCE
        self._last: Frame | None = None
        self._began_s = 0.0
        self._frames = self._delivered = self._taken = 0  # the last two count exposures
        self._was_behind = False  # so frames were dropped here, and not by the camera
        self._wrong_since_s: float | None = None
        self._notice: Notice | None = None

    def observe(self, seen: Observation) -> Notice | None:
        last, self._last = self._last, seen.frame
        if last is None:
            self._began_s = seen.time_s
            return None
        exposures = self._sensor.exposures(len(last.image))
        self._frames += 1
        self._was_behind |= seen.frame.conditions.age_s > _BEHIND_FRAMES * self._sensor.step_s
        self._delivered += exposures
        self._taken += exposures * (seen.frame.sequence - last.sequence)
        if seen.time_s - self._began_s >= _WINDOW_S and self._frames >= _LEAST_FRAMES:
            self._judge(seen.time_s - self._began_s)
            self._began_s, self._frames, self._delivered, self._taken = seen.time_s, 0, 0, 0
            self._was_behind = False
        return self._notice

    def _judge(self, seconds: float) -> None:
        """It takes two windows in a row, since one pause is not a rate."""
        delivered_per_s, taken_per_s = self._delivered / seconds, self._taken / seconds
        usual_per_s = self._usual_per_s = self._usual_per_s or delivered_per_s
        if self._is_right(delivered_per_s / usual_per_s, taken_per_s / usual_per_s):
            self._notice = self._wrong_since_s = None
        elif self._wrong_since_s is None:
            self._wrong_since_s = self._began_s - _WINDOW_S
        else:
            rates = {"measured": round(delivered_per_s, 1), "needed": round(usual_per_s, 1)}
            self._notice = Notice.of("frame-rate", self._wrong_since_s, unit=self._sensor.rate_unit, **rates)

    def _is_right(self, delivered: float, taken: float) -> bool:
        if self._sensor.shows_speed:
            return (delivered >= _LEAST_DELIVERED or self._was_behind) and taken >= _LEAST_TAKEN
        # A gap in the numbers does not say how many rows it held. `LostFrames` judges those.
        return self._taken != self._delivered or abs(delivered - 1) <= self._row_tolerance
