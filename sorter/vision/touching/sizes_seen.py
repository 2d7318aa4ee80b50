"""Which sizes of item are usual, from those seen lately."""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from sorter.items import State

_REMEMBERED = 2048
_BINS_PER_DOUBLING = 8
_BINS = 28 * _BINS_PER_DOUBLING
_SPREAD = np.exp(-0.5 * (np.arange(-8, 9) / 2.5) ** 2)  # an item vouches for areas within about a quarter of its own
_DOUBT = 2.0  # in items: so few say little about what is usual
_RAREST = 0.02
_RARE = 1.3
_OVERSIZE = 1.6  # times the typical area
_CRUMB = 0.15  # of the typical area


class SizesSeen:
    def __init__(self) -> None:
        self._bins: deque[int] = deque(maxlen=_REMEMBERED)
        self._unlearnt = 0
        self._rarity = [0.0] * _BINS
        self.typical_area_px = 0.0

    def __len__(self) -> int:
        return len(self._bins)

    def state(self) -> State:
        return {
            "bins": np.array(self._bins, np.intp),
            "unlearnt": self._unlearnt,
            "rarity": np.array(self._rarity),
            "typical_area_px": self.typical_area_px,
        }

    def restore(self, state: State) -> None:
        self._bins = deque(state["bins"].tolist(), _REMEMBERED)
        self._unlearnt = state["unlearnt"]
        self._rarity = state["rarity"].tolist()
        self.typical_area_px = state["typical_area_px"]

    def add(self, areas_px: Iterable[float]) -> None:
        bins = [_bin(area_px) for area_px in areas_px]
        self._bins.extend(bins)
        self._unlearnt += len(bins)
        if self._unlearnt > len(self._bins) // 8:
            self._learn()

    def rarity(self, area_px: float) -> float:
        """Minus the log of how common this size is beside the commonest: from 0 to about 4."""
        return self._rarity[_bin(area_px)]

    def is_oversize(self, area_px: float) -> bool:
        """Larger than one item is likely to be. The larger it is, the less rare its size need be."""
        oversize_px = _OVERSIZE * self.typical_area_px
        return area_px > oversize_px and self.rarity(area_px) * area_px > _RARE * oversize_px

    def _learn(self) -> None:
        self._unlearnt = 0
        counts = np.bincount(self._bins, minlength=_BINS)
        areas_px = 2 ** ((np.arange(_BINS) + 0.5) / _BINS_PER_DOUBLING)
        # The largest few may be a coin or a label.
        counted = np.minimum(counts.cumsum(), len(self) - min(len(self) // 4, 3))
        covered = (np.diff(counted, prepend=0) * areas_px).cumsum()
        self.typical_area_px = float(areas_px[covered.searchsorted(covered[-1] / 2)])
        # However many crumbs there are, they are no reason to cut a crumb's worth off an item.
        density = np.convolve(counts * (areas_px > _CRUMB * self.typical_area_px), _SPREAD, "same")
        floor = _DOUBT + _RAREST * density.max()
        self._rarity = np.log((density.max() + floor) / (density + floor)).tolist()


def _bin(area_px: float) -> int:
    return min(int(_BINS_PER_DOUBLING * math.log2(area_px + 1)), _BINS - 1)
