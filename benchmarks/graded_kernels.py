"""Real kernels, graded once on the simulated reference feed, so that many lots can be drawn from their scores."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from sorting_quality import at_kernel_size, sort

from sorter.grading.card import Scores
from sorter.grading.grader import Grader
from sorter.items import Reason, Rows
from sorter.simulation.items.cutouts import load_cutouts
from sorter.simulation.produce import render_sprites
from sorter.simulation.scene import Scene

_SECONDS = 4


class Graded(NamedTuple):
    """Each kernel is here several times, in another place and turned another way."""

    items: Rows  # ITEM
    scores: Scores
    novelty: Scores
    labels: np.ndarray  # the true classes' names
    kernels: np.ndarray  # which cut-out it was

    @classmethod
    def load(cls, data: Path, grader: Grader, cache: Path | None = None) -> Self:
        if cache is None:
            return cls(*_grade(data, grader))
        if not cache.exists():
            np.savez(cache, *_grade(data, grader))
        with np.load(cache) as stored:
            return cls(*stored.values())

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in self))


def _grade(data: Path, grader: Grader) -> Graded:
    foreign = at_kernel_size(render_sprites("foreign", 60, seed=900), "foreign-matter")
    sprites = [*load_cutouts(data / "peanut-kernels" / "test"), *foreign]
    mix = {sprite.label: 1 for sprite in sprites} | {"sound": 5, "foreign-matter": 0.3}
    score, feed, decisions = sort(sprites, Scene(mix=mix), grader, _SECONDS)
    items = np.concatenate([each.items[each.graded] for each in decisions])
    scores, novelty = (np.concatenate([getattr(each, part) for each in decisions]) for part in ("scores", "novelty"))
    truth = feed.truth()
    true_row = {item_id: row for row, item_id in enumerate(score.report.tolist())}
    rows = np.array([true_row.get(item_id, -1) for item_id in items["id"].tolist()])
    items["reason"] = Reason.GRADE
    labels = np.array(truth.labels)[truth.items["label"][rows]]
    return Graded(items, scores, novelty, labels, truth.items["sprite"][rows]).take(rows >= 0)
