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
from sorter.items import Pixels
from sorter.runtime.machine import operating_settings

_THRESHOLDS = 1 / (1 + np.exp(-np.linspace(5, -5, 81)))  # from the gentlest to the keenest
_OFFERED_LOSSES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.25)
_LEAST_GOOD, _LEAST_BAD = 50, 20
_LEAST_REMOVED, _MOST_LOST = 0.8, 0.15


class Point(NamedTuple):
    threshold: float
    good_lost: float
    defects_removed: float


def measure_sensitivity(session: Session) -> Finding:
    product = session.need_product()
    grader = Grader.load(product, session.line.grading)
    if grader.classifier is None:
        raise SorterError(f"{product.name} grades by size alone, so it has no sensitivity. Its bands are in its file.")
    sample = take_sample(session, grader)
    if not 0 < sample.good.sum() < len(sample.good):
        raise NotSeen("The sample must hold both good and bad items.")
    curve = [_point(grader, sample, threshold) for threshold in _THRESHOLDS.tolist()]
    offered = list(dict.fromkeys(_best_within(curve, loss) for loss in _OFFERED_LOSSES))
    allowed = offered.index(_best_within(offered, product.allowed_loss))
    return _choose(session, grader.classifier.digest, sample, curve, offered, allowed)


def _choose(
    session: Session, digest: str, sample: Sample, curve: list[Point], offered: list[Point], default: int
) -> Finding:
    operator, product = session.operator, session.need_product()
    operator.tell("\n  point   bad removed   good lost")
    for number, point in enumerate(offered, 1):
        operator.tell(f"  {number:5}   {point.defects_removed:11.1%}   {point.good_lost:9.1%}")
    index = operator.ask(count("point", "Which point suits you?", 1, len(offered), default + 1)) - 1
    point, good = offered[index], round(float(sample.good.sum()))
    bad, fact = (
        len(sample.good) - good,
        f"It removes {point.defects_removed:.1%} of the bad and loses {point.good_lost:.1%} of the good.",
    )
    results = session.product_results
    passed = results.trials[digest].passed if digest in results.trials else None
    if sample.proves:
        enough = good >= _LEAST_GOOD and bad >= _LEAST_BAD
        passed = enough and point.defects_removed >= _LEAST_REMOVED and point.good_lost <= _MOST_LOST
        checks = [
            check(
                f"The sample has {good} good and {bad} bad items.", enough, f"It needs {_LEAST_GOOD} and {_LEAST_BAD}."
            ),
            check(
                fact + (" The model is accepted for this machine." if passed else ""),
                passed,
                f"To be accepted, a model must remove {_LEAST_REMOVED:.0%} and lose at most {_MOST_LOST:.0%}. "
                "Choose `adjust` for another point, or teach a model here with `sorter teach`.",
            ),
        ]
    else:
        checks = [
            Check("good", fact),
            Check("warning", "This is an estimate. Only a labelled sample seen by this machine can accept the model."),
        ]
    trial = ModelTrial(
        passed=passed,
        defect_threshold=point.threshold,
        typed=operating_settings(product),
        good_lost=point.good_lost,
        defects_removed=point.defects_removed,
        items=len(sample.good),
    )
    return Finding(
        checks,
        trial.model_dump(exclude={"typed"}) | {"points": [each._asdict() for each in offered]},
        lambda: _plot(curve, offered, point),
        product=results.model_copy(update={"trials": results.trials | {digest: trial}}),
        adjust=lambda: _choose(session, digest, sample, curve, offered, index),
    )


def _point(grader: Grader, sample: Sample, threshold: float) -> Point:
    """By the product's whole rules, so that novelty and size bands count too."""
    rules = grader.with_rules_of(grader.product.model_copy(update={"defect_threshold": threshold})).rules
    grades = rules.judge(sample.scores, sample.novelty, sample.items).grade
    lost, removed = Tradeoff.of(~rules.saleable[grades], sample.good)
    return Point(threshold, lost or 0, removed or 0)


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
