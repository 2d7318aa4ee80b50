"""A simulated run: frames, and the truth about what is in them."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import ceil, floor, inf
from typing import Self

import numpy as np

from sorter.capture.frame import Frame
from sorter.config.line import Line
from sorter.items import Pixels
from sorter.simulation.feed.camera import SimulatedCamera
from sorter.simulation.feed.layout import lay_out
from sorter.simulation.feed.stamps import Stamps
from sorter.simulation.feed.truth import Truth
from sorter.simulation.items.sprite import Sprite
from sorter.simulation.scene import Scene

_LONGEST_DEFAULT_LAP_S = 20
_EMPTY_PICTURES = 8


class Feed:
    """Items enter for `seconds` (which may be infinite), with `empty_s` of bare belt before and after them.

    The same items come round every `lap_s`, so `prerender` can hold a run of any length in one lap's memory.
    Times start at 0. Frames are stamped `camera.delay_ms` late on average, and are not on the frame clock.
    The line's `optics` and `colour` are not rendered.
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
        self.line, self.sprites, self.scene, self.seconds, self._seed = line, sprites, scene, seconds, seed
        self._camera = SimulatedCamera(line, sprites, scene, seed)
        self._pictures: dict[int, Pixels] = {}
        scan_s = line.sensor.span_s(scene.size_px[1])
        self.frame_s = scan_s or 1 / (scene.frames_per_s or line.camera.frames_per_s or 100)
        self._lap_frames = max(ceil((lap_s or min(seconds, _LONGEST_DEFAULT_LAP_S)) / self.frame_s - 1e-9), 1)
        self.lap_s = self._lap_frames * self.frame_s
        rng = np.random.default_rng(seed)
        self._lap = lay_out(sprites, scene, line.transport, self._camera.view_mm, self.lap_s, rng)

        # A frame can show the items that entered from `_behind_s` before its time to `_ahead_s` after.
        reach_mm = 1.25 * max((sprite.reach_mm for sprite in sprites), default=0) + 8 * line.camera.mm_per_px
        entries_s, blur_s = self._lap.items["enters_s"], scene.exposure_ms / 1000
        self._ahead_s = reach_mm / float(self._lap.items["speed_mm_s"].min(initial=inf)) + scan_s + blur_s
        crossings_s = self._lap.passing(self._camera.view_mm[1] + reach_mm)[1] - entries_s
        self._behind_s = float(crossings_s.max(initial=0)) + blur_s
        self.first_item_s = empty_s + self._ahead_s
        self.duration_s = self.first_item_s + seconds + self._behind_s + empty_s

    def __iter__(self) -> Iterator[Frame]:
        return self.delivered(self.pictures())

    def pictures(self) -> Iterator[Pixels]:
        return map(self.picture, itertools.takewhile(lambda n: n * self.frame_s < self.duration_s, itertools.count()))

    def delivered(self, pictures: Iterable[Pixels]) -> Iterator[Frame]:
        """Pictures taken one after another, as the scene's camera hands them over: stamped, and some never."""
        drops = np.random.default_rng([self._seed, 3])
        stamps = Stamps(self.scene.stamp_grid_ms, np.random.default_rng([self._seed, 4]))
        for number, picture in enumerate(pictures):
            if drops.random() >= self.scene.dropped:
                yield Frame(picture, stamps.stamp_s(number * self.frame_s + self.line.camera.delay_ms / 1000), number)

    def truth(self, until_s: float = inf) -> Truth:
        """Every item of the run, or those that have entered by a time. An endless run needs that time."""
        return self._entering(0, until_s)

    def picture(self, number: int) -> Pixels:
        number = self._first_alike(number)
        if number in self._pictures:
            return self._pictures[number]
        time_s = number * self.frame_s
        return self._camera.expose(self._entering(time_s - self._behind_s, time_s + self._ahead_s), time_s, abs(number))

    def prerender(self) -> Self:
        """Renders one lap, the start and the end now, after which a frame costs nothing."""
        numbers = list(
            range(ceil(min(self.first_item_s + self._behind_s + self.lap_s, self.duration_s) / self.frame_s) + 2)
        )
        if self.seconds < inf:
            emptying = floor((self.first_item_s + self.seconds - self._ahead_s) / self.frame_s)
            numbers += range(emptying - 1, ceil(self.duration_s / self.frame_s) + 1)
        for number in numbers:
            self._pictures[self._first_alike(number)] = self.picture(number)
        return self

    def _first_alike(self, number: int) -> int:
        """The frame whose picture this one repeats. Bare belts count as frames before the first."""
        earliest_s = number * self.frame_s - self._behind_s - self.first_item_s
        latest_s = number * self.frame_s + self._ahead_s - self.first_item_s
        if latest_s <= 0 or earliest_s >= self.seconds:
            return -1 - number % _EMPTY_PICTURES
        if earliest_s < 0 or latest_s >= self.seconds:
            return number
        first_full = ceil((self.first_item_s + self._behind_s) / self.frame_s)
        return first_full + (number - first_full) % self._lap_frames

    def _entering(self, from_s: float, until_s: float) -> Truth:
        start_s, end_s = max(from_s - self.first_item_s, 0), min(until_s - self.first_item_s, self.seconds)
        items = self._lap.items
        laps = [items[:0]]
        for lap in range(floor(start_s / self.lap_s), ceil(end_s / self.lap_s)):
            first, last = np.searchsorted(items["enters_s"], np.array([start_s, end_s]) - lap * self.lap_s)
            laps.append(items[first:last].copy())
            laps[-1]["enters_s"] += self.first_item_s + lap * self.lap_s
        return replace(self._lap, items=np.concatenate(laps))
