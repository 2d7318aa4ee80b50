"""The line file's `records` section, and where sorter keeps its data."""

import os
from pathlib import Path

from pydantic import Field

from sorter.config.files import Section

FOLDER_VARIABLE = "SORTER_DATA"
SERVICE_FOLDER = Path("/var/lib/sorter")


class Records(Section):
    max_disk_mb: float = Field(10_000, ge=100, le=1e8)  # the database and the recordings together
    recordings_share: float = Field(0.4, ge=0, le=0.9)
    keep_free_mb: float = Field(200, ge=0)  # of the disk, for the rest of the PC
    pictures_per_grade: int = Field(24, ge=0, le=200)  # in each lot
    sample_items: int = Field(4000, ge=0, le=20_000)  # of each lot's accepted items, for a person to check

    @property
    def recordings_bytes(self) -> int:
        return int(self.max_disk_mb * 1e6 * self.recordings_share)

    @property
    def database_bytes(self) -> int:
        return int(self.max_disk_mb * 1e6) - self.recordings_bytes


def data_folder(given: Path | None = None) -> Path:
    """Where this user's daemon keeps its data. It may not exist yet."""
    if chosen := given or os.environ.get(FOLDER_VARIABLE):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "sorter"


def find_data_folder(given: Path | None = None) -> Path:
    """For commands that read a daemon's data: the folder named, else the installed service's, else this user's."""
    if not given and not os.environ.get(FOLDER_VARIABLE) and SERVICE_FOLDER.is_dir():
        return SERVICE_FOLDER
    return data_folder(given)
