"""Small lines and plain items whose pictures are easy to check."""

import cv2
import numpy as np

from sorter.config.line import Line
from sorter.simulation.items.sprite import Sprite

BANK = {"first_nozzle_mm": 4.2, "pitch_mm": 8.4, "nozzles": 12, "open_lag_ms": 2, "close_lag_ms": 3}


def small_line(camera=None, **transport):
    return Line(
        camera={"kind": "area", "mm_per_px": 0.5} | (camera or {}),
        transport={"speed_m_s": 1.0} | transport,
        ejectors=[{"name": "reject", "distance_mm": 200} | BANK, {"name": "small", "distance_mm": 300} | BANK],
    )


def white_oval(label="sound"):
    """16 x 8 mm, and far from the middle of its own picture."""
    image = np.full((220, 150, 4), (255, 255, 255, 0), np.uint8)
    cv2.ellipse(image, (50, 90), (40, 80), 0, 0, 360, (255, 255, 255, 255), -1)
    return Sprite((image,), 0.1, label)
