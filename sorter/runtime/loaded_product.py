"""A product file, ready to sort with."""

from dataclasses import dataclass
from pathlib import Path

from sorter.config.product import Product
from sorter.grading.grader import Grader


@dataclass(frozen=True)
class LoadedProduct:
    path: Path
    typed: Product  # as its file says
    grader: Grader  # with the calibration's and the operator's changes

    @property
    def name(self) -> str:
        return self.typed.name
