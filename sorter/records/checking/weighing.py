"""Dividing a product's items into parts, and choosing for each between the pictures and a bin sample."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sorter.records.checking.answered import CheckedItem, CheckedSample, read_checked
from sorter.records.checking.bins import ACCEPT_BIN, Bin
from sorter.records.checking.bounds import Weights, differ
from sorter.records.checking.evidence import LotEvidence, LotPart
from sorter.records.checking.vocabulary import Grades, Vocabulary


class Content(NamedTuple):
    items: float = 0
    area_mm2: float = 0

    def plus(self, items: float, area_mm2: float) -> "Content":
        return Content(self.items + items, self.area_mm2 + area_mm2)


class Disagreement(NamedTuple):
    bin: str
    what: str  # a grade, or `defects`
    bin_percent: float
    pictures_percent: float


@dataclass(frozen=True)
class ProductEvidence:
    evidence: LotEvidence
    by_bins: LotEvidence  # with every bin sample in use, however small
    disagreements: list[Disagreement]
    samples: list[CheckedSample]
    items_after_scoops: int

    @property
    def later_items(self) -> int:
        """Sorted after the pictures and bin samples that are in use were taken."""
        in_use = [each for each in self.samples if self.evidence.checked("pictures", each.is_accepted)]
        return self.items_after_scoops + sum(each.later_items for each in in_use)

    @property
    def skipped(self) -> int:
        return sum(item.answer is None for sample in self.samples for item in sample.checked)

    @property
    def answered(self) -> int:
        return sum(len(sample.checked) for sample in self.samples) - self.skipped + self.unused_answers

    @property
    def unused_answers(self) -> int:
        return sum(sample.unused_answers for sample in self.samples)

    @property
    def pictures_left(self) -> int:
        return sum(sample.pictures_left for sample in self.samples)


def read_contents(
    database: sqlite3.Connection, setups: Sequence[sqlite3.Row], vocabularies: dict[int, Vocabulary]
) -> dict[Bin, Content]:
    """What the machine meant to put into each bin."""
    contents: dict[Bin, Content] = {}
    for setup in setups:
        vocabulary = vocabularies[setup["id"]]
        counts = "SELECT grade, outcome, items, area_mm2 FROM counts WHERE setup = ?"
        for grade, outcome, items, area_mm2 in database.execute(counts, (setup["id"],)):
            landed = vocabulary.bins[vocabulary.grade_names.index(grade)] if outcome == "ejected" else ACCEPT_BIN
            contents[landed] = contents.get(landed, Content()).plus(items, area_mm2)
    return contents


def read_evidence(
    database: sqlite3.Connection, setups: Sequence[sqlite3.Row], vocabularies: dict[int, Vocabulary], unseen: float
) -> ProductEvidence:
    """`setups` are one product's in one lot, the oldest first. `unseen` items went into the accept bin."""
    lot_id, product, vocabulary = setups[-1]["lot"], setups[-1]["product"], vocabularies[setups[-1]["id"]]
    contents = read_contents(database, setups, vocabularies)
    latest = "SELECT bin, max(bin_items) FROM bin_samples WHERE lot = ? AND product = ? GROUP BY bin"
    when_scooped: dict[str, int] = dict(map(tuple, database.execute(latest, (lot_id, product))))
    since_scoop = {each: round(content.items) - when_scooped.get(each.name, 0) for each, content in contents.items()}
    if unseen:
        whole = _sum(list(contents.values()))
        unseen_mm2 = unseen * whole.area_mm2 / whole.items
        contents[ACCEPT_BIN] = contents.get(ACCEPT_BIN, Content()).plus(unseen, unseen_mm2)
    samples = read_checked(database, lot_id, product, vocabularies)
    scooped = _read_bin_samples(database, lot_id, product, vocabulary)
    parts, by_bins, disagreements, later_items = [], [], [], 0
    for is_accepted in (True, False):
        bins = {each: content for each, content in contents.items() if each.is_accepted == is_accepted}
        sample = next((sample for sample in samples if sample.is_accepted == is_accepted), None)
        pictured = _pictured_parts(is_accepted, _sum(list(bins.values())), sample, vocabulary.saleable)
        if not any(each.name in scooped for each in bins):
            parts += pictured
            by_bins += pictured
            continue
        for each, content in bins.items():
            pictures = _within(pictured, each, content, sample)
            scoop = _scooped_part(each, content, scooped[each.name], vocabulary) if each.name in scooped else None
            by_bins += [scoop] if scoop else pictures
            checked = next((part for part in pictures if part.checked), None)
            if scoop and checked and (found := _disagreement(each, scoop, checked, vocabulary)):
                disagreements.append(found)
                scoop = scoop if is_accepted else _with_neighbours(scoop, checked)
            elif scoop and checked and scoop.checked < checked.checked:
                scoop = None
            parts += [scoop] if scoop else pictures
            later_items += since_scoop[each] if scoop else 0
    return ProductEvidence(LotEvidence(parts), LotEvidence(by_bins), disagreements, samples, later_items)


def _sum(contents: Sequence[Content]) -> Content:
    return Content(sum(each.items for each in contents), sum(each.area_mm2 for each in contents))


def _pictured_parts(is_accepted: bool, whole: Content, sample: CheckedSample | None, saleable: Grades) -> list[LotPart]:
    pictured = Content(sample.items, sample.area_mm2) if sample else Content()
    unpictured = Content(whole.items - pictured.items, max(whole.area_mm2 - pictured.area_mm2, 0))
    parts = (
        LotPart("pictures", is_accepted, *pictured, saleable, _areas(sample.checked) if sample else {}),
        LotPart("unpictured", is_accepted, *unpictured, saleable),
    )
    return [part for part in parts if part.items > 0]


def _areas(checked: Sequence[CheckedItem]) -> dict[Grades | None, Weights]:
    return areas_by_grades((each.grades, each.item) for each in checked)


def areas_by_grades(checked: Iterable[tuple[Grades | None, np.void]]) -> dict[Grades | None, Weights]:
    areas: dict[Grades | None, Weights] = {}
    for grades, item in checked:
        area = Weights.alike(1, max(1e-3, float(item["area_mm2"])))
        areas[grades] = areas.get(grades, Weights()).plus(area)
    return areas


def _within(parts: Sequence[LotPart], one_bin: Bin, content: Content, sample: CheckedSample | None) -> list[LotPart]:
    """One bin's share of a side's parts. Which bin an unpictured item is in is not kept, so each may hold them all."""
    unpictured = min(sum(part.items for part in parts if part.source == "unpictured"), content.items)
    areas = _areas([each for each in sample.checked if each.bin == one_bin]) if sample else {}
    shares = []
    for part in parts:
        items = unpictured if part.source == "unpictured" else content.items - unpictured
        own = areas if part.source == "pictures" else {}
        shares.append(replace(part, items=items, area_mm2=content.area_mm2 * items / content.items, areas=own))
    return [part for part in shares if part.items > 0]


def _read_bin_samples(
    database: sqlite3.Connection, lot_id: int, product: str, vocabulary: Vocabulary
) -> dict[str, dict[Grades, float]]:
    """Items by grade, for each bin. Several samples of one bin add up."""
    scooped: dict[str, dict[Grades, float]] = {}
    for row in database.execute("SELECT * FROM bin_samples WHERE lot = ? AND product = ?", (lot_id, product)):
        amounts, items = json.loads(row["amounts"]), scooped.setdefault(row["bin"], defaultdict(float))
        for name, amount in amounts.items():
            items[vocabulary.grades_named(name)] += row["items"] * amount / sum(amounts.values())
    return scooped


def _scooped_part(one_bin: Bin, content: Content, found: dict[Grades, float], vocabulary: Vocabulary) -> LotPart:
    each_mm2 = max(content.area_mm2 / content.items, 1e-3)
    areas: dict[Grades | None, Weights] = {grades: Weights.alike(items, each_mm2) for grades, items in found.items()}
    return LotPart("bin sample", one_bin.is_accepted, *content, vocabulary.saleable, areas)


def _disagreement(one_bin: Bin, scoop: LotPart, pictures: LotPart, vocabulary: Vocabulary) -> Disagreement | None:
    defects = [name for name in vocabulary.grade_names if name.casefold() not in vocabulary.saleable]
    kinds = {"defects": [part.findings(part.saleable, "count").opposite() for part in (scoop, pictures)]}
    for name in defects:
        kinds[name] = [part.findings(frozenset([name.casefold()]), "count") for part in (scoop, pictures)]
    for what, both in kinds.items():
        if differ(*both):
            return Disagreement(one_bin.name, what, *(100 * each.yes.items / each.checked.items for each in both))
    return None


def _with_neighbours(scoop: LotPart, pictures: LotPart) -> LotPart:
    """Good items that the air took along were never counted as ejected, so such a bin holds more than was counted."""
    scooped, pictured = (part.findings(part.saleable, "count") for part in (scoop, pictures))
    defects_in_bin = max(scooped.no.items, 1) / scooped.checked.items
    growth = max(pictured.no.items / pictured.checked.items / defects_in_bin, 1)
    return replace(scoop, items=scoop.items * growth, area_mm2=scoop.area_mm2 * growth)
