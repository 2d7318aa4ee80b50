"""Industrial area and line-scan cameras, through pypylon."""

import time
from collections.abc import Iterator
from typing import Any

from pypylon import genicam, pylon

from sorter.capture.frame import Frame
from sorter.capture.live import FoundCamera, StampClock, require_settings
from sorter.capture.slices import SLICE_S
from sorter.config.camera import Camera
from sorter.errors import SorterError

_TIMEOUT_MS = 3000
_AUTOMATICS = ("ExposureAuto", "GainAuto", "BalanceWhiteAuto")
# The standard's name and then older cameras', with the camera's units in one of ours.
_FEATURES = {
    "pixel_format": (("PixelFormat",), None),
    "width_px": (("Width",), 1),
    "height_px": (("Height",), 1),
    "exposure_ms": (("ExposureTime", "ExposureTimeAbs"), 1000),
    "gain": (("Gain", "GainRaw"), 1),
    "frames_per_s": (("AcquisitionFrameRate", "AcquisitionFrameRateAbs"), 1),
    "lines_per_s": (("AcquisitionLineRate", "AcquisitionLineRateAbs"), 1),
}
_RATIO = ("BalanceRatio", "BalanceRatioAbs")
_COLOURS = ("Red", "Green", "Blue")
_EMULATED = "0815-"  # how the serial numbers of pylon's emulated cameras begin


def list_genicam_cameras(serial: str = "") -> list[FoundCamera]:
    return [FoundCamera(f"genicam:{each.GetSerialNumber()}", each.GetModelName()) for each in _devices(serial)]


def _devices(serial: str) -> list[Any]:
    wanted = pylon.DeviceInfo()
    if serial:
        wanted.SetSerialNumber(serial)
    if serial.startswith(_EMULATED):
        wanted.SetDeviceClass("BaslerCamEmu")  # which spares the network a search
    return list(pylon.TlFactory.GetInstance().EnumerateDevices([wanted] if serial else []))


class GenicamCamera:
    real = True
    damaged_frames = 0

    def __init__(self, camera: Camera) -> None:
        self._camera, self._device = camera, pylon.InstantCamera()
        self._converter = pylon.ImageFormatConverter()
        self._converter.OutputPixelFormat = pylon.PixelType_BGR8packed
        try:
            self._open()
        except genicam.GenericException as error:
            self.close()
            raise self._failure("cannot be set up", error, "Check its settings and who else has it.") from None
        except SorterError:
            self.close()
            raise

    def __iter__(self) -> Iterator[Frame]:
        clock, lines_per_s, sequence = StampClock(), self._camera.lines_per_s, -1
        block = None
        try:
            ticks_per_s = self._value(("GevTimestampTickFrequency",)) or 1e9
            while True:
                with self._device.RetrieveResult(_TIMEOUT_MS) as result:
                    arrived_s = time.monotonic()
                    if not result.GrabSucceeded():
                        continue
                    # The camera's own count shows what was lost on the way. It wraps, and some leave it at 0.
                    sequence += 1 if block is None else max(result.BlockID - block, 1)
                    block, stamp_s = result.BlockID, result.TimeStamp / ticks_per_s
                    image = self._converter.Convert(result).GetArray()
                scan_s = (len(image) - 1) / lines_per_s if lines_per_s else 0
                yield Frame(image, clock.place(stamp_s, arrived_s - scan_s), sequence)
        except genicam.GenericException as error:
            raise self._failure("gives no pictures", error, "Check its cable, its power and its trigger.") from None

    def close(self) -> None:
        self._device.DestroyDevice()

    def _open(self) -> None:
        found = _devices(self._camera.address)
        if len(found) != 1:
            raise SorterError(
                f"{len(found) or 'No'} cameras answer to `{self._camera.source}`. Check the cable, and copy one "
                "camera's source from `sorter cameras`."
            )
        self._device.Attach(pylon.TlFactory.GetInstance().CreateDevice(found[0]))
        self._device.Open()
        self._configure()
        self._device.StartGrabbing(pylon.GrabStrategy_OneByOne)
        self._device.RetrieveResult(_TIMEOUT_MS).Release()
        if automatic := [name for name in _AUTOMATICS if self._value((name,)) not in ("Off", None)]:
            raise SorterError(f"The camera keeps {automatic[0]} on. Switch it off in the maker's viewer.")
        self.settings = {"identity": f"genicam:{found[0].GetSerialNumber()}"} | self._read_back()
        require_settings(self._camera, self.settings)

    def _configure(self) -> None:
        camera = self._camera
        for name, text in camera.features.items():
            if (node := self._node((name,))) is None:
                raise SorterError(f"The camera has no feature `{name}`. Check its spelling and its capitals.")
            node.FromString(text)
        for name in _AUTOMATICS:
            self._set((name,), "Off")
        if camera.frames_per_s:
            self._set(("AcquisitionFrameRateEnable",), True)
        if camera.lines_per_s and not camera.height_px and (rows := self._node(("Height",))) is not None:
            rows.SetValue(max(int(SLICE_S * camera.lines_per_s), 1), pylon.IntegerValueCorrection_Down)
        for key, (names, units) in _FEATURES.items():
            if (value := getattr(camera, key)) is not None:
                self._set(names, value * units if units else value)
        if isinstance(camera.white_balance, tuple):
            for colour, ratio in zip(_COLOURS, camera.white_balance, strict=True):
                self._set(("BalanceRatioSelector",), colour)
                self._set(_RATIO, ratio)

    def _read_back(self) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        for key, (names, units) in _FEATURES.items():
            if (value := self._value(names)) is not None:
                settings[key] = value / units if units and units > 1 else value
        if self._camera.lines_per_s:
            settings.pop("frames_per_s", None)
            settings.setdefault("lines_per_s", self._camera.lines_per_s)  # triggered from outside; it is measured
        if self._node(_RATIO) is not None:
            settings["white_balance"] = [self._ratio(colour) for colour in _COLOURS]
        return settings

    def _ratio(self, colour: str) -> Any:
        self._set(("BalanceRatioSelector",), colour)
        return self._value(_RATIO)

    def _node(self, names: tuple[str, ...]) -> Any:
        nodes = map(self._device.GetNodeMap().GetNode, names)
        return next((node for node in nodes if node.IsReadable()), None)

    def _value(self, names: tuple[str, ...]) -> Any:
        node = self._node(names)
        return None if node is None else node.GetValue()

    def _set(self, names: tuple[str, ...], value: Any) -> None:
        """What cannot be written is left to the read-back to report."""
        node = self._node(names)
        if node is not None and node.IsWritable():
            node.SetValue(type(node.GetValue())(value))

    def _failure(self, what: str, error: Exception, fix: str) -> SorterError:
        detail = str(error).rpartition(" : ")[0].strip() or error  # what follows is the library's source line
        return SorterError(f"The camera `{self._camera.source}` {what} ({detail}). {fix}")
