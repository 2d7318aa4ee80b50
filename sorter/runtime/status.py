"""The daemon's status, as the control socket and `sorter status --json` give it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Percentiles = dict[str, float | None]  # by names such as `p99`


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class NoticeStatus(Part):
    code: str
    parameters: dict[str, Any]
    time: float  # seconds since 1970
    cause: str
    remedy: str


class GradeStatus(Part):
    name: str
    outlet: str
    saleable: bool
    sensitivity: float
    adjustable: bool


class LimitStatus(Part):
    name: str
    grade: str
    measurement: str
    edge: Literal["min", "max"]  # of the grade's band
    value: float | None  # None while it is off
    optional: bool  # it is not in the product's file, so it can be off


class ProductStatus(Part):
    name: str
    model: str | None  # its SHA-256
    provider: str | None
    grades: list[GradeStatus]
    limits: list[LimitStatus] = []
    usual_rgb: tuple[int, int, int] | None = None
    classes: list[str]
    taught_models: int = 0  # how often it can go back to the model before
    forecast: dict[str, float | None]


class PresentStatus(Part):
    """Counts since the lot, the product or its model last changed, or the line went between dry runs and sorting."""

    since: float  # seconds since 1970
    dry: bool
    items: int
    grades: dict[str, int]
    outcomes: dict[str, int]
    reasons: dict[str, int]
    dropped_frames: int
    shots_by_nozzle: dict[str, list[int]]


class RecordsStatus(Part):
    lot: str | None
    problem: str | None
    waiting_items: int
    lost_items: int
    lost_events: int


class CameraStatus(Part):
    """The settings that the camera has are further keys."""

    model_config = ConfigDict(extra="allow")

    identity: str | None = None
    connected: bool
    rate_per_s: float | None
    damaged_frames: int
    problem: str | None


class LinkStatus(Part):
    connected: bool
    armed: bool
    feeder: bool
    light: bool
    divert: bool
    open_interlocks: list[str]
    firmware: str | None
    speed_m_s: float | None
    problem: str | None
    counters: dict[str, int]


class Status(Part):
    state: Literal["stopped", "starting", "running", "faulted"]
    stopping: bool
    dry: bool
    line: str
    started: float  # seconds since 1970
    clock_s: float  # the daemon's monotonic clock, which a Start is dated by
    pid: int
    alarms: list[NoticeStatus]
    warnings: list[NoticeStatus]
    items: int
    grades: dict[str, int]
    outcomes: dict[str, int]
    reasons: dict[str, int]
    items_per_s: float
    kg_per_h: float | None
    latency_ms: Percentiles
    recent_latency_ms: Percentiles
    budget_ms: float
    frames: int
    dropped_frames: int
    unseen_items: int
    shots_by_nozzle: dict[str, list[int]]
    present: PresentStatus
    may_sort: bool  # a Start would run the feeder and the valves
    may_feed_dry: bool  # a dry Start would run the feeder
    product: ProductStatus
    can_undo: bool
    lot: str | None
    records: RecordsStatus
    calibration: str | None
    camera: CameraStatus
    opposite_camera: CameraStatus | None = None
    board: LinkStatus
    data_folder: str
