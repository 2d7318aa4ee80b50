"""From class folders to a model file. A newcomer to training reads this first."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import timm
import torch
from torch import nn

from sorter import shipped
from sorter.grading.card import Card
from sorter.items import Ints, Pixels
from sorter.teaching.recipe import Recipe, load_recipe
from sorter.teaching.sets.crop_size import CropRequest
from sorter.teaching.sets.dataset import Dataset, load_dataset
from sorter.teaching.sets.splits import split
from sorter.training.batches import Examples
from sorter.training.first_stage import make_first_stage
from sorter.training.loop import Progress, Trainer
from sorter.training.model_file import write_model
from sorter.training.networks import Network, build_network

_TRANSFER = {"optimiser": "adamw", "rate": 0.0003, "head_rate_factor": 1, "decay": None, "batch": 32}


def find_recipe(name: str) -> Recipe:
    """A recipe file, a shipped recipe or, failing those, plain fine-tuning of the timm model of that name."""
    if Path(name).is_file() or (shipped.RECIPES / f"{name}.yaml").is_file() or not timm.is_model(name):
        return load_recipe(name)
    source = timm.get_pretrained_cfg(name.partition(".")[0])
    size_px = source.input_size[:0:-1] if source and source.fixed_input_size else None
    return load_recipe("fine-tune").model_copy(update={"name": name, "network": name, "size_px": size_px})


def load_for(recipe: Recipe, folder: Path, mm_per_px: float | None, progress: Progress) -> Dataset:
    request = CropRequest.of(recipe)
    return load_dataset(folder, request, mm_per_px, lambda done, total: progress("Reading pictures", done, total))


def examples_of(dataset: Dataset, rows: Ints) -> Examples:
    return Examples(dataset.crops[rows], dataset.labels[rows], dataset.groups[rows])


def train_model(
    dataset: Dataset,
    recipe: Recipe,
    out: Path,
    seed: int,
    progress: Progress,
    unlabelled: Pixels | None = None,
    examples: tuple[Examples, Examples] | None = None,
    good: Sequence[str] = (),
) -> Card:
    """Write the model to `out`. Checkpoints lie beside it until then, and a repeated call goes on from them.

    A recipe's teacher also passes on what it makes of the `unlabelled` crops. `examples` are those to train on and
    to hold out, in place of a split of the data set. A first stage is made for the `good` classes.
    """
    started_s = time.monotonic()
    recipe = recipe.model_copy(update={"rim_px": dataset.crop.rim_px})
    taught, held_out = examples or (
        examples_of(dataset, rows) for rows in split(dataset, recipe.validation_share, seed)
    )
    checkpoints = {stage: out.with_name(f"{out.name}.{stage}") for stage in ("teacher", "transfer", "checkpoint")}

    network: nn.Module
    if recipe.network in ("knn", "svm"):
        from sorter.training.measured import fit_measured

        network = fit_measured(
            "knn" if recipe.network == "knn" else "svm", taught.crops, taught.labels, len(dataset.classes)
        )
    else:
        network = train_network(dataset, recipe, (taught, held_out), unlabelled, checkpoints, seed, progress)

    progress("Exporting and calibrating", 0, 1)
    card = Card(
        **dataset.card_fields(),
        notes=recipe.notes,
        credit=recipe.credit,
        recipe=_without_paths(recipe) | {"seed": seed},
        scores={"training_s": round(time.monotonic() - started_s)},
    )
    first_stage_for = partial(
        make_first_stage, recipe=recipe, examples=(taught, held_out), good=good, seed=seed, progress=progress
    )
    card = write_model(network, recipe, card, taught, held_out, out, seed, first_stage_for)
    for checkpoint in checkpoints.values():
        checkpoint.unlink(missing_ok=True)
    return card


def train_network(
    dataset: Dataset,
    recipe: Recipe,
    examples: tuple[Examples, Examples],
    unlabelled: Pixels | None,
    checkpoints: dict[str, Path],
    seed: int,
    progress: Progress,
) -> Network:
    def start(recipe: Recipe) -> Network:
        torch.manual_seed(seed)
        return build_network(recipe, len(dataset.classes), dataset.crop)

    def fit(network: Network, recipe: Recipe, stage: str, teacher: Network | None = None) -> Network:
        taught, held_out = examples
        if teacher and unlabelled is not None:
            taught = taught.with_unlabelled(unlabelled)
        return Trainer(network, recipe, taught, held_out, seed, teacher).run(checkpoints[stage], progress)

    student, teacher = start(recipe), None
    if lesson := _teachers_recipe(recipe):
        teacher = fit(start(lesson), lesson, "teacher")
        if recipe.transfer_steps:
            # A paper's schedule is for fine-tuning, and would hardly move random weights.
            steps = min(recipe.transfer_steps, recipe.max_steps or recipe.transfer_steps)
            transfer = recipe.model_copy(update=_TRANSFER | {"min_steps": steps, "max_steps": steps})
            student, teacher = fit(student, transfer, "transfer", teacher), None
    return fit(student, recipe, "checkpoint", teacher)


def _teachers_recipe(recipe: Recipe) -> Recipe | None:
    if not recipe.teacher or recipe.weights:
        return None
    teacher = load_recipe(recipe.teacher)
    limits = [steps for steps in (teacher.max_steps, recipe.max_steps) if steps]
    same_crops = {"whole_picture": recipe.whole_picture, "rim_px": recipe.rim_px}
    return teacher.model_copy(update=same_crops | {"max_steps": min(limits, default=None)})


def _without_paths(recipe: Recipe) -> dict[str, object]:
    """A model is passed around, and should not tell where on a PC its files lay."""
    files = {key: Path(path).name for key in ("weights", "teacher") if (path := getattr(recipe, key))}
    return recipe.model_dump(mode="json", exclude={"notes", "credit"}, exclude_none=True) | files
