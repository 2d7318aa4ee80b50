"""The host's side of the protocol. It has no port, thread or clock of its own, so it also runs in simulated time."""

from collections import Counter, deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sorter.config.line import Line
from sorter.ejection import limits, wire
from sorter.ejection.clock import ClockFit
from sorter.ejection.ledger import NUMBERS, Ledger
from sorter.ejection.status import BoardFault, BoardRefusedError, BoardStatus
from sorter.ejection.wire import Fault, Flag, Kind
from sorter.items import Rows

# Any byte keeps a bootloader listening, so the host waits for the board to announce itself. An older firmware does
# not, and is greeted once no bootloader can be listening any more.
BOOTLOADER_S = 2.5  # left in peace, each of Arduino's is done within 1.5 s
DISTURBED_BOOTLOADER_S = 12.0  # the Mega's stays for 5 to 7 s after the last byte
HEARTBEATS_PER_TIMEOUT = 8
POLLS_BEFORE_LOST = 5  # so that a pause of the host itself is not blamed on the link
MAX_WIRE_BACKLOG_S = 0.02  # a heartbeat must not wait behind more than this
FASTEST_UART = 1.025  # an Arduino's 115200 baud is really 117647
OVERDUE_S = 1.0
FURTHEST_S = 3600
ENCODER_REPORTS = 50


class Poll(NamedTuple):
    number: int
    sent_s: float
    arrives_s: float  # at the earliest
    first_shot: int


class BoardSession:
    """Call `step` every `poll_s` with the bytes received. `write` may drop bytes but must not block."""

    def __init__(self, line: Line, write: Callable[[bytes], None], now: Callable[[], float]) -> None:
        limits.check_baud(line)
        self.poll_s = max(0.01, 1200 / line.board.baud)
        self.ledger = Ledger()
        self._line, self._write_bytes, self._now = line, write, now
        self._timeout_s = line.board.heartbeat_ms / 1000
        self._deframer = wire.Deframer()
        self._counters = Counter(dict.fromkeys((*wire.COUNTERS, "resent"), 0))
        self._fault = Fault.NONE
        self._outputs = Flag(0)
        self._next_poll = self._command_number = 0
        self._heartbeat_s = self._reply_s = self._wire_free_s = -np.inf
        self._forget_board()

    def _forget_board(self) -> None:
        self._board: wire.Identity | None = None
        self._report: wire.StatusHead | None = None
        self._counts: tuple[int, ...] | None = None
        self._clock = ClockFit(1)
        self._polls: deque[Poll] = deque(maxlen=4096)
        self._commands: deque[tuple[Kind, bytes]] = deque()
        self._encoder: deque[tuple[int, int]] = deque(maxlen=ENCODER_REPORTS)
        self._outputs &= Flag.LIGHT
        self._listening_since_s = np.inf
        self.ledger.abandon()

    @property
    def hears_board(self) -> bool:
        return self._board is not None

    @property
    def connected(self) -> bool:
        return self._report is not None and self._clock.ready

    @property
    def armed(self) -> bool:
        return self._report is not None and bool(self._report.flags & Flag.ARMED.value)

    @property
    def commands_done(self) -> bool:
        return not self._commands

    @property
    def status(self) -> BoardStatus:
        board, report = self._board, self._report
        flags = Flag(report.flags if report else 0)
        return BoardStatus(
            connected=self.connected,
            armed=self.armed,
            fault=BoardFault.of(self._fault) if self._fault else None,
            open_interlocks=tuple(
                name.lower() for name, bit in wire.Interlock.__members__.items() if report and report.interlocks & bit
            ),
            feeder=Flag.FEEDER in flags,
            light=Flag.LIGHT in flags,
            divert=Flag.ACCEPT not in flags,
            boot_id=board.boot_id if board else None,
            firmware=f"{board.major}.{board.minor}.{board.patch}" if board else None,
            counters={**self._counters, "bad_replies": self._deframer.bad_frames},
            reply_age_s=self._now() - self._reply_s,
            speed_m_s=self._speed_m_s(),
        )

    def step(self, received: bytes) -> None:
        for kind, body in self._deframer.feed(received):
            if kind == Kind.IDENTITY and body:
                self._meet(body)
            elif kind == Kind.STATUS and len(body) >= wire.STATUS_BYTES:
                self._read_status(body)
        if len(self._polls) >= POLLS_BEFORE_LOST and self._now() - self._polls[0].sent_s > self._timeout_s:
            self.lose(Fault.LINK_LOST)
        if self._board is None:
            self._greet()
            return
        if self._commands:
            kind, body = self._commands[0]
            self._write(wire.frame(kind, bytes([self._command_number]) + body))
        self._poll()
        self._release(self._board)

    def lose(self, cause: Fault) -> None:
        """Gives up on the board, which may still be listening, and waits for it to announce itself again."""
        if self.armed:
            self._fault = self._fault or cause
        if self._board is not None:
            self._write(wire.frame(Kind.DISARM, bytes([self._command_number])))
        self._forget_board()

    def arm(self) -> None:
        if self.connected and not self._fault:
            self._command(Kind.ARM)

    def disarm(self) -> None:
        self._outputs &= Flag.LIGHT
        self._command(Kind.DISARM)

    def clear_fault(self) -> None:
        self._fault = Fault.NONE
        self._command(Kind.CLEAR)

    def set_outputs(self, feeder: bool | None = None, light: bool | None = None, accept: bool | None = None) -> None:
        for flag, on in ((Flag.FEEDER, feeder), (Flag.LIGHT, light), (Flag.ACCEPT, accept)):
            if on is not None:
                self._outputs = self._outputs | flag if on else self._outputs & ~flag
        if not self.armed:
            self._outputs &= Flag.LIGHT
        self._command(Kind.OUTPUTS, bytes([self._outputs]))

    def heartbeat(self) -> None:
        if self._board is not None and self._now() - self._heartbeat_s >= self._timeout_s / HEARTBEATS_PER_TIMEOUT:
            self._heartbeat_s = self._now()
            self._write(wire.frame(Kind.HEARTBEAT))

    def send(self, shots: Rows) -> None:
        if self._board is None or not self.armed:
            self.ledger.refuse(shots)
            return
        first, count = shots["first_channel"], shots["channels"]
        sound = (first >= 0) & (count > 0) & (count <= self._line.channels - first)
        sound &= (shots["open_s"] < shots["close_s"]) & (shots["close_s"] < self._now() + FURTHEST_S)
        if not sound.all():
            self.ledger.refuse(shots[~sound])
            shots = shots[sound]
        self.ledger.hold(shots)
        self._release(self._board)

    def _command(self, kind: Kind, body: bytes = b"") -> None:
        if self._board is not None:
            self._commands.append((kind, body))

    def _byte_s(self) -> float:
        """At the least, since the clock fit needs a time before which a poll cannot have arrived."""
        return limits.BITS_PER_BYTE / (self._board.baud * FASTEST_UART) if self._board and self._board.baud else 0.0

    def _write(self, frames: bytes) -> None:
        self._wire_free_s = max(self._wire_free_s, self._now()) + len(frames) * self._byte_s()
        self._write_bytes(frames)

    def _greet(self) -> None:
        now_s = self._now()
        self._listening_since_s = min(self._listening_since_s, now_s)
        if now_s >= max(self._listening_since_s + BOOTLOADER_S, self._wire_free_s + DISTURBED_BOOTLOADER_S):
            self._write(wire.frame(Kind.HELLO))

    def _meet(self, body: bytes) -> None:
        if body[0] != wire.VERSION:
            fix = "Update sorter." if body[0] > wire.VERSION else "Flash the firmware that came with this sorter."
            raise BoardRefusedError(f"The board speaks protocol {body[0]} and this sorter speaks {wire.VERSION}. {fix}")
        if len(body) != wire.IDENTITY.size:
            return
        board = wire.Identity(*wire.IDENTITY.unpack(body))
        if self._board is not None and self._board.boot_id == board.boot_id:
            return
        if not (1000 <= board.tick_hz <= wire.MAX_SPAN_TICKS // 10 and board.queue and board.window >= 16):
            raise BoardRefusedError(f"The board describes itself impossibly ({board}). Flash its firmware again.")
        limits.check_board(self._line, board)
        settings = wire.LIMITS.pack(*limits.board_limits(self._line, board))
        self.lose(Fault.BOARD_RESET)
        self._board, self._clock = board, ClockFit(board.tick_hz)
        self._command_number = (board.command + 1) % 256
        self._command(Kind.CONFIGURE, settings)
        self.set_outputs()

    def _poll(self) -> None:
        first_shot, size = self.ledger.next_page()
        frame = wire.frame(Kind.POLL, wire.POLL.pack(self._next_poll % NUMBERS, first_shot % NUMBERS, size))
        sent_s = self._now()
        on_wire_s = max(self._wire_free_s - sent_s, 0) + len(frame) * self._byte_s()
        self._write(frame)
        self._polls.append(Poll(self._next_poll, sent_s, sent_s + on_wire_s, first_shot))
        self._next_poll += 1

    def _read_status(self, body: bytes) -> None:
        report, board = wire.StatusHead(*wire.STATUS_HEAD.unpack_from(body)), self._board
        if board is None or not self._polls or report.fault > Fault.WATCHDOG:
            return
        unanswered = (report.token - self._polls[0].number) % NUMBERS
        if unanswered >= len(self._polls):
            return
        for _ in range(unanswered + 1):
            poll = self._polls.popleft()
        configured = report.flags & Flag.CONFIGURED.value
        if report.boot_id != board.boot_id or (self._report is not None and not configured):
            self.lose(Fault.BOARD_RESET)
            return
        self._reply_s = self._now()
        self._count(wire.COUNTS.unpack_from(body, wire.STATUS_HEAD.size))
        self._follow_encoder(self._clock.add(poll.arrives_s, report.tick), report.encoder)
        if self._commands and report.command == self._command_number:
            self._commands.popleft()
            self._command_number = (self._command_number + 1) % 256
            if not configured:
                raise BoardRefusedError("The board refused the line's limits. Lower `board.max_pulse_ms`.")
        elif self._report is None:
            return  # still as an earlier host left it
        self._follow_state(report)
        lost = self.ledger.read_page(poll.first_shot, body[wire.STATUS_BYTES :], poll.number, poll.sent_s - OVERDUE_S)
        if len(lost):
            soonest_s = self._soonest_s(board) if self.armed else np.inf
            resent, frames = self.ledger.resend(lost, soonest_s, self._next_poll)
            self._counters["resent"] += resent
            self._write(frames)

    def _follow_state(self, report: wire.StatusHead) -> None:
        was_armed, self._report = self.armed, report
        explains_reset = self._fault in (Fault.BOARD_RESET, Fault.LINK_LOST) and report.fault == Fault.WATCHDOG
        if (not self._fault or explains_reset) and all(kind != Kind.CLEAR for kind, _ in self._commands):
            self._fault = Fault(report.fault)
        if was_armed and not self.armed:
            self._outputs &= Flag.LIGHT
            self.ledger.refuse_held()

    def _count(self, counts: tuple[int, ...]) -> None:
        for name, before, count in zip(wire.COUNTERS, self._counts or counts, counts, strict=True):
            self._counters[name] += (count - before) % NUMBERS
        self._counts = counts

    def _follow_encoder(self, tick: int, wrapped_count: int) -> None:
        before = self._encoder[-1][1] if self._encoder else wrapped_count
        self._encoder.append((tick, before + (wrapped_count - before) % NUMBERS))

    def _speed_m_s(self) -> float | None:
        mm_per_count = self._line.board.encoder_mm_per_count
        if mm_per_count is None or not self.connected:
            return None
        (first_tick, first_count), (tick, count) = self._encoder[0], self._encoder[-1]
        return (count - first_count) * mm_per_count / 1000 * self._clock.ticks_per_s / max(tick - first_tick, 1)

    def _soonest_s(self, board: wire.Identity) -> float:
        """No shot that opens before this can land."""
        return max(self._now(), self._wire_free_s) + board.lead_ticks / board.tick_hz

    def _release(self, board: wire.Identity) -> None:
        now_s, most = self._now(), board.queue
        if board.baud:
            spare_s = MAX_WIRE_BACKLOG_S - max(self._wire_free_s - now_s, 0)
            most = int(spare_s / self._byte_s() / limits.LINK_BYTES_PER_SHOT)
        latest_s = now_s + limits.send_ahead_s(self._line, board)
        shots = self.ledger.release(self._soonest_s(board), latest_s, most, board)
        if len(shots):
            self._write(self.ledger.number(shots, self._clock, self._next_poll))
