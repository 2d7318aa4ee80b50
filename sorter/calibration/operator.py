"""The person at the machine, as the steps know them: someone who does tasks and answers questions."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from sorter.calibration.finding import Finding
from sorter.errors import SorterError

Answer = TypeVar("Answer")
# A comma is a decimal point, unless it could be a thousands separator. A unit may follow.
_NUMBER = re.compile(r"([-+]?(?:\d+(?:\.\d*|,(?:\d{1,2}|\d{4,}))?|\.\d+))\s*(\S*)")


class Task(Enum):
    WHITE_CARD = auto()
    STILL_TARGET = auto()
    TARGET = auto()
    COIN = auto()
    COIN_PASSES = auto()
    EMPTY_BELT = auto()
    TRICKLE = auto()
    CHART = auto()
    GREY_CARD = auto()
    FULL_FEEDER = auto()
    MARKER = auto()
    HANDFUL = auto()
    COUNTED_SAMPLE = auto()
    GOOD_SAMPLE = auto()
    DEFECT_SAMPLE = auto()


@dataclass(frozen=True)
class Question(Generic[Answer]):
    key: str  # by which `--set` answers it
    text: str
    parse: Callable[[str], Answer]  # raises ValueError with what to type instead
    default: str | None = None


class Operator(Protocol):
    def tell(self, text: str) -> None: ...

    def do(self, task: Task, text: str) -> None:
        """Returns when the task is done or under way."""

    def ask(self, question: Question[Answer]) -> Answer: ...

    def can_answer(self, key: str) -> bool: ...

    def show(self, finding: Finding, picture_file: Path) -> None: ...


def number(key: str, text: str, unit: str, low: float, high: float, default: float | None = None) -> Question[float]:
    def parse(typed: str) -> float:
        match = _NUMBER.fullmatch(typed)
        if not match or match[2].lower() not in ("", unit) or not low <= float(match[1].replace(",", ".")) <= high:
            raise ValueError(f"Type a number from {low:g} to {high:g}" + (f", in {unit}." if unit else "."))
        return float(match[1].replace(",", "."))

    return Question(key, f"{text} ({unit})" if unit else text, parse, None if default is None else f"{default:g}")


def count(key: str, text: str, low: int, high: int, default: int | None = None) -> Question[int]:
    def parse(typed: str) -> int:
        if not typed.isdecimal() or not low <= int(typed) <= high:
            raise ValueError(f"Type a whole number from {low} to {high}.")
        return int(typed)

    return Question(key, text, parse, None if default is None else str(default))


def choice(key: str, text: str, words: Sequence[str], default: str | None = None) -> Question[str]:
    def parse(typed: str) -> str:
        fitting = [word for word in words if typed and word.startswith(typed.lower())]
        if len(fitting) != 1:
            raise ValueError(f"Type one of: {', '.join(words)}.")
        return fitting[0]

    return Question(key, f"{text} ({'/'.join(words)})", parse, default)


def agrees(operator: Operator, key: str, text: str, default: str | None = None) -> bool:
    return operator.ask(choice(key, text, ("yes", "no"), default)) == "yes"


class Given:
    """Answers from the command line, each used once and in order. What they leave open goes to `person`, if any."""

    def __init__(self, answers: Mapping[str, Sequence[str]], display: Operator, *, person: bool) -> None:
        self._answers = {key: list(values) for key, values in answers.items()}
        self._display, self._person = display, person

    def tell(self, text: str) -> None:
        self._display.tell(text)

    def do(self, task: Task, text: str) -> None:
        if self._person:
            self._display.do(task, text)
        else:
            self.tell(text)

    def ask(self, question: Question[Answer]) -> Answer:
        given = self._answers.get(question.key)
        if self._person and not given:
            return self._display.ask(question)
        typed = given.pop(0) if given else question.default
        if typed is None:
            raise SorterError(f"Unanswered: “{question.text}”. Add `--set {question.key}=...`.")
        try:
            return question.parse(typed.strip())
        except ValueError as error:
            raise SorterError(f"`{typed}` does not answer `{question.key}`. {error}") from None

    def can_answer(self, key: str) -> bool:
        return self._person or bool(self._answers.get(key))

    def show(self, finding: Finding, picture_file: Path) -> None:
        self._display.show(finding, picture_file)
