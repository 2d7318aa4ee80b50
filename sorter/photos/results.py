"""What is found in a photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sorter.items import Pixels
from sorter.rows import ScaleSource

Record = dict[str, Any]


class HeldPhoto(NamedTuple):
    """One that is in memory, and in no file."""

    name: Path
    pixels: Pixels


@dataclass(frozen=True)
class GradedPhoto:
    path: Path
    items: Sequence[Record] = ()
    mm_per_px: float | None = None
    scale_source: ScaleSource | None = None
    copy: Path | None = None
    error: str | None = None
    fines: Sequence[Record] = ()  # crumbs: measured, but neither counted nor graded
    left_out: Sequence[str] = ()  # the names of its references

    @property
    def is_in_mm(self) -> bool:
        return self.scale_source in ("given", "coin", "target")
