"""Sorts rendered pods in real time, through the serial link to a virtual board, and scores what its valves did."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sorter import shipped
from sorter.config.line import load_line
from sorter.config.product import load_product
from sorter.ejection.driver import BoardLink
from sorter.grading.grader import Grader
from sorter.items import ITEM
from sorter.pipeline import Pipeline
from sorter.recording.annotate import AnnotatedVideo
from sorter.recording.tables import Tables
from sorter.runtime.playback import Playback
from sorter.runtime.runner import Step
from sorter.simulation.board.virtual import VirtualBoard
from sorter.simulation.feed import Feed
from sorter.simulation.produce import render_sprites
from sorter.simulation.scene import scene_for
from sorter.simulation.scoring import Score, Valves, score_product
from sorter.vision.belt.learning import learn_background

VIDEO_S = 12  # a longer run's video shows its start
_LAP_S = 5
_UNSEEN_SEED = 900  # the shipped model was taught on other pods
_MIX = {"first": 30, "second": 25, "third": 15, "fourth": 15, "fifth": 15}


def demo_feed(seconds: float, seed: int = 0) -> Feed:
    line = load_line(shipped.LINES / "demo.yaml")
    pods = render_sprites("pods", 30, _UNSEEN_SEED + seed, line.camera.mm_per_px)
    scene = replace(scene_for(line, pods), belt="black", mix=_MIX, items_per_s=25, drift=0.003, uneven_light=0.15)
    return Feed(line, pods, scene, seconds, lap_s=min(seconds, _LAP_S), empty_s=0.3, seed=seed).prerender()


class Demo:
    """Call `sort`, then `write`."""

    def __init__(self, seconds: float, seed: int = 0) -> None:
        self.feed = demo_feed(seconds, seed)
        self.line, self.product = self.feed.line, load_product(shipped.PRODUCTS / "peanut-pods.yaml")
        grader = Grader.load(self.product, self.line.grading)
        self.pipeline = Pipeline(self.line, grader, learn_background(self.feed, self.line))
        self.summary: dict[str, Any] = {}
        self._steps: list[Step] = []

    def sort(self, on_step: Callable[[Step, Playback], None] = lambda step, playback: None) -> Score:
        with VirtualBoard(self.line.channels) as board, BoardLink(self.line, board.port) as link:
            playback = Playback(self.feed, self.pipeline, link)
            for step in playback:
                self._steps.append(step)
                on_step(step, playback)
            pulses = board.pulses()
        self._offset_s = playback.offset_s
        items = np.concatenate([np.zeros(0, ITEM), *(final.items for step in self._steps for final in step.final)])
        valves = Valves(pulses["channel"], pulses["open_s"], pulses["close_s"])
        score = score_product(self.feed.truth(), self.line, self.product, valves, items, self._offset_s)
        self.summary = {"version": 1, "simulated": True} | playback.summary() | score.summary()
        return score

    def write(self, out: Path) -> None:
        """The files of a replay. Encoding waits until now, so that it takes no time from the sorting."""
        (out / "summary.json").write_text(json.dumps(self.summary, indent=2) + "\n", "utf-8")
        with Tables(out, self.line) as tables, AnnotatedVideo(out / "annotated.mp4", self.pipeline.view) as video:
            for step in self._steps:
                for decisions in step.final:
                    tables.add(decisions, self._offset_s)
                video.add(step._replace(frame=None) if self._is_past_video(step) else step)

    def _is_past_video(self, step: Step) -> bool:
        return step.frame is not None and step.frame.time_s - self._offset_s > VIDEO_S
