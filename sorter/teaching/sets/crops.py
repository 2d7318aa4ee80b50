"""From photos of one item each to crops, a batch at a time, so that the photos are never all in memory."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from sorter.capture.pictures import read_picture
from sorter.errors import SorterError
from sorter.grading.grader import enter_sizes
from sorter.items import ITEM, Floats, Ints, Pixels, Rows
from sorter.teaching.sets.duplicates import fingerprint
from sorter.vision.backdrop_light import backdrop_colour, backdrops_around, correct_light
from sorter.vision.crop import CropSpec, cut_crops, fit_picture
from sorter.vision.outlines import Outlines
from sorter.vision.photo.stills import find_largest
from sorter.vision.scale import Scale
from sorter.vision.shapes import measure

_BATCH_PICTURES = 64
_BATCH_BYTES = 16_000_000
_MAX_THREADS = 8


@dataclass(frozen=True)
class Cropped:
    rows: Ints  # which of the paths these are; the unreadable ones are missing
    crops: Pixels
    measurements: Rows  # ITEM; of the picture itself where that is graded whole
    objects: Ints  # how many each photo shows; with none, the whole photo was taken as the item
    fingerprints: Pixels
    picture_sizes_px: Ints
    backdrops: Floats  # the colour around each item; NaN where it says nothing of the light


def crop_photos(paths: Sequence[Path], spec: CropSpec, mm_per_px: float) -> Iterator[Cropped]:
    def batch(start: int) -> list[Cropped]:
        return list(_crop_some(paths[start : start + _BATCH_PICTURES], start, spec, Scale(mm_per_px)))

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        for parts in pool.map(batch, range(0, len(paths), _BATCH_PICTURES)):
            yield from parts


def _crop_some(paths: Sequence[Path], first_row: int, spec: CropSpec, scale: Scale) -> Iterator[Cropped]:
    pictures: dict[int, Pixels] = {}
    held_bytes = 0
    for row, path in enumerate(paths, first_row):
        try:
            pictures[row] = read_picture(path, keep_alpha=not spec.whole_picture)
        except SorterError:
            continue
        held_bytes += pictures[row].nbytes
        if held_bytes > _BATCH_BYTES:
            yield _crop_pictures(pictures, spec, scale)
            pictures, held_bytes = {}, 0
    if pictures:
        yield _crop_pictures(pictures, spec, scale)


def _crop_pictures(pictures: dict[int, Pixels], spec: CropSpec, scale: Scale) -> Cropped:
    objects = [[] if spec.whole_picture else find_largest(picture) for picture in pictures.values()]
    images = [_opaque(picture, keep_hidden=spec.rim_px > 0) for picture in pictures.values()]
    contours = [found[0] if found else _frame_of(image) for found, image in zip(objects, images, strict=True)]
    outlines = Outlines.from_contours(contours)
    backdrops = _backdrops(pictures.values(), images, outlines)
    shapes = measure(outlines, scale)
    measurements = np.zeros(len(images), ITEM)
    enter_sizes(measurements, shapes)
    if spec.whole_picture:
        crops = np.stack([fit_picture(image, spec) for image in images])
    else:
        crops = cut_crops(images, outlines, shapes, scale, spec)
    if spec.backdrop_bgr:
        correct_light(crops, backdrops, spec.backdrop_bgr)
    return Cropped(
        np.array(list(pictures)),
        crops,
        measurements,
        np.array([len(found) for found in objects]),
        np.stack([fingerprint(image, contour) for image, contour in zip(images, contours, strict=True)]),
        np.array([image.shape[1::-1] for image in images]),
        backdrops,
    )


def _backdrops(pictures: Iterable[Pixels], images: Sequence[Pixels], outlines: Outlines) -> Floats:
    colours = backdrops_around(images, outlines)
    for index, picture in enumerate(pictures):
        if len(hidden := hidden_pixels(picture)):
            colours[index] = backdrop_colour(hidden)
    return colours


def hidden_pixels(picture: Pixels) -> Pixels:
    """The belt that a teaching set keeps around an item, as a row of colours."""
    if picture.shape[2] == 3:
        return np.empty((0, 3), np.uint8)
    return np.asarray(picture[(picture[..., 3] == 0) & picture[..., :3].any(axis=2), :3])


def _opaque(picture: Pixels, keep_hidden: bool) -> Pixels:
    """A teaching set has the belt around an item as transparent pixels."""
    if picture.shape[2] == 3:
        return picture
    colours = cv2.cvtColor(picture, cv2.COLOR_BGRA2BGR)
    return np.asarray(colours if keep_hidden else cv2.copyTo(colours, np.ascontiguousarray(picture[..., 3])), np.uint8)


def _frame_of(image: Pixels) -> np.ndarray:
    bottom, right = image.shape[0] - 1, image.shape[1] - 1
    return np.array([[[0, 0]], [[0, bottom]], [[right, bottom]], [[right, 0]]], np.int32)
