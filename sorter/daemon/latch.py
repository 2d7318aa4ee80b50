"""A file that is there from arming until an orderly stop or a reset, so that a crash or a restart clears no alarm.

It holds the alarm, if there was time for one.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from sorter.config.stored import overwrite_in_place, read_versioned
from sorter.errors import SorterError
from sorter.monitors.notices import Notice

_RESERVED_BYTES = 16_384
_LONGEST_DETAIL = 1000  # so that the alarm fits


class _LatchedAlarm(BaseModel):
    version: int = 1
    code: str
    parameters: dict[str, Any]
    at: float


class CrashLatch:
    """It is set by renaming a file that was made beforehand, since a full disk has no room for a new one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._set, self._spare = folder / "unfinished", folder / "finished"
        with suppress(OSError):  # `set` tries again
            _empty(self._spare)

    @property
    def is_set(self) -> bool:
        return self._set.exists()

    def keep(self, alarm: Notice, at: float) -> None:
        """Only while it is set: an alarm that never let the line arm comes again at the next start."""
        parameters = {
            name: value[:_LONGEST_DETAIL] if isinstance(value, str) else value
            for name, value in alarm.parameters.items()
        }
        text = json.dumps(_LatchedAlarm(code=alarm.code, parameters=parameters, at=at).model_dump(), default=str)
        if self.is_set:
            with suppress(OSError):  # the next daemon then knows only that there was one
                overwrite_in_place(self._set, text.encode(), _RESERVED_BYTES)

    def kept_alarm(self) -> tuple[Notice, float] | None:
        """With its time. None after a crash, or if this version cannot put it into words."""
        with suppress(OSError, SorterError, LookupError):
            kept = read_versioned(self._set.read_bytes(), _LatchedAlarm, self._set, "")
            alarm = Notice(kept.code, kept.parameters)
            if alarm.cause:
                return alarm, kept.at
        return None

    def set(self) -> None:
        """Raises if it cannot, since a crash could then end in the feeder starting by itself."""
        try:
            if not self._spare.exists():
                _empty(self._spare)
            self._spare.replace(self._set)
            self._outlast_a_power_cut()
        except OSError as error:
            raise SorterError(f"Nothing can be written in {self._folder}: {error.strerror}. Check the disk.") from None

    def clear(self) -> None:
        with suppress(OSError):  # if it stays, the next daemon asks for a reset
            self._set.replace(self._spare)
            _empty(self._spare)

    def _outlast_a_power_cut(self) -> None:
        folder = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _empty(path: Path) -> None:
    overwrite_in_place(path, b"", _RESERVED_BYTES)
