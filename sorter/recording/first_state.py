"""Migrating version 1 of a recording's state: a tree of the pipeline's attributes, under the names that they had."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from sorter.config.line import Line
from sorter.items import State

_CLASS = "class"
_CONTRASTS = {"Colours": "colours", "NotBlue": "not-blue"}


def migrate_first_state(stored: Mapping[str, Any], line: Line) -> State:
    pipeline = _plain(json.loads(stored["tree"].tobytes()), stored)
    tracker = pipeline["tracker"]
    view = {
        "now_s": pipeline["now_s"],
        "speed_m_s": tracker.get("speed_m_s", line.transport.speed_m_s),
        "segmenter": _segmenter(pipeline["segmenter"]),
        "tracker": _TRACKERS[tracker[_CLASS]](tracker) | {"seen_until_s": tracker["looked_s"]},
    }
    return {"next_id": pipeline["next_id"], "view": view, "planner": pipeline["planner"]}


def _segmenter(old: State) -> State:
    sizes = old["splitter"]["sizes"] if old["splitter"] else None
    return old | {
        "contrast": _CONTRASTS[old["contrast"][_CLASS]],
        "drift_band": old["band"],
        "sizes": sizes and sizes | {"bins": np.array(sizes["bins"], np.intp), "rarity": np.array(sizes["rarity"])},
    }


def _followed_items(old: State) -> State:
    del old["tracks"]["table"][_CLASS]
    segmented = {
        str(age): frame | outlines | {"whole": whole, "clump": clump}
        for age, (frame, outlines, whole, clump) in enumerate(old["looks"])
    }
    return old | {
        "skip_until_s": old["next_look_s"],
        "periods_s": np.array(old["periods_s"]),
        "segmented": segmented,
        "repeats": {"last_change": 0.0, "in_a_row": 0},
    }


def _strip(old: State) -> State:
    next_sequence = -1 if old["next_sequence"] is None else old["next_sequence"]
    return old | {"cuts": np.array(old["cuts"], np.intp), "next_sequence": next_sequence}


_TRACKERS = {"AreaTracker": _followed_items, "Stitcher": _strip}


def _plain(node: Any, arrays: Mapping[str, Any]) -> Any:
    """Objects become dicts, without the underscores of their attributes, and every kind of sequence a list."""
    match node:
        case ["given" | "slice", *_]:
            return None  # a new pipeline has these already
        case ["number", index]:
            return arrays[f"arr_{index}"].item()
        case ["array", index]:
            return arrays[f"arr_{index}"]
        case ["object", {**attributes}, str(kind)]:
            values = {str(name).lstrip("_"): _plain(child, arrays) for name, child in attributes.items()}
            return values | {_CLASS: kind.rpartition(":")[2]}
        case [_, members, *_]:
            return [_plain(member, arrays) for member in members]
    return node
