"""Write a large lot through the recorder, and time its report; or time what recording costs the frame thread.

python benchmarks/records.py write DIR [--items 10000000]
python benchmarks/records.py report DIR [--rows]
python benchmarks/records.py handoff DIR [--items-per-s 5000]
"""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from sorter.config.line import load_line
from sorter.config.product import load_product
from sorter.config.records import Records
from sorter.config.tolerances import Tolerances
from sorter.grading.grader import Grader
from sorter.items import ITEM, SHOT, Decisions, Outcome, Reason
from sorter.records.recorder import Recorder
from sorter.records.writer import MAX_WAITING_ITEMS
from sorter.runtime.steady import steady_timing
from sorter.simulation.produce import render_sprites

LOT = "large"
random = np.random.default_rng(0)


def open_recorder(folder):
    settings = {"grams_per_mm2": 0.006, "tolerances": Tolerances(max_percent={"mouldy": 2}, max_unsorted_s=5)}
    grader = Grader.load(load_product("peanut-kernels").model_copy(update=settings))
    recorder = Recorder(folder, Records())
    recorder.use(grader, load_line("reference"))
    recorder.start_lot(LOT)
    recorder.sorting(True)
    return recorder, grader


def made_up(grader, count, pictures):
    items, grades = np.zeros(count, ITEM), grader.rules.grades
    items["grade"] = random.integers(1, len(grades), count) * (random.random(count) < 0.12)
    items["length_mm"], items["width_mm"] = random.normal(15, 1.8, count), random.normal(9, 0.8, count)
    items["area_mm2"], items["confidence"] = items["length_mm"] * items["width_mm"] * np.pi / 4, 0.9
    items["outcome"] = items["grade"] > 0
    late = (items["grade"] > 0) & (random.random(count) < 0.001)
    items["outcome"][late], items["reason"][late] = Outcome.ESCAPED, Reason.TOO_LATE
    crops = pictures[random.integers(len(pictures), size=min(count, 100))]
    scores, novelty = np.zeros((len(crops), len(grades) - 2), np.float32), np.zeros(len(crops), np.float32)
    return Decisions(
        items, np.empty(0, SHOT), grades, np.arange(len(crops)), crops, scores, novelty, grader.settings_id
    )


def rendered_crops():
    images = [cv2.resize(sprite.image, (80, 48)) for sprite in render_sprites("kernels", 5)]
    return np.array([image[..., :3] * (image[..., 3:] > 127) for image in images])


def write(options):
    """The items are stamped 1,000 a second, and written as fast as the disk takes them."""
    recorder, grader = open_recorder(options.folder)
    pictures, started_s = rendered_crops(), time.monotonic()
    with recorder:
        for first in range(0, options.items, 10_000):
            decisions = made_up(grader, min(10_000, options.items - first), pictures)
            decisions.items["id"] = first + np.arange(len(decisions.items))
            decisions.items["seen_s"] = started_s + decisions.items["id"] / 1000
            while recorder.status()["waiting_items"] + 10_000 > MAX_WAITING_ITEMS:
                time.sleep(0.01)
            recorder.add(decisions)
        recorder.end_lot()
    size_mb = sum(path.stat().st_size for path in options.folder.glob("records.*")) / 1e6
    print(f"{options.items} items in {time.monotonic() - started_s:.1f} s, {size_mb:.0f} MB; {recorder.status()}")


def report(options):
    command = [sys.executable, "-m", "sorter", "report", LOT, "--data", options.folder, "--out", options.folder]
    started_s = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(command + ["--items"] * options.rows).pid, 0)
    took_s = time.monotonic() - started_s
    print(f"report: {took_s:.2f} s, peak memory {usage.ru_maxrss / 1024:.0f} MB")
    return status != 0 or (took_s >= 10 and not options.rows)


def handoff(options):
    """100 frames a second, each 4 ms of Python that never gives up the GIL by itself."""
    recorder, grader = open_recorder(options.folder)
    pictures = rendered_crops()
    frames = [made_up(grader, options.items_per_s // 100, pictures) for _ in range(50)]
    with recorder, steady_timing():
        started_s = time.perf_counter()
        sum(number for number in range(1_000_000))
        work = int(4000 / (time.perf_counter() - started_s))
        for is_recording in (False, True):
            frame_ms, add_ms = [], []
            others_s, due_s = time.process_time() - time.thread_time(), time.perf_counter()
            for frame in range(1000):
                decisions = replace(frames[frame % 50], items=frames[frame % 50].items.copy())
                decisions.items["seen_s"] = time.monotonic()
                due_s += 0.01
                time.sleep(max(due_s - time.perf_counter(), 0))
                sum(number for number in range(work))
                worked_s = time.perf_counter()
                if is_recording:
                    recorder.add(decisions)
                done_s = time.perf_counter()
                frame_ms.append(1000 * (done_s - due_s))
                add_ms.append(1000 * (done_s - worked_s))
            others_s = time.process_time() - time.thread_time() - others_s
            print(
                f"recording {is_recording}: frame p50, p99, max {np.percentile(frame_ms, [50, 99, 100]).round(2)} ms; "
                f"add {np.percentile(add_ms, [50, 99, 100]).round(3)} ms; other threads {others_s / 10:.1%} of a core"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("write", "report", "handoff"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--items", type=int, default=10_000_000)
    parser.add_argument("--items-per-s", type=int, default=5000)
    parser.add_argument("--rows", action="store_true", help="export every item too")
    options = parser.parse_args()
    sys.exit({"write": write, "report": report, "handoff": handoff}[options.what](options))
