"""The sensitivity step: defects removed against good product lost, the operator's choice, and a model's trial."""

from typing import NamedTuple

import numpy as np

from sorter.calibration.drawing import plotted
from sorter.calibration.finding import Check, Finding, NotSeen, check
from sorter.calibration.operator import count
from sorter.calibration.samples import Sample, take_sample
from sorter.calibration.session import Session
from sorter.config.calibration import ModelTrial
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.grading.tradeoff import Tradeoff
from sorter.items import Flags, Pixels
from sorter.runtime.machine import operating_settings
from sorter.runtime.trust import LEAST_BAD, LEAST_GOOD, LEAST_REMOVED, MOST_LOST, passes_trial

_THRESHOLDS = 1 / (1 + np.exp(-np.linspace(5, -5, 81)))  # from the gentlest to the keenest
_OFFERED_LOSSES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.25)


class Point(NamedTuple):
    threshold: float
    good_lost: float
    defects_removed: float


def measure_sensitivity(session: Session) -> Finding:
    product = session.need_product()
    grader = Grader.load(product, session.line.grading).for_sides(len(session.line.sides))
    if grader.classifier is None:
        raise SorterError(f"{product.name} grades by size alone, so it has no sensitivity. Its bands are in its file.")
    sample = take_sample(session, grader)
    if sample.good is None:
        return _unlabelled(session, grader, sample)
    if sample.good.all() or not sample.good.any():
        raise NotSeen("The sample must hold both good and bad items.")
    curve = [_point(grader, sample, sample.good, threshold) for threshold in _THRESHOLDS.tolist()]
    offered = list(dict.fromkeys(_best_within(curve, loss) for loss in _OFFERED_LOSSES))
    allowed = offered.index(_best_within(offered, product.allowed_loss))
    return _choose(session, grader.classifier.digest, sample, curve, offered, allowed)


def _unlabelled(session: Session, grader: Grader, sample: Sample) -> Finding:
    """The model cannot mark its own work, so all there is to tell is how much it ejects."""
    threshold = session.machine.fit_product(grader.product).defect_threshold
    share = float(_ejected(grader, sample, threshold).mean())
    text = (
        f"As it is set, it would eject {share:.1%} of these {len(sample.items)} items. Nothing says which of them are "
        "bad, so neither what it removes nor what it loses can be measured. Give a recording of good items and then "
        "one of bad ones, or class folders."
    )
    return Finding([Check("bad", text)], {"items": len(sample.items), "ejected": share})


def _choose(
    session: Session, digest: str, sample: Sample, curve: list[Point], offered: list[Point], default: int
) -> Finding:
    assert sample.good is not None
    operator, product = session.operator, session.need_product()
    operator.tell("\n  point   bad removed   good lost")
    for number, point in enumerate(offered, 1):
        operator.tell(f"  {number:5}   {point.defects_removed:11.1%}   {point.good_lost:9.1%}")
    index = operator.ask(count("point", "Which point suits you?", 1, len(offered), default + 1)) - 1
    point, good = offered[index], int(np.count_nonzero(sample.good))
    bad = len(sample.items) - good
    fact = f"It removes {point.defects_removed:.1%} of the bad and loses {point.good_lost:.1%} of the good."
    sorts = point.defects_removed >= LEAST_REMOVED and point.good_lost <= MOST_LOST
    bar = f"To be accepted, a model must remove {LEAST_REMOVED:.0%} and lose at most {MOST_LOST:.0%}."
    results = session.product_results
    passed = earlier.passed if (earlier := results.trials.get(digest)) else None
    if sample.proves:
        enough = good >= LEAST_GOOD and bad >= LEAST_BAD
        passed = passes_trial(good, bad, point.good_lost, point.defects_removed)
        checks = [
            check(
                f"The sample has {good} good and {bad} bad items.", enough, f"It needs {LEAST_GOOD} and {LEAST_BAD}."
            ),
            check(
                fact + (" The model is accepted for this machine." if passed else ""),
                passed,
                f"{bar} Choose `adjust` for another point, or teach a model here with `sorter teach`.",
            ),
        ]
    else:
        checks = [
            check(fact, sorts, bar, "warning"),
            Check("warning", "This is an estimate. Only a labelled sample seen by this machine can accept the model."),
        ]
    blur_mm = sample.blur_mm if sample.proves and passed else results.usual_blur_mm
    trial = ModelTrial(
        passed=passed,
        defect_threshold=point.threshold,
        typed=operating_settings(product),
        good_lost=point.good_lost,
        defects_removed=point.defects_removed,
        items=len(sample.items),
    )
    return Finding(
        checks,
        trial.model_dump(exclude={"typed"}) | {"points": [each._asdict() for each in offered]},
        lambda: _plot(curve, offered, point),
        product=results.model_copy(update={"trials": results.trials | {digest: trial}, "usual_blur_mm": blur_mm}),
        adjust=lambda: _choose(session, digest, sample, curve, offered, index),
    )


def _point(grader: Grader, sample: Sample, good: Flags, threshold: float) -> Point:
    lost, removed = Tradeoff.of(_ejected(grader, sample, threshold), good)
    return Point(threshold, lost or 0, removed or 0)


def _ejected(grader: Grader, sample: Sample, threshold: float | None) -> Flags:
    """By the product's whole rules, so that novelty and size bands count too."""
    rules = grader.with_rules_of(grader.product.model_copy(update={"defect_threshold": threshold})).rules
    grades = rules.judge(sample.scores, sample.novelty, sample.items).grade
    return ~rules.saleable[grades]


def _best_within(points: list[Point], loss: float) -> Point:
    """Of points that do equally well, the middle one, which leaves most room on both sides."""
    within = [point for point in points if point.good_lost <= max(loss, points[0].good_lost)]
    best = max((point.defects_removed, -point.good_lost) for point in within)
    equal = [point for point in within if (point.defects_removed, -point.good_lost) == best]
    return equal[len(equal) // 2]


def _plot(curve: list[Point], offered: list[Point], chosen: Point) -> Pixels:
    _, lost, removed = 100 * np.array(curve).T
    return plotted(
        "good product lost (%)",
        "bad items removed (%)",
        lambda axes: (
            axes.plot(lost, removed, linewidth=3),
            axes.set(xlim=(-1, max(30, 110 * offered[-1].good_lost)), ylim=(0, 105)),
            axes.plot(100 * chosen.good_lost, 100 * chosen.defects_removed, "o", markersize=14),
            [axes.annotate(str(n), (100 * p.good_lost, 100 * p.defects_removed)) for n, p in enumerate(offered, 1)],
        ),
    )
