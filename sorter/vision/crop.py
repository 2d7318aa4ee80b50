"""The one crop function, for training and for running."""

from collections.abc import Sequence
from typing import Annotated

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from sorter.items import Pixels
from sorter.vision.outlines import Outlines, as_complex, as_pairs
from sorter.vision.scale import Scale
from sorter.vision.shapes import Shapes

MAX_RIM_PX = 16
_QUICK_CROP_PX = 128 * 128
_FITTED_SHARE = 0.9
_SUBPIXEL_BITS = 4
_SAMPLING = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
# Bilinear sampling skips pixels when it shrinks by more than about this, so such pictures are averaged down first.
_MAX_SAMPLING_STEP_PX = 1.75

Level = Annotated[float, Field(ge=1, le=255)]


class CropSpec(BaseModel):
    model_config = ConfigDict(frozen=True)

    width_px: int = Field(ge=8, le=1024)  # along the item's length
    height_px: int = Field(ge=8, le=1024)
    mm_per_px: float | None = Field(None, gt=0)  # without it, each item is scaled to fill the crop
    rim_px: int = Field(0, ge=0, le=MAX_RIM_PX)  # kept around the outline, which on a blue belt misses dark tips
    whole_picture: bool = False  # the model grades pictures, not items; see `fit_picture`
    centre_share: float | None = Field(None, gt=0, le=1)  # of a whole picture's shorter side, for an imported model
    bicubic: bool = False  # how that is resized
    backdrop_bgr: tuple[Level, Level, Level] | None = None  # crops are corrected to the light that makes it this

    @property
    def is_quick(self) -> bool:
        """A model with larger crops takes milliseconds an item, and so is nearly all of a frame's work."""
        return self.width_px * self.height_px <= _QUICK_CROP_PX


def cut_crops(images: Sequence[Pixels], outlines: Outlines, shapes: Shapes, scale: Scale, spec: CropSpec) -> Pixels:
    """Each item from its own entry of `images`: centred, lying along the crop, at its physical size, on black."""
    count, size = len(outlines), np.array([spec.width_px, spec.height_px])
    crops = np.zeros((count, spec.height_px, spec.width_px, 3), np.uint8)
    if not count:
        return crops
    if spec.mm_per_px is None:
        fitted = np.maximum(shapes.length_mm / size[0], shapes.width_mm / size[1]) / _FITTED_SHARE
        along = shapes.axis * np.maximum(fitted, 1e-6)[:, None]
    else:
        along = shapes.axis * spec.mm_per_px
    turn = np.empty((count, 2, 2))
    turn[:, :, 0], turn[:, 0, 1], turn[:, 1, 1] = along, -along[:, 1], along[:, 0]
    to_picture = np.empty((count, 2, 3))
    linear = to_picture[:, :, :2] = scale.px_per_mm(shapes.centre_px) @ turn
    counts = outlines.corner_counts
    offsets = as_complex(outlines.points_px) - as_complex(shapes.centre_px).repeat(counts)
    (x_along, x_across), (y_along, y_across) = linear.transpose(1, 2, 0)
    determinant = x_along * y_across - x_across * y_along
    # The inverse of `linear`: where in the crop a step in the picture's x or y leads.
    by_x, by_y = (y_across - 1j * y_along) / determinant, (1j * x_along - x_across) / determinant
    in_crop = by_x.repeat(counts) * offsets.real + by_y.repeat(counts) * offsets.imag + complex(*(size - 1) / 2)
    corners = as_pairs(in_crop)
    np.maximum(corners, 0, out=corners)
    for axis, last_px in enumerate((size - 1).tolist()):
        np.minimum(corners[:, axis], last_px, out=corners[:, axis])
    # Only the box around an item's outline is sampled, since the rest is masked.
    low, high = outlines.ranges(corners)
    low, high = np.maximum(low.astype(int) - spec.rim_px, 0), np.minimum(high.astype(int) + 2 + spec.rim_px, size)
    # OpenCV puts a pixel's centre at whole numbers.
    to_picture[:, :, 2] = shapes.centre_px - 0.5 + np.einsum("nij,nj->ni", linear, low - (size - 1) / 2)
    shrink = np.ceil(np.sqrt(np.abs(determinant)) / _MAX_SAMPLING_STEP_PX).astype(int)
    for index, (left, top, right, bottom, factor) in enumerate(np.column_stack((low, high, shrink)).tolist()):
        image, matrix, box = images[index], to_picture[index], (right - left, bottom - top)
        if factor > 1:
            image, matrix = _averaged_down(image, matrix, np.array(box), factor)
        cv2.warpAffine(image, matrix, box, crops[index, top:bottom, left:right], _SAMPLING, cv2.BORDER_REPLICATE)

    # Stacked into one tall picture, with gaps for their rims, all the crops are masked by a few calls.
    pitch_px = spec.height_px + spec.rim_px
    corners[:, 1] += (np.arange(count) * pitch_px).repeat(counts)
    mask = np.zeros((count * pitch_px, spec.width_px), np.uint8)
    polygons = outlines.split((corners * 2**_SUBPIXEL_BITS).astype(np.int32))
    cv2.fillPoly(mask, polygons, (255,), cv2.LINE_8, _SUBPIXEL_BITS)
    if spec.rim_px:
        # So that a belt of pure black can be told from the mask. Against a plain 1, numpy takes ten times as long.
        np.maximum(crops, np.ones_like(crops[0]), out=crops)
        mask = with_rim(mask, spec.rim_px).reshape(count, pitch_px, -1)[:, : spec.height_px].reshape(-1, spec.width_px)
    return np.asarray(cv2.copyTo(crops.reshape(-1, spec.width_px, 3), mask), np.uint8).reshape(crops.shape)


def with_rim(mask: np.ndarray, rim_px: int) -> Pixels:
    return np.asarray(cv2.dilate(mask, np.ones((2 * rim_px + 1, 2 * rim_px + 1), np.uint8)), np.uint8)


def without_rim(crop: Pixels, rim_px: int) -> Pixels:
    """The item alone, for what must not see the belt."""
    if not rim_px:
        return crop
    return np.asarray(cv2.copyTo(crop, cv2.bitwise_not(with_rim(cv2.bitwise_not(item_mask(crop)), rim_px))), np.uint8)


def item_mask(crop: np.ndarray) -> np.ndarray:
    return cv2.bitwise_not(cv2.inRange(crop, np.zeros(3), np.zeros(3)))


def filling_mm_per_px(area_mm2: float, alone: Pixels) -> float:
    """The scale of a crop that its item was made to fill."""
    return float(np.sqrt(area_mm2 / max(cv2.countNonZero(item_mask(alone)), 1)))


def fit_picture(image: Pixels, spec: CropSpec) -> Pixels:
    """The whole picture at the model's size."""
    if spec.centre_share:
        return _centre_of(image, spec, spec.centre_share)
    return np.asarray(cv2.resize(image, (spec.width_px, spec.height_px), interpolation=cv2.INTER_AREA), np.uint8)


def _centre_of(image: Pixels, spec: CropSpec, share: float) -> Pixels:
    """As torchvision's Resize and CenterCrop give it. They use Pillow, whose filters differ from OpenCV's."""
    from PIL import Image

    size, picture_px = np.array([spec.width_px, spec.height_px]), np.array(image.shape[1::-1])
    zoom = (np.floor(size / share) / picture_px).max()
    resized_px = np.floor(picture_px * zoom + 1e-6)
    corner = np.round((resized_px - size) / 2)
    box = np.concatenate([corner, corner + size]) * np.tile(picture_px, 2) / np.tile(resized_px, 2)
    resampling = Image.Resampling.BICUBIC if spec.bicubic else Image.Resampling.BILINEAR
    return np.array(Image.fromarray(image).resize((spec.width_px, spec.height_px), resampling, tuple(box.tolist())))


def _averaged_down(image: Pixels, matrix: np.ndarray, size: np.ndarray, factor: int) -> tuple[Pixels, np.ndarray]:
    """The part of the picture under a crop, `factor` times smaller, and the crop's matrix into it."""
    centre = matrix[:, :2] @ (size / 2) + matrix[:, 2]
    reach = np.abs(matrix[:, :2]) @ (size / 2) + factor
    left, top = origin = np.maximum(centre - reach, 0).astype(int)
    columns, rows = (np.minimum(centre + reach + 1, image.shape[1::-1]) - origin).astype(int) // factor
    if min(columns, rows) < 1:
        return image, matrix
    part = image[top : top + rows * factor, left : left + columns * factor]
    smaller = matrix / factor
    smaller[:, 2] = (matrix[:, 2] + 0.5 - origin) / factor - 0.5
    return np.asarray(cv2.resize(part, (columns, rows), interpolation=cv2.INTER_AREA), np.uint8), smaller
