"""The start step: find the camera and the board, ask a few questions, and write the line file."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import ValidationError

from sorter.calibration.drawing import marked
from sorter.calibration.finding import Check, Finding, NotSeen, check
from sorter.calibration.operator import Operator, Question, choice, count, number
from sorter.calibration.session import Session
from sorter.calibration.watching import still_picture
from sorter.capture.modes import CameraMode, best_for_sorting
from sorter.config.camera import Camera
from sorter.config.line import MAX_NOZZLES, Line
from sorter.ejection.planner import timing_margin_s
from sorter.errors import SorterError

_LINE_FILE = """\
# This file describes the machine, and is yours to edit. What `sorter calibrate` measures is kept in the folder beside
# it, and replaces the rough figures here. A figure that you change afterwards replaces the measured one.
name: {name}

camera:
  source: {source}  # `sorter cameras` lists what is plugged in
  kind: {kind}  # area: ordinary pictures. line: one row at a time
  mm_per_px: {mm_per_px:.4f}  # rough; the scale step measures it
{line_rate}{mode}
transport:
  direction: down  # as seen in the picture; the motion step finds it
  speed_m_s: {speed_m_s:g}  # rough; the motion step measures it

board:
  port: {port}
  # encoder_mm_per_count: 0.1  # if the belt has an encoder

ejectors:  # one bank for each bin that items are blown into, in the order that items reach them
"""
_BANK = """\
  - name: {name}  # products send their grades to banks by this name
    nozzles: {nozzles}
    pitch_mm: {pitch_mm:.3f}  # from one nozzle to the next
    first_nozzle_mm: {first_nozzle_mm:.1f}  # from the picture's left edge; the ejectors step measures it
    distance_mm: {distance_mm:g}  # from where items come into view; likewise
"""
_GUESSED_LINES_PER_S = 5000
_GUESS_MARK = "  # A GUESS. Write the camera's true line rate here, then calibrate"


def write_line_file(session: Session) -> Finding:
    if session.has_line:
        raise SorterError(f"{session.line_file} is there already. Edit it, or name a new file with --line.")
    operator = session.operator
    source = _pick(operator, "camera", session.rig.cameras(), "an rtsp:// address")
    port = _pick(operator, "port", session.rig.ports(), "`none` to add the board later")
    text = "Does the camera take ordinary pictures, or is it a line-scan camera?"
    camera: dict[str, Any] = {"source": source, "kind": operator.ask(choice("kind", text, ("area", "line"), "area"))}
    rate_is_guessed = False
    if camera["kind"] == "line":
        lines_per_s = _ask_line_rate(operator)
        rate_is_guessed = lines_per_s is None
        camera["lines_per_s"] = lines_per_s or _GUESSED_LINES_PER_S
    if mode := _ask_mode(operator, session.rig.modes(_camera_from(camera))):
        camera |= mode._asdict()
    seeing = session.line.model_copy(update={"camera": _camera_from(camera)})
    picture = still_picture(session, seeing)

    view_mm = operator.ask(
        number("view_mm", "Roughly how wide is the belt or chute that the camera sees?", "mm", 20, 5000)
    )
    speed_m_s = operator.ask(number("speed_m_s", "Roughly how fast do items move?", "m/s", 0.02, 20, 1))
    banks: list[dict[str, Any]] = []
    for _ in range(operator.ask(count("banks", "How many rows of nozzles are there?", 1, 32, 1))):
        banks.append(_ask_bank(operator, banks, view_mm))
    name = session.line_file.stem[:80]
    content = _LINE_FILE.format(
        name=_quoted(name),
        source=_quoted(source),
        kind=camera["kind"],
        line_rate=_line_rate_text(seeing.camera.lines_per_s, rate_is_guessed),
        mode=_mode_text(mode),
        mm_per_px=max(view_mm / picture.shape[1], 0.001),
        speed_m_s=speed_m_s,
        port="null  # such as /dev/ttyACM0" if port.lower() == "none" else _quoted(port),
    ) + "".join(_BANK.format(**bank | {"name": _quoted(bank["name"])}) for bank in banks)

    line = Line.model_validate({"camera": seeing.camera, "transport": {"speed_m_s": speed_m_s}, "ejectors": banks})
    margin_ms = 1000 * timing_margin_s(line)
    checks = [
        Check("good", f"The camera gives pictures {picture.shape[1]} pixels wide."),
        check(
            f"The first nozzles leave about {margin_ms:.0f} ms for the camera's and the valves' delays.",
            margin_ms > 50,
            "A USB camera alone can take 50. Move the nozzles further away, or slow the belt.",
            "warning",
        ),
        *_camera_notes(seeing.camera, rate_is_guessed),
    ]
    figures = {"line_file": str(session.line_file), "margin_ms": margin_ms}
    private = seeing.camera.driver == "stream"  # some makers put the password in the path, so any address may hold one
    return Finding(checks, figures, lambda: marked(picture), line_file=content, private=private)


def _camera_from(fields: dict[str, Any]) -> Camera:
    try:
        return Camera(mm_per_px=1, **fields)
    except ValidationError as error:
        raise NotSeen(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


def _ask_line_rate(operator: Operator) -> float | None:
    """None if the operator does not know it."""
    rate = number("lines_per_s", "How many lines a second does it take?", "", 10, 1e6)

    def parse(typed: str) -> float | None:
        return None if typed.lower() == "unknown" else rate.parse(typed)

    return operator.ask(Question(rate.key, rate.text, parse, "unknown"))


def _ask_mode(operator: Operator, modes: list[CameraMode]) -> CameraMode | None:
    if not modes:
        return None
    best = best_for_sorting(modes)
    operator.tell("\nThe camera has these modes.")
    for place, mode in enumerate(modes, 1):
        operator.tell(f"  {place}. {mode}" + ("  (suggested)" if mode == best else ""))
    chosen = operator.ask(count("mode", "Which mode?", 1, len(modes), modes.index(best) + 1))
    return modes[chosen - 1]


def _line_rate_text(lines_per_s: float | None, is_guessed: bool) -> str:
    return f"  lines_per_s: {lines_per_s:g}{_GUESS_MARK if is_guessed else ''}\n" if lines_per_s else ""


def _mode_text(mode: CameraMode | None) -> str:
    if mode is None:
        return ""
    rate = f"  frames_per_s: {mode.frames_per_s:g}\n" if mode.frames_per_s else ""
    return (
        f"  width_px: {mode.width_px}  # after a change of mode, calibrate again\n"
        f"  height_px: {mode.height_px}\n"
        f"  pixel_format: {mode.pixel_format}\n{rate}"
    )


def _camera_notes(camera: Camera, rate_is_guessed: bool) -> Iterator[Check]:
    if rate_is_guessed:
        yield Check(
            "warning",
            f"The line rate of {_GUESSED_LINES_PER_S} a second is a guess, and is marked so in the line file. "
            "Put the true one in `camera.lines_per_s` before the next step.",
        )
    if camera.driver == "recording":
        yield Check(
            "warning",
            "This line's camera is a recording, so it will not arm a real board. "
            "To sort, set `camera.source` to the machine's own camera.",
        )
    if camera.driver == "stream":
        yield Check(
            "good",
            "Only you can read the line file, since the address may hold a password. "
            "For the service, give it the group `sorter` and `chmod 640` it.",
        )


def _pick(operator: Operator, key: str, found: Sequence[tuple[str, str]], otherwise: str) -> str:
    operator.tell(f"\n{len(found) or 'No'} {key}{' was' if len(found) == 1 else 's were'} found.")
    for place, (address, description) in enumerate(found, 1):
        operator.tell(f"  {place}. {description} ({address})")

    def parse(typed: str) -> str:
        if typed.isdecimal() and 1 <= int(typed) <= len(found):
            return found[int(typed) - 1][0]
        if not typed or typed.isdecimal():
            raise ValueError(f"Type a number from the list, a path, or {otherwise}.")
        return typed

    default = "1" if len(found) == 1 else "none" if key == "port" and not found else None
    return operator.ask(Question(key, f"Which {key}? Its number, a path, or {otherwise}", parse, default))


def _ask_bank(operator: Operator, before: list[dict[str, Any]], view_mm: float) -> dict[str, Any]:
    taken = ["accept", *(bank["name"].casefold() for bank in before)]

    def parse(typed: str) -> str:
        if not 0 < len(typed) <= 80 or typed.casefold() in taken:
            raise ValueError(f"Type a short name other than {', '.join(taken)}.")
        return typed

    text = f"Row {len(before) + 1} from the camera: the name of its bin"
    name = operator.ask(Question("bank", text, parse, None if "reject" in taken else "reject"))
    free = MAX_NOZZLES - sum(bank["nozzles"] for bank in before)
    nozzles = operator.ask(count("nozzles", "How many nozzles has it?", 1, free))
    text = "From the middle of its first nozzle to the middle of its last"
    span_mm = operator.ask(number("span_mm", text, "mm", nozzles, 10_000)) if nozzles > 1 else 0
    nearest_mm = before[-1]["distance_mm"] if before else 10
    text = "Roughly how far is it from where items come into the camera's view?"
    return {
        "name": name,
        "nozzles": nozzles,
        "pitch_mm": span_mm / (nozzles - 1) if nozzles > 1 else view_mm,
        "first_nozzle_mm": (view_mm - span_mm) / 2,
        "distance_mm": operator.ask(number("distance_mm", text, "mm", nearest_mm, 20_000)),
    }


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
