"""A bounded random sample of each grade's pictures: every picture draws a number, and the lowest draws are kept."""

import sqlite3
from collections.abc import Sequence

import cv2
import numpy as np

from sorter.items import Decisions, Outcome

_MAX_ENCODED = 12  # at a time, which bounds the work when a lot has just begun


def sample_pictures(
    database: sqlite3.Connection, lot_id: int, offered: Sequence[Decisions], per_grade: int, random: np.random.Generator
) -> None:
    """The decisions all have the same grades, and at least one crop each."""
    grades = offered[0].grades
    full = "SELECT grade, max(draw) FROM pictures WHERE lot = ? GROUP BY grade HAVING count(*) >= ?"
    to_beat = dict(database.execute(full, (lot_id, per_grade)))
    numbers = np.concatenate([decisions.items["grade"][decisions.graded] for decisions in offered])
    firsts = np.cumsum([0, *(len(decisions.graded) for decisions in offered)])
    draws = random.random(len(numbers))
    winners = (draws < np.array([to_beat.get(grade, 1.0) for grade in grades])[numbers]).nonzero()[0]
    rarest_first = np.lexsort((draws[winners], np.bincount(numbers)[numbers[winners]]))
    for winner in winners[rarest_first[:_MAX_ENCODED]].tolist():
        owner = int(firsts.searchsorted(winner, "right")) - 1
        decisions, crop = offered[owner], winner - firsts[owner]
        item = decisions.items[decisions.graded[crop]]
        grade, png = grades[item["grade"]], cv2.imencode(".png", decisions.crops[crop])[1].tobytes()
        database.execute(
            "INSERT INTO pictures (lot, grade, draw, item_id, confidence, outcome, png) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (lot_id, grade, draws[winner], int(item["id"]), item["confidence"], Outcome(item["outcome"]).label, png),
        )
        database.execute(
            "DELETE FROM pictures WHERE id IN "
            "(SELECT id FROM pictures WHERE lot = ? AND grade = ? ORDER BY draw LIMIT -1 OFFSET ?)",
            (lot_id, grade, per_grade),
        )
