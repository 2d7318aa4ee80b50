"""The part of a set that one page is chosen from, so that a page takes no longer in a large set."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from sorter.items import Ints, Pixels
from sorter.teaching.labelling.crop_store import stored_crops
from sorter.teaching.labelling.pool import Pool, PoolContents, is_reserved, lot_of
from sorter.vision.crop import CropSpec

_MOST_CANDIDATES = 3000
_MOST_TAUGHT_A_CLASS = 600
_MOST_CHECKS = 1000
_NEW_AN_ANSWER = 1 / 150  # the share of a full window that is exchanged for each answer


@dataclass(frozen=True)
class InPlay:
    crop: CropSpec
    paths: list[Path]
    crops: Pixels
    # Rows of those:
    candidates: Ints  # may be chosen
    next_checks: Ints  # in the order of their lots
    taught: Ints
    checks: Ints

    @classmethod
    def of(cls, pool: Pool, contents: PoolContents, count: int) -> Self:
        by_class = defaultdict(list)
        for path in sorted(contents.taught, key=lot_of):
            by_class[contents.taught[path]].append(path)
        moved = len(contents.taught) * _NEW_AN_ANSWER
        parts = (
            _window([path for path in contents.waiting if not is_reserved(path)], max(_MOST_CANDIDATES, count), moved),
            [path for path in contents.waiting if is_reserved(path)][:count],
            [path for paths in by_class.values() for path in _window(paths, _MOST_TAUGHT_A_CLASS, moved)],
            sorted(contents.checks, key=lot_of)[:_MOST_CHECKS],
        )
        crop, paths, crops = stored_crops(pool, [path for part in parts for path in part])
        row_of = {path: row for row, path in enumerate(paths)}
        rows = [np.array([row_of[path] for path in part if path in row_of], np.intp) for part in parts]
        return cls(crop, paths, crops, *rows)


def _window(paths: list[Path], most: int, moved: float) -> list[Path]:
    """All of them, or else a stretch that has moved on by so many times its length."""
    if len(paths) <= most:
        return paths
    first = round(moved * most) % len(paths)
    return (paths[first:] + paths[:first])[:most]
