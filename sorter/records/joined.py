"""The report of one lot that several lines have sorted, each into a data folder of its own."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from sorter.config.product import Product
from sorter.errors import SorterError
from sorter.items import Outcome
from sorter.records.joined_totals import join_totals
from sorter.records.lock import Missing
from sorter.records.lots import LotEntry, State
from sorter.records.report import MAX_EVENTS, MAX_STEPS, LotReport, Picture, Throughput, judged, lot_report
from sorter.records.totals import ProductTotals

_COUNTS = ("items", "ejected", "escaped", "unseen", "unrecorded", "unsorted_s", "crashes", "fines", "fines_mm2")
_LEAST_FINISHED_FIRST: tuple[State, ...] = ("interrupted", "open", "closed")


def joined_report(folders: Sequence[Path], name: str | None = None, judge: Product | None = None) -> LotReport:
    """The named lot, or the first folder's newest. Every folder must have it."""
    lines = _read_lines(folders, name, judge)
    reports = list(lines.values())
    entry = _join_entries([report.lot for report in reports])
    unsorted = sorted((period for report in reports for period in report.unsorted), key=lambda each: each.from_at)
    events = [
        event._replace(detail=f"{folder}: {event.detail}")
        for folder, report in lines.items()
        for event in report.events
    ]
    return replace(
        reports[0],
        lot=entry,
        products=judged(_join_products(reports), unsorted, entry.unseen),
        in_force=sorted((setup for report in reports for setup in report.in_force), key=lambda each: each.since_at),
        sorting_s=sum(report.sorting_s for report in reports),
        unsorted=unsorted,
        throughput=_join_throughputs([report.throughput for report in reports if report.throughput]),
        events=sorted(events, key=lambda event: event.at)[-MAX_EVENTS:],
        rejects=list(_join_rejects(reports)),
        missing=Missing(*map(sum, zip(*(report.missing for report in reports), strict=True))),
        pruned_items=sum(report.pruned_items for report in reports),
        pruned_pictures=sum(report.pruned_pictures for report in reports),
        pruned_details=any(report.pruned_details for report in reports),
        lines=lines,
    )


def _read_lines(folders: Sequence[Path], name: str | None, judge: Product | None) -> Mapping[Path, LotReport]:
    lines: dict[Path, LotReport] = {}
    for folder in folders:
        try:
            report = lot_report(folder, name, judge)
        except SorterError as error:
            raise SorterError(f"{folder}: {error}") from None
        name = report.lot.name
        for other, earlier in lines.items():
            if _origin(earlier) == _origin(report):  # counted twice, its sample would seem twice as large
                raise SorterError(f"{other} and {folder} hold the same line's records of {name!r}. Give only one.")
        lines[folder] = report
    return lines


def _origin(report: LotReport) -> tuple[float, list[str]]:
    """What a copy of a line's records has in common with them, however old it is."""
    return report.lot.started_at, [setup.line for setup in report.in_force[:1]]


def _join_entries(entries: Sequence[LotEntry]) -> LotEntry:
    ends_at = [entry.ended_at for entry in entries if entry.ended_at is not None]
    sums: dict[str, Any] = {count: sum(getattr(entry, count) for entry in entries) for count in _COUNTS}
    return entries[0]._replace(
        started_at=min(entry.started_at for entry in entries),
        ended_at=max(ends_at) if len(ends_at) == len(entries) else None,
        state=min((entry.state for entry in entries), key=_LEAST_FINISHED_FIRST.index),
        simulated=any(entry.simulated for entry in entries),
        **sums,
    )


def _join_products(reports: Sequence[LotReport]) -> list[ProductTotals]:
    shares: dict[str, list[ProductTotals]] = defaultdict(list)
    for report in reports:
        for totals, _ in report.products:
            shares[totals.name].append(totals)
    return [join_totals(own) for own in shares.values()]


def _join_throughputs(lines: Sequence[Throughput]) -> Throughput | None:
    """On steps that hold a whole number of every line's."""
    if not lines:
        return None
    starts_at = np.concatenate([line.from_at + line.step_s * np.arange(len(line.items)) for line in lines])
    step_s = math.lcm(*(line.step_s for line in lines))
    step_s *= int(np.ptp(starts_at)) // (step_s * MAX_STEPS) + 1
    steps = starts_at // step_s
    items = np.zeros((np.ptp(steps) + 1, len(Outcome)), np.intp)
    np.add.at(items, steps - steps.min(), np.concatenate([line.items for line in lines]))
    return Throughput(int(steps.min()) * step_s, step_s, items)


def _join_rejects(reports: Sequence[LotReport]) -> Iterator[Picture]:
    """By grade, and from each line in turn, since a page may show only the first."""
    in_turn = list(filter(None, chain.from_iterable(zip_longest(*(report.rejects for report in reports)))))
    for grade in dict.fromkeys(picture.grade for picture in in_turn):
        yield from (picture for picture in in_turn if picture.grade == grade)
