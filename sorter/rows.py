"""The rows of the Python interface. They are plain dicts, so `pandas.DataFrame` takes a list of them as it is."""

from typing import Literal, NotRequired, TypedDict

# `given`, `coin` and `target` are true scales. The others are only what a model was shown.
ScaleSource = Literal["given", "coin", "target", "model", "estimated"]

_WithClass = TypedDict("_WithClass", {"class": NotRequired[str | None]})


class _Measured(TypedDict):
    clump: bool
    roundness: float
    lab_l: float
    lab_a: float
    lab_b: float


class PhotoItem(_Measured, _WithClass):
    """An item, or a fine, in a photo. The keys that are not required come with a product."""

    file: str
    number: int
    x_px: float
    y_px: float
    length_px: float
    width_px: float
    area_px2: float
    perimeter_px: float
    length_mm: float | None
    width_mm: float | None
    area_mm2: float | None
    perimeter_mm: float | None
    at_edge: bool
    grade: NotRequired[str]
    graded_as: NotRequired[str | None]
    confidence: NotRequired[float | None]
    outlet: NotRequired[str]
    reason: NotRequired[str]
    skin_damage: NotRequired[float]
    lightness: NotRequired[float]
    colour_distance: NotRequired[float]
    spot_mm2: NotRequired[float]


class PhotoRow(TypedDict):
    file: str
    count: int
    fines: int
    mm_per_px: float | None
    scale: ScaleSource | None
    left_out: str  # what was seen and not counted: `coin`, `target` and `colour chart`, between commas
    copy: str | None
    error: str | None


# Its keys depend on the screens, the grades and whether there is a scale.
SummaryRow = dict[str, str | int | float | None]


class ReplayItem(TypedDict):
    """An item of a recording. A line and a product give the keys from `arrives_s` on; measuring alone, those before."""

    id: int
    seen_s: float
    x_mm: float
    length_mm: float
    width_mm: float
    area_mm2: float
    perimeter_mm: NotRequired[float]
    roundness: NotRequired[float]
    lab_l: NotRequired[float]
    lab_a: NotRequired[float]
    lab_b: NotRequired[float]
    clump: NotRequired[bool]
    at_edge: NotRequired[bool]
    arrives_s: NotRequired[float]
    grade: NotRequired[str]
    confidence: NotRequired[float]
    outlet: NotRequired[str]
    outcome: NotRequired[str]
    reason: NotRequired[str]


class ReplayNotice(TypedDict):
    code: str
    level: Literal["alarm", "warning"]
    time_s: float
    since_s: NotRequired[float]  # when the fault began, where that was earlier
    cause: str
    remedy: str
