"""The line file's camera settings as GenICam features: setting them, and reading them back."""

from typing import Any

from sorter.capture.genicam_device import Device
from sorter.config.camera import Camera
from sorter.errors import SorterError

_AUTOMATICS = ("ExposureAuto", "GainAuto", "BalanceWhiteAuto")
# The standard's name and then older cameras', with the camera's units in one of ours.
_FEATURES = {
    "pixel_format": (("PixelFormat",), 1),
    "width_px": (("Width",), 1),
    "height_px": (("Height",), 1),
    "exposure_ms": (("ExposureTime", "ExposureTimeAbs"), 1000),
    "gain": (("Gain", "GainRaw"), 1),
    "frames_per_s": (("AcquisitionFrameRate", "AcquisitionFrameRateAbs"), 1),
    "lines_per_s": (("AcquisitionLineRate", "AcquisitionLineRateAbs"), 1),
}
_RATIO = ("BalanceRatio", "BalanceRatioAbs")
_COLOURS = ("Red", "Green", "Blue")
_TRUTH = {"true": True, "1": True, "on": True, "false": False, "0": False, "off": False}


class Features:
    def __init__(self, device: Device, camera: Camera) -> None:
        self._device, self._camera = device, camera
        self._rows_are_triggered = False

    def configure(self) -> None:
        camera = self._camera
        for name, text in camera.features.items():
            self._set_typed(name, text)
        for name in _AUTOMATICS:
            self._set((name,), "Off")
        wanted = camera.model_dump(include=set(_FEATURES), exclude_none=True)
        if camera.frames_per_s:
            self._set(("AcquisitionFrameRateAuto",), "Off")
            self._set(("AcquisitionFrameRateEnable", "AcquisitionFrameRateEnabled"), True)
        if camera.lines_per_s:
            wanted.setdefault("height_px", camera.sensor.slice_rows)
            self._rows_are_triggered = self._select("TriggerSelector", "LineStart") and self._is_on("TriggerMode")
        if self._rows_are_triggered:
            del wanted["lines_per_s"]  # as a limit, it would skip rows whenever the belt ran a little fast
        for key, (names, units) in _FEATURES.items():
            if key in wanted:
                self._set(names, wanted[key] * units)
        if isinstance(camera.white_balance, tuple):
            for colour, ratio in zip(_COLOURS, camera.white_balance, strict=True):
                if self._select("BalanceRatioSelector", colour):
                    self._set(_RATIO, ratio)

    def read_back(self) -> dict[str, Any]:
        if automatic := [name for name in _AUTOMATICS if self._is_on(name)]:
            raise SorterError(f"The camera keeps {automatic[0]} on. Switch it off in the maker's viewer.")
        settings: dict[str, Any] = {}
        for key, (names, units) in _FEATURES.items():
            if (value := self._value(names)) is not None:
                settings[key] = value / units if units > 1 else value
        if self._camera.lines_per_s:
            settings.pop("frames_per_s", None)
            if self._rows_are_triggered or "lines_per_s" not in settings:
                settings["lines_per_s"] = self._camera.lines_per_s  # the daemon measures it
        if self._value(_RATIO) is not None:
            settings["white_balance"] = [self._ratio(colour) for colour in _COLOURS]
        return settings

    def _ratio(self, colour: str) -> Any:
        """Some cameras give red and blue only, as multiples of green."""
        return self._value(_RATIO) if self._select("BalanceRatioSelector", colour) else 1.0

    def _is_on(self, name: str) -> bool:
        return self._device.read(name) not in ("Off", None)

    def _select(self, selector: str, choice: str) -> bool:
        is_offered = self._device.read(selector) is not None and choice in self._device.choices(selector)
        if is_offered:
            self._set((selector,), choice)
        return is_offered

    def _name(self, names: tuple[str, ...]) -> str | None:
        return next((name for name in names if self._device.read(name) is not None), None)

    def _value(self, names: tuple[str, ...]) -> Any:
        name = self._name(names)
        return name and self._device.read(name)

    def _set(self, names: tuple[str, ...], value: Any) -> None:
        """A number becomes the nearest that the camera has. The read-back reports that, and what cannot be written."""
        name = self._name(names)
        if name is None or not self._device.is_writable(name):
            return
        kind: type = type(self._device.read(name))
        if kind in (int, float):
            low, high, step = self._device.limits(name)
            value = min(max(value, low), high)
            if kind is int:
                value = round(value) - (round(value) - low) % max(step, 1)
        self._device.write(name, kind(value))

    def _set_typed(self, name: str, text: str) -> None:
        present = self._device.read(name)
        if present is None:
            raise SorterError(f"The camera has no feature `{name}`. Check its spelling and its capitals.")
        if not self._device.is_writable(name):
            raise SorterError(f"The camera's `{name}` cannot be set. Remove it, or first set what locks it.")
        if not isinstance(present, bool):
            self._device.write(name, text)
        elif text.lower() in _TRUTH:
            self._device.write(name, _TRUTH[text.lower()])
        else:
            raise SorterError(f"The camera's `{name}` is true or false, not {text!r}. Write one of those.")
