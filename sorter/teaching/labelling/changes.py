"""What a new model would change, on those of a set's pictures that it was never trained on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sorter.config.product import ACCEPT_NAME
from sorter.grading.grader import Grader
from sorter.teaching.labelling.page import Outlook
from sorter.teaching.labelling.pool import Pool, is_reserved
from sorter.teaching.sets.crops import crop_photos

_MOST_UNANSWERED = 1000


@dataclass(frozen=True)
class Sorted:
    outlet: str
    saleable: bool


@dataclass(frozen=True)
class Changes:
    moves: dict[tuple[str, str], list[Path]]  # the pictures by their outlets before and after, equal ones too
    before: Outlook  # on the checks
    after: Outlook
    on_this_machine: Outlook  # after, on the checks that can be a model's trial


def changes_of(pool: Pool, before: Grader | None, after: Grader, trial_prefix: str | None) -> Changes:
    """With no grader `before`, everything was accepted."""
    contents = pool.contents()
    taught_classes = set(contents.taught.values())  # the checks of any other class were trained on
    checks = [path for path, name in contents.checks.items() if name in taught_classes]
    paths = checks + [path for path in contents.waiting if is_reserved(path)][:_MOST_UNANSWERED]
    now = sorted_by(after, paths, pool.mm_per_px)
    was = sorted_by(before, paths, pool.mm_per_px) if before else dict.fromkeys(now, Sorted(ACCEPT_NAME, True))
    readable = [path for path in paths if path in was and path in now]
    moves = defaultdict(list)
    for path in readable:
        moves[was[path].outlet, now[path].outlet].append(path)

    def outlook(fates: dict[Path, Sorted], prefix: str) -> Outlook:
        own = [path for path in readable if path in contents.checks and path.name.startswith(prefix)]
        removed = np.array([not fates[path].saleable for path in own], bool)
        return Outlook.of(removed, np.array([contents.checks[path] in contents.good for path in own], bool))

    trial = outlook(now, trial_prefix) if trial_prefix else Outlook()
    return Changes(dict(moves), outlook(was, ""), outlook(now, ""), trial)


def sorted_by(grader: Grader, paths: Sequence[Path], mm_per_px: float | None) -> dict[Path, Sorted]:
    card, rules = grader.classifier.card if grader.classifier else None, grader.rules
    fates = {}
    for part in crop_photos(paths, grader.crop, mm_per_px or (card and card.photo_mm_per_px) or 1):
        grader.grade(part.measurements, part.crops)
        for row, grade in zip(part.rows, part.measurements["grade"], strict=True):
            fates[paths[row]] = Sorted(rules.outlet_names[grade].casefold(), bool(rules.saleable[grade]))
    return fates
