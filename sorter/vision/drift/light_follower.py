"""The light's gain in each channel since the background was stored, from the belt and the fixed parts in view."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from sorter.items import Floats, Ints, Pixels, State
from sorter.vision.belt.background import Background
from sorter.vision.drift.light_gains import CLIPPED_LEVEL, likeliest_gains
from sorter.vision.levels import greatest_channel

_EVERY_S, _READINGS = 0.2, 5  # a real belt's own colour varies by 2% along its length
_LEAST_CHANGE = 0.03  # a smaller one is not followed, so steady light leaves crops as they are
_LEAST_STEP = 0.08  # a change this large is followed at once, before a guide in its new colour is taken for an item
_GAIN_LIMITS = 0.5, 2

_CANDIDATES = np.outer(np.arange(4096), (0.7548777, 0.5698403)) % 1  # spread evenly, in step with no groove
_LEAST_PROBES, _MOST_PROBES, _SENTRIES = 32, 192, 24  # on one surface
_DARK_LEVEL = 40  # what is darker shows more of dust and of the camera's black level than of the light
_PALE_SHARE = 0.55  # of a colour's strongest channel, in its weakest
_BARE_LEVELS, _LEAST_BARE = 24, 0.55
_SENTRY_LEVELS = 4


class _Surface(NamedTuple):
    """Probes on like colours."""

    row_shares: Floats  # a line camera's frames vary in height
    columns: Ints
    stored: Floats

    def seen_in(self, image: Pixels, count: int | None = None) -> Pixels:
        return image[(self.row_shares[:count] * len(image)).astype(np.intp), self.columns[:count]]


class LightFollower:
    def __init__(self, reference: Background) -> None:
        self.gains: Floats | None = None  # blue, green and red; None while the light is as it was
        self._surfaces = _surfaces(reference)
        self._readings = np.ones((_READINGS, 3))  # the last few
        self._next_s = -math.inf
        self._post_sentries()

    def update(self, image: Pixels, time_s: float) -> None:
        if not self._surfaces or (time_s < self._next_s and not self._has_stepped(image)):
            return
        self._next_s = time_s + _EVERY_S
        pairs = [pair for each in self._surfaces if (pair := _bare_means(each.stored, each.seen_in(image)))]
        if not pairs:
            return
        reading, followed = likeliest_gains(pairs).clip(*_GAIN_LIMITS), 1 if self.gains is None else self.gains
        is_step = np.abs(reading / followed - 1).max() > _LEAST_STEP
        self._readings = np.array([reading] * _READINGS if is_step else [*self._readings[1:], reading])
        gains = np.sort(self._readings, axis=0)[_READINGS // 2]
        if np.abs(gains / followed - 1).max() > _LEAST_CHANGE:
            self.gains = gains if np.abs(gains - 1).max() > _LEAST_CHANGE else None
            self._post_sentries()

    def state(self) -> State:
        state = {"readings": self._readings, "next_s": self._next_s}
        return state if self.gains is None else state | {"gains": self.gains}

    def restore(self, state: State) -> None:
        self.gains, self._readings, self._next_s = state.get("gains"), state["readings"], state["next_s"]
        self._post_sentries()

    def _post_sentries(self) -> None:
        """A few probes on the palest surface are read in every frame, and should stay within this range."""
        stored = self._surfaces[0].stored[None, :_SENTRIES] if self._surfaces else np.zeros(3)
        expected = stored * (1 if self.gains is None else self.gains)
        margin = _SENTRY_LEVELS + _LEAST_CHANGE * expected
        self._low, self._high = ((expected + side * margin).clip(0, 255).astype(np.uint8) for side in (-1, 1))

    def _has_stepped(self, image: Pixels) -> bool:
        steady = cv2.inRange(self._surfaces[0].seen_in(image, _SENTRIES)[None], self._low, self._high)
        return cv2.countNonZero(steady) < _SENTRIES / 6


def _surfaces(reference: Background) -> list[_Surface]:
    """What is pale, such as steel guides, and what is coloured."""
    colour, step = reference.colour, reference.step
    rows, columns = (_CANDIDATES * colour.shape[:2]).astype(np.intp).T
    stored = colour[rows, columns]
    unevenness = greatest_channel(cv2.morphologyEx(colour, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)))
    least, most = stored.min(axis=1), stored.max(axis=1)
    usable = (unevenness[rows, columns] < 2 * _BARE_LEVELS) & (most >= _DARK_LEVEL) & (least < CLIPPED_LEVEL)
    is_pale, surfaces = least >= _PALE_SHARE * most, []
    for kind in (usable & is_pale, usable & ~is_pale):
        unclipped = kind & (most < CLIPPED_LEVEL)
        chosen = np.flatnonzero(unclipped if unclipped.sum() >= _LEAST_PROBES else kind)[:_MOST_PROBES]
        if len(chosen) >= _LEAST_PROBES:
            surfaces.append(_Surface(_CANDIDATES[chosen, 0], columns[chosen] * step + step // 2, stored[chosen] + 0.5))
    return surfaces


def _bare_means(before: Floats, seen: Pixels) -> tuple[Floats, Floats] | None:
    """Over the probes that no item covers, which are those that have changed as most have."""
    now = seen + 0.5
    ratios = np.sort(now / before, axis=0)
    strays = np.abs(now - before * ratios[len(ratios) // 2]) > _BARE_LEVELS
    bare = ~(strays[:, 0] | strays[:, 1] | strays[:, 2])
    count = np.count_nonzero(bare)
    return (bare @ before / count, bare @ now / count) if count >= _LEAST_BARE * len(bare) else None
