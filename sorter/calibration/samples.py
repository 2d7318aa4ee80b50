"""What a product's model says of a sample: class folders, two feeds of known quality, or one recording of anything."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from sorter.calibration.finding import NotSeen
from sorter.calibration.operator import Task, agrees
from sorter.calibration.rig import Recorded
from sorter.calibration.session import Session
from sorter.calibration.watching import fed_items, stored_or_learned
from sorter.capture.frame import Conditions
from sorter.capture.pictures import list_pictures
from sorter.config.calibration import PICTURE_STEPS
from sorter.errors import SorterError
from sorter.grading.card import Scores
from sorter.grading.grader import Grader
from sorter.items import Flags, Rows
from sorter.pipeline import Pipeline
from sorter.vision.belt.background import Belts

_MOST_FED_ITEMS = 20_000


class Sample(NamedTuple):
    items: Rows  # ITEM
    scores: Scores
    novelty: Scores
    good: Flags | None  # None if the sample is not labelled
    proves: bool  # it is labelled, and was seen by this machine's camera
    blur_mm: tuple[float, float] | None = None  # of the good items' pictures, if enough were fed


def take_sample(session: Session, grader: Grader) -> Sample:
    rig = session.rig
    if isinstance(rig, Recorded):
        if rig.still or len(rig.paths) > 2:
            raise SorterError("Give a folder with a subfolder for each class, or recordings: good items, then bad.")
        if _holds_classes(rig.paths[0]):
            return _from_folders(session, grader, rig.paths[0])
        if len(rig.paths) == 1:
            return _fed(session, grader)
    session.do(Task.GOOD_SAMPLE, "Pick out 100 or more GOOD items. Run the belt, and at the cue feed them in one go.")
    good = _fed(session, grader)
    session.do(Task.DEFECT_SAMPLE, "Pick out 50 or more BAD items of all kinds. At the cue, feed them in one go.")
    bad = _fed(session, grader)
    items, scores, novelty = _joined([good[:3], bad[:3]])
    return Sample(items, scores, novelty, np.arange(len(items)) < len(good.items), True, good.blur_mm)


def _holds_classes(path: Path) -> bool:
    return path.is_dir() and not list_pictures(path) and not (path / "frames").is_dir()


def _fed(session: Session, grader: Grader) -> Sample:
    line = session.line
    sessions = [session, session.of_opposite()] if line.opposite_camera else [session]
    belts = [Belts(belt, belt) for belt in map(stored_or_learned, sessions)]
    # Nothing is ejected, so the product's outlets need not exist yet.
    bank = line.ejectors[0].name
    grades = tuple(
        grade.model_copy(update={"outlet": bank, "saleable": grade.is_saleable}) for grade in grader.product.grades
    )
    looking = grader.with_rules_of(
        grader.product.model_copy(update={"grades": grades, "fallback": bank, "usual_blur_mm": None})
    )
    pipeline, parts, total = Pipeline.of(line.sides, looking, belts), [], 0
    with session.watch_all("Feed them now.") as view:
        for settled in fed_items(view.frames, pipeline):
            decisions = pipeline.decide(settled, Conditions())
            parts.append((decisions.items[decisions.graded], decisions.scores, decisions.novelty))
            if (total := total + len(decisions.graded)) >= _MOST_FED_ITEMS:
                break
    if not total:
        raise NotSeen("No item was seen whole and alone. Feed them further apart.")
    return Sample(*_joined(parts), None, False, pipeline.view.blur.usual_mm)


def _joined(parts: list[tuple[Rows, Scores, Scores]]) -> tuple[Rows, Scores, Scores]:
    items, scores, novelty = map(np.concatenate, zip(*parts, strict=True))
    return items, scores, novelty


def _from_folders(session: Session, grader: Grader, folder: Path) -> Sample:
    from sorter.teaching.evaluation.evaluate import load_for, taught_on  # slow to load

    dataset = load_for(grader, folder, None)
    for warning in dataset.warnings:
        session.operator.tell(warning)
    classes = grader.classifier.card.classes if grader.classifier else ()
    known = {name.casefold(): bool(good) for name, good in zip(classes, grader.rules.good_classes, strict=True)}
    known = {"good": True, "bad": False} | known
    if unknown := [name for name in dataset.classes if name.casefold() not in known]:
        raise SorterError(f"Is the folder `{unknown[0]}` good or bad? Name it as one of: {', '.join(known)}.")
    taught = taught_on(grader, dataset)
    if taught.any():
        session.operator.tell(f"The model was taught on {taught.sum()} of these pictures, so those prove nothing.")
        dataset = dataset if taught.all() else dataset.take(np.flatnonzero(~taught))
    items = dataset.measurements.copy()
    scores, novelty = grader.grade(items, dataset.crops)
    good = np.array([known[name.casefold()] for name in dataset.classes])[dataset.labels]
    text = "Were these pictures taken by this machine's camera, as it is set now?"
    known_own = dataset.machine == session.machine.identity and _since_calibration(session, dataset.paths)
    proves = not taught.all() and (known_own or agrees(session.operator, "own_pictures", text, "no"))
    return Sample(items, scores, novelty, good, proves)


def _since_calibration(session: Session, paths: list[Path]) -> bool:
    """Whether all were saved after the last step that changes what a model is shown."""
    steps = session.machine.calibration.steps
    changed_at = max((steps[name].at.timestamp() for name in PICTURE_STEPS if name in steps), default=0)
    return all(path.stat().st_mtime > changed_at for path in paths)
