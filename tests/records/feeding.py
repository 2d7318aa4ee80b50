"""Made-up decisions for the recorder, and a look at what it stored."""

import csv
import io
import time

import numpy as np

from sorter.config.line import load_line
from sorter.config.product import Product
from sorter.config.records import Records
from sorter.grading.grader import Grader
from sorter.items import ITEM, SHOT, Decisions, Outcome
from sorter.records.export import report_csv, write_items
from sorter.records.recorder import Recorder
from sorter.records.report import lot_report

LINE = load_line("reference")
SMALLEST = Records(max_disk_mb=100, recordings_share=0.9)
GOOD, BAD = 0, 1


def grader_of(good="good", bad="bad", **settings):
    grades = [{"name": good, "outlet": "accept", "length_mm": {"min": 12}}, {"name": bad, "outlet": "reject"}]
    return Grader.load(Product.model_validate({"name": "nuts", "grades": grades} | settings))


def recorder_of(folder, grader, lot="A", settings=None):
    recorder = Recorder(folder, settings or Records())
    recorder.use(grader, LINE, "cal-1")
    if lot:
        recorder.start_lot(lot)
    return recorder


def decisions_of(grader, grades, first_id=0, crops=None, **columns):
    """Good items are 15 by 9 mm and 100 mm2, and pass; the others are half that area, and are ejected."""
    items = np.zeros(len(grades), ITEM)
    items["id"], items["grade"], items["seen_s"] = first_id + np.arange(len(items)), grades, time.monotonic()
    good = items["grade"] == GOOD
    items["length_mm"], items["area_mm2"] = np.where(good, 15, 8), np.where(good, 100, 50)
    items["width_mm"], items["confidence"], items["skin_damage"] = np.where(good, 9, 7), 0.9, np.nan
    items["outcome"] = np.where(good, Outcome.PASSED, Outcome.EJECTED)
    for name, values in columns.items():
        items[name] = values
    crops = np.empty((0, 8, 8, 3), np.uint8) if crops is None else crops
    scores, novelty = np.ones((len(crops), 1), np.float32), np.zeros(len(crops), np.float32)
    return Decisions(
        items,
        np.empty(0, SHOT),
        grader.rules.grades,
        np.arange(len(crops)),
        crops,
        scores,
        novelty,
        grader.settings_id,
    )


def wait_until(condition, timeout_s=60):
    give_up_s = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < give_up_s, "waited in vain"
        time.sleep(0.01)


def written(recorder):
    wait_until(lambda: not recorder.status()["waiting_items"])


def items_of(folder, lot):
    text = io.StringIO(newline="")
    write_items(folder, lot, text)
    text.seek(0)
    return list(csv.DictReader(text))


def figures_of(folder, lot):
    rows = csv.DictReader(io.StringIO(report_csv(lot_report(folder, lot)), newline=""))
    return {(row["section"], row["name"], row["measure"]): row["value"] for row in rows}
