"""Pipelines built on public trackers.

Each is given every advantage that we know: sorter's own mask, crop function, operating point and aiming; only whole
items to track, in the belt's coordinates; lost tracks dropped at once; ONNX Runtime on two spinning threads; and none
of sorter's monitors, corrections of light, search for plastic or splitting of touching items.
"""

import time

import cv2
import norfair
import numpy as np
import onnxruntime
import supervision
import trackers

from benchmarks.timed_frames import SETTLE_S
from sorter.config.product import load_product
from sorter.grading.grader import Grader
from sorter.runtime.steady import steady_timing
from sorter.simulation.bench import pipeline_for
from sorter.tracking.settled import Motion, Settled
from sorter.vision.belt.segmenter import trace
from sorter.vision.shapes import centroids

MIN_AREA_MM2 = 8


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

    def __init__(self, library, pipeline):
        self.library, self.segmenter, self.line = library, pipeline.view.segmenter, pipeline.line
        self.known = set()

    def update(self, frame):
        mm_per_px, transport = self.line.camera.mm_per_px, self.line.transport
        cell_mm, speed_mm_s = mm_per_px * self.segmenter.step, 1000 * transport.speed_m_s
        mask = self.segmenter.mask_of(frame.image)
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


def peer_items_per_s(feed, library, model, one_thread):
    grader = Grader.load(load_product("peanut-kernels").model_copy(update={"model": str(model)}))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1 if one_thread else 2
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    grader.classifier.run = lambda crops, _: session.run(["scores", "novelty"], {"crops": crops})
    pipeline = pipeline_for(feed, grader)
    tracker = PeerTracker(library, pipeline)
    pipeline.view.correct_colour = lambda *_: None
    frames, items, clock = list(feed), 0, time.process_time if one_thread else time.perf_counter
    time.sleep(SETTLE_S)
    with steady_timing():
        started_s = clock()
        for frame in frames:
            if settled := tracker.update(frame):
                items += len(pipeline.decide(settled, frame.conditions).items)
        return items / (clock() - started_s)
