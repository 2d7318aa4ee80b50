"""Cells of CSV files, and reading such a file as a person or a spreadsheet saved it."""

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np

from sorter.errors import SorterError

FOR_EXCEL = "utf-8-sig"  # its byte-order mark is what makes Excel read a file as UTF-8
_MAX_TITLE_LINES = 20

NumberedRow = tuple[int, dict[str, str]]  # its line, and its cells by their columns' names in lower case


def as_text(cell: str) -> str:
    """Keep a spreadsheet from taking a name for a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def fixed(values: np.ndarray, decimals: int) -> list[str]:
    form = f"%.{decimals}f"
    return [form % value for value in values.tolist()]


def write_table(path: Path, rows: Sequence[Mapping[str, object]], if_empty: Sequence[str] = ()) -> None:
    with table_writer(path, list(rows[0]) if rows else if_empty) as write:
        write(row.values() for row in rows)


@contextmanager
def table_writer(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Iterable[Iterable[object]]], None]]:
    """Gives a function that writes rows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding=FOR_EXCEL, errors="replace") as file:
        writer = csv.writer(file)

        def write(rows: Iterable[Iterable[object]]) -> None:
            writer.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)

        write([columns])
        yield write


def read_rows(path: Path, columns: Sequence[str], if_too_many: str) -> list[NumberedRow]:
    """The header must have `columns`. `if_too_many` is the advice for a row that is longer than it."""
    try:
        return list(_rows(path.read_text(encoding="utf-8-sig").splitlines(), path, columns, if_too_many))
    except UnicodeDecodeError:
        raise SorterError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except csv.Error as error:
        raise SorterError(f"{path} is not valid CSV ({error}). Check its quotes.") from None


def _rows(lines: list[str], path: Path, columns: Sequence[str], if_too_many: str) -> Iterator[NumberedRow]:
    for index, text in enumerate(islice(lines, _MAX_TITLE_LINES)):
        for separator in ",;\t|":
            header = [cell.strip().lower() for cell in next(csv.reader([text], delimiter=separator), [])]
            if set(columns) <= set(header):
                rows = csv.reader(lines[index + 1 :], delimiter=separator, skipinitialspace=True)
                for row in rows:
                    cells, number = [cell.strip() for cell in row], index + 1 + rows.line_num
                    if any(cells[len(header) :]):
                        raise SorterError(f"{path}, line {number} has too many values. {if_too_many}")
                    if any(cells) and [cell.lower() for cell in cells] != header and not cells[0].startswith("#"):
                        yield number, dict(zip(header, cells, strict=False))
                return
    wanted = " and ".join(f"`{column}`" for column in columns)
    raise SorterError(f"{path} has no header with the columns {wanted}. Add the line: {','.join(columns)}")
