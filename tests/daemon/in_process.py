"""The daemon's real parts without its threads: on a virtual clock, with the virtual board's core on a perfect wire."""

import itertools
from collections import deque
from types import SimpleNamespace

import yaml

from sorter.capture.frame import Frame
from sorter.daemon.device_watch import DeviceWatch
from sorter.daemon.frames import FrameLoop
from sorter.daemon.latch import CrashLatch
from sorter.daemon.live_picture import LivePictures
from sorter.daemon.products import Products
from sorter.daemon.recordings import Recordings
from sorter.daemon.runs import Runs
from sorter.daemon.states import State, StateMachine
from sorter.daemon.statistics import Statistics
from sorter.daemon.warnings import Warnings
from sorter.ejection.session import BoardSession
from sorter.ejection.wire import Flag
from sorter.errors import SorterError
from sorter.records.recorder import Recorder
from sorter.runtime.machine import load_machine
from sorter.simulation.board.core import TICK_HZ, BoardCore
from tests.daemon.rig import BY_SIZE, LINE, measure_ejectors, merged

PERIOD_S = 1 / LINE["camera"]["frames_per_s"]
# Every limit is the default. Neither device is opened.
REAL_LINE = merged(LINE, {"grading": None, "board": None, "supervision": None}) | {"board": {"port": "/dev/board"}}
REAL_LINE = merged(REAL_LINE, {"camera": {"source": "/dev/camera"}})


class Clock:
    now_s = 100.0

    def __call__(self):
        return self.now_s


class WiredBoard:
    """What `BoardLink` is to the daemon. A command is carried out at once."""

    def __init__(self, line, clock):
        self.pulses, self.outputs = [], [(clock(), Flag(0))]
        self.core = BoardCore(
            line.channels,
            boot_id=1,
            tick=round(clock() * TICK_HZ),
            on_pulse=lambda channel, opens, closes: self.pulses.append(opens / TICK_HZ),
            on_outputs=lambda tick, flags: self.outputs.append((tick / TICK_HZ, flags)),
        )
        self._clock, self._replies = clock, b""
        self._session = session = BoardSession(line, self._write, clock)
        self.send, self.heartbeat, self.results = session.send, session.heartbeat, session.ledger.results

    @property
    def status(self):
        return self._session.status

    def step(self):
        self.core.advance(round(self._clock() * TICK_HZ))
        replies, self._replies = self._replies + self.core.announcement(), b""
        self._session.step(replies)

    def arm(self):
        self._command(self._session.arm)
        if not self.status.armed:
            raise SorterError("The board cannot be armed.")

    def disarm(self):
        self._command(self._session.disarm)

    def clear_fault(self):
        self._command(self._session.clear_fault)

    def set_outputs(self, **outputs):
        self._command(lambda: self._session.set_outputs(**outputs))

    def _command(self, give):
        give()
        while not self._session.commands_done:
            self.step()

    def _write(self, frames):
        self._replies += self.core.receive(frames)


class Bench:
    """`feed` is shown while the feeder runs, and `belt` otherwise."""

    def __init__(self, folder, belt, feed, product=BY_SIZE, measured=True, **changes):
        (folder / "line.yaml").write_text(yaml.safe_dump(merged(REAL_LINE, changes)))
        (folder / "product.yaml").write_text(yaml.safe_dump(product))
        if measured:
            measure_ejectors(folder / "line.yaml")
        machine, self.data = load_machine(folder / "line.yaml"), folder / "data"
        self.line = line = machine.line
        self.belt, self.feed = itertools.cycle(belt), itertools.cycle(feed)
        self.clock, self.final = Clock(), deque()
        self.board = WiredBoard(line, self.clock)
        self.cameras = [
            SimpleNamespace(settings={}, problem=None, losses=0, rate_per_s=1 / PERIOD_S) for _ in line.sides
        ]
        self.camera = self.cameras[0]
        self.records = Recorder(self.data, line.records)
        self.products = Products(machine, line.grading, str(folder / "product.yaml"), self.records, self.data)
        self.recordings = Recordings(machine, self.camera, self.data / "recordings")
        self.statistics = Statistics(line, self.records)
        self.frames = FrameLoop(line, self.products, self.recordings, LivePictures(line), self.final.append, self.clock)
        devices = DeviceWatch(line, self.board, self.cameras, self.frames, self.clock)
        runs = Runs(machine, self.cameras, self.frames, self.products, self.recordings, self.statistics, self.clock)
        self.states = StateMachine(line, self.board, devices, runs, self.records, CrashLatch(self.data), self.clock)
        self._warnings = Warnings(machine, self.states, devices, runs, self.records, {})
        self._sequence = 0
        self.run_for(0.1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.recordings.close(10)
        self.records.close()

    @property
    def flags(self):
        return self.board.core.flags

    @property
    def warnings(self):
        return {warning.code for warning in self._warnings.update()}

    def run_for(self, seconds, camera_gives=lambda sequence: True, opposite_gives=True):
        for _ in range(round(seconds / PERIOD_S)):
            self.clock.now_s += PERIOD_S
            self._sequence += 1
            self.board.step()
            image = next(self.feed if Flag.FEEDER in self.flags else self.belt).image
            self.frames.turn(Frame(image, self.clock(), self._sequence) if camera_gives(self._sequence) else None)
            if self.line.opposite_camera and opposite_gives:
                self.frames.turn(Frame(image, self.clock(), self._sequence, side=1))
            self.states.tick()

    def start(self, dry=False):
        """Returns once the checks have ended."""
        self.states.start("test", dry)
        while self.states.state == State.STARTING:
            self.run_for(PERIOD_S)
