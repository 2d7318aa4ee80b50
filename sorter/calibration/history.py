"""A calibration's revisions, and what changed between two of them."""

from typing import Any

from sorter.config.calibration import Calibration, CalibrationStore
from sorter.errors import SorterError


def list_revisions(store: CalibrationStore) -> list[dict[str, Any]]:
    listed = []
    for revision in store.revisions():
        try:
            calibration = store.read(revision)
        except SorterError:
            listed.append({"revision": revision, "saved_at": "", "change": "(cannot be read)"})
        else:
            listed.append(calibration.model_dump(mode="json", include={"revision", "saved_at", "change"}))
    return listed


def changes(before: Calibration, after: Calibration) -> dict[str, tuple[Any, Any]]:
    """None stands for what was not measured."""
    old, new = _flat(before), _flat(after)
    return {key: (old.get(key), new.get(key)) for key in sorted(old | new) if old.get(key) != new.get(key)}


def brief(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.5g}"
    return (
        "a table" if isinstance(value, list) and isinstance(value[0], list) else "none" if value is None else str(value)
    )


def _flat(calibration: Calibration) -> dict[str, Any]:
    flat: dict[str, Any] = {"background": calibration.background}
    for key, measured in calibration.values.items():
        if isinstance(measured.value, dict):
            flat |= {f"{key}.{name}": value for name, value in measured.value.items()}
        else:
            flat[key] = measured.value
    for product, results in calibration.products.items():
        flat[f"{product}.grams_per_mm2"] = results.grams_per_mm2.value if results.grams_per_mm2 else None
        for digest, trial in results.trials.items():
            flat[f"{product}.model-{digest[:8]}.passed"] = trial.passed
            flat[f"{product}.model-{digest[:8]}.defect_threshold"] = trial.defect_threshold
    return flat
