"""The real daemon in a process of its own, between a virtual board and a camera on a loopback stream."""

import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import yaml

from sorter.config.calibration import CalibrationStore, Measured, StepRecord, now
from sorter.config.line import Line, load_line
from sorter.errors import SorterError
from sorter.runtime.control import SOCKET_NAME, Control, NoDaemon
from sorter.simulation.board.virtual import VirtualBoard
from sorter.simulation.feed.live import SimulatedBelt, SimulatedFeed

ROOT = Path(__file__).parents[2]
PATIENCE_S = 40

# Slow and lenient, so that it also runs on a loaded PC.
LINE = {
    "name": "rig",
    "camera": {
        "kind": "area",
        "mm_per_px": 0.4,
        "frames_per_s": 40,
        "width_px": 320,
        "height_px": 240,
        "simulation": {"items": "corn", "items_per_s": 60, "lap_s": 0.5},
    },
    "transport": {"speed_m_s": 0.5},
    "ejectors": [{"name": "reject", "distance_mm": 420, "first_nozzle_mm": 4, "pitch_mm": 8, "nozzles": 16}],
    "grading": {"budget_ms": 600, "threads": 1},
    "board": {"heartbeat_ms": 1200},
    "supervision": {"feeder_distance_mm": 0, "most_escaped": 1, "most_ungraded": 0.3, "ring_s": 1},
    "web": {"enabled": False},
}
BY_SIZE = {
    "name": "by-size",
    "grades": [
        {"name": "large", "outlet": "accept", "length_mm": {"min": 11.7}},
        {"name": "small", "outlet": "reject"},
    ],
}


def merged(settings, changes):
    """A value of None removes its key."""
    both = settings | {
        key: merged(settings.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in changes.items()
    }
    return {key: value for key, value in both.items() if value is not None}


def wait_for(condition, what="", timeout_s=PATIENCE_S):
    deadline_s = time.monotonic() + timeout_s
    while not (found := condition()):
        assert time.monotonic() < deadline_s, f"waited in vain: {what() if callable(what) else what}"
        time.sleep(0.02)
    return found


def measure_ejectors(line_file):
    """As if calibration had found the typed figures to be right."""
    values = {
        f"ejectors.{bank.name}.dwell_ms": Measured(value=bank.dwell_ms, typed=bank.dwell_ms, step="ejectors")
        for bank in load_line(line_file).ejectors
    }
    found = {"values": values, "steps": {"ejectors": StepRecord(at=now(), good=True)}}
    CalibrationStore(line_file).save("ejectors", lambda before: before.model_copy(update=found))


class StreamedCamera:
    """Motion JPEG of a rendered feed. `trouble` is "stalled", "unplugged" or "frozen"; `alter` changes pictures."""

    def __init__(self, line, feeding=lambda: True):
        self.trouble, self.alter = None, None
        self._feed = SimulatedFeed(SimulatedBelt(line, Path(), feeding), 0)
        camera = self

        class Handler(BaseHTTPRequestHandler):
            disable_nagle_algorithm = True

            def do_GET(self):
                if camera.trouble != "unplugged":
                    self.send_response(200)
                    self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                    self.end_headers()
                    with suppress(OSError):
                        camera._stream(self.wfile)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/video"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.trouble = "unplugged"
        self._server.shutdown()
        self._server.server_close()

    def _stream(self, client):
        jpeg = b""
        for frame in self._feed:
            if self.trouble == "unplugged":
                return
            if self.trouble != "frozen" or not jpeg:
                image = self.alter(frame.image) if self.alter else frame.image
                jpeg = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 97))[1].tobytes()
            if self.trouble != "stalled":
                header = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                client.write(header + jpeg + b"\r\n")


class Rig:
    """`changes` amend LINE. With `camera={"source": ...}` no stream is served. `product` is a dict or a name.

    Beside a real camera the board passes for a real one, whose ejectors have been `measured`.
    """

    def __init__(self, folder, product=BY_SIZE, line=LINE, measured=True, **changes):
        self.folder, self.data = folder, folder / "data"
        self.settings, self.line_file = merged(line, changes), folder / "line.yaml"
        self.product = self.write("product.yaml", product) if isinstance(product, dict) else product
        self.ask = Control(self.data / SOCKET_NAME).ask
        self.process, self.log, self._measured = None, [], measured

    def __enter__(self):
        with ExitStack() as stack:
            line = Line.model_validate(self.settings)
            self.board = stack.enter_context(VirtualBoard(line.channels))
            found = {
                "board": {"port": "virtual" if line.camera.driver in ("simulator", "recording") else self.board.port}
            }
            if line.camera.source is None:
                self.camera = stack.enter_context(StreamedCamera(line, lambda: self.outputs.feeder))
                found["camera"] = {"source": self.camera.url, "frames_per_s": None}
            self.write(self.line_file.name, merged(self.settings, found))
            if self._measured:
                measure_ejectors(self.line_file)
            stack.callback(self.kill)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def write(self, name, settings):
        (self.folder / name).write_text(yaml.safe_dump(settings))
        return self.folder / name

    def launch(self, *options, module="tests.daemon.launch", **environment):
        command = ["run", "--line", self.line_file, "--product", self.product, "--data", self.data, *options]
        self.process = process = subprocess.Popen(
            [sys.executable, "-m", module, *command],
            cwd=ROOT,
            env=os.environ | {"VIRTUAL_BOARD": self.board.port} | environment,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._reader = threading.Thread(target=lambda: self.log.extend(process.stderr), daemon=True)
        self._reader.start()
        wait_for(self._answers, self._story)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.ended()

    def ended(self):
        code = self.process.wait(PATIENCE_S)
        self._reader.join(PATIENCE_S)
        self.process.stderr.close()
        return code

    @property
    def status(self):
        return self.ask("status")

    @property
    def outputs(self):
        return self.board.outputs()[-1]

    def until(self, condition):
        """The first status that meets it."""
        return wait_for(lambda: status if condition(status := self.status) else None, self._story)

    def warning(self, code):
        warnings = self.until(lambda status: code in codes(status["warnings"]))["warnings"]
        return next(warning for warning in warnings if warning["code"] == code)

    def start_sorting(self):
        """Returns once valves are firing."""
        self.board.pulses()
        self.ask("start")
        wait_for(lambda: len(self.board.pulses()), self._story)

    def recover(self):
        self.until(lambda status: status["camera"]["connected"] and status["board"]["connected"])
        wait_for(self._resets, self._story)

    def safe_after(self, since_s):
        """When the board first stopped the feeder and diverted."""
        changes = self.board.outputs
        return wait_for(lambda: [c.time_s for c in changes() if c.time_s >= since_s and c.divert and not c.feeder])[0]

    def _resets(self):
        with suppress(SorterError):
            return self.ask("reset")

    def _answers(self):
        assert self.process.poll() is None, self._story()
        with suppress(NoDaemon):
            return self.status

    def _story(self):
        return "".join(self.log[-30:])


def codes(notices):
    return [notice["code"] for notice in notices]
