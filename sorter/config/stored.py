"""Reading and writing the versioned files that sorter stores."""

import errno
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sorter.errors import SorterError

Document = TypeVar("Document", bound=BaseModel)


def read_versioned(content: bytes | str, model: type[Document], name: str | Path, remedy: str) -> Document:
    """From JSON. The default of the model's `version` is the newest. `remedy` is for a damaged file."""
    try:
        fields = json.loads(content)
        newest = model.model_fields["version"].default
        _check_version(fields.get("version", newest), newest, name)
        return model.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join([*map(str, first["loc"]), first["msg"]])
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        problem = str(error)
    raise SorterError(f"{name} is damaged ({problem}). {remedy}")


@contextmanager
def stored_arrays(path: Path, newest: int, remedy: str) -> Iterator[Mapping[str, Any]]:
    """A .npz file. An array that turns out to be missing or unfit while it is open counts as damage."""
    import numpy as np  # slow to load, and the daemon's clients need none

    try:
        _check_archive(path)
        with path.open("rb") as file, np.load(file) as stored:
            _check_version(int(stored.get("version", 1)), newest, path)
            yield stored
    except (OSError, EOFError, ValueError, LookupError, TypeError, RecursionError):
        raise SorterError(f"{path} is missing or damaged. {remedy}") from None


def _check_archive(path: Path) -> None:
    """Every member's checksum, before numpy parses any of it."""
    try:
        with zipfile.ZipFile(path) as archive:
            damaged = archive.testzip()
    except Exception as error:  # each decompressor has errors of its own, and a damaged header can name any
        raise ValueError(path) from error
    if damaged:
        raise ValueError(damaged)


def _check_version(version: int, newest: int, name: str | Path) -> None:
    if version > newest:
        raise SorterError(f"{name} is of version {version}, newer than the {newest} that is read here. Update sorter.")


def write_atomically(path: Path, content: bytes, *, private: bool = False) -> None:
    """Only its owner can ever read a `private` file."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.unlink(missing_ok=True)  # one left by a crash would keep its permissions
        partial.touch(0o600 if private else 0o666, exist_ok=False)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def overwrite_in_place(path: Path, json_text: bytes, reserved_bytes: int) -> None:
    """The first write takes the space, so that later ones succeed on a full disk."""
    file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
    try:
        if os.write(file, json_text.ljust(max(reserved_bytes, os.fstat(file).st_size))) < len(json_text):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        os.fsync(file)
    finally:
        os.close(file)
