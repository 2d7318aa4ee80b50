"""The operator's sensitivities, kept so that a restart does not quietly undo the tuning."""

import json
import logging
from pathlib import Path

from pydantic import BaseModel

from sorter.config.product import Product
from sorter.config.stored import read_versioned, write_atomically

log = logging.getLogger(__name__)


class _Kept(BaseModel):
    version: int = 1
    products: dict[str, dict[str, tuple[float, float]]] = {}  # by product and grade: the file's, and the operator's


class KeptSensitivities:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "sensitivities.json"
        self._kept = _Kept()
        if self._path.exists():
            remedy = "Remove it, and set the sensitivities again."
            self._kept = read_versioned(self._path.read_bytes(), _Kept, self._path, remedy)

    def of(self, typed: Product) -> dict[str, float]:
        """Those that hold: the file's own value for the grade has not been edited since."""
        kept, in_file = self._kept.products.get(typed.name, {}), sensitivities_of(typed)
        own = {name: value for name, (was, value) in kept.items() if in_file.get(name) == was}
        if own:
            log.info("%s keeps the operator's sensitivities: %s", typed.name, own)
        if dropped := {name: value for name, (_, value) in kept.items() if name not in own}:
            log.warning("%s has been edited, so the operator's sensitivities no longer hold: %s", typed.name, dropped)
        return own

    def keep(self, typed: Product, tuned: Product) -> None:
        in_file, now = sensitivities_of(typed), sensitivities_of(tuned)
        self._kept.products[typed.name] = {
            name: (in_file[name], value) for name, value in now.items() if value != in_file[name]
        }
        try:
            write_atomically(self._path, json.dumps(self._kept.model_dump()).encode())
        except OSError as error:
            log.warning("The sensitivities will not survive a restart: %s", error)


def sensitivities_of(product: Product) -> dict[str, float]:
    return {rule.name: rule.sensitivity for rule in reversed(product.grades)}
