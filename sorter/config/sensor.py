"""How an area camera and a line-scan camera differ. Other code asks a `Sensor`, and not which kind it is."""

import sys
from typing import Any, NamedTuple

SLICE_S = 0.005
_UNKNOWN_PERIOD_S = 1 / 30


class AreaSensor(NamedTuple):
    """All of a frame's rows are exposed at once, and an item is in several frames."""

    rate_per_s: float | None  # of frames

    @property
    def rate_unit(self) -> str:
        return "frames"

    @property
    def kind(self) -> str:
        """As the line file says it."""
        return "area"

    @property
    def shows_speed(self) -> bool:
        """Whether each item's own speed is in the pictures."""
        return True

    @property
    def may_have_coarse_stamps(self) -> bool:
        """A line camera stamps its own frames."""
        return True

    @property
    def decoded_ahead(self) -> int:
        """Stored frames. Sorting whole frames and decoding them can each use every core, so they take turns."""
        return 0

    @property
    def slice_rows(self) -> int:
        """The most rows that are worked on at once."""
        return sys.maxsize

    @property
    def queued_slices(self) -> int:
        """How far a live camera may get ahead before the oldest is dropped."""
        return 8

    @property
    def wait_s(self) -> float:
        """The longest that an item is in view before a frame shows it; 0 if that is not known."""
        return 1 / self.rate_per_s if self.rate_per_s else 0.0

    @property
    def step_s(self) -> float:
        """From one frame or slice to the next."""
        return self.wait_s or _UNKNOWN_PERIOD_S

    def exposures(self, rows: int) -> int:
        """How many a frame of this many rows holds. `rate_per_s` counts them."""
        return 1

    def span_s(self, rows: int) -> float:
        """From the exposure of one row to that of the row this many further down."""
        return 0.0

    def video_time_s(self, stamp_s: float, rows_before: int) -> float:
        """Of a video file's frame."""
        return stamp_s

    def view_rows(self, rows: int) -> int:
        """The view's height, given a frame's."""
        return rows

    def mm_per_row(self, speed_m_s: float) -> float | None:
        """None where the lens decides it."""
        return None

    def direction(self, typed: str) -> str:
        """Of the travel, in the picture."""
        return typed

    def picture_velocity_px_s(self, on_belt_px_s: Any) -> Any:
        """How items move from one picture to the next, as rows of x and y."""
        return on_belt_px_s


class ScanSensor(NamedTuple):
    """Each row is an exposure of its own, so frames join into one strip in which an item appears once."""

    rate_per_s: float  # of rows

    @property
    def rate_unit(self) -> str:
        return "lines"

    @property
    def kind(self) -> str:
        return "line"

    @property
    def shows_speed(self) -> bool:
        return False

    @property
    def may_have_coarse_stamps(self) -> bool:
        return False

    @property
    def decoded_ahead(self) -> int:
        return 4

    @property
    def slice_rows(self) -> int:
        return max(1, int(SLICE_S * self.rate_per_s))

    @property
    def queued_slices(self) -> int:
        return 32

    @property
    def wait_s(self) -> float:
        return 0.0

    @property
    def step_s(self) -> float:
        return SLICE_S

    def exposures(self, rows: int) -> int:
        return rows

    def span_s(self, rows: int) -> float:
        return rows / self.rate_per_s

    def video_time_s(self, stamp_s: float, rows_before: int) -> float:
        return self.span_s(rows_before)

    def view_rows(self, rows: int) -> int:
        return 0

    def mm_per_row(self, speed_m_s: float) -> float | None:
        return 1000 * speed_m_s / self.rate_per_s

    def direction(self, typed: str) -> str:
        return "down"

    def picture_velocity_px_s(self, on_belt_px_s: Any) -> Any:
        return [[0, -self.rate_per_s]]


Sensor = AreaSensor | ScanSensor
