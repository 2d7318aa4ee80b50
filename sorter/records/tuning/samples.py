"""Reading a lot's sample with its scores, as it was at the last check."""

import sqlite3
from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from sorter.config.product import COLOURS
from sorter.grading.card import Scores
from sorter.grading.grader import Grader
from sorter.grading.rules import Rules
from sorter.items import ITEM, Flags, Floats, Outcome, Reason, Rows
from sorter.records.batches import STORED_ITEM
from sorter.records.checking.answered import CheckedSample
from sorter.records.checking.vocabulary import Grades

_UP_TO_THE_LAST_CHECK = """
    WITH own AS (SELECT id, cutoff FROM samples WHERE lot = ? AND product = ? AND accepted = ?),
    last AS (SELECT max(round) AS id FROM sampled_items JOIN own ON sample = own.id WHERE answer IS NOT NULL)
    SELECT setup, name, item, scores, novelty, iif(?, png, NULL) AS png FROM sampled_items JOIN own ON sample = own.id
    WHERE (draw < cutoff OR name IS NOT NULL)
    AND sampled_items.id <= ifnull((SELECT last_sampled_item FROM rounds JOIN last USING (id)), sampled_items.id)
"""


class Scored(NamedTuple):
    """Sampled items, each standing for `weights` of the lot's."""

    items: Rows  # ITEM
    scores: Scores
    novelty: Scores
    was_accepted: Flags
    weights: Floats

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    def accepted_by(self, rules: Rules, class_thresholds: Scores | None = None) -> Flags:
        """What escaped the air would escape again, unless that was a dry run."""
        escaped = (self.items["outcome"] == Outcome.ESCAPED) & (self.items["reason"] != Reason.DRY_RUN)
        grades = rules.judge(self.scores, self.novelty, self.items, class_thresholds).grade
        return np.asarray(rules.saleable[grades] | escaped)


class ScoredSide(NamedTuple):
    """The accepted items, or the rejects."""

    pictured: Scored
    checked: Scored
    grades: list[Grades]  # of `checked`


def read_side(
    database: sqlite3.Connection,
    lot_id: int,
    product: str,
    sample: CheckedSample,
    setups: Collection[int],
    grader: Grader,
) -> ScoredSide:
    """Only what those setups sorted."""
    needs_pictures = bool(set(grader.surface.measures) & set(COLOURS))  # no colour is stored
    every = database.execute(_UP_TO_THE_LAST_CHECK, (lot_id, product, sample.is_accepted, needs_pictures)).fetchall()
    rows = [row for row in every if row["setup"] in setups]
    answers = {each.name: each.grades for each in sample.checked if each.grades}
    answered = [row for row in rows if row["name"] in answers]
    items = (sample.items - sample.later_items) * len(rows) / max(len(every), 1)
    pictured, checked = (_scored(own, items, sample.is_accepted, grader) for own in (rows, answered))
    return ScoredSide(pictured, checked, [answers[row["name"]] for row in answered])


def _scored(rows: Sequence[sqlite3.Row], lots_items: float, is_accepted: bool, grader: Grader) -> Scored:
    stored, items = np.frombuffer(b"".join(row["item"] for row in rows), STORED_ITEM), np.zeros(len(rows), ITEM)
    for name in STORED_ITEM.names or ():
        items[name] = stored[name]
    for place, row in enumerate(rows):
        if row["png"]:
            crop = np.asarray(cv2.imdecode(np.frombuffer(row["png"], np.uint8), cv2.IMREAD_COLOR))
            grader.enter_surface(items[place : place + 1], crop[None])
    classes = len(grader.rules.good_classes)
    return Scored(
        items=items,
        scores=np.frombuffer(b"".join(row["scores"] for row in rows), "<f4").reshape(len(rows), classes),
        novelty=np.array([row["novelty"] for row in rows], np.float32),
        was_accepted=np.full(len(rows), is_accepted),
        weights=np.full(len(rows), lots_items / max(len(rows), 1)),
    )
