"""A measure that leaves its usual value: whether it has gone too far, and when it set out."""

import math
from typing import NamedTuple

from sorter.items import State

_NOISE_SHARE = 1 / 3  # of the limit; a reading below this does not show that anything has changed


class Excess(NamedTuple):
    size: float  # in the measure's own unit
    since_s: float


class Excursion:
    """It takes so many `readings` over the limit in a row, since one alone may be chance."""

    def __init__(self, readings: int) -> None:
        self._readings = readings
        self.excess: Excess | None = None
        self._first_s = self._quiet_s = math.inf
        self._readings_over = 0

    def update(self, size: float, limit: float, from_s: float, until_s: float) -> None:
        """With a reading that was gathered between these times."""
        self._first_s = min(self._first_s, from_s)
        self._quiet_s = from_s if abs(size) < _NOISE_SHARE * limit else min(self._quiet_s, from_s)
        self._readings_over = self._readings_over + 1 if abs(size) > limit else 0
        if self._readings_over < self._readings:
            self.excess = None
        else:
            self.excess = Excess(size, self.excess.since_s if self.excess else self._onset_s(until_s))

    def _onset_s(self, now_s: float) -> float:
        """A creeping change began below the noise, so go back at the rate at which it grew from there."""
        unseen_s = (now_s - self._quiet_s) * _NOISE_SHARE / (1 - _NOISE_SHARE)
        return max(self._quiet_s - unseen_s, self._first_s)

    def state(self) -> State:
        state = {"first_s": self._first_s, "quiet_s": self._quiet_s, "readings_over": self._readings_over}
        return state | ({"excess": self.excess._asdict()} if self.excess else {})

    def restore(self, state: State) -> None:
        self._first_s, self._quiet_s, self._readings_over = state["first_s"], state["quiet_s"], state["readings_over"]
        self.excess = Excess(**state["excess"]) if "excess" in state else None
