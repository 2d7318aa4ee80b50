"""Recent items: their scores, to preview a change on, and some of their pictures, to look at and relabel."""

import itertools
import threading
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sorter.config.product import ACCEPT_NAME, Rgb
from sorter.daemon.live_picture import jpeg_text
from sorter.daemon.review_labels import ReviewLabels, picture_name
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.items import ACCEPT, Decisions, Pixels, Reason, Rows, joined
from sorter.runtime.devices import has_real_camera
from sorter.runtime.loaded_product import LoadedProduct
from sorter.runtime.machine import Machine
from sorter.teaching.labelling.running import RunningProduct
from sorter.teaching.sets.teaching_set import TeachingSet, product_folder
from sorter.vision.crop import filling_mm_per_px, without_rim
from sorter.vision.item_colour import median_rgb

PREVIEW_ITEMS = 5000
_CROP_BYTES = 1000 * 96 * 48 * 3  # of the newest items, on which a colour that is not yet measured is previewed
_LEAST_FOR_A_COLOUR = 20  # items
_PICTURES_A_GRADE, _NEW_A_GRADE = 60, 2
_SHOWN_KEPT = 600  # what has been shown can still be relabelled after newer items have displaced it
_UNSURE = 0.7


@dataclass
class _Picture:
    id: int
    item: np.void
    grade: str
    crop: Pixels  # as graded, so with the model's rim of belt
    grader: Grader
    time: float
    label: str | None = None
    jpeg: str | None = None

    @property
    def alone(self) -> Pixels:
        return without_rim(self.crop, self.grader.crop.rim_px)


class _Scored(NamedTuple):
    items: Rows
    scores: np.ndarray
    novelty: np.ndarray


class Review:
    def __init__(self, machine: Machine, teaching_folder: Path, simulated: bool) -> None:
        self._machine, self._folder, self._simulated = machine, teaching_folder, simulated
        self._lock, self._teaching = threading.Lock(), threading.Lock()
        self._scored: deque[_Scored] = deque()
        self._crops: deque[Pixels] = deque()  # of the last of those items
        self._scored_items = self._crop_bytes = 0
        self._grader: Grader | None = None
        self._pictures: dict[str, deque[_Picture]] = {}
        self._shown: OrderedDict[int, _Picture] = OrderedDict()
        self._ids = itertools.count(int(time.time()) * 100_000)  # never one that an earlier daemon showed

    def add(self, final: Sequence[Decisions], grader: Grader) -> None:
        """What an earlier product decided is passed over."""
        final = [each for each in final if each.settings_id == grader.settings_id and len(each.graded)]
        with self._lock:
            before, self._grader = self._grader, grader
            if before and (before.classifier, before.product.name) != (grader.classifier, grader.product.name):
                self._scored.clear()
                self._crops.clear()
                self._pictures.clear()
                self._scored_items = self._crop_bytes = 0
            if not final:
                return
            items = joined(
                [each.items if len(each.graded) == len(each.items) else each.items[each.graded] for each in final]
            )
            scores = np.concatenate([each.scores for each in final])
            self._scored.append(_Scored(items, scores, np.concatenate([each.novelty for each in final])))
            self._scored_items += len(items)
            while self._scored_items - len(self._scored[0].items) >= PREVIEW_ITEMS:
                self._scored_items -= len(self._scored.popleft().items)
            self._crops.extend(each.crops for each in final)
            self._crop_bytes += sum(each.crops.nbytes for each in final)
            while self._crop_bytes - self._crops[0].nbytes >= _CROP_BYTES:
                self._crop_bytes -= self._crops.popleft().nbytes
            self._keep_pictures(final, items, grader)

    def preview(self, now: Grader, proposed: Grader) -> dict[str, Any]:
        evidence = self._evidence(now, proposed)
        names = list(dict.fromkeys([*proposed.rules.grades, *now.rules.grades]))
        result: dict[str, Any] = {}
        given = []
        for side, rules in (("before", now.rules), ("after", proposed.rules)):
            grades = np.empty(0, np.intp)
            if evidence:
                grades = rules.judge(evidence.scores, evidence.novelty, evidence.items).grade
            given.append(np.array([names.index(name) for name in rules.grades])[grades])
            result[side] = dict(zip(names, np.bincount(given[-1], minlength=len(names)).tolist(), strict=True))
            ejected = np.array([outlet.casefold() != ACCEPT_NAME for outlet in rules.outlet_names])
            result[f"ejected_{side}"] = int(ejected[grades].sum())
        return result | {
            "items": len(given[0]),
            "changed": int((given[0] != given[1]).sum()),
            "medians": {name: float(np.median(evidence.items[name])) for name in proposed.surface.measures}
            if evidence
            else {},
            "usual_rgb": proposed.product.usual_rgb,
            "forecast": proposed.rules.forecast()._asdict(),
        }

    def usual_rgb(self) -> Rgb:
        """The median colour of the last items."""
        with self._lock:
            crops, grader = list(self._crops), self._grader
        if grader is None or sum(map(len, crops)) < _LEAST_FOR_A_COLOUR:
            raise SorterError("The usual colour is taken from the last items, and there are too few. Run some first.")
        return median_rgb(np.concatenate(crops), grader.crop.rim_px)

    def _evidence(self, now: Grader, proposed: Grader) -> _Scored | None:
        """The last items, with what both graders measure. If that was not measured, those whose crops are kept."""
        with self._lock:
            scored = list(self._scored) if self._grader and self._grader.classifier is now.classifier else []
            kept_crops = list(self._crops)
        if not scored:
            return None
        pieces, scores, novelty = zip(*scored, strict=True)
        evidence = _Scored(joined(pieces), np.concatenate(scores), np.concatenate(novelty))
        lacking = [
            each
            for each in (now, proposed)
            if any(np.isnan(evidence.items[name]).any() for name in each.surface.measures)
        ]
        if not lacking:
            return evidence
        crops = np.concatenate(kept_crops)[-len(evidence.items) :]
        newest = _Scored(*(part[-len(crops) :].copy() for part in evidence))
        for grader in {tuple(each.surface.measures): each for each in lacking}.values():
            grader.enter_surface(newest.items, crops)
        return newest

    def recent(self, grade: str | None, limit: int) -> list[dict[str, Any]]:
        with self._lock:
            kept = [each for name, some in self._pictures.items() if grade in (None, name) for each in some]
            chosen = sorted(kept, key=lambda picture: -picture.id)[:limit]
            for picture in chosen:
                self._shown[picture.id] = picture
                self._shown.move_to_end(picture.id)
            while len(self._shown) > _SHOWN_KEPT:
                self._shown.popitem(last=False)
        return [_described(picture) for picture in chosen]

    def labels(self, product: str) -> ReviewLabels:
        return ReviewLabels(product_folder(self._folder, product))

    def unlabel(self, picture_id: int, product: str) -> Path:
        with self._teaching:
            path = self.labels(product).remove(picture_id)
            if picture := self._shown.get(picture_id):
                picture.label = None
        return path

    def relabel(self, picture_id: int, label: str, in_force: Grader) -> tuple[str, Path]:
        """Gives what it was called before, and where its picture now is."""
        picture = self._shown.get(picture_id)
        grader, line = picture.grader if picture else in_force, self._machine.line
        if label not in (labels := labels_of(grader)):
            raise SorterError(f"{grader.product.name} has no class {label}. Choose from: {', '.join(labels)}.")
        if picture is None:
            with self._teaching:
                return self.labels(grader.product.name).move(picture_id, label)
        mm_per_px = grader.crop.mm_per_px or filling_mm_per_px(picture.item["area_mm2"], picture.alone)
        folder = product_folder(self._folder, grader.product.name)
        with self._teaching:
            teaching = TeachingSet.open(folder, line.camera.mm_per_px, self._machine.identity, self._simulated)
            path = teaching.add(label, picture.alone, picture_name(picture.id), mm_per_px, rimmed=picture.crop)
            before, picture.label = picture.label or picture.grade, label
        return before, path

    def running(self, loaded: LoadedProduct) -> RunningProduct:
        grader, machine = loaded.grader, self._machine
        classes = labels_of(grader) if grader.classifier else []
        sold = grader.rules.good_classes if grader.classifier else grader.rules.saleable
        return RunningProduct(
            folder=product_folder(self._folder.resolve(), loaded.name),
            product=grader.product,
            typed=loaded.untaught,
            classes=classes,
            good=list(itertools.compress(labels_of(grader), sold)),
            machine=machine.identity,
            pictures_identity=machine.pictures_identity,
            simulated=self._simulated,
            needs_trial=has_real_camera(machine.line),
        )

    def _keep_pictures(self, final: Sequence[Decisions], items: Rows, grader: Grader) -> None:
        starts = np.cumsum([0, *(len(each.graded) for each in final)])
        rows = ((items["outlet"] != ACCEPT) | (items["confidence"] < _UNSURE)).nonzero()[0]
        taken: Counter[int] = Counter()
        for row, grade in zip(rows.tolist(), items["grade"][rows].tolist(), strict=True):
            taken[grade] += 1
            if taken[grade] <= _NEW_A_GRADE:
                owner, name = int(starts.searchsorted(row, "right")) - 1, grader.rules.grades[grade]
                crop = final[owner].crops[row - starts[owner]].copy()
                picture = _Picture(next(self._ids), items[row].copy(), name, crop, grader, time.time())
                self._pictures.setdefault(name, deque(maxlen=_PICTURES_A_GRADE)).append(picture)


def labels_of(grader: Grader) -> list[str]:
    return list(grader.classifier.card.classes if grader.classifier else grader.rules.grades[: grader.rules.foreign])


def _described(picture: _Picture) -> dict[str, Any]:
    picture.jpeg = picture.jpeg or jpeg_text(picture.alone)
    item = picture.item
    return {
        "id": picture.id,
        "grade": picture.grade,
        "reason": Reason(item["reason"]).label,
        "confidence": round(float(item["confidence"]), 3),
        "length_mm": round(float(item["length_mm"]), 1),
        "time": picture.time,
        "label": picture.label,
        "jpeg": picture.jpeg,
    }
