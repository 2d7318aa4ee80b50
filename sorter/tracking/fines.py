"""Counting the pieces that are too small to be items. None is followed, graded or shot at."""

from typing import NamedTuple

import numpy as np

from sorter.items import Floats, Ints, State
from sorter.tracking.matching import neighbours_across

_STRAY_MM, _STRAY_SHARE = 1.0, 0.15  # of the way from one frame to the next


class Fines(NamedTuple):
    pieces: int = 0
    area_mm2: float = 0.0

    def plus(self, areas_mm2: Floats) -> "Fines":
        return Fines(self.pieces + len(areas_mm2), self.area_mm2 + float(areas_mm2.sum()))


class Gate:
    """An area camera sees each fine many times, and it crosses the middle of the view once. Dirt never does."""

    def __init__(self, along_mm: float) -> None:
        self.along_mm = along_mm
        self._before_mm = np.empty((0, 2))

    def state(self) -> State:
        return {"before_mm": self._before_mm}

    def restore(self, state: State) -> None:
        self._before_mm = state.get("before_mm", self._before_mm)

    def clear(self) -> None:
        self._before_mm = self._before_mm[:0]

    def crossed(self, places_mm: Floats, way_mm: float) -> Ints:
        """Which of a frame's fines have, since the last one. The product has gone `way_mm` meanwhile."""
        before_mm, self._before_mm = self._before_mm, places_mm
        reach_mm = _STRAY_MM + _STRAY_SHARE * way_mm
        now, then = neighbours_across(places_mm[:, 0], np.full(len(places_mm), reach_mm), before_mm[:, 0])
        from_mm, to_mm = before_mm[then, 1], places_mm[now, 1]
        still = np.hypot(*(places_mm[now] - before_mm[then]).T) < min(_STRAY_MM, way_mm) / 2
        over = (from_mm < self.along_mm) & (to_mm >= self.along_mm) & (np.abs(to_mm - from_mm - way_mm) < reach_mm)
        return np.setdiff1d(now[over], now[still])
