"""What the background has taken in because it lay still, and the belt that lies under it."""

import cv2
import numpy as np

from sorter.items import Flags, Floats, Ints, Pixels, State
from sorter.vision.levels import distance

_STANDS_OUT = 16  # levels
_BARED_SHARE, _BARED_SHARE_OF_A_ROW = 0.15, 0.6  # an item slides off its place, but leaves a scan line all at once
_MOST_PROBES, _MOST_SPOTS = 2000, 50
_HARMLESS_SHARE = 0.04  # of an item's area


def shows_belt(picture: Pixels, covered: Pixels, bare: Pixels) -> Flags:
    """Where a picture is much more like the bare belt than like the covered one."""
    return np.asarray(distance(picture, bare) < distance(picture, covered) / 3)


def touch_spots(spots: Ints, low: Floats, high: Floats, areas: Floats) -> Flags:
    """Which boxes touch a spot that is large enough to move an item's centre. All are in cells."""
    spots = spots[np.argsort(-spots[:, cv2.CC_STAT_AREA], kind="stable")[:_MOST_SPOTS]]
    touch = ((low[:, None] < spots[:, :2] + spots[:, 2:4] + 1) & (high[:, None] > spots[:, :2] - 1)).all(axis=2)
    return np.asarray((touch & (spots[:, cv2.CC_STAT_AREA] > _HARMLESS_SHARE * areas[:, None])).any(axis=1))


class Buried:
    """Once a part of such a spot shows belt again, all of it is belt: an item that sets off is seen whole."""

    def __init__(self, colour: Pixels) -> None:
        """It writes to `colour`."""
        self._colour = colour
        self._held = np.zeros(colour.shape[:2], np.uint8)
        self._under = np.zeros_like(colour)
        self.spots = np.empty((0, 5), np.intp)  # left, top, width, height and area of each, as of the last `uncover`
        self._probes: tuple[np.ndarray, ...] | None = ()  # rows, columns and spots; None when out of date

    def state(self) -> State:
        return {"held": self._held, "under": self._under}

    def restore(self, state: State) -> None:
        self._held[...], self._under[...] = state.get("held", 0), state.get("under", 0)
        self._probes = None

    def take_in(self, rows: slice, picture: Pixels, cells: np.ndarray) -> None:
        """These cells of a picture of these rows."""
        if cells.any():
            cells = cells.view(np.uint8)
            cv2.copyTo(self._colour[rows], cells & ~self._held[rows], self._under[rows])
            cv2.copyTo(picture, cells, self._colour[rows])
            self._held[rows] |= cells
            self._probes = None

    def follow_light(self, matrix: np.ndarray) -> None:
        cv2.transform(self._under, matrix, self._under)

    def uncover(self, grid: Pixels) -> bool:
        """Put the belt back where this frame shows it again, and say whether it did anywhere."""
        if self._probes is None:
            self._probes = self._lay_probes()
        if not self._probes:
            return False
        rows, columns, spots = self._probes
        now, over, under = (
            each[rows, columns][None] for each in (grid[-len(self._colour) :], self._colour, self._under)
        )
        least_share = _BARED_SHARE if len(self._colour) > 1 else _BARED_SHARE_OF_A_ROW
        gone = np.bincount(spots, shows_belt(now, over, under)[0] - least_share) > 0
        if not gone.any():
            return False
        cells = np.isin(cv2.connectedComponents(self._held)[1], gone.nonzero()[0])
        self._colour[cells], self._held[cells] = self._under[cells], 0
        self._probes = self._lay_probes()
        return True

    def _lay_probes(self) -> tuple[np.ndarray, ...]:
        standing_out = self._held & (distance(self._colour, self._under) > _STANDS_OUT)
        self.spots = np.asarray(cv2.connectedComponentsWithStats(standing_out)[2][1:], np.intp)
        rows, columns = standing_out.nonzero()
        if not len(rows):
            return ()
        some = slice(None, None, -(-len(rows) // _MOST_PROBES))
        return rows[some], columns[some], cv2.connectedComponents(self._held)[1][rows[some], columns[some]]
