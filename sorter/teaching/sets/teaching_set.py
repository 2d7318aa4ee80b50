"""A set of class folders that knows its scale and the machine that it was collected on."""

import math
import re
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from pydantic import BaseModel, Field

from sorter.capture.pictures import list_pictures
from sorter.config.stored import read_versioned, write_atomically
from sorter.errors import SorterError
from sorter.items import Pixels
from sorter.vision.crop import MAX_RIM_PX, item_mask

MANIFEST_NAME = "teaching-set.json"
MANIFEST_VERSION = 1
POOL_FOLDER = ".pool"  # pictures with no answer yet; hidden, so that it is not taken for a class
ASIDE_FOLDER = ".set-aside"  # pictures that the operator could not judge
_FILE_NAME = re.compile(r'[^\x00-\x20./\\:*?"<>|]([^\x00-\x1f/\\:*?"<>|]*[^\x00-\x20./\\:*?"<>|])?')
_MAX_NAME_BYTES = 240
_MAX_ZOOM = 20
_RIM_MM, _LEAST_RIM_PX = 0.8, 3


class SetManifest(BaseModel):
    version: int = MANIFEST_VERSION
    mm_per_px: float | None = Field(gt=0, allow_inf_nan=False)
    machine: str | None = None  # set only while every picture is from that machine
    simulated: bool = False  # true only while every picture is rendered


def read_manifest(folder: Path) -> SetManifest | None:
    path = folder / MANIFEST_NAME
    if not path.is_file():
        return None
    return read_versioned(path.read_bytes(), SetManifest, path, "Mend it, or remove it and give --mm-per-px.")


def product_folder(parent: Path, product: str) -> Path:
    """The set that the operator's screen adds a product's pictures to."""
    return parent / "".join(c if c.isalnum() or c in "-_" else "_" for c in product)[:60]


def class_folder(folder: Path, label: str) -> Path:
    """The set's folder of that name in any letter case, or else a new one."""
    check_name(label)
    own = next((child for child in folder.glob("*/") if child.name.casefold() == label.casefold()), folder / label)
    own.mkdir(exist_ok=True)
    return own


def kept_rim_px(mm_per_px: float) -> int:
    """Of belt, around each item that is collected."""
    return min(max(math.ceil(_RIM_MM / mm_per_px), _LEAST_RIM_PX), MAX_RIM_PX)


def check_name(name: str) -> None:
    """Labels and picture names become file names, on any system that the set is copied to."""
    if not _FILE_NAME.fullmatch(name) or len(name.encode(errors="replace")) > _MAX_NAME_BYTES:
        raise SorterError(
            f'{name!r:.90} cannot name a file. Keep it short, with none of / \\ : * ? " < > | in it, '
            "and no dot or space at either end."
        )


def check_scale(folder: Path, mm_per_px: float | None) -> None:
    """Refuse to mix pictures of known and unknown scale, which would teach wrong sizes."""
    check_mm_per_px(mm_per_px)
    known = read_manifest(folder)
    if known is None:
        if any(list_pictures(child) for child in folder.glob("[!.]*/")):
            raise SorterError(f"{folder} holds pictures but is not a teaching set. Teach into a new folder.")
    elif known.mm_per_px and not mm_per_px:
        raise SorterError(f"The pictures in {folder} have a scale, so these need one too. Give --mm-per-px.")
    elif mm_per_px and not known.mm_per_px:
        raise SorterError(f"The pictures in {folder} have no scale, and these have one. Teach into a new folder.")


def check_mm_per_px(mm_per_px: float | None) -> None:
    if mm_per_px is not None and not 1e-6 <= mm_per_px <= 1e3:
        raise SorterError(f"--mm-per-px is {mm_per_px:g}. Give the width of one pixel in mm, such as 0.14.")


@dataclass(frozen=True)
class TeachingSet:
    folder: Path
    manifest: SetManifest

    @classmethod
    def open(cls, folder: Path, mm_per_px: float | None, machine: str | None = None, simulated: bool = False) -> Self:
        """Start a set, or go on with one. A set keeps the scale that it was started with."""
        check_scale(folder, mm_per_px)
        known = read_manifest(folder)
        if known is None:
            manifest = SetManifest(mm_per_px=mm_per_px, machine=machine, simulated=simulated)
        else:
            same_machine = machine if machine == known.machine else None
            manifest = known.model_copy(update={"machine": same_machine, "simulated": simulated and known.simulated})
        if manifest != known:
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / MANIFEST_NAME, manifest.model_dump_json(indent=2).encode())
        return cls(folder, manifest)

    def add(
        self, label: str | None, crop: Pixels, name: str, mm_per_px: float | None = None, rimmed: Pixels | None = None
    ) -> Path:
        """Keep one crop, masked on black, at `mm_per_px` or else the set's scale. Added again, it is relabelled.

        `rimmed` is the crop with some belt around it, which is kept too, as transparent pixels. With no `label` it
        goes into the pool, unless the set has it already.
        """
        check_name(name)
        picture = self.at_own_scale(self._cut_out(crop, crop if rimmed is None else rimmed), mm_per_px)
        content = cv2.imencode(".png", picture)[1].tobytes()
        classes = [child for child in self.folder.iterdir() if child.is_dir()]
        if label is None:
            known = (path for child in classes if (path := child / f"{name}.png").exists())
            return next(known, None) or self.put_in_pool(f"{name}.png", content)
        own = class_folder(self.folder, label)
        path = own / f"{name}.png"
        path.write_bytes(content)
        for other in classes:
            if other != own:
                (other / path.name).unlink(missing_ok=True)
        return path

    def put_in_pool(self, file: str, content: bytes) -> Path:
        """Whole or not at all, since somebody may be labelling meanwhile."""
        path = self.folder / POOL_FOLDER / file
        path.parent.mkdir(exist_ok=True)
        unfinished = path.with_name(f".{threading.get_native_id()}.part")
        unfinished.write_bytes(content)
        return unfinished.replace(path)

    @staticmethod
    def _cut_out(crop: Pixels, rimmed: Pixels) -> np.ndarray:
        """With the mask as alpha, so that the darkest parts of an item are not taken for background later."""
        mask = item_mask(crop)
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if not contours:
            raise SorterError("That picture is all black, so there is nothing to teach from it. Choose another.")
        cv2.fillPoly(mask, contours, (255,))
        left, top, width, height = cv2.boundingRect(mask | rimmed.max(axis=2))
        return np.pad(np.dstack([rimmed, mask])[top : top + height, left : left + width], ((2, 2), (2, 2), (0, 0)))

    def at_own_scale(self, picture: np.ndarray, mm_per_px: float | None) -> np.ndarray:
        own_mm_per_px = self.manifest.mm_per_px or 1
        zoom = (mm_per_px or own_mm_per_px) / own_mm_per_px
        if zoom == 1:
            return picture
        if not 1 / _MAX_ZOOM <= zoom <= _MAX_ZOOM or zoom * min(picture.shape[:2]) < 1:
            raise SorterError(f"These pixels are {zoom:.3g} times as wide as the set's. Check the scale.")
        return cv2.resize(
            picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
        )
