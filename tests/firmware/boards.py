"""The boards behind one interface, in simulated time. Seconds here are the board's own."""

import shutil
import subprocess
from pathlib import Path

from sorter.ejection.wire import Flag, Interlock
from sorter.simulation.board.core import TICK_HZ, BoardCore

FIRMWARE = Path(__file__).parents[2] / "firmware_protocol"
CHIPS = ("mega2560", "atmega328p")
NAMES = ("virtual", "host", *CHIPS)
BOOTLOADERS = Path("/usr/share/arduino/hardware/arduino/avr/bootloaders")
ARDUINOS = {
    "mega": ("mega2560", BOOTLOADERS / "stk500v2" / "stk500boot_v2_mega2560.hex"),
    "uno": ("atmega328p", BOOTLOADERS / "optiboot" / "optiboot_atmega328.hex"),
    "nano-old": ("atmega328p", BOOTLOADERS / "atmega" / "ATmegaBOOT_168_atmega328.hex"),
}
TOOLS = "apt install gcc make gcc-avr avr-libc libsimavr-dev libelf-dev arduino-core-avr"


def tools_missing():
    programs = all(map(shutil.which, ("make", "cc", "avr-gcc")))
    return not (programs and Path("/usr/include/simavr").is_dir() and BOOTLOADERS.is_dir())


def build(folder, *options):
    subprocess.run(["make", "-s", "-j2", "-C", FIRMWARE, "harness", f"BUILD={folder}", *options], check=True)
    return Path(folder)


def start(name, built=None):
    """One of NAMES, or one of ARDUINOS: a chip behind its bootloader."""
    if name == "virtual":
        return PythonBoard()
    if name == "host":
        return CompiledBoard([built / "host-board"], channels=64)
    chip, *bootloader = ARDUINOS.get(name, [name])
    command = [built / "simavr-board", chip, built / f"{chip}.elf", *bootloader]
    return CompiledBoard(command, channels=64 if chip == "mega2560" else 16)


class Board:
    def __init__(self, channels):
        self.channels = channels
        self.now_s = 0.0
        self.pulses = []  # channel, open_s, close_s
        self.outputs = []  # time_s, feeder, divert, light
        self.clock = None  # a time, and the tick then

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


class PythonBoard(Board):
    def __init__(self):
        super().__init__(channels=64)
        self._boots = self._counts_per_s = 0
        self._boot()

    def _boot(self):
        self._boots += 1
        self.clock = (self.now_s, 2**32 - TICK_HZ)
        self._core = BoardCore(self.channels, self._boots, self.clock[1], self._note_pulse, self._note_outputs)
        self._note_outputs(self._core.tick, Flag(0))
        self._sent = self._core.announcement()

    def _seconds(self, tick):
        return self.clock[0] + (tick - self.clock[1]) / TICK_HZ

    def _note_pulse(self, channel, opened, closed):
        self.pulses.append((channel, self._seconds(opened), self._seconds(closed)))

    def _note_outputs(self, tick, flags):
        self.outputs.append((self._seconds(tick), Flag.FEEDER in flags, Flag.ACCEPT not in flags, Flag.LIGHT in flags))

    @property
    def open_valves(self):
        return {channel for channel, valve in enumerate(self._core.valves) if valve.opened is not None}

    def run(self, until_s):
        self.now_s = until_s
        self._core.advance(self.clock[1] + round((until_s - self.clock[0]) * TICK_HZ))
        self._core.encoder = int(until_s * self._counts_per_s)
        sent, self._sent = self._sent, b""
        return sent + self._core.announcement()

    def write(self, received):
        self._sent += self._core.receive(received)

    def set_interlocks(self, bits):
        self._core.set_interlocks(Interlock(bits))

    def set_encoder(self, counts_per_s):
        self._counts_per_s = counts_per_s

    def reset(self):
        self._core.halt()
        self._boot()


class CompiledBoard(Board):
    """Talks to a program of firmware_protocol/harness; harness.h has the lines."""

    def __init__(self, command, channels):
        super().__init__(channels)
        self.masked_cycles = 0
        self.stack_room_bytes = None
        self._opened_s = {}
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __exit__(self, *_):
        self._process.communicate()
        assert self._process.returncode == 0

    @property
    def open_valves(self):
        return set(self._opened_s)

    def run(self, until_s):
        self.now_s = until_s
        self._tell("run", round(until_s * 1e9))
        self._process.stdin.flush()
        for line in self._process.stdout:
            event, *words = line.split()
            if event == "tx":
                return bytes.fromhex("".join(words))
            if event == "valves":
                self._note_valves(int(words[0]) / 1e9, int(words[1], 16))
            elif event == "outputs":
                self.outputs.append((int(words[0]) / 1e9, *(word == "1" for word in words[1:])))
            elif event == "clock":
                self.clock = (int(words[0]) / 1e9, int(words[1]))
            elif event == "masked":
                self.masked_cycles = int(words[0])
            elif event == "stack":
                self.stack_room_bytes = int(words[0])
        raise AssertionError("the board's program crashed")

    def _note_valves(self, time_s, bits):
        for channel in [channel for channel in self._opened_s if not bits >> channel & 1]:
            self.pulses.append((channel, self._opened_s.pop(channel), time_s))
        while bits:
            channel = bits.bit_length() - 1
            self._opened_s.setdefault(channel, time_s)
            bits ^= 1 << channel

    def _tell(self, verb, argument):
        self._process.stdin.write(f"{verb} {argument}\n")

    def write(self, received):
        self._tell("rx", received.hex())

    def set_interlocks(self, bits):
        self._tell("interlocks", int(bits))

    def set_encoder(self, counts_per_s):
        self._tell("encoder", counts_per_s)

    def reset(self):
        self._tell("reset", 0)

    def wire_relays(self, active_low):
        self._tell("relays", sum(1 << ("feeder", "divert", "light").index(name) for name in active_low))

    def hang(self, with_interrupts_off):
        self._tell("hang", int(with_interrupts_off))
