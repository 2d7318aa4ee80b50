"""The line file's `camera` section."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from sorter.config.files import Section, fold_case
from sorter.config.sensor import AreaSensor, ScanSensor, Sensor

Driver = Literal["v4l2", "stream", "genicam", "simulator", "recording"]
_STREAM = re.compile(r"(rtsps?|https?|udp|tcp|rtp|srt)://", re.IGNORECASE)
_PASSWORD = re.compile(r"://.*:.*@|[?&_]\w*(pass|pwd|key|token|auth|secret)\w*=", re.IGNORECASE)


class Simulation(Section):
    """What `source: simulator` shows."""

    items: str = "pods"  # a kind that can be rendered, or a folder of photos with a subfolder for each class
    photo_mm_per_px: float = Field(0.14, gt=0, le=20)
    items_per_s: float | None = Field(None, ge=0, le=50_000)
    spacing_mm: float | None = Field(None, gt=0)
    mix: dict[str, float] | None = None
    one_sided: float = Field(0, ge=0, le=1)  # the share of defects that show on one side only
    belt: Annotated[Literal["black", "blue"], BeforeValidator(fold_case)] = "black"
    lap_s: float = Field(3, gt=0, le=8)  # the same items come round after this long; a lap is held in memory
    seed: int = Field(900, ge=0)
    dropped: float = Field(0, ge=0, le=0.5)  # the share of frames that never arrive
    stamp_grid_ms: float = Field(0, ge=0, le=10)  # a USB 2 camera's stamps fall on a grid of 4


class Camera(Section):
    kind: Annotated[Literal["area", "line"], BeforeValidator(fold_case)]
    mm_per_px: float = Field(ge=0.001, le=20)
    lines_per_s: float | None = Field(None, ge=10, le=1e6)
    frames_per_s: float | None = Field(None, gt=0, le=10_000)
    delay_ms: float = Field(0, ge=-1000, le=1000)  # from the exposure to the frame's timestamp

    # The rest is for a live camera. What is left out is locked at the value that the camera has.
    source: str | None = Field(None, repr=False)  # a stream's address may hold a password
    width_px: int | None = Field(None, ge=16, le=32_768)
    height_px: int | None = Field(None, ge=1, le=32_768)  # line scan: rows a frame
    pixel_format: str | None = None
    exposure_ms: float | None = Field(None, gt=0, le=1000)
    gain: float | None = None  # in the camera's own unit
    white_balance: PositiveFloat | tuple[float, float, float] | None = None  # kelvin, or GenICam's red, green, blue
    focus: float | None = None
    features: dict[str, str] = Field(default_factory=dict)  # further GenICam features, set first and in this order
    simulation: Simulation = Simulation()

    @property
    def sensor(self) -> Sensor:
        return ScanSensor(self.lines_per_s) if self.lines_per_s else AreaSensor(self.frames_per_s)

    @property
    def rows_follow_belt(self) -> bool:
        """Whether an encoder that is wired to the camera triggers each row."""
        features = {name.lower(): value.lower() for name, value in self.features.items()}
        return features.get("triggerselector") == "linestart" and features.get("triggermode") in ("on", "true")

    def at_frame_rate(self, frames_per_s: float | None) -> Self:
        """A line-scan camera's times go by its rows, so it stays as it is."""
        return self if self.lines_per_s else self.model_copy(update={"frames_per_s": frames_per_s})

    @property
    def driver(self) -> Driver | None:
        return _driver_of(self.source) if self.source else None

    @property
    def address(self) -> str:
        """What follows `genicam:` or `recording:`."""
        return (self.source or "").partition(":")[2].strip()

    @property
    def shown_source(self) -> str:
        """Without a stream's user, password and query."""
        source = self.source or ""
        return re.sub(r"://.*@", "://", source).partition("?")[0] if self.driver == "stream" else source

    @property
    def has_password(self) -> bool:
        return self.driver == "stream" and _PASSWORD.search(self.source or "") is not None

    @field_validator("source")
    @classmethod
    def _is_a_source(cls, source: str | None) -> str | None:
        if source is not None and _driver_of(source) is None:
            raise ValueError(
                "`camera.source` is not understood. Write a path under /dev/v4l/by-id, an rtsp:// or http:// address, "
                "`genicam`, `genicam:SERIAL`, `recording:PATH` or `simulator`. `sorter cameras` lists them."
            )
        return source

    @model_validator(mode="after")
    def _line_rate_fits_kind(self) -> Self:
        if self.kind == "line" and self.lines_per_s is None:
            raise ValueError("a line-scan camera needs `lines_per_s`. Add its line rate.")
        if self.kind == "area" and self.lines_per_s is not None:
            raise ValueError("an area camera has no `lines_per_s`. Remove it, or write `kind: line`.")
        return self


def _driver_of(source: str) -> Driver | None:
    if _STREAM.match(source):
        return "stream"
    if source.startswith("/dev/") or source.isdecimal():
        return "v4l2"
    word, _, rest = source.partition(":")
    named: dict[str, Driver] = {"genicam": "genicam"} if rest else {"genicam": "genicam", "simulator": "simulator"}
    return "recording" if word.lower() == "recording" and rest.strip() else named.get(word.lower())
