"""The sightings that wait for the other camera's."""

from typing import NamedTuple

import numpy as np

from sorter.grading.card import Scores
from sorter.items import ITEM, Flags, Floats, Ints, Pixels, Rows, State, joined
from sorter.pairing.graded import GradedItems
from sorter.tracking.settled import Motion


class Crossings(NamedTuple):
    """Where and when each sighting crosses the line at which the cameras are compared, on the first one's clock."""

    side: Floats
    across_mm: Floats
    time_s: Floats
    speed_mm_s: Floats
    half_across_mm: Floats
    half_along_mm: Floats
    area_mm2: Floats
    doubt_mm: Floats
    ripe_s: Floats  # once the other camera has seen this far, it has nothing more to say of the item
    latest_s: Floats  # after this there would be no time to shoot


_CROSSING = len(Crossings._fields)
_NOVELTY, _TIME, _PAIRS = _CROSSING, _CROSSING + 1, _CROSSING + 2  # further columns; a Motion has four pairs
_COLUMNS = _PAIRS + 8


class Waiting:
    """One row a sighting. Those that were not graded have no crop."""

    def __init__(self) -> None:
        self.items: Rows = np.empty(0, ITEM)
        self.crops: list[Pixels | None] = []
        self.scores: Scores = np.empty((0, 0), np.float32)
        self._numbers = np.empty((0, _COLUMNS))

    def __len__(self) -> int:
        return len(self.crops)

    @property
    def crossings(self) -> Crossings:
        return Crossings(*self._numbers[:, :_CROSSING].T)

    @property
    def novelty(self) -> Scores:
        return self._numbers[:, _NOVELTY].astype(np.float32)

    @property
    def was_graded(self) -> Flags:
        return ~np.isnan(self._numbers[:, _NOVELTY])

    def add(self, new: GradedItems, crossings: Crossings) -> None:
        count, motion = len(new.items), new.motion
        novelty, scores = np.full(count, np.nan), np.zeros((count, new.scores.shape[1]), np.float32)
        novelty[new.graded], scores[new.graded] = np.nan_to_num(new.novelty, nan=np.inf), new.scores
        crops: list[Pixels | None] = [None] * count
        for row, crop in zip(new.graded.tolist(), new.crops, strict=True):
            crops[row] = crop
        pairs = motion.position_mm, motion.velocity_mm_s, motion.velocity_sd_mm_s, motion.half_size_mm
        self._numbers = np.concatenate((self._numbers, np.column_stack((*crossings, novelty, motion.time_s, *pairs))))
        earlier = self.scores if self.scores.shape[1] else np.zeros((len(self), scores.shape[1]), np.float32)
        self.scores = np.concatenate((earlier, scores))
        self.items = joined((self.items, new.items))
        self.crops += crops

    def motion(self, rows: Ints, acceleration_mm_s2: float) -> Motion:
        numbers = self._numbers.take(rows, axis=0)
        position, velocity, velocity_sd, half = (numbers[:, at : at + 2] for at in range(_PAIRS, _COLUMNS, 2))
        return Motion(numbers[:, _TIME], position, velocity, velocity_sd, half, acceleration_mm_s2)

    def keep(self, rows: Ints) -> None:
        self.items, self.scores = self.items.take(rows), self.scores.take(rows, axis=0)
        self._numbers = self._numbers.take(rows, axis=0)
        self.crops = [self.crops[row] for row in rows.tolist()]

    def forget_grades(self) -> None:
        """Another model has taken over."""
        self._numbers[:, _NOVELTY] = np.nan
        self.crops, self.scores = [None] * len(self), np.empty((len(self), 0), np.float32)

    def state(self) -> State:
        items = {name: self.items[name] for name in ITEM.names or ()}
        crops = np.array([crop for crop in self.crops if crop is not None], np.uint8)
        return {"items": items, "numbers": self._numbers, "scores": self.scores, "crops": crops}

    def restore(self, state: State) -> None:
        self._numbers, self.scores = state["numbers"], state["scores"]
        self.items = np.zeros(len(self._numbers), ITEM)
        for name, column in state["items"].items():
            self.items[name] = column
        crops = iter(state["crops"])
        self.crops = [next(crops) if graded else None for graded in self.was_graded.tolist()]
