"""From class folders to a model file. A newcomer to training reads this first."""

import time
from pathlib import Path

import timm
import torch
from torch import nn

from sorter import shipped
from sorter.grading.card import Card
from sorter.training.crop_size import CropRequest
from sorter.training.dataset import Dataset, load_dataset
from sorter.training.loop import Examples, Progress, Trainer
from sorter.training.model_file import write_model
from sorter.training.networks import Network, build_network
from sorter.training.recipe import Recipe, load_recipe
from sorter.training.splits import split


def find_recipe(name: str) -> Recipe:
    """A recipe file, a shipped recipe or, failing those, plain fine-tuning of the timm model of that name."""
    if Path(name).is_file() or (shipped.RECIPES / f"{name}.yaml").is_file() or not timm.is_model(name):
        return load_recipe(name)
    source = timm.get_pretrained_cfg(name.partition(".")[0])
    size_px = source.input_size[:0:-1] if source and source.fixed_input_size else None
    return load_recipe("fine-tune").model_copy(update={"name": name, "network": name, "size_px": size_px})


def load_for(recipe: Recipe, folder: Path, mm_per_px: float | None, progress: Progress) -> Dataset:
    request = CropRequest(recipe.area_px, recipe.size_px, recipe.whole_picture)
    return load_dataset(folder, request, mm_per_px, lambda done, total: progress("Reading pictures", done, total))


def train_model(dataset: Dataset, recipe: Recipe, out: Path, seed: int, progress: Progress) -> Card:
    """Write the model to `out`. Checkpoints lie beside it until then, and a repeated call goes on from them."""
    started_s = time.monotonic()
    taught, held_out = (
        Examples(dataset.crops[rows], dataset.labels[rows], dataset.groups[rows])
        for rows in split(dataset, recipe.validation_share, seed)
    )
    checkpoint, teachers_checkpoint = (out.with_name(f"{out.name}.{end}") for end in ("checkpoint", "teacher"))

    def start(recipe: Recipe) -> Network:
        torch.manual_seed(seed)
        return build_network(recipe, len(dataset.classes), dataset.crop)

    network: nn.Module
    if recipe.network in ("knn", "svm"):
        from sorter.training.measured import fit_measured

        network = fit_measured(
            "knn" if recipe.network == "knn" else "svm", taught.crops, taught.labels, len(dataset.classes)
        )
    else:
        student, teacher = start(recipe), None
        if lesson := _teachers_recipe(recipe):
            teacher = Trainer(start(lesson), lesson, taught, held_out, seed, None).run(teachers_checkpoint, progress)
        network = Trainer(student, recipe, taught, held_out, seed, teacher).run(checkpoint, progress)

    progress("Exporting and calibrating", 0, 1)
    card = Card(
        **dataset.card_fields(),
        notes=recipe.notes,
        credit=recipe.credit,
        recipe=_without_paths(recipe) | {"seed": seed},
        scores={"training_s": round(time.monotonic() - started_s)},
    )
    card = write_model(network, recipe, card, taught, held_out, out, seed)
    checkpoint.unlink(missing_ok=True)
    teachers_checkpoint.unlink(missing_ok=True)
    return card


def _teachers_recipe(recipe: Recipe) -> Recipe | None:
    if not recipe.teacher or recipe.weights:
        return None
    teacher = load_recipe(recipe.teacher)
    limits = [steps for steps in (teacher.max_steps, recipe.max_steps) if steps]
    return teacher.model_copy(update={"whole_picture": recipe.whole_picture, "max_steps": min(limits, default=None)})


def _without_paths(recipe: Recipe) -> dict[str, object]:
    """A model is passed around, and should not tell where on a PC its files lay."""
    files = {key: Path(path).name for key in ("weights", "teacher") if (path := getattr(recipe, key))}
    return recipe.model_dump(mode="json", exclude={"notes", "credit"}, exclude_none=True) | files
