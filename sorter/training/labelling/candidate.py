"""A newly trained model as the page shows it, and its trial on the checks that the machine itself took."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import onnx

from sorter.config.line import Grading
from sorter.config.product import Product
from sorter.grading.classifier import Classifier
from sorter.grading.grader import Grader
from sorter.grading.rules import Rules
from sorter.runtime.trust import passes_trial
from sorter.teaching.labelling import shown
from sorter.teaching.labelling.changes import changes_of
from sorter.teaching.labelling.page import Outlook
from sorter.teaching.labelling.pool import Pool, class_counts
from sorter.teaching.labelling.running import RunningProduct
from sorter.teaching.onnx_files.graphs import save_with_card

_GRADING = Grading(provider="cpu", threads=1)
_FEW_PICTURES = 15


def describe_candidate(
    pool: Pool, model: Path, running: RunningProduct | None, old_product: Product | None, product: Product
) -> dict[str, Any]:
    """`product` is as it would run with the model."""
    classifier = Classifier(model, _GRADING)
    old = Grader.load(old_product, _GRADING) if old_product else None
    new = Grader(product, classifier, Rules(product, classifier.card))
    changes = changes_of(pool, old, new, running.poured_prefix if running else None)
    passed = _passes(changes.on_this_machine)
    accepted_on = running.pictures_identity if running and passed else None
    if running and running.needs_trial and accepted_on != classifier.card.accepted_on:
        save_with_card(onnx.load(model), classifier.card.model_copy(update={"accepted_on": accepted_on}), model)
        classifier = Classifier(model, _GRADING)
    known, contents = {name.casefold() for name in classifier.card.classes}, pool.contents()
    taught = class_counts(contents.taught)
    return {
        "model": model,
        "digest": classifier.digest,
        "good": contents.good,
        "scarce": [name for name in classifier.card.classes if taught.get(name, 0) < _FEW_PICTURES],
        "against": old and {"name": old.product.name, "digest": old.digest},
        "may_sort": passed or not (running and running.needs_trial),
        "forgotten": [name for name in (running.classes if running else []) if name.casefold() not in known],
        "moves": shown.moves(changes.moves),
        "before": asdict(changes.before),
        "after": asdict(changes.after),
    }


def _passes(trial: Outlook) -> bool:
    lost, removed = trial.good_lost_percent, trial.defects_removed_percent
    if lost is None or removed is None:
        return False
    return passes_trial(lost.pictures, removed.pictures, lost.estimate / 100, removed.estimate / 100)
