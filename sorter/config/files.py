"""Reading a YAML file into a model, with errors that give the line, the key and the fix."""

import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from sorter.errors import SorterError

MAX_FILE_BYTES = 256_000
MAX_DEPTH = 20
MAX_VALUES = 50_000  # counted with aliases expanded


class Section(BaseModel):
    """Part of a file that people type: unknown keys are errors, and a key's letter case does not matter."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, typed: Any) -> Any:
        if not isinstance(typed, dict):
            return typed
        folded = {str(key).lower(): value for key, value in typed.items()}
        # A known key that is left empty keeps its default.
        return {key: value for key, value in folded.items() if value is not None or key not in cls.model_fields}


def fold_case(word: Any) -> Any:
    """For keywords such as `area` or `down`, as a pydantic BeforeValidator."""
    return word.strip().lower() if isinstance(word, str) else word


def as_list(typed: Any) -> Any:
    """Lets a list of one be typed without brackets, as a pydantic BeforeValidator."""
    return [typed] if isinstance(typed, str) else typed


Model = TypeVar("Model", bound=BaseModel)
KeyPath = tuple[str | int, ...]


def load_yaml(path: Path, model: type[Model]) -> Model:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SorterError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(content) > MAX_FILE_BYTES:
        raise SorterError(f"{path} is over {MAX_FILE_BYTES // 1000} kB, too large for settings. Check the path.")
    try:
        # Every value is read as text and typed by the model, so a grade may be called `no` or `010`.
        root = yaml.compose(content, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SorterError(
            f"{path}, line {line}: not valid YAML ({error.problem}). Check brackets and colons, and indent with spaces."
        ) from None
    except yaml.YAMLError:
        raise SorterError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise SorterError(f"{path} is nested more than {MAX_DEPTH} deep. Check its brackets.") from None
    if not isinstance(root, yaml.MappingNode):
        raise SorterError(f"{path} holds no `key: value` settings. It takes: {', '.join(model.model_fields)}.")
    lines: dict[KeyPath, int] = {}
    try:
        return model.model_validate(_plain(root, (), lines, path))
    except ValidationError as error:
        raise SorterError("\n".join(_explain(error.errors(), model, lines, path))) from None


def _plain(node: yaml.Node, at: KeyPath, lines: dict[KeyPath, int], path: Path) -> Any:
    lines.setdefault(at, node.start_mark.line + 1)
    if len(at) > MAX_DEPTH or len(lines) > MAX_VALUES:
        raise SorterError(f"{path} has over {MAX_VALUES} values or {MAX_DEPTH} levels. Check its aliases.")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(child, (*at, index), lines, path) for index, child in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return node.value
    merged, values = {}, {}
    for key, child in node.value:
        name, line = str(key.value), key.start_mark.line + 1
        below = (*at, name.lower())
        if below in lines:
            raise SorterError(f"{path}, line {line}: `{name}` is already set on line {lines[below]}. Keep one.")
        lines[below] = line
        value = _plain(child, below, lines, path)
        if name == "<<" and isinstance(value, dict):
            merged = value
        else:
            values[name] = None if value in ("", "null", "~") else value
    return merged | values


def _explain(
    errors: list[ErrorDetails], model: type[BaseModel], lines: dict[KeyPath, int], path: Path
) -> Iterator[str]:
    misspelt = {
        error["loc"]: _nearest_key(str(error["loc"][-1]), _keys_at(model, error["loc"][:-1]))
        for error in errors
        if error["type"] == "extra_forbidden"
    }
    already_named = {(*at[:-1], key) for at, key in misspelt.items()}
    for error in errors:
        at = error["loc"]
        key = ".".join(str(part) for part in at if isinstance(part, str))
        if error["type"] == "extra_forbidden":
            problem = f"unknown key `{key}`. " + _advice(str(at[-1]), misspelt[at], _keys_at(model, at[:-1]))
        elif error["type"] == "missing":
            if at in already_named:
                continue
            problem = f"`{key}` is missing. Add it."
        elif error["type"] == "value_error":
            problem = str(error["ctx"]["error"])
        elif error["type"] in ("float_parsing", "int_parsing"):
            kind = "whole number" if error["type"] == "int_parsing" else "number with a decimal point"
            problem = f"`{key}` is {error['input']!r}. Write a plain {kind}; the unit is in the key's name."
        elif error["type"] == "too_short" and error["input"]:
            continue  # its entries were refused, each with its own message
        else:
            problem = f"`{key}` is {error['input']!r:.60}: {error['msg'].replace('Input', 'it')}."
        line = next(lines[at[:depth]] for depth in range(len(at), -1, -1) if at[:depth] in lines)
        yield f"{path}, line {line}: {problem}"


def _keys_at(model: Any, at: KeyPath) -> list[str]:
    for part in at:
        if isinstance(part, str) and part in model.model_fields:
            model = next(_models_in(model.model_fields[part].annotation), model)
    return list(model.model_fields)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _models_in(inner)


def _nearest_key(typed: str, keys: list[str]) -> str | None:
    candidates = [key for key in keys if key.startswith(f"{typed}_")] or difflib.get_close_matches(typed, keys, 1)
    return candidates[0] if candidates else None


def _advice(typed: str, nearest: str | None, keys: list[str]) -> str:
    if typed.isdigit():
        return "If it is part of a number, write a decimal point, not a comma."
    if ":" in typed:
        return "Put a space after the colon."
    if nearest is None:
        return f"The keys here are: {', '.join(keys)}."
    if nearest.startswith(f"{typed}_"):
        return f"The unit is part of the name: write `{nearest}`."
    return f"Did you mean `{nearest}`?"
