"""Telling the coin from the seeds, which may be round too."""

import numpy as np

from sorter.errors import SorterError
from sorter.items import Floats, Pixels
from sorter.photos.references import Reference
from sorter.sizing.measures import colours_in
from sorter.vision.discs import Disc, discs_among
from sorter.vision.outlines import Outlines
from sorter.vision.scale import Scale
from sorter.vision.shapes import measure

_MARGIN = 1.05  # for its blurred edge
_SEEDS_ALIKE, _COINS_ALIKE = 0.25, 0.04  # in diameter
_ALIKE_IN_COLOUR = 20  # in CIELAB
_PLUMP = 1.35  # length over width
_LEAST_PEERS = 2
_MINTED = 0.007  # roughness; real coins in phone photos had up to 0.006


def find_coins(photo: Pixels, outlines: Outlines, diameter_mm: float) -> list[Reference]:
    """One among these objects, or two alike. The first gives the scale."""
    discs = discs_among(photo, outlines)
    if not discs:
        return []
    shapes, lab = measure(outlines, Scale(1)), colours_in(photo, outlines)
    diameters_px, plump = np.sqrt(4 / np.pi * shapes.area_mm2), shapes.length_mm < _PLUMP * shapes.width_mm
    is_disc = np.isin(np.arange(len(outlines)), list(discs))

    def is_a_seed(index: int) -> bool:
        """It has peers of its size and colour, and is no truer than they are."""
        peers = np.flatnonzero(plump & (np.abs(diameters_px / diameters_px[index] - 1) < _SEEDS_ALIKE))
        peers = peers[(peers != index) & (np.linalg.norm(lab[peers] - lab[index], axis=1) < _ALIKE_IN_COLOUR)]
        return len(peers) >= _LEAST_PEERS and (discs[index].roughness > _MINTED or bool(is_disc[peers].any()))

    coins = sorted((disc for index, disc in discs.items() if not is_a_seed(index)), key=lambda disc: disc.roughness)
    same = [disc for disc in coins if abs(disc.radii_px.sum() / coins[0].radii_px.sum() - 1) < _COINS_ALIKE]
    if sum(disc.roughness < _MINTED for disc in coins) > sum(disc.roughness < _MINTED for disc in same):
        raise SorterError("It has discs of different sizes, and any could be the coin. Leave only one.")
    return [Reference("coin", _ring(disc), Scale(diameter_mm / float(disc.radii_px.sum()))) for disc in same]


def _ring(disc: Disc) -> Floats:
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    radii_px = _MARGIN * disc.radii_px + 1
    return np.asarray(disc.centre_px + radii_px * np.column_stack([np.cos(angles), np.sin(angles)]))
