"""What goes wrong in the middle of a simulated run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sorter.items import Floats
from sorter.simulation.items.sprite import Sprite

_SHORTEST_RAMP_S = 1e-9


@dataclass(frozen=True)
class Change:
    """Everything given here begins at `start_s`, and grows evenly to its full size over `ramp_s`."""

    start_s: float = 4
    ramp_s: float = 0

    speed: float = 0  # the belt is faster by this share; at -1 it stands, which is not simulated
    defocus_mm: float = 0  # a Gaussian's sigma
    motion_blur_mm: float = 0  # on top of the exposure's
    warmth: float = 0  # red gains this share, and blue loses it
    knock_mm: float = 0  # the camera moves, so that everything shows this much further across the picture
    repeated: float = 0  # the share of frames that bring the last picture again, under a new stamp
    frame_rate: float = 1  # the share of it that is left; the frames' numbers show no gap

    plastic_per_s: float = 0
    plastic_mm: float = 12
    plastic_bgr: tuple[int, int, int] = (190, 115, 30)
    grit_per_s: float = 0
    grit_mm: float = 3
    product: Sequence[Sprite] = ()  # these take the items' places, so they must fit the scene's spacing

    @property
    def moves_items(self) -> bool:
        """Whether it changes what lies where, and not just how that looks."""
        return bool(self.speed or self.plastic_per_s or self.grit_per_s or self.product)

    def progress(self, time_s: float | Floats) -> Floats:
        """From 0 before it to 1 at its full size."""
        return np.asarray(np.clip((time_s - self.start_s) / max(self.ramp_s, _SHORTEST_RAMP_S), 0, 1))


class BeltClock(NamedTuple):
    """Belt time runs as the belt does, so that items keep their speeds by it when the belt's changes."""

    start_s: float = 0
    ramp_s: float = 0
    faster: float = 0

    def rate(self, time_s: float | Floats) -> Floats:
        """The belt's speed, as a share of the line file's."""
        return np.asarray(1 + self.faster * np.clip((time_s - self.start_s) / self._ramp_s, 0, 1))

    def belt_s(self, time_s: float | Floats) -> Floats:
        if not self.faster:
            return np.asarray(time_s)
        since_s = np.maximum(time_s - self.start_s, 0)
        ramping_s = np.minimum(since_s, self._ramp_s)
        return np.asarray(time_s + self.faster * (ramping_s**2 / (2 * self._ramp_s) + since_s - ramping_s))

    def time_s(self, belt_s: float | Floats) -> Floats:
        if not self.faster:
            return np.asarray(belt_s)
        since_s = np.maximum(belt_s - self.start_s, 0)
        ramping_s = np.minimum(since_s, self._ramp_s * (1 + self.faster / 2))
        in_ramp_s = 2 * ramping_s / (1 + np.sqrt(1 + 2 * self.faster * ramping_s / self._ramp_s))
        return np.asarray(belt_s - since_s + in_ramp_s + (since_s - ramping_s) / (1 + self.faster))

    @property
    def _ramp_s(self) -> float:
        return max(self.ramp_s, _SHORTEST_RAMP_S)
