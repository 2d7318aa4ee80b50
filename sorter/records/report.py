"""A lot's report. It reads totals and never single items, so a large lot takes no longer than a small one."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sorter.config.product import Product
from sorter.items import Ints, Outcome
from sorter.records.batches import SLOT_S
from sorter.records.database import reading
from sorter.records.entries import INTERRUPTION, lot_key
from sorter.records.lock import Missing, noted_missing, writer_is_alive
from sorter.records.lots import Event, LotEntry, entry_of, find_lot, read_events
from sorter.records.totals import ProductTotals, read_totals
from sorter.records.verdict import ToleranceCheck, Verdict, check_product, verdict_of

MAX_EVENTS = 100_000
_MAX_STEPS = 300
_STEPS_S = (SLOT_S, 10, 30, 60, 120, 300, 600, 1800, 3600)


class InForce(NamedTuple):
    since_at: float
    product: str
    model: str | None
    model_sha256: str | None
    line: str
    calibration: str | None
    items: int


class Unsorted(NamedTuple):
    from_at: float
    seconds: float | None  # not known after a crash
    cause: str


class Throughput(NamedTuple):
    from_at: int
    step_s: int
    items: Ints  # steps x outcomes


class Picture(NamedTuple):
    grade: str
    item_id: int
    confidence: float | None
    outcome: str
    png: bytes


@dataclass(frozen=True)
class LotReport:
    lot: LotEntry
    products: list[tuple[ProductTotals, list[ToleranceCheck]]]
    in_force: list[InForce]
    sorting_s: float
    unsorted: list[Unsorted]
    throughput: Throughput | None
    events: list[Event]  # oldest first
    rejects: list[Picture]
    missing: Missing
    pruned_items: int
    pruned_pictures: int
    judged_by: str | None  # a product given in place of the recorded one

    @property
    def verdict(self) -> Verdict:
        return verdict_of((checks for _, checks in self.products), not any(self.missing))

    @property
    def items_per_s(self) -> float | None:
        return self.lot.items / self.sorting_s if self.sorting_s else None

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before relying on the figures."""
        return list(self._warnings())

    def _warnings(self) -> Iterator[str]:
        if self.lot.ended_at is None:
            yield "The lot is still open, so these are its figures so far."
        if any(self.missing):
            items, events = self.missing
            yield f"{items:,} items and {events:,} events could not be written to disk, and are in no figure here."
        if dry := sum(totals.reasons["escaped", "dry-run"] for totals, _ in self.products):
            yield f"{dry:,} items were not ejected because the line ran dry: it graded, and did not sort."
        if self.lot.escaped > dry:
            yield f"{self.lot.escaped - dry:,} items escaped: they should have been ejected, and may be in the product."
        if seconds := [period.seconds for period in self.unsorted if period.seconds is not None]:
            yield f"Product went through unsorted for {sum(seconds):,.1f} s."
        if len(seconds) < len(self.unsorted):
            yield "sorter was cut off while sorting. What was on the belt went through unsorted and uncounted."
        if len(self.products) > 1:
            yield "Several products were sorted in this lot. Each is judged by its own tolerances."
        if self.judged_by:
            yield f"The tolerances are those of {self.judged_by}, given with this report, and not the recorded ones."
        if self.pruned_items:
            yield f"The disk cap removed {self.pruned_items:,} items' own rows. The figures still count them."
        if self.pruned_pictures:
            yield f"The disk cap removed {self.pruned_pictures:,} pictures."
        if len(self.events) == MAX_EVENTS:
            yield f"Only the last {MAX_EVENTS:,} alarms and changes are listed."


def lot_report(folder: Path, name: str | None = None, judge: Product | None = None) -> LotReport:
    """The named lot, or the newest. `judge` gives tolerances and a weight in place of the recorded ones."""
    alive, noted = writer_is_alive(folder), noted_missing(folder)
    with reading(folder) as database:
        lot = find_lot(database, name)
        entry = entry_of(database, lot, alive)
        setups = database.execute(
            "SELECT *, (SELECT sum(items) FROM counts WHERE setup = id) AS items FROM setups WHERE lot = ? ORDER BY id",
            (lot["id"],),
        ).fetchall()
        sorting_s, unsorted = _read_periods(database, lot["id"], entry.state == "interrupted")
        lengths_s = [period.seconds for period in unsorted if period.seconds is not None]
        products = [
            read_totals(database, [setup for setup in setups if setup["product"] == product], judge)
            for product in dict.fromkeys(setup["product"] for setup in setups)
        ]
        missing = Missing(lot["lost_items"], lot["lost_events"])
        for noted_lot, unwritten in noted.items():
            missing = missing.plus(*unwritten) if lot_key(noted_lot) == lot["key"] else missing
        return LotReport(
            lot=entry,
            products=[(each, check_product(each, sum(lengths_s), len(unsorted) - len(lengths_s))) for each in products],
            in_force=[
                InForce(*(setup[key] for key in InForce._fields))._replace(
                    since_at=max(setup["since_at"], entry.started_at)
                )
                for setup in setups
            ],
            sorting_s=sorting_s,
            unsorted=unsorted,
            throughput=_read_throughput(database, lot["id"]),
            events=read_events(database, lot["id"], MAX_EVENTS)[::-1],
            rejects=_read_pictures(database, lot["id"], products),
            missing=missing,
            pruned_items=lot["pruned_items"],
            pruned_pictures=lot["pruned_pictures"],
            judged_by=judge.name if judge else None,
        )


def _read_periods(database: sqlite3.Connection, lot_id: int, is_interrupted: bool) -> tuple[float, list[Unsorted]]:
    sorting_s, unsorted = 0.0, []
    for period in database.execute("SELECT * FROM periods WHERE lot = ? ORDER BY from_at", (lot_id,)):
        if period["kind"] != "sorting":
            unsorted.append(Unsorted(period["from_at"], period["seconds"], period["cause"]))
            continue
        sorting_s += period["seconds"]
        if period["ongoing"] and is_interrupted:  # the next writer will store this
            unsorted.append(Unsorted(period["from_at"] + period["seconds"], None, INTERRUPTION))
    return sorting_s, unsorted


def _read_throughput(database: sqlite3.Connection, lot_id: int) -> Throughput | None:
    first_at, last_at = database.execute(
        "SELECT min(from_at), max(from_at) FROM throughput WHERE lot = ?", (lot_id,)
    ).fetchone()
    if first_at is None:
        return None
    shortest_s = (last_at - first_at) / _MAX_STEPS
    step_s = next((step for step in _STEPS_S if step > shortest_s), 3600 * (int(shortest_s) // 3600 + 1))
    first_at -= first_at % step_s
    items = np.zeros(((last_at - first_at) // step_s + 1, len(Outcome)), np.intp)
    for step, outcome, count in database.execute(
        "SELECT (from_at - ?) / ?, outcome, sum(items) FROM throughput WHERE lot = ? GROUP BY 1, 2",
        (first_at, step_s, lot_id),
    ):
        items[step, outcome] = count
    return Throughput(first_at, step_s, items)


def _read_pictures(database: sqlite3.Connection, lot_id: int, products: list[ProductTotals]) -> list[Picture]:
    select = f"SELECT {', '.join(Picture._fields)} FROM pictures WHERE lot = ? AND grade = ? ORDER BY draw"
    grades = dict.fromkeys(grade for each in products for grade in each.grades if grade in each.unsaleable_grades)
    return [Picture(*row) for grade in grades for row in database.execute(select, (lot_id, grade))]
