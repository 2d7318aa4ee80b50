"""An operator at a terminal."""

from pathlib import Path

import cv2
from rich.color import Color
from rich.console import Console
from rich.padding import Padding
from rich.style import Style
from rich.table import Table
from rich.text import Text

from sorter.calibration.finding import Check, Finding
from sorter.calibration.operator import Answer, Question, Task
from sorter.config.stored import write_atomically
from sorter.errors import SorterError
from sorter.items import Pixels

_STYLES = {"good": "bold green", "warning": "bold yellow", "bad": "bold red"}
_PREVIEW_CELLS = (76, 18)


class Terminal:
    def __init__(self, console: Console) -> None:
        self._console = console

    def tell(self, text: str) -> None:
        self._console.print(Text(text))

    def do(self, task: Task, text: str) -> None:
        self.tell(f"\n{text}")
        self._read("Press Enter when ready. ")

    def ask(self, question: Question[Answer]) -> Answer:
        while True:
            typed = self._read(question.text + (f" [{question.default}]" if question.default else "") + " > ")
            try:
                return question.parse(typed.strip() or question.default or "")
            except ValueError as error:
                self._console.print(Text(str(error), "yellow"))

    def can_answer(self, key: str) -> bool:
        return True

    def show(self, finding: Finding, picture_file: Path) -> None:
        if finding.draw:
            picture = finding.draw()
            picture_file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(picture_file, cv2.imencode(".png", picture)[1].tobytes())
            if self._console.is_terminal and not self._console.no_color:
                self._console.print(Padding(_preview(picture, self._console.width - 2), (1, 0, 0, 1)))
            self._console.print(Text(f"The picture is {picture_file}", "dim"), soft_wrap=True)
        self.list_checks(finding.checks)

    def list_checks(self, checks: list[Check]) -> None:
        table = Table.grid(padding=(0, 1))
        table.add_column(width=7)
        table.add_column(overflow="fold")
        for level, text in checks:
            table.add_row(Text(level.upper(), _STYLES[level]), Text(text))
        self._console.print(table)

    def _read(self, prompt: str) -> str:
        try:
            return self._console.input(Text(prompt, "bold"))
        except EOFError:
            raise SorterError("Nobody is there to answer. Run it in a terminal, or add --yes.") from None


def _preview(picture: Pixels, width: int) -> Text:
    """Two pixels a character: the upper half block's colour and its background's."""
    rows, columns = picture.shape[:2]
    shrink = min(min(_PREVIEW_CELLS[0], width) / columns, 2 * _PREVIEW_CELLS[1] / rows)
    size = max(round(columns * shrink), 1), 2 * max(round(rows * shrink / 2), 1)
    small = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)[..., ::-1].tolist()
    lines = [
        Text.assemble(
            *(
                ("▀", Style(color=Color.from_rgb(*upper), bgcolor=Color.from_rgb(*lower)))
                for upper, lower in zip(above, below, strict=True)
            )
        )
        for above, below in zip(small[::2], small[1::2], strict=True)
    ]
    return Text("\n").join(lines)
