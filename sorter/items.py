"""What the pipeline says about items and shots. Rows of numpy arrays, so that a frame's items are handled at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
Rows = NDArray[np.void]

# What a part of the pipeline has learned and is following, by name: numbers, arrays, and its own parts' states.
# The names are part of the format of recordings.
State = dict[str, Any]

ACCEPT = -1  # the outlet of what falls through; every other outlet is a bank's index


class Labelled(IntEnum):
    """On the hot path, give numpy a member's `value`: it takes five times as long over the member itself."""

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


class Outcome(Labelled):
    PASSED = 0
    EJECTED = 1
    ESCAPED = 2


class Reason(Labelled):
    GRADE = 0
    # Why an item went to the fallback bank:
    NOVEL = 1
    UNSURE = 2
    NO_RULE = 3
    NEVER_WHOLE = 4
    CLUMP = 5
    NO_TIME = 6
    # Why an item escaped:
    TOO_LATE = 7
    NO_NOZZLE = 8
    REFUSED = 9
    UNCONFIRMED = 10
    DRY_RUN = 11
    # To the fallback bank too:
    ONE_SIDE = 12


class ShotResult(Labelled):
    FIRED = 0
    REFUSED = 1
    UNCONFIRMED = 2


ITEM = np.dtype(
    [
        ("id", np.int64),
        ("seen_s", np.float64),  # time of the frame that it was graded on; latency runs from here
        ("x_mm", np.float64),
        ("arrives_s", np.float64),
        ("length_mm", np.float64),
        ("width_mm", np.float64),
        ("area_mm2", np.float64),
        ("skin_damage", np.float64),  # this and the next three are NaN unless the product's rules ask for them
        ("lightness", np.float64),
        ("colour_distance", np.float64),
        ("spot_mm2", np.float64),
        ("grade", np.int16),  # index into Decisions.grades
        ("confidence", np.float64),
        ("outlet", np.int8),
        ("outcome", np.int8),
        ("reason", np.int8),
    ]
)

# One shot an ejected item, on neighbouring board channels. The times are when the valves are switched.
SHOT = np.dtype(
    [
        ("item_id", np.int64),
        ("first_channel", np.int16),
        ("channels", np.int16),
        ("open_s", np.float64),
        ("close_s", np.float64),
    ]
)

SHOT_RESULT = np.dtype([("item_id", np.int64), ("result", np.int8)])


class ThresholdMove(NamedTuple):
    """One change that sorting to grade made. Each side has the thresholds that differ, by grade."""

    old: dict[str, float]
    new: dict[str, float]


@dataclass(frozen=True, slots=True)
class Decisions:
    """The items that one frame settled, in order of id."""

    items: Rows  # ITEM
    shots: Rows  # SHOT
    grades: tuple[str, ...]
    graded: Ints  # the rows of `items` that were looked at; the arrays below have one entry for each
    crops: Pixels
    scores: NDArray[np.float32]
    novelty: NDArray[np.float32]
    settings_id: str  # of the product and model that decided; see Grader.settings_id
    move: ThresholdMove | None = None  # it holds for the items after these
    other_crops: Pixels | None = None  # with two cameras: of the side that did not decide

    @property
    def picture_bytes(self) -> int:
        return int(self.crops[0].nbytes) * (1 if self.other_crops is None else 2)

    def picture(self, row: int) -> Pixels:
        """A copy of an entry of `crops`, with the item's other side below it if that was seen."""
        return np.concatenate([crops[row] for crops in (self.crops, self.other_crops) if crops is not None])


def joined(tables: Sequence[Rows]) -> Rows:
    """Many times quicker than np.concatenate, which compares the fields of each."""
    return np.frombuffer(b"".join(table.tobytes() for table in tables), tables[0].dtype)
