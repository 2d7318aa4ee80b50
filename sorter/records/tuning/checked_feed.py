"""A checked lot's sample with its scores, so that it can be sorted again under other thresholds."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sorter.errors import SorterError
from sorter.grading.card import Scores
from sorter.grading.grader import Grader
from sorter.grading.rules import Rules
from sorter.items import Flags
from sorter.records.checking.answered import read_vocabularies
from sorter.records.checking.evidence import LotEvidence, LotPart
from sorter.records.checking.vocabulary import Grades
from sorter.records.checking.weighing import Content, areas_by_grades, read_contents, read_evidence
from sorter.records.tuning.samples import Scored, ScoredSide, read_side

LEAST_CHECKED = 100
_LEAST_OF_A_SIDE = 10


@dataclass(frozen=True)
class CheckedFeed:
    pictured: Scored  # the whole sample, which tells how many items a threshold moves
    checked: Scored  # those with an answer, which tell what they are
    grades: Sequence[Grades]  # of `checked`
    unpictured: dict[bool, Content]  # by whether they were accepted
    bin_found_more: bool  # a sample from a bin that is sold held more defects than the pictures show

    @classmethod
    def read(cls, database: sqlite3.Connection, lot: sqlite3.Row, product: str, grader: Grader) -> Self:
        """What that product sorted with that model, up to the last check."""
        select = "SELECT * FROM setups WHERE lot = ? AND product = ? ORDER BY id"
        setups = database.execute(select, (lot["id"], product)).fetchall()
        if not (own := {setup["id"] for setup in setups if setup["model_sha256"] == grader.digest}):
            raise SorterError(
                f"Lot {lot['name']!r} was sorted with another model. Sort a lot with this one, and check it."
            )
        vocabularies = read_vocabularies(database, lot["id"])
        found = read_evidence(database, setups, vocabularies, unseen=0)
        sides = [read_side(database, lot["id"], product, sample, own, grader) for sample in found.samples]
        _require_enough(lot["name"], sides)
        contents = read_contents(database, setups, vocabularies)
        unpictured = {}
        for sample in found.samples:
            fed = [content for each, content in contents.items() if each.is_accepted == sample.is_accepted]
            items = (sum(each.items for each in fed) - sample.items) * (1 - sample.later_items / sample.items)
            unpictured[sample.is_accepted] = Content(items, items * sample.area_mm2 / sample.items)
        sold = {each.name for each in contents if each.is_accepted}
        return cls(
            pictured=Scored.joined([side.pictured for side in sides]),
            checked=Scored.joined([side.checked for side in sides]),
            grades=[grades for side in sides for grades in side.grades],
            unpictured=unpictured,
            bin_found_more=any(
                each.bin in sold and each.bin_percent > each.pictures_percent for each in found.disagreements
            ),
        )

    def are_of(self, grades: Grades) -> Flags:
        """Which checked items are surely of these grades."""
        return np.array([own <= grades for own in self.grades])

    def evidence_under(self, rules: Rules, class_thresholds: Scores | None = None) -> LotEvidence:
        """As the lot's report would have had it, in parts by where an item went and where it would go."""
        saleable = rules.saleable_grades
        pictured, checked = self.pictured, self.checked
        accepted, checked_accepted = (each.accepted_by(rules, class_thresholds) for each in (pictured, checked))
        parts = [LotPart("unpictured", side, *content, saleable) for side, content in self.unpictured.items()]
        for went, goes in ((True, True), (True, False), (False, True), (False, False)):
            own = pictured.weights * (pictured.was_accepted == went) * (accepted == goes)
            rows = ((checked.was_accepted == went) & (checked_accepted == goes)).nonzero()[0]
            areas = areas_by_grades((self.grades[row], checked.items[row]) for row in rows)
            amounts = float(own.sum()), float(own @ np.nan_to_num(pictured.items["area_mm2"]))
            parts.append(LotPart("pictures" if len(rows) else "unpictured", goes, *amounts, saleable, areas))
        return LotEvidence([part for part in parts if part.items > 0])


def _require_enough(lot: str, sides: Sequence[ScoredSide]) -> None:
    checked = sum(len(side.grades) for side in sides)
    thin = [side for side in sides if len(side.grades) < min(_LEAST_OF_A_SIDE, len(side.pictured.items))]
    if checked < LEAST_CHECKED or thin:
        raise SorterError(
            f"Lot {lot!r} has {checked} checked pictures of this model. Thresholds need at least {LEAST_CHECKED}, "
            "both accepted and ejected ones, and 600 are better. Run `sorter check`."
        )
