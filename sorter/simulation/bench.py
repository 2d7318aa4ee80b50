"""The benchmark: the reference feed in real time through capture thread, pipeline, serial port and virtual board."""

from pathlib import Path
from typing import Any

import numpy as np

from sorter.capture.frame import FrameSource
from sorter.capture.sides import BothSides
from sorter.config.line import Line
from sorter.ejection.driver import BoardLink
from sorter.grading.grader import Grader
from sorter.items import ITEM, SHOT, Reason
from sorter.pipeline import Pipeline
from sorter.runtime.playback import Playback
from sorter.simulation.board.virtual import VirtualBoard
from sorter.simulation.feed import Feed
from sorter.simulation.feed.opposite import OppositeFeed, feed_sides
from sorter.simulation.items.cutouts import load_cutouts
from sorter.simulation.produce import render_sprites
from sorter.simulation.scene import Scene
from sorter.simulation.scoring import Valves, score_product
from sorter.vision.belt.background import Belts
from sorter.vision.belt.learning import learn_background

LAP_S = 2.0
_PHOTOS_A_CLASS = 250
_RENDERED = ("sound", "skin-damaged", "mouldy")  # not halves, which are no defect to peanut-kernels
_MOST = {"latency_p99_ms": 20, "count_error": 0.001, "ungraded": 0.001, "accepted_blown": 0.01}
_LEAST = {"hit_rate": 0.995, "items_per_compute_s": 4000}


def looped_feed(
    line: Line, scene: Scene, seconds: float, photos: Path | None, mm_per_px: float = 0.14, seed: int = 0
) -> Feed:
    """Of cut-outs from the photos, or else of rendered kernels."""
    sprites = (
        load_cutouts(photos, mm_per_px, _PHOTOS_A_CLASS)
        if photos
        else render_sprites("kernels", 60, seed, labels=_RENDERED)
    )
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


def missed_targets(figures: dict[str, Any]) -> list[str]:
    over = [f"{name} is over {most}" for name, most in _MOST.items() if (figures[name] or 0) > most]
    return over + [f"{name} is under {least}" for name, least in _LEAST.items() if (figures[name] or 0) < least]


def _figures(feed: Feed, playback: Playback, batches: list[np.ndarray], valves: Valves) -> dict[str, Any]:
    items, product = np.concatenate([np.empty(0, ITEM), *batches]), playback.runner.pipeline.grader.product
    score = score_product(feed.truth(), feed.line, product, valves, items, playback.offset_s).summary()
    summary = playback.summary()
    return (
        summary
        | score
        | {
            "items": len(items),
            "true_items": score["items"],
            "items_per_s": feed.scene.items_per_s,
            "items_per_compute_s": round(len(items) / playback.runner.compute_s),
            "latency_p99_ms": summary["latency_ms"]["p99"],
            "ungraded": np.count_nonzero(items["reason"] == Reason.NO_TIME) / max(score["items"], 1),
        }
    )
