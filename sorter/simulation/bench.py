"""The benchmark: the reference feed in real time through capture thread, pipeline, serial port and virtual board."""

import timeit
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from sorter.capture.frame import FrameSource
from sorter.capture.sides import BothSides
from sorter.config.line import Line
from sorter.config.product import Product
from sorter.ejection.driver import BoardLink
from sorter.errors import SorterError
from sorter.grading.card import known_crops
from sorter.grading.grader import Grader
from sorter.grading.looks import Hurry
from sorter.items import ITEM, SHOT, Reason
from sorter.pipeline import Pipeline
from sorter.runtime.playback import Playback
from sorter.simulation.board.virtual import VirtualBoard
from sorter.simulation.feed import Feed
from sorter.simulation.feed.opposite import OppositeFeed, feed_sides
from sorter.simulation.items.cutouts import load_cutouts
from sorter.simulation.items.sprite import Sprite
from sorter.simulation.produce import render_sprites
from sorter.simulation.scene import Scene
from sorter.simulation.scoring import Valves, good_labels, score_product
from sorter.vision.belt.background import Belts
from sorter.vision.belt.learning import learn_background

LAP_S = 2.0
USUAL_DEFECTS, HEAVY_DEFECTS = 0.05, 0.85
MOST_LOAD = 0.75  # the rest is for the camera's driver and the operator's page
_MOST_MODEL_LOAD = 0.5
_TIMED_BATCHES, _TIMED_COPIES = 3, 5
_PHOTOS_A_CLASS = 250
_RENDERED = ("sound", "skin-damaged", "mouldy")  # not halves, which are no defect to peanut-kernels
_MOST = {"latency_p99_ms": 20, "count_error": 0.001, "ungraded": 0.001, "accepted_blown": 0.01}
_LEAST = {"hit_rate": 0.995, "items_per_compute_s": 4000}


def bench_sprites(photos: Path | None, mm_per_px: float = 0.14, seed: int = 0) -> list[Sprite]:
    """Cut-outs from the photos, or else rendered kernels."""
    if photos:
        return load_cutouts(photos, mm_per_px, _PHOTOS_A_CLASS)
    return render_sprites("kernels", 60, seed, labels=_RENDERED)


def mix_with(defects: float, sprites: Sequence[Sprite], product: Product) -> dict[str, float] | None:
    """Each class's share. None unless the sprites have both good classes and others."""
    labels = Counter(sprite.label for sprite in sprites)
    good = good_labels(product)
    good_count = sum(labels[label] for label in good)
    if good_count in (0, len(sprites)):
        return None
    each_good, each_defect = (1 - defects) / good_count, defects / (len(sprites) - good_count)
    return {label: count * (each_good if label in good else each_defect) for label, count in labels.items()}


def looped_feed(line: Line, sprites: Sequence[Sprite], scene: Scene, seconds: float, seed: int = 0) -> Feed:
    return Feed(line, sprites, scene, seconds, lap_s=LAP_S, seed=seed).prerender()


def all_sides(feed: Feed) -> FrameSource:
    """The frames of each of the line's cameras, prerendered like the feed's."""
    return BothSides((feed, OppositeFeed(feed).prerender()), feed.line) if feed.line.opposite_camera else feed


def pipeline_for(feed: Feed, grader: Grader) -> Pipeline:
    """Its backgrounds are learned from the running belt, which is the harder way."""
    belts = []
    for own in feed_sides(feed):
        learned = learn_background((frame for frame in own if frame.time_s > feed.first_item_s), own.line)
        belts.append(Belts(learned, learned))
    return Pipeline.of(feed.line.sides, grader, belts)


def run_through_board(feed: Feed, pipeline: Pipeline) -> dict[str, Any]:
    frames = all_sides(feed)
    with VirtualBoard(feed.line.channels) as board, BoardLink(feed.line, board.port) as link:
        playback = Playback(frames, pipeline, link)
        items = [decisions.items for step in playback for decisions in step.final]
        pulses = board.pulses()
    return _figures(feed, playback, items, Valves(pulses["channel"], pulses["open_s"], pulses["close_s"]))


def run_unpaced(feed: Feed, pipeline: Pipeline) -> dict[str, Any]:
    """With no deadlines and a perfect board, so that a pipeline too slow for the feed can be measured too."""
    playback = Playback(all_sides(feed), pipeline)
    final = [(decisions.items, decisions.shots) for step in playback for decisions in step.final]
    shots = np.concatenate([np.empty(0, SHOT), *(shots for _, shots in final)])
    return _figures(feed, playback, [items for items, _ in final], Valves.from_shots(shots))


def measure(feed: Feed, grader: Grader) -> dict[str, Any]:
    """A run through the board, with the targets that it missed, and the model if that is their cause."""
    try:
        figures = run_through_board(feed, pipeline_for(feed, grader))
    except SorterError:
        # Frames that there was no time for look like a camera's fault.
        if cause := slow_model(grader, feed):
            raise SorterError(cause) from None
        raise
    is_late = any((figures[name] or 0) > _MOST[name] for name in ("latency_p99_ms", "ungraded"))
    cause = slow_model(grader, feed) if is_late or figures["dropped_frames"] else None
    if not cause:
        figures["items_per_compute_s"] = flat_out_items_per_s(feed, grader)
    return figures | {"missed_targets": missed_targets(figures), "cause": cause}


def flat_out_items_per_s(feed: Feed, grader: Grader) -> int:
    """Over one lap, with each frame there as soon as it is wanted. Only then can all frames overlap."""
    lap = takewhile(lambda frame: frame.time_s < feed.first_item_s + LAP_S, all_sides(feed))
    playback = Playback(lap, pipeline_for(feed, grader))
    items = sum(len(decisions.items) for step in playback for decisions in step.final)
    return round(items / playback.runner.compute_s)


def slow_model(grader: Grader, feed: Feed) -> str | None:
    """What to say if the model alone takes most of the time that there is."""
    if not (classifier := grader.classifier):
        return None
    crops = np.concatenate([known_crops(grader.crop)] * _TIMED_COPIES)
    batches_s = timeit.repeat(lambda: classifier.run(crops, Hurry(one_look=True)), number=1, repeat=_TIMED_BATCHES)
    item_s, rate = min(batches_s) / len(crops) * len(feed.line.sides), feed.scene.items_per_s
    if item_s * rate <= _MOST_MODEL_LOAD:
        return None
    return (
        f"The model is too slow for {rate:,.0f} items a second: it takes {1000 * item_s:.2g} ms an item on this PC. "
        f"Try --rate {max(_MOST_MODEL_LOAD / item_s, 1):.0f}, or train it with the default recipe."
    )


def missed_targets(figures: dict[str, Any]) -> list[str]:
    over = [f"{name} is over {most}" for name, most in _MOST.items() if (figures[name] or 0) > most]
    return over + [f"{name} is under {least}" for name, least in _LEAST.items() if (figures[name] or 0) < least]


def _figures(feed: Feed, playback: Playback, batches: list[np.ndarray], valves: Valves) -> dict[str, Any]:
    items, product = np.concatenate([np.empty(0, ITEM), *batches]), playback.runner.pipeline.grader.product
    score = score_product(feed.truth(), feed.line, product, valves, items, playback.offset_s).summary()
    summary, compute_s = playback.summary(), playback.runner.compute_s
    in_time = items[~np.isin(items["reason"], (Reason.NO_TIME, Reason.TOO_LATE))]
    carries_per_s = MOST_LOAD * len(in_time) / compute_s
    grams = product.grams_per_mm2 * in_time["area_mm2"].mean() if product.grams_per_mm2 and len(in_time) else None
    return (
        summary
        | score
        | {
            "items": len(items),
            "true_items": score["items"],
            "items_per_s": feed.scene.items_per_s,
            "items_per_compute_s": round(len(items) / compute_s),
            "carries_items_per_s": round(carries_per_s),
            "carries_kg_per_h": grams and round(carries_per_s * grams * 3600 / 1000),
            "latency_p99_ms": summary["latency_ms"]["p99"],
            "ungraded": np.count_nonzero(items["reason"] == Reason.NO_TIME) / max(score["items"], 1),
        }
    )
