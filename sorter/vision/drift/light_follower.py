"""The light's gain in each channel since the background was stored, from the belt and the fixed parts in view."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from sorter.items import Floats, Pixels, State
from sorter.vision.belt.background import Background
from sorter.vision.drift.light_gains import CLIPPED_LEVEL, likeliest_gains, warmth_alone
from sorter.vision.levels import greatest_channel
from sorter.vision.probes import ROWS_A_LOOK, Probes

_EVERY_S, _READINGS = 0.2, 5  # a real belt's own colour varies by 2% along its length
_LEAST_CHANGE = 0.03  # a smaller one is not followed, so steady light leaves crops as they are
_LEAST_STEP = 0.08  # a change this large is followed at once, before a guide in its new colour is taken for an item
_GAIN_LIMITS = 0.5, 2
_COVERED_RATIOS = 0.35, 3  # beyond these, something else lies where the surface was

_CANDIDATES = np.outer(np.arange(4096), (0.7548777, 0.5698403)) % 1  # spread evenly, in step with no groove
_LEAST_PROBES, _MOST_PROBES = 32, 192  # on one surface
_DARK_LEVEL = 40  # what is darker shows more of dust and of the camera's black level than of the light
_BLACK_LEVEL = 12  # and this shows nothing of it
_PALE_SHARE = 0.55  # of a colour's strongest channel, in its weakest
_BARE_LEVELS, _LEAST_BARE = 24, 0.55
# These are read in every frame. If fewer than so many are within so many levels of before, the light has stepped.
_SENTRIES, _LEAST_STEADY, _SENTRY_LEVELS = 32, 4, 8


class _Surface(NamedTuple):
    """Probes on like colours."""

    probes: Probes
    sentries: Probes  # the first few of them
    stored: Floats


class LightFollower:
    def __init__(self, reference: Background) -> None:
        self.gains: Floats | None = None  # blue, green and red; None while the light is as it was
        lit = _surfaces(reference, _DARK_LEVEL)
        self._surfaces = lit or _surfaces(reference, _BLACK_LEVEL)[:1]
        self._explain = likeliest_gains if lit else warmth_alone
        self._readings = np.ones((_READINGS, 3))  # the last few
        self._next_s, self._unread_rows = -math.inf, ROWS_A_LOOK
        self._sentries = np.zeros((1, _SENTRIES, 3), np.uint8)  # a few probes, as they were at the last reading

    def update(self, image: Pixels, time_s: float) -> None:
        self._unread_rows += len(image)
        if not self._surfaces or self._unread_rows < ROWS_A_LOOK:
            return
        self._unread_rows = 0
        sentries = self._surfaces[0].sentries.read(image)[None]
        steady = cv2.inRange(cv2.absdiff(sentries, self._sentries), (0, 0, 0), (_SENTRY_LEVELS,) * 3)
        if time_s < self._next_s and cv2.countNonZero(steady) >= _LEAST_STEADY:
            return
        self._next_s, self._sentries = time_s + _EVERY_S, sentries
        pairs = [pair for each in self._surfaces if (pair := _bare_means(each.stored, each.probes.read(image)))]
        if pairs:
            is_unchanged = all(np.abs(now / before - 1).max() < _LEAST_CHANGE / 2 for before, now in pairs)
            self._follow(np.ones(3) if is_unchanged else self._explain(pairs).clip(*_GAIN_LIMITS))

    def state(self) -> State:
        state = {
            "readings": self._readings,
            "next_s": self._next_s,
            "unread_rows": self._unread_rows,
            "sentries": self._sentries,
        }
        return state if self.gains is None else state | {"gains": self.gains}

    def restore(self, state: State) -> None:
        self.gains, self._readings = state.get("gains"), state["readings"]
        self._next_s, self._unread_rows, self._sentries = state["next_s"], state["unread_rows"], state["sentries"]

    def _follow(self, reading: Floats) -> None:
        followed = 1 if self.gains is None else self.gains
        is_step = np.abs(reading / followed - 1).max() > _LEAST_STEP
        self._readings = np.array([reading] * _READINGS if is_step else [*self._readings[1:], reading])
        gains = np.sort(self._readings, axis=0)[_READINGS // 2]
        if np.abs(gains / followed - 1).max() > _LEAST_CHANGE:
            self.gains = gains if np.abs(gains - 1).max() > _LEAST_CHANGE else None


def _surfaces(reference: Background, darkest: int) -> list[_Surface]:
    """What is pale, such as steel guides, and what is coloured."""
    colour, step = reference.colour, reference.step
    rows, columns = (_CANDIDATES * colour.shape[:2]).astype(np.intp).T
    stored = colour[rows, columns]
    unevenness = greatest_channel(cv2.morphologyEx(colour, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)))
    least, most = stored.min(axis=1), stored.max(axis=1)
    usable = (unevenness[rows, columns] < 2 * _BARE_LEVELS) & (most >= darkest) & (least < CLIPPED_LEVEL)
    is_pale, surfaces = least >= _PALE_SHARE * most, []
    for kind in (usable & is_pale, usable & ~is_pale):
        unclipped = kind & (most < CLIPPED_LEVEL)
        chosen = np.flatnonzero(unclipped if unclipped.sum() >= _LEAST_PROBES else kind)[:_MOST_PROBES]
        if len(chosen) >= _LEAST_PROBES:
            shares, columns_px = _CANDIDATES[chosen, 0], columns[chosen] * step + step // 2
            sentries = Probes(shares[:_SENTRIES], columns_px[:_SENTRIES])
            surfaces.append(_Surface(Probes(shares, columns_px), sentries, stored[chosen] + 0.5))
    return surfaces


def _bare_means(before: Floats, seen: Pixels) -> tuple[Floats, Floats] | None:
    """Over the probes that no item covers, which are those that have changed as most have."""
    now = seen + 0.5
    ratios = np.sort(now / before, axis=0)[len(now) // 2]
    if not _COVERED_RATIOS[0] < ratios.min() <= ratios.max() < _COVERED_RATIOS[1]:
        return None
    strays = np.abs(now - before * ratios) > _BARE_LEVELS
    bare = ~(strays[:, 0] | strays[:, 1] | strays[:, 2])
    count = np.count_nonzero(bare)
    return (bare @ before / count, bare @ now / count) if count >= _LEAST_BARE * len(bare) else None
