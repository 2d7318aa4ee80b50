"""A lot as CSV: its report, and its items one by one."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from sorter.items import Outcome, Reason
from sorter.records.batches import STORED_ITEM
from sorter.records.database import reading
from sorter.records.figures import figures_of, interval_of
from sorter.records.lots import find_lot, local_time
from sorter.records.report import REPORT_VERSION, LotReport
from sorter.records.totals import Amount, ProductTotals
from sorter.spreadsheet import as_text, fixed

_ITEM_COLUMNS = (
    "id,seen_utc,x_mm,length_mm,width_mm,area_mm2,skin_damage,product,grade,confidence,outlet,outcome,reason"
)
_BATCHES_A_READ = 100
_STEM_LETTERS = 50  # of up to 4 bytes each, and a file name may have 255

Cell = str | int | float | None
Group = tuple[str, str, str, dict[str, Cell]]  # section, product, name, and values by measure


def file_stem(lot: str) -> str:
    """A name that differs between lots, and keeps their letters in any script."""
    plain = re.sub(r"[^\w-]+", "-", lot).strip("-")[:_STEM_LETTERS]
    digest = "" if plain == lot else "." + hashlib.sha256(lot.encode()).hexdigest()[:8]
    return f"lot-{plain}{digest}"


def report_csv(report: LotReport) -> str:
    """One figure a row. An empty value is not known."""
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(("section", "product", "name", "measure", "value"))
    for section, product, name, values in _groups(report):
        table.writerows(map(_cell, (section, product, name, measure, value)) for measure, value in values.items())
    return text.getvalue()


def _cell(value: Cell) -> Cell:
    if isinstance(value, float):
        return np.format_float_positional(value, 6, fractional=False, trim="-")
    return as_text(value) if isinstance(value, str) else value


def _stamp(at: float) -> str:
    return local_time(at).isoformat()


def _groups(report: LotReport) -> Iterator[Group]:
    lot = report.lot
    summary: dict[str, Cell] = {
        "report_version": REPORT_VERSION,
        "verdict": report.verdict,
        "state": lot.state,
        "started": _stamp(lot.started_at),
        "ended": _stamp(lot.ended_at) if lot.ended_at else None,
        "items": lot.items,
        "passed": lot.items - lot.ejected - lot.escaped,
        "ejected": lot.ejected,
        "escaped": lot.escaped,
        "unseen_items": lot.unseen,
        "fines": lot.fines,
        "fines_mm2": lot.fines_mm2,
        "fines_percent_by_area": report.fines_percent,
        "simulated": int(lot.simulated),
        "crashes": lot.crashes,
        "unrecorded_items": report.missing.items,
        "sorting_s": report.sorting_s,
        "items_per_s": report.items_per_s,
    }
    yield "lot", "", lot.name, summary
    for folder, line in report.lines.items():
        counts = {name: getattr(line.lot, name) for name in ("items", "ejected", "escaped")}
        yield "line", "", str(folder), {"verdict": line.verdict, **counts}
    for warning in report.warnings:
        yield "warning", "", lot.name, {"text": warning}
    for totals, checks in report.products:
        for check in checks:
            values = {key: value for key, value in check._asdict().items() if key not in ("what", "kind", "name")}
            yield "tolerance", totals.name, check.what, values
        yield from _estimate_groups(totals)
        yield from _product_groups(totals)
    if throughput := report.throughput:
        for step, counts in enumerate(throughput.items.tolist()):
            rates: dict[str, Cell] = {f"{each.label}_per_s": counts[each] / throughput.step_s for each in Outcome}
            yield "throughput", "", _stamp(throughput.from_at + step * throughput.step_s), rates
    for period in report.unsorted:
        yield "unsorted", "", _stamp(period.from_at), {"seconds": period.seconds, "cause": period.cause}
    for setup in report.in_force:
        yield "in_force", setup.product, _stamp(setup.since_at), dict(list(setup._asdict().items())[2:])
    for event in report.events:
        yield f"{event.kind}_event", "", _stamp(event.at), {event.what: event.detail}


def _estimate_groups(totals: ProductTotals) -> Iterator[Group]:
    evidence = totals.checked.evidence
    yield "rests_on", totals.name, "", {"accepted": evidence.rests_on(True), "rejected": evidence.rests_on(False)}
    for measure, name, estimates in figures_of(totals):
        for by, found in estimates.items():
            unit = "count" if by == "count" else "estimated_weight"
            interval = interval_of(found) or dict.fromkeys(("estimate", "low", "high"))
            yield measure, totals.name, name, {f"{key}_by_{unit}": value for key, value in interval.items()}


def _product_groups(totals: ProductTotals) -> Iterator[Group]:
    def figures(amount: Amount) -> dict[str, Cell]:
        outcomes = {outcome.label: amount.outcomes[outcome.label] for outcome in Outcome}
        return {
            "items": amount.items,
            "percent_by_count": totals.count_percent(amount),
            "percent_by_estimated_weight": totals.weight_percent(amount),
            "estimated_kg": totals.weight_kg(amount),
            "estimated_count_per_ounce": totals.count_per_ounce(amount),
            **outcomes,
        }

    for grade, amount in totals.grades.items():
        yield "grade", totals.name, grade, {"outlet": ", ".join(totals.outlets[grade]), **figures(amount)}
    yield "total", totals.name, "saleable", figures(totals.saleable)
    yield "total", totals.name, "all", figures(totals.total) | {"grams_per_mm2": totals.grams_per_mm2}
    for (outcome, reason), items in totals.reasons.items():
        yield "reason", totals.name, outcome, {reason: items}
    for size, (edges_mm, by_grade) in totals.sizes.items():
        bars = [f"{edges_mm[bar]:g} to {edges_mm[bar + 1]:g} mm" for bar in range(len(edges_mm) - 1)]
        for grade, counts in by_grade.items():
            yield size, totals.name, grade, {bar: n for bar, n in zip(bars, counts.tolist(), strict=True) if n}


def write_items(folder: Path, lot_name: str, file: TextIO) -> int:
    """Write the items whose rows are still kept, and give their number. No read is long, and none is large."""
    with reading(folder) as database:
        lot_id = find_lot(database, lot_name)["id"]
        setups = database.execute("SELECT id, product, grades FROM setups WHERE lot = ?", (lot_id,)).fetchall()
        of_lot = "setup IN (SELECT id FROM setups WHERE lot = ?)"
        first, last = database.execute(
            f"SELECT min(id), max(id) FROM item_batches WHERE {of_lot}", (lot_id,)
        ).fetchone()
    names = {
        setup["id"]: [
            (f"{_quoted(setup['product'])},{_quoted(grade)}", _quoted(outlet))
            for grade, outlet, _ in json.loads(setup["grades"])
        ]
        for setup in setups
    }
    file.write(_ITEM_COLUMNS + "\r\n")
    written = 0
    for start in range(first, last + 1, _BATCHES_A_READ) if first else ():
        with reading(folder) as database:
            batches = database.execute(
                f"SELECT setup, clock_at, rows FROM item_batches WHERE id BETWEEN ? AND ? AND +{of_lot} ORDER BY id",
                (start, min(start + _BATCHES_A_READ - 1, last), lot_id),
            ).fetchall()
        for setup, clock_at, rows in batches:
            lines = _item_lines(rows, clock_at, names[setup])
            file.write("".join(lines))
            written += len(lines)
    return written


def _quoted(name: str) -> str:
    text = io.StringIO()
    csv.writer(text).writerow([as_text(name)])
    return text.getvalue().removesuffix("\r\n")


def _item_lines(packed: bytes, clock_at: float, names: list[tuple[str, str]]) -> list[str]:
    rows = np.frombuffer(packed, STORED_ITEM)
    seen = np.datetime_as_string(((rows["seen_s"] + clock_at) * 1000).astype("datetime64[ms]"), timezone="UTC")
    outcomes, reasons = [each.label for each in Outcome], [each.label for each in Reason]
    columns = (
        map(str, rows["id"].tolist()),
        seen.tolist(),
        *(fixed(rows[name], 2) for name in ("x_mm", "length_mm", "width_mm")),
        fixed(rows["area_mm2"], 1),
        [f"{share:.3f}" if share >= 0 else "" for share in rows["skin_damage"].tolist()],
        [names[grade][0] for grade in rows["grade"].tolist()],
        fixed(rows["confidence"], 4),
        [names[grade][1] for grade in rows["grade"].tolist()],
        [outcomes[outcome] for outcome in rows["outcome"].tolist()],
        [reasons[reason] for reason in rows["reason"].tolist()],
    )
    return [",".join(cells) + "\r\n" for cells in zip(*columns, strict=True)]
