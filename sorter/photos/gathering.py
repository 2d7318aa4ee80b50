"""The photos that a user means by some files and folders."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from sorter.capture.pictures import list_pictures, list_unread_photos
from sorter.errors import SorterError

COPY_SUFFIX = ".graded.jpg"


def gather_photos(paths: Sequence[Path]) -> list[Path]:
    """The files named, and the pictures in and below the folders named but for annotated copies. Each comes once."""
    photos: list[Path] = []
    for path in paths:
        inside = list(_pictures_below(path)) if path.is_dir() else [path]
        if not inside:
            raise SorterError(f"There are no photos in {path}. Give JPEG, HEIC, AVIF, PNG or TIFF files.")
        photos += inside
    first_names: dict[str, Path] = {}
    for photo in photos:
        first_names.setdefault(os.path.realpath(photo), photo)
    return list(first_names.values())


def _pictures_below(folder: Path) -> Iterator[Path]:
    yield from (path for path in list_pictures(folder) if not path.name.endswith(COPY_SUFFIX))
    yield from list_unread_photos(folder)  # so that each is reported
    for path in sorted(folder.iterdir()):
        if path.is_dir() and not path.is_symlink() and not path.name.startswith((".", "__MACOSX")):
            yield from _pictures_below(path)
