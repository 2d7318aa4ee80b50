"""Listing a set of class folders, DIR/<class>/<picture>, as people really keep them."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sorter.capture.pictures import list_pictures, list_unread_photos
from sorter.errors import SorterError
from sorter.teaching.sets.teaching_set import MANIFEST_NAME

MAX_CLASSES = 200
MAX_PICTURES = 500_000

Side = Literal["train", "test"]
_SIDE_NAMES = {"train": ("train", "training"), "test": ("test", "testing", "val", "valid", "validation")}
_SYSTEM_FOLDERS = {"__macosx", "@eadir", "$recycle.bin", "system volume information", "__pycache__"}


@dataclass(frozen=True)
class ClassFolders:
    folder: Path
    pictures: dict[str, list[Path]]  # by class, both in name order
    warnings: list[str]


def list_class_folders(folder: Path, side: Side = "train") -> ClassFolders:
    """Where the folder is already divided into train/ and test/, `side` says which is meant."""
    if not folder.is_dir():
        raise SorterError(f"There is no folder {folder}. Give one that holds a folder of pictures for each class.")
    warnings = []
    if part := _side_of(folder, side):
        warnings.append(f"{folder} is divided into parts, so only {part.name}/ is used.")
        folder = part
    pictures = _by_class(folder, warnings)
    if not pictures:
        problem = f"{folder} has no class folders with pictures in them."
        raise SorterError(" ".join([problem, *warnings[:3], f"Keep each class's in {folder / '<class>'}/."]))
    if loose := list_pictures(folder):
        warnings.append(f"Left out, as they are in no class folder: {some_of(loose, folder)}.")
    return ClassFolders(folder, pictures, warnings)


def pictures_by_class(folder: Path) -> dict[str, list[Path]]:
    """Of a teaching set, which may have none yet."""
    return _by_class(folder, []) if folder.is_dir() else {}


def check_class_name(name: str) -> None:
    if not _is_users(name) or name.casefold() == MANIFEST_NAME:
        raise SorterError(f"{name} is the name of a system's file, so it cannot name a class. Choose another.")


def _by_class(folder: Path, warnings: list[str]) -> dict[str, list[Path]]:
    pictures: dict[str, list[Path]] = {}
    spellings: dict[str, str] = {}
    for child in _subfolders(folder):
        found, unreadable = _pictures_below(child)
        if unreadable:
            warnings.append(f"Left out, as raw or JPEG XL; save them as JPEG: {some_of(unreadable, folder)}.")
        if found:
            name = _class_name(child)
            pictures.setdefault(spellings.setdefault(name.casefold(), name), []).extend(found)
        else:
            warnings.append(f"{child.name}/ holds no pictures, so it is not a class.")
        if len(pictures) > MAX_CLASSES or sum(map(len, pictures.values())) > MAX_PICTURES:
            raise SorterError(f"{folder} has over {MAX_CLASSES} classes or {MAX_PICTURES:,} pictures. Check the path.")
    return pictures


def some_of(paths: Sequence[Path], folder: Path) -> str:
    """The first few, for a message."""
    named = ", ".join(shown_name(path, folder) for path in paths[:3])
    return named if len(paths) <= 3 else f"{named} and {len(paths) - 3:,} more"


def shown_name(path: Path, folder: Path) -> str:
    return path.relative_to(folder).as_posix().encode(errors="replace").decode()


def _side_of(folder: Path, side: Side) -> Path | None:
    children = {child.name.casefold(): child for child in _subfolders(folder)}
    names = (*_SIDE_NAMES[side], *_SIDE_NAMES["train"], *_SIDE_NAMES["test"])
    # A class may be called `valid` or `test`; then it holds pictures, not folders.
    parts = [children[name] for name in names if name in children and _subfolders(children[name])]
    return parts[0] if parts else None


def _subfolders(folder: Path) -> list[Path]:
    return sorted(child for child in folder.iterdir() if child.is_dir() and _is_users(child.name))


def _is_users(name: str) -> bool:
    return not name.startswith(".") and name.casefold() not in _SYSTEM_FOLDERS


def _pictures_below(folder: Path) -> tuple[list[Path], list[Path]]:
    pictures: list[Path] = []
    unreadable: list[Path] = []
    for parent, children, _ in os.walk(folder):
        children[:] = sorted(filter(_is_users, children))
        pictures += list_pictures(Path(parent))
        unreadable += list_unread_photos(Path(parent))
        if len(pictures) > MAX_PICTURES:
            break
    return pictures, unreadable


def _class_name(folder: Path) -> str:
    if any(unicodedata.category(letter) == "Cs" for letter in folder.name):
        raise SorterError(f"The name of the class folder {folder.name!a} is not UTF-8 text. Rename it.")
    return unicodedata.normalize("NFC", folder.name).strip()  # macOS stores accents apart from their letters
