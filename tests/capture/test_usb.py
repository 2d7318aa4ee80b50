"""The V4L2 driver, on a stand-in device and against the kernel's header."""

import ctypes
import errno
import subprocess
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from sorter.capture import usb
from sorter.capture import videodev2 as api
from sorter.capture.modes import CameraMode, best_for_sorting
from sorter.capture.thread import CaptureThread
from sorter.capture.v4l2_pixels import DECODERS, BufferLayout, decode_buffer
from sorter.config.camera import Camera
from sorter.config.line import Line
from sorter.daemon.camera import ReconnectingCamera
from sorter.errors import SorterError
from tests.capture.fake_v4l2 import plugged_in
from tests.daemon.rig import LINE

QUICK = {"width_px": 320, "height_px": 240, "frames_per_s": 120}


@pytest.fixture
def device():
    with plugged_in() as device:
        yield device


def settings_for(device, **camera):
    return Camera(**{"kind": "area", "mm_per_px": 0.3, "source": device.source} | camera)


def film(device, frames=1, **settings):
    camera = usb.UsbCamera(settings_for(device, **settings))
    try:
        return camera, list(islice(camera, frames))
    finally:
        camera.close()


def members(kind, path="", offset=0):
    """Each field as C names it, with its offset and size."""
    for name, inner in kind._fields_:
        at = offset + getattr(kind, name).offset
        if not name.startswith("_"):
            yield path + name, at, ctypes.sizeof(inner)
        if hasattr(inner, "_fields_"):
            yield from members(inner, path if name.startswith("_") else f"{path}{name}.", at)


def test_the_structures_and_numbers_are_the_kernels():
    claims = []
    for name, value in vars(api).items():
        if name.startswith("v4l2_"):
            claims.append(f"sizeof(struct {name}) == {ctypes.sizeof(value)}")
            for member, offset, size in members(value):
                claims.append(f"offsetof(struct {name}, {member}) == {offset}")
                claims.append(f"sizeof(((struct {name} *)0)->{member}) == {size}")
        elif name.isupper() and not name.startswith("_"):
            claims.append(f"{name if name.startswith('VIDIOC') else 'V4L2_' + name} == {value}u")
    in_header = """BGR24 RGB24 YVU420 YUV420 YUV411P YUYV UYVY NV12 NV21 SBGGR8 SGBRG8 SGRBG8 XBGR32 ABGR32 MJPEG JPEG
    Y16 Y16_BE Y12 Y10 GREY SRGGB8"""
    for theirs, ours in zip(in_header.split(), DECODERS, strict=True):
        claims.append(f"V4L2_PIX_FMT_{theirs} == {api.format_code(ours)}u")
        assert api.format_name(api.format_code(ours)) == ours
    source = "#include <stddef.h>\n#include <linux/videodev2.h>\n"
    source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    compiled = subprocess.run(["gcc", "-fsyntax-only", "-xc", "-"], input=source, text=True, capture_output=True)
    assert len(claims) > 250 and compiled.returncode == 0, compiled.stderr


COLOURS = np.array([[(200, 90, 30), (40, 160, 220)], [(60, 200, 80), (128, 128, 128)]], np.uint8)
PICTURE = COLOURS.repeat(16, axis=0).repeat(128, axis=1)
GREYS = cv2.cvtColor(cv2.cvtColor(PICTURE, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
FFMPEG_NAMES = {
    "BGR3": "bgr24",
    "RGB3": "rgb24",
    "YU12": "yuv420p",
    "YV12": "yuv420p",
    "411P": "yuvj411p",
    "YUYV": "yuyv422",
    "UYVY": "uyvy422",
    "NV12": "nv12",
    "NV21": "nv21",
    "XR24": "bgr0",
    "AR24": "bgra",
}
MOSAICS = {"BA81": "BGGR", "GBRG": "GBRG", "GRBG": "GRBG", "RGGB": "RGGB"}
GREY_WORDS = {"GREY": ("u1", 8), "Y10": ("<u2", 10), "Y12": ("<u2", 12), "Y16": ("<u2", 16), "Y16-BE": (">u2", 16)}


def encoded(name):
    """PICTURE in this format, with the bytes in a row, and what it should look like."""
    if name in FFMPEG_NAMES:
        planes = list(av.VideoFrame.from_ndarray(PICTURE, format="bgr24").reformat(format=FFMPEG_NAMES[name]).planes)
        planes = [planes[0], planes[2], planes[1]] if name == "YV12" else planes
        return b"".join(map(bytes, planes)), planes[0].line_size, PICTURE
    if name in MOSAICS:
        channels = np.tile(np.reshape(["BGR".index(letter) for letter in MOSAICS[name]], (2, 2, 1)), (16, 128, 1))
        return np.take_along_axis(PICTURE, channels, axis=2).tobytes(), 256, PICTURE
    if name in GREY_WORDS:
        word, bits = GREY_WORDS[name]
        return (GREYS[..., 0].astype(int) << (bits - 8)).astype(word).tobytes(), 0, GREYS
    return cv2.imencode(".jpg", PICTURE)[1].tobytes(), 0, PICTURE


@pytest.mark.parametrize("name", DECODERS)
def test_each_pixel_format_gives_its_colours_and_no_half_picture(name):
    content, row_bytes, expected = encoded(name)
    layout = BufferLayout(name, 256, 32, row_bytes)
    image = decode_buffer(content, layout)
    assert image.flags.c_contiguous
    assert cv2.absdiff(image, expected)[8::16, 64::128].max() <= 4
    assert decode_buffer(content[:-20], layout) is None and decode_buffer(b"", layout) is None


def test_a_camera_has_a_stable_name_and_locked_controls(device):
    assert usb.list_usb_cameras() == [(device.source, "usb-Acme Eye 42")]
    camera, [frame] = film(device, source=str(Path(device.source).resolve()), exposure_ms=5, white_balance=4600)
    assert (camera.settings["identity"], camera.settings["exposure_ms"]) == (device.source, 5)
    assert frame.image.mean() == pytest.approx(0.9 * 255, abs=2)
    assert (device.controls[api.CID_EXPOSURE_AUTO], device.controls[api.CID_AUTO_WHITE_BALANCE]) == (1, 0)


def test_a_line_file_without_a_mode_keeps_the_one_that_it_was_calibrated_in(device):
    device.modes = dict(reversed(device.modes.items()))
    camera, _ = film(device)
    assert [camera.settings[name] for name in CameraMode._fields] == [640, 480, "YUYV", 30]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"frames_per_s": 60}, r"frames_per_s is 30\.0, not 60"),
        (QUICK | {"width_px": 300}, "width_px is 320, not 300"),
        (QUICK | {"exposure_ms": 1}, r"exposure_ms is 5\.0, not 1"),
        (QUICK | {"focus": 10}, "no setting for focus"),
        ({"pixel_format": "h264"}, "cannot be read as H264.*YUYV, MJPG"),
    ],
)
def test_what_the_camera_ignores_is_named_and_it_is_left_free(device, settings, said):
    with pytest.raises(SorterError, match=said):
        film(device, **settings)
    assert not device.streaming


@pytest.mark.parametrize(("pixel_format", "multiplanar"), [("YUYV", False), ("MJPG", False), ("YUYV", True)])
def test_damaged_frames_are_dropped_and_counted_and_leave_gaps(pixel_format, multiplanar):
    with plugged_in(multiplanar=multiplanar) as device:
        device.damage = lambda number: {0: "flagged", 3: "short", 6: "lost"}.get(number % 9)
        device.sequence_of = lambda number: (number - 20) % 2**32
        camera, frames = film(device, 30, **QUICK, pixel_format=pixel_format, exposure_ms=5)
    whole = [(number, stamp_s) for number, stamp_s, damage in device.delivered if not damage]
    (opened, _), *filmed = whole[-31:]
    assert [frame.time_s for frame in frames] == pytest.approx([stamp_s for _, stamp_s in filmed], abs=1e-6, rel=0)
    assert np.diff([frame.sequence for frame in frames]).tolist() == np.diff([number for number, _ in filmed]).tolist()
    assert camera.damaged_frames == sum(bool(damage) for number, _, damage in device.delivered if number > opened) > 0
    assert min(frame.image.min() for frame in frames) > 200


def test_a_driver_that_numbers_no_frames_still_gives_a_rising_sequence(device):
    device.sequence_of = lambda number: 0
    assert [frame.sequence for frame in film(device, 3, **QUICK)[1]] == [0, 1, 2]


@pytest.mark.parametrize(("damage", "said"), [("flagged", "arrives damaged"), ("lost", "No pictures come")])
def test_a_camera_without_whole_pictures_says_why(device, monkeypatch, damage, said):
    monkeypatch.setattr(usb, "_PATIENCE_S", 0.3)
    device.damage = lambda number: damage
    with pytest.raises(SorterError, match=said):
        film(device, **QUICK)


@pytest.mark.parametrize(
    ("failing", "said"),
    [
        ({"s_fmt": errno.EBUSY}, "other program"),
        ({"streamon": errno.ENOSPC}, "bus is full"),
        ({"all": errno.ENOTTY}, "not a camera"),
    ],
)
def test_the_drivers_errors_become_a_fix(device, failing, said):
    device.failing = failing
    with pytest.raises(SorterError, match=said):
        film(device)


def test_a_ribbon_camera_is_named(device):
    device.abilities |= api.CAP_IO_MC
    device.failing = {"streamon": errno.EPIPE}
    with pytest.raises(SorterError, match="ribbon camera"):
        film(device)


def test_a_camera_may_be_closed_while_it_is_read(device):
    camera = usb.UsbCamera(settings_for(device, **QUICK))
    with CaptureThread(camera, live=True) as capture, pytest.raises(SorterError, match="closed"):
        camera.close()
        list(capture)


def test_a_replugged_camera_is_given_the_settings_that_it_had(device, tmp_path):
    line = Line.model_validate(LINE).model_copy(update={"camera": settings_for(device, **QUICK)})
    camera = ReconnectingCamera(line, tmp_path, None, lambda: True)
    frames = iter(camera)
    first = next(frames)
    device.power_up_controls[api.CID_EXPOSURE_ABSOLUTE] = 300

    def unplug_once(_):
        del device._dqbuf
        raise OSError(errno.ENODEV, "No such device")

    device._dqbuf = unplug_once
    later = next(frames)
    assert camera.losses == 1 and camera.settings["exposure_ms"] == 15.6 and later.sequence > first.sequence


def test_a_range_of_sizes_and_rates_is_listed_by_its_usual_members(device):
    def sizes(entry):
        entry.type, entry.stepwise = [3][entry.index], api.v4l2_frmsize_stepwise(32, 1024, 16, 32, 768, 8)

    def intervals(entry):
        entry.type, entry.stepwise.min, entry.stepwise.max = [2][entry.index], api.v4l2_fract(1, 50), (1, 1)

    device.modes, device._enum_framesizes, device._enum_frameintervals = {"NV12": {}}, sizes, intervals
    expected = [(*size, "NV12", rate) for size in ((640, 480), (1024, 768)) for rate in (50, 30)]
    assert usb.list_usb_modes(device.source) == expected


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ((640, 480, "YUYV", 30), (1280, 720, "GREY", 60)),
        ((640, 480, "YUYV", 30), (320, 240, "YUYV", 120)),
        ((640, 480, "MJPG", 60), (1280, 720, "MJPG", 30)),
        ((1280, 720, "MJPG", 59.94), (640, 480, "YUYV", 120)),
        ((1280, 720, "MJPG", 60), (1920, 1080, "MJPG", 60)),
        ((1920, 1080, "MJPG", 60), (3840, 2160, "MJPG", 60)),
        ((1280, 720, "YUYV", 60), (1280, 720, "MJPG", 60)),
        ((1280, 720, "MJPG", 60), (1280, 720, "MJPG", 120)),
    ],
)
def test_the_mode_for_sorting(better, worse):
    assert best_for_sorting([CameraMode(*worse), CameraMode(*better)]) == better
