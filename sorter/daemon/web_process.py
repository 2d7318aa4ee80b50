"""The process that serves the operator's page and the plant's signals. The line never waits for it."""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)

_NICENESS = 10
_FIRST_WAIT_S, _LONGEST_WAIT_S = 1.0, 60.0
_STEADY_S = 5  # after which it counts as being up again
_END_S = 3


class WebProcess:
    def __init__(self, socket: Path, line_file: Path) -> None:
        self._command = [sys.executable, "-P", "-m", "sorter.web", "--socket", str(socket), "--line", str(line_file)]
        self._process: subprocess.Popen[bytes] | None = None
        self._started_s, self._failed = 0.0, False
        self._closing, self._lock = threading.Event(), threading.Lock()

    @property
    def problem(self) -> str | None:
        is_up_again = self._process and time.monotonic() - self._started_s > _STEADY_S
        return "Its process has ended." if self._failed and not is_up_again else None

    def start(self) -> None:
        threading.Thread(target=self._keep_up, name="web-process", daemon=True).start()

    def close(self) -> None:
        with self._lock:
            self._closing.set()
            process = self._process
        if process:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_END_S)
            process.kill()

    def _keep_up(self) -> None:
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _NICENESS)  # this thread's, which the child inherits
        wait_s = _FIRST_WAIT_S
        while process := self._launch():
            code = process.wait()
            if process.stdin:
                process.stdin.close()
            if self._closing.is_set():
                return
            self._process, self._failed = None, True
            wait_s = _FIRST_WAIT_S if time.monotonic() - self._started_s > _LONGEST_WAIT_S else wait_s
            log.warning("The web process ended with status %d. It starts again in %g s.", code, wait_s)
            self._closing.wait(wait_s)
            wait_s = min(2 * wait_s, _LONGEST_WAIT_S)

    def _launch(self) -> "subprocess.Popen[bytes] | None":
        environment = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}
        with self._lock:
            if self._closing.is_set():
                return None
            # It ends when its input does, so also when the daemon is killed. Ctrl-C leaves it to show the stop.
            self._process = subprocess.Popen(self._command, stdin=subprocess.PIPE, env=environment, process_group=0)
            self._started_s = time.monotonic()
            return self._process
