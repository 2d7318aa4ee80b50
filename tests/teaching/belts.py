"""A short recording of green and red ovals on a black belt."""

import cv2
import numpy as np

from sorter.capture.frame import Frame
from sorter.simulation.recording import write_frames
from tests.teaching.samples import GREEN, RED

LINE = """
camera: {kind: area, mm_per_px: 0.25, frames_per_s: 50%s}
transport: {direction: down, speed_m_s: 0.5}
ejectors: [{name: reject, distance_mm: 300, first_nozzle_mm: 4, pitch_mm: 8, nozzles: 10}]
"""
COLOURS = (GREEN, RED, GREEN, GREEN, RED, GREEN, RED, GREEN)
_STEP_PX, _ROWS = 40, 240


def write_belt(folder):
    """Gives the recording and its line file. Each oval is 15 by 8 mm, and item n passes at x = 15 + 25 (n % 3) mm."""
    strip = np.full((1600, 320, 3), 10, np.uint8)
    for number, colour in enumerate(COLOURS):
        cv2.ellipse(strip, (60 + 100 * (number % 3), 1200 - 110 * number), (30, 16), 25 * number, 0, 360, colour, -1)
    tops = range(len(strip) - _ROWS, -1, -_STEP_PX)
    write_frames((Frame(strip[top : top + _ROWS], n / 50, n) for n, top in enumerate(tops)), folder / "recording")
    (folder / "line.yaml").write_text(LINE % "")
    return folder / "recording", folder / "line.yaml"
