"""The pictures of a teaching set that wait for an answer, and the answers.

An answer moves a picture from the pool to its class's folder, so the folders are the only record of what is what.
"""

import hashlib
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from sorter.capture.pictures import list_pictures
from sorter.config.stored import read_versioned, write_atomically
from sorter.errors import SorterError
from sorter.teaching.product_file import GOOD_NAMES
from sorter.teaching.sets.class_folders import MAX_CLASSES, check_class_name, pictures_by_class
from sorter.teaching.sets.teaching_set import ASIDE_FOLDER, POOL_FOLDER, check_name, read_manifest

CANNOT_TELL = "?"  # an answer that sets a picture aside
WORK_FOLDER = ".labelling"
_LEDGER_NAME = "answers.json"
_RESERVED_SHARE = 0.15
_MOST_TAKEN_BACK = 50  # batches of answers


class AnswerLedger(BaseModel):
    """What the folders do not say."""

    version: int = 1
    good: list[str] = []  # the classes to accept, where their names do not show it
    checks: list[str] = []  # answered pictures that were drawn by lot, and are never trained on
    earlier: list[dict[str, str | None]] = []  # for each batch of answers, what its pictures were before


@dataclass(frozen=True)
class PoolContents:
    waiting: list[Path]  # in the order of their lots
    taught: dict[Path, str]  # with their classes
    checks: dict[Path, str]
    good: list[str]

    @property
    def answered(self) -> dict[Path, str]:
        return self.taught | self.checks


def lot_of(path: Path) -> float:
    """From 0 to 1, as if at random. It goes by the name, so it stays when the picture moves or the pool grows."""
    return int.from_bytes(hashlib.blake2b(os.fsencode(path.name), digest_size=6).digest()) / 2**48


def is_reserved(path: Path) -> bool:
    """Such a picture is asked about only by lot, and never trained on, with or without an answer."""
    return lot_of(path) < _RESERVED_SHARE


class Pool:
    def __init__(self, folder: Path) -> None:
        if not self.is_in(folder):
            raise SorterError(f"{folder} has no pictures to label. Give some with `sorter label SET --add PATH`.")
        manifest = read_manifest(folder)
        self.folder, self.work_folder = folder, folder / WORK_FOLDER
        self.mm_per_px = manifest.mm_per_px if manifest else None

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / POOL_FOLDER).is_dir()

    def contents(self) -> PoolContents:
        ledger, by_class = self._ledger(), pictures_by_class(self.folder)
        drawn = set(ledger.checks)
        answered = {path: name for name, paths in by_class.items() for path in paths}
        checks = {path: name for path, name in answered.items() if path.name in drawn}
        taught = {path: name for path, name in answered.items() if path not in checks}
        wanted = {name.casefold() for name in ledger.good} or GOOD_NAMES
        good = [name for name in by_class if name.casefold() in wanted]
        return PoolContents(sorted(list_pictures(self.folder / POOL_FOLDER), key=lot_of), taught, checks, good)

    def picture(self, file: str) -> Path:
        """Where the picture of that name now lies."""
        waiting = self.folder / POOL_FOLDER / _file_name(file)
        return waiting if waiting.is_file() else self._find(file, self._places())[0]

    def answer(self, answers: Mapping[str, str | None]) -> None:
        """A class for each file, or CANNOT_TELL, or None to take an answer back. If one is unfit, none is kept."""
        with self._editing() as ledger:
            if before := self._move(answers, ledger):
                ledger.earlier = [*ledger.earlier, before][-_MOST_TAKEN_BACK:]

    @property
    def can_take_back(self) -> bool:
        return bool(self._ledger().earlier)

    def take_back(self) -> dict[str, str | None]:
        """Undo the last batch of answers, and give them by file. Called again, it undoes the one before."""
        with self._editing() as ledger:
            places, before = self._places(), ledger.earlier.pop() if ledger.earlier else {}
            still_here = {file: name for file, name in before.items() if len(places.get(name_key(file), [])) == 1}
            return self._move(still_here, ledger)

    def name_good(self, classes: Sequence[str]) -> None:
        with self._editing() as ledger:
            ledger.good = [name.strip() for name in classes]

    def _move(self, answers: Mapping[str, str | None], ledger: AnswerLedger) -> dict[str, str | None]:
        """Gives what the pictures that moved were before."""
        places = self._places()
        spellings = {name.casefold(): name for name in pictures_by_class(self.folder)}
        moves: dict[Path, tuple[str | None, str | None]] = {}
        for file, given in answers.items():
            path, was = self._find(file, places)
            name = unicodedata.normalize("NFC", (given or "").strip()) or None
            if name and name != CANNOT_TELL:
                check_name(name)
                check_class_name(name)
                name = spellings.setdefault(name.casefold(), name)
            moves[path] = was, name
        if len(spellings) > MAX_CLASSES:
            raise SorterError(f"These answers would make over {MAX_CLASSES} classes. Check the column `class`.")
        moves = {path: (was, name) for path, (was, name) in moves.items() if was != name}
        # Saved first, so that a crash cannot leave a check among the pictures to train on.
        drawn = {path.name for path, (was, _) in moves.items() if was is None and is_reserved(path)}
        ledger.checks = sorted(drawn.union(ledger.checks))
        self._save(ledger)
        for path, (was, name) in moves.items():
            folder = self.folder / {None: POOL_FOLDER, CANNOT_TELL: ASIDE_FOLDER}.get(name, name or "")
            folder.mkdir(exist_ok=True)
            path.rename(folder / path.name)
            if was:
                with suppress(OSError):  # it goes only if it is now empty
                    path.parent.rmdir()
        return {path.name: was for path, (was, _) in moves.items()}

    def _places(self) -> dict[str, list[tuple[Path, str | None]]]:
        """By name: where each picture lies, and its answer."""
        places = defaultdict(list)
        for answer, path in all_pictures(self.folder):
            places[name_key(path.name)].append((path, answer))
        return places

    def _find(self, file: str, places: Mapping[str, list[tuple[Path, str | None]]]) -> tuple[Path, str | None]:
        found = places.get(name_key(_file_name(file)), [])
        if not found:
            raise SorterError(f"{self.folder} has no picture {file!r:.120}. Use the names that `sorter label` gives.")
        if len(found) > 1:
            raise SorterError(f"{found[0][0]} and {found[1][0]} have the same name. Rename or remove one.")
        return found[0]

    def _ledger(self) -> AnswerLedger:
        path = self.work_folder / _LEDGER_NAME
        if not path.is_file():
            return AnswerLedger()
        remedy = "Remove it. The answers stay, but all are then trained on, and the estimate starts afresh."
        return read_versioned(path.read_bytes(), AnswerLedger, path, remedy)

    def _save(self, ledger: AnswerLedger) -> None:
        write_atomically(self.work_folder / _LEDGER_NAME, ledger.model_dump_json().encode())

    @contextmanager
    def _editing(self) -> Iterator[AnswerLedger]:
        self.work_folder.mkdir(exist_ok=True)
        with FileLock(self.work_folder / "answers.lock"):
            ledger = self._ledger()
            yield ledger
            self._save(ledger)


def all_pictures(folder: Path) -> Iterator[tuple[str | None, Path]]:
    """Each picture of a set, after its answer."""
    for answer, name in ((None, POOL_FOLDER), (CANNOT_TELL, ASIDE_FOLDER)):
        if (folder / name).is_dir():
            yield from ((answer, path) for path in list_pictures(folder / name))
    for label, paths in pictures_by_class(folder).items():
        yield from ((label, path) for path in paths)


def class_counts(answered: Mapping[Path, str]) -> dict[str, int]:
    return dict(Counter(answered.values()).most_common())


def _file_name(file: str) -> str:
    return file.replace("\\", "/").rpartition("/")[2]


def name_key(name: str) -> str:
    """Names with the same key are one file on some systems."""
    return unicodedata.normalize("NFC", name).casefold()
