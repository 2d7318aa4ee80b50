"""Fitting scale, tilt and lens distortion to the corners of a flat target. Places on the belt are complex numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from sorter.config.line import Optics
from sorter.items import Floats
from sorter.vision.scale import Scale

Size = tuple[int, int]  # width and height in pixels; line scan has a height of 0
Sighting = tuple[Floats, Floats]  # corners in pixels, and on the sheet in mm

_CORNER_NOISE_PX = 0.15
# What a lens may be expected to have of k1, k2 and the centre's two offsets. It keeps a part-covered picture sane.
_LENS_PRIOR = np.array([0.2, 0.02, 0.03, 0.03])
_SHARED = 9  # parameters; each sighting adds the sheet's turn and place


class Fit(NamedTuple):
    optics: Optics
    errors_px: Floats  # of every corner
    along_mm: list[Floats]  # each sighting's corners along the picture's y, up to a constant


def fit_optics(sightings: Sequence[Sighting], size: Size) -> Fit:
    scans = not size[1]
    poses, scales = zip(*(_rough_pose(*sighting, size) for sighting in sightings), strict=True)
    mm_per_px = float(np.mean(scales))

    def on_belt(parameters: Floats) -> list[NDArray[np.complex128]]:
        turns, xs, ys = parameters[_SHARED:].reshape(-1, 3).T
        return [
            _complex(sheet_mm) * np.exp(1j * turn) + complex(x, y)
            for (_, sheet_mm), turn, x, y in zip(sightings, turns, xs, ys, strict=True)
        ]

    corners_px = np.concatenate([corners for corners, _ in sightings]) * (1, not scans)

    def errors_px(parameters: Floats) -> Floats:
        seen = _complex(Scale(1, optics=_optics(parameters, mm_per_px, size)).to_mm(corners_px))
        missed = (seen - np.concatenate(on_belt(parameters))) / mm_per_px
        return np.column_stack([missed.real] if scans else [missed.real, missed.imag])

    def residuals(parameters: Floats) -> Floats:
        unseen = parameters[[1, 2, 4, 8]] * scans  # one row of pixels says nothing about these
        return np.concatenate([errors_px(parameters).ravel() / _CORNER_NOISE_PX, parameters[5:9] / _LENS_PRIOR, unseen])

    start = np.concatenate([np.zeros(_SHARED), *poses])
    rough = least_squares(residuals, start, x_scale="jac", max_nfev=50).x
    best = least_squares(residuals, rough, x_scale="jac", loss="soft_l1", f_scale=2, max_nfev=50).x
    optics = turned(_optics(best, mm_per_px, size), size, 0)
    return Fit(optics, np.linalg.norm(errors_px(best), axis=1), [places.imag for places in on_belt(best)])


def turned(optics: Optics, size: Size, angle: float) -> Optics:
    """Turned by an angle, with x = 0 at the middle of the picture's left edge and y = 0 at the middle of its top."""
    cos, sin = np.cos(angle), np.sin(angle)
    homography = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) @ optics.homography
    edges_px = np.array([[0, size[1] / 2], [size[0] / 2, 0]])
    edges_mm = Scale(1, optics=_with_homography(optics, homography)).to_mm(edges_px)
    homography[:2] -= np.outer(edges_mm.diagonal(), homography[2])
    return _with_homography(optics, homography)


def plain_optics(mm_per_px: float) -> Optics:
    return Optics(homography=((mm_per_px, 0, 0), (0, mm_per_px, 0), (0, 0, 1)))


def optical_figures(optics: Optics, size: Size) -> dict[str, float]:
    """The scale at the picture's centre, and by what share tilt and the lens each move its corner."""
    centre_px = np.array([size]) / 2
    steps = np.linalg.inv(Scale(1, optics=optics).px_per_mm(centre_px)[0])
    nearness = np.array(optics.homography[2])
    return {
        "mm_per_px": float(np.sqrt(abs(np.linalg.det(steps))) if size[1] else steps[0, 0]),
        "tilt_percent": float(100 * np.hypot(*nearness[:2]) * optics.radius_px / (nearness @ [*centre_px[0], 1])),
        "distortion_percent": 100 * (optics.k1 + optics.k2),
    }


def _optics(parameters: Floats, mm_per_px: float, size: Size) -> Optics:
    stretch_x, shear, stretch_y, tilt_x, tilt_y, k1, k2, centre_x, centre_y = parameters[:_SHARED]
    radius_px = float(np.hypot(*size)) / 2
    if not size[1]:
        shear = stretch_y = tilt_y = centre_y = 0
    about_centre = np.array(
        [
            [mm_per_px * (1 + stretch_x), mm_per_px * shear, 0],
            [0, mm_per_px * (1 + stretch_y), 0],
            [tilt_x / radius_px, tilt_y / radius_px, 1],
        ]
    )
    homography = about_centre @ [[1, 0, -size[0] / 2], [0, 1, -size[1] / 2], [0, 0, 1]]
    centre_px = size[0] / 2 + centre_x * radius_px, size[1] / 2 + centre_y * radius_px
    return Optics(homography=homography.tolist(), centre_px=centre_px, radius_px=radius_px, k1=k1, k2=k2)


def _with_homography(optics: Optics, homography: Floats) -> Optics:
    return Optics.model_validate(optics.model_dump() | {"homography": homography.tolist()})


def _rough_pose(corners_px: Floats, sheet_mm: Floats, size: Size) -> tuple[Floats, float]:
    """The sheet's turn and place, and the scale, from the columns alone, which serves both kinds of camera."""
    known = np.column_stack([sheet_mm, np.ones(len(sheet_mm))])
    columns, rows = np.linalg.lstsq(known, corners_px - np.array(size) / 2)[0].T
    mm_per_px = 1 / float(np.hypot(*columns[:2]))
    turn = np.arctan2(-columns[1], columns[0])
    return np.array([turn, columns[2] * mm_per_px, rows[2] * mm_per_px * bool(size[1])]), mm_per_px


def _complex(points: Floats) -> NDArray[np.complex128]:
    return points[:, 0] + 1j * points[:, 1]
