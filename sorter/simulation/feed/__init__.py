"""A simulated run: frames, and the truth about what is in them."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from math import ceil, floor, inf
from typing import Self

import numpy as np

from sorter.capture.frame import Frame
from sorter.config.line import Line
from sorter.items import Pixels
from sorter.simulation.change import BeltClock, Change
from sorter.simulation.feed.arrivals import Arrivals
from sorter.simulation.feed.camera import SimulatedCamera, upright_size_px
from sorter.simulation.feed.stamps import Stamps
from sorter.simulation.feed.truth import Truth
from sorter.simulation.items.sprite import Sprite
from sorter.simulation.scene import Scene

_LONGEST_DEFAULT_LAP_S = 20
_EMPTY_PICTURES = 8


def frame_period_s(line: Line, scene: Scene) -> float:
    return line.sensor.span_s(scene.size_px[1]) or 1 / (scene.frames_per_s or line.camera.frames_per_s or 100)


class Feed:
    """Items enter for `seconds` (which may be infinite), with `empty_s` of bare belt before and after them.

    The same items come round every `lap_s`, so `prerender` can hold a run of any length in one lap's memory.
    Times start at 0. Frames are stamped `camera.delay_ms` late on average, and are not on the frame clock.
    The line's `optics` and `colour` are not rendered. If the belt's speed changes, `seconds` are the belt's.
    """

    def __init__(
        self,
        line: Line,
        sprites: Sequence[Sprite],
        scene: Scene,
        seconds: float,
        *,
        lap_s: float | None = None,
        empty_s: float = 0.2,
        seed: int = 0,
    ) -> None:
        self.line, self.scene, self.seconds, self._seed = line, scene, seconds, seed
        self._product, self._empty_s = sprites, empty_s
        self._pictures: dict[int, Pixels] = {}
        self._paintings: dict[int, Pixels] = {}  # in their place, if there is a change
        self._paint = lru_cache(3)(self._paint_anew)
        self.frame_s = frame_period_s(line, scene)
        self._lap_frames = max(ceil((lap_s or min(seconds, _LONGEST_DEFAULT_LAP_S)) / self.frame_s - 1e-9), 1)
        self.lap_s = self._lap_frames * self.frame_s
        columns, rows = upright_size_px(line, scene)
        view_mm = columns * line.camera.mm_per_px, line.sensor.view_rows(rows) * line.camera.mm_per_px
        self._arrivals = Arrivals(sprites, scene, line.transport, view_mm, self.lap_s, seed)
        self.sprites = self._arrivals.sprites
        self._camera = SimulatedCamera(line, self.sprites, scene, seed, self.lap_s)

        self._ahead_s, self._behind_s = self._reach_s(0, view_mm[1])
        self.first_item_s = empty_s + self._ahead_s
        self._clock = self._arrivals.lap.clock
        self.duration_s = self.first_item_s + seconds + self._behind_s + empty_s
        if seconds < inf:
            self.duration_s = float(self._clock.time_s(self.duration_s))

    def with_change(self, change: Change) -> "Feed":
        """The same items under another change. It uses what this feed has prerendered, if that has a change too."""
        scene = replace(self.scene, change=change)
        lap_s = self.lap_s - self.frame_s / 2
        feed = Feed(self.line, self._product, scene, self.seconds, lap_s=lap_s, empty_s=self._empty_s, seed=self._seed)
        feed._paintings = self._paintings
        return feed

    def __iter__(self) -> Iterator[Frame]:
        return self.delivered(self.pictures())

    def pictures(self) -> Iterator[Pixels]:
        return map(self.picture, itertools.takewhile(lambda n: n * self.frame_s < self.duration_s, itertools.count()))

    def delivered(self, pictures: Iterable[Pixels]) -> Iterator[Frame]:
        """Pictures taken one after another, as the scene's camera hands them over: stamped, and some never."""
        drops = np.random.default_rng([self._seed, 3])
        stamps = Stamps(self.scene.stamp_grid_ms, np.random.default_rng([self._seed, 4]))
        change, repeats = self.scene.change or Change(), np.random.default_rng([self._seed, 6])
        last, due, left_out = None, 0.0, 0
        for number, picture in enumerate(pictures):
            time_s = number * self.frame_s
            grown = float(change.progress(time_s))
            due += 1 - grown * (1 - change.frame_rate)
            if due < 1:
                left_out += 1
                continue
            due -= 1
            last = last.copy() if repeats.random() < grown * change.repeated and last is not None else picture
            if drops.random() >= self.scene.dropped:
                yield Frame(last, stamps.stamp_s(time_s + self.line.camera.delay_ms / 1000), number - left_out)

    def truth(self, until_s: float = inf) -> Truth:
        """Every item of the run, or those that have entered by a time. An endless run needs that time."""
        return self._entering(0, float(self._clock.belt_s(until_s)) if until_s < inf else inf)

    def picture(self, number: int) -> Pixels:
        if change := self.scene.change:
            time_s = number * self.frame_s
            spoilt = self._camera.spoil(lambda step: self._painting(number + step), time_s)
            return self._camera.develop(spoilt, abs(number), change.warmth * float(change.progress(time_s)))
        number = self._first_alike(number)
        if number in self._pictures:
            return self._pictures[number]
        return self._camera.develop(self._paint_anew(number), abs(number))

    def prerender(self) -> Self:
        """Renders one lap, the start and the end now, after which a frame costs nothing, or little under a change."""
        numbers = list(
            range(ceil(min(self.first_item_s + self._behind_s + self.lap_s, self.duration_s) / self.frame_s) + 2)
        )
        if self.seconds < inf:
            emptying = floor((self.first_item_s + self.seconds - self._ahead_s) / self.frame_s)
            numbers += range(emptying - 1, ceil(self.duration_s / self.frame_s) + 1)
        for number in numbers:
            if not self.scene.change:
                self._pictures[self._first_alike(number)] = self.picture(number)
            elif not self._is_moved(number):
                self._paintings[self._first_alike(number)] = self._painting(number)
        return self

    def _reach_s(self, from_mm: float, to_mm: float) -> tuple[float, float]:
        """A frame of this stretch can show the items that enter so long after its time, and so long before."""
        line, lap = self.line, replace(self._arrivals.lap, clock=BeltClock())
        reach_mm = 1.25 * max((sprite.reach_mm for sprite in self._product), default=0) + 8 * line.camera.mm_per_px
        scan_s, blur_s = line.sensor.span_s(self.scene.size_px[1]), self.scene.exposure_ms / 1000
        early_mm = reach_mm - 2 * min(from_mm, 0)  # upstream of the first camera, falling items are slower
        ahead_s = early_mm / float(lap.items["speed_mm_s"].min(initial=inf)) + scan_s + blur_s
        crossings_s = lap.passing(max(to_mm, 0) + reach_mm)[1] - lap.items["enters_s"]
        return ahead_s, float(crossings_s.max(initial=0)) + blur_s

    def _painting(self, number: int) -> Pixels:
        if self._is_moved(number):
            return self._paint(number)
        number = self._first_alike(number)
        return self._paintings[number] if number in self._paintings else self._paint(number)

    def _is_moved(self, number: int) -> bool:
        """Whether a change may have altered what lies in this frame."""
        change = self.scene.change
        return bool(change and change.moves_items and number * self.frame_s + 2 * self._ahead_s >= change.start_s)

    def _paint_anew(self, number: int) -> Pixels:
        return self._camera.paint(self._near(number), number * self.frame_s)

    def _near(self, number: int) -> Truth:
        belt_s = float(self._clock.belt_s(number * self.frame_s))
        spare_s = self._ahead_s * self._is_moved(number)  # for a faster belt or larger items
        return self._entering(belt_s - self._behind_s - spare_s, belt_s + self._ahead_s + spare_s)

    def _first_alike(self, number: int) -> int:
        """The frame whose picture this one repeats. Bare belts count as frames before the first."""
        earliest_s = number * self.frame_s - self._behind_s - self.first_item_s
        latest_s = number * self.frame_s + self._ahead_s - self.first_item_s
        if latest_s <= 0 or earliest_s >= self.seconds:
            return number if self.scene.belt_marks else -1 - number % _EMPTY_PICTURES
        if earliest_s < 0 or latest_s >= self.seconds:
            return number
        first_full = ceil((self.first_item_s + self._behind_s) / self.frame_s)
        return first_full + (number - first_full) % self._lap_frames

    def _entering(self, from_s: float, until_s: float) -> Truth:
        start_s, end_s = max(from_s - self.first_item_s, 0), min(until_s - self.first_item_s, self.seconds)
        return self._arrivals.between(start_s, end_s, self.first_item_s)
