"""What file names say about which pictures belong together."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np

from sorter.items import Ints

MAX_VIEWS = 8
_STRETCHES_A_CLASS = 20
_MOST_OF_A_CLASS = 0.75
_CAMERA_NAME = re.compile(r"_?(img|image|dsc|dscn|pxl)(_|$)")
_CAPTURE_TIME = re.compile(r"\D*((?:19|20)\d\d(?:[-_]?\d\d){2}[-_ T]?\d\d(?:[-_.:]?\d\d){2}(?:[-.]?\d{1,6})?)")


def numbered(keys: Iterable[Hashable]) -> Ints:
    """Equal keys get equal numbers, counting from 0 in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def items_and_views(paths: Sequence[Path], labels: Ints) -> tuple[Ints, list[str]]:
    """From `class_item_view` names. Any other picture is an item of its own, with the view ''."""
    words = [path.stem.casefold().rsplit("_", 2) for path in paths]
    rows_of_head = defaultdict(list)
    for row, (path, parts) in enumerate(zip(paths, words, strict=True)):
        # In `skin_on_7`, the last word numbers the items of the class skin-on.
        if len(parts) == 3 and "_".join(parts[:2]) != re.sub("[- ]", "_", path.parent.name.casefold()):
            rows_of_head[parts[0]].append(row)
    keys: list[Hashable] = list(paths)
    views = [""] * len(paths)
    for head, rows in rows_of_head.items():
        endings = {words[row][2] for row in rows}
        items = [(paths[row].parent, head, words[row][1]) for row in rows]
        # `tray_12_3` in several classes is the third item of a photo, where `tray_12_top` is a view.
        names_class = len(set(labels[rows].tolist())) == 1 and not _CAMERA_NAME.match(head)
        worded = not any(ending.isdigit() for ending in endings)
        if (names_class or worded) and len(endings) <= MAX_VIEWS and len(set(items)) < len(items):
            for row, item in zip(rows, items, strict=True):
                keys[row], views[row] = item, words[row][2]
    return numbered(keys), views


def sources(paths: Sequence[Path], labels: Ints) -> Ints:
    """A number for each source photo, item or stretch of time.

    The name before the last underscore is the source, where a class has several. Otherwise neighbours in name order
    are taken to be neighbours in time. Names that are capture times put all the classes on one clock.
    """
    classes, sizes = labels.tolist(), Counter(labels.tolist())
    times = {row: time[1] for row, path in enumerate(paths) if (time := _CAPTURE_TIME.fullmatch(path.stem))}
    prefixes = ["" if row in times else path.stem.rpartition("_")[0].casefold() for row, path in enumerate(paths)]
    counts = Counter(zip(classes, prefixes, strict=True))
    keys: list[Hashable] = list(prefixes)
    timelines: dict[int | None, list[int]] = {label: [] for label in sizes}
    timelines[None] = sorted(times, key=lambda row: re.sub(r"\D", "", times[row]))
    for row, (label, prefix) in enumerate(zip(classes, prefixes, strict=True)):
        if row not in times and not _names_a_source(prefix, counts[label, prefix] / sizes[label]):
            timelines[label].append(row)
    for timeline in timelines.values():
        first, in_stretch = None, Counter[int]()
        for row in timeline:
            if first is None or in_stretch[classes[row]] >= sizes[classes[row]] / _STRETCHES_A_CLASS:
                first, in_stretch = row, Counter()
            in_stretch[classes[row]] += 1
            keys[row] = first
    return numbered(keys)


def _names_a_source(prefix: str, share_of_class: float) -> bool:
    """`leaf004` and `tray-b` do. `IMG` does not, nor does `sound` where most of the class is called that."""
    if not prefix or _CAMERA_NAME.fullmatch(prefix):
        return False
    return share_of_class < (1 if re.search(r"\d", prefix) else _MOST_OF_A_CLASS)
