"""The part of Linux's videodev2.h that a camera needs, under the header's own names less their `V4L2_`."""

from ctypes import Structure, Union, c_char, c_int32, c_long, c_uint8, c_uint16, c_uint32, c_ulong, c_void_p, sizeof

CAP_VIDEO_CAPTURE = 0x1
CAP_VIDEO_CAPTURE_MPLANE = 0x1000
CAP_IO_MC = 0x2000_0000
CAP_DEVICE_CAPS = 0x8000_0000
BUF_TYPE_VIDEO_CAPTURE = 1
BUF_TYPE_VIDEO_CAPTURE_MPLANE = 9
BUF_FLAG_ERROR = 0x40
MEMORY_MMAP = 1
FRMSIZE_TYPE_DISCRETE = 1
FRMIVAL_TYPE_DISCRETE = 1

CID_AUTO_WHITE_BALANCE = 0x98_090C
CID_AUTOGAIN = 0x98_0912
CID_GAIN = 0x98_0913
CID_WHITE_BALANCE_TEMPERATURE = 0x98_091A
CID_EXPOSURE_AUTO = 0x9A_0901
CID_EXPOSURE_ABSOLUTE = 0x9A_0902
CID_FOCUS_ABSOLUTE = 0x9A_090A
CID_FOCUS_AUTO = 0x9A_090C
EXPOSURE_MANUAL = 1


def _u32(names: str) -> list[tuple[str, type[c_uint32]]]:
    return [(name, c_uint32) for name in names.split()]


class v4l2_capability(Structure):
    _fields_ = (
        ("driver", c_char * 16),
        ("card", c_char * 32),
        ("bus_info", c_char * 32),
        *_u32("version capabilities device_caps"),
        ("reserved", c_uint32 * 3),
    )


class v4l2_fmtdesc(Structure):
    _fields_ = (
        *_u32("index type flags"),
        ("description", c_char * 32),
        *_u32("pixelformat mbus_code"),
        ("reserved", c_uint32 * 3),
    )


class v4l2_fract(Structure):
    _fields_ = _u32("numerator denominator")


class v4l2_frmsize_discrete(Structure):
    _fields_ = _u32("width height")


class v4l2_frmsize_stepwise(Structure):
    _fields_ = _u32("min_width max_width step_width min_height max_height step_height")


class _Sizes(Union):
    _fields_ = (("discrete", v4l2_frmsize_discrete), ("stepwise", v4l2_frmsize_stepwise))


class v4l2_frmsizeenum(Structure):
    _anonymous_ = ("_sizes",)
    _fields_ = (*_u32("index pixel_format type"), ("_sizes", _Sizes), ("reserved", c_uint32 * 2))


class v4l2_frmival_stepwise(Structure):
    _fields_ = (("min", v4l2_fract), ("max", v4l2_fract), ("step", v4l2_fract))


class _Intervals(Union):
    _fields_ = (("discrete", v4l2_fract), ("stepwise", v4l2_frmival_stepwise))


class v4l2_frmivalenum(Structure):
    _anonymous_ = ("_intervals",)
    _fields_ = (*_u32("index pixel_format width height type"), ("_intervals", _Intervals), ("reserved", c_uint32 * 2))


class v4l2_pix_format(Structure):
    _fields_ = _u32(
        "width height pixelformat field bytesperline sizeimage colorspace priv flags ycbcr_enc quantization xfer_func"
    )


class v4l2_plane_pix_format(Structure):
    _fields_ = (*_u32("sizeimage bytesperline"), ("reserved", c_uint16 * 6))


class v4l2_pix_format_mplane(Structure):
    _fields_ = (
        *_u32("width height pixelformat field colorspace"),
        ("plane_fmt", v4l2_plane_pix_format * 8),
        ("num_planes", c_uint8),
        ("_rest", c_uint8 * 11),
    )


class _Formats(Union):
    _fields_ = (
        ("pix", v4l2_pix_format),
        ("pix_mp", v4l2_pix_format_mplane),
        ("raw_data", c_uint8 * 200),
        ("_alignment", c_void_p),  # the header's overlay window holds pointers
    )


class v4l2_format(Structure):
    _fields_ = (("type", c_uint32), ("fmt", _Formats))


class v4l2_captureparm(Structure):
    _fields_ = (
        *_u32("capability capturemode"),
        ("timeperframe", v4l2_fract),
        *_u32("extendedmode readbuffers"),
        ("reserved", c_uint32 * 4),
    )


class _Parameters(Union):
    _fields_ = (("capture", v4l2_captureparm), ("raw_data", c_uint8 * 200))


class v4l2_streamparm(Structure):
    _fields_ = (("type", c_uint32), ("parm", _Parameters))


class v4l2_requestbuffers(Structure):
    _fields_ = _u32("count type memory capabilities _rest")


class _PlanePlace(Union):
    _fields_ = (("mem_offset", c_uint32), ("userptr", c_ulong))


class v4l2_plane(Structure):
    _fields_ = (*_u32("bytesused length"), ("m", _PlanePlace), ("data_offset", c_uint32), ("reserved", c_uint32 * 11))


class timeval(Structure):
    _fields_ = (("tv_sec", c_long), ("tv_usec", c_long))


class _BufferPlace(Union):
    _fields_ = (("offset", c_uint32), ("planes", c_void_p))


class v4l2_buffer(Structure):
    _fields_ = (
        *_u32("index type bytesused flags field"),
        ("timestamp", timeval),
        ("timecode", c_uint32 * 4),
        *_u32("sequence memory"),
        ("m", _BufferPlace),
        *_u32("length reserved2 reserved"),
    )


class v4l2_control(Structure):
    _fields_ = (("id", c_uint32), ("value", c_int32))


class v4l2_queryctrl(Structure):
    _fields_ = (
        *_u32("id type"),
        ("name", c_char * 32),
        *((name, c_int32) for name in ("minimum", "maximum", "step", "default_value")),
        ("flags", c_uint32),
        ("reserved", c_uint32 * 2),
    )


_WRITE, _READ, _BOTH = 1, 2, 3


def _request(direction: int, number: int, argument: type[Structure] | type[c_int32]) -> int:
    """As x86, Arm and RISC-V number their ioctls."""
    return direction << 30 | sizeof(argument) << 16 | ord("V") << 8 | number


VIDIOC_QUERYCAP = _request(_READ, 0, v4l2_capability)
VIDIOC_ENUM_FMT = _request(_BOTH, 2, v4l2_fmtdesc)
VIDIOC_S_FMT = _request(_BOTH, 5, v4l2_format)
VIDIOC_REQBUFS = _request(_BOTH, 8, v4l2_requestbuffers)
VIDIOC_QUERYBUF = _request(_BOTH, 9, v4l2_buffer)
VIDIOC_QBUF = _request(_BOTH, 15, v4l2_buffer)
VIDIOC_DQBUF = _request(_BOTH, 17, v4l2_buffer)
VIDIOC_STREAMON = _request(_WRITE, 18, c_int32)
VIDIOC_STREAMOFF = _request(_WRITE, 19, c_int32)
VIDIOC_G_PARM = _request(_BOTH, 21, v4l2_streamparm)
VIDIOC_S_PARM = _request(_BOTH, 22, v4l2_streamparm)
VIDIOC_G_CTRL = _request(_BOTH, 27, v4l2_control)
VIDIOC_S_CTRL = _request(_BOTH, 28, v4l2_control)
VIDIOC_QUERYCTRL = _request(_BOTH, 36, v4l2_queryctrl)
VIDIOC_ENUM_FRAMESIZES = _request(_BOTH, 74, v4l2_frmsizeenum)
VIDIOC_ENUM_FRAMEINTERVALS = _request(_BOTH, 75, v4l2_frmivalenum)

_BIG_ENDIAN, _BIG_ENDIAN_SUFFIX = 1 << 31, "-BE"


def format_code(name: str) -> int:
    letters = name.removesuffix(_BIG_ENDIAN_SUFFIX)
    code = int.from_bytes(letters.ljust(4).encode(), "little")
    return code if letters == name else code | _BIG_ENDIAN


def format_name(code: int) -> str:
    letters = (code & ~_BIG_ENDIAN).to_bytes(4, "little").decode("ascii", "replace").strip()
    return letters + _BIG_ENDIAN_SUFFIX if code & _BIG_ENDIAN else letters
