"""A frame folder's `frames.csv`, as sorter writes it or as a spreadsheet saves it."""

import math
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from sorter.capture.frame import Conditions
from sorter.errors import SorterError
from sorter.spreadsheet import read_rows

COLUMNS = ("file", "time_s", "sequence", *Conditions._fields)  # all but the first two are optional


class FrameTime(NamedTuple):
    name: str
    time_s: float
    sequence: int | None
    conditions: Conditions


def read_times(path: Path) -> list[FrameTime]:
    rows = read_rows(path, ("file", "time_s"), "Write times with a point.")
    return [_frame_time(cells, f"{path}, line {number}") for number, cells in rows]


def _frame_time(cells: dict[str, str], where: str) -> FrameTime:
    def number(column: str) -> float | None:
        if not cells.get(column):
            return None
        try:
            value = float(cells[column].replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise SorterError(f"{where}: `{column}` is {cells[column]!r}. Write a plain number.")
        return value

    time_s, sequence, limit = number("time_s"), number("sequence"), number("grade_limit")
    if time_s is None or not cells.get("file"):
        raise SorterError(f"{where} needs both a file and a time in seconds. Complete or remove it.")
    age_s, one_look = number("age_s") or 0.0, bool(number("one_look"))
    conditions = Conditions(age_s, None if limit is None else int(limit), number("speed_m_s"), one_look)
    return FrameTime(
        PureWindowsPath(cells["file"]).name, time_s, None if sequence is None else int(sequence), conditions
    )
