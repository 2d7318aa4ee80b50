"""Confidence bounds on shares of a lot, from samples of its parts. They hold where a sample finds few or none.

A share of one sampled part by count has the exact hypergeometric bounds. Others meld the parts' bounds (Fay, Proschan
and Brittain, Biometrics 71, 2015): each part's share is drawn from the beta distribution whose quantiles are its
Clopper-Pearson bound, and the bound of the whole is a quantile of the result. By weight, the beta's two gamma variables
are sums of weighted items, matched in mean and variance as by Fay and Feuer (Statistics in Medicine 16, 1997).
"""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sorter.items import Floats

ONE_SIDED, TWO_SIDED = 0.05, 0.025  # the chance left beyond a bound
_DRAWS = 20_000


class Weights(NamedTuple):
    """Of some checked items. By count, each weighs 1."""

    items: float = 0
    total: float = 0
    squares: float = 0
    largest: float = 0

    @classmethod
    def alike(cls, items: float, each: float = 1) -> "Weights":
        return cls(items, items * each, items * each**2, each if items else 0)

    def plus(self, other: "Weights") -> "Weights":
        largest = max(self.largest, other.largest)
        return Weights(self.items + other.items, self.total + other.total, self.squares + other.squares, largest)

    def times(self, factor: float) -> "Weights":
        return Weights(self.items * factor, self.total * factor, self.squares * factor, self.largest)


class Findings(NamedTuple):
    """One part of a lot, and how many of its checked items are of the kind in question."""

    items: float
    amount: float  # its items, or their area
    yes: Weights
    no: Weights
    unknown: Weights  # counted as yes for an upper bound, and as no for a lower one
    is_drawn: bool  # the checked items are known to be among `items`, each once

    @property
    def checked(self) -> Weights:
        return self.yes.plus(self.no).plus(self.unknown)

    def opposite(self) -> "Findings":
        return self._replace(yes=self.no, no=self.yes)


class Estimate(NamedTuple):
    """In percent."""

    estimate: float
    low: float  # this and `high` are the 95% interval
    high: float
    at_least: float  # this and `at_most` are the one-sided 95% bounds
    at_most: float


def share_of(parts: Sequence[Findings]) -> Estimate:
    """The kind's share of these parts together."""
    whole = sum(part.amount for part in parts)
    estimate = sum(_likely_amounts(parts)) / whole
    sampled = [part for part in parts if part.checked.items]
    if len(sampled) == 1 and sampled[0].is_drawn and sampled[0].checked.squares == sampled[0].checked.items:
        unsampled = whole - sampled[0].amount
        lows = [_exact_least(sampled[0], chance) / whole for chance in (TWO_SIDED, ONE_SIDED)]
        others = [_exact_least(sampled[0].opposite(), chance) for chance in (TWO_SIDED, ONE_SIDED)]
        return _in_percent(estimate, lows, [(sampled[0].amount - other + unsampled) / whole for other in others])
    random = np.random.default_rng(0)
    return _from_draws(estimate, _least(parts, random) / whole, _most(parts, random) / whole)


def share_in(some: Sequence[Findings], others: Sequence[Findings]) -> Estimate | None:
    """Of all that is of the kind, the share that is in `some` parts. None if nothing seems to be of it."""
    amounts = _likely_amounts([*some, *others])
    if not sum(amounts):
        return None
    random = np.random.default_rng(0)
    least, most = _least(some, random), _most(some, random)
    lows = least / np.maximum(least + _most(others, random), 1e-300)
    highs = most / np.maximum(most + _least(others, random), 1e-300)
    return _from_draws(sum(amounts[: len(some)]) / sum(amounts), lows, highs)


def differ(one: Findings, other: Findings) -> bool:
    """Whether the 95% interval of the difference between their shares leaves out zero."""
    random = np.random.default_rng(0)
    return any(
        np.quantile(_least([high], random) / high.amount - _most([low], random) / low.amount, TWO_SIDED) > 1e-9
        for high, low in ((one, other), (other, one))
    )


def _likely_amounts(parts: Sequence[Findings]) -> list[float]:
    """A part that nobody has looked at is taken to be like the others. No bound rests on that."""
    shares = [part.yes.total / told if (told := part.yes.total + part.no.total) else None for part in parts]
    known = [(share, part.amount) for share, part in zip(shares, parts, strict=True) if share is not None]
    usual = sum(share * amount for share, amount in known) / sum(amount for _, amount in known) if known else 0.5
    return [(usual if share is None else share) * part.amount for share, part in zip(shares, parts, strict=True)]


def _exact_least(part: Findings, chance: float) -> int:
    from scipy.stats import hypergeom  # slow to load

    items, checked, found = round(part.items), round(part.checked.items), round(part.yes.items)
    possible = range(found, max(items - checked, 0) + found + 1)

    def could_give_as_many(present: int) -> bool:
        return bool(hypergeom.sf(found - 1, max(items, checked), present, checked) > chance)

    return possible[bisect.bisect_left(possible, True, key=could_give_as_many)] if found else 0


def _least(parts: Sequence[Findings], random: np.random.Generator) -> Floats:
    """Draws whose quantiles are the lower bounds on the kind's amount in these parts."""
    amounts = np.zeros(_DRAWS)
    for part in parts:
        if not part.yes.total:
            continue
        checked, rest = part.checked, part.no.plus(part.unknown)
        one_more = Weights.alike(1, max(rest.largest, checked.total / checked.items))
        found = _gamma(part.yes, random)
        shares = found / (found + _gamma(rest.plus(one_more), random))
        if not part.is_drawn:
            amounts += shares * part.amount
            continue
        amounts += part.yes.total * min(part.amount / checked.total, 1)
        if (unchecked := round(part.items - checked.items)) > 0:
            amounts += random.binomial(unchecked, shares) / unchecked * max(part.amount - checked.total, 0)
    return amounts


def _most(parts: Sequence[Findings], random: np.random.Generator) -> Floats:
    return np.maximum(sum(part.amount for part in parts) - _least([part.opposite() for part in parts], random), 0)


def _gamma(weights: Weights, random: np.random.Generator) -> Floats:
    return random.gamma(weights.total**2 / weights.squares, weights.squares / weights.total, _DRAWS)


def _from_draws(estimate: float, lows: Floats, highs: Floats) -> Estimate:
    chances = np.array([TWO_SIDED, ONE_SIDED])
    return _in_percent(estimate, np.quantile(lows, chances).tolist(), np.quantile(highs, 1 - chances).tolist())


def _in_percent(estimate: float, lows: Sequence[float], highs: Sequence[float]) -> Estimate:
    shares = min(max(estimate, lows[1]), highs[1]), lows[0], highs[0], lows[1], highs[1]
    return Estimate(*(round(100 * share, 5) for share in shares))  # exactly on a limit is within it
