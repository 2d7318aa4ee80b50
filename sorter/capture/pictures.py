"""Finding and reading picture files."""

import re
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from sorter.errors import SorterError
from sorter.items import Pixels

PICTURE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".gif"}
)


def list_pictures(folder: Path) -> list[Path]:
    """The folder's pictures in name order, with 2 before 10. Hidden and other files are left out."""
    pictures = [
        path
        for path in folder.iterdir()
        if path.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith(".") and path.is_file()
    ]
    return sorted(pictures, key=_name_order)


def _name_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def read_picture(path: Path, keep_alpha: bool = False) -> Pixels:
    """As 8-bit BGR, turned as its EXIF says. What is transparent is black, or in a fourth channel if asked for."""
    try:
        with Image.open(path) as opened:
            ImageOps.exif_transpose(opened, in_place=True)
            picture: Image.Image = opened
            if picture.mode.startswith("I"):  # Pillow clips 16-bit grey, where it scales 16-bit colour
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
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
    except (OSError, ValueError, SyntaxError) as error:
        raise SorterError(f"{path} is damaged or is not a picture ({error}). Copy it again, or remove it.") from None


def _as_array(picture: Image.Image, channels: str) -> Pixels:
    return np.frombuffer(picture.tobytes("raw", channels), np.uint8).reshape(picture.height, picture.width, -1)
