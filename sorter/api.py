"""The Python interface; see docs/python.md. Each function imports what it needs when it runs, so this loads quickly."""

import warnings
from collections.abc import Iterable, Sequence
from os import fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from sorter.errors import SorterError
from sorter.sizing.results import PathName, PhotoResults, ReplayResults

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL.Image import Image

Photo: TypeAlias = "PathName | NDArray[Any] | Image"


class SorterWarning(UserWarning):
    """The result stands, but is not all that was asked for."""


def grade(
    photos: "Photo | Iterable[Photo]",
    *,
    product: PathName | None = None,
    mm_per_px: float | None = None,
    coin_mm: float | None = None,
    target_mm: float | None = None,
    region: Sequence[float] | None = None,
    weight_g: float | None = None,
    screens_mm: Sequence[float] | None = None,
    bgr: bool = False,
) -> PhotoResults:
    """Count, measure and grade the items in photos, as `sorter grade` does.

    A photo is a file, a folder of them, a Pillow image, or an array of rows x columns x RGB; with `bgr`, arrays are in
    OpenCV's order. A photo that fails gives a warning and an `error` in its row. If all fail, SorterError is raised.
    """
    from sorter.photos.grading import PhotoGrader, load_grader
    from sorter.photos.held import sources_of
    from sorter.photos.lot import lot_of
    from sorter.photos.survey import Search, box_of
    from sorter.sizing.summary import Weighing

    search = Search(mm_per_px, coin_mm, target_mm, None if region is None else box_of(region))
    weighing, sources = Weighing(weight_g, screens_mm), sources_of(photos, bgr)
    grader = load_grader(product)
    graded = list(PhotoGrader(grader, search).grade_all(sources))
    errors = [photo.error for photo in graded if photo.error]
    if len(errors) == len(graded):
        raise SorterError(errors[0])
    results = lot_of(graded, grader, search, weighing)
    _warn([*errors, *results.warnings])
    return results


def replay(
    recording: PathName,
    *,
    mm_per_px: float | None = None,
    speed_m_s: float | None = None,
    lines_per_s: float | None = None,
    line: PathName | None = None,
    product: PathName | None = None,
    weight_g: float | None = None,
    screens_mm: Sequence[float] | None = None,
) -> ReplayResults:
    """Follow the items through a video or a folder of frames, as `sorter replay` does, and write nothing.

    Give a scale and a speed to measure them, and a product too to grade them. With a line file and a product in their
    place, or with a daemon's recording alone, each item also has the outcome that it would have had on that line.
    """
    from sorter.recording.measuring import replay_results
    from sorter.recording.no_line import filming_of, set_up_without_line
    from sorter.recording.replay import set_up
    from sorter.sizing.summary import Weighing

    path, weighing = Path(recording), Weighing(weight_g, screens_mm)
    filming = filming_of(mm_per_px, speed_m_s, lines_per_s, has_line=line is not None)
    product_name = _name(product)
    setup = set_up_without_line(path, filming, product_name) if filming else set_up(path, _name(line), product_name)
    results = replay_results(path.name, setup, weighing, with_grades=bool(product or not filming), sorts=not filming)
    _warn(results.warnings)
    return results


def _name(path: PathName | None) -> str | None:
    return None if path is None else fspath(path)


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, SorterWarning, stacklevel=3)
