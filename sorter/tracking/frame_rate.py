"""The frame rate of frames that have no times, from how far the items move between them at the belt's speed."""

from itertools import pairwise

import numpy as np

from sorter.capture.frame import FrameSource
from sorter.config.line import Line
from sorter.vision.belt.learning import learn_background
from sorter.vision.belt.segmenter import Segmenter

_PAIRS = 24
_LEAST_COVERED = 0.0005
_LEAST_MATCH = 0.2  # of the items' cells must meet themselves again at the best shift


def estimate_frames_per_s(frames: FrameSource, line: Line) -> float | None:
    """None if too little moves. `frames` is read twice, and its times need only be in order."""
    segmenter = Segmenter(line, learn_background(frames, line))
    direction = line.transport.direction
    masks = (segmenter.segment(frame.image, 0)[1] > 0 for frame in frames)
    along_first = (mask.T if line.sideways else mask for mask in masks)
    overlaps, cells = [], 0
    for before, after in pairwise(along_first):
        if min(before.mean(), after.mean()) >= _LEAST_COVERED:
            earlier, later = (np.fft.rfft(mask.astype(np.float32), 2 * len(mask), axis=0) for mask in (before, after))
            product = (earlier.conj() * later).sum(axis=1)
            overlaps.append(np.fft.irfft(product.conj() if direction in ("left", "up") else product)[: len(before)])
            cells += int(before.sum())
        if len(overlaps) == _PAIRS:
            break
    if not overlaps:
        return None
    by_shift = np.sum(overlaps, axis=0)
    best = int(by_shift.argmax())
    if not 0 < best < len(by_shift) - 1 or by_shift[best] < _LEAST_MATCH * cells:
        return None
    less, peak, more = by_shift[best - 1 : best + 2]
    shift_mm = (best + (less - more) / (2 * (less - 2 * peak + more))) * segmenter.step * line.camera.mm_per_px
    return float(1000 * line.transport.speed_m_s / shift_mm)
