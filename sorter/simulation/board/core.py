"""The board's side of the protocol in Python: bytes in, bytes out, and time as an input.

Ticks are unwrapped here and wrap on the wire. The conformance suite holds it to the same behaviour as the firmware.
"""

import heapq
import struct
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from sorter.ejection import wire
from sorter.ejection.wire import Fault, Flag, Interlock, Kind, ShotState

TICK_HZ = 1_000_000
QUEUE = 4096
WINDOW = 16_384
SHOTS_PER_S = 100_000  # the most that a line file can ask for
ANNOUNCE_TICKS = TICK_HZ // 10
NUMBERS = 1 << 16
NEVER = -(1 << 62)

ONLY_WHILE_ARMED = Flag.FEEDER | Flag.ACCEPT
ALL_OUTPUTS = ONLY_WHILE_ARMED | Flag.LIGHT

OPENING, CLOSING = 0, 1  # at one tick openings come first, so pulses that touch merge
SHOT = struct.Struct("<IIH")
COMMAND_BYTES: dict[int, int] = {
    Kind.CONFIGURE: 1 + wire.LIMITS.size,
    Kind.ARM: 1,
    Kind.DISARM: 1,
    Kind.OUTPUTS: 2,
    Kind.CLEAR: 1,
}


@dataclass(slots=True)
class Valve:
    opened: int | None = None
    closes: int = NEVER
    rested: int = NEVER  # when it will have been shut long enough to pay for its pulses


class BoardCore:
    """`on_pulse(channel, open, close)` is called as a valve closes, and `on_outputs(tick, flags)` on each change."""

    def __init__(
        self,
        channels: int,
        boot_id: int,
        tick: int,
        on_pulse: Callable[[int, int, int], None],
        on_outputs: Callable[[int, Flag], None],
    ) -> None:
        self.tick = tick
        self.encoder = 0
        self.interlocks = Interlock(0)
        self.fault = Fault.NONE
        self.flags = Flag(0)
        self.valves = [Valve() for _ in range(channels)]
        self._boot_id, self._on_pulse, self._on_outputs = boot_id, on_pulse, on_outputs
        self._deframer = wire.Deframer()
        self._counters: Counter[str] = Counter()
        self._limits = wire.Limits(0, 0, 0, 0, 0, 0)
        self._command = self._heartbeat = self._window_end = 0
        self._quiet_since = NEVER  # the last poll or announcement
        self._states: dict[int, int] = {}  # by unwrapped shot number
        self._events: list[tuple[int, int, int, int, range]] = []  # tick, OPENING or CLOSING, number, close, channels

    def identity(self) -> bytes:
        version = (wire.VERSION, 2, 0, 0)
        capacity = (len(self.valves), QUEUE, WINDOW, 0, SHOTS_PER_S)
        return wire.frame(
            Kind.IDENTITY, wire.IDENTITY.pack(*version, self._boot_id, TICK_HZ, 0, *capacity, self._command)
        )

    def announcement(self) -> bytes:
        """What the board says unasked by now: its identity, at boot and while nobody polls it."""
        if self.tick - self._quiet_since < ANNOUNCE_TICKS:
            return b""
        self._quiet_since = self.tick
        return self.identity()

    def advance(self, tick: int) -> None:
        starved = self._heartbeat + self._limits.heartbeat_ticks
        if Flag.ARMED in self.flags and starved <= tick:
            self._fire_until(starved)
            self.halt(Fault.HEARTBEAT)
        self._fire_until(tick)

    def set_interlocks(self, opened: Interlock) -> None:
        self.interlocks = opened
        if opened and Flag.ARMED in self.flags:
            self.halt(self._interlock_fault())

    def halt(self, cause: Fault = Fault.NONE) -> None:
        self.fault = self.fault or cause
        for _, _, number, _, _ in self._events:
            self._refuse(number, "cancelled")
        self._events.clear()
        for channel, valve in enumerate(self.valves):
            if valve.opened is not None:
                self._on_pulse(channel, valve.opened, self.tick)
            valve.opened, valve.closes = None, NEVER
        self.set_flags(self.flags & ~(Flag.ARMED | ONLY_WHILE_ARMED))

    def set_flags(self, flags: Flag) -> None:
        if (flags ^ self.flags) & ALL_OUTPUTS:
            self._on_outputs(self.tick, flags)
        self.flags = flags

    def receive(self, received: bytes) -> bytes:
        return b"".join(self._handle(kind, body) for kind, body in self._deframer.feed(received))

    def _handle(self, kind: int, body: bytes) -> bytes:
        if kind == Kind.HELLO:
            return self.identity()
        if kind == Kind.POLL and len(body) == wire.POLL.size:
            self._quiet_since = self.tick
            return self._status(*wire.POLL.unpack(body))
        if kind == Kind.HEARTBEAT and not body:
            self._heartbeat = self.tick
        elif kind == Kind.SHOTS and len(body) % wire.SHOT_BYTES == 2:
            self._take_shots(body)
        elif len(body) == COMMAND_BYTES.get(kind):
            if body[0] != self._command or kind in (Kind.DISARM, Kind.CONFIGURE):
                self._command = body[0]
                self._obey(kind, body[1:])
        else:
            self._counters["bad_frames"] += 1
        return b""

    def _obey(self, kind: int, body: bytes) -> None:
        if kind == Kind.CONFIGURE:
            self._configure(wire.Limits(*wire.LIMITS.unpack(body)))
        elif kind == Kind.DISARM:
            self.halt()
        elif kind == Kind.CLEAR:
            self.fault = Fault.NONE
        elif kind == Kind.OUTPUTS:
            allowed = ALL_OUTPUTS if Flag.ARMED in self.flags else Flag.LIGHT
            self.set_flags(self.flags & ~ALL_OUTPUTS | allowed & body[0])
        elif self.flags & (Flag.CONFIGURED | Flag.ARMED) == Flag.CONFIGURED:
            self.fault = self.fault or self._interlock_fault()
            if not self.fault:
                self._heartbeat = self.tick
                self.set_flags(self.flags | Flag.ARMED)

    def _interlock_fault(self) -> Fault:
        return next((Fault[name] for name, bit in Interlock.__members__.items() if bit in self.interlocks), Fault.NONE)

    def _configure(self, limits: wire.Limits) -> None:
        self.halt()
        self._limits, self._window_end = limits, 0
        self._states.clear()
        sound = (
            0 < limits.channels <= len(self.valves)
            and 0 < limits.max_pulse_ticks <= wire.MAX_PULSE_TICKS
            and wire.DUTY_UNIT <= limits.duty_cost <= 0xFFFFFFFF // limits.max_pulse_ticks
            and max(limits.heartbeat_ticks, limits.horizon_ticks, limits.duty_credit_ticks) <= wire.MAX_SPAN_TICKS
        )
        self.set_flags(self.flags | Flag.CONFIGURED if sound else self.flags & ~Flag.CONFIGURED)

    def _unwrap(self, number: int) -> int:
        return self._window_end + wire.signed(number - self._window_end, 16)

    def _status(self, token: int, first: int, size: int) -> bytes:
        report = (token, self._boot_id, self.tick % (1 << 32), self.encoder % NUMBERS, self.flags, self.fault)
        counts = self._counters + Counter(bad_frames=self._deframer.bad_frames)
        start, state = self._unwrap(first - first % wire.STATES_PER_BYTE), self._states.get
        numbers = range(start, start + min(size, wire.MAX_STATE_BYTES) * wire.STATES_PER_BYTE, wire.STATES_PER_BYTE)
        return wire.frame(
            Kind.STATUS,
            wire.STATUS_HEAD.pack(*report, self.interlocks, self._command)
            + wire.COUNTS.pack(*(counts[name] % NUMBERS for name in wire.COUNTERS))
            + bytes(state(n, 0) | state(n + 1, 0) << 2 | state(n + 2, 0) << 4 | state(n + 3, 0) << 6 for n in numbers),
        )

    def _take_shots(self, body: bytes) -> None:
        limits, armed = self._limits, Flag.ARMED in self.flags
        for index, (tick, low, high) in enumerate(SHOT.iter_unpack(body[2:]), int.from_bytes(body[:2], "little")):
            number = self._unwrap(index)
            if number in self._states or number < self._window_end - WINDOW:
                self._counters["duplicate"] += 1
                continue
            self._slide_window(number)
            self._states[number] = ShotState.QUEUED
            length, first, count = low & 0xFFFFFF, low >> 24 | (high & 0xF) << 8, high >> 4
            wait = wire.signed(tick - self.tick, 32)
            if not armed:
                self._refuse(number, "cancelled")
            elif not length or not count or first + count > limits.channels:
                self._refuse(number, "invalid")
            elif length > limits.max_pulse_ticks:
                self._refuse(number, "limited")
            elif wait <= 0:
                self._refuse(number, "late")
            elif wait > limits.horizon_ticks:
                self._refuse(number, "far")
            elif len(self._events) >= QUEUE:
                self._refuse(number, "overflow")
            else:
                opens = self.tick + wait
                heapq.heappush(self._events, (opens, OPENING, number, opens + length, range(first, first + count)))

    def _slide_window(self, number: int) -> None:
        if number >= self._window_end:
            end = number - number % wire.STATES_PER_BYTE + wire.STATES_PER_BYTE
            for forgotten in range(self._window_end - WINDOW, end - WINDOW):
                self._states.pop(forgotten, None)
            self._window_end = end

    def _refuse(self, number: int, counter: str) -> None:
        self._finish(number, ShotState.REFUSED, counter)

    def _finish(self, number: int, state: ShotState, counter: str) -> None:
        self._counters[counter] += 1
        if number in self._states:
            self._states[number] = state

    def _fire_until(self, now: int) -> None:
        while self._events and self._events[0][0] <= now:
            tick, edge, number, closes, channels = heapq.heappop(self._events)
            if edge == CLOSING:
                self._close(channels, tick)
                self._finish(number, ShotState.FIRED, "fired")
            elif self._open(self.valves[channels.start : channels.stop], tick, closes):
                heapq.heappush(self._events, (closes, CLOSING, number, closes, channels))
            else:
                self._refuse(number, "limited")
        self.tick = max(self.tick, now)

    def _open(self, valves: list[Valve], opens: int, closes: int) -> bool:
        """Opens all of a shot's valves, or none if that would take one past its limits."""
        limits, changes = self._limits, []
        for valve in valves:
            if closes > valve.closes:
                opened = opens if valve.opened is None else valve.opened
                added = closes - max(opens, valve.closes)
                rested = max(valve.rested, opens) + added * limits.duty_cost // wire.DUTY_UNIT
                if closes - opened > limits.max_pulse_ticks or rested - closes > limits.duty_credit_ticks:
                    return False
                changes.append((valve, opened, rested))
        for valve, opened, rested in changes:
            valve.opened, valve.closes, valve.rested = opened, closes, rested
        return True

    def _close(self, channels: range, tick: int) -> None:
        for channel in channels:
            valve = self.valves[channel]
            if valve.closes == tick and valve.opened is not None:
                self._on_pulse(channel, valve.opened, tick)
                valve.opened = None
