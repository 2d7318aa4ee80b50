"""Pass or fail against a product's tolerances. What cannot be told is never a pass."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from sorter.config.product import UNGRADED
from sorter.records.totals import Amount, ProductTotals

_MAX_UNGRADED_PERCENT = 5

Result = Literal["pass", "fail", "undecided"]
Verdict = Result | Literal["no tolerances"]


class ToleranceCheck(NamedTuple):
    what: str
    limit: str
    found: float | None
    result: Result
    note: str = ""


def check_product(totals: ProductTotals, unsorted_s: float, interruptions: int, unseen: int) -> list[ToleranceCheck]:
    """The periods and the unseen items are the whole lot's."""
    limits = totals.tolerances
    if not limits.are_set:
        return []
    checks = list(_check_grades(totals))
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


def _check_grades(totals: ProductTotals) -> Iterator[ToleranceCheck]:
    limits = totals.tolerances
    least, most = (
        {name.casefold(): at for name, at in side.items()} for side in (limits.min_percent, limits.max_percent)
    )
    percent_of = totals.weight_percent if limits.by == "weight" else totals.count_percent
    unit = "% by estimated weight" if limits.by == "weight" else "% by count"
    for key in least | most:
        names = [name for name in totals.grades if name.casefold() == key]
        found = percent_of(Amount.sum_of(totals.grades[name] for name in names)) if names else None
        why = "no items" if names else "the lot was not sorted for this grade"
        yield _check(f"{names[0] if names else key}, {unit}", found, least.get(key), most.get(key), why)
    if most and UNGRADED not in most:
        # Ungraded items thin out every defect's share.
        check = _check(f"{UNGRADED}, {unit}", percent_of(totals.grades[UNGRADED]), None, _MAX_UNGRADED_PERCENT)
        if check.result == "fail":
            yield check._replace(result="undecided", note="too many to trust the other shares")


def _check(
    what: str, found: float | None, least: float | None, most: float | None, why_unknown: str = "no items"
) -> ToleranceCheck:
    sides = [f"{words} {limit:g}" for words, limit in (("at least", least), ("at most", most)) if limit is not None]
    if found is None:
        return ToleranceCheck(what, ", ".join(sides), None, "undecided", why_unknown)
    found = round(found, 9)  # exactly on a limit is within it
    is_within = (least is None or found >= least) and (most is None or found <= most)
    return ToleranceCheck(what, ", ".join(sides), found, "pass" if is_within else "fail")
