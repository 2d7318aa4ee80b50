"""What a tracker hands on: items whose fate must be decided now. Pairs of numbers are (across, along)."""

from dataclasses import dataclass
from typing import Protocol

from sorter.capture.frame import Frame
from sorter.items import Floats, Ints, Pixels, State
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
