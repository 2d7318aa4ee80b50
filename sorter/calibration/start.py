"""The start step: find the camera and the board, ask a few questions, and write the line file."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from sorter.calibration.drawing import marked
from sorter.calibration.finding import Check, Finding, NotSeen, check
from sorter.calibration.operator import Operator, Question, choice, count, number
from sorter.calibration.session import Session
from sorter.calibration.watching import still_picture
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
{line_rate}  mm_per_px: {mm_per_px:.4f}  # rough; the scale step measures it
  # width_px: 1280  # ask for another mode than the camera's usual one, then calibrate again
  # height_px: 720
  # frames_per_s: 60
  # pixel_format: MJPG  # many USB cameras are quick only in this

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


def write_line_file(session: Session) -> Finding:
    if session.has_line:
        raise SorterError(f"{session.line_file} is there already. Edit it, or name a new file with --line.")
    operator = session.operator
    source = _pick(operator, "camera", session.rig.cameras(), "an rtsp:// address")
    port = _pick(operator, "port", session.rig.ports(), "`none` to add the board later")
    text = "Does the camera take ordinary pictures, or is it a line-scan camera?"
    camera: dict[str, Any] = {"source": source, "kind": operator.ask(choice("kind", text, ("area", "line"), "area"))}
    if camera["kind"] == "line":
        camera["lines_per_s"] = operator.ask(
            number("lines_per_s", "The lines a second to run it at", "", 10, 1e6, 5000)
        )
    try:
        seeing = session.line.model_copy(update={"camera": Camera(mm_per_px=1, **camera)})
    except ValidationError as error:
        raise NotSeen(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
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
        line_rate=f"  lines_per_s: {camera['lines_per_s']:g}\n" if "lines_per_s" in camera else "",
        mm_per_px=max(view_mm / picture.shape[1], 0.001),
        speed_m_s=speed_m_s,
        port="null  # such as /dev/ttyACM0" if port.lower() == "none" else _quoted(port),
    ) + "".join(_BANK.format(**bank | {"name": _quoted(bank["name"])}) for bank in banks)

    line = Line.model_validate({"camera": seeing.camera, "transport": {"speed_m_s": speed_m_s}, "ejectors": banks})
    margin_ms = 1000 * timing_margin_s(line)
    checks = [
        Check("good", f"The camera gives pictures {picture.shape[1]} pixels wide."),
        check(
            f"That leaves about {margin_ms:.0f} ms for the camera's and the valves' delays.",
            margin_ms > 50,
            "A USB camera alone can take 50. Move the nozzles further away, or slow the belt.",
            "warning",
        ),
    ]
    figures = {"line_file": str(session.line_file), "margin_ms": margin_ms}
    return Finding(checks, figures, lambda: marked(picture), line_file=content)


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
