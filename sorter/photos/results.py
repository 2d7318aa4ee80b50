"""What is found in a photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Record = dict[str, Any]
ScaleSource = Literal["given", "model", "estimated"]


@dataclass(frozen=True)
class GradedPhoto:
    path: Path
    items: Sequence[Record] = ()
    mm_per_px: float | None = None
    scale_source: ScaleSource | None = None
    copy: Path | None = None
    error: str | None = None
    fines: Sequence[Record] = ()  # crumbs: measured, but neither counted nor graded
