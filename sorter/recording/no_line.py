"""A pipeline for a recording of which only the scale and the speed are known. It has no nozzles to aim."""

from dataclasses import dataclass
from pathlib import Path

from sorter.capture.folder import UntimedError
from sorter.capture.recordings import Recording, open_recording
from sorter.config.camera import Camera
from sorter.config.line import Bank, Line, Transport
from sorter.config.product import ACCEPT_NAME, Grade, Product, load_product
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.recording.replay import ReplaySetup, prepare
from sorter.tracking.frame_rate import measure_heading

_COUNTING = Product(name="items", grades=(Grade(name="item", outlet=ACCEPT_NAME),))
_FAR_MM = 20_000
_SPARE_S = 0.5  # from the end of the view to the banks, so that no item has to be settled early
_NOMINAL_FRAMES_PER_S = 60
_SAME_SPEED = 0.1


@dataclass(frozen=True)
class Filming:
    """`scan_rate_per_s` is a line-scan camera's."""

    mm_per_px: float
    speed_m_s: float
    scan_rate_per_s: float | None = None

    def __post_init__(self) -> None:
        if not 0.001 <= self.mm_per_px <= 20:
            raise SorterError(f"--mm-per-px is {self.mm_per_px:g}. Give the width of one pixel in mm, up to 20.")
        if not 0 < self.speed_m_s <= 20:
            raise SorterError(f"--speed-m-s is {self.speed_m_s:g}. Give the belt's speed in m/s, up to 20.")
        if self.scan_rate_per_s is not None and not 10 <= self.scan_rate_per_s <= 1e6:
            raise SorterError(f"--lines-per-s is {self.scan_rate_per_s:g}. Give the line rate, from 10 to a million.")


def filming_of(
    mm_per_px: float | None, speed_m_s: float | None, scan_rate_per_s: float | None, has_line: bool
) -> Filming | None:
    """None where nothing is given, so that a line file must say it."""
    if (mm_per_px, speed_m_s, scan_rate_per_s) == (None, None, None):
        return None
    if has_line:
        raise SorterError("A line file has its own scale and speed. Give --line, or --mm-per-px and --speed-m-s.")
    if mm_per_px is None or speed_m_s is None:
        raise SorterError("Give both --mm-per-px and --speed-m-s. For an ordinary camera, a rough speed will do.")
    return Filming(mm_per_px, speed_m_s, scan_rate_per_s)


def set_up_without_line(path: Path, filming: Filming, product_name: str | None = None) -> ReplaySetup:
    grader = Grader.load(load_product(product_name) if product_name else _COUNTING)
    kind = "line" if filming.scan_rate_per_s else "area"
    camera = Camera(kind=kind, mm_per_px=filming.mm_per_px, lines_per_s=filming.scan_rate_per_s)
    line = Line(camera=camera, transport=Transport(speed_m_s=filming.speed_m_s), ejectors=_banks(grader, _FAR_MM))
    notes: list[str] = []
    if not filming.scan_rate_per_s:
        line, notes = _as_seen(path, line)
    frames = open_recording(path, line.camera)
    view_mm = max(next(iter(frames)).image.shape) * filming.mm_per_px
    distance_mm = min(view_mm + 1000 * _SPARE_S * line.transport.speed_m_s, _FAR_MM)
    line = line.model_copy(update={"ejectors": _banks(grader, distance_mm)})
    return ReplaySetup(frames, prepare(frames, line, grader), None, notes)


def _banks(grader: Grader, distance_mm: float) -> tuple[Bank, ...]:
    """Stand-ins for the product's outlets, each with one nozzle as wide as any belt."""
    names = {name.casefold(): name for name in grader.rules.outlet_names if name.casefold() != ACCEPT_NAME}
    return tuple(
        Bank(name=name, distance_mm=distance_mm, first_nozzle_mm=0, pitch_mm=_FAR_MM, nozzles=1)
        for name in names.values()
    )


def _as_seen(path: Path, line: Line) -> tuple[Line, list[str]]:
    """With the direction that the frames show, and with their speed, or their rate if they have no times."""
    recording = _if_timed(path, line.camera)
    timed = recording is not None
    nominal = line if timed else line.at_frame_rate(_NOMINAL_FRAMES_PER_S)
    heading = measure_heading(open_recording(path, nominal.camera) if recording is None else recording, nominal, timed)
    if heading is None:
        raise SorterError(
            f"Nothing in {path} is seen to travel from frame to frame. For a line-scan camera, give --lines-per-s. "
            "For still pictures, use `sorter grade`."
        )
    typed_m_s = line.transport.speed_m_s
    speed_m_s = min(heading.speed_m_s, 20) if timed else typed_m_s
    line = line.model_copy(update={"transport": Transport(direction=heading.direction, speed_m_s=speed_m_s)})
    if not timed:
        rate = _NOMINAL_FRAMES_PER_S * typed_m_s / heading.speed_m_s
        return line.at_frame_rate(rate), [
            f"The frames have no times. At {typed_m_s:g} m/s, they are {rate:.2f} a second."
        ]
    if abs(speed_m_s / typed_m_s - 1) < _SAME_SPEED:
        return line, []
    return line, [
        f"The items move at {speed_m_s:.3g} m/s, not {typed_m_s:g}, and are followed at that speed. Unless the speed "
        "was a guess or the film is in slow motion, --mm-per-px is wrong, and so is every size."
    ]


def _if_timed(path: Path, camera: Camera) -> Recording | None:
    try:
        return open_recording(path, camera)
    except UntimedError:
        return None
