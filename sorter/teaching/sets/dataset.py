"""A set of class folders, loaded as crops with their labels and what must stay together in a split."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from sorter.errors import SorterError
from sorter.grading.dark_defects import dark_classes
from sorter.items import ITEM, Ints, Pixels, Rows
from sorter.teaching.sets import duplicates
from sorter.teaching.sets.belt_rim import usable_rim_mm
from sorter.teaching.sets.class_folders import ClassFolders, Side, list_class_folders, shown_name, some_of
from sorter.teaching.sets.crop_size import CropRequest, choose_crop
from sorter.teaching.sets.crops import crop_photos
from sorter.teaching.sets.names import items_and_views, numbered, sources
from sorter.teaching.sets.shared_backdrop import shared_backdrop
from sorter.teaching.sets.teaching_set import POOL_FOLDER, check_mm_per_px, read_manifest
from sorter.vision.crop import CropSpec

MAX_CROP_BYTES = 8_000_000_000
_SURVEYED_PICTURES = 500
_SIZES = ("length_mm", "width_mm", "area_mm2")

Progress = Callable[[int, int], None]  # pictures done, and in all


@dataclass(frozen=True)
class Dataset:
    folder: Path
    classes: tuple[str, ...]
    crop: CropSpec
    photo_mm_per_px: float | None
    machine: str | None
    simulated: bool
    warnings: list[str]
    unreadable: list[Path]
    # One entry a picture:
    paths: list[Path]
    crops: Pixels
    labels: Ints
    measurements: Rows  # ITEM; sizes are NaN where the scale is unknown
    fingerprints: Pixels
    views: list[str]  # '' where the name gives none
    items: Ints  # shared by the views of one item; counts from 0
    copies: Ints  # shared by the copies of one picture
    groups: Ints  # shared by what belongs on one side of a split

    def __len__(self) -> int:
        return len(self.paths)

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            paths=[self.paths[row] for row in rows],
            crops=self.crops[rows],
            labels=self.labels[rows],
            measurements=self.measurements[rows],
            fingerprints=self.fingerprints[rows],
            views=[self.views[row] for row in rows],
            items=numbered(self.items[rows].tolist()),
            copies=self.copies[rows],
            groups=self.groups[rows],
        )

    def name_of(self, row: int) -> str:
        return shown_name(self.paths[row], self.folder)

    def card_fields(self) -> dict[str, Any]:
        """What a model's card says about its data."""
        measured = self.photo_mm_per_px is not None and not self.crop.whole_picture
        counts = np.bincount(self.labels, minlength=len(self.classes)).tolist()
        return {
            "classes": self.classes,
            "crop": self.crop,
            "photo_mm_per_px": self.photo_mm_per_px,
            "typical_length_mm": round(float(np.median(self.measurements["length_mm"])), 2) if measured else None,
            "taught_on_machine": self.machine,
            "simulated": self.simulated,
            "data": {
                "folder": "/".join(self.folder.resolve().parts[-2:]).encode(errors="replace").decode(),
                "pictures": dict(zip(self.classes, counts, strict=True)),
                "dark_classes": dark_classes(self.classes, self.crops, self.labels, self.crop.rim_px),
                "digests": duplicates.digests(self.fingerprints),
            },
        }


def load_dataset(
    folder: Path,
    crop: CropSpec | CropRequest | None = None,
    mm_per_px: float | None = None,
    progress: Progress | None = None,
    side: Side = "train",
    assumed_mm_per_px: float | None = None,
) -> Dataset:
    """The photos' scale is `mm_per_px`, or else the teaching set's own, or else `assumed_mm_per_px`."""
    check_mm_per_px(mm_per_px)
    listing = list_class_folders(folder, side)
    manifest = read_manifest(listing.folder) or read_manifest(folder)
    mm_per_px = mm_per_px or (manifest.mm_per_px if manifest else assumed_mm_per_px)
    if not isinstance(crop, CropSpec):
        crop = survey_crop(listing, crop or CropRequest(), mm_per_px)
    if crop.mm_per_px and not mm_per_px:
        raise SorterError(f"The model grades by size, but the scale of {folder} is not known. Give --mm-per-px.")
    listed = [path for paths in listing.pictures.values() for path in paths]
    rows, crops, measurements, objects, fingerprints = _crop_all(listed, crop, mm_per_px or 1, progress)
    if not len(rows):
        raise _nothing_readable(listing)
    names = [name for name, paths in listing.pictures.items() for _ in paths]
    classes = tuple(dict.fromkeys(names[row] for row in rows))
    labels, paths = numbered(names[row] for row in rows), [listed[row] for row in rows]
    items, views = items_and_views(paths, labels)
    copies = duplicates.copies(fingerprints)
    copied_in = [path for path in paths if manifest and path.suffix != ".png"]
    if copied_in and not (folder / POOL_FOLDER).is_dir():  # a pool takes pictures as they are
        named = some_of(copied_in, listing.folder)
        listing.warnings.append(f"Taken to be at the teaching set's scale, though not collected by it: {named}.")
    dataset = Dataset(
        folder=listing.folder,
        classes=classes,
        crop=crop,
        photo_mm_per_px=mm_per_px,
        machine=manifest.machine if manifest and not copied_in else None,
        simulated=bool(manifest and manifest.simulated),
        warnings=listing.warnings,
        unreadable=[listed[row] for row in np.setdiff1d(np.arange(len(listed)), rows)],
        paths=paths,
        crops=crops,
        labels=labels,
        measurements=measurements,
        fingerprints=fingerprints,
        views=views,
        items=items,
        copies=copies,
        groups=duplicates.merged(sources(paths, labels), items, copies),
    )
    dataset.warnings.extend(_picture_warnings(dataset, objects))
    dataset.warnings.extend(_copy_warnings(dataset))
    if mm_per_px is None:
        if side == "train" and not crop.whole_picture and _classes_differ_in_size(dataset):
            dataset.warnings.append(
                "The classes differ in size, which the model cannot see while the scale is unknown. Give --mm-per-px."
            )
        for name in _SIZES:
            measurements[name] = np.nan
    return dataset


def survey_crop(listing: ClassFolders, request: CropRequest, mm_per_px: float | None) -> CropSpec:
    """Choose the crop from a sample that is spread evenly over each class."""
    each = max(_SURVEYED_PICTURES // len(listing.pictures), 10)
    samples = [paths[:: math.ceil(len(paths) / each)] for paths in listing.pictures.values()]
    labels = np.arange(len(samples)).repeat([len(paths) for paths in samples])
    thumbnail = CropSpec(width_px=8, height_px=8, whole_picture=request.whole_picture)
    parts = list(crop_photos([path for paths in samples for path in paths], thumbnail, mm_per_px or 1))
    if not parts:
        raise _nothing_readable(listing)
    if request.whole_picture:
        extents = np.concatenate([part.picture_sizes_px for part in parts]).astype(np.float64)
    else:
        measured = np.concatenate([part.measurements for part in parts])
        extents = np.column_stack([measured["length_mm"], measured["width_mm"]])
    labels = labels[np.concatenate([part.rows for part in parts])]
    crop = choose_crop(request, extents, labels, mm_per_px is not None)
    if request.backdrop_reference and not request.whole_picture:
        backdrops = np.concatenate([part.backdrops for part in parts])
        crop = crop.model_copy(update={"backdrop_bgr": shared_backdrop(backdrops, labels)})
    if request.blue_belt_rim_px > crop.rim_px and mm_per_px and crop.mm_per_px:
        rim_px = min(request.blue_belt_rim_px, int(usable_rim_mm(samples, mm_per_px) / crop.mm_per_px))
        crop = crop.model_copy(update={"rim_px": max(rim_px, crop.rim_px)})
    return crop


def _crop_all(
    paths: list[Path], crop: CropSpec, mm_per_px: float, progress: Progress | None
) -> tuple[Ints, Pixels, Rows, Ints, Pixels]:
    shape = (len(paths), crop.height_px, crop.width_px, 3)
    if math.prod(shape) > MAX_CROP_BYTES:
        raise SorterError(
            f"{len(paths):,} crops of {crop.width_px}x{crop.height_px} need over {MAX_CROP_BYTES / 1e9:g} GB. "
            "Use fewer pictures, or a recipe with smaller crops."
        )
    rows, objects = np.empty((2, len(paths)), np.intp)
    crops, measurements = np.empty(shape, np.uint8), np.empty(len(paths), ITEM)
    fingerprints = np.empty((len(paths), duplicates.FINGERPRINT_BYTES), np.uint8)
    count = 0
    for part in crop_photos(paths, crop, mm_per_px):
        new = slice(count, count := count + len(part.rows))
        rows[new], crops[new], measurements[new] = part.rows, part.crops, part.measurements
        objects[new], fingerprints[new] = part.objects, part.fingerprints
        if progress:
            progress(int(part.rows[-1]) + 1, len(paths))
    return rows[:count], crops[:count], measurements[:count], objects[:count], fingerprints[:count]


def _nothing_readable(listing: ClassFolders) -> SorterError:
    return SorterError(f"The pictures in {listing.folder} are damaged, or are not pictures. Copy them again.")


def _picture_warnings(dataset: Dataset, objects: Ints) -> Iterator[str]:
    def named(rows: np.ndarray) -> str:
        return some_of([dataset.paths[row] for row in np.flatnonzero(rows)], dataset.folder)

    if dataset.unreadable:
        yield f"Left out, as damaged or not pictures: {some_of(dataset.unreadable, dataset.folder)}."
    if not dataset.crop.whole_picture and (objects == 0).any():
        yield f"Taken whole, as no item stands out from the background: {named(objects == 0)}."
    if (objects > 2).any():
        yield f"Only the largest item is used of {named(objects > 2)}. For photos of trays, use `sorter teach`."


def _copy_warnings(dataset: Dataset) -> Iterator[str]:
    _, first, own = np.unique(dataset.copies, return_index=True, return_inverse=True)
    original = first[own]
    crossed = np.flatnonzero(dataset.labels != dataset.labels[original])
    if len(crossed):
        pairs = "; ".join(f"{dataset.name_of(row)} = {dataset.name_of(original[row])}" for row in crossed[:5])
        yield f"Duplicates across classes ({len(crossed):,}), so one label of each pair is wrong: {pairs}."
    repeated = np.setdiff1d(np.flatnonzero(original != np.arange(len(dataset))), crossed)
    if len(repeated):
        yield f"Duplicates within a class: {some_of([dataset.paths[row] for row in repeated], dataset.folder)}."
    for label, name in enumerate(dataset.classes):
        if len(own := dataset.copies[dataset.labels == label]) > 1 and (own == own[0]).all():
            yield f"All the pictures of {name} are duplicates of one, so no figure for that class can be trusted."


def _classes_differ_in_size(dataset: Dataset) -> bool:
    """Whether the class accounts for over half of the variance in size."""
    size = np.log(dataset.measurements["area_mm2"])
    class_means = np.bincount(dataset.labels, size) / np.bincount(dataset.labels)
    return bool(class_means[dataset.labels].var() > max(size.var() / 2, 0.01))
