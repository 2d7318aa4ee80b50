"""A frame that an area tracker has segmented, kept until its items are settled."""

from typing import NamedTuple

from sorter.items import Flags, Floats, Ints, Pixels, State
from sorter.vision.outlines import Outlines
from sorter.vision.shapes import centroids


def read_only(image: Pixels) -> Pixels:
    """So that a state need not copy it."""
    view = image.view()
    view.flags.writeable = False
    return view


class Traced(NamedTuple):
    """Outlines, with their centroids, areas and boxes."""

    outlines: Outlines
    centroid_px: Floats
    area_px: Floats
    low_px: Floats
    high_px: Floats

    @classmethod
    def of(cls, outlines: Outlines) -> "Traced":
        return cls(outlines, *centroids(outlines), *outlines.ranges(outlines.points_px))

    def take(self, rows: Ints) -> "Traced":
        return Traced(self.outlines.take(rows), *(column.take(rows, axis=0) for column in self[1:]))


class SegmentedFrame(NamedTuple):
    image: Pixels
    time_s: float
    outlines: Outlines
    whole: Flags
    clump: Flags

    @classmethod
    def of(cls, state: State) -> "SegmentedFrame":
        outlines = Outlines(state["points_px"], state["bounds"], state["inset_px"])
        return cls(state["image"], state["time_s"], outlines, state["whole"], state["clump"])

    def state(self) -> State:
        return {
            "image": read_only(self.image),
            "time_s": self.time_s,
            "points_px": self.outlines.points_px,
            "bounds": self.outlines.bounds,
            "inset_px": self.outlines.inset_px,
            "whole": self.whole,
            "clump": self.clump,
        }
