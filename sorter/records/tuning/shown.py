"""A proposal as JSON, for scripts and for the screen."""

import hashlib
from typing import Any

from sorter.config.tuning import TunedThresholds
from sorter.grading.grader import Grader
from sorter.grading.to_grade import Rungs
from sorter.records.figures import interval_of
from sorter.records.tuning.proposal import Option, Price, Priced, Proposal

PROPOSAL_VERSION = 1


def proposal_json(proposal: Proposal) -> dict[str, Any]:
    grader = proposal.grader
    product = grader.product
    return {
        "version": PROPOSAL_VERSION,
        "product": product.name,
        "finding": proposal.finding,
        "by": product.tolerances.by,
        "checked": proposal.checked,
        "critical_checked": proposal.critical_checked,
        "bin_found_more": proposal.bin_found_more,
        "now": _thresholds_json(grader, product.tuned_thresholds) | _price_json(proposal.now),
        "options": [
            {"hold": hold, "id": option_id(proposal, option), "sorts_to_grade": option.sorts_to_grade}
            | _thresholds_json(grader, option.thresholds)
            | _price_json(option.price)
            for hold, option in proposal.options.items()
        ],
    }


def option_id(proposal: Proposal, option: Option) -> str:
    """So that what is applied is what was shown."""
    return hashlib.sha256(f"{proposal.grader.scoring_id} {option.thresholds!a}".encode()).hexdigest()[:16]


def _thresholds_json(grader: Grader, thresholds: TunedThresholds) -> dict[str, Any]:
    rules, ladder = grader.with_thresholds(thresholds).rules, thresholds.ladder
    # A check holds few pictures of mould, and the model's card many. Sorting to grade is taken at its loosest.
    loosest = Rungs(rules, ladder.leeways, [ladder.rungs[-1].level]).by_class[0] if ladder else None
    removed = rules.forecast(rules.critical_classes, loosest).defects_removed
    by_grade = dict(zip(rules.class_grades.tolist(), rules.class_thresholds({}).tolist(), strict=True))
    defects = [name for name in rules.grades if name.casefold() in by_grade.keys() - rules.saleable_grades]
    novelty = rules.thresholds.novelty
    return {
        "thresholds": {name: round(by_grade[name.casefold()], 6) for name in defects},
        "novelty_threshold": round(novelty, 2) if novelty < float("inf") else None,
        "held_out_critical_passed_percent": None if removed is None else round(100 * (1 - removed), 1),
    }


def _price_json(price: Price) -> dict[str, Any]:
    return {
        "good_lost_percent": _priced_json(price.good_lost),
        "percent_in_accepted": {name: _priced_json(each) for name, each in price.in_accepted.items()},
        "accepted_defect_percent": interval_of(price.accepted_defects),
        "defects_removed_percent": None if price.defects_removed is None else round(100 * price.defects_removed, 2),
        "too_tight_to_show": [name for name, each in price.in_accepted.items() if each.is_beyond_the_check],
        "critical_passed": price.critical_passed,
    }


def _priced_json(priced: Priced) -> dict[str, Any]:
    return {"limit": priced.most, "met": priced.is_met, **(interval_of(priced.found) or {})}
