"""What a line asks of the board and of the serial link."""

import math

from sorter.config.line import Line
from sorter.ejection import wire
from sorter.ejection.status import BoardRefusedError
from sorter.errors import SorterError

BITS_PER_BYTE = 10
LINK_BYTES_PER_SHOT = 11  # with its share of a frame's header, checksum and escapes
POLL_AND_HEARTBEAT_BYTES_PER_S = 1500
USABLE_SHARE = 0.8  # the rest is for bursts and resending

LONGEST_ITEM_MM = 80
MERGED_ITEMS = 4
CLOSEST_ITEMS_MM = 50
DUTY_CREDIT_S = 2.0


def shots_per_s(line: Line) -> float:
    """As typed, or else one shot a nozzle for each 50 mm of belt, up to 1,000 a second."""
    return line.board.shots_per_s or min(1000, line.channels * line.transport.speed_m_s * 1000 / CLOSEST_ITEMS_MM)


def max_pulse_s(line: Line) -> float:
    """As typed, or else enough for four long items end to end, and at least 250 ms."""
    if line.board.max_pulse_ms is not None:
        return line.board.max_pulse_ms / 1000
    one_item_ms = max(
        LONGEST_ITEM_MM * bank.cover / line.transport.speed_m_s + bank.dwell_ms + bank.min_pulse_ms + bank.open_lag_ms
        for bank in line.ejectors
    )
    return min(max(MERGED_ITEMS * one_item_ms / 1000, 0.25), 10)


def send_ahead_s(line: Line, board: wire.Identity) -> float:
    """The host keeps a shot until it is this near, which spares the board's queue and the clock fit."""
    wanted_s = min(max(line.board.heartbeat_ms / 1000, 0.3), 2)
    return max(min(wanted_s, 0.6 * board.queue / shots_per_s(line)), 0.05)


def check_baud(line: Line) -> None:
    baud, wanted = line.board.baud, shots_per_s(line)
    carried = (USABLE_SHARE * baud / BITS_PER_BYTE - POLL_AND_HEARTBEAT_BYTES_PER_S) / LINK_BYTES_PER_SHOT
    if wanted > carried:
        raise SorterError(
            f"{baud} baud carries {carried:.0f} shots a second, and this line may need {wanted:.0f}. Raise `board.baud`"
            " and build the firmware for it, or set `board.shots_per_s` to the most that the line really ejects."
        )


def check_board(line: Line, board: wire.Identity) -> None:
    if line.channels > board.channels:
        raise BoardRefusedError(
            f"The line has {line.channels} nozzles and the board drives {board.channels}."
            " Check `nozzles` in the line file, or use a larger board."
        )
    if shots_per_s(line) > board.shots_per_s:
        raise BoardRefusedError(
            f"The board carries {board.shots_per_s} shots a second, and this line may need"
            f" {math.ceil(shots_per_s(line))}. Use a faster board or a slower belt, or set `board.shots_per_s` to the"
            " most that the line really ejects."
        )


def board_limits(line: Line, board: wire.Identity) -> wire.Limits:
    pulse_ticks = min(round(max_pulse_s(line) * board.tick_hz), wire.MAX_PULSE_TICKS - 1)  # the top value is 'too long'
    cost = math.ceil(wire.DUTY_UNIT / line.board.max_duty)
    return wire.Limits(
        channels=line.channels,
        heartbeat_ticks=round(line.board.heartbeat_ms / 1000 * board.tick_hz),
        horizon_ticks=round((send_ahead_s(line, board) + 1) * board.tick_hz),
        max_pulse_ticks=pulse_ticks,
        duty_cost=cost,
        duty_credit_ticks=max(round(DUTY_CREDIT_S * board.tick_hz), pulse_ticks * cost // wire.DUTY_UNIT),
    )
