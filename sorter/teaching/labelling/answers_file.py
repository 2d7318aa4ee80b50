"""Reading an operator's answers from a CSV file with the columns `file` and `class`."""

from pathlib import Path

from sorter.errors import SorterError
from sorter.spreadsheet import read_rows


def read_classes(path: Path) -> dict[str, str | None]:
    """By file. An empty class takes an answer back, and of two rows for one file the later counts."""
    answers: dict[str, str | None] = {}
    for line, cells in read_rows(path, ("file", "class"), "Put a name that has a comma in it in quotes."):
        if not cells.get("file"):
            raise SorterError(f"{path}, line {line} names no file. Fill in `file`, or remove the line.")
        answers[cells["file"]] = cells.get("class") or None
    return answers
