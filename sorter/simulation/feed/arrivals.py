"""Which items enter when: the lap's, over and over, with what a change adds or puts in their place."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import ceil, floor

import numpy as np

from sorter.config.line import Transport
from sorter.items import Flags, Floats, Rows
from sorter.simulation.change import BeltClock, Change
from sorter.simulation.feed.layout import lay_out, lay_out_between
from sorter.simulation.feed.truth import Truth
from sorter.simulation.items import strays
from sorter.simulation.items.sprite import Sprite
from sorter.simulation.scene import Scene

_GOLDEN = 0.6180339887


class Arrivals:
    """Whatever the change, the product's items lie where they would without it. Times are the belt's."""

    def __init__(
        self,
        sprites: Sequence[Sprite],
        scene: Scene,
        transport: Transport,
        view_mm: tuple[float, float],
        lap_s: float,
        seed: int,
    ) -> None:
        self._lap_s, self._change = lap_s, scene.change or Change()
        change, rng = self._change, np.random.default_rng([seed, 5])
        lap = lay_out(sprites, scene, transport, view_mm, lap_s, np.random.default_rng(seed))
        self.lap = replace(lap, clock=BeltClock(change.start_s, change.ramp_s, change.speed))

        self.sprites = [*sprites, *change.product]
        self._successors = lap.items["sprite"]
        if change.product:
            drawn = rng.permutation(max(len(lap), len(change.product)))[: len(lap)]
            self._successors = len(sprites) + drawn % len(change.product)
        stray_sprites: list[int] = []
        for per_s, shapes in (
            (change.plastic_per_s, partial(strays.plastic, change.plastic_mm, change.plastic_bgr, rng)),
            (change.grit_per_s, partial(strays.grit, change.grit_mm, rng)),
        ):
            if per_s:
                first = len(self.sprites)
                self.sprites += shapes()
                stray_sprites += rng.integers(first, len(self.sprites), ceil(per_s * lap_s)).tolist()
        self._strays = lay_out_between(lap, stray_sprites, self.sprites, scene, transport, view_mm, lap_s, rng)
        self._labels = tuple(dict.fromkeys(sprite.label for sprite in self.sprites))
        self._label_of = np.array([self._labels.index(sprite.label) for sprite in self.sprites], int)

    def between(self, start_s: float, end_s: float, first_item_s: float) -> Truth:
        """The two times count from `first_item_s`."""
        parts = [self.lap.items[:0]]
        for lap in range(floor(start_s / self._lap_s), ceil(end_s / self._lap_s)):
            window_s, offset_s = np.array([start_s, end_s]) - lap * self._lap_s, first_item_s + lap * self._lap_s
            items, part = _entering(self.lap.items, window_s, offset_s)
            parts.append(items)
            if self._change.product:
                items["sprite"] = np.where(self._changed(items, part), self._successors[part], items["sprite"])
            if len(self._strays):
                items, part = _entering(self._strays, window_s, offset_s)
                parts.append(items[self._changed(items, part)])
        items = np.concatenate(parts)
        if self._change.moves_items:
            items["label"] = self._label_of[items["sprite"]]
            items = items[np.argsort(items["enters_s"], kind="stable")]
        return replace(self.lap, items=items, labels=self._labels)

    def _changed(self, items: Rows, part: slice) -> Flags:
        """Which of them the change has reached: an even sprinkling, which thickens as it grows."""
        turns = np.arange(part.start, part.stop) * _GOLDEN % 1
        return np.asarray(turns < self._change.progress(self.lap.clock.time_s(items["enters_s"])))


def _entering(lap: Rows, window_s: Floats, offset_s: float) -> tuple[Rows, slice]:
    part = slice(*np.searchsorted(lap["enters_s"], window_s))
    items = lap[part].copy()
    items["enters_s"] += offset_s
    return items, part
