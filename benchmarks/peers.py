"""Sorter beside pipelines built on public trackers, on the same frames, in the same run. See docs/measurements.md.

Each peer is given every advantage that we know: sorter's own mask, crop function, operating point and aiming; only
whole items to track, in the belt's coordinates; lost tracks dropped at once; and ONNX Runtime on two spinning threads.
"""

import argparse
import json
from pathlib import Path

import cv2
import norfair
import numpy as np
import onnxruntime
import supervision
import trackers

from sorter.config.line import load_line
from sorter.config.product import load_product
from sorter.grading.grader import Grader
from sorter.simulation.bench import looped_feed, pipeline_for, run_unpaced
from sorter.simulation.scene import Scene
from sorter.tracking.settled import Motion, Settled
from sorter.vision.belt.segmenter import trace
from sorter.vision.shapes import centroids

MIN_AREA_MM2 = 8
SHARES = ("count_error", "hit_rate", "defects_removed", "good_lost")


class Sort:
    def __init__(self):
        self.tracker = trackers.SORTTracker(
            lost_track_buffer=0, minimum_consecutive_frames=1, minimum_iou_threshold=0.2
        )

    def identify(self, boxes):
        detections = supervision.Detections(boxes, confidence=np.ones(len(boxes)))
        return self.tracker.update(detections).tracker_id.tolist()


class Norfair:
    def __init__(self):
        self.tracker = norfair.Tracker(
            "euclidean", distance_threshold=8, hit_counter_max=1, initialization_delay=0, past_detections_length=0
        )

    def identify(self, boxes):
        centres = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
        detections = [norfair.Detection(centre, data=index) for index, centre in enumerate(centres)]
        ids = [-1] * len(boxes)
        for tracked in self.tracker.update(detections):
            index = tracked.last_detection.data
            if index < len(boxes) and detections[index] is tracked.last_detection:
                ids[index] = tracked.id
        return ids


class PeerTracker:
    """Contours and a library's tracker. Each item is settled once, when it first has an id."""

    speed_m_s, seen_until_s = None, 0.0

    def __init__(self, library, pipeline):
        self.library, self.segmenter, self.line = library, pipeline.view.segmenter, pipeline.line
        self.known = set()

    def update(self, frame):
        mm_per_px, transport = self.line.camera.mm_per_px, self.line.transport
        cell_mm, speed_mm_s = mm_per_px * self.segmenter.step, 1000 * transport.speed_m_s
        _, mask = self.segmenter.segment(frame.image, frame.time_s)
        contours = [each for each in trace(mask) if cv2.contourArea(each) * cell_mm**2 >= MIN_AREA_MM2]
        boxes = np.array([cv2.boundingRect(each) for each in contours], float).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        whole = np.flatnonzero((boxes[:, 1] > 0) & (boxes[:, 3] < len(mask)))
        ids = self.library.identify(boxes[whole] * cell_mm - np.array([0, 1, 0, 1]) * speed_mm_s * frame.time_s)
        new = [row for row, number in zip(whole, ids, strict=True) if number >= 0 and number not in self.known]
        self.known.update(ids)
        if not new:
            return None
        outlines = self.segmenter.outlines([contours[row] for row in new])
        times_s, velocity = np.full(len(new), frame.time_s), np.tile([0, speed_mm_s], (len(new), 1))
        scatter = velocity[:, 1:] * (transport.speed_scatter / 2, transport.speed_scatter)
        half_mm = (boxes[new, 2:] - boxes[new, :2]) * cell_mm / 2
        motion = Motion(times_s, centroids(outlines)[0] * mm_per_px, velocity, scatter, half_mm, 0.0)
        return Settled(motion, times_s, times_s, np.zeros(len(new), int), [frame.image] * len(new), outlines)

    def halted_since_s(self, frame):
        return None

    def flush(self):
        return None


def peer(feed, library, model, allowed_loss):
    grader = Grader.load(
        load_product("peanut-kernels").model_copy(update={"model": str(model), "allowed_loss": allowed_loss})
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    grader.classifier.run = lambda crops, _: session.run(["scores", "novelty"], {"crops": crops})
    pipeline = pipeline_for(feed, grader)
    pipeline.view.tracker = PeerTracker(library(), pipeline)
    return pipeline


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=Path, help="photos by class; default: rendered kernels")
    parser.add_argument("--plain", type=Path, required=True, help="from `sorter train --recipe plain`")
    parser.add_argument("--pa", type=Path, help="from `sorter train --recipe pa`")
    parser.add_argument("--peer-loss", type=float, default=0.03, help="the peers' `allowed_loss`")
    parser.add_argument("--touching", type=float, default=0)
    parser.add_argument("--rate", type=float, default=2000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()

    line = load_line("reference")
    feed = looped_feed(line, Scene(items_per_s=given.rate, touching=given.touching), 2, given.items)
    entrants = {
        "sorter": lambda: pipeline_for(feed, Grader.load(load_product("peanut-kernels"), line.grading)),
        "SORT + plain net": lambda: peer(feed, Sort, given.plain, given.peer_loss),
        "norfair + plain net": lambda: peer(feed, Norfair, given.plain, given.peer_loss),
    }
    if given.pa:
        entrants["SORT + PA"] = lambda: peer(feed, Sort, given.pa, given.peer_loss)
        entrants["norfair + PA"] = lambda: peer(feed, Norfair, given.pa, given.peer_loss)
    runs = {name: [] for name in entrants}
    for _ in range(given.rounds):
        for name, make in entrants.items():
            runs[name].append(run_unpaced(feed, make()))
    medians = {
        name: sorted(rounds, key=lambda run: run["items_per_compute_s"])[len(rounds) // 2]
        for name, rounds in runs.items()
    }
    if given.json:
        print(json.dumps(medians, indent=2))
        return
    print(f"{'':22}{'items/s':>9}{'sorter is':>11}" + "".join(f"{name.replace('_', ' '):>17}" for name in SHARES))
    for name, run in medians.items():
        speed = run["items_per_compute_s"]
        times = medians["sorter"]["items_per_compute_s"] / speed
        print(f"{name:22}{speed:9,}{times:10.1f}x" + "".join(f"{run[share] or 0:17.2%}" for share in SHARES))


if __name__ == "__main__":
    main()
