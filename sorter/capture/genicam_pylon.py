"""Basler's cameras, through Basler's own library. It also reaches those on a frame grabber, which Aravis does not."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from pypylon import genicam, pylon

from sorter.capture.genicam_device import Damage, DeviceError, FeatureLimits, FoundDevice, Grab, Transport

_DEVICE_CLASSES = {"gige": "BaslerGigE", "usb": "BaslerUsb", "emulated": "BaslerCamEmu"}


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except genicam.GenericException as error:
        detail = str(error).rpartition(" : ")[0].strip()  # what follows is the library's source line
        raise DeviceError(detail or str(error)) from None


@_translated_errors()
def find_devices(transports: list[Transport] | None) -> list[FoundDevice]:
    factory = pylon.TlFactory.GetInstance()
    if transports is None:
        found = factory.EnumerateDevices()
    else:
        layers = [factory.CreateTl(_DEVICE_CLASSES[transport]) for transport in transports]
        found = [each for layer in layers if layer is not None for each in layer.EnumerateDevices()]
    return [FoundDevice(each.GetSerialNumber(), each.GetModelName(), partial(PylonDevice, each)) for each in found]


class PylonDevice:
    @_translated_errors()
    def __init__(self, found: Any) -> None:
        self._converter = pylon.ImageFormatConverter()
        self._converter.OutputPixelFormat = pylon.PixelType_BGR8packed
        self._camera = pylon.InstantCamera(pylon.TlFactory.GetInstance().CreateDevice(found))
        self._camera.Open()
        self._ticks_per_s = self.read("GevTimestampTickFrequency") or 1e9

    @_translated_errors()
    def read(self, name: str) -> Any:
        node = self._node(name)
        return node.GetValue() if node.IsReadable() and hasattr(node, "GetValue") else None

    @_translated_errors()
    def is_writable(self, name: str) -> bool:
        return bool(self._node(name).IsWritable())

    @_translated_errors()
    def limits(self, name: str) -> FeatureLimits:
        node = self._node(name)
        return FeatureLimits(
            node.GetMin(), node.GetMax(), node.GetInc() if isinstance(node, pylon.IntegerParameter) else 1
        )

    @_translated_errors()
    def choices(self, name: str) -> list[str]:
        return list(self._node(name).GetSettableValues())

    @_translated_errors()
    def write(self, name: str, value: Any) -> None:
        if isinstance(value, str):
            self._node(name).FromString(value)
        else:
            self._node(name).SetValue(value)

    @_translated_errors()
    def start(self) -> None:
        self._camera.StartGrabbing(pylon.GrabStrategy_OneByOne)

    @_translated_errors()
    def grab(self, timeout_s: float) -> Grab | Damage | None:
        with self._camera.RetrieveResult(round(timeout_s * 1000), pylon.TimeoutHandling_Return) as result:
            arrived_s = time.monotonic()
            if not result.IsValid():
                return None
            if not result.GrabSucceeded():
                return Damage(result.GetErrorDescription())
            image = self._converter.Convert(result).GetArray()
            return Grab(image, result.BlockID, result.TimeStamp / self._ticks_per_s, arrived_s)

    def close(self) -> None:
        self._camera.DestroyDevice()

    def _node(self, name: str) -> Any:
        return self._camera.GetNodeMap().GetNode(name)
