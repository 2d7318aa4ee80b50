"""A pipeline's state as a file, so that a replay can go on from the middle of a run. It holds only named arrays."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sorter.config.stored import stored_arrays
from sorter.items import State
from sorter.pipeline import Pipeline
from sorter.recording.first_state import migrate_first_state

VERSION = 2

Arrays = dict[str, Any]  # by names such as `view/tracker/flow/noise_mm`


def copy_state(state: State) -> Arrays:
    """Of a pipeline's state, or a part of it. The next frame does not change the copy."""
    return dict(_flattened(state, ""))


def save_state(arrays: Arrays, path: Path) -> None:
    np.savez(path, version=VERSION, **arrays)


def restore_state(pipeline: Pipeline, path: Path) -> None:
    with stored_arrays(path, VERSION, "Replay with --afresh.") as stored:
        pipeline.restore(_nested(stored) if "version" in stored else migrate_first_state(stored, pipeline.line))


def _flattened(state: State, prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in state.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}/")
        else:
            array = np.asarray(value)
            yield prefix + name, array.copy() if array.flags.writeable else array


def _nested(arrays: Mapping[str, Any]) -> State:
    state: State = {}
    for path, array in arrays.items():
        *parts, name = path.split("/")
        holder = state
        for part in parts:
            holder = holder.setdefault(part, {})
        holder[name] = array if array.ndim else array.item()
    return state
