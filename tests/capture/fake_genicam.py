"""Aravis's fake camera, with pictures of our choosing. As a program, it is sorter with that camera over a belt."""

import ctypes
import os
import sys
from pathlib import Path

import gi
import numpy as np

from sorter.cli.app import main
from sorter.config.line import load_line
from sorter.simulation.feed.live import SimulatedBelt, SimulatedFeed

gi.require_version("Aravis", "0.8")
from gi.repository import Aravis  # noqa: E402

Aravis.disable_interface("GigEVision")
Aravis.disable_interface("USB3Vision")
Aravis.enable_interface("Fake")

SOURCE = "genicam:1"
# PyGObject hands Python only a copy of a buffer, so the pictures go in through the C interface.
_library = ctypes.CDLL("libaravis-0.8.so.0")
_library.arv_buffer_get_data.argtypes = [ctypes.c_void_p, ctypes.POINTER(ctypes.c_size_t)]
_library.arv_buffer_get_data.restype = ctypes.c_void_p
_new_camera, _pop_buffer = Aravis.Camera.new, Aravis.Stream.timeout_pop_buffer


def mosaic(picture, order):
    """What a sensor gives whose first two rows have the filters `order`, such as RGGB."""
    raw = np.empty(picture.shape[:2], np.uint8)
    for place, colour in enumerate(order):
        row, column = divmod(place, 2)
        raw[row::2, column::2] = picture[row::2, column::2, "BGR".index(colour)]
    return raw


class FakeSensor:
    """`draw(stamp_s)` gives each frame's bytes and `frame_ids` its number. `left_behind` is another program's doing."""

    def __init__(self, replace=setattr):
        self.draw, self.frame_ids, self.left_behind = None, None, {}
        replace(Aravis.Camera, "new", self._open)
        replace(Aravis.Stream, "timeout_pop_buffer", lambda *arguments: self._paint(_pop_buffer(*arguments)))

    def overflow(self, extra_px):
        """Frames that are wider than their buffers fail."""
        width_px = self.device().get_integer_feature_value("Width")
        self.device().set_integer_feature_value("Width", width_px + extra_px)

    def _open(self, device_id):
        camera = _new_camera(device_id)
        for name, value in self.left_behind.items():
            camera.set_string(name, value)
        self.device = camera.get_device().weak_ref()
        return camera

    def _paint(self, buffer):
        if buffer and self.frame_ids:
            buffer.set_frame_id(next(self.frame_ids))
        if buffer and self.draw:
            raw, size = self.draw(buffer.get_timestamp() / 1e9).tobytes(), ctypes.c_size_t()
            pixels = _library.arv_buffer_get_data(hash(buffer), size)  # a GObject's hash is its address
            ctypes.memmove(pixels, raw, min(len(raw), size.value))
        return buffer


class Belt:
    """A rendered feed, whose items come while the file $FEEDING exists."""

    def __init__(self, line):
        self._pictures = SimulatedFeed(SimulatedBelt(line, Path(), Path(os.environ["FEEDING"]).exists), 0)._exposed(0)
        self._frames_per_s, self._number = line.camera.frames_per_s, None

    def draw(self, stamp_s):
        """The belt runs on through any frames that a busy PC loses."""
        number = round(stamp_s * self._frames_per_s)
        for _ in range(1 if self._number is None else number - self._number):
            self._picture = next(self._pictures)
        self._number = number
        return mosaic(self._picture, "RGGB")


if __name__ == "__main__":
    FakeSensor().draw = Belt(load_line(sys.argv[sys.argv.index("--line") + 1])).draw
    main()
