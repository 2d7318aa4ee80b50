"""The product that the operator chose, kept so that a restart does not change it in the middle of a lot."""

import json
import logging
from pathlib import Path

from pydantic import BaseModel

from sorter.config.stored import overwrite_in_place, read_versioned

log = logging.getLogger(__name__)

_RESERVED_BYTES = 16_384


class _Choice(BaseModel):
    version: int = 1
    given: str  # the file that the daemon was started with
    chosen: str


class ChosenProduct:
    def __init__(self, folder: Path, given: Path) -> None:
        self._path, self._given = folder / "chosen-product.json", given.resolve()
        self.how_to_drop = f"To go on with {given.name} instead, remove {self._path}."

    def last(self) -> Path | None:
        """None if the operator chose none, or the daemon has since been told to start with another."""
        text = self._path.read_bytes().strip() if self._path.exists() else b""
        if not text:  # a full disk leaves it empty
            return None
        choice = read_versioned(text, _Choice, self._path, self.how_to_drop)
        return Path(choice.chosen) if choice.given == str(self._given) != choice.chosen else None

    def keep(self, chosen: Path) -> None:
        text = json.dumps(_Choice(given=str(self._given), chosen=str(chosen)).model_dump())
        try:
            overwrite_in_place(self._path, text.encode(), _RESERVED_BYTES)
        except OSError as error:
            log.warning("The choice of product will not survive a restart: %s", error)
