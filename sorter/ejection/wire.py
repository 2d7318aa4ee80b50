"""The frames and messages of firmware_protocol/PROTOCOL.md. Standard library only, so the virtual board starts fast."""

import struct
import zlib
from enum import IntEnum, IntFlag
from typing import NamedTuple

VERSION = 2

END, ESC = b"\xc0", b"\xdb"
ESCAPED_END, ESCAPED_ESC = b"\xdb\xdc", b"\xdb\xdd"
CRC_BYTES = 4
MAX_FRAME_BYTES = 176  # type, body and checksum, before escaping

SHOT_BYTES = 10
SHOTS_PER_FRAME = 16
STATES_PER_BYTE = 4
MAX_STATE_BYTES = 128
DUTY_UNIT = 16
MAX_PULSE_TICKS = (1 << 24) - 1
MAX_SPAN_TICKS = 1 << 28


class Kind(IntEnum):
    HELLO = 0x01
    POLL = 0x02
    HEARTBEAT = 0x03
    SHOTS = 0x04
    CONFIGURE = 0x10
    ARM = 0x11
    DISARM = 0x12
    OUTPUTS = 0x13
    CLEAR = 0x14
    IDENTITY = 0x81
    STATUS = 0x82


class ShotState(IntEnum):
    UNKNOWN = 0
    QUEUED = 1
    FIRED = 2
    REFUSED = 3


class Flag(IntFlag):
    FEEDER = 1
    LIGHT = 2
    ARMED = 4
    CONFIGURED = 8
    ACCEPT = 16  # the divert lets product through to the accept bin


class Interlock(IntFlag):
    EMERGENCY_STOP = 1
    DOOR = 2
    AIR = 4


class Fault(IntEnum):
    NONE = 0
    HEARTBEAT = 1
    EMERGENCY_STOP = 2
    DOOR = 3
    AIR = 4
    WATCHDOG = 5
    # Only the host can see these:
    LINK_LOST = 128
    BOARD_RESET = 129


COUNTERS = ("fired", "late", "far", "overflow", "duplicate", "limited", "invalid", "cancelled", "bad_frames")


class Identity(NamedTuple):
    protocol: int
    major: int
    minor: int
    patch: int
    boot_id: int
    tick_hz: int
    baud: int  # 0 where bytes take no time on a wire
    channels: int
    queue: int
    window: int
    lead_ticks: int
    shots_per_s: int  # the most that it keeps up with
    command: int


class Limits(NamedTuple):
    channels: int
    heartbeat_ticks: int
    horizon_ticks: int
    max_pulse_ticks: int
    duty_cost: int
    duty_credit_ticks: int


class StatusHead(NamedTuple):
    """The head of a STATUS message; counters and shot states follow it."""

    token: int
    boot_id: int
    tick: int
    encoder: int
    flags: int
    fault: int
    interlocks: int
    command: int


IDENTITY = struct.Struct("<4B3I4HIB")
LIMITS = struct.Struct("<HIIIHI")
POLL = struct.Struct("<HHB")  # token, first shot, bytes of states
STATUS_HEAD = struct.Struct("<HIIH4B")
COUNTS = struct.Struct(f"<{len(COUNTERS)}H")
STATUS_BYTES = STATUS_HEAD.size + COUNTS.size


def frame(kind: int, body: bytes = b"") -> bytes:
    message = bytes([kind]) + body
    checked = message + zlib.crc32(message).to_bytes(CRC_BYTES, "little")
    return END + checked.replace(ESC, ESCAPED_ESC).replace(END, ESCAPED_END) + END


def signed(difference: int, bits: int) -> int:
    """The difference of two wrapping counters, as the shorter way round."""
    half = 1 << (bits - 1)
    return (difference + half) % (2 * half) - half


class Deframer:
    """Bytes in any pieces into (kind, body) of the frames that are whole."""

    def __init__(self) -> None:
        self.bad_frames = 0
        self._unfinished = b""

    def feed(self, received: bytes) -> list[tuple[int, bytes]]:
        *pieces, rest = (self._unfinished + received).split(END)
        self._unfinished = rest[: 2 * MAX_FRAME_BYTES + 1]  # still too long to pass, if it was
        messages = []
        for piece in filter(None, pieces):
            checked = piece.replace(ESCAPED_END, END).replace(ESCAPED_ESC, ESC)
            message = checked[:-CRC_BYTES]
            if (
                CRC_BYTES < len(checked) <= MAX_FRAME_BYTES
                and piece.count(ESC) == len(piece) - len(checked)
                and zlib.crc32(message) == int.from_bytes(checked[-CRC_BYTES:], "little")
            ):
                messages.append((message[0], message[1:]))
            else:
                self.bad_frames += 1
        return messages
