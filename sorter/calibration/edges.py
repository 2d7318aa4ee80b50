"""Finding where the air really is, from nothing but how many items of a handful were blown out.

A shot covers a span of time and a span of nozzles. An item is blown if it is no more than some allowance before each
span's start and after its end: four unknown edges. In one handful every item is given a different test of one edge,
with the other three left well clear, so a single count places that edge among twenty values.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtr

from sorter.items import Floats

_GRID = 1200
_MISCOUNT, _UNMOVED_SHARE = 0.5, 0.03  # standard deviations: in items, and of those that got air
_TAILS = 3  # degrees of freedom; a count that is plainly wrong must not outvote the others
_GOLDEN = (5**0.5 - 1) / 2


@dataclass
class Edge:
    """An allowance, in ms or mm, as a belief over a grid of values."""

    low: float
    high: float
    jitter: float  # between one item and the next
    counts: list[tuple[int, int]] = field(default_factory=list)  # each handful's items: blown, and seen

    def __post_init__(self) -> None:
        self._grid = np.linspace(self.low, self.high, _GRID)
        self._log_belief = np.zeros(_GRID)

    def belief(self) -> tuple[Floats, Floats]:
        return self._grid, np.exp(self._log_belief - self._log_belief.max())

    def quantile(self, share: float) -> float:
        below = self.belief()[1].cumsum()
        return float(np.interp(share * below[-1], below, self._grid))

    @property
    def value(self) -> float:
        return self.quantile(0.5)

    @property
    def doubt(self) -> float:
        return (self.quantile(0.9) - self.quantile(0.1)) / 2.56

    @property
    def at_limit(self) -> bool:
        return min(self.value - self.low, self.high - self.value) < 0.03 * (self.high - self.low)

    @property
    def last_was_telling(self) -> bool:
        return bool(self.counts) and _tells(*self.counts[-1])

    @property
    def was_crossed(self) -> bool:
        return any(_tells(*count) for count in self.counts)

    def tests(self, items: int) -> Floats:
        """The allowance that each item is to need, in an order that spreads them evenly however few items come."""
        margin = 2 * self.jitter
        low, high = max(self.quantile(0.03) - margin, self.low), min(self.quantile(0.97) + margin, self.high)
        order = (np.arange(items) * _GOLDEN % 1).argsort().argsort()
        return np.asarray(low + (high - low) * (order + 0.5) / items)

    def learn(self, needs: Floats, blown: int, spans: Floats | None = None) -> None:
        """`needs[i, j]` is the allowance with which shot j reaches item i, and infinite where it cannot.

        With `spans`, a shot reaches no further than its own length beyond that.
        """
        beyond = (self._grid[:, None, None] - needs) / self.jitter
        reached = ndtr(beyond) - (0 if spans is None else ndtr(beyond - spans / self.jitter))
        chance = reached.max(axis=2, initial=0)
        expected = chance.sum(axis=1)
        variance = (chance * (1 - chance)).sum(axis=1) + _MISCOUNT**2 + (_UNMOVED_SHARE * expected) ** 2
        self._log_belief -= (_TAILS + 1) / 2 * np.log1p((blown - expected) ** 2 / variance / _TAILS)
        self._log_belief -= np.log(variance) / 2
        self.counts.append((blown, len(needs)))


def _tells(blown: int, seen: int) -> bool:
    """A count of nearly none or nearly all says only that the edge lies elsewhere."""
    return 2 < blown < seen - 1
