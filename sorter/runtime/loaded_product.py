"""A product file, ready to sort with."""

from dataclasses import dataclass
from pathlib import Path

from sorter.config.product import Product
from sorter.grading.grader import Grader


@dataclass(frozen=True)
class TaughtModel:
    file: str  # in the data folder's `taught-models`
    good: tuple[str, ...]


@dataclass(frozen=True)
class LoadedProduct:
    path: Path
    typed: Product  # as its file says, with the last of the `taught` models if there is one
    grader: Grader  # with the calibration's and the operator's changes
    taught: tuple[TaughtModel, ...] = ()  # on the screen, in order
    in_file: Product | None = None  # without them

    @property
    def untaught(self) -> Product:
        return self.in_file or self.typed

    @property
    def name(self) -> str:
        return self.typed.name
