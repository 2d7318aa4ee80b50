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
from sorter.records.entries import DRY_RUN, TEACHING
from sorter.records.lock import Missing, writer_state
from sorter.records.lots import Event, LotEntry, entry_of, find_lot, missing_of, read_events
from sorter.records.periods import Unsorted, read_periods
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
    pruned_details: bool  # sizes, throughput and events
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
        if self.lot.simulated:
            yield "This lot was simulated. Its figures say nothing about real product."
        if self.lot.ended_at is None:
            yield "The lot is still open, so these are its figures so far."
        if any(self.missing):
            items, events = self.missing
            yield f"{items:,} items and {events:,} events could not be written to disk, and are in no figure here."
        if dry := sum(totals.reasons["escaped", "dry-run"] for totals, _ in self.products):
            yield f"{dry:,} items were not ejected because the line ran dry: it graded, and did not sort."
        if self.lot.escaped > dry:
            yield f"{self.lot.escaped - dry:,} items escaped: they should have been ejected, and may be in the product."
        if self.lot.unseen:
            yield f"About {self.lot.unseen:,} items went by unseen while frames were missing, and were not sorted."
        if seconds := [period.seconds for period in self.unsorted if period.seconds is not None]:
            yield f"Product went through unsorted for {sum(seconds):,.1f} s."
        for cause, words in ((DRY_RUN, "dry runs"), (TEACHING, "teaching")):
            if cause_s := sum(period.seconds or 0 for period in self.unsorted if period.cause == cause):
                yield f"Of that time, {cause_s:,.1f} s went to {words}."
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
        if self.pruned_details:
            yield "The disk cap removed this lot's sizes, throughput, alarms and changes. Its totals are whole."
        if len(self.events) == MAX_EVENTS:
            yield f"Only the last {MAX_EVENTS:,} alarms and changes are listed."


def lot_report(folder: Path, name: str | None = None, judge: Product | None = None) -> LotReport:
    """The named lot, or the newest. `judge` gives tolerances and a weight in place of the recorded ones."""
    writer = writer_state(folder)
    with reading(folder) as database:
        lot = find_lot(database, name)
        entry = entry_of(database, lot, writer)
        setups = database.execute(
            "SELECT *, (SELECT sum(items) FROM counts WHERE setup = id) AS items FROM setups WHERE lot = ? ORDER BY id",
            (lot["id"],),
        ).fetchall()
        sorting_s, unsorted = read_periods(database, lot, writer)
        lengths_s = [period.seconds for period in unsorted if period.seconds is not None]
        products = [
            read_totals(database, [setup for setup in setups if setup["product"] == product], judge)
            for product in dict.fromkeys(setup["product"] for setup in setups)
        ]
        interruptions = len(unsorted) - len(lengths_s)
        return LotReport(
            lot=entry,
            products=[(each, check_product(each, sum(lengths_s), interruptions, entry.unseen)) for each in products],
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
            missing=missing_of(lot, writer),
            pruned_items=lot["pruned_items"],
            pruned_pictures=lot["pruned_pictures"],
            pruned_details=bool(lot["pruned_details"]),
            judged_by=judge.name if judge else None,
        )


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
