"""The highest feed rate that this PC holds, found by sorting rendered feeds of this line's size and speed."""

from dataclasses import replace
from typing import NamedTuple

from sorter.capture.sides import ready_to_sort
from sorter.config.line import Line
from sorter.grading.grader import Grader
from sorter.runtime.runner import Runner
from sorter.runtime.steady import steady_timing
from sorter.simulation.bench import MOST_LOAD, all_sides, pipeline_for
from sorter.simulation.feed import Feed
from sorter.simulation.produce import render_sprites
from sorter.simulation.scene import scene_for

_FULLEST = 1.5  # times an easy feed, which is about all that fits without touching
_SECONDS, _LAP_S = 2.0, 0.5
_LAP_ITEMS = 10
_TRIALS = 4
_POD_MM = 22  # a model of longer items is fed pods


class Capacity(NamedTuple):
    items_per_s: int  # 0 if no trial held
    belt_is_full: bool  # so the PC is not the limit
    load: float
    latency_p99_ms: float


def highest_feed_rate(line: Line, grader: Grader, size_px: tuple[int, int] | None) -> Capacity:
    length_mm = grader.classifier.card.typical_length_mm if grader.classifier else None
    sprites = render_sprites("pods" if (length_mm or 0) > _POD_MM else "kernels", 4)
    line = line.model_copy(update={"optics": None, "vision": line.vision.model_copy(update={"region_px": None})})
    scene = scene_for(line, sprites)
    if size_px:
        across = 1 if line.sideways else 0
        widening = size_px[across] / scene.size_px[across]
        scene = replace(scene, size_px=size_px, items_per_s=scene.items_per_s * widening)
    held, failed, rate = None, None, _FULLEST * scene.items_per_s
    for trial in range(_TRIALS):
        lap_s = min(max(_LAP_S, _LAP_ITEMS / rate), _SECONDS)
        feed = Feed(line, sprites, replace(scene, items_per_s=rate), _SECONDS, lap_s=lap_s).prerender()
        runner, frames = Runner(pipeline_for(feed, grader), live=False), all_sides(feed)
        with steady_timing():
            for frame in ready_to_sort(frames, line):
                runner.step(frame)
        found = Capacity(int(rate), not trial, runner.compute_s / _SECONDS, runner.latency.percentiles_ms()["p99"] or 0)
        if found.load <= MOST_LOAD and found.latency_p99_ms <= line.grading.budget_ms:
            held = found
        else:
            failed = found
        if failed is None:
            break
        rate = max((failed.items_per_s + (held.items_per_s if held else 0)) / 2, 1)
    return held or found._replace(items_per_s=0, belt_is_full=False)
