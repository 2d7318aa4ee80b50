"""A blob's edges, and the pieces that cuts divide it into."""

from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from sorter.items import Pixels
from sorter.vision.touching.notches import Cut, Ring


class Piece(NamedTuple):
    ring: Ring
    area_px: float  # negative for holes that cuts have joined to each other only


def trace_blob(contour: MatLike, mask: Pixels) -> tuple[MatLike, list[MatLike], list[MatLike]]:
    """Pixel by pixel: the blob's outside, its holes, and the islands in them, largest first."""
    left, top, width, height = cv2.boundingRect(contour)
    own = np.zeros((height, width), np.uint8)
    cv2.fillPoly(own, [contour], (255,), offset=(-left, -top))
    own &= mask[top : top + height, left : left + width]
    edges, tree = cv2.findContours(own, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE, offset=(left, top))
    if len(edges) == 1:
        return edges[0], [], []
    parents = tree[0, :, 3].tolist()
    outer = [index for index, parent in enumerate(parents) if parent < 0]
    outside, *islands = sorted(outer, key=lambda index: -cv2.contourArea(edges[index]))
    holes = [edge for edge, parent in zip(edges, parents, strict=True) if parent == outside]
    return edges[outside], holes, [edges[index] for index in islands]


def thickness(outside: MatLike, holes: list[MatLike]) -> float:
    """Twice the area over the length of all edges: a disc's radius, and about that for any heap of discs."""
    area_px, edge_px = cv2.contourArea(outside), cv2.arcLength(outside, True)
    for hole in holes:
        area_px -= cv2.contourArea(hole)
        edge_px += cv2.arcLength(hole, True)
    return 2 * area_px / edge_px


def as_ring(edge: MatLike) -> Ring:
    return edge.astype(np.float32).view(np.complex64).ravel()


def corners(ring: Ring) -> NDArray[np.float32]:
    return ring.view(np.float32).reshape(-1, 1, 2)


def hull_area(polygon: MatLike) -> float:
    return cv2.contourArea(cv2.convexHull(polygon))


def solidity(polygon: MatLike, area_px: float) -> float:
    """The share of its convex hull that the polygon fills."""
    return area_px / (hull_area(polygon) or 1)


def deepest_dent(contour: MatLike) -> float:
    """How far the edge lies inside its convex hull."""
    hull = cv2.convexHull(contour)
    return max(cv2.pointPolygonTest(hull, point, True) for point in contour.reshape(-1, 2).tolist())


def divide(rings: list[Ring], cuts: list[Cut]) -> tuple[list[Piece], list[tuple[int, int]]]:
    """The pieces, and for each cut which of them lie on its two sides.

    A piece's edge follows a ring until it meets a cut, crosses it, and goes on along the ring at the other end.
    """
    # Cut n has the ends 2n and 2n + 1.
    ends = [(notch.ring, notch.at) for cut in cuts for notch in (cut.first, cut.second)]
    on_ring: dict[int, list[int]] = {}
    for end in sorted(range(len(ends)), key=ends.__getitem__):
        on_ring.setdefault(ends[end][0], []).append(end)
    following = {order[index - 1]: end for order in on_ring.values() for index, end in enumerate(order)}

    pieces: list[Piece] = []
    piece_from = [-1] * len(ends)
    for end in range(len(ends)):
        arcs = []
        while piece_from[end] < 0:
            piece_from[end] = len(pieces)
            (number, start), stop = ends[end], ends[following[end]][1]
            ring = rings[number]
            arcs += [ring[start : stop + 1]] if start < stop else [ring[start:], ring[: stop + 1]]
            end = following[end] ^ 1
        if arcs:
            edge = np.concatenate(arcs)
            pieces.append(Piece(edge, -cv2.contourArea(corners(edge), oriented=True)))
    return pieces, list(zip(piece_from[::2], piece_from[1::2], strict=True))
