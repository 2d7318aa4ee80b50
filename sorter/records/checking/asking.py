"""Putting a lot's sampled pictures before a person, and keeping the answers."""

import sqlite3
import time
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sorter.errors import SorterError
from sorter.records.batches import STORED_ITEM
from sorter.records.checking.answered import read_vocabularies
from sorter.records.database import amending, reading
from sorter.records.entries import storable
from sorter.records.lots import find_lot

PICTURES_FOLDER = "checking"  # within a data folder, for `sorter check --json`
USUAL_COUNT = 600
# Of 600 this leaves 525 accepted, just enough to show at most 1.5% though three defects are found.
ACCEPTED_SHARE = 7 / 8
ACCEPTED_SHARE_FOR_LOSS = 1 / 4

_LEAST_UNASKED = 20  # a shorter run of answered draws may be luck, in a file of what caught the eye
_OF_LOT = "sample IN (SELECT id FROM samples WHERE lot = ?)"


class AskedPicture(NamedTuple):
    """Nothing in it tells what the model thought, or where the item went."""

    name: str
    seen_at: float
    png: bytes
    sound: str
    choices: list[str]
    answer: str | None


class Answered(NamedTuple):
    kept: int
    not_asked: list[str]


def ask(folder: Path, lot_name: str, count: int, accepted_share: float = ACCEPTED_SHARE) -> list[AskedPicture]:
    """The lowest draws that have no answer, so the same again until they are answered."""
    with amending(folder) as database:
        lot = find_lot(database, lot_name)
        samples = database.execute("SELECT * FROM samples WHERE lot = ? ORDER BY id", (lot["id"],)).fetchall()
        if not any(sample["cutoff"] for sample in samples):
            why = "The disk cap has removed its pictures" if samples else "It has no sampled pictures"
            raise SorterError(f"Lot {lot['name']!r} cannot be checked on screen. {why}. Enter a bin sample instead.")
        queues = [_unanswered(database, sample, count) for sample in samples]
        chosen = _take_turns(queues, _shares(samples, accepted_share), count)
        for index, sample in enumerate(samples):
            _open_round(database, sample, [row for owner, row in chosen if owner == index])
    return _questions(folder, lot_name, [row["id"] for _, row in chosen])


def answered_questions(folder: Path, lot_name: str, skip: int, count: int) -> list[AskedPicture]:
    """For changing answers: the latest first."""
    with reading(folder) as database:
        rows = database.execute(
            f"{_asked('id')} AND answer IS NOT NULL AND png IS NOT NULL "
            "ORDER BY answered_at DESC, seen_at, id LIMIT ? OFFSET ?",
            (find_lot(database, lot_name)["id"], count, skip),
        ).fetchall()
    return _questions(folder, lot_name, [row["id"] for row in rows])


def keep_answers(folder: Path, lot_name: str, answers: Mapping[str, str], by: str) -> Answered:
    """All or none. An item that was not asked for was not drawn by chance, so its answer is left out."""
    with amending(folder) as database:
        lot = find_lot(database, lot_name)
        lot_id, now = lot["id"], time.time()
        if lot["replayed"]:
            _ask_for_answered(database, lot_id, answers.keys())
        vocabularies = read_vocabularies(database, lot_id)
        asked = {row["name"]: row for row in database.execute(_asked("id, name, setup"), (lot_id,))}
        for name in answers.keys() & asked.keys():
            try:
                answer = vocabularies[asked[name]["setup"]].understood(answers[name])
            except SorterError as error:
                raise SorterError(f"Item {name}: {error} No answer was kept.") from None
            database.execute(
                "UPDATE sampled_items SET answer = ?1, answered_at = coalesce(answered_at, ?2), answered_by = ?3 "
                "WHERE id = ?4 AND answer IS NOT ?1",
                (answer, now, storable(by), asked[name]["id"]),
            )
    not_asked = [name for name in answers if name not in asked]
    return Answered(len(answers) - len(not_asked), not_asked)


def _ask_for_answered(database: sqlite3.Connection, lot_id: int, names: Collection[str]) -> None:
    """Answers that cover the lowest draws are a random sample, also if they were given for another replay."""
    samples = database.execute("SELECT * FROM samples WHERE lot = ? ORDER BY id", (lot_id,)).fetchall()
    covered = []
    for sample in samples:
        queue = _unanswered(database, sample, len(names) + 1)
        rows = list(takewhile(lambda row: str(_item_id(row)) in names, queue))
        if sample["accepted"] and len(rows) < min(len(queue), _LEAST_UNASKED):
            return
        covered.append(rows)
    for sample, rows in zip(samples, covered, strict=True):
        if any(row["name"] is None for row in rows):
            _open_round(database, sample, rows)


def _unanswered(database: sqlite3.Connection, sample: sqlite3.Row, count: int) -> list[sqlite3.Row]:
    return database.execute(
        "SELECT id, name, item FROM sampled_items WHERE sample = ? AND draw < ? AND answer IS NULL "
        "ORDER BY draw, id LIMIT ?",
        (sample["id"], sample["cutoff"], count),
    ).fetchall()


def _item_id(row: sqlite3.Row) -> int:
    return int(np.frombuffer(row["item"], STORED_ITEM)["id"][0])


def _asked(columns: str) -> str:
    return f"SELECT {columns} FROM sampled_items WHERE {_OF_LOT} AND name IS NOT NULL"


def _shares(samples: Sequence[sqlite3.Row], accepted_share: float) -> list[float]:
    """Each product is judged by itself, so each gets as many."""
    return [accepted_share if sample["accepted"] else 1 - accepted_share for sample in samples]


def _take_turns(
    queues: Sequence[Sequence[sqlite3.Row]], shares: Sequence[float], count: int
) -> list[tuple[int, sqlite3.Row]]:
    """Each queue in its order and by its share. The turns are shuffled, or every eighth would be a reject."""
    turns = [
        ((place + 0.5) / shares[owner], owner, place) for owner, rows in enumerate(queues) for place in range(len(rows))
    ]
    taken = [(owner, place) for _, owner, place in sorted(turns)[:count]]
    random = np.random.default_rng([queues[owner][place]["id"] for owner, place in taken[:1]])
    owners = random.permutation([owner for owner, _ in taken]).tolist()
    rows = [iter(queue) for queue in queues]
    return [(owner, next(rows[owner])) for owner in owners]


def _open_round(database: sqlite3.Connection, sample: sqlite3.Row, rows: Sequence[sqlite3.Row]) -> None:
    if not rows:
        return
    round_id = database.execute(
        "INSERT INTO rounds (sample, items, last_sampled_item, below_draw) "
        "VALUES (?, ?, (SELECT max(id) FROM sampled_items), ?)",
        (sample["id"], sample["items"], sample["cutoff"]),
    ).lastrowid
    names = {name for (name,) in database.execute(_asked("name"), (sample["lot"],))}
    for row in rows:
        name = row["name"] or _new_name(_item_id(row), names)
        names.add(name)
        database.execute("UPDATE sampled_items SET round = ?, name = ? WHERE id = ?", (round_id, name, row["id"]))
    first_unasked = "SELECT draw FROM sampled_items WHERE sample = ? AND draw < ? AND round IS NULL ORDER BY draw"
    if found := database.execute(first_unasked, (sample["id"], sample["cutoff"])).fetchone():
        database.execute("UPDATE rounds SET below_draw = ? WHERE id = ?", (found["draw"], round_id))


def _new_name(item_id: int, taken: set[str]) -> str:
    """Ids begin again at each start of the line, so a lot may hold one twice."""
    name, copy = str(item_id), 1
    while name in taken:
        copy += 1
        name = f"{item_id}x{copy}"
    return name


def _questions(folder: Path, lot_name: str, ids: Sequence[int]) -> list[AskedPicture]:
    """Read apart from the asking, so that the daemon's writer is not kept waiting."""
    with reading(folder) as database:
        vocabularies = read_vocabularies(database, find_lot(database, lot_name)["id"])
        words = {setup: (each.sound, each.choices) for setup, each in vocabularies.items()}
        rows = [database.execute("SELECT * FROM sampled_items WHERE id = ?", (each,)).fetchone() for each in ids]
    return [AskedPicture(row["name"], row["seen_at"], row["png"], *words[row["setup"]], row["answer"]) for row in rows]
