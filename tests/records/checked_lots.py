"""Lots whose truth is known, sorted by a model that errs, and a checker who answers with the truth."""

import json
from dataclasses import replace

import numpy as np

from sorter.config.product import Product
from sorter.grading.grader import Grader
from sorter.items import ACCEPT, Outcome
from sorter.records.checking.asking import ask, keep_answers
from sorter.records.report import lot_report
from tests.records.feeding import decisions_of, recorder_of
from tests.teaching.samples import sorter, write_colour_model

CLASSES = ("sound", "mouldy")
CONTRACT = {"groups": {"damaged": ["mouldy"]}, "max_percent_in_accepted": {"damaged": 1.5}}
BGR = {"sound": (90, 200, 90), "mouldy": (60, 60, 200)}


def product_of(folder, tolerances=CONTRACT, sensitivity=1, **settings):
    model = folder / "colour.onnx"
    grades = [{"name": "sound", "outlet": "accept"}, {"name": "mouldy", "outlet": "reject", "sensitivity": sensitivity}]
    return {
        "name": "nuts",
        "model": str(model if model.exists() else write_colour_model(model)),
        "grades": grades,
        "defect_threshold": 0.5,
        "tolerances": tolerances,
    } | settings


def modelled_grader(folder, *arguments, **settings):
    return Grader.load(Product.model_validate(product_of(folder, *arguments, **settings)))


def graded(grader, kept=2800, missed=0, lost=0, removed=200, first_id=0):
    """Sound items that look so, mouldy ones that look sound, and the other way round. Gives the truth by id too."""
    kinds = np.random.default_rng(first_id).permutation(np.repeat(range(4), [kept, missed, lost, removed]))
    truth = np.array(CLASSES)[kinds % 2].tolist()
    mouldy_score = np.where(kinds >= 2, 0.9, 0.1)
    scores = np.column_stack([1 - mouldy_score, mouldy_score]).astype(np.float32)
    crops = np.zeros((len(kinds), 8, 12, 3), np.uint8)
    crops[:, 1:-1, 1:-1] = np.array([BGR[name] for name in truth]).reshape(-1, 1, 1, 3)
    decisions = replace(decisions_of(grader, [0] * len(kinds), first_id, crops), scores=scores)
    items = decisions.items
    items["seen_s"], items["area_mm2"] = items["id"] / 1000, np.where(kinds % 2, 50, 100)
    items["grade"] = grader.rules.judge(scores, decisions.novelty, items).grade
    items["outcome"] = np.where(
        grader.rules.outlets(["reject"])[items["grade"]] == ACCEPT, Outcome.PASSED, Outcome.EJECTED
    )
    return decisions, dict(zip(map(str, items["id"].tolist()), truth, strict=True))


def sort_lot(folder, grader=None, lot="A", settings=None, **amounts):
    grader = grader or modelled_grader(folder)
    decisions, truth = graded(grader, **amounts)
    with recorder_of(folder, grader, lot, settings) as recorder:
        recorder.add(decisions)
        recorder.end_lot()
    return truth


def check_lot(folder, truth, count=600, lot="A"):
    asked = ask(folder, lot, count, lot_report(folder, lot).accepted_share)
    keep_answers(folder, lot, {each.name: truth[each.name] for each in asked}, "test")
    return lot_report(folder, lot)


def printed(*arguments):
    return json.loads(sorter(*arguments, "--json").stdout)
