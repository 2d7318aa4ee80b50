"""Entering what a person found in a scoop from a bin."""

import json
import math
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from sorter.errors import SorterError
from sorter.records.checking.answered import read_vocabularies
from sorter.records.checking.weighing import read_contents
from sorter.records.database import amending, reading
from sorter.records.entries import storable
from sorter.records.lots import find_lot

_MAX_AMOUNT = 1e7


class BinSample(NamedTuple):
    bin: str
    unit: Literal["grams", "counts"]
    amounts: Sequence[tuple[str, float]]  # by the names as typed
    items: int | None = None  # in a sample that was weighed, if they were counted too


class Bins(NamedTuple):
    """What a form for a bin sample offers, and what has been entered."""

    sampled_items: dict[str, int]  # for each bin that anything went into
    classes: list[str]  # the sound one first


def read_bins(folder: Path, lot_name: str) -> Bins:
    with reading(folder) as database:
        lot_id = find_lot(database, lot_name)["id"]
        if not (setups := _last_products_setups(database, lot_id)):
            return Bins({}, [])
        vocabularies = read_vocabularies(database, lot_id)
        by_bin = "SELECT bin, round(total(items)) FROM bin_samples WHERE lot = ? GROUP BY bin"
        sampled = {name: int(items) for name, items in database.execute(by_bin, (lot_id,))}
        names = sorted(each.name for each in read_contents(database, setups, vocabularies))
    vocabulary = vocabularies[setups[-1]["id"]]
    return Bins({name: sampled.get(name, 0) for name in names}, [vocabulary.sound, *vocabulary.choices])


def add_bin_sample(folder: Path, lot_name: str, sample: BinSample, by: str) -> float:
    """It is put down to the lot's last product. Gives the number of items that it is taken to hold."""
    with amending(folder) as database:
        lot_id = find_lot(database, lot_name)["id"]
        setups = _last_products_setups(database, lot_id)
        vocabularies = read_vocabularies(database, lot_id)
        contents = {each.name: content for each, content in read_contents(database, setups, vocabularies).items()}
        if (name := sample.bin.strip().casefold()) not in contents:
            filled = ", ".join(sorted(contents)) or "none"
            raise SorterError(f"Nothing of this lot went into a bin {sample.bin!r:.60}. Its bins: {filled}.")
        amounts: dict[str, float] = {}
        for typed, amount in sample.amounts:
            grade = vocabularies[setups[-1]["id"]].understood(typed)
            if grade in amounts:
                raise SorterError(f"{grade} is given twice. Give it once.")
            amounts[grade] = _checked_amount(grade, amount, sample.unit)
        each_mm2 = contents[name].area_mm2 / contents[name].items
        grams_per_mm2 = json.loads(setups[-1]["product_settings"])["grams_per_mm2"]
        items = _items_in(sample, amounts, grams_per_mm2 and grams_per_mm2 * each_mm2)
        where = (lot_id, setups[-1]["product"], name, contents[name].items)
        database.execute(
            "INSERT INTO bin_samples (lot, product, bin, bin_items, at, entered_by, unit, amounts, items) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*where, time.time(), storable(by), sample.unit, json.dumps(amounts), items),
        )
    return items


def remove_bin_samples(folder: Path, lot_name: str, bin_name: str) -> int:
    with amending(folder) as database:
        lot_id = find_lot(database, lot_name)["id"]
        name = storable(bin_name.strip().casefold())
        return database.execute("DELETE FROM bin_samples WHERE lot = ? AND bin = ?", (lot_id, name)).rowcount


def _last_products_setups(database: sqlite3.Connection, lot_id: int) -> list[sqlite3.Row]:
    setups = database.execute("SELECT * FROM setups WHERE lot = ? ORDER BY id", (lot_id,)).fetchall()
    return [setup for setup in setups if setup["product"] == setups[-1]["product"]]


def _checked_amount(grade: str, amount: float, unit: str) -> float:
    if not 0 <= amount <= _MAX_AMOUNT or (unit == "counts" and amount != math.floor(amount)):
        kind = "a whole number" if unit == "counts" else "a number of grams"
        raise SorterError(f"{grade} is {amount:g}. Give {kind}, from 0 to {_MAX_AMOUNT:,.0f}.")
    return amount


def _items_in(sample: BinSample, amounts: dict[str, float], grams_each: float | None) -> float:
    """The interval's width hangs on this."""
    total = sum(amounts.values())
    if not total:
        raise SorterError("The sample is empty. Give the amount of each grade in it, the sound part too.")
    if sample.unit == "counts":
        return total
    if sample.items:
        return sample.items
    if not grams_each:
        raise SorterError(
            "The product has no `grams_per_mm2`, so grams do not tell how many items were looked at. "
            "Give that number too (--items), or give counts."
        )
    return max(total / grams_each, 1)
