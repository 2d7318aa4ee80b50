"""A first stage for a finished model: a tiny network that learns its answers, and to have none for what is foreign."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import count, islice

import numpy as np
import onnx
import torch
from scipy.special import expit
from torch import Tensor

from sorter.config.product import ACCEPT_NAME, Grade, Product
from sorter.grading.card import MADE_UP, Answers, Card, FirstStage, Scores, known_crops
from sorter.grading.early_exit import EarlyExit
from sorter.grading.looks import Look, with_more_looks
from sorter.grading.rules import Rules
from sorter.items import Flags, Ints, Pixels
from sorter.teaching.onnx_files.graphs import look_of, run_graph, time_an_item_ms
from sorter.teaching.onnx_files.scoring import add_first_stage_scoring
from sorter.teaching.recipe import Recipe
from sorter.teaching.variation.augment import Augmenter
from sorter.teaching.variation.strangers import make_strangers
from sorter.training.batches import MIRRORS, Batches, Examples
from sorter.training.export import export_network
from sorter.training.int8 import quantise
from sorter.training.loop import Progress, bf16_is_faster
from sorter.training.tiny_network import PATCH_PX, TinyNetwork

_LEAST_HELD_OUT, _LEAST_GOOD = 100, 30  # items; fewer cannot show that an exit is safe
_MOST_PASSES = 200
_BATCH, _GOOD_ODDS = 112, 1.2
_ENDLESS = {"epochs": 10_000, "max_steps": None, "repeat_steps": None}
_LESSON = _ENDLESS | {"batch": _BATCH, "strangers": 0.14, "mixup": 0.25, "balance": 0}
_NAMING_WEIGHT = 0.25  # of telling one defect from another
_RATE, _WEIGHT_DECAY = 0.01, 0.02
_KEPT_BYTES = 50_000_000  # of varied crops, which are shown again in each mirror image
_NOVEL = 3.0  # about here the full model begins to take an item for foreign
_FITTING_CROPS, _MOST_VARIANTS = 5000, 10
_MOST_TRIAL_CROPS, _MOST_TRIAL_SCORES, _MADE_UP_SHARE = 5000, 45_000, 0.2


def make_first_stage(
    full: onnx.ModelProto,
    card: Card,
    recipe: Recipe,
    examples: tuple[Examples, Examples],
    good: Collection[str],
    seed: int,
    progress: Progress,
) -> FirstStage | None:
    """For the `good` classes, or else for all. None if the recipe asks for none, or it would save no time."""
    taught, held_out = examples
    is_good = np.isin(card.classes, list(good or card.classes))
    passes_steps = _MOST_PASSES * len(taught.labels) // _BATCH
    steps = min(recipe.first_stage_steps, recipe.max_steps or passes_steps, passes_steps)
    fits = len(card.classes) > 1 and not card.crop.whole_picture and card.crop.width_px % PATCH_PX == 0
    enough = len(held_out.labels) >= _LEAST_HELD_OUT and np.count_nonzero(is_good[held_out.labels]) >= _LEAST_GOOD
    if not (steps and fits and enough):
        return None
    torch.manual_seed(seed)
    lesson = recipe.model_copy(update=_LESSON | {"augment": recipe.augment.model_copy(update={"warp": 0})})
    batches = Batches(_mostly_good(taught, is_good), lesson, seed)
    network = TinyNetwork(len(card.classes), batches[0].rough)
    _distil(network, _lessons(batches, look_of(full), is_good, recipe.augment.flips), is_good, steps, progress)
    stage = _calibrated(network, full, card, recipe, examples, is_good, np.random.default_rng(seed))
    card = card.model_copy(update={"first_stage": stage})
    return stage if EarlyExit(_accepting(is_good, card), card).pays else None


def _mostly_good(taught: Examples, is_good: Flags) -> Examples:
    """So small a network has room only for the edge of what is good."""
    good_rows = is_good[taught.labels] & (taught.labels >= 0)
    weight = _GOOD_ODDS * ((~good_rows).sum() + 1) / (good_rows.sum() + 1)
    return replace(taught, weights=np.where(good_rows, weight, 1))


def _lessons(batches: Batches, full: Look, is_good: Flags, may_flip: bool) -> Iterator[tuple[Tensor, Tensor]]:
    """Crops and the scores wanted of them. Varying and grading them costs more than a step, so each comes again."""
    unsold = is_good if is_good.all() else ~is_good
    of_foreign = (unsold / unsold.sum()).astype(np.float32)  # as much doubt as scores can show
    made = (_lesson(batches, number, full, of_foreign) for number in count())
    kept_batches = _KEPT_BYTES // batches[0].rough.nbytes + 1
    while True:
        kept = []
        for lesson in islice(made, kept_batches):
            kept.append(lesson)
            yield lesson
        for axes in MIRRORS[1:] if may_flip else ():
            yield from ((crops.flip(axes), wanted) for crops, wanted in kept)


def _lesson(batches: Batches, number: int, full: Look, of_foreign: Scores) -> tuple[Tensor, Tensor]:
    batch = batches[number]
    scores, novelty = full(batch.rough.numpy())
    foreign = expit(3 * (novelty - _NOVEL))[:, None]
    foreign[len(batch.wanted) :] = 1
    return batch.rough, torch.from_numpy(scores * (1 - foreign) + foreign * of_foreign)


def _distil(
    network: TinyNetwork, lessons: Iterator[tuple[Tensor, Tensor]], is_good: Flags, steps: int, progress: Progress
) -> None:
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, steps + 1, pct_start=0.1)
    merging = torch.from_numpy(np.c_[np.eye(len(is_good))[:, is_good], ~is_good]).float()  # all defects as one
    in_bf16 = bf16_is_faster(network, torch.device("cpu"))
    for step, (crops, wanted) in enumerate(islice(lessons, steps), 1):
        with torch.autocast("cpu", torch.bfloat16, in_bf16):
            logits = network(crops)[0]
        scores = logits.float().softmax(1)
        loss = _surprise(scores @ merging, wanted @ merging).lerp(_surprise(scores, wanted), _NAMING_WEIGHT)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
        progress(f"Training the first stage, loss {loss.item():.2f}", step, steps)
    network.finish()


def _surprise(scores: Tensor, wanted: Tensor) -> Tensor:
    return -(wanted * (scores + 1e-9).log()).sum(1).mean()


def _calibrated(
    network: TinyNetwork,
    full: onnx.ModelProto,
    card: Card,
    recipe: Recipe,
    examples: tuple[Examples, Examples],
    is_good: Flags,
    random: np.random.Generator,
) -> FirstStage:
    augment = Augmenter(recipe, random)
    trial_crops = min(_MOST_TRIAL_CROPS, _MOST_TRIAL_SCORES // (len(card.classes) + 1))
    trial_crops = min(trial_crops, _MOST_VARIANTS * len(examples[1].labels))
    made_up_crops = round(_MADE_UP_SHARE * trial_crops)
    fitting_crops = min(_FITTING_CROPS, _MOST_VARIANTS * len(examples[0].labels))
    fitting, fitting_labels = _varied(examples[0], fitting_crops, augment, random)
    real, labels = _varied(examples[1], trial_crops - made_up_crops, augment, random)

    model, good_rows = quantise(export_network(network, real), fitting), is_good[fitting_labels]
    good = run_graph(model, fitting[good_rows])[1], fitting_labels[good_rows]
    add_first_stage_scoring(model, good, run_graph(model, real[is_good[labels]])[1], len(card.classes))

    crops = np.concatenate([real, augment(make_strangers(real[:made_up_crops], random, blemishes=False))])
    labels = np.r_[labels, np.full(len(crops) - len(real), MADE_UP)]
    look, full_looks = look_of(model), partial(with_more_looks, look_of(full), card)
    stage = FirstStage(
        onnx=model.SerializeToString(),
        time_share=round(time_an_item_ms(model, real) / time_an_item_ms(full, real), 2) or 0.01,
        known=Answers.of(*look(known_crops(card.crop))),
        held_out=Answers.of(*look(crops), labels),
        full_held_out=Answers.of(*full_looks(crops)),
    )
    return stage.model_copy(update={"sha256": stage.checksum()})


def _varied(examples: Examples, size: int, augment: Augmenter, random: np.random.Generator) -> tuple[Pixels, Ints]:
    """So many labelled crops in no order. A third are as they are, and the rest as another day may give them."""
    rows = np.resize(random.permutation(np.flatnonzero(examples.labels >= 0)), size)
    crops = examples.crops[rows]
    crops[size // 3 :] = augment.roughened(augment(crops[size // 3 :]))
    return crops, examples.labels[rows]


def _accepting(is_good: Flags, card: Card) -> Rules:
    outlets = np.where(is_good, ACCEPT_NAME, "reject").tolist()
    grades = (Grade.model_construct(name=name, outlet=to) for name, to in zip(card.classes, outlets, strict=True))
    return Rules(Product.model_construct(grades=tuple(grades)), card)
