"""What lies in a photo for its scale or its colours, and is no item: a coin, our printed target, a colour chart."""

from typing import NamedTuple

import cv2
import numpy as np

from sorter.config.line import Optics
from sorter.items import Floats, Pixels
from sorter.vision import target
from sorter.vision.scale import Scale

_SEARCH_SIDE_PX = 1600
_LEAST_SIDE_PX = 200  # a smaller photo is of one item
# In the pattern's millimetres: left, top, right, bottom.
_PRINTED_MM = (-3, -3, target.WIDTH_MM + 3, target.LENGTH_MM + 15)  # with the line of text
_PAPER_MM = (-21, -28, target.WIDTH_MM + 21, target.LENGTH_MM + 46)  # the most that A4 or Letter leaves around it
_CHART_MARGINS = (1.18, 1.3)  # from its patches to its card, along the short side and the long
_LEAST_HUES, _VIVID = 5, (90, 50)  # sixths of the colour circle; saturation and brightness


class Reference(NamedTuple):
    name: str
    outline_px: Floats  # convex; nothing within it is an item
    scale: Scale | None = None
    paper_px: Floats | None = None  # as far as the sheet that it is printed on may reach


def find_cards(photo: Pixels, target_mm: float) -> list[Reference]:
    """The target, whose pattern is `target_mm` long, and a colour chart."""
    if min(photo.shape[:2]) < _LEAST_SIDE_PX:
        return []
    small, zoom = shrunk(photo, _SEARCH_SIDE_PX)
    return [each for each in (_find_target(small, zoom, target_mm), _find_chart(small, zoom)) if each]


def shrunk(photo: Pixels, side_px: int) -> tuple[Pixels, int]:
    """A whole number of times smaller, to at most this size, and that number."""
    zoom = min(-(-max(photo.shape) // side_px), *photo.shape[:2])
    rows, columns = photo.shape[0] // zoom, photo.shape[1] // zoom
    small = cv2.resize(photo[: rows * zoom, : columns * zoom], (columns, rows), interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8), zoom


def _find_target(small: Pixels, zoom: int, target_mm: float) -> Reference | None:
    if (found := target.find_corners(small)) is None:
        return None
    corners_px, pattern_mm = zoom * found[0], np.abs(found[1])  # a mirror image has x below zero
    to_pattern = cv2.findHomography(corners_px, pattern_mm)[0]
    printed_px, paper_px = (_placed(box_mm, to_pattern) for box_mm in (_PRINTED_MM, _PAPER_MM))
    stretch = target_mm / target.LENGTH_MM
    optics = Optics(homography=(np.diag([stretch, stretch, 1]) @ to_pattern).tolist())
    px_per_mm = Scale(1, optics=optics).px_per_mm(corners_px.mean(axis=0, keepdims=True))[0]
    scale = Scale(float(abs(np.linalg.det(px_per_mm)) ** -0.5), optics=optics)
    return Reference("target", printed_px, scale, paper_px)


def _placed(box_mm: tuple[float, float, float, float], to_pattern: np.ndarray) -> Floats:
    left, top, right, bottom = box_mm
    corners_mm = np.array([[(left, top), (right, top), (right, bottom), (left, bottom)]], np.float64)
    return np.asarray(cv2.perspectiveTransform(corners_mm, np.linalg.inv(to_pattern))[0], np.float64)


def _find_chart(small: Pixels, zoom: int) -> Reference | None:
    """A ColorChecker of 24 patches. Few photos of seeds have enough hues to be worth the search."""
    hue, saturation, brightness = cv2.split(cv2.cvtColor(shrunk(small, 400)[0], cv2.COLOR_BGR2HSV))
    sixths = (hue[(saturation > _VIVID[0]) & (brightness > _VIVID[1])].astype(int) + 15) // 30 % 6
    if np.count_nonzero(np.bincount(sixths) >= 12) < _LEAST_HUES:
        return None
    detector = cv2.mcc.CCheckerDetector.create()
    if not detector.process(small):
        return None
    centre, sides, degrees = cv2.minAreaRect(np.array(detector.getBestColorChecker().getBox(), np.float32))
    margins = _CHART_MARGINS if sides[0] < sides[1] else _CHART_MARGINS[::-1]
    card = cv2.boxPoints((centre, (sides[0] * margins[0], sides[1] * margins[1]), degrees))
    return Reference("colour chart", zoom * np.asarray(card, np.float64))
