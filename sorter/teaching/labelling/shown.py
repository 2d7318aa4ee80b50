"""Parts of the teaching page, as JSON. They carry their pictures, so the web process opens no file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sorter.capture.pictures import read_picture
from sorter.errors import SorterError
from sorter.pages import picture_uri
from sorter.runtime.trust import LEAST_BAD, LEAST_GOOD
from sorter.teaching.labelling.page import Asked
from sorter.teaching.labelling.pool import PoolContents
from sorter.teaching.labelling.running import RunningProduct

_GOOD, _BAD = "good", "bad"
_LONGEST_SIDE_PX = 320
_PICTURES_A_MOVE = 24


def question(asked: Asked) -> dict[str, Any]:
    return {"file": asked.file, "guess": asked.guess, "group": asked.group, "picture": _thumbnail(asked.picture)}


def answered(path: Path, name: str | None) -> dict[str, Any]:
    return {"file": path.name, "guess": None, "group": 0, "picture": _thumbnail(path), "answer": name}


def choices(contents: PoolContents, running: RunningProduct | None) -> dict[str, list[str]]:
    """The answers that have a button. The first of `good` is the usual one."""
    in_set = sorted(set(contents.answered.values()))
    good = [name for name in running.classes if name in running.good] if running else []
    good = _once_each([*good, *contents.good]) or [_GOOD]
    names = _once_each([*good, _BAD, *in_set, *(running.classes if running else [])])
    return {"good": good, "bad": names[len(good) :]}


def trial_counts(contents: PoolContents, running: RunningProduct | None) -> dict[str, int] | None:
    """How many checks a model's trial has and needs. None where there is no trial."""
    if not (running and running.needs_trial):
        return None
    taught = set(contents.taught.values())
    own = [name for path, name in contents.checks.items() if path.name.startswith(running.poured_prefix)]
    good = sum(name in contents.good for name in own if name in taught)
    bad = sum(name not in contents.good for name in own if name in taught)
    return {"good": good, "bad": bad, "least_good": LEAST_GOOD, "least_bad": LEAST_BAD}


def moves(pictures: Mapping[tuple[str, str], Sequence[Path]]) -> list[dict[str, Any]]:
    return [
        {
            "before": before,
            "after": after,
            "count": len(paths),
            "pictures": [_thumbnail(path) for path in paths[:_PICTURES_A_MOVE] if before != after],
        }
        for (before, after), paths in sorted(pictures.items(), key=lambda move: -len(move[1]))
    ]


def _once_each(names: Sequence[str]) -> list[str]:
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(name.casefold(), name)
    return list(spellings.values())


def _thumbnail(path: Path) -> str | None:
    try:
        picture = read_picture(path)
    except SorterError:  # it was moved or damaged meanwhile
        return None
    if (shrink := _LONGEST_SIDE_PX / max(picture.shape[:2])) < 1:
        size_px = [max(round(shrink * side), 1) for side in picture.shape[1::-1]]
        picture = np.asarray(cv2.resize(picture, size_px, interpolation=cv2.INTER_AREA), np.uint8)
    return picture_uri(picture)
