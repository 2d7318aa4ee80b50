"""What a tracker hands on: items whose fate must be decided now. Pairs of numbers are (across, along)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from sorter.capture.frame import Frame
from sorter.items import Floats, Ints, Pixels, Reason, State
from sorter.tracking.fines import Fines
from sorter.tracking.speed_error import SpeedError
from sorter.vision.outlines import Outlines


@dataclass(frozen=True, slots=True)
class Motion:
    time_s: Floats  # on the frames' clock
    position_mm: Floats
    velocity_mm_s: Floats
    velocity_sd_mm_s: Floats
    half_size_mm: Floats
    acceleration_mm_s2: float

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        time_s, position, velocity, sd, half = map(np.concatenate, zip(*(part._arrays for part in parts), strict=True))
        return cls(time_s, position, velocity, sd, half, parts[-1].acceleration_mm_s2)

    def take(self, rows: Ints) -> Self:
        time_s, position, velocity, sd, half = (array[rows] for array in self._arrays)
        return type(self)(time_s, position, velocity, sd, half, self.acceleration_mm_s2)

    @property
    def _arrays(self) -> tuple[Floats, ...]:
        return self.time_s, self.position_mm, self.velocity_mm_s, self.velocity_sd_mm_s, self.half_size_mm


@dataclass(frozen=True, slots=True)
class Settled:
    motion: Motion
    seen_s: Floats  # the time of the frame that each is graded on
    due_s: Floats  # the time of the frame, or slice, that settled it
    reason: Ints  # Reason.GRADE for an item that was seen whole and alone
    # One entry a view: first each item's best, then any further ones, which `owners` assigns to their items.
    images: list[Pixels]
    outlines: Outlines
    owners: Ints | None = None
    seen_row_px: Ints | int = 0  # line scan: the row of the images that was taken at `seen_s`

    @property
    def gradable(self) -> Ints:
        return np.equal(self.reason, Reason.GRADE.value).nonzero()[0]


_NO_NUMBERS, _NO_PAIRS = np.empty(0), np.empty((0, 2))
NOTHING_SETTLED = Settled(
    Motion(_NO_NUMBERS, _NO_PAIRS, _NO_PAIRS, _NO_PAIRS, _NO_PAIRS, 0),
    _NO_NUMBERS,
    _NO_NUMBERS,
    np.empty(0, np.intp),
    [],
    Outlines.from_contours([]),
)


class Tracker(Protocol):
    views: int
    may_skip: bool  # frames, which makes its batches larger
    seen_until_s: float  # the time of the last row that it has segmented
    fines: Fines  # in all, since it was made

    @property
    def speed_m_s(self) -> float | None:
        """Of the items, where the pictures show it."""

    def update(self, frame: Frame) -> Settled | None: ...

    def flush(self) -> Settled | None:
        """Settle whatever is still in view, because no frame follows."""

    def halted_since_s(self, frame: Frame) -> float | None:
        """Since when the product has lain still, if it has. Ask once a frame, after `update`."""

    def speed_error(self, frame: Frame) -> SpeedError | None:
        """If the pictures deny the speed that shots are aimed by. Ask once a frame, after `update`."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...
