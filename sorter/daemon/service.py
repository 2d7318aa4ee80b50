"""Living under systemd: notifications, log lines for journald, and real-time priority."""

import logging
import logging.handlers
import os
import queue
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

PRIORITY = 20
_URGENT_THREADS = ("frames", "capture", "board-link", "grading_0", "gpu_0")
_SYSLOG_LEVELS = {logging.INFO: 6, logging.WARNING: 4}
_SYSLOG_ERROR = 3


def notify(message: str) -> None:
    """As sd_notify(3). Without systemd it does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender, suppress(OSError):
            sender.sendto(message.encode(), f"\0{address[1:]}" if address.startswith("@") else address)


def may_take_priority() -> bool:
    """Found by trying, on a thread of its own: limits, capabilities and cgroups all have a say."""
    with ThreadPoolExecutor(1) as trial:
        return trial.submit(_hurry, 0).exception() is None


def take_priority() -> None:
    """For the threads that a shot waits on: ours by name, and those of libraries, such as the model's."""
    unhurried = {thread.native_id for thread in threading.enumerate() if thread.name not in _URGENT_THREADS}
    for task in Path("/proc/self/task").iterdir():
        if int(task.name) not in unhurried:
            with suppress(ProcessLookupError):
                _hurry(int(task.name))


def _hurry(thread_id: int) -> None:
    os.sched_setscheduler(thread_id, os.SCHED_RR | os.SCHED_RESET_ON_FORK, os.sched_param(PRIORITY))


class _JournalFormatter(logging.Formatter):
    """journald adds the time, and takes each line's priority from its prefix."""

    def format(self, record: logging.LogRecord) -> str:
        prefix = f"<{_SYSLOG_LEVELS.get(record.levelno, _SYSLOG_ERROR)}>"
        return "\n".join(prefix + line for line in super().format(record).splitlines())


class _DroppingHandler(logging.handlers.QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self.queue.put_nowait(record)


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Through a bounded queue, so that a log that nobody reads holds nothing up."""
    stream, waiting = logging.StreamHandler(), queue.Queue[logging.LogRecord | None](maxsize=1000)
    plain = logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S")
    stream.setFormatter(_JournalFormatter() if os.environ.get("JOURNAL_STREAM") else plain)

    def write() -> None:
        while record := waiting.get():
            stream.emit(record)

    writer = threading.Thread(target=write, name="log", daemon=True)
    writer.start()
    logger, handler = logging.getLogger("sorter"), _DroppingHandler(waiting)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        with suppress(queue.Full):
            waiting.put_nowait(None)
        writer.join(1)
