"""The daemon's folder of recordings."""

import logging
import shutil
import threading
import time
from pathlib import Path

from sorter.config.records import Records

log = logging.getLogger(__name__)

ASKED_FOR = "record"  # why a recording was made, where it was not for an alarm


class RecordingStore:
    """Kept within its share of the disk. The oldest alarms' recordings make room, and never one that was asked for."""

    def __init__(self, folder: Path, settings: Records) -> None:
        self.folder, self._settings = folder, settings
        self._lock = threading.Lock()
        self._sizes: dict[Path, int] = {}
        self._writing: set[Path] = set()

    def open(self, why: str) -> Path:
        with self._lock:
            self.folder.mkdir(exist_ok=True)
            stored = [path for path in self.folder.iterdir() if path.is_dir() and path.name[:4].isdecimal()]
            self._sizes = {path: self._sizes.get(path) or size_of(path) for path in stored}
            path = self.folder / f"{time.strftime('%Y-%m-%d-%H%M%S')}.{int(time.time() % 1 * 1000):03}-{why}"
            path.mkdir()
            self._sizes[path] = 0
            self._writing.add(path)
            return path

    def make_room(self, path: Path, size: int) -> bool:
        """Whether `size` more bytes may be written."""
        with self._lock:
            removable = [each for each in self._sizes.keys() - self._writing if not _asked(each)]
            kept_bytes = sum(taken for each, taken in self._sizes.items() if each not in removable)
            if kept_bytes + size > self._settings.recordings_bytes:
                return False
            while sum(self._sizes.values()) + size > self._settings.recordings_bytes:
                removable.remove(oldest := min(removable))
                log.info("Removing the recording %s, to stay within `records.max_disk_mb`.", oldest)
                shutil.rmtree(oldest, ignore_errors=True)
                del self._sizes[oldest]
            return shutil.disk_usage(path).free - size >= self._settings.keep_free_mb * 1e6

    def grew(self, path: Path, size: int) -> None:
        with self._lock:
            self._sizes[path] += size

    def close(self, path: Path) -> None:
        with self._lock:
            self._sizes[path] = size_of(path)
            self._writing.discard(path)


def _asked(path: Path) -> bool:
    return path.name.endswith(f"-{ASKED_FOR}")


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
