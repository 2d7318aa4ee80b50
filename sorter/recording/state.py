"""What a pipeline has learned and is following, as plain data, so that a replay can go on from the middle of a run.

It is put back into a new pipeline of the same line. Unlike unpickling, that runs nothing from the file.
"""

import json
import sys
import zipfile
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from sorter.capture.frame import Frame
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.pipeline import Pipeline
from sorter.vision.belt.background import Background

_PLAIN = {type(None), bool, int, float, str}
_GIVEN = (BaseModel, Background, Grader)  # a new pipeline is made from these, so it has them already
_SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple}
_PACKAGES = ("sorter.capture.", "sorter.vision.", "sorter.tracking.", "sorter.ejection.", "sorter.pipeline")


@dataclass(frozen=True)
class Snapshot:
    tree: Any
    arrays: list[np.ndarray]

    @classmethod
    def take(cls, pipeline: Pipeline) -> Self:
        arrays: list[np.ndarray] = []
        return cls(_describe(pipeline, arrays, set()), arrays)

    def save(self, path: Path) -> None:
        np.savez(path, *self.arrays, tree=np.frombuffer(json.dumps(self.tree).encode(), np.uint8))


def restore(pipeline: Pipeline, path: Path) -> None:
    try:
        with np.load(path) as stored:
            arrays = [stored[f"arr_{index}"] for index in range(len(stored.files) - 1)]
            _rebuild(json.loads(stored["tree"].tobytes()), arrays, pipeline)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, EOFError, RecursionError, zipfile.BadZipFile):
        raise SorterError(f"{path} is damaged, or is from another version of sorter. Replay with --afresh.") from None


def _describe(value: Any, arrays: list[np.ndarray], seen: set[int] | None, copy: bool = True) -> Any:
    """`seen` holds the parts that are shared by attribute, which a new pipeline shares too."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, np.ndarray | np.generic):
        arrays.append(np.array(value) if copy else np.asarray(value))
        return ["array" if isinstance(value, np.ndarray) else "number", len(arrays) - 1]
    if isinstance(value, _GIVEN) or (seen is not None and id(value) in seen):
        return ["given"]
    if isinstance(value, slice):
        return ["slice", _describe([value.start, value.stop, value.step], arrays, None)]
    if isinstance(value, dict):
        return ["dict", _describe(list(value.items()), arrays, None)]
    if isinstance(value, list | tuple | deque):
        plain = set(map(type, value)) <= _PLAIN
        members = list(value) if plain else [_describe(member, arrays, None) for member in value]
        if isinstance(value, deque):
            return ["deque", members, value.maxlen]
        return ["record", members, _name_of(value)] if hasattr(value, "_fields") else [type(value).__name__, members]
    if seen is not None:
        seen.add(id(value))
    copy = not isinstance(value, Frame)  # its picture is never written to
    attributes = {name: _describe(getattr(value, name), arrays, seen, copy) for name in _attributes(value)}
    return ["object", attributes, _name_of(value)]


def _rebuild(node: Any, arrays: list[np.ndarray], present: Any = None) -> Any:
    """Objects and arrays that are `present` are filled in place, so that what shares them still does."""
    match node:
        case ["given"]:
            return present
        case ["number", index]:
            return arrays[index][()]
        case ["array", index]:
            stored = arrays[index]
            if not isinstance(present, np.ndarray) or (present.shape, present.dtype) != (stored.shape, stored.dtype):
                return stored
            present[...] = stored
            return present
        case ["slice", bounds]:
            return slice(*_rebuild(bounds, arrays))
        case ["dict", pairs]:
            return dict(_rebuild(pairs, arrays))
        case ["deque", members, longest]:
            return deque((_rebuild(member, arrays) for member in members), longest)
        case ["record", members, name]:
            return _class_named(name)._make(_rebuild(member, arrays) for member in members)
        case ["object", attributes, name]:
            kind = _class_named(name)
            target = present if type(present) is kind else object.__new__(kind)
            if target is present and set(_attributes(target)) != set(attributes):
                raise ValueError(f"{name} has other attributes")
            for attribute, child in attributes.items():
                object.__setattr__(target, attribute, _rebuild(child, arrays, getattr(target, attribute, None)))
            return target
        case [kind, members]:
            return _SEQUENCES[kind](_rebuild(member, arrays) for member in members)
    return node


def _attributes(value: Any) -> list[str]:
    return list(vars(value) if hasattr(value, "__dict__") else value.__slots__)


def _name_of(value: Any) -> str:
    return f"{type(value).__module__}:{type(value).__name__}"


def _class_named(name: str) -> Any:
    module, _, short = name.partition(":")
    kind = getattr(sys.modules[module], short)
    if not (isinstance(kind, type) and kind.__module__.startswith(_PACKAGES)):
        raise TypeError(f"{name} is no part of a pipeline")
    return kind
