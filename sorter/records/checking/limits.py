"""A limit against its estimate's one-sided 95% bound, and how much more checking would settle it."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from sorter.records.checking.asking import USUAL_COUNT
from sorter.records.checking.bounds import ONE_SIDED, Estimate
from sorter.records.checking.evidence import LotEvidence
from sorter.records.checking.weighing import ProductEvidence

Result = Literal["pass", "fail", "undecided"]

_MORE = (40, 80, 120, 200, 320, 480, 720, 1000, 1400, 2000, 2800, 4000, 6000, 10_000, 20_000, 50_000)


class Limit(NamedTuple):
    figure: Callable[[LotEvidence], Estimate | None]
    least: float | None
    most: float | None
    accepted_share: float  # of the further pictures that `sorter check` would draw for it

    def admits(self, low: float, high: float) -> bool:
        return (self.least is None or low >= self.least) and (self.most is None or high <= self.most)

    def result(self, found: Estimate | None) -> Result:
        if found is None:
            return "undecided"
        if self.admits(found.at_least, found.at_most):
            return "pass"
        return "undecided" if self.admits(found.at_most, found.at_least) else "fail"


class Judgement(NamedTuple):
    found: Estimate | None
    result: Result
    more: int | None = None  # items to check
    note: str = ""


def judge(limit: Limit, checked: ProductEvidence) -> Judgement:
    found = limit.figure(checked.evidence)
    if found is None:
        return _unchecked(limit, checked)
    if checked.later_items:
        caught_up = sum(len(each.checked) * each.later_items / each.items for each in checked.samples)
        note = f"{checked.later_items:,} items came after the check"
        return _undecided(found, max(math.ceil(caught_up), _MORE[0]), checked, f"{note}: ")
    result = limit.result(found)
    scooped = limit.figure(checked.by_bins) if checked.by_bins != checked.evidence else None
    if result == "pass" and scooped and not limit.admits(scooped.estimate, scooped.estimate):
        note = f"a small bin sample found {scooped.estimate:.3g}: take a larger one"
        return Judgement(found, "undecided", USUAL_COUNT, note)
    if result != "undecided":
        return Judgement(found, result)
    for more in sorted({checked.skipped or _MORE[0], *(step for step in _MORE if step > checked.skipped)}):
        later = checked.evidence.with_more_checked(more * limit.accepted_share, more * (1 - limit.accepted_share))
        if limit.result(limit.figure(later)) != "undecided":
            return _undecided(found, more, checked)
    unpictured = sum(checked.evidence.items("unpictured", side) for side in (True, False))
    why = "too many items have no picture, so take a bin sample" if unpictured else "it is too close to the limit"
    return Judgement(found, "undecided", None, f"checking {_MORE[-1]:,} more is unlikely to settle it: {why}")


def _unchecked(limit: Limit, checked: ProductEvidence) -> Judgement:
    if not checked.evidence.parts:
        return Judgement(None, "undecided", None, "no items")
    room = min(100 if limit.most is None else limit.most, 100 - (limit.least or 0)) / 100
    items = sum(part.items for part in checked.evidence.parts)
    if_none_is_found = math.log(ONE_SIDED) / math.log1p(-min(room, 0.5)) / limit.accepted_share if room else items
    return _undecided(None, math.ceil(min(max(if_none_is_found, USUAL_COUNT), items)), checked, "not checked: ")


def _undecided(found: Estimate | None, more: int, checked: ProductEvidence, why: str = "") -> Judgement:
    pictured = sum(sample.items - len(sample.checked) for sample in checked.samples) + checked.skipped
    if checked.pictures_left and pictured <= checked.pictures_left:  # every item can be looked at
        more = min(more, checked.pictures_left)
    by_scoop = any(part.source == "bin sample" for part in checked.evidence.parts)
    where = ""
    if by_scoop or more > checked.pictures_left:
        where = " from the bins" + ("" if by_scoop else f" ({checked.pictures_left:,} pictures are left)")
    return Judgement(found, "undecided", more, f"{why}check about {more:,} more{where}")
