"""Training the line's model on a set that has a pool.

The answers are few, mostly about close calls, and some are wrong. So a committee of quick networks learns from them
first and says what the rest of the pool is, and the line's model learns from all of it. Its thresholds come from the
checks alone, which were drawn by lot: among close calls, far more good items look bad than on the belt.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sorter.errors import SorterError
from sorter.grading.card import Card
from sorter.items import Flags, Floats, Ints, Pixels
from sorter.teaching.labelling.pool import Pool, is_reserved
from sorter.teaching.product_file import good_classes
from sorter.teaching.recipe import Recipe
from sorter.teaching.sets.class_folders import ClassFolders, pictures_by_class
from sorter.teaching.sets.crop_size import CropRequest
from sorter.teaching.sets.crops import crop_photos
from sorter.teaching.sets.dataset import Dataset, load_dataset, survey_crop
from sorter.teaching.sets.names import sources
from sorter.teaching.sets.splits import split
from sorter.training.batches import Examples
from sorter.training.labelling.committee import MEMBER_STEPS, ask_committee
from sorter.training.loop import Progress
from sorter.training.train import examples_of, train_model

_MOST_UNANSWERED = 6000
_MOST_UNANSWERED_BYTES = 500_000_000
_LEAST_GOOD_CHECKS = 15
_ANSWERED_SHARE = 0.4  # of what the line's model is shown, at least
_MOST_DEFAULT_STEPS = 2400  # with a committee before it, more gains nothing


@dataclass(frozen=True)
class Pooled:
    dataset: Dataset  # the pictures that have an answer
    good: list[str]
    is_check: Flags  # none where they are too few to set thresholds by
    unanswered_paths: list[Path]
    unanswered: Pixels


def load_pooled(
    recipe: Recipe, pool: Pool, mm_per_px: float | None, progress: Progress, good: Sequence[str] = ()
) -> Pooled:
    contents, mm_per_px = pool.contents(), mm_per_px or pool.mm_per_px
    if not contents.answered:
        raise SorterError(f"No picture in {pool.folder} has an answer yet. Give some with `sorter label`.")
    waiting = [path for path in contents.waiting if not is_reserved(path)][:_MOST_UNANSWERED]
    everything = pictures_by_class(pool.folder) | ({"": waiting} if waiting else {})
    crop = survey_crop(ClassFolders(pool.folder, everything, []), CropRequest.of(recipe), mm_per_px)
    dataset = load_dataset(pool.folder, crop, mm_per_px, lambda done, total: progress("Reading pictures", done, total))
    accepted = good_classes(dataset.classes, good) if good else contents.good

    # Every class must be trained on, even if its only pictures are checks.
    is_check = np.array([path in contents.checks for path in dataset.paths])
    is_check &= np.isin(dataset.labels, dataset.labels[~is_check])
    is_good = np.isin(dataset.classes, accepted or dataset.classes)[dataset.labels]
    if np.sum(is_check & is_good) < _LEAST_GOOD_CHECKS:
        is_check[:] = False
        dataset.warnings.append(
            f"Fewer than {_LEAST_GOOD_CHECKS} good pictures were drawn by lot, so the thresholds and figures rest on "
            "chosen ones, and may be far off. Answer more pages of `sorter label`."
        )

    waiting = waiting[: _MOST_UNANSWERED_BYTES // dataset.crops[0].nbytes]
    parts = list(crop_photos(waiting, crop, mm_per_px or 1))
    paths = [waiting[row] for part in parts for row in part.rows]
    return Pooled(
        dataset, accepted, is_check, paths, np.concatenate([dataset.crops[:0], *(each.crops for each in parts)])
    )


def train_pooled(pooled: Pooled, recipe: Recipe, out: Path, seed: int, progress: Progress) -> Card:
    dataset = pooled.dataset
    taught_rows, held_rows = _sides(pooled, recipe, seed)
    taught = examples_of(dataset, taught_rows)
    # With one class there is nothing to tell the pool's defects by, and they would be taught as good.
    if len(pooled.unanswered) and len(dataset.classes) > 1:
        steps = min(MEMBER_STEPS, recipe.max_steps or MEMBER_STEPS)
        is_good = np.isin(dataset.classes, pooled.good)
        shares = ask_committee(taught, pooled.unanswered, dataset.crop, is_good, steps, seed, progress)
        taught = _with_pool(pooled, taught_rows, shares)
        if recipe.name == "default" and recipe.max_steps:
            recipe = recipe.model_copy(update={"max_steps": min(recipe.max_steps, _MOST_DEFAULT_STEPS)})
    examples = taught, examples_of(dataset, held_rows)
    return train_model(dataset, recipe, out, seed, progress, examples=examples, good=pooled.good)


def _sides(pooled: Pooled, recipe: Recipe, seed: int) -> tuple[Ints, Ints]:
    if pooled.is_check.any():
        return np.flatnonzero(~pooled.is_check), np.flatnonzero(pooled.is_check)
    # A defect that has been seen only once is trained on.
    dataset = pooled.dataset
    items_a_class = np.bincount(dataset.labels[np.unique(dataset.items, return_index=True)[1]])
    rows = np.flatnonzero(items_a_class[dataset.labels] > 1)
    if not len(rows):
        raise SorterError(f"{dataset.folder} has too few answers to train on. Give more with `sorter label`.")
    present, labels = np.unique(dataset.labels[rows], return_inverse=True)
    divisible = replace(dataset.take(rows), labels=labels, classes=tuple(dataset.classes[each] for each in present))
    held = rows[split(divisible, recipe.validation_share, seed)[1]]
    return np.setdiff1d(np.arange(len(dataset)), held), held


def _with_pool(pooled: Pooled, rows: Ints, shares: Floats) -> Examples:
    """`shares` are of these rows of the data set, and then of the unanswered crops."""
    dataset, answered, unanswered = pooled.dataset, len(rows), len(pooled.unanswered)
    labels = np.r_[dataset.labels[rows], shares[answered:].argmax(axis=1)]
    paths = [*(dataset.paths[row] for row in rows), *pooled.unanswered_paths]
    in_name_order = np.argsort([path.name for path in paths])
    groups = np.empty_like(labels)
    groups[in_name_order] = sources([paths[row] for row in in_name_order], labels[in_name_order])
    weight = max(_ANSWERED_SHARE / (1 - _ANSWERED_SHARE) * unanswered / answered, 1)
    weights = np.r_[np.full(answered, weight), np.ones(unanswered)]
    return Examples(np.r_[dataset.crops[rows], pooled.unanswered], labels, groups, shares, weights)
