"""The virtual board's process: the core on a pty in real time, steered over a socket by `VirtualBoard`."""

import contextlib
import random
import select
import struct
import sys
import time
from collections import deque
from multiprocessing.connection import Connection
from pathlib import Path

from sorter.ejection.wire import Fault, Flag, Interlock
from sorter.simulation.board.cable import Cable
from sorter.simulation.board.core import TICK_HZ, BoardCore
from sorter.simulation.board.usb import UsbPort

PULSE = struct.Struct("<hdd")
MAX_TRACE_BYTES = 500_000 * PULSE.size
MAX_OUTPUT_CHANGES = 10_000
IDLE_S = 0.02  # edges are worked out exactly, however late the process wakes
FIRST_TICK = (1 << 32) - 2 * TICK_HZ  # so that every run crosses the wrap
BOOTLOADER_S = 0.15  # a Mega's listens for 0.8 s, which every start would have to wait for
DISTURBED_BOOTLOADER_S = 7.0  # after each byte that it gets


class BoardServer:
    def __init__(self, link: Path, channels: int) -> None:
        self._link, self._channels = link, channels
        self._usb: UsbPort | None = None
        self._to_board, self._to_host = Cable(seed=1), Cable(seed=2)
        self._now_s = self._epoch_s = self._booted_s = time.monotonic()
        self._epoch_tick, self._ticks_per_s = FIRST_TICK, float(TICK_HZ)
        self._counts = self._counts_per_s = 0.0
        self._pulses = bytearray()
        self._lost_pulses = 0
        self._outputs = deque([(self._now_s, False, True, False)], maxlen=MAX_OUTPUT_CHANGES)
        self._core = self._new_core()
        self.replug()

    def serve(self, control: Connection) -> None:
        while True:
            wait_s = min(max(self._to_host.due_s - time.monotonic(), 0), IDLE_S)
            if self._usb:
                ready = self._usb.wait(wait_s, control.fileno())
            else:
                ready = select.select([control.fileno()], [], [], wait_s)[0]
            self._exchange()
            if control.fileno() in ready:
                method, arguments = control.recv()
                control.send(getattr(self, method)(*arguments))

    def _exchange(self) -> None:
        opened, sent = self._usb.read() if self._usb else (False, b"")
        before_s, self._now_s = self._now_s, time.monotonic()
        self._counts += (self._now_s - before_s) * self._counts_per_s
        self._core.encoder = int(self._counts)
        self._core.advance(self._epoch_tick + int((self._now_s - self._epoch_s) * self._ticks_per_s))
        if opened:
            self.press_reset()
        self._to_board.put(sent, self._now_s)
        received = self._to_board.take(self._now_s)
        if self._now_s >= self._booted_s:
            self._to_host.put(self._core.receive(received) + self._core.announcement(), self._now_s)
        elif received:
            self._booted_s = self._now_s + DISTURBED_BOOTLOADER_S
        reply = self._to_host.take(self._now_s)
        if self._usb:
            self._usb.write(reply)

    def _new_core(self) -> BoardCore:
        return BoardCore(self._channels, random.getrandbits(32), self._epoch_tick, self._note_pulse, self._note_outputs)

    def _seconds(self, tick: int) -> float:
        return self._epoch_s + (tick - self._epoch_tick) / self._ticks_per_s

    def _note_pulse(self, channel: int, opened: int, closed: int) -> None:
        if len(self._pulses) >= MAX_TRACE_BYTES:
            del self._pulses[: PULSE.size]
            self._lost_pulses += 1
        self._pulses += PULSE.pack(channel, self._seconds(opened), self._seconds(closed))

    def _note_outputs(self, tick: int, flags: Flag) -> None:
        self._outputs.append((self._seconds(tick), Flag.FEEDER in flags, Flag.ACCEPT not in flags, Flag.LIGHT in flags))

    # What follows is called by name from `VirtualBoard`, which describes it.

    def pulses(self) -> tuple[bytes, int]:
        pulses, self._pulses = self._pulses, bytearray()
        return bytes(pulses), self._lost_pulses

    def outputs(self) -> list[tuple[float, bool, bool, bool]]:
        return list(self._outputs)

    def open_valves(self) -> list[int]:
        return [channel for channel, valve in enumerate(self._core.valves) if valve.opened is not None]

    def set_interlock(self, bit: Interlock, opened: bool) -> None:
        self._core.set_interlocks(self._core.interlocks | bit if opened else self._core.interlocks & ~bit)

    def reset(self, watchdog: bool) -> None:
        self._core.halt()
        self._core.set_flags(Flag(0))
        interlocks = self._core.interlocks
        self._epoch_s, self._epoch_tick, self._counts = self._now_s, FIRST_TICK, 0
        self._core = self._new_core()
        self._core.interlocks, self._core.fault = interlocks, Fault.WATCHDOG if watchdog else Fault.NONE
        self._booted_s = self._now_s

    def press_reset(self) -> None:
        self.reset(watchdog=False)
        self._booted_s = self._now_s + BOOTLOADER_S

    def unplug(self) -> None:
        self._link.unlink(missing_ok=True)
        if self._usb:
            self._usb.close()
        self._usb = None

    def replug(self) -> None:
        self.unplug()
        self._usb = UsbPort()
        self._link.symlink_to(self._usb.path)

    def set_encoder(self, counts_per_s: float) -> None:
        self._counts_per_s = counts_per_s

    def set_clock_error(self, share: float) -> None:
        self._epoch_s, self._epoch_tick, self._ticks_per_s = self._now_s, self._core.tick, TICK_HZ * (1 + share)

    def set_reply_delay(self, most_s: float) -> None:
        self._to_host.delay_s = most_s

    def set_noise(self, chance: float) -> None:
        self._to_board.noise = self._to_host.noise = chance

    def cut_wires(self, to_board: bool, to_host: bool) -> None:
        self._to_board.cut, self._to_host.cut = to_board, to_host


def main(control_fd: str, link: str, channels: str) -> None:
    server = BoardServer(Path(link), int(channels))
    with contextlib.suppress(EOFError, ConnectionError):  # the owner has closed it, or died
        server.serve(Connection(int(control_fd)))
    server.unplug()
    Path(link).parent.rmdir()


if __name__ == "__main__":
    main(*sys.argv[1:])
