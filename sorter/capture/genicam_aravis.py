"""Any maker's GigE Vision or USB3 Vision camera, through Aravis."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import cv2
import gi
import numpy as np

from sorter.capture.genicam_device import Damage, DeviceError, FeatureLimits, FoundDevice, Grab, Transport
from sorter.items import Pixels

try:
    gi.require_version("Aravis", "0.8")
except ValueError as error:
    raise ImportError(str(error)) from None
from gi.repository import Aravis, GLib

_INTERFACES = {"gige": "GigEVision", "usb": "USB3Vision", "emulated": "Fake"}
_BUFFERS = 20
# Each pixel format's bytes a pixel, and the way to blue, green and red.
_FORMATS = {
    Aravis.PIXEL_FORMAT_MONO_8: (1, cv2.COLOR_GRAY2BGR),
    Aravis.PIXEL_FORMAT_BAYER_RG_8: (1, cv2.COLOR_BayerRGGB2BGR),
    Aravis.PIXEL_FORMAT_BAYER_GR_8: (1, cv2.COLOR_BayerGRBG2BGR),
    Aravis.PIXEL_FORMAT_BAYER_GB_8: (1, cv2.COLOR_BayerGBRG2BGR),
    Aravis.PIXEL_FORMAT_BAYER_BG_8: (1, cv2.COLOR_BayerBGGR2BGR),
    Aravis.PIXEL_FORMAT_RGB_8_PACKED: (3, cv2.COLOR_RGB2BGR),
    Aravis.PIXEL_FORMAT_BGR_8_PACKED: (3, None),
}


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except GLib.Error as error:
        raise DeviceError(error.message) from None


def find_devices(transports: list[Transport] | None) -> list[FoundDevice]:
    if transports is not None:
        for transport, interface in _INTERFACES.items():
            switch = Aravis.enable_interface if transport in transports else Aravis.disable_interface
            switch(interface)
    Aravis.update_device_list()
    found = []
    for index in range(Aravis.get_n_devices()):
        device_id = Aravis.get_device_id(index)
        serial = Aravis.get_device_serial_nbr(index) or device_id  # GigE Vision makes the serial number optional
        name = f"{Aravis.get_device_vendor(index)} {Aravis.get_device_model(index)}"
        found.append(FoundDevice(serial, name, partial(AravisDevice, device_id)))
    return found


class AravisDevice:
    """Aravis lets go of a camera with its last reference, so none is kept in a local that a traceback could hold."""

    @_translated_errors()
    def __init__(self, device_id: str) -> None:
        self._stream: Any = None
        self._camera: Any = Aravis.Camera.new(device_id)
        # A camera keeps what the last program left. Not every camera has these features.
        with suppress(GLib.Error):
            self._camera.clear_triggers()
        with suppress(GLib.Error):
            self._camera.set_acquisition_mode(Aravis.AcquisitionMode.CONTINUOUS)

    @_translated_errors()
    def read(self, name: str) -> Any:
        if self._access(name) not in (Aravis.GcAccessMode.RO, Aravis.GcAccessMode.RW):
            return None
        node = self._node(name)
        if isinstance(node, Aravis.GcEnumeration):  # it is a GcInteger too
            return node.get_string_value()
        is_value = isinstance(node, Aravis.GcInteger | Aravis.GcFloat | Aravis.GcBoolean | Aravis.GcString)
        return node.get_value() if is_value else None

    @_translated_errors()
    def is_writable(self, name: str) -> bool:
        return self._access(name) == Aravis.GcAccessMode.RW and not self._node(name).is_locked()

    @_translated_errors()
    def limits(self, name: str) -> FeatureLimits:
        node = self._node(name)
        return FeatureLimits(
            node.get_min(), node.get_max(), node.get_inc() if isinstance(node, Aravis.GcInteger) else 1
        )

    @_translated_errors()
    def choices(self, name: str) -> list[str]:
        return list(self._camera.dup_available_enumerations_as_strings(name))

    @_translated_errors()
    def write(self, name: str, value: Any) -> None:
        if not isinstance(value, str):
            self._node(name).set_value(value)
            return
        # Unless told to check, Aravis writes a number that is out of range.
        self._camera.set_range_check_policy(Aravis.RangeCheckPolicy.ENABLE)
        self._node(name).set_value_from_string(value)
        self._camera.set_range_check_policy(Aravis.RangeCheckPolicy.DISABLE)

    @_translated_errors()
    def start(self) -> None:
        if self._camera.get_pixel_format() not in _FORMATS:
            codes = self._camera.dup_available_pixel_formats()
            names = self._camera.dup_available_pixel_formats_as_strings()
            usable = ", ".join(name for code, name in zip(codes, names, strict=True) if code in _FORMATS)
            raise DeviceError(f"sorter cannot read {self.read('PixelFormat')}; set `pixel_format` to one of: {usable}")
        if self._camera.is_uv_device():
            self._camera.uv_set_usb_mode(Aravis.UvUsbMode.ASYNC)  # older versions default to the mode that drops frames
        self._stream = self._camera.create_stream(None, None)
        if self._camera.is_gv_device():
            self._stream.props.socket_buffer = Aravis.GvStreamSocketBuffer.AUTO  # room for a whole frame
        payload_bytes = self._camera.get_payload()
        for _ in range(_BUFFERS):
            self._stream.push_buffer(Aravis.Buffer.new_allocate(payload_bytes))
        self._camera.start_acquisition()

    def grab(self, timeout_s: float) -> Grab | Damage | None:
        buffer = self._stream.timeout_pop_buffer(round(timeout_s * 1e6))
        arrived_s = time.monotonic()
        if buffer is None:
            return None
        try:
            if (status := buffer.get_status()) != Aravis.BufferStatus.SUCCESS:
                return Damage(status.value_nick.replace("-", " "))
            if (image := _image_of(buffer)) is None:
                return Damage("cut short")
            return Grab(image, buffer.get_frame_id(), buffer.get_timestamp() / 1e9, arrived_s)
        finally:
            self._stream.push_buffer(buffer)

    def close(self) -> None:
        if self._stream is not None:
            with suppress(GLib.Error):  # it may be unplugged
                self._camera.stop_acquisition()
        self._stream = None
        self._camera = None

    def _node(self, name: str) -> Any:
        return self._camera.get_device().get_feature(name)

    def _access(self, name: str) -> Any:
        node = self._node(name)
        is_offered = isinstance(node, Aravis.GcFeatureNode) and node.is_implemented() and node.is_available()
        return node.get_actual_access_mode() if is_offered else None


def _image_of(buffer: Any) -> Pixels | None:
    """None if it holds too few bytes."""
    channels, conversion = _FORMATS[buffer.get_image_pixel_format()]
    rows, columns = buffer.get_image_height(), buffer.get_image_width()
    row_bytes = columns * channels + buffer.get_image_padding().x_padding
    data = np.frombuffer(buffer.get_data(), np.uint8)  # a copy of what was received, with the image first
    if not 0 < rows * row_bytes <= len(data):
        return None
    padded = data[: rows * row_bytes].reshape(rows, row_bytes)
    image = padded[:, : columns * channels].reshape(rows, columns, channels)
    return image.copy() if conversion is None else np.asarray(cv2.cvtColor(image, conversion), np.uint8)
