"""A USB camera behind V4L2's ioctls, with the real part's vices. Its node is a plain file, which the driver maps."""

import ctypes
import errno
import fcntl
import math
import mmap
import os
import tempfile
import time
from collections import deque
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from sorter.capture import usb
from sorter.capture import videodev2 as api

# By format and size. As on USB 2, only JPEG is quick.
MODES = {
    "YUYV": {(640, 480): (30, 15), (320, 240): (120, 30), (1280, 720): (9,)},
    "MJPG": {(640, 480): (30,), (320, 240): (120, 30), (800, 600): (60, 30), (1920, 1080): (60, 30)},
    "H264": {(1280, 720): (60,)},
}
STAMP_GRID_S = 0.004
_AUTOMATIC_EXPOSURE = 3
_ROW_PADDING = 32
_BUFFER_BYTES = 1024 * mmap.PAGESIZE
_REQUESTS = {number: name.removeprefix("VIDIOC_").lower() for name, number in vars(api).items() if "VIDIOC_" in name}


def refusal(code):
    return OSError(code, os.strerror(code))


class FakeV4l2:
    """It takes the nearest mode without a word, resets its controls when streaming starts, and loses the frames for
    which no buffer is queued. `damage` takes a frame's number and gives None, "flagged", "short" or "lost"."""

    def __init__(self, source, modes=MODES, shortest_exposure_ms=5, multiplanar=False):
        self.source, self.modes, self.multiplanar = source, modes, multiplanar
        self.scene = np.full((48, 64, 3), 0.9)  # the share of full scale that 5 ms gathers
        self.damage = lambda number: None
        self.sequence_of = lambda number: number
        self.abilities = api.CAP_VIDEO_CAPTURE_MPLANE if multiplanar else api.CAP_VIDEO_CAPTURE
        self.failing = {}  # an errno for a request's name, or for "all"
        self.light_kelvin = 4600
        self.limits = {
            api.CID_EXPOSURE_AUTO: (0, 3),
            api.CID_EXPOSURE_ABSOLUTE: (round(10 * shortest_exposure_ms), 10_000),
            api.CID_AUTO_WHITE_BALANCE: (0, 1),
            api.CID_WHITE_BALANCE_TEMPERATURE: (3200, 6000),
            api.CID_GAIN: (0, 100),
        }
        self.power_up_controls = dict(zip(self.limits, (_AUTOMATIC_EXPOSURE, 156, 1, 4000, 0), strict=True))
        self.controls = dict(self.power_up_controls)
        self.streaming = False
        self.delivered = []  # each buffer's frame number, stamp and damage, since streaming started
        self._type = api.BUF_TYPE_VIDEO_CAPTURE_MPLANE if multiplanar else api.BUF_TYPE_VIDEO_CAPTURE
        self._queued, self._filled, self._cache = deque(), deque(), (None, None, b"")

    def ioctl(self, request, argument):
        name = _REQUESTS[request]
        assert ctypes.sizeof(argument) == request >> 16 & 0x3FFF
        if code := self.failing.get(name, self.failing.get("all")):
            self.streaming &= code != errno.ENODEV
            raise refusal(code)
        if name in ("enum_fmt", "s_fmt", "reqbufs", "querybuf", "qbuf", "dqbuf") and argument.type != self._type:
            raise refusal(errno.EINVAL)
        if self.streaming and name in ("s_fmt", "s_parm", "reqbufs"):
            raise refusal(errno.EBUSY)
        if self.streaming:
            self._catch_up()
        try:
            getattr(self, f"_{name}")(argument)
        except LookupError:
            raise refusal(errno.EINVAL) from None

    def _querycap(self, about):
        about.capabilities, about.device_caps = self.abilities | api.CAP_DEVICE_CAPS, self.abilities

    def _enum_fmt(self, entry):
        entry.pixelformat = api.format_code(list(self.modes)[entry.index])

    def _enum_framesizes(self, entry):
        entry.type = api.FRMSIZE_TYPE_DISCRETE
        entry.discrete.width, entry.discrete.height = list(self.modes[api.format_name(entry.pixel_format)])[entry.index]

    def _enum_frameintervals(self, entry):
        rates = self.modes[api.format_name(entry.pixel_format)][entry.width, entry.height]
        entry.type, entry.discrete = api.FRMIVAL_TYPE_DISCRETE, api.v4l2_fract(1, rates[entry.index])

    def _s_fmt(self, request):
        picture = request.fmt.pix_mp if self.multiplanar else request.fmt.pix
        name = api.format_name(picture.pixelformat)
        self.format = name if name in self.modes else next(iter(self.modes))
        self.size = min(self.modes[self.format], key=lambda size: math.dist(size, (picture.width, picture.height)))
        self.rate = self.modes[self.format][self.size][-1]
        picture.pixelformat, (picture.width, picture.height) = api.format_code(self.format), self.size
        plane = picture.plane_fmt[0] if self.multiplanar else picture
        plane.bytesperline = 2 * self.size[0] + _ROW_PADDING if self.format == "YUYV" else 0

    def _s_parm(self, request):
        period = request.parm.capture.timeperframe
        wanted = period.denominator / period.numerator
        self.rate = min(self.modes[self.format][self.size], key=lambda rate: abs(rate - wanted))

    def _g_parm(self, reply):
        reply.parm.capture.timeperframe = api.v4l2_fract(1, self.rate)

    def _queryctrl(self, reply):
        reply.minimum, reply.maximum = self.limits[reply.id]

    def _g_ctrl(self, control):
        control.value = self.controls[control.id]

    def _s_ctrl(self, control):
        low, high = self.limits[control.id]
        if not low <= control.value <= high:
            raise refusal(errno.ERANGE)
        if control.id == api.CID_EXPOSURE_ABSOLUTE and self.controls[api.CID_EXPOSURE_AUTO] != api.EXPOSURE_MANUAL:
            raise refusal(errno.EACCES)
        self.controls[control.id] = control.value

    def _reqbufs(self, request):
        os.truncate(self.source, request.count * _BUFFER_BYTES)
        self._queued.clear()
        self._filled.clear()

    def _querybuf(self, buffer):
        plane = self._plane(buffer)
        plane.length = _BUFFER_BYTES
        setattr(plane.m, "mem_offset" if self.multiplanar else "offset", buffer.index * _BUFFER_BYTES)

    def _qbuf(self, buffer):
        self._queued.append(buffer.index)

    def _streamon(self, _):
        self.controls, self.delivered = dict(self.power_up_controls), []
        self.streaming, self._started_s, self._number = True, time.monotonic(), 0

    def _streamoff(self, _):
        self.streaming = False

    def _dqbuf(self, buffer):
        if not self._filled:
            time.sleep(0.001)  # a plain file always polls as ready
            raise refusal(errno.EAGAIN)
        buffer.index, number, controls = self._filled.popleft()
        content, damage = self._picture(controls), self.damage(number)
        if damage == "flagged":
            content, buffer.flags = self._picture(controls, 0), api.BUF_FLAG_ERROR
        elif damage == "short":  # older kernels leave the flag off
            content = content[: len(content) // 2]
        with Path(self.source).open("r+b") as memory:
            memory.seek(buffer.index * _BUFFER_BYTES)
            memory.write(content)
        self._plane(buffer).bytesused, buffer.sequence = len(content), self.sequence_of(number)
        stamp_s = math.ceil((self._started_s + number / self.rate) / STAMP_GRID_S) * STAMP_GRID_S
        buffer.timestamp = api.timeval(*divmod(round(stamp_s * 1e6), 1_000_000))
        self.delivered.append((number, stamp_s, damage))

    def _plane(self, buffer):
        return api.v4l2_plane.from_address(buffer.m.planes) if self.multiplanar else buffer

    def _catch_up(self):
        while self._started_s + (self._number + 1) / self.rate <= time.monotonic():
            if self._queued and self.damage(self._number) != "lost":
                self._filled.append((self._queued.popleft(), self._number, dict(self.controls)))
            self._number += 1

    def _picture(self, controls, light=1):
        key = self.format, self.size, controls, self.light_kelvin, light
        if self._cache[0] is not self.scene or self._cache[1] != key:
            warmth = (controls[api.CID_WHITE_BALANCE_TEMPERATURE] / self.light_kelvin) ** 0.5
            gains = np.array([1 / warmth, 1, warmth]) * controls[api.CID_EXPOSURE_ABSOLUTE] / 50 * light
            image = (255 * self.scene * gains).clip(0, 255).round().astype(np.uint8)
            image = cv2.resize(image, self.size, interpolation=cv2.INTER_NEAREST)
            self._cache = self.scene, key, encode(image, self.format)
        return self._cache[2]


def encode(image, pixel_format):
    if pixel_format == "MJPG":
        return cv2.imencode(".jpg", image)[1].tobytes()
    rows = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_YUYV).reshape(len(image), -1)
    return np.pad(rows, ((0, 0), (0, _ROW_PADDING))).tobytes()


@contextmanager
def plugged_in(**build):
    """A line file takes a path for a camera only under /dev, and /dev/shm is the part of it that anyone may write."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        node, name = Path(folder, "video0"), Path(folder, "by-id", "usb-Acme_Eye_42-video-index0")
        node.touch()
        name.parent.mkdir()
        name.symlink_to(node)
        camera, kernel_ioctl = FakeV4l2(str(name), **build), fcntl.ioctl

        def ioctl(file, request, *arguments):
            if request in _REQUESTS and os.path.samestat(os.fstat(file.fileno()), node.stat()):
                return camera.ioctl(request, *arguments)
            return kernel_ioctl(file, request, *arguments)

        with patch.object(usb, "NAMES", Path(folder)), patch.object(fcntl, "ioctl", ioctl):
            yield camera
