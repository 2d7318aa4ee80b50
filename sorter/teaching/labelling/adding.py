"""Taking pictures of one item, tray photos and recordings into a set's pool."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from sorter.capture.pictures import PICTURE_SUFFIXES, read_picture
from sorter.config.calibration import Calibration
from sorter.errors import SorterError
from sorter.items import Pixels
from sorter.photos.gathering import gather_photos
from sorter.recording.files import read_manifest
from sorter.runtime.machine import Machine, load_machine, overlay
from sorter.teaching.collecting.lesson import Lesson
from sorter.teaching.labelling.pool import all_pictures, name_key
from sorter.teaching.sets.class_folders import MAX_PICTURES
from sorter.teaching.sets.teaching_set import POOL_FOLDER, TeachingSet, check_scale
from sorter.vision.photo.stills import find_largest, find_objects

_LEAST_TRAY_SIDE_PX = 300
_LEAST_LONE_SHARE = 0.04  # of its picture; a smaller item may be one of many
_UNFIT_LETTERS = re.compile(r"^[.#\s]+|[\x00-\x1f\\\ud800-\udfff]")  # they would hide a file, or garble its answer


@dataclass
class Added:
    pictures: int = 0  # new to the set
    left_out: Counter[str] = field(default_factory=Counter)  # by cause
    problems: list[str] = field(default_factory=list)  # a sentence for each source that gave nothing


def add_to_pool(
    folder: Path,
    paths: Sequence[Path],
    line: str | None = None,
    mm_per_px: float | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Added:
    """The set is started if need be. With a `line`, a folder is a recording's frames. Nothing is added twice."""
    if missing := [path for path in paths if not path.exists()]:
        raise SorterError(f"There is no {missing[0]}. Check the path.")
    machines = {path: machine_of(path, line) for path in paths if _is_recording(path, line)}
    photos = gather_photos([path for path in paths if path not in machines])
    known = {name_key(path.name): path for _, path in all_pictures(folder)}
    count_before = len(known)
    lesson = Lesson(folder, None, MAX_PICTURES, progress)
    if photos:
        check_scale(folder, mm_per_px)
    for done, path in enumerate(photos, 1):
        try:
            picture = read_picture(path, keep_alpha=True)
            if _is_tray(picture):
                lesson.from_photos([path], mm_per_px)
            else:
                _keep_whole(TeachingSet.open(folder, mm_per_px), path, picture, mm_per_px, known)
        except SorterError as error:
            lesson.problems.append(str(error))
        progress(done, len(photos))
    for path, machine in machines.items():
        lesson.from_recording(path, machine)
    count = len({name_key(path.name) for _, path in all_pictures(folder)})
    return Added(count - count_before, lesson.left_out, lesson.problems)


def _is_recording(path: Path, line: str | None) -> bool:
    if path.is_file():
        return path.suffix.lower() not in PICTURE_SUFFIXES
    return line is not None or (path / "frames").is_dir() or (path / "frames.csv").is_file()


def machine_of(recording: Path, line: str | None = None) -> Machine:
    if line:
        return load_machine(line)
    if manifest := read_manifest(recording):
        return overlay(recording, manifest.line, Calibration(machine=""))
    if (recording / "line.yaml").is_file():
        return load_machine(recording / "line.yaml")
    raise SorterError(f"{recording} is not a photo or a folder of photos. For a recording, add --line FILE.")


def _is_tray(picture: Pixels) -> bool:
    if max(picture.shape[:2]) < _LEAST_TRAY_SIDE_PX:
        return False
    found = find_largest(picture)
    if len(found) in (1, 2) and cv2.contourArea(found[0]) > _LEAST_LONE_SHARE * picture[..., 0].size:
        return False
    return len(find_objects(np.ascontiguousarray(picture[..., :3]))[0]) > 1


def _keep_whole(
    teaching_set: TeachingSet, path: Path, picture: Pixels, mm_per_px: float | None, known: dict[str, Path]
) -> None:
    """As it is, unless its scale is not the set's. A name that another picture has taken gets a mark."""
    content, name = path.read_bytes(), Path(_UNFIT_LETTERS.sub("-", path.name))
    if mm_per_px != teaching_set.manifest.mm_per_px:
        content = cv2.imencode(".png", teaching_set.at_own_scale(picture, mm_per_px))[1].tobytes()
    marked = name.with_stem(f"{name.stem[:60]}-{hashlib.blake2b(content, digest_size=4).hexdigest()}")
    for candidate in (name.name, marked.name):
        if (taken := known.get(name_key(candidate))) is None:
            known[name_key(candidate)] = teaching_set.folder / POOL_FOLDER / candidate
            teaching_set.put_in_pool(candidate, content)
            return
        if taken.read_bytes() == content:
            return
