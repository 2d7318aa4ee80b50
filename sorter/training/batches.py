"""What a network is shown at each step."""

import math
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils import data

from sorter.items import Ints, Pixels
from sorter.training.augment import Augmenter, Lights
from sorter.training.recipe import Recipe
from sorter.training.strangers import make_strangers

_MOST_EXTRA_PASSES = 120  # through a small set, to reach a recipe's `min_steps`
_MOST_WORKERS = 12
_SEAM_SHARE = 0.15  # of the length, over which two crops that are joined end to end fade into each other
_UNLABELLED = -1


@dataclass(frozen=True)
class Examples:
    crops: Pixels
    labels: Ints
    sources: Ints  # shared by the crops of one photo or stretch of time

    def with_unlabelled(self, crops: Pixels) -> "Examples":
        """Only a teacher can say what these are."""
        unknown = np.full(len(crops), _UNLABELLED)
        return Examples(np.r_[self.crops, crops], np.r_[self.labels, unknown], np.r_[self.sources, unknown])


class Batch(NamedTuple):
    clear: Tensor  # the real crops, varied
    rough: Tensor  # the same as a cheap camera may give them, and then any made-up strangers
    wanted: Tensor  # each real crop's share of each class


class Batches(data.Dataset[Batch]):
    """A batch depends on the seed and the step alone, so neither resuming nor the number of workers changes it."""

    def __init__(self, taught: Examples, recipe: Recipe, seed: int) -> None:
        self._taught, self._recipe, self._seed = taught, recipe, seed
        self._lights = Lights(taught.crops, taught.labels, taught.sources) if recipe.relight else None
        labelled = taught.labels != _UNLABELLED
        self.class_sizes = np.bincount(taught.labels[labelled])
        self._wanted = (taught.labels[:, None] == np.arange(len(self.class_sizes))).astype(np.float32)
        # This is half of the balancing. The other half is a handicap on the logits.
        self._chances = self.class_sizes[taught.labels] ** (-recipe.balance / 2)
        self._chances[~labelled] = self._chances[labelled].mean()
        self._drawn: dict[int, Ints] = {}
        steps_a_pass = len(taught.labels) / recipe.batch
        least_steps = min(recipe.min_steps, _MOST_EXTRA_PASSES * steps_a_pass)
        self.steps_an_epoch = math.ceil(max(steps_a_pass, least_steps / recipe.epochs))

    def __len__(self) -> int:
        steps = self._recipe.epochs * self.steps_an_epoch
        return min(steps, self._recipe.max_steps or steps)

    def __getitem__(self, step: int) -> Batch:
        step = self.first_showing(step)
        recipe, chosen, one_class = self._recipe, self._rows(step), len(self.class_sizes) == 1
        random = np.random.default_rng([self._seed, 1, step])
        augment = Augmenter(recipe, random)
        crops = self._taught.crops[chosen]
        if recipe.strangers:
            sources = crops if one_class else crops[: math.ceil(recipe.strangers * len(crops))]
            crops = np.concatenate([crops, make_strangers(sources, random, blemishes=one_class)])
        varied = augment(crops, self._lights.changes(chosen, random) if self._lights else None)
        real, wanted = varied[: len(chosen)], self._wanted[chosen]
        if recipe.mixup and not one_class:
            _blend(real, wanted, np.flatnonzero(random.random(len(real)) < recipe.mixup), random)
        return Batch(*map(torch.from_numpy, (real, augment.roughened(varied), wanted)))

    def first_showing(self, step: int) -> int:
        return step % self._recipe.repeat_steps if self._recipe.repeat_steps else step

    def from_step(self, first: int, device: torch.device) -> Iterator[Batch]:
        """A GPU would wait for one core, so there the spare ones prepare batches ahead, if they can share the crops."""
        ahead = device.type == "cuda" and sys.platform == "linux"
        workers = min((os.cpu_count() or 1) - 1, _MOST_WORKERS) if ahead else 0
        yield from data.DataLoader(
            self,
            batch_size=None,
            sampler=range(first, len(self)),
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,
            worker_init_fn=lambda _: cv2.setNumThreads(0),
            pin_memory=ahead,
            generator=torch.Generator(),  # or starting would use up a number of the stream that dropout draws on
        )

    def _rows(self, step: int) -> Ints:
        epoch, place = divmod(step, self.steps_an_epoch)
        if epoch not in self._drawn:
            random = np.random.default_rng([self._seed, 0, epoch])
            rows = _draw(self._chances, self.steps_an_epoch * self._recipe.batch, random)
            self._drawn = {epoch: rows.reshape(self.steps_an_epoch, -1)}
        return np.asarray(self._drawn[epoch][place])


def _blend(crops: Pixels, wanted: np.ndarray, rows: Ints, random: np.random.Generator) -> None:
    """Each of these rows takes on some of its neighbour: a little all over, or the whole of one end."""
    height, width = crops.shape[1:3]
    along = np.linspace(0, 1, width, dtype=np.float32)
    for row, other, its_classes in zip(rows, crops[rows - 1], wanted[rows - 1], strict=True):
        if random.random() < 0.5:
            shares = np.full_like(along, random.uniform(0, 0.5))
        else:
            shares = (0.5 + (along[:: random.choice([-1, 1])] - random.uniform(0.5, 0.7)) / _SEAM_SHARE).clip(0, 1)
        weights = np.tile(shares, (height, 1))
        crops[row] = cv2.blendLinear(other, crops[row], weights, 1 - weights)
        wanted[row] += shares.mean() * (its_classes - wanted[row])


def _draw(chances: np.ndarray, count: int, random: np.random.Generator) -> Ints:
    """Indices in proportion to their chances, as evenly as whole numbers allow, shuffled."""
    edges = chances.cumsum() / chances.sum() * count
    return random.permutation(np.searchsorted(edges, np.arange(count) + random.random()).clip(0, len(chances) - 1))
