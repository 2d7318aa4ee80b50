"""A V4L2 buffer's bytes into a picture."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np

from sorter.items import Pixels


class BufferLayout(NamedTuple):
    pixel_format: str
    width_px: int
    height_px: int
    row_bytes: int  # with any padding; some drivers leave it at 0


def decode_buffer(content: bytes, layout: BufferLayout) -> Pixels | None:
    """None if it is not a whole picture, which not every driver flags."""
    try:
        image = DECODERS[layout.pixel_format](np.frombuffer(content, np.uint8), layout)
    except _CutShort:
        return None
    whole = image is not None and image.shape[:2] == (layout.height_px, layout.width_px)
    return np.asarray(image, np.uint8) if whole else None


class _CutShort(Exception):
    pass


def _rows(content: Pixels, rows: int, used_bytes: int, row_bytes: int) -> tuple[Pixels, Pixels]:
    """One plane without its padding, and the bytes that follow it."""
    row_bytes = max(row_bytes, used_bytes)
    end = rows * row_bytes
    if len(content) < end:
        raise _CutShort
    return content[:end].reshape(rows, row_bytes)[:, :used_bytes], content[end:]


def _pixels(content: Pixels, layout: BufferLayout, pixel_bytes: int) -> Pixels:
    rows, _ = _rows(content, layout.height_px, layout.width_px * pixel_bytes, layout.row_bytes)
    return rows.reshape(layout.height_px, layout.width_px, pixel_bytes)


def _planes(content: Pixels, layout: BufferLayout, across: int, down: int) -> list[Pixels]:
    """Brightness, and two colour planes that are smaller by these factors."""
    bright, content = _rows(content, layout.height_px, layout.width_px, layout.row_bytes)
    shape = layout.height_px // down, layout.width_px // across, layout.row_bytes // across
    first, content = _rows(content, *shape)
    second, _ = _rows(content, *shape)
    return [bright, first, second]


def _bgr(content: Pixels, layout: BufferLayout) -> Any:
    return _pixels(content, layout, 3).copy()


def _packed(pixel_bytes: int, conversion: int, content: Pixels, layout: BufferLayout) -> Any:
    return cv2.cvtColor(_pixels(content, layout, pixel_bytes), conversion)


def _two_planes(conversion: int, content: Pixels, layout: BufferLayout) -> Any:
    rows, _ = _rows(content, layout.height_px * 3 // 2, layout.width_px, layout.row_bytes)
    return cv2.cvtColor(rows, conversion)


def _three_planes(conversion: int, content: Pixels, layout: BufferLayout) -> Any:
    joined = np.concatenate([plane.ravel() for plane in _planes(content, layout, 2, 2)])
    return cv2.cvtColor(joined.reshape(-1, layout.width_px), conversion)


def _yuv411(content: Pixels, layout: BufferLayout) -> Any:
    bright, blue, red = _planes(content, layout, 4, 1)
    return cv2.cvtColor(np.dstack([bright, red.repeat(4, axis=1), blue.repeat(4, axis=1)]), cv2.COLOR_YCrCb2BGR)


def _deep_grey(word: str, bits: int, content: Pixels, layout: BufferLayout) -> Any:
    levels = np.ascontiguousarray(_pixels(content, layout, 2)).view(word)
    return cv2.cvtColor((levels >> (bits - 8)).astype(np.uint8), cv2.COLOR_GRAY2BGR)


def _jpeg(content: Pixels, _: BufferLayout) -> Any:
    return cv2.imdecode(content, cv2.IMREAD_COLOR) if len(content) else None


# A line file that names no format gets the first of these that its camera has, so the order must not change.
DECODERS: dict[str, Callable[[Pixels, BufferLayout], Any]] = {
    "BGR3": _bgr,
    "RGB3": partial(_packed, 3, cv2.COLOR_RGB2BGR),
    "YV12": partial(_three_planes, cv2.COLOR_YUV2BGR_YV12),
    "YU12": partial(_three_planes, cv2.COLOR_YUV2BGR_I420),
    "411P": _yuv411,
    "YUYV": partial(_packed, 2, cv2.COLOR_YUV2BGR_YUYV),
    "UYVY": partial(_packed, 2, cv2.COLOR_YUV2BGR_UYVY),
    "NV12": partial(_two_planes, cv2.COLOR_YUV2BGR_NV12),
    "NV21": partial(_two_planes, cv2.COLOR_YUV2BGR_NV21),
    "BA81": partial(_packed, 1, cv2.COLOR_BayerBGGR2BGR),
    "GBRG": partial(_packed, 1, cv2.COLOR_BayerGBRG2BGR),
    "GRBG": partial(_packed, 1, cv2.COLOR_BayerGRBG2BGR),
    "XR24": partial(_packed, 4, cv2.COLOR_BGRA2BGR),
    "AR24": partial(_packed, 4, cv2.COLOR_BGRA2BGR),
    "MJPG": _jpeg,
    "JPEG": _jpeg,
    "Y16": partial(_deep_grey, "<u2", 16),
    "Y16-BE": partial(_deep_grey, ">u2", 16),
    "Y12": partial(_deep_grey, "<u2", 12),
    "Y10": partial(_deep_grey, "<u2", 10),
    "GREY": partial(_packed, 1, cv2.COLOR_GRAY2BGR),
    "RGGB": partial(_packed, 1, cv2.COLOR_BayerRGGB2BGR),
}
COMPRESSED_FORMATS = ("MJPG", "JPEG")
GREY_FORMATS = ("Y16", "Y16-BE", "Y12", "Y10", "GREY")
