"""A simulated board's UART on a pty, paced to real time, for any program to drive. Opening it resets the board."""

import subprocess
import sys
import time
from contextlib import closing

from sorter.ejection.driver import BoardLink
from sorter.simulation.board.cable import Cable
from sorter.simulation.board.usb import UsbPort
from tests.firmware.boards import FIRMWARE
from tests.firmware.hosts import make_line

# Holds a valve open with the feeder on, and starts again if a loaded machine lets the heartbeat lapse.
HOST_IN_MID_PULSE = """
import contextlib, sys, time
import numpy as np
from sorter.ejection.driver import BoardLink
from sorter.errors import SorterError
from sorter.items import SHOT
from tests.firmware.hosts import make_line

link = BoardLink(make_line(16, 1, max_pulse_ms=5000, max_duty=1), sys.argv[1])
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
        self._usb = UsbPort()
        self.port = self._usb.path
        board.run(0.001)
        self._started_s = time.monotonic() - board.now_s

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._usb.close()

    def host_s(self, board_s):
        return self._started_s + board_s / self._rate

    def host_pulses(self):
        return [(channel, self.host_s(open_s), self.host_s(close_s)) for channel, open_s, close_s in self.board.pulses]

    def pump(self):
        """The board catches up with real time before it gets new bytes, so it never hears them early."""
        self._usb.wait(0.001)
        opened, received = self._usb.read()
        now_s = time.monotonic()
        sent = self.board.run((now_s - self._started_s) * self._rate)
        if opened:
            self.board.reset()
        else:
            self._to_host.put(sent, now_s)
        self.board.write(received)
        self._usb.write(self._to_host.take(now_s))

    def pump_until(self, condition, most_s=30):
        """Returns the seconds that it took."""
        started_s = time.monotonic()
        while not condition():
            assert time.monotonic() - started_s < most_s
            self.pump()
        return time.monotonic() - started_s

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


def connection_waits_s(board, hardware_watchdog):
    """How long the real driver takes to connect, after opening the port and after each kind of restart."""
    mishaps = {"reset button": board.reset, "hang": lambda: board.hang(with_interrupts_off=False)}
    if hardware_watchdog:
        mishaps["hardware watchdog"] = lambda: board.hang(with_interrupts_off=True)
    with Bridge(board) as bridge, closing(BoardLink(make_line(16, speed_m_s=0.5), bridge.port)) as link:
        link.start()
        waits_s = {"opening": bridge.pump_until(lambda: link.status.connected)}
        for name, mishap in mishaps.items():
            boot_id = link.status.boot_id
            mishap()
            waits_s[name] = bridge.pump_until(lambda old=boot_id: link.status.connected and link.status.boot_id != old)
    return waits_s
