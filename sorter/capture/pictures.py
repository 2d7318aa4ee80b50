"""Finding and reading picture files."""

import re
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from sorter.errors import SorterError
from sorter.items import Pixels

_COMMON_SUFFIXES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".avif"}
_HEIF_SUFFIXES = {".heic", ".heif", ".hif"}
PICTURE_SUFFIXES = frozenset({*_COMMON_SUFFIXES, *_HEIF_SUFFIXES, ".ppm", ".pgm", ".pnm", ".jp2", ".tga", ".mpo"})
# Cameras' raw files and JPEG XL. Some pass for TIFF, and would give their thumbnail.
_UNREAD_SUFFIXES = frozenset(
    {".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw", ".raw", ".jxl"}
)
_SENSOR_BITS = (8, 10, 12, 14)


def list_pictures(folder: Path) -> list[Path]:
    """The folder's pictures in name order, with 2 before 10. Hidden and other files are left out."""
    return _list_files(folder, PICTURE_SUFFIXES)


def list_unread_photos(folder: Path) -> list[Path]:
    """The photos in formats that are not read, unless the camera saved a picture of the same name beside them."""
    unread = _list_files(folder, _UNREAD_SUFFIXES)
    readable = {path.stem.casefold() for path in list_pictures(folder)} if unread else set()
    return [path for path in unread if path.stem.casefold() not in readable]


def _list_files(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    named = (path for path in folder.iterdir() if path.suffix.lower() in suffixes and not path.name.startswith("."))
    return sorted(filter(Path.is_file, named), key=_name_order)


def _name_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def read_picture(path: Path, keep_alpha: bool = False) -> Pixels:
    """As 8-bit BGR, turned as its EXIF says. What is transparent is black, or in a fourth channel if asked for."""
    if path.suffix.lower() in _UNREAD_SUFFIXES:
        raise SorterError(f"{path} is a raw or JPEG XL photo, which cannot be read. Save it as JPEG, PNG or TIFF.")
    _register_heif()
    try:
        with Image.open(path) as opened:
            picture = _upright_in_eight_bits(opened, path)
            if picture.has_transparency_data:
                picture = picture.convert("RGBA")
                if keep_alpha:
                    return _as_array(picture, "BGRA")
                picture = Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture)
            return _as_array(picture if picture.mode == "RGB" else picture.convert("RGB"), "BGR")
    except FileNotFoundError:
        raise SorterError(f"There is no picture {path}. Check the path.") from None
    except Image.DecompressionBombError:
        raise SorterError(f"{path} has over {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels. Scale it down.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = str(error).strip()
        raise SorterError(f"{path} is damaged or is not a picture ({cause}). Copy it again, or remove it.") from None


def full_scale(levels: np.ndarray) -> float:
    """The level that is white. Industrial cameras save 10, 12 or 14 bits in a file of 16, which does not say so."""
    brightest = float(np.nanmax(levels))
    if levels.dtype.kind == "f" and brightest <= 2:
        return 1
    return next((2**bits - 1 for bits in _SENSOR_BITS if brightest < 2**bits), max(brightest, 2**16 - 1))


def in_eight_bits(levels: np.ndarray, white: float) -> Pixels:
    return np.asarray(cv2.convertScaleAbs(levels, alpha=255 / white), np.uint8)


@cache
def _register_heif() -> None:
    """Whatever the file is called: a phone may send HEIC under the name of a JPEG."""
    from pi_heif import register_heif_opener

    register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def _upright_in_eight_bits(picture: Image.Image, path: Path) -> Image.Image:
    deep_colour = picture.mode in ("RGB", "RGBA") and ";16" in str(getattr(picture, "tile", ""))
    ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode.startswith(("I", "F")):
        levels = np.asarray(picture, np.float32 if picture.mode == "F" else np.int32)
        return Image.fromarray(in_eight_bits(levels, full_scale(levels)))
    if not deep_colour:
        return picture
    # Pillow keeps only the upper byte of each colour.
    colours = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
    if colours is None or colours.shape[1::-1] != picture.size:
        return picture
    scaled = Image.fromarray(in_eight_bits(colours, full_scale(colours)))
    if picture.mode == "RGBA":
        scaled.putalpha(picture.getchannel("A"))
    return scaled


def _as_array(picture: Image.Image, channels: str) -> Pixels:
    return np.frombuffer(picture.tobytes("raw", channels), np.uint8).reshape(picture.height, picture.width, -1)
