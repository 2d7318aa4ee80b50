"""Reading a checker's answers from a CSV file with the columns `id` and `class`."""

import re
from pathlib import Path

from sorter.errors import SorterError
from sorter.spreadsheet import read_rows

# As a spreadsheet may save it too: 0042, 42.0, or the picture's name.
_ID = re.compile(r"0*(\d+?(?:x\d+)?)(?:[.,]0{1,2}|\.png)?", re.ASCII | re.IGNORECASE)


def read_answers(path: Path) -> dict[str, str]:
    """The class as typed, by id. A row with no class is no answer."""
    answers: dict[str, str] = {}
    for line, cells in read_rows(path, ("id", "class"), "Put a name that holds a comma in quotes."):
        if not (typed := cells.get("class", "").removeprefix("'")):
            continue
        if not (found := _ID.fullmatch(cells.get("id", ""))):
            raise SorterError(f"{path}, line {line}: {cells.get('id', '')!r:.40} is no id. Write it as it was asked.")
        name = found[1].lower()
        if answers.setdefault(name, typed).casefold() != typed.casefold():
            raise SorterError(f"{path}, line {line}: item {name} already has the class {answers[name]}. Keep one.")
    if not answers:
        raise SorterError(f"{path} holds no answers. Give each id its class, the sound ones too.")
    return answers
