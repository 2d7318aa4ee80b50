"""The machine as it is: the line file with its calibration laid over it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import ValidationError

from sorter import shipped
from sorter.config.calibration import OPPOSITE, PICTURE_STEPS, Calibration, CalibrationStore, ModelTrial, ProductResults
from sorter.config.line import Line, OppositeLine, load_line
from sorter.config.product import Product
from sorter.errors import SorterError

if TYPE_CHECKING:
    from sorter.vision.belt.background import Background, Belts

_GEOMETRY = ("width_px", "height_px", "focus")
_LIGHT = ("exposure_ms", "gain", "white_balance")
# The camera's settings that each step's result holds for.
_MADE_UNDER = {
    "background": ("width_px", "height_px", *_LIGHT),
    "scale": _GEOMETRY,
    "colour": _LIGHT,
    "motion": ("width_px", "height_px", "lines_per_s"),
    "ejectors": (*_GEOMETRY, "frames_per_s", "lines_per_s", "pixel_format"),
    "opposite": (*_GEOMETRY, "frames_per_s", "lines_per_s", "pixel_format"),
}
_BUILT_ON = {"motion": ("scale",), "ejectors": ("scale",), "opposite": ("scale", "motion", "ejectors")}
# Typing the second overrules the first too.
_GOES_WITH = {
    "optics": "camera.mm_per_px",
    "camera.width_px": "camera.height_px",
    "camera.height_px": "camera.width_px",
}


class Misfit(NamedTuple):
    step: str  # the one to run again
    sentence: str  # with the fix


@dataclass(frozen=True)
class Machine:
    path: Path
    typed: Line
    line: Line  # the one to run
    calibration: Calibration
    overruled: tuple[str, ...] = ()  # a sentence for each measured value that was since edited by hand

    @property
    def identity(self) -> str:
        return self.calibration.machine

    @property
    def calibration_identity(self) -> str | None:
        return self.calibration.identity if self.calibration.revision else None

    @property
    def pictures_identity(self) -> str:
        """It changes with the machine, and with each calibration step that changes what a model is shown."""
        times = [record.at.timestamp() for step, record in self.calibration.steps.items() if step in PICTURE_STEPS]
        return hashlib.sha256(ascii((self.identity, sorted(times))).encode()).hexdigest()[:8]

    @cached_property
    def background(self) -> "Background | None":
        if self.calibration.background is None:
            return None
        from sorter.vision.belt.background import Background  # OpenCV is slow to load

        return Background.load(CalibrationStore(self.path).folder / self.calibration.background)

    @cached_property
    def sides(self) -> "tuple[Machine, ...]":
        """The machine as each of its cameras knows it."""
        if self.line.opposite_camera is None:
            return (self,)
        return self, Machine(self.path, self.typed.sides[1], self.line.sides[1], self.calibration.of_opposite)

    @property
    def stored_belts(self) -> "list[Belts | None]":
        """Of each camera."""
        from sorter.vision.belt.background import Belts  # OpenCV is slow to load

        return [Belts(side.background, side.background) if side.background else None for side in self.sides]

    def camera_settings(self, readings: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """What the line asks of the camera, corrected by what was read from the camera or seen in its frames."""
        settings = self.line.camera.model_dump(mode="json", exclude_none=True)
        settings |= {name: value for name, value in (readings or {}).items() if value is not None}
        if not self.line.sensor.view_rows(settings.get("height_px", 1)):
            settings.pop("height_px", None)  # rows a frame: the strip is the same
        return {name: settings[name] for names in _MADE_UNDER.values() for name in names if name in settings}

    def misfits(self, readings: Mapping[str, Any] | None = None) -> list[Misfit]:
        """The steps that were measured under other camera settings than these."""
        from sorter.capture.live import differences  # numpy is slow to load

        settings, steps, found = self.camera_settings(readings), list(self.calibration.steps), []
        is_opposite = isinstance(self.line, OppositeLine)
        for step, record in self.calibration.steps.items():
            own = _MADE_UNDER.get(step, ()) if is_opposite or step != "opposite" else ()
            made_under = {name: record.camera.get(name) for name in own}
            name = OPPOSITE + step if is_opposite and step != "opposite" else step
            command = f"`sorter calibrate {name}`"
            later = [each for each in steps[steps.index(step) :] if each in _BUILT_ON.get(step, ())]
            if changes := differences(made_under, settings):
                cause = f"The {name} calibration no longer fits the camera: {'; '.join(changes)}."
                found.append(Misfit(name, f"{cause} Change it back, or run {command}."))
            elif later and (step != "opposite" or self.line.opposite_camera):
                found.append(Misfit(name, f"The {later[0]} was measured again after the {step}. Run {command}."))
        return found

    def require_fit(self, readings: Mapping[str, Any]) -> None:
        if misfits := self.misfits(readings):
            raise SorterError(" ".join(misfit.sentence for misfit in misfits))

    def unmeasured_banks(self) -> list[str]:
        """Those whose timing the ejectors step has not found. Only trying the valves measures nothing."""
        record, values = self.calibration.steps.get("ejectors"), self.calibration.values
        names = [bank.name for bank in self.line.ejectors]
        return [name for name in names if not (record and record.good and f"ejectors.{name}.dwell_ms" in values)]

    def fit_product(self, product: Product) -> Product:
        """With the weight, blur and operating point that were found here, unless its file has since been changed."""
        results = self._results(product)
        found: dict[str, Any] = {"sides": len(self.sides)}
        if (weight := results.grams_per_mm2) and weight.typed == product.grams_per_mm2:
            found["grams_per_mm2"] = weight.value
        if results.usual_blur_mm and not product.usual_blur_mm:
            found["usual_blur_mm"] = results.usual_blur_mm
        if results.trials and product.model:
            trial = results.trials.get(hashlib.sha256(Path(product.model).read_bytes()).hexdigest())
            if trial and trial.passed is not False and trial.typed == operating_settings(product):
                found["defect_threshold"] = trial.defect_threshold
        return product.model_copy(update=found)

    def trial_of(self, product: Product, model_digest: str) -> ModelTrial | None:
        return self._results(product).trials.get(model_digest)

    def _results(self, product: Product) -> ProductResults:
        return self.calibration.products.get(product.name, ProductResults())


def load_machine(name_or_path: str | Path) -> Machine:
    path = shipped.find_file(name_or_path, shipped.LINES, ".yaml")
    return overlay(path, load_line(path), CalibrationStore(path).current())


def overlay(path: Path, typed: Line, calibration: Calibration) -> Machine:
    if not calibration.values:
        return Machine(path, typed, typed, calibration)
    measured = {key: each for key, each in calibration.values.items() if _holder(typed.model_dump(), key) is not None}
    edited = [key for key, each in measured.items() if value_at(typed, key) != each.typed]
    overruled = tuple(
        f"`{key}` was edited in {path.name} after calibration, so the typed value is used, not the measured one. "
        f"To measure it again, run `sorter calibrate {measured[key].step}`."
        for key in edited
    )
    gone = {
        key.partition(".")[2].rpartition(".")[0]
        for key in calibration.values.keys() - measured.keys()
        if key.startswith("ejectors.")
    }
    if unmeasured := [bank.name for bank in typed.ejectors if f"ejectors.{bank.name}.distance_mm" not in measured]:
        overruled += tuple(
            f"`{name}` was calibrated, but {path.name} no longer has it, and `{unmeasured[0]}` uses its typed figures. "
            "Change the name back, or run `sorter calibrate ejectors`."
            for name in sorted(gone)
        )
    kept = {key: each.value for key, each in measured.items() if not {key, _GOES_WITH.get(key)} & set(edited)}
    try:
        return Machine(path, typed, with_values(typed, kept), calibration, overruled)
    except ValidationError as error:
        raise SorterError(
            f"{path} no longer agrees with its calibration: {error.errors()[0]['msg'].removeprefix('Value error, ')} "
            "Undo the edit, or run `sorter calibrate rollback --to 0` and calibrate again."
        ) from None


def with_values(line: Line, values: Mapping[str, Any]) -> Line:
    """Keys are as in `camera.delay_ms` and `ejectors.reject.dwell_ms`."""
    fields = line.model_dump()  # not as JSON, which masks passwords
    for key, value in values.items():
        if (holder := _holder(fields, key)) is not None:
            holder[key.rpartition(".")[2]] = value
    return type(line).model_validate(fields)


def value_at(line: Line, key: str) -> Any:
    return (_holder(line.model_dump(mode="json"), key) or {}).get(key.rpartition(".")[2])


def operating_settings(product: Product) -> dict[str, float | None]:
    return {"allowed_loss": product.allowed_loss, "defect_threshold": product.defect_threshold}


def _holder(fields: dict[str, Any], key: str) -> dict[str, Any] | None:
    """The section that a key belongs in, or None for a bank or a camera that is gone."""
    section, _, bank_name = key.rpartition(".")[0].partition(".")
    if section == "ejectors":
        return next((bank for bank in fields[section] if bank["name"] == bank_name), None)
    holder: dict[str, Any] | None = fields
    for name in key.split(".")[:-1]:
        holder = holder.get(name) if holder else None
    return holder
