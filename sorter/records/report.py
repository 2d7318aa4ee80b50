"""A lot's report. It reads totals and never single items, so a large lot takes no longer than a small one."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sorter.config.product import FOREIGN, UNGRADED, Product
from sorter.grading.unknown_product import unknown_product_advice
from sorter.items import Ints, Outcome
from sorter.records.batches import SLOT_S, STORED_ITEM
from sorter.records.checking.asking import ACCEPTED_SHARE, ACCEPTED_SHARE_FOR_LOSS, USUAL_COUNT
from sorter.records.checking.evidence import LotEvidence, Unit
from sorter.records.checking.vocabulary import Vocabulary
from sorter.records.checking.weighing import read_evidence
from sorter.records.database import reading
from sorter.records.entries import DRY_RUN, TEACHING
from sorter.records.lock import Missing, writer_state
from sorter.records.lots import Event, LotEntry, entry_of, find_lot, missing_of, read_events
from sorter.records.periods import Unsorted, read_periods
from sorter.records.totals import Amount, ProductTotals, read_totals
from sorter.records.verdict import ToleranceCheck, Verdict, check_product, verdict_of

REPORT_VERSION = 1
MAX_EVENTS = 100_000
_SAMPLED_PICTURES_A_GRADE = 24
MAX_STEPS = 300
_STEPS_S = (SLOT_S, 10, 30, 60, 120, 300, 600, 1800, 3600)


class InForce(NamedTuple):
    since_at: float
    product: str
    model: str | None
    model_sha256: str | None
    line: str
    calibration: str | None
    items: int
    sensitivities: str  # those that are not 1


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
    lines: Mapping[Path, "LotReport"] = field(default_factory=dict)  # by data folder, where several are joined

    @property
    def verdict(self) -> Verdict:
        return verdict_of((checks for _, checks in self.products), not any(self.missing))

    @property
    def evidence(self) -> LotEvidence:
        return LotEvidence.of_all(totals.checked.evidence for totals, _ in self.products)

    @property
    def by(self) -> Unit:
        """What the whole lot's figures are shares of."""
        return "weight" if {totals.tolerances.by for totals, _ in self.products} == {"weight"} else "count"

    @property
    def more_to_check(self) -> int | None:
        """About how many items would settle every limit that checking can settle."""
        wanted = [max((check.more_to_check or 0 for check in checks), default=0) for _, checks in self.products]
        return max(wanted, default=0) * len(wanted) or None  # each product gets as many

    @property
    def accepted_share(self) -> float:
        """Of the next pictures to check. More are rejects once only the loss is open."""
        checks = [check for _, checks in self.products for check in checks if check.kind != "counted"]
        is_past_first_check = self.evidence.checked("pictures", True) >= USUAL_COUNT * ACCEPTED_SHARE
        kinds = {check.kind for check in checks if check.result == "undecided" or not is_past_first_check}
        return ACCEPTED_SHARE_FOR_LOSS if kinds == {"loss"} else ACCEPTED_SHARE

    @property
    def items_per_s(self) -> float | None:
        return self.lot.items / self.sorting_s if self.sorting_s else None

    @property
    def fines_percent(self) -> float | None:
        """Of the area of all that was fed."""
        fed_mm2 = self.lot.fines_mm2 + sum(totals.total.area_mm2 for totals, _ in self.products)
        return 100 * self.lot.fines_mm2 / fed_mm2 if fed_mm2 else None

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before relying on the figures."""
        return list(self._warnings())

    def _warnings(self) -> Iterator[str]:
        if self.lot.simulated:
            yield "This lot was simulated. Its figures say nothing about real product."
        for folder, line in self.lines.items():
            if line.verdict == "fail":
                yield f"By itself, the product from {folder} fails. This report is of all lines' product, mixed."
            if line.lot.items and not line.evidence.is_checked:
                yield f"The product from {folder} has not been checked, and no other line's sample speaks for it."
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
        for totals, _ in self.products:
            foreign, ungraded = (totals.grades.get(name, Amount()).items for name in (FOREIGN, UNGRADED))
            if advice := unknown_product_advice(totals.name, foreign, totals.total.items - ungraded):
                yield advice
            yield from _evidence_warnings(totals)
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
        products = list(_read_products(database, entry, setups, judge))
        return LotReport(
            lot=entry,
            products=judged(products, unsorted, entry.unseen),
            in_force=[_in_force(setup, entry.started_at) for setup in setups],
            sorting_s=sorting_s,
            unsorted=unsorted,
            throughput=_read_throughput(database, lot["id"]),
            events=read_events(database, lot["id"], MAX_EVENTS)[::-1],
            rejects=_read_pictures(database, lot, products),
            missing=missing_of(lot, writer),
            pruned_items=lot["pruned_items"],
            pruned_pictures=lot["pruned_pictures"],
            pruned_details=bool(lot["pruned_details"]),
            judged_by=judge.name if judge else None,
        )


def judged(
    products: list[ProductTotals], unsorted: list[Unsorted], unseen: int
) -> list[tuple[ProductTotals, list[ToleranceCheck]]]:
    lengths_s = [period.seconds for period in unsorted if period.seconds is not None]
    interruptions = len(unsorted) - len(lengths_s)
    return [(each, check_product(each, sum(lengths_s), interruptions, unseen)) for each in products]


def _evidence_warnings(totals: ProductTotals) -> Iterator[str]:
    checked = totals.checked
    if totals.is_opinion and not checked.evidence.is_checked:
        yield (
            f"{totals.name} has not been checked in this lot: its loss is not known, and its grades are only the "
            "sorter's opinion. Run `sorter check`."
        )
    for where, what, bin_percent, pictures_percent in checked.disagreements:
        yield (
            f"The bin sample and the pictures disagree: {what} in the bin `{where}` came to {bin_percent:.2f}% in the "
            f"sample and {pictures_percent:.2f}% in the pictures. The bin sample prevails, since only it sees the air "
            "and the hidden side."
        )
    if checked.later_items:
        yield f"{checked.later_items:,} items came after the check, which says nothing of them. Check again."
    if checked.skipped:
        yield f"{checked.skipped:,} pictures were skipped. The intervals let them be anything: answer them."
    if checked.unused_answers:
        yield f"{checked.unused_answers:,} answers are not used, since pictures that were drawn before them have none."


def _read_products(
    database: sqlite3.Connection, lot: LotEntry, setups: list[sqlite3.Row], judge: Product | None
) -> Iterator[ProductTotals]:
    vocabularies = {setup["id"]: Vocabulary(setup) for setup in setups}
    for product in dict.fromkeys(setup["product"] for setup in setups):
        own = [setup for setup in setups if setup["product"] == product]
        unseen = round(lot.unseen * sum(setup["items"] or 0 for setup in own) / max(lot.items, 1))
        yield read_totals(database, own, judge, read_evidence(database, own, vocabularies, unseen))


def _in_force(setup: sqlite3.Row, lot_started_at: float) -> InForce:
    grades = json.loads(setup["product_settings"])["grades"]
    changed = (f"{grade['name']} {grade['sensitivity']:g}" for grade in grades if grade["sensitivity"] != 1)
    stored = (setup[key] for key in InForce._fields[1:-1])
    return InForce._make((max(setup["since_at"], lot_started_at), *stored, ", ".join(dict.fromkeys(changed))))


def _read_throughput(database: sqlite3.Connection, lot_id: int) -> Throughput | None:
    first_at, last_at = database.execute(
        "SELECT min(from_at), max(from_at) FROM throughput WHERE lot = ?", (lot_id,)
    ).fetchone()
    if first_at is None:
        return None
    shortest_s = (last_at - first_at) / MAX_STEPS
    step_s = next((step for step in _STEPS_S if step > shortest_s), 3600 * (int(shortest_s) // 3600 + 1))
    first_at -= first_at % step_s
    items = np.zeros(((last_at - first_at) // step_s + 1, len(Outcome)), np.intp)
    for step, outcome, count in database.execute(
        "SELECT (from_at - ?) / ?, outcome, sum(items) FROM throughput WHERE lot = ? GROUP BY 1, 2",
        (first_at, step_s, lot_id),
    ):
        items[step, outcome] = count
    return Throughput(first_at, step_s, items)


def _read_pictures(database: sqlite3.Connection, lot: sqlite3.Row, products: list[ProductTotals]) -> list[Picture]:
    grades = dict.fromkeys(grade for each in products for grade in each.grades if grade in each.unsaleable_grades)
    if lot["replayed"]:
        sampled = list(_sampled_rejects(database, lot["id"]))
        by_grade = ([picture for picture in sampled if picture.grade == grade] for grade in grades)
        return [picture for pictures in by_grade for picture in pictures[:_SAMPLED_PICTURES_A_GRADE]]
    select = f"SELECT {', '.join(Picture._fields)} FROM pictures WHERE lot = ? AND grade = ? ORDER BY draw"
    return [Picture(*row) for grade in grades for row in database.execute(select, (lot["id"], grade))]


def _sampled_rejects(database: sqlite3.Connection, lot_id: int) -> Iterator[Picture]:
    """A replay keeps no pictures but its sample."""
    for grades, packed, png in database.execute(
        "SELECT grades, item, png FROM sampled_items JOIN setups ON setups.id = setup WHERE png IS NOT NULL "
        "AND sample IN (SELECT id FROM samples WHERE lot = ? AND NOT accepted) ORDER BY draw",
        (lot_id,),
    ):
        item = np.frombuffer(packed, STORED_ITEM)[0]
        yield Picture(json.loads(grades)[item["grade"]][0], int(item["id"]), float(item["confidence"]), "ejected", png)
