"""The estimates that a report shows, and the report as JSON."""

from typing import Any, NamedTuple

from sorter.config.product import UNGRADED
from sorter.records.checking.bounds import Estimate
from sorter.records.checking.evidence import LotEvidence, Unit
from sorter.records.checking.vocabulary import OTHER
from sorter.records.report import REPORT_VERSION, LotReport
from sorter.records.totals import ProductTotals

UNITS: tuple[Unit, ...] = ("count", "weight")


class Figure(NamedTuple):
    measure: str  # accepted_defect_percent, good_lost_percent, accepted_percent or feed_percent
    name: str  # of a grade or group, where it is of one
    by: dict[Unit, Estimate | None]


def figures_of(totals: ProductTotals) -> list[Figure]:
    evidence, limits = totals.checked.evidence, totals.tolerances
    figures = [
        Figure("accepted_defect_percent", "", {by: evidence.accepted_defects(by) for by in UNITS}),
        Figure("good_lost_percent", "", {by: evidence.good_lost(by) for by in UNITS}),
    ]
    names = [*limits.groups, *(grade for grade in totals.grades if grade != UNGRADED), OTHER]
    for measure, figure in (("accepted_percent", evidence.in_accepted), ("feed_percent", evidence.in_feed)):
        for name in dict.fromkeys(names):
            figures.append(Figure(measure, name, {by: figure(limits.grades_in(name), by) for by in UNITS}))
    return figures


def interval_of(found: Estimate | None) -> dict[str, float] | None:
    return None if found is None else {"estimate": found.estimate, "low": found.low, "high": found.high}


def spoken(found: Estimate | None) -> str:
    return "not known" if found is None else f"{found.estimate:.2f}% ({found.low:.2f} to {found.high:.2f})"


def summary_json(report: LotReport) -> dict[str, Any]:
    """The whole lot's verdict and its two main figures."""
    evidence = report.evidence
    return {
        "version": REPORT_VERSION,
        "lot": report.lot._asdict(),
        "verdict": report.verdict,
        "by": report.by,
        "accepted_defect_percent": interval_of(evidence.accepted_defects(report.by)),
        "good_lost_percent": interval_of(evidence.good_lost(report.by)),
        "fines": {"count": report.lot.fines, "area_mm2": report.lot.fines_mm2, "percent_by_area": report.fines_percent},
        "rests_on": _rests_on(evidence),
        "more_to_check": report.more_to_check,
        "tolerances": [
            {"product": totals.name} | check._asdict() for totals, checks in report.products for check in checks
        ],
        "warnings": report.warnings,
    }


def report_json(report: LotReport) -> dict[str, Any]:
    return summary_json(report) | {
        "products": [_product_json(totals) for totals, _ in report.products],
        "in_force": [setup._asdict() for setup in report.in_force],
        "lines": [{"data": str(folder)} | summary_json(line) for folder, line in report.lines.items()],
    }


def _product_json(totals: ProductTotals) -> dict[str, Any]:
    by_unit: dict[Unit, dict[str, Any]] = {by: {} for by in UNITS}
    for measure, name, estimates in figures_of(totals):
        for by, found in estimates.items():
            if name:
                by_unit[by].setdefault(measure, {})[name] = interval_of(found)
            else:
                by_unit[by][measure] = interval_of(found)
    return {
        "name": totals.name,
        "by_count": by_unit["count"],
        "by_estimated_weight": by_unit["weight"],
        "rests_on": _rests_on(totals.checked.evidence),
        "disagreements": [each._asdict() for each in totals.checked.disagreements],
        "graded_items": {grade: amount.items for grade, amount in totals.grades.items()},
    }


def _rests_on(evidence: LotEvidence) -> dict[str, Any]:
    return {
        side: {
            "pictures": evidence.checked("pictures", is_accepted),
            "bin_items": evidence.checked("bin sample", is_accepted),
            "unpictured_items": evidence.items("unpictured", is_accepted),
            "text": evidence.rests_on(is_accepted),
        }
        for side, is_accepted in (("accepted", True), ("rejected", False))
    }
