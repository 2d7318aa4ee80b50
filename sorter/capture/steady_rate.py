"""Whether some stamps are a steady frame rate plus noise, and the straight line through them if they are."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from sorter.items import Flags, Floats

# uvcvideo stamps a USB 2 frame when it handles a transfer of 32 microframes. Matroska rounds times to milliseconds.
USB_GRID_S, _MATROSKA_GRID_S = 0.004, 0.001
LEAST_ON_GRID, LEAST_OFF_GRID = 8, 96  # stamps; it takes many to tell jitter from a rate that wanders
_EXACT_S = 1e-4
_GRID_COHERENCE, _GRID_NOISE = 0.6, 0.4  # rounding alone has a standard deviation of 0.29 of the grid
_MOST_JITTER_S, _MOST_JITTER_PERIODS = 0.002, 1 / 3  # standard deviation
_WANDERING, _REPEATING, _LONGEST_PATTERN = 0.4, 0.9, 16  # correlations of the residuals, and the furthest lag
_LEAST_USUAL, _LEAST_DELIVERED = 0.85, 0.7  # shares of the stamps, and of the frames exposed
_STRAY_MEDIANS = 5  # of the residuals' size: 3.4 standard deviations of normal noise
_ROUNDING_SPREAD, _STRAY_STEPS = 1.15, 0.9  # of the grid
FAST_PERIOD_S = 2.2 * USB_GRID_S  # below it, an interval does not show whether a frame was dropped
_MOST_PHASES = 6  # a longer pattern hides too little to matter
_SEARCH_STEP_S, _FASTEST_SEARCHED = 5e-5, 1.035  # over the stamps' span; the shortest period, in grid steps


class StampLine(NamedTuple):
    """Time against frame number."""

    number: float
    time_s: float
    period_s: float

    def at(self, number: float) -> float:
        return self.time_s + (number - self.number) * self.period_s

    def residuals_s(self, numbers: Floats, stamps_s: Floats) -> Floats:
        return stamps_s - self.time_s - (numbers - self.number) * self.period_s


class SteadyRate(NamedTuple):
    line: StampLine
    noise_s: float  # standard deviation
    grid_s: float  # 0 if the stamps are on none
    exact: bool  # the stamps are as good as the line

    @property
    def usual_s(self) -> float:
        """How far from the line a stamp ordinarily is, at most."""
        return self.grid_s / 2 if self.grid_s else 3 * self.noise_s

    @property
    def furthest_s(self) -> float:
        """Stamps that have kept to one side of a grid step can cross to the next."""
        return max(_ROUNDING_SPREAD * self.grid_s or 4.5 * self.noise_s, 3 * _EXACT_S)

    def explains(self, late_s: float) -> bool:
        """Whether a stamp so far from the line is of this rate. From an exact line, it must be a whole step."""
        between_steps = self.exact and self.grid_s and abs(math.remainder(late_s, self.grid_s)) > self.grid_s / 8
        return abs(late_s) <= self.furthest_s and not between_steps


def fit_line(numbers: Floats, stamps_s: Floats, grid_s: float) -> tuple[StampLine, Flags]:
    """By least squares, and which stamps were not left out as strays."""
    usual = np.ones(len(numbers), bool)
    for _ in range(3):
        number, time_s = float(numbers[usual].mean()), float(stamps_s[usual].mean())
        apart = numbers[usual] - number
        line = StampLine(number, time_s, float(apart @ (stamps_s[usual] - time_s) / (apart @ apart)))
        sizes_s = np.abs(line.residuals_s(numbers, stamps_s))
        near = sizes_s <= max(_STRAY_MEDIANS * _ranked(sizes_s, 0.5), _STRAY_STEPS * grid_s, _EXACT_S)
        if (near == usual).all():
            break
        usual = near
    return line, usual


def steady_rate(numbers: Floats, stamps_s: Floats, lasting: StampLine | None = None) -> SteadyRate | None:
    """None if the rate really varies. `lasting` is the line through far more stamps, if they have shown a grid."""
    if len(numbers) < LEAST_ON_GRID or stamps_s[-1] <= stamps_s[0]:
        return None
    grid_s = grid_of(stamps_s)
    line, usual = fit_line(numbers, stamps_s, grid_s)
    if usual.mean() < _LEAST_USUAL or line.period_s <= 0:
        return None
    residuals_s = line.residuals_s(numbers, stamps_s)
    noise_s = float(residuals_s[usual].std())
    if noise_s > _EXACT_S / 2 and noise_s > _GRID_NOISE * grid_s:
        if not _is_jitter(residuals_s * usual, noise_s, line.period_s):
            return None
        grid_s = 0
    if lasting and grid_s:
        line = within_grid(lasting, numbers, stamps_s, grid_s) or line
        residuals_s = line.residuals_s(numbers, stamps_s)
    return SteadyRate(line, noise_s, grid_s, _ranked(np.abs(residuals_s), _LEAST_USUAL) < _EXACT_S)


def grid_of(stamps_s: Floats) -> float:
    for grid_s in (USB_GRID_S, _MATROSKA_GRID_S):
        if abs(np.exp(2j * np.pi / grid_s * (stamps_s - stamps_s[0])).mean()) > _GRID_COHERENCE:
            return grid_s
    return 0.0


def grid_pattern(period_s: float, grid_s: float) -> tuple[float, float]:
    """The nearest period that keeps step with the grid, and by how much its stamps move when they slip."""
    steps = Fraction(period_s / grid_s).limit_denominator(_MOST_PHASES)
    return float(steps) * grid_s, grid_s / steps.denominator


def find_numbers(sequences: Floats, stamps_s: Floats) -> tuple[Floats, SteadyRate] | None:
    """Frame numbers that make the rate steady. A driver's may only be counted or guessed, so others are tried too."""
    found = []
    for numbers in (sequences, _by_intervals(stamps_s), _by_search(stamps_s)):
        if len(numbers) < LEAST_ON_GRID or len(numbers) < _LEAST_DELIVERED * (np.ptp(numbers) + 1):
            continue
        if (rate := steady_rate(numbers, stamps_s)) is None:
            continue
        if not rate.exact and 1 < rate.line.period_s / USB_GRID_S < _FASTEST_SEARCHED:
            continue  # exact stamps at 250 frames a second, with a few dropped, look the same
        residuals_s = rate.line.residuals_s(numbers, stamps_s)
        # A stray at either end may belong to another rate, or be numbered wrongly.
        if np.abs(residuals_s[[0, -1]]).max() <= 1.3 * rate.usual_s + _EXACT_S:
            # Of those that rounding alone explains, the one with the fewest dropped frames is best.
            unexplained_s = max(float(np.ptp(residuals_s)), _ROUNDING_SPREAD * rate.grid_s)
            found.append(((round(unexplained_s, 4), np.ptp(numbers)), numbers, rate))
    return min(found, key=lambda each: each[0])[1:] if found else None


def _by_intervals(stamps_s: Floats) -> Floats:
    intervals_s = np.diff(stamps_s)
    period_s = _ranked(intervals_s, 0.5)
    if period_s <= 0:
        return np.empty(0)
    period_s = float(intervals_s[intervals_s < 1.6 * period_s].mean())
    periods = np.maximum(np.ceil(intervals_s / period_s - 0.51), 1)
    return np.asarray(np.r_[0, periods.cumsum()])


def _by_search(stamps_s: Floats) -> Floats:
    """For fast cameras. At the true period, there is a part of each period in which no stamp ever falls."""
    mean_s = float(stamps_s[-1] - stamps_s[0]) / (len(stamps_s) - 1)
    shortest_s = max(0.9 * mean_s, _FASTEST_SEARCHED * USB_GRID_S)
    if len(stamps_s) < LEAST_OFF_GRID or not shortest_s < mean_s < FAST_PERIOD_S or grid_of(stamps_s) != USB_GRID_S:
        return np.empty(0)
    on_grid_s = USB_GRID_S * np.r_[0, np.rint(np.diff(stamps_s) / USB_GRID_S).cumsum()]
    periods_s = np.arange(shortest_s, 1.01 * mean_s, _SEARCH_STEP_S / len(stamps_s))[:, None]
    phases_s = np.sort(on_grid_s % periods_s, axis=1)
    empty_s = np.diff(phases_s, axis=1, append=phases_s[:, :1] + periods_s)
    best, before = np.unravel_index(empty_s.argmax(), empty_s.shape)
    numbers = (on_grid_s - phases_s[best, before] - empty_s[best, before] / 2) // periods_s[best]
    return np.asarray(numbers) if (np.diff(numbers) > 0).all() else np.empty(0)


def _is_jitter(residuals_s: Floats, noise_s: float, period_s: float) -> bool:
    """A rate that varies leaves residuals that wander, or that repeat a pattern."""
    count = len(residuals_s)
    if count < LEAST_OFF_GRID or noise_s > min(_MOST_JITTER_S, _MOST_JITTER_PERIODS * period_s):
        return False
    lags = np.arange(_LONGEST_PATTERN + 1)
    products = np.correlate(residuals_s, residuals_s, "full")[count - 1 + lags] / (count - lags)
    correlations = products[1:] / products[0]
    return bool(correlations[0] < _WANDERING and correlations.max() < _REPEATING)


def within_grid(
    line: StampLine, numbers: Floats, stamps_s: Floats, grid_s: float, *, centred: bool = False
) -> StampLine | None:
    """The line, moved until these stamps are within half a grid step of it. None if they cannot be.

    At 50, 62.5 or 125 frames a second, stamps are late by the same amount for many seconds and then slip a whole step.
    Only the line through several slips shows how late they are now.
    """
    residuals_s = line.residuals_s(numbers, stamps_s)
    least_s, most_s = _ranked(residuals_s, 0.99) - grid_s / 2, _ranked(residuals_s, 0.01) + grid_s / 2
    if least_s - most_s > grid_s / 8:
        return None
    shift_s = (least_s + most_s) / 2 if centred or least_s > most_s else min(max(0, least_s), most_s)
    return line._replace(time_s=line.time_s + shift_s)


def _ranked(values: Floats, share: float) -> float:
    """Ten times as quick as `np.quantile`."""
    place = round(share * (len(values) - 1))
    return float(np.partition(values, place)[place])
