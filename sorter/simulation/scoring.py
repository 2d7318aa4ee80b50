"""Judges a run: where the air really sent each true item, and how that compares with what the sorter meant."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from sorter.config.line import Line
from sorter.config.product import Product
from sorter.grading.tradeoff import Tradeoff
from sorter.items import ACCEPT, Flags, Floats, Ints, Rows
from sorter.simulation.feed.truth import Truth

AIR_REACH_MM = 6.0  # from a nozzle to the centre of an item that it blows
MATCH_MM = 12.0  # an item reported further than this from every true one is an extra


class Valves(NamedTuple):
    """When valves were switched, one entry a pulse on one board channel. Air flows one lag later."""

    channel: Ints
    open_s: Floats
    close_s: Floats

    @classmethod
    def from_shots(cls, shots: Rows) -> "Valves":
        """What a perfect board would do with SHOT rows."""
        counts = shots["channels"].astype(np.intp)
        each = np.repeat(shots, counts)
        within = np.arange(len(each)) - np.repeat(counts.cumsum() - counts, counts)
        return cls(each["first_channel"] + within, each["open_s"], each["close_s"])


@dataclass(frozen=True)
class Score:
    """A share of nothing is NaN."""

    items: int  # true ones
    missed: int  # true items that were not reported
    extra: int  # reports of nothing, or of an item for the second time
    count_error: float  # missed and extra, over the true items
    meant_to_eject: int  # escaped ones and extras included
    hits: int  # those that landed in the bin that they were meant for
    hit_rate: float
    accepted_blown: float  # of the items that were meant to fall through
    defects_removed: float  # of the items that are not good, those kept out of saleable bins
    good_lost: float  # of the good items, those in no saleable bin, whatever the cause
    confusion: dict[str, dict[str, int]]  # true class, then bin
    landed: Ints  # for each true item, a bank's index or ACCEPT
    report: Ints  # for each true item, its row of the reported items, or -1

    def summary(self) -> dict[str, Any]:
        """The totals, ready for JSON."""
        totals = {field.name: getattr(self, field.name) for field in fields(self)}
        del totals["landed"], totals["report"]
        return {name: None if isinstance(total, float) and isnan(total) else total for name, total in totals.items()}


def score(
    truth: Truth,
    line: Line,
    valves: Valves,
    reported: Rows,
    *,
    good: Collection[str] = ("sound",),
    saleable: Collection[str] = ("accept",),
    origin_s: float = 0.0,
) -> Score:
    """`line` is the true machine. `reported` has ITEM's `x_mm`, `arrives_s` and `outlet`.

    `origin_s` is the feed's time zero on the clock of the valves and the reports.
    """
    landed = landing_bins(truth, line, valves, origin_s)
    report = match_reports(truth, line, reported, origin_s)
    found = report >= 0
    meant, reached = reported["outlet"][report[found]], landed[found]
    missed, extra = int((~found).sum()), len(reported) - int(found.sum())
    meant_to_eject, hits = int((reported["outlet"] != ACCEPT).sum()), int((meant == reached)[meant != ACCEPT].sum())

    bins = [*(bank.name for bank in line.ejectors), "accept"]  # so ACCEPT, which is -1, indexes its name
    counts = np.zeros((len(truth.labels), len(bins)), int)
    np.add.at(counts, (truth.items["label"], landed), 1)
    is_good = np.array([label in good for label in truth.labels], bool)[truth.items["label"]]
    is_sold = np.array([name in saleable for name in bins])[landed]
    lost, removed = Tradeoff.of(~is_sold, is_good)
    return Score(
        items=len(truth),
        missed=missed,
        extra=extra,
        count_error=(missed + extra) / len(truth) if len(truth) else nan,
        meant_to_eject=meant_to_eject,
        hits=hits,
        hit_rate=hits / meant_to_eject if meant_to_eject else nan,
        accepted_blown=_share(reached[meant == ACCEPT] != ACCEPT),
        defects_removed=nan if removed is None else removed,
        good_lost=nan if lost is None else lost,
        confusion={
            label: dict(zip(bins, row, strict=True)) for label, row in zip(truth.labels, counts.tolist(), strict=True)
        },
        landed=landed,
        report=report,
    )


def score_product(
    truth: Truth, line: Line, product: Product, valves: Valves, reported: Rows, origin_s: float = 0.0
) -> Score:
    """Good items are those of the product's saleable grades' classes, and saleable bins are those grades' outlets."""
    sold = [grade for grade in product.grades if grade.is_saleable]
    outlets = {grade.outlet.casefold() for grade in sold}
    saleable = ["accept", *(bank.name for bank in line.ejectors if bank.name.casefold() in outlets)]
    return score(truth, line, valves, reported, good=good_labels(product), saleable=saleable, origin_s=origin_s)


def good_labels(product: Product) -> set[str]:
    return {label for grade in product.grades if grade.is_saleable for label in grade.classes or [grade.name]}


def landing_bins(truth: Truth, line: Line, valves: Valves, origin_s: float = 0.0) -> Ints:
    """For each true item, the first bank that blows it, or ACCEPT."""
    landed = np.full(len(truth), ACCEPT, np.intp)
    for index, (bank, first_channel) in enumerate(zip(line.ejectors, line.first_channels, strict=True)):
        nozzle = np.asarray(valves.channel, np.intp) - first_channel
        nozzle = bank.nozzles - 1 - nozzle if bank.mirrored else nozzle
        own = (nozzle >= 0) & (nozzle < bank.nozzles)
        if not own.any() or not len(truth):
            continue
        x_mm, time_s = truth.passing(bank.distance_mm)
        starts_s = valves.open_s[own] - origin_s + bank.open_lag_ms / 1000
        ends_s = valves.close_s[own] - origin_s + bank.close_lag_ms / 1000
        # The nozzles' time lines are laid end to end, so that one search serves them all.
        span_s = 2 * max(np.abs(times).max() for times in (starts_s, ends_s, time_s)) + 1
        starts_s, ends_s = starts_s + nozzle[own] * span_s, ends_s + nozzle[own] * span_s
        order = np.argsort(starts_s)
        starts_s, air_until_s = starts_s[order], np.r_[-np.inf, np.maximum.accumulate(ends_s[order])]
        leftmost = np.ceil((x_mm - AIR_REACH_MM - bank.first_nozzle_mm) / bank.pitch_mm)
        for step in range(int(2 * AIR_REACH_MM / bank.pitch_mm) + 1):
            near = bank.first_nozzle_mm + (leftmost + step) * bank.pitch_mm <= x_mm + AIR_REACH_MM
            moments_s = time_s + (leftmost + step) * span_s
            blown = near & (air_until_s[np.searchsorted(starts_s, moments_s, side="right")] >= moments_s)
            landed[blown & (landed == ACCEPT)] = index
    return landed


def match_reports(truth: Truth, line: Line, reported: Rows, origin_s: float = 0.0) -> Ints:
    """For each true item, the row that reports it, or -1. One to one, nearest first, by place and time of arrival."""
    report = np.full(len(truth), -1, np.intp)
    if not len(truth) or not len(reported):
        return report
    banks = np.maximum(reported["outlet"], 0)  # what passes is timed to the first bank
    gaps_mm, nearest = np.full((len(reported), 2), np.inf), np.zeros((len(reported), 2), np.intp)
    for index in np.unique(banks):
        distance_mm = line.ejectors[index].distance_mm
        x_mm, time_s = truth.passing(distance_mm)
        speed_mm_s = 1 / np.median(truth.passing(distance_mm + 1)[1] - time_s)
        said = np.c_[reported["x_mm"], (reported["arrives_s"] - origin_s) * speed_mm_s]
        own = (banks == index) & np.isfinite(said).all(axis=1)
        tree = KDTree(np.c_[x_mm, time_s * speed_mm_s], balanced_tree=False, compact_nodes=False)
        gaps_mm[own], nearest[own] = tree.query(said[own], k=2, distance_upper_bound=MATCH_MM)

    links = np.flatnonzero(np.isfinite(gaps_mm))
    links = links[np.argsort(gaps_mm.ravel()[links], kind="stable")]
    rows, items = links // 2, nearest.ravel()[links]
    used = np.zeros(len(reported), bool)
    while len(rows):
        mutual = _is_first(rows) & _is_first(items)
        report[items[mutual]], used[rows[mutual]] = rows[mutual], True
        free = ~used[rows] & (report[items] < 0)
        rows, items = rows[free], items[free]
    return report


def _is_first(values: Ints) -> Flags:
    places = np.arange(len(values))
    first = np.full(values.max() + 1, len(values))
    np.minimum.at(first, values, places)
    return np.asarray(first[values] == places)


def _share(flags: Flags) -> float:
    return float(flags.mean()) if len(flags) else nan
