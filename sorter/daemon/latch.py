"""A file that is there from arming until an orderly stop or a reset, so that a crash or a restart clears no alarm."""

import os
from contextlib import suppress
from pathlib import Path

from sorter.errors import SorterError


class CrashLatch:
    """It is set by renaming a file that was made beforehand, since a full disk has no room for a new one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._set, self._spare = folder / "unfinished", folder / "finished"
        with suppress(OSError):  # `set` tries again
            self._spare.touch()

    @property
    def is_set(self) -> bool:
        return self._set.exists()

    def set(self) -> None:
        """Raises if it cannot, since a crash could then end in the feeder starting by itself."""
        try:
            if not self._spare.exists():
                self._spare.touch()
            self._spare.replace(self._set)
            self._outlast_a_power_cut()
        except OSError as error:
            raise SorterError(f"Nothing can be written in {self._folder}: {error.strerror}. Check the disk.") from None

    def clear(self) -> None:
        with suppress(OSError):  # if it stays, the next daemon asks for a reset
            self._set.replace(self._spare)

    def _outlast_a_power_cut(self) -> None:
        folder = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
