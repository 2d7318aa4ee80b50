"""The operator's sensitivities, limits and thresholds, kept so that a restart does not quietly undo the tuning."""

import hashlib
import json
import logging
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel

from sorter.config.product import Product, Rgb
from sorter.config.stored import read_versioned, write_atomically
from sorter.config.tuning import TunedThresholds
from sorter.daemon.limits import limit_values
from sorter.runtime.loaded_product import LoadedProduct

log = logging.getLogger(__name__)

_Changes = dict[str, tuple[float | None, float]]  # by name: the file's value, and the operator's
_Values = Mapping[str, float | None]


class _KeptThresholds(BaseModel):
    basis: str  # the model, and the file's own thresholds
    values: TunedThresholds


class _Kept(BaseModel):
    """Each entry is by product."""

    version: int = 2  # 1 has the sensitivities alone
    products: dict[str, _Changes] = {}  # their sensitivities
    limits: dict[str, _Changes] = {}
    usual_rgb: dict[str, Rgb | None] = {}
    thresholds: dict[str, _KeptThresholds | None] = {}


class KeptTuning:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "sensitivities.json"
        self._kept = _Kept()
        if self._path.exists():
            remedy = "Remove it, and set the sensitivities and limits again."
            stored = read_versioned(self._path.read_bytes(), _Kept, self._path, remedy)
            self._kept = stored.model_copy(update={"version": self._kept.version})

    def sensitivities(self, typed: Product) -> dict[str, float]:
        return _holding(self._kept.products.get(typed.name, {}), sensitivities_of(typed), typed.name, "sensitivities")

    def limits(self, typed: Product) -> dict[str, float]:
        return _holding(self._kept.limits.get(typed.name, {}), limit_values(typed, typed), typed.name, "limits")

    def usual_rgb(self, typed: Product) -> Rgb | None:
        return typed.usual_rgb or self._kept.usual_rgb.get(typed.name)

    def thresholds(self, typed: Product, digest: str | None) -> TunedThresholds | None:
        kept = self._kept.thresholds.get(typed.name)
        if kept and kept.basis != _basis(typed, digest):
            log.warning("The model or thresholds of %s have changed, so the proposed ones no longer hold.", typed.name)
            return None
        return kept.values if kept else None

    def keep(self, loaded: LoadedProduct) -> None:
        typed, tuned = loaded.typed, loaded.grader.product
        thresholds = _KeptThresholds(basis=_basis(typed, loaded.grader.digest), values=tuned.tuned_thresholds)
        self._kept.thresholds[typed.name] = None if thresholds.values == typed.tuned_thresholds else thresholds
        self._kept.products[typed.name] = _changes(sensitivities_of(typed), sensitivities_of(tuned))
        self._kept.limits[typed.name] = _changes(limit_values(typed, typed), limit_values(typed, tuned))
        self._kept.usual_rgb[typed.name] = None if typed.usual_rgb else tuned.usual_rgb
        try:
            write_atomically(self._path, json.dumps(self._kept.model_dump()).encode())
        except OSError as error:
            log.warning("The operator's tuning will not survive a restart: %s", error)


def sensitivities_of(product: Product) -> dict[str, float]:
    return {rule.name: rule.sensitivity for rule in reversed(product.grades)}


def _basis(typed: Product, digest: str | None) -> str:
    in_file = typed.model_dump(include={"allowed_loss", "defect_threshold", "critical", *TunedThresholds.model_fields})
    return hashlib.sha256(json.dumps([digest, in_file]).encode()).hexdigest()[:16]


def _changes(in_file: _Values, now: _Values) -> _Changes:
    return {name: (was, value) for name, was in in_file.items() if (value := now[name]) is not None and value != was}


def _holding(kept: _Changes, in_file: _Values, product: str, what: str) -> dict[str, float]:
    """Those whose value in the file has not been edited since."""
    own = {name: value for name, (was, value) in kept.items() if (name, was) in in_file.items()}
    if own:
        log.info("%s keeps the operator's %s: %s", product, what, own)
    if dropped := {name: value for name, (_, value) in kept.items() if name not in own}:
        log.warning("%s has been edited, so the operator's %s no longer hold: %s", product, what, dropped)
    return own
