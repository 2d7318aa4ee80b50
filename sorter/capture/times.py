"""A frame folder's `frames.csv`, as sorter writes it or as a spreadsheet saves it."""

import csv
import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from sorter.capture.frame import Conditions
from sorter.errors import SorterError

COLUMNS = ("file", "time_s", "sequence", *Conditions._fields)  # all but the first two are optional
_MAX_TITLE_LINES = 20


class FrameTime(NamedTuple):
    name: str
    time_s: float
    sequence: int | None
    conditions: Conditions


def read_times(path: Path) -> list[FrameTime]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        return [_frame_time(cells, f"{path}, line {number}") for number, cells in _records(lines, path)]
    except UnicodeDecodeError:
        raise SorterError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except csv.Error as error:
        raise SorterError(f"{path} is not valid CSV ({error}). Check its quotes.") from None


def _records(lines: list[str], path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    for index, text in enumerate(islice(lines, _MAX_TITLE_LINES)):
        for separator in ",;\t|":
            header = [cell.strip().lower() for cell in next(csv.reader([text], delimiter=separator), [])]
            if {"file", "time_s"} <= set(header):
                rows = csv.reader(lines[index + 1 :], delimiter=separator, skipinitialspace=True)
                for row in rows:
                    cells, number = [cell.strip() for cell in row], index + 1 + rows.line_num
                    if any(cells[len(header) :]):
                        raise SorterError(f"{path}, line {number} has too many values. Write times with a point.")
                    if any(cells) and [cell.lower() for cell in cells] != header and not cells[0].startswith("#"):
                        yield number, dict(zip(header, cells, strict=False))
                return
    raise SorterError(f"{path} has no header with the columns `file` and `time_s`. Add the line: file,time_s")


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
    conditions = Conditions(number("age_s") or 0.0, None if limit is None else int(limit), number("speed_m_s"))
    return FrameTime(
        PureWindowsPath(cells["file"]).name, time_s, None if sequence is None else int(sequence), conditions
    )
