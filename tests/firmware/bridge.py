"""A simulated board's UART on a pty, paced to real time, so that any program can drive it."""

import contextlib
import os
import select
import subprocess
import sys
import time
import tty

from sorter.simulation.board.cable import Cable
from tests.firmware.boards import FIRMWARE

# Holds a valve open with the feeder on, and starts again if a loaded machine lets the heartbeat lapse.
HOST_IN_MID_PULSE = """
import contextlib, sys, time
import numpy as np
from sorter.ejection.driver import BoardLink
from sorter.errors import SorterError
from sorter.items import SHOT
from tests.firmware.hosts import make_line

link = BoardLink(make_line(max_pulse_ms=5000, max_duty=1), sys.argv[1])
link.start()
while True:
    time.sleep(0.01)
    with contextlib.suppress(SorterError):
        link.clear_fault()
        link.arm()
        link.set_outputs(feeder=True)
        link.send(np.array([(0, 10, 4, time.monotonic() + 0.1, time.monotonic() + 4)], SHOT))
        link.drain()
"""


class Bridge:
    def __init__(self, board, clock_error=0.0, reply_delay_s=0.0):
        self.board, self._rate = board, 1 + clock_error
        self._to_host = Cable(seed=1, delay_s=reply_delay_s)
        self._board_end, self._host_end = os.openpty()
        tty.setraw(self._host_end)
        os.set_blocking(self._board_end, False)
        self.port = os.ttyname(self._host_end)
        board.run(0.001)
        self._started_s = time.monotonic() - board.now_s

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._board_end)
        os.close(self._host_end)

    def host_s(self, board_s):
        return self._started_s + board_s / self._rate

    def host_pulses(self):
        return [(channel, self.host_s(open_s), self.host_s(close_s)) for channel, open_s, close_s in self.board.pulses]

    def pump(self):
        """The board catches up with real time before it gets new bytes, so it never hears them early."""
        ready = select.select([self._board_end], [], [], 0.001)[0]
        received = os.read(self._board_end, 65_536) if ready else b""
        now_s = time.monotonic()
        self._to_host.put(self.board.run((now_s - self._started_s) * self._rate), now_s)
        self.board.write(received)
        with contextlib.suppress(BlockingIOError):
            os.write(self._board_end, self._to_host.take(now_s))

    def kill_host_in_mid_pulse(self, after_s=0.0):
        """Runs the real driver in a process and kills it with a valve open. Returns the time just before the kill."""
        with subprocess.Popen([sys.executable, "-c", HOST_IN_MID_PULSE, self.port], cwd=FIRMWARE.parent) as host:
            try:
                due_s = float("inf")
                while time.monotonic() < due_s:
                    assert host.poll() is None
                    self.pump()
                    blowing = self.board.open_valves and self.board.outputs[-1][1]
                    due_s = min(due_s, time.monotonic() + after_s) if blowing else float("inf")
                killed_s = time.monotonic()
            finally:
                host.kill()
            self.pump()
        self.pump()
        return killed_s
