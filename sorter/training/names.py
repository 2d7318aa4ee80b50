"""What file names say about which pictures belong together."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np

from sorter.items import Ints

MAX_VIEWS = 8
_STRETCHES_A_CLASS = 20
_CAPTURE_TIME = re.compile(r"\D*((?:19|20)\d\d(?:[-_]?\d\d){2}[-_ T]?\d\d(?:[-_.:]?\d\d){2}(?:[-.]?\d{1,6})?)")


def numbered(keys: Iterable[Hashable]) -> Ints:
    """Equal keys get equal numbers, counting from 0 in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def items_and_views(paths: Sequence[Path], labels: Ints) -> tuple[Ints, list[str]]:
    """From `class_item_view` names. Any other picture is an item of its own, with the view ''."""
    parts = [path.stem.casefold().split("_") for path in paths]
    labels_of_head, endings_of_head = defaultdict(set), defaultdict(set)
    for words, label in zip(parts, labels.tolist(), strict=True):
        if len(words) >= 3:
            labels_of_head[words[0]].add(label)
            endings_of_head[words[0]].add(words[-1])
    # `IMG_0012_3` is not a view: its first word names no one class. Nor is the last word a view if it counts on and on.
    heads = {
        head
        for head, endings in endings_of_head.items()
        if len(labels_of_head[head]) == 1 and 2 <= len(endings) <= MAX_VIEWS and head not in ("img", "dsc", "pxl")
    }
    keys = [
        (path.parent, *words[:-1]) if len(words) >= 3 and words[0] in heads else path
        for path, words in zip(paths, parts, strict=True)
    ]
    # In `skin_on_7`, the last word numbers the items of the class skin_on.
    keys = [
        path if "_".join(words[:-1]) == re.sub(r"[- ]", "_", path.parent.name.casefold()) else key
        for path, words, key in zip(paths, parts, keys, strict=True)
    ]
    return numbered(keys), ["" if isinstance(key, Path) else words[-1] for key, words in zip(keys, parts, strict=True)]


def sources(paths: Sequence[Path], labels: Ints) -> Ints:
    """A number for each source photo, item or stretch of time.

    The name before the last underscore is the source, where a class has several. Otherwise neighbours in name order
    are taken to be neighbours in time. Names that are capture times put all the classes on one clock.
    """
    times = [_CAPTURE_TIME.fullmatch(path.stem) for path in paths]
    prefixes = [
        "" if time else path.stem.rpartition("_")[0].casefold() for path, time in zip(paths, times, strict=True)
    ]
    classes = labels.tolist()
    named_sources = Counter(label for label, prefix in set(zip(classes, prefixes, strict=True)) if prefix)
    sizes = Counter(classes)
    keys: list[Hashable] = list(prefixes)
    timelines: dict[int | None, list[int]] = defaultdict(list)
    for index, (label, prefix, time) in enumerate(zip(classes, prefixes, times, strict=True)):
        if not prefix or named_sources[label] < 2:
            timelines[None if time else label].append(index)
    digits = {index: re.sub(r"\D", "", time[1]) for index, time in enumerate(times) if time}
    timelines[None].sort(key=digits.__getitem__)
    for timeline in timelines.values():
        first, in_stretch = None, Counter[int]()
        for index in timeline:
            if first is None or in_stretch[classes[index]] >= sizes[classes[index]] / _STRETCHES_A_CLASS:
                first, in_stretch = index, Counter()
            in_stretch[classes[index]] += 1
            keys[index] = first
    return numbered(keys)
