"""The frame clock: a camera exposes at a steady rate, so the line through its stamps is truer than any one of them.

The line goes through the middle of the stamps, so `camera.delay_ms` means the same with and without it.
Stamps that are exact, and those of a rate that really varies, are left as they are.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from sorter.capture.frame import Frame, FrameSource
from sorter.capture.steady_rate import (
    FAST_PERIOD_S,
    LEAST_OFF_GRID,
    LEAST_ON_GRID,
    StampLine,
    SteadyRate,
    find_numbers,
    fit_line,
    grid_pattern,
    steady_rate,
    within_grid,
)
from sorter.items import Floats

_WINDOW, _REFIT_EVERY, _LATEST_ALONE = 256, 16, 32  # frames
_LASTING_S = 300  # longer than most slips take to come round, and short beside a crystal's warming
_STRAYS_TO_END, _STRAY_MEMORY = 3, 6  # so many among so many frames mean that the rate has changed
_LEAST_STORED = 64  # frames; a varying rate can look steady for fewer
_LEAST_SLIPS = 1.7  # a line through a single slip rises by up to 1.5 of it
_IN_STEP_WINDOW = 64  # frames; stamps that slip more often than this are not in step
_MOST_SLEW, _SETTLING = 0.002, 32  # of the time that passes, once a stretch has so many frames
_MOST_TAKEN_BACK = 4  # frames
_TIE_S = 2e-4  # a stamp's own jitter


class _Stamp(NamedTuple):
    place: int  # among all that the clock was given
    sequence: int
    time_s: float


def clocked(frames: FrameSource) -> Iterator[Frame]:
    """Live frames on the frame clock. One that would not be later than the last is left out."""
    clock = FrameClock()
    for frame in frames:
        if (time_s := clock.place(frame.time_s, frame.sequence)) is not None:
            yield frame if time_s == frame.time_s else replace(frame, time_s=time_s)


def fit_stamps(stamps_s: Sequence[float], sequences: Sequence[int] | None = None) -> list[float]:
    """A whole recording's times, each from the stamps on both sides of it. The stamps must be in order."""
    clock = FrameClock(stored=True, counted=sequences is None)
    for stamp_s, sequence in zip(stamps_s, sequences or range(len(stamps_s)), strict=True):
        clock.place(stamp_s, sequence)
    times_s = np.array(stamps_s, float)
    for stretch in clock.stretches:
        if len(stretch.places) >= min(_LEAST_STORED, 0.8 * len(stamps_s)):
            times_s[stretch.places] = stretch.smoothed_s()
    return list(_kept_in_order(times_s, np.array(stamps_s, float)).tolist())


def _kept_in_order(times_s: Floats, stamps_s: Floats) -> Floats:
    """Where a fitted frame has passed a neighbour, or its twin found no place, both keep their stamps."""
    while True:
        fitted = times_s != stamps_s
        twins = (np.diff(stamps_s) == 0) & ~fitted[1:]
        wrong = ((np.diff(times_s) <= 0) | twins) & (fitted[:-1] | fitted[1:])
        if not wrong.any():
            return times_s
        times_s = np.where(np.r_[wrong, False] | np.r_[False, wrong], stamps_s, times_s)


class FrameClock:
    """`stored` keeps every stamp. `counted` says that the sequence numbers only count the frames that arrived."""

    def __init__(self, *, stored: bool = False, counted: bool = False) -> None:
        self.stretches: deque[_Stretch] = deque(maxlen=None if stored else 1)
        self._kept, self._counted = None if stored else _WINDOW, counted
        self._stretch: _Stretch | None = None
        self._recent: deque[_Stamp] = deque(maxlen=LEAST_OFF_GRID)
        self._count = self._waited = 0
        self._time_s = -math.inf

    def place(self, stamp_s: float, sequence: int) -> float | None:
        """The frame's time, from the stamps so far. None for a stale or repeated frame."""
        stamp, last = _Stamp(self._count, sequence, stamp_s), self._recent[-1] if self._recent else None
        self._count += 1
        if last and (stamp_s < last.time_s or (stamp_s == last.time_s and sequence <= last.sequence)):
            return None
        self._recent.append(stamp)
        self._waited += 1
        time_s = self._follow(self._stretch, stamp) if self._stretch else self._seek(stamp)
        if time_s is None or time_s <= self._time_s:
            return None
        self._time_s = time_s
        return time_s

    def _follow(self, stretch: "_Stretch", stamp: _Stamp) -> float | None:
        time_s = stretch.add(stamp)
        if stretch.ended:
            self._stretch, self._waited = None, self._count - stretch.cut_off_strays()
            return stamp.time_s
        if stretch.is_provisional and self._waited % LEAST_OFF_GRID == 0:
            self._begin(LEAST_OFF_GRID)
        return time_s

    def _seek(self, stamp: _Stamp) -> float:
        waited = self._waited
        if waited < LEAST_ON_GRID or (waited > 2 * LEAST_ON_GRID and waited % LEAST_ON_GRID):
            return stamp.time_s
        # The oldest may belong to an earlier rate, so the latest are tried alone too.
        stretch = self._begin(waited) or (waited > _LATEST_ALONE and self._begin(_LATEST_ALONE))
        return stretch.last_time_s() if stretch else stamp.time_s

    def _begin(self, count: int) -> "_Stretch | None":
        """Begins a stretch with so many of the latest stamps, if they are steady."""
        stamps = list(self._recent)[-count:]
        _, sequences, stamps_s = np.array(stamps).T
        if not (found := find_numbers(sequences, stamps_s)):
            return None
        numbers, rate = found
        trusted = numbers is sequences and not self._counted
        self._stretch = _Stretch(stamps, numbers, rate, self._kept, trusts_sequence=trusted)
        self.stretches.append(self._stretch)
        return self._stretch


class _Stretch:
    """Frames at one steady rate."""

    def __init__(
        self, stamps: list[_Stamp], numbers: Floats, rate: SteadyRate, kept: int | None, *, trusts_sequence: bool
    ) -> None:
        self.ended = False
        self.is_provisional = len(stamps) < LEAST_OFF_GRID and rate.line.period_s < FAST_PERIOD_S
        self._stamps, self._numbers = deque(stamps, kept), deque(map(int, numbers), kept)
        self._rate, self._since_fit = rate, 0
        self._trusts_sequence = trusts_sequence
        self._skipped = stamps[-1].sequence - stamps[0].sequence >= len(stamps)
        self._strays: list[int] = []  # the places of the recent ones
        self._slipped = False  # exact stamps at 50 frames a second lie on the grid too, but never slip a step
        self._lasting, self._first_number = _RunningLine(), self._numbers[0]
        self._slew = _Slew()
        for number, stamp in zip(self._numbers, stamps, strict=True):
            self._lasting.add(number, stamp.time_s)

    @property
    def places(self) -> list[int]:
        return [stamp.place for stamp in self._stamps]

    @property
    def _is_exact(self) -> bool:
        return self._rate.exact and not self._slipped

    def last_time_s(self) -> float:
        time_s = self._slew.follow(self._rate.line, self._numbers[-1], at_once=len(self._stamps) < _SETTLING)
        return self._stamps[-1].time_s if self._is_exact else time_s

    def add(self, stamp: _Stamp) -> float | None:
        """The frame's time. None if an earlier frame was given it."""
        rate, number = self._rate, self._number(stamp)
        late_s, repeated = stamp.time_s - rate.line.at(number), number <= self._numbers[-1]
        stray = not rate.explains(late_s) or (repeated and not self._take_back(number))
        self._strays = [place for place in self._strays if place > stamp.place - _STRAY_MEMORY]
        if stray:
            self._strays.append(stamp.place)
            self.ended = len(self._strays) >= _STRAYS_TO_END
        else:
            self._slipped |= self._slips(number, stamp)
            self._lasting.add(number, stamp.time_s)
        if number > self._numbers[-1]:
            self._move_up_stray(number)
            self._skipped |= stamp.sequence > self._stamps[-1].sequence + 1
            self._stamps.append(stamp)
            self._numbers.append(number)
        if not stray:
            self._refit(at_once=0 < 0.75 * rate.grid_s < abs(late_s))  # it slipped a whole step
        if repeated:
            return stamp.time_s if self._is_exact else None
        # A stamp can be late, but never early. A second stray is more likely a new rate.
        return stamp.time_s if stray and (late_s < 0 or len(self._strays) > 1) else self.last_time_s()

    def cut_off_strays(self) -> int:
        """Gives up the stamps from the first recent stray on, which belong to what comes next. Says where it cut."""
        place = self._strays[0] if self._strays else self._stamps[-1].place
        while self._stamps[-1].place >= place:
            self._numbers.pop()
            self._stamps.pop()
        return place

    def smoothed_s(self) -> Floats:
        numbers, stamps_s = self._latest(len(self._stamps))
        whole = fit_line(numbers, stamps_s, self._rate.grid_s)[0]
        # The first exact stamps of another rate can look like a slip too.
        off_line = np.count_nonzero(np.abs(whole.residuals_s(numbers, stamps_s)) > _TIE_S)
        lasting = whole if self._slipped and off_line > _STRAY_MEMORY else None
        times_s, slew = stamps_s.copy(), _Slew()
        for start in range(0, len(numbers), _REFIT_EVERY):
            first = max(min(start - _WINDOW // 2, len(numbers) - _WINDOW), 0)
            around, block = slice(first, first + _WINDOW), slice(start, start + _REFIT_EVERY)
            rate = steady_rate(numbers[around], stamps_s[around], lasting)
            if rate is None:
                continue
            fitted_s = np.array([slew.follow(rate.line, number) for number in numbers[block].tolist()])
            if lasting or not rate.exact:
                too_early = stamps_s[block] < fitted_s - rate.furthest_s
                times_s[block] = np.where(too_early, stamps_s[block], fitted_s)
        return times_s

    def _number(self, stamp: _Stamp) -> int:
        """The driver's count, unless the stamp lies at another frame's time."""
        rate, last = self._rate, self._stamps[-1]
        counted = self._numbers[-1] + max(stamp.sequence - last.sequence, 1)
        late_s = stamp.time_s - rate.line.at(counted)
        periods = round(late_s / rate.line.period_s)
        other_s = abs(late_s - periods * rate.line.period_s)
        trusted = self._trusts_sequence and self._numbers[-1] == last.sequence
        if abs(late_s) <= rate.furthest_s:
            is_other = not trusted and other_s < min(rate.usual_s + _TIE_S, abs(late_s) - _TIE_S)
        else:  # a driver that has shown dropped frames before is believed once that this one is only late
            only_late = trusted and self._skipped and late_s > 0 and not self._strays
            is_other = other_s <= rate.furthest_s and not only_late
        return counted + periods if is_other else counted

    def _take_back(self, number: int) -> bool:
        """Frames that seemed to follow a drop were only late. Renumbers them to end before `number`, if they can."""
        for count in range(1, min(_MOST_TAKEN_BACK, len(self._numbers) - 1) + 1):
            if self._numbers[-count - 1] < number - count:
                for back in range(1, count + 1):
                    self._numbers[-back] = number - back
                return True
        return False

    def _move_up_stray(self, number: int) -> None:
        """The last frame seemed late, but the gap after it shows that it followed a drop."""
        last = self._stamps[-1]
        if last.place in self._strays:
            line = self._rate.line
            periods = round((last.time_s - line.at(self._numbers[-1])) / line.period_s)
            self._numbers[-1] = min(self._numbers[-1] + max(periods, 0), number - 1)

    def _slips(self, number: int, stamp: _Stamp) -> bool:
        if not (grid_s := self._rate.grid_s):
            return False
        interval_s = stamp.time_s - self._stamps[-1].time_s
        uneven_s = abs(interval_s - (number - self._numbers[-1]) * self._rate.line.period_s)
        return uneven_s > grid_s / 3 and abs(math.remainder(interval_s, grid_s)) < grid_s / 10

    def _refit(self, *, at_once: bool) -> None:
        self._since_fit += 1
        if not at_once and self._since_fit < min(len(self._stamps) / _REFIT_EVERY, _REFIT_EVERY):
            return
        self._since_fit = 0
        rate = steady_rate(*self._latest(_WINDOW), self._lasting.line if self._slipped else None)
        if rate and self._slipped and (line := self._in_step(rate.grid_s)):
            rate = rate._replace(line=line, exact=False)
        self._rate, self.ended = rate or self._rate, rate is None

    def _in_step(self, grid_s: float) -> StampLine | None:
        """Until the stamps have slipped a few times, the best guess is the middle of what the latest ones allow."""
        if not grid_s:
            return None
        line = self._lasting.line
        period_s, slip_s = grid_pattern(line.period_s, grid_s)
        frames = max(self._numbers[-1] - self._first_number, _LEAST_SLIPS * _IN_STEP_WINDOW)
        if abs(line.period_s - period_s) * frames > _LEAST_SLIPS * slip_s:
            return None
        return within_grid(line._replace(period_s=period_s), *self._latest(_IN_STEP_WINDOW), grid_s, centred=True)

    def _latest(self, count: int) -> tuple[Floats, Floats]:
        numbers = np.fromiter(islice(reversed(self._numbers), count), float)
        stamps_s = np.array([stamp.time_s for stamp in islice(reversed(self._stamps), count)])
        return numbers[::-1], stamps_s[::-1]


class _Slew:
    """Follows a line that moves, slowly. A step in the times would spoil the speed of every item in view."""

    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None  # a frame's number and time

    def follow(self, line: StampLine, number: float, *, at_once: bool = False) -> float:
        time_s = line.at(number)
        if self._last and not at_once:
            passed_s = (number - self._last[0]) * line.period_s
            expected_s, most_s = self._last[1] + passed_s, _MOST_SLEW * abs(passed_s)
            time_s = min(max(time_s, expected_s - most_s), expected_s + most_s)
        self._last = number, time_s
        return time_s


class _RunningLine:
    """Least squares in constant memory, in which old stamps count less and less."""

    def __init__(self) -> None:
        self._weight = self._number = self._time_s = self._squares = self._products_s = 0.0
        self._last_s = math.inf

    @property
    def line(self) -> StampLine:
        return StampLine(self._number, self._time_s, self._products_s / self._squares)

    def add(self, number: int, stamp_s: float) -> None:
        kept, self._last_s = math.exp(min(self._last_s - stamp_s, 0) / _LASTING_S), stamp_s
        self._weight = kept * self._weight + 1
        apart = number - self._number
        self._number += apart / self._weight
        self._time_s += (stamp_s - self._time_s) / self._weight
        self._squares = kept * self._squares + apart * (number - self._number)
        self._products_s = kept * self._products_s + apart * (stamp_s - self._time_s)
