"""Controller for optical grading machines. `grade` and `replay` give its measurements to a script or a notebook."""

import os

from sorter.api import SorterWarning, grade, replay
from sorter.errors import SorterError
from sorter.rows import PhotoItem, PhotoRow, ReplayItem, ReplayNotice, SummaryRow
from sorter.sizing.results import PhotoResults, ReplayResults

__all__ = [
    "PhotoItem",
    "PhotoResults",
    "PhotoRow",
    "ReplayItem",
    "ReplayNotice",
    "ReplayResults",
    "SorterError",
    "SorterWarning",
    "SummaryRow",
    "grade",
    "replay",
]

# Official ONNX Runtime builds send telemetry unless this is set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
