"""A V4L2 capture device, by ioctl and mmap. OpenCV would hide its modes, its sequence numbers and its error flag."""

import ctypes
import errno
import mmap
import os
import select
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, NamedTuple, TypeVar

from sorter.capture import videodev2 as api
from sorter.capture.modes import CameraMode
from sorter.capture.v4l2_pixels import BufferLayout

BUFFERS = 4
# Offered where a driver gives a range in place of a list.
_USUAL_SIZES = ((640, 480), (1280, 720), (1280, 1024), (1920, 1080))
_USUAL_RATES = (30, 60, 120)

Argument = TypeVar("Argument", bound=ctypes.Structure | ctypes.c_int32)


class FilledBuffer(NamedTuple):
    content: bytes
    stamp_s: float
    sequence: int  # of 32 bits
    flagged: bool  # as damaged


class V4l2Device:
    """Failures are OSError. It may be closed while another thread waits for a buffer."""

    def __init__(self, path: str) -> None:
        self._file = os.fdopen(os.open(path, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0)
        self._maps: list[mmap.mmap] = []
        self._lock = threading.Lock()
        self._ready = select.poll()
        self._ready.register(self._file, select.POLLIN)
        try:
            about = self._ioctl(api.VIDIOC_QUERYCAP, api.v4l2_capability())
        except OSError:
            self._file.close()
            raise
        abilities = about.device_caps if about.capabilities & api.CAP_DEVICE_CAPS else about.capabilities
        self.has_media_controller = bool(abilities & api.CAP_IO_MC)
        self._multiplanar = bool(abilities & api.CAP_VIDEO_CAPTURE_MPLANE)
        self._type = api.BUF_TYPE_VIDEO_CAPTURE_MPLANE if self._multiplanar else api.BUF_TYPE_VIDEO_CAPTURE

    def close(self) -> None:
        with self._lock:
            if self._maps:
                with suppress(OSError):  # it may be unplugged
                    self._ioctl(api.VIDIOC_STREAMOFF, ctypes.c_int32(self._type))
            while self._maps:
                self._maps.pop().close()
            self._file.close()

    def pixel_formats(self) -> list[str]:
        formats = self._listed(api.VIDIOC_ENUM_FMT, api.v4l2_fmtdesc, type=self._type)
        return [api.format_name(each.pixelformat) for each in formats]

    def modes(self, pixel_format: str) -> Iterator[CameraMode]:
        code = api.format_code(pixel_format)
        for width_px, height_px in self._sizes(code):
            rates = sorted(set(self._rates(code, width_px, height_px)), reverse=True)
            for rate in rates or (None,):
                yield CameraMode(width_px, height_px, pixel_format, rate)

    def set_format(self, pixel_format: str, width_px: int, height_px: int) -> BufferLayout:
        """Gives what the driver chose, which may be something else."""
        request = api.v4l2_format(type=self._type)
        picture = request.fmt.pix_mp if self._multiplanar else request.fmt.pix
        picture.pixelformat, picture.width, picture.height = api.format_code(pixel_format), width_px, height_px
        self._ioctl(api.VIDIOC_S_FMT, request)
        row_bytes = picture.plane_fmt[0].bytesperline if self._multiplanar else picture.bytesperline
        return BufferLayout(api.format_name(picture.pixelformat), picture.width, picture.height, row_bytes)

    def set_rate(self, frames_per_s: float) -> None:
        request = api.v4l2_streamparm(type=self._type)
        request.parm.capture.timeperframe = api.v4l2_fract(1000, round(1000 * frames_per_s))
        with _optional():
            self._ioctl(api.VIDIOC_S_PARM, request)

    def rate(self) -> float | None:
        with _optional():
            reply = self._ioctl(api.VIDIOC_G_PARM, api.v4l2_streamparm(type=self._type))
            return _per_second(reply.parm.capture.timeperframe) or None
        return None

    def set_control(self, control: int, value: int) -> None:
        """To the nearest value in its range. Only reading it back shows what the camera took."""
        with _optional():
            limits = self._ioctl(api.VIDIOC_QUERYCTRL, api.v4l2_queryctrl(id=control))
            self._ioctl(api.VIDIOC_S_CTRL, api.v4l2_control(control, min(max(value, limits.minimum), limits.maximum)))

    def control(self, control: int) -> int | None:
        with _optional():
            return int(self._ioctl(api.VIDIOC_G_CTRL, api.v4l2_control(control)).value)
        return None

    def start(self) -> None:
        request = api.v4l2_requestbuffers(count=BUFFERS, type=self._type, memory=api.MEMORY_MMAP)
        for index in range(self._ioctl(api.VIDIOC_REQBUFS, request).count):
            buffer, plane = self._buffer_ioctl(api.VIDIOC_QUERYBUF, index)
            place = mmap.mmap(self._file.fileno(), plane.length, access=mmap.ACCESS_READ, offset=plane.m.mem_offset)
            self._maps.append(place)
            self._buffer_ioctl(api.VIDIOC_QBUF, buffer.index)
        self._ioctl(api.VIDIOC_STREAMON, ctypes.c_int32(self._type))

    def next_buffer(self, timeout_s: float) -> FilledBuffer | None:
        """None if there is none yet. The content is a copy, so that the driver has its buffer back at once."""
        self._ready.poll(1000 * timeout_s)
        with self._lock:
            if self._file.closed:
                raise OSError(errno.EBADF, "it was closed")
            try:
                buffer, plane = self._buffer_ioctl(api.VIDIOC_DQBUF)
            except BlockingIOError:
                return None
            content = self._maps[buffer.index][plane.data_offset : plane.bytesused]
            self._buffer_ioctl(api.VIDIOC_QBUF, buffer.index)
        stamp_s = buffer.timestamp.tv_sec + buffer.timestamp.tv_usec / 1e6
        return FilledBuffer(content, stamp_s, buffer.sequence, bool(buffer.flags & api.BUF_FLAG_ERROR))

    def _buffer_ioctl(self, request: int, index: int = 0) -> tuple[api.v4l2_buffer, api.v4l2_plane]:
        """With the buffer's memory as one plane, whichever of the two interfaces the driver has."""
        buffer, plane = api.v4l2_buffer(index=index, type=self._type, memory=api.MEMORY_MMAP), api.v4l2_plane()
        if self._multiplanar:
            buffer.m.planes, buffer.length = ctypes.addressof(plane), 1
        self._ioctl(request, buffer)
        if not self._multiplanar:
            plane.bytesused, plane.length, plane.m.mem_offset = buffer.bytesused, buffer.length, buffer.m.offset
        return buffer, plane

    def _sizes(self, code: int) -> Iterator[tuple[int, int]]:
        for size in self._listed(api.VIDIOC_ENUM_FRAMESIZES, api.v4l2_frmsizeenum, pixel_format=code):
            if size.type == api.FRMSIZE_TYPE_DISCRETE:
                yield size.discrete.width, size.discrete.height
                continue
            span = size.stepwise
            widths = range(span.min_width, span.max_width + 1, span.step_width or 1)
            heights = range(span.min_height, span.max_height + 1, span.step_height or 1)
            usual = {(width, height) for width, height in _USUAL_SIZES if width in widths and height in heights}
            yield from sorted({*usual, (span.max_width, span.max_height)})

    def _rates(self, code: int, width_px: int, height_px: int) -> Iterator[float]:
        size = {"pixel_format": code, "width": width_px, "height": height_px}
        for interval in self._listed(api.VIDIOC_ENUM_FRAMEINTERVALS, api.v4l2_frmivalenum, **size):
            if interval.type == api.FRMIVAL_TYPE_DISCRETE:
                yield _per_second(interval.discrete)
                continue
            slowest, fastest = _per_second(interval.stepwise.max), _per_second(interval.stepwise.min)
            yield from (rate for rate in (*_USUAL_RATES, fastest) if slowest <= rate <= fastest)

    def _listed(self, request: int, entry: type[ctypes.Structure], **fields: int) -> Iterator[Any]:
        with _optional():  # a list ends with an error
            for index in count():
                yield self._ioctl(request, entry(index=index, **fields))

    def _ioctl(self, request: int, argument: Argument) -> Argument:
        import fcntl  # Windows has none, and replays recordings all the same

        while True:
            with suppress(InterruptedError):
                fcntl.ioctl(self._file, request, argument)
                return argument


@contextmanager
def _optional() -> Iterator[None]:
    """Drivers refuse what a camera lacks with all sorts of errors. Only the loss of the camera is passed on."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENODEV:
            raise


def _per_second(interval: api.v4l2_fract) -> float:
    return float(interval.denominator / interval.numerator) if interval.numerator else 0
