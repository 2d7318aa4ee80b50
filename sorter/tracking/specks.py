"""Telling a speck on the window from an item, in a lane so busy that the speck shows only now and then."""

import numpy as np

from sorter.items import Flags, Floats, State

_SAME_PLACE_MM, _SAME_AREA = 0.3, 0.1
_REMEMBERED = 32


class Specks:
    """It remembers where things appeared and did not travel on. What appears just so again has never left."""

    def __init__(self) -> None:
        self._seen = np.empty((0, 3))  # across, along and area

    def __len__(self) -> int:
        return len(self._seen)

    def state(self) -> State:
        return {"seen": self._seen}

    def restore(self, state: State) -> None:
        self._seen = state.get("seen", self._seen)

    def suspect(self, places_mm: Floats, areas: Floats) -> None:
        self._seen = np.concatenate((self._seen, np.column_stack((places_mm, areas))))[-_REMEMBERED:]

    def forget_uncovered(self, centres_mm: Floats, halves_mm: Floats) -> None:
        """Given the boxes of a frame's blobs. Dirt is always in one, alone or joined to an item."""
        inside = np.abs(self._seen[:, None, :2] - centres_mm) <= halves_mm
        self._seen = self._seen[(inside[..., 0] & inside[..., 1]).any(axis=1)]

    def confirm(self, places_mm: Floats, areas: Floats) -> Flags:
        same = np.abs(places_mm[:, None, 1] - self._seen[:, 1]) < _SAME_PLACE_MM
        same &= np.abs(places_mm[:, None, 0] - self._seen[:, 0]) < _SAME_PLACE_MM
        same &= np.abs(areas[:, None] - self._seen[:, 2]) <= _SAME_AREA * self._seen[:, 2]
        self._seen = self._seen[~same.any(axis=0)]
        return np.asarray(same.any(axis=1))
