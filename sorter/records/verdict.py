"""Pass or fail against a product's tolerances. What cannot be told is never a pass."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from sorter.config.product import FOREIGN, UNGRADED
from sorter.records.checking.asking import ACCEPTED_SHARE, ACCEPTED_SHARE_FOR_LOSS
from sorter.records.checking.evidence import LotEvidence
from sorter.records.checking.limits import Limit, Result, judge
from sorter.records.totals import Amount, ProductTotals

_MAX_UNGRADED_PERCENT = 5
_NO_SUCH_GRADE = "the lot was not sorted for this grade"

Kind = Literal["accepted", "loss", "feed", "counted"]  # all but the last rest on a sample
Verdict = Result | Literal["no tolerances"]


class ToleranceCheck(NamedTuple):
    what: str
    limit: str
    found: float | None
    result: Result
    note: str = ""
    kind: Kind = "counted"
    name: str = ""  # of the grade or group that was sampled for
    at_least: float | None = None  # this and `at_most` are the one-sided 95% bounds
    at_most: float | None = None
    more_to_check: int | None = None
    limit_min: float | None = None
    limit_max: float | None = None


def check_product(totals: ProductTotals, unsorted_s: float, interruptions: int, unseen: int) -> list[ToleranceCheck]:
    """The periods and the unseen items are the whole lot's."""
    limits = totals.tolerances
    if not limits.are_set:
        return []
    checks = [*_check_contract(totals), *_check_feed(totals)]
    if limits.min_count_per_ounce or limits.max_count_per_ounce:
        why = "nothing saleable" if totals.grams_per_mm2 else "the product has no grams_per_mm2"
        found, what = totals.count_per_ounce(totals.saleable), "saleable items, estimated count per ounce"
        checks.append(_check(what, found, limits.min_count_per_ounce, limits.max_count_per_ounce, why))
    checks.append(_check_escaped(totals, unseen))
    unsorted = _check("unsorted product, seconds", unsorted_s, None, limits.max_unsorted_s)
    if interruptions:
        is_over = unsorted_s >= limits.max_unsorted_s
        unsorted = unsorted._replace(result="fail" if is_over else "undecided", note="plus a period of unknown length")
    return [*checks, unsorted]


def verdict_of(checks_by_product: Iterable[list[ToleranceCheck]], is_complete: bool) -> Verdict:
    products = list(checks_by_product)
    results = {check.result for checks in products for check in checks}
    if not results:
        return "no tolerances"
    if "fail" in results:
        return "fail"
    return "pass" if results == {"pass"} and all(products) and is_complete else "undecided"


def _check_escaped(totals: ProductTotals, unseen: int) -> ToleranceCheck:
    """An item that went by unseen may be anything, so it counts as escaped."""
    fed = totals.total.items + unseen
    percent = 100 * (totals.total.outcomes["escaped"] + unseen) / fed if fed else None
    check = _check("escaped, % by count", percent, None, totals.tolerances.max_escaped_percent)
    return check._replace(note=f"with about {unseen:,} unseen items") if unseen else check


def _check_contract(totals: ProductTotals) -> Iterator[ToleranceCheck]:
    limits = totals.tolerances
    for name, most in limits.max_percent_in_accepted.items():
        figure = partial(LotEvidence.in_accepted, grades=limits.grades_in(name), by=limits.by)
        yield _check_sample(totals, "accepted", name, Limit(figure, None, most, ACCEPTED_SHARE))
    if (most_lost := limits.max_good_lost_percent) is not None:
        figure = partial(LotEvidence.good_lost, by=limits.by)
        yield _check_sample(totals, "loss", "", Limit(figure, None, most_lost, ACCEPTED_SHARE_FOR_LOSS))


def _check_feed(totals: ProductTotals) -> Iterator[ToleranceCheck]:
    limits = totals.tolerances
    least, most = (
        {name.casefold(): at for name, at in side.items()} for side in (limits.min_percent, limits.max_percent)
    )
    spelt = {name.casefold(): name for name in (*limits.groups, *totals.grades)}
    for key in least | most:
        name, grades = spelt.get(key, key), limits.grades_in(key)
        if key == UNGRADED or not (totals.is_opinion or FOREIGN in grades):
            yield _check_counted(totals, name, least.get(key), most.get(key))
        else:
            figure = partial(LotEvidence.in_feed, grades=grades, by=limits.by)
            yield _check_sample(totals, "feed", name, Limit(figure, least.get(key), most.get(key), ACCEPTED_SHARE))
    if most and UNGRADED not in most and not totals.is_opinion:
        # Ungraded items thin out every counted share.
        check = _check_counted(totals, UNGRADED, None, _MAX_UNGRADED_PERCENT)
        if check.result == "fail":
            yield check._replace(result="undecided", note="too many to trust the other shares")


def _check_sample(totals: ProductTotals, kind: Kind, name: str, limit: Limit) -> ToleranceCheck:
    subject = {"accepted": f"{name} in the accepted product", "loss": "good product lost", "feed": name}[kind]
    check = _check(f"{subject}, {_unit(totals)}", None, limit.least, limit.most, _NO_SUCH_GRADE)
    check = check._replace(kind=kind, name=name)
    if name and not _has_grades(totals, name):
        return check
    found, result, more, note = judge(limit, totals.checked)
    check = check._replace(result=result, note=note, more_to_check=more)
    return check._replace(found=found.estimate, at_least=found.at_least, at_most=found.at_most) if found else check


def _check_counted(totals: ProductTotals, name: str, least: float | None, most: float | None) -> ToleranceCheck:
    what, grades = f"{name}, {_unit(totals)}", totals.tolerances.grades_in(name)
    if not _has_grades(totals, name):
        return _check(what, None, least, most, _NO_SUCH_GRADE)
    percent_of = totals.weight_percent if totals.tolerances.by == "weight" else totals.count_percent
    amount = Amount.sum_of(amount for grade, amount in totals.grades.items() if grade.casefold() in grades)
    return _check(what, percent_of(amount), least, most)


def _has_grades(totals: ProductTotals, name: str) -> bool:
    """Another product's tolerances may name others."""
    return totals.tolerances.grades_in(name) <= {grade.casefold() for grade in totals.grades}


def _unit(totals: ProductTotals) -> str:
    return "% by estimated weight" if totals.tolerances.by == "weight" else "% by count"


def _check(
    what: str, found: float | None, least: float | None, most: float | None, why_unknown: str = "no items"
) -> ToleranceCheck:
    sides = [f"{words} {limit:g}" for words, limit in (("at least", least), ("at most", most)) if limit is not None]
    check = ToleranceCheck(what, ", ".join(sides), None, "undecided", limit_min=least, limit_max=most)
    if found is None:
        return check._replace(note=why_unknown)
    found = round(found, 9)  # exactly on a limit is within it
    is_within = (least is None or found >= least) and (most is None or found <= most)
    return check._replace(found=found, result="pass" if is_within else "fail")
