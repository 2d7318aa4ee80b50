"""One product's figures from several lines. Each line's sample stands for that line's items alone."""

from collections import Counter
from collections.abc import Sequence

from sorter.errors import SorterError
from sorter.records.checking.evidence import LotEvidence
from sorter.records.checking.weighing import ProductEvidence
from sorter.records.totals import Amount, ProductTotals


def join_totals(shares: Sequence[ProductTotals]) -> ProductTotals:
    _require_one_contract(shares)
    grades = dict.fromkeys(grade for share in shares for grade in share.grades)
    return ProductTotals(
        name=shares[0].name,
        tolerances=shares[0].tolerances,
        grams_per_mm2=_mean_grams_per_mm2(shares),
        is_opinion=any(share.is_opinion for share in shares),
        checked=_join_evidence([share.checked for share in shares]),
        grades={grade: Amount.sum_of(share.grades.get(grade, Amount()) for share in shares) for grade in grades},
        outlets={
            grade: sorted({each for share in shares for each in share.outlets.get(grade, [])}) for grade in grades
        },
        saleable=Amount.sum_of(share.saleable for share in shares),
        unsaleable_grades={grade for share in shares for grade in share.unsaleable_grades},
        reasons=sum((share.reasons for share in shares), Counter()),
        size_counts={
            size: sum((share.size_counts[size] for share in shares), Counter()) for size in shares[0].size_counts
        },
    )


def _require_one_contract(shares: Sequence[ProductTotals]) -> None:
    name, limits = shares[0].name, shares[0].tolerances
    if any((share.tolerances, share.tolerances.are_set) != (limits, limits.are_set) for share in shares):
        raise SorterError(f"The lines have different tolerances for {name}. Give the lot's with --product.")
    limited = [*limits.max_percent_in_accepted, *limits.max_percent, *limits.min_percent]
    for grade in (grade for limit in limited for grade in limits.grades_in(limit)):
        if len({grade in map(str.casefold, share.grades) for share in shares}) > 1:
            raise SorterError(f"Only some of the lines sorted {name} for `{grade}`. Report each line by itself.")


def _mean_grams_per_mm2(shares: Sequence[ProductTotals]) -> float | None:
    """Such that the lot weighs as much as its shares together."""
    weights_kg = [share.weight_kg(share.total) for share in shares]
    area_mm2 = sum(share.total.area_mm2 for share in shares)
    if None in weights_kg or not area_mm2:
        return None
    return 1000 * sum(filter(None, weights_kg)) / area_mm2


def _join_evidence(shares: Sequence[ProductEvidence]) -> ProductEvidence:
    return ProductEvidence(
        evidence=LotEvidence.of_all(share.evidence for share in shares),
        by_bins=LotEvidence.of_all(share.by_bins for share in shares),
        disagreements=[each for share in shares for each in share.disagreements],
        samples=[each for share in shares for each in share.samples],
        items_after_scoops=sum(share.items_after_scoops for share in shares),
    )
