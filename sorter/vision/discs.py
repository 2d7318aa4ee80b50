"""Finding a coin, to a fraction of a pixel."""

from typing import NamedTuple

import cv2
import numpy as np

from sorter.items import Floats, Pixels
from sorter.vision.outlines import Outlines
from sorter.vision.photo.stills import find_objects

_RAYS = np.exp(2j * np.pi * np.arange(180) / 180)
_REACH_PX, _STEP_PX = 4.0, 0.25  # around the rough outline
_LEAST_RADIUS_PX = 8
_MOST_ROUGHNESS = 0.014  # of the radius; beans and nuts are further than this from an ellipse along the picture's axes
_MOST_OVAL = 0.05


class Disc(NamedTuple):
    centre_px: Floats
    radii_px: Floats  # across and down the picture
    edge_px: Floats
    roughness: float

    @property
    def ovalness(self) -> float:
        return float(np.ptp(self.radii_px) / self.radii_px.max())


def find_disc(picture: Pixels, *, stretched: bool = False) -> Disc | None:
    """The roundest object. In line scan a disc is `stretched` along the rows by an unknown factor."""
    discs = discs_among(picture, find_objects(picture).outlines, stretched=stretched).values()
    return min(discs, key=lambda disc: disc.roughness + (0 if stretched else disc.ovalness / 4), default=None)


def discs_among(picture: Pixels, outlines: Outlines, *, stretched: bool = False) -> dict[int, Disc]:
    """Those that are as round as a coin, by their outlines' indices."""
    discs = {}
    for index, points_px in enumerate(outlines.split(outlines.points_px)):
        rough = _ellipse(points_px) if len(points_px) >= 8 else None
        if rough and rough.radii_px.min() >= _LEAST_RADIUS_PX and rough.roughness < 0.06:
            disc = _ellipse(_edge(picture, rough))
            if disc and disc.roughness < _MOST_ROUGHNESS and (stretched or disc.ovalness < _MOST_OVAL):
                discs[index] = disc
    return discs


def _ellipse(points_px: Floats) -> Disc | None:
    """The one along the picture's axes. The points furthest from a first fit are left out of the second."""
    middle = points_px.mean(axis=0)
    offsets = points_px - middle
    terms, used = np.column_stack([offsets**2, offsets]), np.ones(len(offsets), bool)
    for _ in range(2):
        squares, slopes = np.linalg.lstsq(terms[used], np.ones(used.sum()))[0].reshape(2, 2)
        if squares.min() <= 0:
            return None
        centre = -slopes / (2 * squares)
        radii = np.sqrt((1 + squares @ centre**2) / squares)
        errors = np.abs(np.linalg.norm((offsets - centre) / radii, axis=1) - 1)
        used = errors <= np.quantile(errors, 0.85)
    return Disc(middle + centre, radii, points_px, float(np.sqrt(np.mean(errors[used] ** 2))))


def _edge(picture: Pixels, disc: Disc) -> Floats:
    """Where each ray, coming from outside, is first halfway from the background's colour to the rim's."""
    directions = np.column_stack([_RAYS.real, _RAYS.imag]) * disc.radii_px
    lengths_px = np.linalg.norm(directions, axis=1, keepdims=True)
    reach_px = max(_REACH_PX, 0.06 * float(disc.radii_px.max()))
    inwards_px = np.arange(reach_px, -reach_px, -_STEP_PX)
    places = disc.centre_px + directions[:, None] * (1 + inwards_px / lengths_px)[..., None]
    columns, rows = cv2.split((places - 0.5).astype(np.float32))
    rays = cv2.remap(picture, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
    contrast = np.linalg.norm(rays - rays[:, :4].mean(axis=1, keepdims=True), axis=2)
    half = contrast.max(axis=1) / 2
    inside = np.maximum((contrast > half[:, None]).argmax(axis=1), 1)
    ray = np.arange(len(rays))
    before, after = contrast[ray, inside - 1], contrast[ray, inside]
    share = ((half - before) / np.maximum(after - before, 1e-6)).clip(0, 1)[:, None]
    return np.asarray(places[ray, inside - 1] * (1 - share) + places[ray, inside] * share)
