"""The line file, which describes the machine."""

import logging
import math
import shlex
import stat
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from sorter import shipped
from sorter.config.board import Board
from sorter.config.camera import Camera
from sorter.config.files import Section, fold_case, load_yaml
from sorter.config.plant import Modbus, Mqtt
from sorter.config.records import Records
from sorter.config.sensor import Sensor
from sorter.config.supervision import Supervision
from sorter.config.web import Web

log = logging.getLogger(__name__)

MAX_NOZZLES = 1024
_QUIET_S = 0.5

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]
Direction = Annotated[Literal["down", "up", "left", "right"], BeforeValidator(fold_case)]
Triple = tuple[float, float, float]


class Transport(Section):
    direction: Direction = "down"
    speed_m_s: float = Field(gt=0, le=20)  # at the picture's upstream edge, or the scan line
    acceleration_m_s2: float = Field(0, ge=-10, le=10)
    prediction: Annotated[Literal["own", "fixed"], BeforeValidator(fold_case)] = "own"
    speed_scatter: float = Field(0.01, ge=0, le=0.5)  # between items, as a share of the speed


class Bank(Section):
    name: Name
    distance_mm: float = Field(gt=0, le=20_000)
    first_nozzle_mm: float  # the place of the leftmost nozzle
    pitch_mm: float = Field(gt=0)
    nozzles: int = Field(ge=1, le=MAX_NOZZLES)
    mirrored: bool = False  # nozzle 0 is the rightmost
    open_lag_ms: float = Field(0, ge=0, le=500)
    close_lag_ms: float = Field(0, ge=0, le=500)
    min_pulse_ms: float = Field(1, gt=0, le=500)
    dwell_ms: float = Field(0, ge=0, le=500)  # air added to every pulse, half before and half after
    cover: float = Field(0.5, gt=0, le=2)  # the share of an item's extent, about its centre, that gets air


class Vision(Section):
    threshold: Annotated[
        Annotated[int, Field(ge=1, le=254)] | Literal["auto", "otsu", "iterative"], BeforeValidator(fold_case)
    ] = "auto"
    region_px: tuple[int, int, int, int] | None = None  # left, top, right, bottom; line scan uses left and right
    min_area_mm2: float | None = Field(None, gt=0)
    outline_mm: float = Field(0.6, gt=0)  # outlines are traced on a grid no coarser than this
    split_touching: bool = True
    follow_drift: bool = True
    every_frame: bool = False  # otherwise frames that would show nothing new are skipped


class Optics(Section):
    """Where a pixel lies, in place of `mm_per_px`.

    With r = |pixel - centre_px| / radius_px, the lens is undone by scaling that offset by 1 + k1 r² + k2 r⁴. The
    homography then gives mm from the middle of the picture's left and top edges. A pixel's centre is at +0.5.
    Line scan uses x alone, taking y as 0 and the centre's y as 0.
    """

    homography: tuple[Triple, Triple, Triple]
    centre_px: tuple[float, float] = (0, 0)
    radius_px: float = Field(1, gt=0)
    k1: float = 0
    k2: float = 0


class Colour(Section):
    """Corrections to crops: first the gain at the item's place, then the matrix on blue, green and red."""

    flat_field: tuple[tuple[float, ...], ...] | None = None  # gains at the centres of a grid's cells over the picture
    matrix: tuple[Triple, Triple, Triple] | None = None


class Grading(Section):
    provider: Annotated[Literal["auto", "cpu", "cuda"], BeforeValidator(fold_case)] = "auto"
    threads: int = Field(2, ge=1, le=64)
    budget_ms: float = Field(20, gt=0, le=5000)


class OppositeCamera(Camera):
    """It sees the items' other side. The edges are those of its picture after mirroring, in the first camera's mm."""

    mirrored: bool = False  # across the travel
    across_mm: float = Field(0, ge=-5000, le=5000)  # its left edge, or its top edge if items go sideways
    along_mm: float = Field(0, ge=-20_000, le=20_000)  # its upstream edge, or its scan line
    direction: Direction | None = None  # of the travel in its picture; by default as in the first camera's
    vision: Vision = Vision()
    colour: Colour = Colour()


class Line(Section):
    version: int = 1
    name: Name = "line"
    camera: Camera
    opposite_camera: OppositeCamera | None = None
    transport: Transport
    ejectors: tuple[Bank, ...] = Field(min_length=1, max_length=32)
    vision: Vision = Vision()
    optics: Optics | None = None
    colour: Colour = Colour()
    grading: Grading = Grading()
    board: Board = Board()
    supervision: Supervision = Supervision()
    records: Records = Records()
    web: Web = Web()
    modbus: Modbus | None = None
    mqtt: Mqtt | None = None

    @property
    def sensor(self) -> Sensor:
        return self.camera.sensor

    @property
    def sides(self) -> "tuple[Line, ...]":
        """The line as each of its cameras sees it."""
        if (opposite := self.opposite_camera) is None:
            return (self,)
        speed_m_s = math.sqrt(_squared_speed_at(self.transport, opposite.along_mm))
        travel = {"speed_m_s": speed_m_s, "direction": opposite.direction or self.transport.direction}
        banks = (
            bank.model_copy(update={"distance_mm": bank.distance_mm - opposite.along_mm}) for bank in self.ejectors
        )
        own: dict[str, Any] = {
            "camera": Camera.model_construct(**{name: getattr(opposite, name) for name in Camera.model_fields}),
            "opposite_camera": None,
            "transport": self.transport.model_copy(update=travel),
            "ejectors": tuple(banks),
            "vision": opposite.vision,
            "optics": None,
            "colour": opposite.colour,
            "supervision": self.supervision.model_copy(update={"light_patch_px": None}),
        }
        return self, OppositeLine.model_construct(**dict(self) | own, whole=self)

    @property
    def without_opposite(self) -> "Line":
        return self.model_copy(update={"opposite_camera": None})

    @property
    def sideways(self) -> bool:
        """Whether items cross the picture along its rows."""
        return self.sensor.direction(self.transport.direction) in ("left", "right")

    def crossing_s(self, width_px: int, height_px: int) -> float:
        """How long an item is in the view of a camera whose frames have this size; 0 in line scan."""
        along_px = width_px if self.sideways else self.sensor.view_rows(height_px)
        return along_px * self.camera.mm_per_px / 1000 / self.transport.speed_m_s

    def at_frame_rate(self, frames_per_s: float | None) -> Self:
        return self.model_copy(update={"camera": self.camera.at_frame_rate(frames_per_s)})

    @property
    def first_channels(self) -> list[int]:
        """Each bank's first board channel: banks take channels one after another."""
        return [0, *accumulate(bank.nozzles for bank in self.ejectors[:-1])]

    @property
    def channels(self) -> int:
        return sum(bank.nozzles for bank in self.ejectors)

    @property
    def flight_s(self) -> float:
        """From coming into view to the last bank."""
        return self.ejectors[-1].distance_mm / 1000 / self.transport.speed_m_s

    @property
    def run_out_s(self) -> float:
        """From the feeder to the last bank."""
        return self.supervision.feeder_distance_mm / 1000 / self.transport.speed_m_s + self.flight_s

    @property
    def clearing_s(self) -> float:
        """How long no item must have been seen before the belt counts as empty."""
        return self.flight_s + _QUIET_S

    @property
    def reaction_s(self) -> float:
        """The longest that it may take from an exposure until air flows at the first bank."""
        lags_ms = self.camera.delay_ms + self.board.lead_ms + self.ejectors[0].open_lag_ms
        return (self.grading.budget_ms + lags_ms) / 1000

    @property
    def has_password(self) -> bool:
        cameras = any(side.camera.has_password for side in self.sides)
        return bool(cameras or self.web.password or (self.mqtt and self.mqtt.password))

    @model_validator(mode="after")
    def _is_a_machine(self) -> Self:
        if self.version != 1:
            raise ValueError(f"this sorter reads line files of version 1, not {self.version}. Update sorter.")
        names = [bank.name.casefold() for bank in self.ejectors]
        if "accept" in names or len(set(names)) < len(names):
            raise ValueError("each bank needs a name of its own, and `accept` is what falls through. Rename one.")
        for before, after in pairwise(self.ejectors):
            if after.distance_mm < before.distance_mm:
                raise ValueError(f"items reach `{after.name}` before `{before.name}`. List the banks in that order.")
        if self.channels > MAX_NOZZLES:
            raise ValueError(f"{self.channels} nozzles are more than the {MAX_NOZZLES} that a line can have.")
        last, transport = self.ejectors[-1], self.transport
        if _squared_speed_at(transport, last.distance_mm) <= 0:
            raise ValueError(f"items would stop before `{last.name}`. Check `acceleration_m_s2` and `speed_m_s`.")
        return self

    @model_validator(mode="after")
    def _opposite_camera_has_its_place(self) -> Self:
        if (opposite := self.opposite_camera) is None:
            return self
        if (
            opposite.along_mm >= self.ejectors[0].distance_mm
            or _squared_speed_at(self.transport, opposite.along_mm) <= 0
        ):
            raise ValueError("`opposite_camera.along_mm` is not on the items' way to the first bank. Measure it again.")
        if opposite.source and opposite.source == self.camera.source and opposite.driver != "simulator":
            raise ValueError("`camera` and `opposite_camera` have the same `source`. Give each its own.")
        return self


class OppositeLine(Line):
    """A line as its opposite camera sees it."""

    whole: Line


def _squared_speed_at(transport: Transport, along_mm: float) -> float:
    return transport.speed_m_s**2 + 2 * transport.acceleration_m_s2 * along_mm / 1000


def load_line(name_or_path: str | Path) -> Line:
    """The line as typed, without its calibration."""
    path = shipped.find_file(name_or_path, shipped.LINES, ".yaml")
    line = load_yaml(path, Line)
    # Only a warning: the service may be reading the file by that very permission, and a refusal protects nothing.
    if line.has_password and path.stat().st_mode & stat.S_IROTH:
        log.warning(
            "%s holds a password, and its mode lets every user read it. Run `chmod o= %s`; "
            "for the service, give it the group `sorter` first.",
            path,
            shlex.quote(str(path)),
        )
    return line
