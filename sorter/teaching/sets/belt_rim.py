"""Whether a teaching set's crops should keep a rim of belt.

On a blue belt the outline misses dark tips and edges, so a rim shows more defects. But a rim that differs between the
classes would be learnt in place of them.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sorter.capture.pictures import read_picture
from sorter.errors import SorterError
from sorter.items import Pixels
from sorter.teaching.sets.crops import hidden_pixels
from sorter.teaching.sets.teaching_set import kept_rim_px
from sorter.vision.belt.contrast import is_blue

_LEAST_BLUE_SHARE = 0.95  # of a class; a few items have a neighbour or a shadow all round
_MOST_DIFFERENCE = 0.15  # between two classes' belts, as a share of their blue; training varies the light by more


def usable_rim_mm(samples: Sequence[Sequence[Path]], mm_per_px: float) -> float:
    """From some pictures of each class. It is 0 unless they keep the same blue belt around their items."""
    if len(samples) < 2:  # novelty alone gains nothing from a rim, and loses more good items
        return 0
    belts = []
    for paths in samples:
        colours = [_belt_colour(picture) for path in paths if (picture := _read(path)) is not None]
        if not colours or np.mean([is_blue(colour) for colour in colours]) < _LEAST_BLUE_SHARE:
            return 0
        belts.append(np.median(colours, axis=0).ravel())
    if np.ptp(belts, axis=0).max() > _MOST_DIFFERENCE * np.max(belts):
        return 0
    return (kept_rim_px(mm_per_px) - 1) * mm_per_px  # the outermost pixel fades to black when it is resampled


def _read(path: Path) -> Pixels | None:
    try:
        return read_picture(path, keep_alpha=True)
    except SorterError:  # the loading that follows names it
        return None


def _belt_colour(picture: Pixels) -> Pixels:
    """As a picture of one pixel; black if none was kept."""
    hidden = hidden_pixels(picture)
    return np.asarray(np.median(hidden, axis=0) if len(hidden) else np.zeros(3), np.uint8).reshape(1, 1, 3)
