"""Photos as a script has them: names, arrays and Pillow's images."""

from collections.abc import Iterable
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from sorter.errors import SorterError
from sorter.items import Pixels
from sorter.photos.gathering import gather_photos
from sorter.photos.results import HeldPhoto


def sources_of(photos: Any, bgr: bool) -> list[Path | HeldPhoto]:
    """Pictures in memory are called `picture 1` and so on, by their place among those given."""
    is_stack = isinstance(photos, np.ndarray) and photos.ndim == 4
    is_one = isinstance(photos, str | PathLike | np.ndarray | Image.Image) or not isinstance(photos, Iterable)
    given = [photos] if is_one and not is_stack else list(photos)
    if not given:
        raise SorterError("There are no photos to grade. Give files, folders or arrays.")
    sources: list[Path | HeldPhoto] = []
    for are_names, run in groupby(enumerate(given, 1), lambda each: isinstance(each[1], str | PathLike)):
        if are_names:
            sources += gather_photos([Path(name) for _, name in run])
        else:
            sources += [HeldPhoto(Path(f"picture {number}"), _as_bgr(picture, bgr)) for number, picture in run]
    return sources


def _as_bgr(picture: Any, bgr: bool) -> Pixels:
    if isinstance(picture, Image.Image):
        upright = ImageOps.exif_transpose(picture)
        is_deep = upright.mode.startswith(("I", "F"))
        picture, bgr = np.asarray(upright if is_deep else upright.convert("RGBA")), False
    if not isinstance(picture, np.ndarray):
        raise SorterError(f"A photo is a {type(picture).__name__}. Give a file's name, an array or a Pillow image.")
    if picture.ndim not in (2, 3) or picture.shape[2:] not in ((), (1,), (3,), (4,)) or not picture.size:
        raise SorterError(f"An array has the shape {picture.shape}. Give rows x columns x 3, or grey, or with alpha.")
    levels = np.atleast_3d(_as_bytes(picture))
    if levels.shape[2] == 4:  # what is transparent is black, as in a file
        levels = (levels[..., :3].astype(np.uint16) * levels[..., 3:] // 255).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(levels if bgr else levels[..., ::-1], (*levels.shape[:2], 3)))


def _as_bytes(picture: np.ndarray) -> Pixels:
    if picture.dtype == np.uint8:
        return picture
    if picture.dtype.kind == "f" and 0 <= picture.min() <= picture.max() <= 1:
        return np.asarray(np.rint(255 * picture), np.uint8)
    raise SorterError(f"An array is of {picture.dtype}. Give uint8, or floats from 0 to 1.")
