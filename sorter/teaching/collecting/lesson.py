"""Collecting the items of one hand-sorted grade into a teaching set, from tray photos or from a line's frames."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sorter.capture.pictures import read_picture
from sorter.capture.recordings import open_all_sides
from sorter.config.product import Grade, Product
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.items import Pixels, Reason
from sorter.recording.files import REFERENCE, load_belts, side_folder
from sorter.recording.replay import prepare
from sorter.runtime.machine import Machine
from sorter.runtime.playback import Playback
from sorter.runtime.runner import Step
from sorter.teaching.collecting.close_ups import CloseUp, close_up, line_close_ups
from sorter.teaching.sets.teaching_set import TeachingSet, check_name, check_scale
from sorter.view import View
from sorter.vision.photo.sizes import typical_index
from sorter.vision.photo.stills import find_objects
from sorter.vision.scale import Scale
from sorter.vision.shapes import centroids

_LEFT_OUT = {Reason.CLUMP: "touching another", Reason.NEVER_WHOLE: "not seen whole"}
_LARGEST_OF_TYPICAL = 8  # by area: a ruler, a hand or the tray's rim


@dataclass
class Lesson:
    """One grade going into a set. The set is not touched until there is an item to keep."""

    folder: Path
    grade: str | None  # None for mixed product, which goes into the set's pool
    most: int
    progress: Callable[[int, int], None] = lambda done, total: None
    kept: int = 0
    left_out: Counter[str] = field(default_factory=Counter)  # by cause
    problems: list[str] = field(default_factory=list)  # a sentence for each source that gave nothing

    def __post_init__(self) -> None:
        if self.grade is not None:
            check_name(self.grade)

    @property
    def full(self) -> bool:
        return self.kept >= self.most

    def from_photos(self, paths: Sequence[Path], mm_per_px: float | None) -> None:
        """Each photo shows a tray of this grade alone, on a plain background."""
        check_scale(self.folder, mm_per_px)
        for path in paths:
            try:
                self._from_photo(path, mm_per_px)
            except SorterError as error:
                self.problems.append(str(error))
            if self.full:
                return

    def from_recording(self, path: Path, machine: Machine, opposite: Path | None = None) -> None:
        """It may have been filmed anywhere, so it does not count as taught on this machine."""
        check_scale(self.folder, machine.line.camera.mm_per_px)
        playback, views = played_back(path, machine, opposite)
        before, simulated = self.kept, (path / "truth.npz").exists()
        self.from_steps(playback, views, path.stem, simulated)
        if self.kept == before:
            self.problems.append(f"No whole, single item passes in {path}. Check it with `sorter replay --video`.")

    def from_steps(
        self,
        steps: Iterable[Step],
        views: Sequence[View],
        source: str,
        simulated: bool,
        identity: str | None = None,
    ) -> None:
        teaching_set = None
        for step in steps:
            if step.settled is None:
                continue
            reasons = step.settled.reason
            self.left_out.update(_LEFT_OUT.get(reason, "unclear") for reason in reasons[reasons != Reason.GRADE])
            rows = step.settled.gradable[: self.most - self.kept]
            for item in line_close_ups(step, rows, views[step.side]):
                teaching_set = teaching_set or TeachingSet.open(
                    self.folder, views[0].scale.mm_per_px, identity, simulated
                )
                # The number keeps the order in time, which a split goes by. The mark keeps two runs apart.
                self._keep(teaching_set, item, f"{_plain(source)}-{self.kept:06}-{_mark(item.crop)}")
            if self.full:
                return

    def _from_photo(self, path: Path, mm_per_px: float | None) -> None:
        photo = read_picture(path)
        outlines, clump, _ = find_objects(photo)
        if not len(outlines):
            raise SorterError(f"Nothing stands out in {path}. Use a plain, contrasting background.")
        low, high = outlines.ranges(outlines.points_px)
        margin_px = 4 * outlines.inset_px
        cut_off = ((low < margin_px) | (photo.shape[1::-1] - high < margin_px)).any(axis=1) & (len(outlines) > 1)
        areas = centroids(outlines)[1]
        inner = areas[~cut_off] if not cut_off.all() else areas
        huge = areas > _LARGEST_OF_TYPICAL * min(inner[typical_index(inner)], np.quantile(inner, 0.8, method="lower"))
        causes = np.select([cut_off, clump, huge], ["not seen whole", "touching another", "far too large"], "")
        self.left_out.update(causes[causes != ""].tolist())
        rows = np.flatnonzero(causes == "")[: self.most - self.kept]
        if not len(rows):
            raise SorterError(f"No item in {path} lies whole and alone. Spread them out, clear of the edges.")
        teaching_set, source = TeachingSet.open(self.folder, mm_per_px), f"{_plain(path.stem)}-{_mark(photo)}"
        for row in rows:
            item = close_up(photo, outlines.take(np.array([row])), Scale(mm_per_px or 1))
            self._keep(teaching_set, item, f"{source}_{row + 1:04}")

    def _keep(self, teaching_set: TeachingSet, item: CloseUp, name: str) -> None:
        if not item.crop.any():
            self.left_out["wholly black"] += 1
            return
        teaching_set.add(self.grade, item.crop, name, item.mm_per_px, item.rimmed)
        self.kept += 1
        self.progress(self.kept, 0)


def played_back(path: Path, machine: Machine, opposite: Path | None = None) -> tuple[Playback, Sequence[View]]:
    """With no calibrated background, a daemon's recording is seen against the one that the daemon had."""
    recording, belts = open_all_sides(path, machine.line, opposite), machine.stored_belts
    for side, stored in enumerate(belts):
        if stored is None and (side_folder(path, side) / REFERENCE).is_file():
            belts[side] = load_belts(side_folder(path, side))
    pipeline = prepare(recording, machine.line, no_grading(machine), belts)
    return Playback(recording, pipeline, overlap=False), pipeline.views


def no_grading(machine: Machine) -> Grader:
    """Lets every item fall through, on any line."""
    everything = Grade(name="item", outlet="accept")
    return Grader.load(Product(grades=(everything,), fallback=machine.line.ejectors[0].name))


def _plain(name: str) -> str:
    """With no underscore, which in a set's file names ends the name of the source."""
    return re.sub(r"[\W_]+", "-", name)[:50].strip("-") or "source"


def _mark(picture: Pixels) -> str:
    return hashlib.blake2b(np.ascontiguousarray(picture).data, digest_size=4).hexdigest()
