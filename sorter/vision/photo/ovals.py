"""Splitting a heap of dark, glossy or blurred beans by laying ovals of the photo's usual size on it.

Their shadows fill the notches between them, and a crease is as dark as a seam. But each brightens from its rim inwards,
all the way round, and half a bean or two beans do not.
"""

import itertools
import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from sorter.items import Pixels
from sorter.vision.levels import greatest_channel
from sorter.vision.outlines import Contour
from sorter.vision.touching.pieces import solidity

_WORKING_WIDTH_PX = 18  # of an oval
_SIZES = (0.78, 0.88, 1.0, 1.13, 1.28)  # times the usual
_TURNS_DEG = range(0, 180, 20)
_WELL_FORMED, _LONGEST = 0.93, 2.2  # solidity; length over width
_SQUARE = 0.88  # of the least rectangle around it, as a colour chart's patches are
_USUAL_AREAS = (0.55, 1.5)
_LEAST_SCORE = 0.3  # 1 is a rim that brightens steeply all round
_STEEP = 0.04  # change in the log of brightness a pixel
_MOST_OVERLAP = 0.2
_LEAST_COVER = 0.78
_REACH = 1.4  # of an oval's radius: what is further from every oval is shadow
_DARK_SEAM = 0.85  # of the brightness within the ovals

Field = NDArray[np.float32]


class Oval(NamedTuple):
    length_px: float
    width_px: float

    @property
    def area_px(self) -> float:
        return math.pi / 4 * self.length_px * self.width_px

    def describes(self, piece: Contour) -> bool:
        area_px = cv2.contourArea(piece)
        return _USUAL_AREAS[0] < area_px / self.area_px < _USUAL_AREAS[1] and solidity(piece, area_px) > _WELL_FORMED


def usual_oval(pieces: list[Contour]) -> Oval | None:
    """None unless many of the pieces are plump and alike."""
    formed = [piece for piece in pieces if _is_rounded(piece)]
    if not formed:
        return None
    width_px, length_px = np.median([sorted(cv2.minAreaRect(piece)[1]) for piece in formed], axis=0).tolist()
    oval = Oval(length_px, width_px)
    plump = width_px > _WORKING_WIDTH_PX / 2 and length_px < _LONGEST * width_px
    return oval if plump and sum(map(oval.describes, formed)) >= max(2, len(pieces) / 4) else None


def _is_rounded(piece: Contour) -> bool:
    area_px = cv2.contourArea(piece)
    return solidity(piece, area_px) > _WELL_FORMED and area_px < _SQUARE * math.prod(cv2.minAreaRect(piece)[1])


def split_into_ovals(pieces: list[Contour], picture: Pixels, usual: Oval) -> list[Contour]:
    """The pieces, divided anew; or nothing, if ovals with dark seams between them do not account for them."""
    left, top, width, height = cv2.boundingRect(np.concatenate(pieces))
    heap = cv2.drawContours(np.zeros((height, width), np.uint8), pieces, -1, (255,), cv2.FILLED, offset=(-left, -top))
    brightness = greatest_channel(picture[top : top + height, left : left + width])
    zoom = _WORKING_WIDTH_PX / usual.width_px
    small_heap, small = (_zoomed(each, zoom) for each in (heap / 255, brightness))
    laid = _lay_ovals(small_heap, _convergence(small, small_heap), usual.length_px / usual.width_px)
    if not laid:
        return []
    nearest, radii = np.zeros(heap.shape, np.int32), np.full(heap.shape, np.inf, np.float32)
    for number, (centre, axes, turn_deg) in enumerate(laid, 1):
        middle = (np.array(centre) - _WORKING_WIDTH_PX + 0.5) / zoom - 0.5
        low = np.maximum(middle - axes[0] / zoom, 0).astype(int)
        high = np.minimum(middle + axes[0] / zoom + 1, (width, height)).astype(int)
        near = np.s_[low[1] : high[1], low[0] : high[0]]
        rows, columns = np.mgrid[near]
        own = _radii(columns - middle[0], rows - middle[1], (axes[0] / zoom, axes[1] / zoom), turn_deg)
        nearest[near][(own < radii[near]) & (heap[near] > 0)] = number
        radii[near] = np.minimum(own, radii[near])
    if np.mean(radii[heap > 0] < _REACH) < _LEAST_COVER or not _seams_are_dark(nearest, radii, brightness):
        return []
    nearest[radii >= _REACH] = 0
    outlines = []
    for number in range(1, len(laid) + 1):
        own_mask = (nearest == number).view(np.uint8)
        edges = cv2.findContours(own_mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))[0]
        outlines += sorted(edges, key=cv2.contourArea)[-1:]
    return outlines


def _zoomed(values: np.ndarray, zoom: float) -> Field:
    size = [max(round(side * zoom), 1) for side in values.shape[::-1]]
    zoomed = cv2.resize(values, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    return np.pad(zoomed.astype(np.float32), _WORKING_WIDTH_PX)


def _convergence(brightness: Field, heap: Field) -> Field:
    """Summed over any shape, this is how much of its edge brightens inwards. Outside the heap counts as dark."""
    level = np.log(brightness + 8)
    dark = np.quantile(level[heap > 0.5], 0.05) - 0.3 if heap.max() > 0.5 else 0
    relief = cv2.GaussianBlur(((level - dark) * heap).astype(np.float32), (0, 0), 1.0)
    down, across = np.gradient(relief)
    steepness = np.hypot(down, across) + _STEEP
    return np.asarray(-np.gradient(down / steepness, axis=0) - np.gradient(across / steepness, axis=1), np.float32)


def _radii(across: np.ndarray, down: np.ndarray, axes: tuple[float, float], turn_deg: float) -> Field:
    """How far each point is from an oval's centre, where its edge is at 1."""
    turned = (across + 1j * down) * np.exp(-1j * math.radians(turn_deg))
    return np.asarray(np.hypot(2 * turned.real / axes[0], 2 * turned.imag / axes[1]), np.float32)


def _lay_ovals(
    heap: Field, convergence: Field, stretch: float
) -> list[tuple[tuple[int, int], tuple[float, float], float]]:
    """Centres, axes and turns: the best first, then the best in the room that is left."""
    reach = math.ceil(_WORKING_WIDTH_PX * stretch * _SIZES[-1] / 2)
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    candidates = []
    for size, turn_deg in itertools.product(_SIZES, _TURNS_DEG):
        axes = (_WORKING_WIDTH_PX * size * stretch, _WORKING_WIDTH_PX * size)
        cover = np.clip((1 - _radii(across, down, axes, turn_deg)) * axes[1] / 2 + 0.5, 0, 1)
        scores = cv2.filter2D(convergence, -1, cover / (math.pi * sum(axes) / 2))
        peaks = (scores >= cv2.dilate(scores, np.ones((3, 3), np.uint8))) & (scores > _LEAST_SCORE) & (heap > 0.5)
        candidates += [(-scores[y, x], (x, y), axes, turn_deg, cover) for y, x in np.argwhere(peaks).tolist()]
    taken = np.pad(1 - heap, reach, constant_values=1)
    laid = []
    for _, (x, y), axes, turn_deg, cover in sorted(candidates, key=lambda candidate: candidate[0]):
        under = taken[y : y + 2 * reach + 1, x : x + 2 * reach + 1]
        if np.vdot(under, cover) < _MOST_OVERLAP * cover.sum():
            np.maximum(under, cover, out=under)
            laid.append(((x, y), axes, float(turn_deg)))
    return laid


def _seams_are_dark(nearest: NDArray[np.int32], radii: Field, brightness: Pixels) -> bool:
    """Or a pod among kernels would be taken for two of them."""
    beside = cv2.dilate(nearest.astype(np.float32), np.ones((3, 3), np.uint8))
    seams = (nearest > 0) & (beside > nearest)
    return not seams.any() or bool(np.median(brightness[seams]) < _DARK_SEAM * np.median(brightness[radii < 0.6]))
