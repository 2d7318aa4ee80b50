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

from sorter.items import Floats, Ints, Pixels
from sorter.teaching.recipe import Recipe
from sorter.teaching.variation.augment import Augmenter, Lights
from sorter.teaching.variation.blends import blend
from sorter.teaching.variation.strangers import make_strangers
from sorter.training.setups import disparity_of, source_weights, widened

_MOST_EXTRA_PASSES = 120  # through a small set, to reach a recipe's `min_steps`
_MOST_WORKERS = 12
_UNLABELLED = -1
MIRRORS = ((), (1, 2), (1,), (2,))  # a batch that comes again is mirrored in these axes


@dataclass(frozen=True)
class Examples:
    crops: Pixels
    labels: Ints
    sources: Ints  # shared by the crops of one photo or stretch of time
    shares: Floats | None = None  # each crop's probability of each class, where its label is not certain
    weights: Floats | None = None  # how often each is shown, if not equally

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
        self._taught, self._seed = taught, seed
        self._lights = Lights(taught.crops, taught.labels, taught.sources) if recipe.relight else None
        self.disparity = disparity_of(self._lights.spread) if self._lights and recipe.mixed_setups else 0
        self._recipe = recipe.model_copy(update={"augment": widened(recipe.augment, self.disparity)})
        labelled = taught.labels != _UNLABELLED
        self.class_sizes = np.bincount(taught.labels[labelled])
        self._wanted = (taught.labels[:, None] == np.arange(len(self.class_sizes))).astype(np.float32)
        if taught.shares is not None:
            self._wanted = taught.shares.astype(np.float32)
        # This is half of the balancing. The other half is a handicap on the logits.
        self._chances = self.class_sizes[taught.labels] ** (-recipe.balance / 2)
        self._chances *= source_weights(taught.labels, taught.sources, self.disparity)
        self._chances[~labelled] = self._chances[labelled].mean()
        if taught.weights is not None:
            self._chances *= taught.weights
        self._drawn: dict[int, Ints] = {}
        steps_a_pass = len(taught.labels) / recipe.batch
        least_steps = min(recipe.min_steps, _MOST_EXTRA_PASSES * steps_a_pass)
        self.steps_an_epoch = math.ceil(max(steps_a_pass, least_steps / recipe.epochs))

    def __len__(self) -> int:
        steps = self._recipe.epochs * self.steps_an_epoch
        return min(steps, self._recipe.max_steps or steps)

    def __getitem__(self, step: int) -> Batch:
        repeat, step = self.showing(step)
        recipe, chosen, one_class = self._recipe, self._rows(step), len(self.class_sizes) == 1
        random = np.random.default_rng([self._seed, 1, step])
        augment = Augmenter(recipe, random)
        crops = self._taught.crops[chosen]
        if recipe.strangers:
            sources = crops if one_class else crops[: math.ceil(recipe.strangers * len(crops))]
            crops = np.concatenate([crops, make_strangers(sources, random, blemishes=one_class)])
        varied = augment(crops, self._lights.changes(chosen, random) if self._lights else None)
        real, wanted = varied[: len(chosen)], self._wanted[chosen]
        rows = np.flatnonzero(random.random(len(real)) < (0 if one_class else recipe.mixup))
        for row, other, its_classes in zip(rows, real[rows - 1], wanted[rows - 1], strict=True):
            real[row], share = blend(real[row], other, random)
            wanted[row] += share * (its_classes - wanted[row])
        clear, rough = torch.from_numpy(real), torch.from_numpy(augment.roughened(varied))
        return Batch(clear, rough.flip(MIRRORS[repeat % 4 * recipe.augment.flips]), torch.from_numpy(wanted))

    def showing(self, step: int) -> tuple[int, int]:
        """How often this step's batch has been shown before, and at which step first."""
        return divmod(step, self._recipe.repeat_steps or len(self))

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


def _draw(chances: np.ndarray, count: int, random: np.random.Generator) -> Ints:
    """Indices in proportion to their chances, as evenly as whole numbers allow, shuffled."""
    edges = chances.cumsum() / chances.sum() * count
    return random.permutation(np.searchsorted(edges, np.arange(count) + random.random()).clip(0, len(chances) - 1))
