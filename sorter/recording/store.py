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
    """The folder of recordings, kept within its share of the disk. Alarms' recordings go first, the oldest first."""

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
            while sum(self._sizes.values()) + size > self._settings.recordings_bytes:
                # An alarm's recording never displaces one that somebody asked for.
                old = [each for each in self._sizes.keys() - self._writing if _asked(path) or not _asked(each)]
                if not old:
                    return False
                oldest = min(old, key=lambda each: (_asked(each), each.name))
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
