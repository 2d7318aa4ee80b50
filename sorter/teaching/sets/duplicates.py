"""Finding copies of one picture, including copies that were saved again in another format."""

import base64
import hashlib

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from sorter.items import Flags, Ints, Pixels
from sorter.vision.outlines import Contour

_CELLS = 8
FINGERPRINT_BYTES = _CELLS * _CELLS * 3 + 4
_GRID_PX = 16  # the item's box is widened to this grid, so that an outline which moves a pixel mostly gives the same
_SAME_GREY_LEVELS = 4
_SAME_COLOUR_LEVELS = 14  # JPEG keeps colour less well than brightness
_DIGEST_BYTES = 6


def fingerprint(picture: Pixels, outline: Contour) -> Pixels:
    """A thumbnail of the item, and where in the picture it is."""
    left, top, width, height = cv2.boundingRect(outline)
    box = np.array([left, top, left + width + _GRID_PX - 1, top + height + _GRID_PX - 1]) // _GRID_PX
    left, top, right, bottom = box * _GRID_PX
    thumbnail = cv2.resize(picture[top:bottom, left:right], (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
    return np.concatenate([thumbnail.ravel(), box * 37 % 256]).astype(np.uint8)


def copies(fingerprints: Pixels) -> Ints:
    """A number for each picture, which its copies share."""
    distinct, own = np.unique(fingerprints.view(f"V{FINGERPRINT_BYTES}").ravel(), return_inverse=True)
    points = distinct.view(np.uint8).reshape(-1, FINGERPRINT_BYTES)
    cells, boxes = points[:, :-4].reshape(len(points), -1, 3), points[:, -4:]
    grey = cv2.cvtColor(np.ascontiguousarray(cells), cv2.COLOR_BGR2GRAY)
    # Runs of cells are far fewer to search, and no further apart than their cells.
    coarse = np.column_stack([grey.reshape(len(points), -1, 4).mean(axis=2), boxes])
    _, near = KDTree(coarse).query(coarse, k=[2, 3, 4], p=np.inf, distance_upper_bound=_SAME_GREY_LEVELS + 0.01)
    first, rank = np.nonzero(near < len(points))
    second = near[first, rank]
    same = np.abs(grey[first].astype(np.int16) - grey[second]).max(axis=1) <= _SAME_GREY_LEVELS
    same &= np.abs(points[first].astype(np.int16) - points[second]).max(axis=1) <= _SAME_COLOUR_LEVELS
    return _components(first[same], second[same], len(points))[own]


def merged(*numberings: Ints) -> Ints:
    """One numbering in which pictures are together if any of the given ones has them together."""
    count = len(numberings[0])
    leaders = []
    for numbers in numberings:
        _, first, own = np.unique(numbers, return_index=True, return_inverse=True)
        leaders.append(first[own])
    return _components(np.tile(np.arange(count), len(leaders)), np.concatenate(leaders), count)


def digests(fingerprints: Pixels) -> str:
    """Short one-way marks of the pictures, by which a model's card knows what it was taught on."""
    return base64.b64encode(b"".join(sorted(set(map(_digest, fingerprints))))).decode()


def among(fingerprints: Pixels, known_digests: str) -> Flags:
    packed = base64.b64decode(known_digests)
    known = {packed[start : start + _DIGEST_BYTES] for start in range(0, len(packed), _DIGEST_BYTES)}
    return np.array([_digest(each) in known for each in fingerprints], bool)


def _digest(one: Pixels) -> bytes:
    return hashlib.blake2b(one.tobytes(), digest_size=_DIGEST_BYTES).digest()


def _components(first: Ints, second: Ints, count: int) -> Ints:
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.intp)
