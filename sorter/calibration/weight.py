"""The weight step: grams for each mm² of an item's outline, from a counted and weighed sample."""

import numpy as np

from sorter.calibration.drawing import plotted
from sorter.calibration.finding import Finding, NotSeen, check
from sorter.calibration.operator import Task, count, number
from sorter.calibration.session import Session
from sorter.calibration.watching import ejecting_pipeline, fed_items, still_picture
from sorter.config.calibration import Measured
from sorter.items import Floats, Reason
from sorter.vision.photo.stills import find_objects
from sorter.vision.scale import Scale
from sorter.vision.shapes import measure

_ENOUGH_ITEMS = 30
_MOST_MISCOUNT = 0.1
_GRAMS_PER_MM2 = (0.0003, 0.05)  # from chaff to chestnuts


def measure_weight(session: Session) -> Finding:
    product, operator = session.need_product(), session.operator
    operator.tell(f"Count out about 100 ordinary items of {product.name}, and weigh them together.")
    items = operator.ask(count("items", "How many are there?", 1, 100_000))
    grams = operator.ask(number("grams", "What do they weigh?", "g", 0.01, 100_000))
    session.do(Task.COUNTED_SAMPLE, "Run the belt. At the cue, feed those items past the camera, apart.")
    areas_mm2, seen = _areas(session, items)
    if not len(areas_mm2):
        raise NotSeen("No item was seen whole and alone. Feed them further apart.")
    grams_per_mm2 = grams / items / float(areas_mm2.mean())
    checks = [
        check(
            f"The camera counted {seen} of your {items} items.",
            abs(seen - items) <= _MOST_MISCOUNT * items,
            "Count them again, and feed them apart.",
        ),
        check(
            f"An item weighs {grams / items:.3g} g and covers {areas_mm2.mean():.0f} mm², so weight is estimated as "
            f"{grams_per_mm2:.3g} g for each mm².",
            _GRAMS_PER_MM2[0] < grams_per_mm2 < _GRAMS_PER_MM2[1],
            "No seed is like that. Give the weight in grams, without the container.",
        ),
        check(f"{len(areas_mm2)} were measured.", len(areas_mm2) >= _ENOUGH_ITEMS, "Use more.", "warning"),
    ]
    measured = Measured(value=grams_per_mm2, typed=product.grams_per_mm2, step="weight")
    return Finding(
        checks,
        {"grams_per_mm2": grams_per_mm2, "items_seen": seen},
        lambda: plotted("estimated weight (g)", "items", lambda axes: axes.hist(areas_mm2 * grams_per_mm2, 20)),
        product=session.product_results.model_copy(update={"grams_per_mm2": measured}),
    )


def _areas(session: Session, items: int) -> tuple[Floats, int]:
    """Of the items that were seen whole and alone; and how many were seen at all."""
    line = session.line
    scale = Scale.of_line(line)
    if session.rig.still:
        found = find_objects(still_picture(session))
        areas_mm2 = measure(found.outlines, scale).area_mm2 if len(found.outlines) else np.empty(0)
        return areas_mm2[~found.clump], len(areas_mm2)
    pipeline = ejecting_pipeline(session, line, line.ejectors[0].name)
    with session.watch(cue="Feed them now.") as view:
        parts = [
            np.where(settled.reason == Reason.GRADE, measure(settled.outlines, scale).area_mm2, np.nan)
            for settled in fed_items(view.frames, pipeline, items)
        ]
    areas_mm2 = np.concatenate(parts)
    return areas_mm2[np.isfinite(areas_mm2)], len(areas_mm2)
