"""Ellipses on a belt: the simplest feed whose every answer can be worked out by hand."""

from typing import NamedTuple

import cv2
import numpy as np

from sorter.capture.frame import Frame
from sorter.config.line import Line
from sorter.config.product import Product
from sorter.grading.grader import Grader
from sorter.items import ITEM, SHOT
from sorter.pipeline import Pipeline
from sorter.runtime.playback import Playback
from sorter.vision.belt.learning import learn_background

MM_PER_PX = 0.5
BLACK, BLUE, CREAM = (14, 14, 14), (220, 80, 35), (150, 190, 220)
BANK = {"name": "reject", "distance_mm": 400, "first_nozzle_mm": 4, "pitch_mm": 8, "nozzles": 20}
SCAN = {"kind": "line", "lines_per_s": 4000}
BY_SIZE = {
    "grades": [
        {"name": "large", "length_mm": {"min": 16}, "outlet": "accept"},
        {"name": "small", "outlet": "reject"},
    ]
}


class Seed(NamedTuple):
    across_mm: float
    enters_s: float  # when its centre crosses the upstream edge
    length_mm: float = 12
    width_mm: float = 8
    speed_mm_s: float = 2000
    drift_mm_s: float = 0
    colour: tuple = CREAM

    def arrives_s(self, distance_mm=400):
        return self.enters_s + distance_mm / self.speed_mm_s


def make_line(camera=(), transport=(), bank=(), **sections):
    return Line.model_validate(
        {
            "camera": {"kind": "area", "mm_per_px": MM_PER_PX, **dict(camera)},
            "transport": {"speed_m_s": 2, **dict(transport)},
            "ejectors": [BANK | dict(bank)],
            **sections,
        }
    )


def draw(seeds, time_s, rows=300, belt=BLACK, scan=False):
    """160 mm wide and travelling down, or in line scan with the rows in time order. Lengths lie along the travel."""
    fine = np.empty((2 * rows, 640, 3), np.uint8)
    fine[:] = belt
    for seed in seeds:
        since_s = time_s - seed.enters_s
        along_mm = MM_PER_PX / 2 - since_s * seed.speed_mm_s if scan else since_s * seed.speed_mm_s
        if abs(along_mm) < 2000:
            centre = np.array([seed.across_mm + seed.drift_mm_s * since_s, along_mm]) * 2 / MM_PER_PX - 0.5
            axes = np.array([seed.width_mm, seed.length_mm]) / MM_PER_PX - 0.5
            corners = [tuple(np.rint(each * 16).astype(int).tolist()) for each in (centre, axes)]
            cv2.ellipse(fine, *corners, 0, 0, 360, seed.colour, -1, cv2.LINE_8, 4)
    return cv2.resize(fine, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def film(seeds, seconds=0.4, period_s=0.0125, **options):
    """At 2 m/s that is 25 mm a frame: twice a seed's length."""
    return [Frame(draw(seeds, n * period_s, **options), n * period_s, n) for n in range(round(seconds / period_s))]


def scan(seeds, seconds=0.4, rows=100, **options):
    return film(seeds, seconds, rows / SCAN["lines_per_s"], rows=rows, scan=True, **options)


def make_pipeline(frames, line=None, product=BY_SIZE):
    line = line or make_line()
    return Pipeline(line, Grader.load(Product.model_validate(product)), learn_background(frames, line))


def sort(frames, line=None, pipeline=None):
    """The items in order of arrival, and the shots."""
    final = [each for step in Playback(frames, pipeline or make_pipeline(frames, line)) for each in step.final]
    items = np.concatenate([np.empty(0, ITEM), *(each.items for each in final)])
    return np.sort(items, order="arrives_s"), np.concatenate([np.empty(0, SHOT), *(each.shots for each in final)])


def stream(count=20, gap_s=0.013, **alike):
    return [Seed(20 + 37 * n % 120, 0.02 + n * gap_s, **alike) for n in range(count)]


def stopped_belt(runner):
    return next((notice for notice in runner.monitors.notices if notice.code == "belt-stopped"), None)
