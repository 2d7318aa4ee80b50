"""From a trained network to the model file: exported, calibrated, scored and given its card."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from torch import nn

from sorter.errors import SorterError
from sorter.grading.card import Answers, Card, FirstStage, known_crops
from sorter.grading.looks import with_more_looks
from sorter.teaching.evaluation.metrics import validation_figures
from sorter.teaching.onnx_files.blur_limit import measure_blur_limit
from sorter.teaching.onnx_files.graphs import look_of, run_graph, save_with_card, time_an_item_ms
from sorter.teaching.onnx_files.scoring import add_scoring
from sorter.teaching.recipe import Recipe
from sorter.teaching.variation.augment import Augmenter
from sorter.teaching.variation.strangers import make_strangers
from sorter.training.batches import Examples
from sorter.training.export import export_network
from sorter.training.int8 import int8_pays, quantise

_MAX_FITTING_CROPS = 6000
_MAX_FITTING_PX = 800 * 227 * 227
_MAX_HELD_OUT_SCORES = 60_000  # in the card


def write_model(
    network: nn.Module,
    recipe: Recipe,
    card: Card,
    taught: Examples,
    held_out: Examples,
    out: Path,
    seed: int,
    first_stage_for: Callable[[onnx.ModelProto, Card], FirstStage | None],
) -> Card:
    random = np.random.default_rng(seed)
    augment = Augmenter(recipe, random)
    most = min(_MAX_FITTING_CROPS, _MAX_FITTING_PX // (card.crop.width_px * card.crop.height_px))
    # Thresholds must hold tomorrow, in a slightly different light, so half of the crops behind them are varied.
    fitting = _half_varied(taught, most, augment, random)
    fitting = replace(fitting, crops=augment.roughened(fitting.crops))
    testing = _half_varied(held_out, min(most, _MAX_HELD_OUT_SCORES // (len(card.classes) + 1)), augment, random)

    model, precision = export_network(network, held_out.crops), "fp32"
    if recipe.int8 and int8_pays(model, int8 := quantise(model, fitting.crops), testing.crops, testing.labels):
        model, precision = int8, "int8"
    raw = [(run_graph(model, part.crops), part.labels) for part in (fitting, testing)]
    if not all(np.isfinite(output).all() for outputs, _ in raw for output in outputs):
        raise SorterError("The trained network gives scores that are not numbers. Lower the recipe's `rate`.")
    strangers = None
    if recipe.strangers:
        made_up = make_strangers(fitting.crops, random, blemishes=len(card.classes) == 1)
        strangers = run_graph(model, augment(made_up))[1]
    add_scoring(model, raw[0], raw[1], strangers, recipe.balance)

    look = look_of(model)
    card = card.model_copy(update=recipe.model_dump(include={"second_look_below", "four_looks_below", "looks_within"}))
    graded = partial(with_more_looks, look, card)
    predicted = graded(held_out.crops)[0].argmax(axis=1)
    figures: dict[str, Any] = {"validation": validation_figures(predicted, held_out.labels, card.classes)}
    figures["parameters"] = sum(each.numel() for each in network.parameters())
    figures["time_an_item_ms"] = round(time_an_item_ms(model, testing.crops), 4)
    card = card.model_copy(
        update={
            "precision": precision,
            "scores": card.scores | figures,
            "held_out": Answers.of(*graded(testing.crops), testing.labels),
            "known": Answers.of(*look(known_crops(card.crop))),
        }
    )
    blur_limit = measure_blur_limit(model, card, held_out.crops, held_out.labels)
    first_stage = first_stage_for(model, card)
    return save_with_card(model, card.model_copy(update={"blur_limit": blur_limit, "first_stage": first_stage}), out)


def _half_varied(examples: Examples, most: int, augment: Augmenter, random: np.random.Generator) -> Examples:
    """At most `most` crops in all. Large classes are thinned first, so that none is lost."""
    members = [np.flatnonzero(examples.labels == label) for label in np.unique(examples.labels)]
    each = max(map(len, members))
    while each > 1 and 2 * sum(min(each, len(indices)) for indices in members) > most:
        each = math.floor(each * 0.95)
    chosen = np.concatenate([random.permutation(indices)[:each] for indices in members])
    crops = examples.crops[chosen]
    return Examples(
        np.concatenate([crops, augment(crops)]),
        np.tile(examples.labels[chosen], 2),
        np.tile(examples.sources[chosen], 2),
    )
