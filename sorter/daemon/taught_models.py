"""The models that were taught on the screen, kept so that a restart does not quietly go back to a product's own."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from sorter.config.line import Grading
from sorter.config.product import Product
from sorter.config.stored import read_versioned, write_atomically
from sorter.errors import SorterError
from sorter.grading.classifier import Classifier
from sorter.runtime.loaded_product import TaughtModel
from sorter.teaching.retaught import retaught

log = logging.getLogger(__name__)


class _Succession(BaseModel):
    replaces: str | None  # the SHA-256 of the model that the product's file named
    models: tuple[TaughtModel, ...]  # the last is in force


class _Successions(BaseModel):
    version: int = 1
    products: dict[str, _Succession] = {}


class TaughtModels:
    def __init__(self, data: Path) -> None:
        self.folder, self._path = data.resolve() / "taught-models", data / "taught-models.json"
        self._kept = _Successions()
        if self._path.exists():
            remedy = "Remove it. Each product then sorts with its file's model."
            self._kept = read_versioned(self._path.read_bytes(), _Successions, self._path, remedy)

    def of(self, in_file: Product) -> tuple[TaughtModel, ...]:
        """None of them holds once the product's file names another model."""
        succession = self._kept.products.get(in_file.name)
        if succession is None:
            return ()
        if succession.replaces != _digest(in_file):
            log.warning("%s has a new model, which replaces those that were taught on the screen.", in_file.name)
            return ()
        log.info("%s keeps the model that was taught on the screen.", in_file.name)
        return succession.models

    def applied(self, in_file: Product, taught: TaughtModel) -> Product:
        try:
            return with_model(in_file, self.folder / taught.file, taught.good)
        except SorterError as error:
            raise SorterError(f"{error} To sort with the product file's own model, remove {self._path}.") from None

    def copy_in(self, model: bytes) -> str:
        """So that tidying a teaching set cannot take it from the line. Gives its name in `folder`."""
        name = f"{hashlib.sha256(model).hexdigest()[:16]}.onnx"
        self.folder.mkdir(exist_ok=True)
        write_atomically(self.folder / name, model)
        return name

    def keep(self, in_file: Product, models: tuple[TaughtModel, ...]) -> None:
        before = self._kept.products.get(in_file.name)
        if models == (before.models if before else ()):
            return
        products = {name: each for name, each in self._kept.products.items() if name != in_file.name}
        if models:
            products[in_file.name] = _Succession(replaces=_digest(in_file), models=models)
        kept = _Successions(products=products)
        write_atomically(self._path, kept.model_dump_json().encode())
        self._kept = kept


def with_model(in_file: Product, model: Path, good: Sequence[str]) -> Product:
    """Raises if the file is no model, or the product cannot take it."""
    return retaught(in_file, model, Classifier(model, Grading(provider="cpu", threads=1)).card.classes, good)


def _digest(product: Product) -> str | None:
    return hashlib.sha256(Path(product.model).read_bytes()).hexdigest() if product.model else None
