"""The frames of two opposed cameras as one source."""

import heapq
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass, replace

from sorter.capture.frame import Frame, FrameSource
from sorter.capture.slices import sliced
from sorter.config.line import Line
from sorter.errors import SorterError


@dataclass(frozen=True)
class BothSides:
    """Sliced, each with its `side`, as they would arrive; or in the `order` of sides in which they were sorted."""

    sources: Sequence[FrameSource]
    line: Line
    order: str = ""

    def __len__(self) -> int:
        return sum(len(source) for source in self.sources if isinstance(source, Sized))

    def __iter__(self) -> Iterator[Frame]:
        sensors = [side.sensor for side in self.line.sides]
        sides = [of_side(sliced(frames, sensors[side]), side) for side, frames in enumerate(self.sources)]
        if self.order:
            return _in_order(sides, self.order)
        return heapq.merge(*sides, key=lambda frame: frame.time_s + sensors[frame.side].span_s(len(frame.image) - 1))


def of_side(frames: FrameSource, side: int) -> Iterator[Frame]:
    return (replace(frame, side=side) if side else frame for frame in frames)


def ready_to_sort(frames: FrameSource, line: Line, together: int = 1) -> Iterator[Frame]:
    """Two cameras' frames were sliced before they were put together."""
    return iter(frames) if line.opposite_camera else sliced(frames, line.sensor, together)


def _in_order(sides: Sequence[Iterator[Frame]], order: str) -> Iterator[Frame]:
    for side in map(int, order):
        if (frame := next(sides[side], None)) is None:
            raise SorterError("Some of the recording's frames are missing. Copy it again, or replay with --afresh.")
        yield frame
