"""Quick networks that each learn from most of the answers, and together say what every picture is."""

from dataclasses import replace

import numpy as np
import torch

from sorter.items import Flags, Floats, Pixels
from sorter.training.batches import Examples
from sorter.training.labelling.learner import look_at, quick_recipe
from sorter.training.loop import Progress, Trainer
from sorter.training.networks import build_network
from sorter.vision.crop import CropSpec

MEMBER_STEPS = 300
_MEMBERS = 5
_MIRRORS = ((), (1, 2))
_SHARPNESS = 2
_TRUST = 0.9  # in an answer, before the picture is looked at


def ask_committee(
    answered: Examples, unanswered: Pixels, crop: CropSpec, is_good: Flags, steps: int, seed: int, progress: Progress
) -> Floats:
    """The probability of each class, for the answered crops and then the others."""
    count, recipe = len(answered.labels), quick_recipe(steps, crop)
    # Each class is dealt out evenly.
    folds = np.empty(count, np.intp)
    folds[np.lexsort((np.random.default_rng(seed).random(count), answered.labels))] = np.arange(count) % _MEMBERS
    unseen, votes = np.zeros((count, len(is_good))), np.zeros((len(unanswered), len(is_good)))
    for member in range(_MEMBERS):

        def report(_: str, done: int, total: int, member: int = member) -> None:
            progress("Sorting the pool", member * total + done, _MEMBERS * total)

        torch.manual_seed(seed + member)
        left_out = folds == member
        examples = replace(answered, weights=(~left_out).astype(np.float64))
        network = build_network(recipe, len(is_good), crop)
        network = Trainer(network, recipe, examples, examples, seed + member, None).run(None, report)
        scores = look_at(network, np.r_[answered.crops[left_out], unanswered], _MIRRORS)[0]
        unseen[left_out] = scores[: left_out.sum()]
        votes += scores[left_out.sum() :]
    return np.concatenate([_weighed_answers(answered, unseen, is_good), _normalised(votes**_SHARPNESS)])


def _weighed_answers(answered: Examples, unseen: Floats, is_good: Flags) -> Floats:
    """An answer gives way as far as a network that was never told it is sure that the other side is right."""
    given = np.eye(len(is_good))[answered.labels]
    same_side = is_good[answered.labels][:, None] == is_good
    agreement = (unseen * same_side).sum(axis=1, keepdims=True)
    # No network can confirm a defect that it has hardly been shown.
    agreement[np.bincount(answered.labels)[answered.labels] < _MEMBERS] = 1
    return _normalised(_TRUST * agreement * given + (1 - _TRUST) * unseen * ~same_side)


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
