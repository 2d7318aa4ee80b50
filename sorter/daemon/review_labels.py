"""The pictures that were labelled in Review. The teaching set's folder is their only record."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sorter.daemon.live_picture import jpeg_text
from sorter.errors import SorterError
from sorter.teaching.sets.teaching_set import class_folder

_PREFIX = "review-"


def picture_name(picture_id: int) -> str:
    return f"{_PREFIX}{picture_id}"


class ReviewLabels:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def page(self, skip: int, limit: int) -> dict[str, Any]:
        """The newest items first."""
        by_id = {path.stem.removeprefix(_PREFIX): path for path in self._folder.glob(f"[!.]*/{_PREFIX}*.png")}
        ids = sorted((int(each) for each in by_id if each.isdecimal()), reverse=True)
        return {"count": len(ids), "items": [_described(each, by_id[str(each)]) for each in ids[skip : skip + limit]]}

    def move(self, picture_id: int, label: str) -> tuple[str, Path]:
        """Gives its label before, and where it now is."""
        path = self._path(picture_id)
        return path.parent.name, path.replace(class_folder(self._folder, label) / path.name)

    def remove(self, picture_id: int) -> Path:
        path = self._path(picture_id)
        path.unlink()
        return path

    def _path(self, picture_id: int) -> Path:
        if (path := next(self._folder.glob(f"[!.]*/{picture_name(picture_id)}.png"), None)) is None:
            raise SorterError("That item is no longer kept. Choose a more recent one.")
        return path


def _described(picture_id: int, path: Path) -> dict[str, Any]:
    """A file that cannot be read is listed too, so that it can be removed."""
    picture = cv2.imread(str(path))
    return {
        "id": picture_id,
        "label": path.parent.name,
        "jpeg": "" if picture is None else jpeg_text(picture.astype(np.uint8)),
    }
