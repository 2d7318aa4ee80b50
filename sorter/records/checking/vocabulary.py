"""The names that a checker may give an item, and the grades that each name means."""

import difflib
import json
import re
import sqlite3
import unicodedata

import numpy as np

from sorter.config.product import COLOURS, FOREIGN, Grade
from sorter.errors import SorterError
from sorter.records.checking.bins import bins_when_ejected

SOUND = "sound"  # for any product: nothing is wrong with it
OTHER = "other"  # a defect of no listed kind

Grades = frozenset[str]  # in folded case; an item is of one of them


class Vocabulary:
    """Of one row of `setups`."""

    def __init__(self, setup: sqlite3.Row) -> None:
        settings, grades = json.loads(setup["product_settings"]), json.loads(setup["grades"])
        self.grade_names: list[str] = [name for name, _, _ in grades]
        self.bins = bins_when_ejected([outlet for _, outlet, _ in grades], [is_sold for _, _, is_sold in grades])
        self.saleable: Grades = frozenset(name.casefold() for name, _, is_saleable in grades if is_saleable)
        self.classes: list[str] = json.loads(setup["classes"])
        self._rules = [Grade.model_validate(rule) for rule in settings["grades"]]
        self._groups: dict[str, list[str]] = settings["tolerances"].get("groups", {})
        self._good_classes: list[str] = [
            name for name in self.classes if any(rule.is_saleable and _names_class(rule, name) for rule in self._rules)
        ]
        # Colour limits stand in for a model, so what they say is an opinion too, and the person's word replaces it.
        self._by_colour = [rule.name for rule in self._rules if rule.bands.keys() & COLOURS and not rule.is_saleable]
        self.is_opinion = bool(setup["model"]) or any(rule.bands.keys() & COLOURS for rule in self._rules)
        self._own_grades = list(dict.fromkeys(rule.name for rule in self._rules))
        names = [*self.classes, *self._own_grades, *self._groups, SOUND, FOREIGN, OTHER]
        self._names: dict[str, str] = {_plain(name): name for name in reversed(names)}

    @property
    def sound(self) -> str:
        """The answer for an item that nobody tapped."""
        return self._good_classes[0] if len(self._good_classes) == 1 else SOUND

    @property
    def choices(self) -> list[str]:
        """What a tapped item may be called, in the product file's order."""
        in_order = [name for rule in self._rules for name in self.classes if _names_class(rule, name)]
        names = dict.fromkeys([*in_order, *(self.classes or self._own_grades), *self._by_colour, FOREIGN, OTHER])
        return [name for name in names if name != self.sound]

    def understood(self, typed: str) -> str:
        """The name as the product spells it."""
        if name := self._names.get(_plain(typed)):
            return name
        near = difflib.get_close_matches(_plain(typed), self._names, 1)
        hint = f"Did you mean {self._names[near[0]]}? " if near else ""
        raise SorterError(f"{typed!r:.60} is no class here. {hint}Use: {', '.join([self.sound, *self.choices])}.")

    def class_of(self, answer: str, scores: np.ndarray) -> str | None:
        """The model's class that an answer means. Among several sound ones, it is the one that the model preferred."""
        if answer in self.classes:
            return answer
        if answer == SOUND and self._good_classes and answer not in self._own_grades:
            return max(self._good_classes, key=lambda name: float(scores[self.classes.index(name)]))
        return None

    def grades_of_picture(self, answer: str, item: np.void, scores: np.ndarray) -> Grades:
        """The person gives the class, and the item's measured sizes do the rest."""
        if (name := self.class_of(answer, scores)) is not None:
            rules = self._rules_taking(name)
        elif answer == SOUND and answer not in self._own_grades and not self.classes:
            rules = self._rules
        else:
            return self.grades_named(answer)
        given = self.grade_names[item["grade"]]
        fitting = [
            rule for rule in rules if _fits(rule, item) and (rule.name == answer or rule.name not in self._by_colour)
        ]
        if not fitting:
            return frozenset([FOREIGN if answer == FOREIGN else OTHER])
        # Colours are not stored, so between saleable grades that differ by colour the sorter's choice stands.
        is_by_colour = fitting[0].bands.keys() & COLOURS and any(
            rule.name == given and rule.is_saleable for rule in fitting
        )
        return frozenset([(given if is_by_colour else fitting[0].name).casefold()])

    def grades_named(self, name: str) -> Grades:
        if name in self._own_grades or name == FOREIGN:
            return frozenset([name.casefold()])
        if name in self._groups:
            return frozenset(member.casefold() for member in self._groups[name])
        if name == SOUND and name not in self.classes:
            return self.saleable
        return frozenset(rule.name.casefold() for rule in self._rules if _names_class(rule, name)) or frozenset([OTHER])

    def _rules_taking(self, name: str) -> list[Grade]:
        """A rule that names no class takes all that are good."""
        return [
            rule
            for rule in self._rules
            if _names_class(rule, name)
            or (name in self._good_classes and not any(_names_class(rule, each) for each in self.classes))
        ]


def _names_class(rule: Grade, name: str) -> bool:
    return name.casefold() in map(str.casefold, rule.classes or [rule.name])


def _fits(rule: Grade, item: np.void) -> bool:
    return all(
        (band.min is None or item[name] >= band.min) and (band.max is None or item[name] < band.max)
        for name, band in rule.bands.items()
        if name not in COLOURS
    )


def _plain(name: str) -> str:
    """The same for `Skin on`, `skin_on` and `skin-on`."""
    return re.sub(r"[\s_\u2010-\u2015-]+", "-", unicodedata.normalize("NFKC", name).strip()).casefold()
