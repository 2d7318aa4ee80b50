"""Reading the checked pictures that an estimate may rest on: a random sample, whatever was answered."""

import sqlite3
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from sorter.items import Outcome
from sorter.records.batches import STORED_ITEM
from sorter.records.checking.bins import ACCEPT_BIN, Bin
from sorter.records.checking.vocabulary import Grades, Vocabulary

_MAX_SKIPPED_SHARE = 2 / 3  # beyond it, somebody has answered only what caught the eye


class CheckedItem(NamedTuple):
    name: str
    setup_id: int
    item: np.void  # STORED_ITEM
    scores: np.ndarray  # by the setup's classes
    novelty: float | None
    bin: Bin
    answer: str | None  # None where it was skipped
    grades: Grades | None


@dataclass(frozen=True)
class CheckedSample:
    """Each of `checked` stands for `items / len(checked)` pictured items."""

    is_accepted: bool
    items: int
    area_mm2: float
    checked: list[CheckedItem]
    later_items: int  # of `items`: sorted after these were drawn
    unused_answers: int
    pictures_left: int  # that can still be asked


def read_vocabularies(database: sqlite3.Connection, lot_id: int) -> dict[int, Vocabulary]:
    """By the setup's id, the oldest first."""
    setups = database.execute("SELECT * FROM setups WHERE lot = ? ORDER BY id", (lot_id,))
    return {setup["id"]: Vocabulary(setup) for setup in setups}


def read_checked(
    database: sqlite3.Connection, lot_id: int, product: str, vocabularies: dict[int, Vocabulary]
) -> list[CheckedSample]:
    """The product's accepted sample and that of its rejects, as far as it has them."""
    samples = database.execute("SELECT * FROM samples WHERE lot = ? AND product = ? ORDER BY id", (lot_id, product))
    return [_read_sample(database, sample, vocabularies) for sample in samples.fetchall()]


def checked_item(row: sqlite3.Row, vocabulary: Vocabulary) -> CheckedItem:
    """`row` is of `sampled_items`."""
    item, scores = np.frombuffer(row["item"], STORED_ITEM)[0], np.frombuffer(row["scores"], "<f4")
    landed = vocabulary.bins[item["grade"]] if item["outcome"] == Outcome.EJECTED else ACCEPT_BIN
    grades = None if row["answer"] is None else vocabulary.grades_of_picture(row["answer"], item, scores)
    return CheckedItem(row["name"], row["setup"], item, scores, row["novelty"], landed, row["answer"], grades)


def _read_sample(
    database: sqlite3.Connection, sample: sqlite3.Row, vocabularies: dict[int, Vocabulary]
) -> CheckedSample:
    asked = database.execute(
        "SELECT id, setup, draw, round, name, answer, item, scores, novelty FROM sampled_items "
        "WHERE sample = ? AND name IS NOT NULL ORDER BY draw, id",
        (sample["id"],),
    ).fetchall()
    answered = [row for row in asked if row["answer"] is not None]
    usable: list[sqlite3.Row] = []
    later_items = 0
    if answered:
        last_round = max(row["round"] for row in answered)
        asking = database.execute("SELECT * FROM rounds WHERE id = ?", (last_round,)).fetchone()
        usable, later_items = _usable(asked, asking), sample["items"] - asking["items"]
    below_cutoff = "SELECT count(*) FROM sampled_items WHERE sample = ? AND draw < ?"
    kept = database.execute(below_cutoff, (sample["id"], sample["cutoff"])).fetchone()[0]
    return CheckedSample(
        is_accepted=bool(sample["accepted"]),
        items=sample["items"],
        area_mm2=sample["area_mm2"],
        checked=[checked_item(row, vocabularies[row["setup"]]) for row in usable],
        later_items=later_items,
        unused_answers=len(answered) - sum(row["answer"] is not None for row in usable),
        pictures_left=kept - sum(row["draw"] < sample["cutoff"] for row in answered),
    )


def _usable(asked: list[sqlite3.Row], asking: sqlite3.Row) -> list[sqlite3.Row]:
    """The lowest draws of the lot as it was at that round, up to where the checker stopped. Skipped ones stay in."""
    drawn = [row for row in asked if row["id"] <= asking["last_sampled_item"] and row["draw"] < asking["below_draw"]]
    reached = max(
        (place for place, row in enumerate(drawn) if row["round"] == asking["id"] and row["answer"] is not None),
        default=0,
    )
    if sum(row["answer"] is None for row in drawn[:reached]) > _MAX_SKIPPED_SHARE * reached:
        reached = 0
    return drawn[:reached] + list(takewhile(lambda row: row["answer"] is not None, drawn[reached:]))
