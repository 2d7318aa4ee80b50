"""Copies of photos with each item's outline, number, grade and confidence drawn on them."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sorter.config.product import ACCEPT_NAME
from sorter.errors import SorterError
from sorter.items import Pixels
from sorter.photos.fonts import choose_font
from sorter.photos.gathering import COPY_SUFFIX
from sorter.photos.results import Record
from sorter.photos.survey import Survey

_SIDE_PX = (480, 4096)  # a copy's longer side: room for a label, and quick to write
_ACCEPTED, _EJECTED, _UNDECIDED = (90, 230, 110), (255, 110, 90), (255, 210, 60)
_LEFT_OUT = (80, 170, 255)


class Copies:
    """`stand_ins` has the number that is drawn for each name that no installed font can write."""

    def __init__(self, folder: Path, photos: Sequence[Path], names: Sequence[str] = ()) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SorterError(f"Cannot make the folder {folder}: {error.strerror}. Choose another --out.") from None
        self._paths = _name_copies(folder, photos)
        self._font, unwritable = choose_font(names)
        self.stand_ins = {name: f"#{number}" for number, name in enumerate(unwritable, 1)}

    def write(self, path: Path, photo: Pixels, seen: Survey, items: Sequence[Record]) -> Path:
        zoom = float(np.clip(max(photo.shape), *_SIDE_PX)) / max(photo.shape)
        size = [max(1, round(side * zoom)) for side in photo.shape[1::-1]]
        sized = cv2.resize(photo, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
        copy = Image.fromarray(cv2.cvtColor(sized, cv2.COLOR_BGR2RGB))
        draw = ImageDraw.Draw(copy)
        length_px = zoom * float(np.median([item["length_px"] for item in items] or [0]))
        text_px = round(np.clip(length_px / 5, max(11, max(size) / 150), max(size) / 28))
        font, pen_px = ImageFont.truetype(self._font, text_px), max(1, text_px // 8)
        outlines = seen.found.outlines
        if seen.box != (0, 0, *photo.shape[1::-1]):
            draw.rectangle([zoom * side for side in seen.box], outline=_LEFT_OUT, width=pen_px)
        for reference in seen.references:
            draw.polygon((zoom * reference.outline_px).ravel().tolist(), outline=_LEFT_OUT, width=pen_px)
        for item, corners in zip(items, outlines.split(outlines.points_px * zoom), strict=True):
            draw.line([*corners.ravel(), *corners[0]], _colour(item), pen_px)
        for item in items:
            label = self._label(item)
            reach = np.array(draw.multiline_textbbox((0, 0), label, font, "mm", 0)[2:]) + pen_px
            centre = np.minimum(np.maximum(np.array([item["x_px"], item["y_px"]]) * zoom, reach), size - reach)
            draw.text(tuple(centre), label, _colour(item), font, "mm", 0, "center", stroke_width=pen_px, stroke_fill=0)
        copy.save(self._paths[path], quality=90)
        return self._paths[path]

    def _label(self, item: Record) -> str:
        lines = ["clump" if item["clump"] else item.get("grade")]
        if item.get("reason") == "grade" and item["graded_as"]:
            lines += [item["graded_as"], f"{item['confidence']:.0%}"]
        return "\n".join(
            [str(item["number"]), *(self.stand_ins.get(line, line) for line in dict.fromkeys(lines) if line)]
        )


def _colour(item: Record) -> tuple[int, int, int]:
    if item["clump"] or item.get("reason", "grade") != "grade":
        return _UNDECIDED
    return _ACCEPTED if item.get("outlet", ACCEPT_NAME).casefold() == ACCEPT_NAME else _EJECTED


def _name_copies(folder: Path, photos: Sequence[Path]) -> dict[Path, Path]:
    """No copy lands on a photo or on another copy, even where letter case does not tell files apart."""
    taken = {os.path.realpath(photo).casefold() for photo in photos}
    uses: Counter[str] = Counter()
    copies: dict[Path, Path] = {}
    for photo in photos:
        while photo not in copies:
            uses[photo.stem] += 1
            copy = folder / f"{photo.stem}{f'-{uses[photo.stem]}' if uses[photo.stem] > 1 else ''}{COPY_SUFFIX}"
            if (real := os.path.realpath(copy).casefold()) not in taken:
                taken.add(real)
                copies[photo] = copy
    return copies
