"""The thresholds that meet a product's contract on a checked lot, and their price."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from sorter.config.tuning import TunedThresholds
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.grading.operating_point import thresholds_at
from sorter.grading.tradeoff import Tradeoff
from sorter.records.checking.bounds import Estimate
from sorter.records.tuning.checked_feed import CheckedFeed
from sorter.records.tuning.ladder import measure_ladder
from sorter.records.tuning.leeways import LEVELS, TO_KEEP_A_LIMIT, find_leeways, raised_novelty_threshold
from sorter.records.tuning.suspects import Suspects

Hold = Literal["both", "nearest", "defects", "loss"]
Finding = Literal["met", "narrow", "conflict", "out-of-reach"]
SortsToGrade = Literal["yes", "few-defects", "bin-found-more"]

_UNKNOWN = Estimate(100, 0, 100, 0, 100)  # where nothing would be accepted, or nothing is good


class Priced(NamedTuple):
    """One limit, and what the checked lot would have given. In percent."""

    most: float
    found: Estimate

    @property
    def is_met(self) -> bool:
        return self.found.estimate <= self.most

    @property
    def is_beyond_the_check(self) -> bool:
        """So tight that this many pictures could not show it, though they held none."""
        return not self.found.estimate and self.found.at_most > self.most


class Price(NamedTuple):
    good_lost: Priced
    in_accepted: dict[str, Priced]  # by grade or group
    accepted_defects: Estimate
    defects_removed: float | None  # a share
    critical_passed: int  # checked pictures of mould and foreign matter

    @property
    def meets_contract(self) -> bool:
        return all(each.is_met for each in (self.good_lost, *self.in_accepted.values()))


class Option(NamedTuple):
    thresholds: TunedThresholds
    price: Price
    sorts_to_grade: SortsToGrade | None  # or why it cannot; None unless the product asks for that


@dataclass(frozen=True)
class Proposal:
    grader: Grader  # as it is now
    checked: int
    critical_checked: int
    bin_found_more: bool
    now: Price
    options: dict[Hold, Option]  # `both`, or else what can be had in its place
    finding: Finding

    def chosen(self, hold: Hold | None) -> Option:
        if len(self.options) == 1:
            return next(iter(self.options.values()))
        if hold not in self.options:
            raise SorterError("Both limits cannot be met in one pass. Choose with --hold defects or --hold loss.")
        return self.options[hold]


def propose(feed: CheckedFeed, grader: Grader) -> Proposal:
    product = grader.product
    novelty = raised_novelty_threshold(feed, grader, _most_lost_percent(grader) / 100)
    plain = TunedThresholds(novelty_threshold=product.novelty_threshold if novelty is None else novelty)
    usual = grader.with_thresholds(plain)
    suspects = Suspects(feed, usual.rules)
    leeways, threshold = find_leeways(feed, usual, suspects, TO_KEEP_A_LIMIT), usual.rules.thresholds.defect

    @cache
    def tuned(step: int) -> Grader:
        moved = {
            grade: value
            for grade, value in thresholds_at(LEVELS[step], leeways, threshold).items()
            if value != threshold
        }
        return grader.with_thresholds(plain.model_copy(update={"grade_thresholds": moved}))

    @cache
    def price(step: int) -> Price:
        return _price(feed, tuned(step))

    def option(step: int) -> Option:
        thresholds = tuned(step).product.tuned_thresholds
        if not product.sort_to_grade:
            return Option(thresholds, price(step), None)
        if feed.bin_found_more:
            return Option(thresholds, price(step), "bin-found-more")
        ladder = measure_ladder(feed, tuned(step), suspects)
        return Option(thresholds.model_copy(update={"ladder": ladder}), price(step), "yes" if ladder else "few-defects")

    steps, finding = _choose(price)
    return Proposal(
        grader=grader,
        checked=len(feed.grades),
        critical_checked=int(feed.are_of(product.critical_grades).sum()),
        bin_found_more=feed.bin_found_more,
        now=_price(feed, grader),
        options={hold: option(step) for hold, step in steps.items()},
        finding=finding,
    )


class _Span(NamedTuple):
    """Steps of LEVELS: the strictest that keeps the limit on loss, and the loosest that keeps those on defects."""

    strictest: int
    loosest: int


def _choose(price: Callable[[int], Price]) -> tuple[dict[Hold, int], Finding]:
    """No more is let through than the limit on loss asks for."""
    safe, likely = _span(price, _cautious), _span(price, lambda found: found.estimate)
    if safe.strictest <= safe.loosest:
        step = safe.strictest
    else:  # the margins share what room there is
        step = min(max((safe.strictest + safe.loosest) // 2, likely.strictest), likely.loosest)
    if price(step).meets_contract:
        most, found = price(step).good_lost
        has_margin = safe.strictest <= safe.loosest and _cautious(found) <= most
        return {"both": step}, "met" if has_margin else "narrow"
    if safe.strictest <= safe.loosest:  # one limit is out of reach, whatever becomes of the other
        return {"nearest": step}, "out-of-reach"
    return {"defects": safe.loosest, "loss": safe.strictest}, "conflict"


def _cautious(found: Estimate) -> float:
    """Halfway to the one-sided 95% bound."""
    return (found.estimate + found.at_most) / 2


def _span(price: Callable[[int], Price], measure: Callable[[Estimate], float]) -> _Span:
    """Half a limit is margin enough, however few were checked. Where none is kept, the nearest to it counts."""
    steps = range(len(LEVELS))

    def keeping(priced: Callable[[int], Priced], best_step: int) -> Callable[[int], bool]:
        most, best = priced(best_step)
        enough = max(most / 2, 1.05 * best.estimate if measure(best) > most else 0)
        return lambda step: measure(found := priced(step).found) <= most or found.estimate <= enough

    def last_keeping(name: str) -> int:
        keeps = keeping(lambda step: price(step).in_accepted[name], 0)
        return max(bisect.bisect_left(steps, True, key=lambda step: not keeps(step)) - 1, 0)

    strictest = bisect.bisect_left(steps, True, key=keeping(lambda step: price(step).good_lost, steps[-1]))
    return _Span(strictest, min(map(last_keeping, price(0).in_accepted), default=steps[-1]))


def _most_lost_percent(grader: Grader) -> float:
    most = grader.product.tolerances.max_good_lost_percent
    return round(100 * grader.product.allowed_loss, 6) if most is None else most


def _price(feed: CheckedFeed, grader: Grader) -> Price:
    rules, tolerances = grader.rules, grader.product.tolerances
    evidence, accepted = feed.evidence_under(rules), feed.checked.accepted_by(rules)
    return Price(
        good_lost=Priced(_most_lost_percent(grader), evidence.good_lost(tolerances.by) or _UNKNOWN),
        in_accepted={
            name: Priced(most, evidence.in_accepted(tolerances.grades_in(name), tolerances.by) or _UNKNOWN)
            for name, most in tolerances.max_percent_in_accepted.items()
        },
        accepted_defects=evidence.accepted_defects(tolerances.by) or _UNKNOWN,
        defects_removed=Tradeoff.of(
            ~accepted, feed.are_of(rules.saleable_grades), feed.checked.weights
        ).defects_removed,
        critical_passed=int((accepted & feed.are_of(grader.product.critical_grades)).sum()),
    )
