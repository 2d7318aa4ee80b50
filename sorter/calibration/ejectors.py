"""The ejectors step: the feeder, every valve, the nozzles' places, and the delay and dwell."""

from typing import Any

import numpy as np

from sorter.calibration.aiming import HANDFUL, Aiming
from sorter.calibration.drawing import plotted
from sorter.calibration.feeder import try_feeder
from sorter.calibration.finding import Check, Finding, check
from sorter.calibration.operator import choice
from sorter.calibration.session import Session
from sorter.calibration.valves import ask_go_ahead, map_nozzles, try_valves
from sorter.config.line import Line
from sorter.ejection.planner import check_timing
from sorter.errors import SorterError
from sorter.items import Pixels
from sorter.runtime.machine import with_values

_DELAYS_MS = (-10.0, 150.0)  # a ruler's error can make it seem negative
_BANKS_DIFFER_MS = 15
_MOST_DOUBT_MM = 3  # of travel
_LEAST_BLOWN = 0.95


def measure_ejectors(session: Session) -> Finding:
    if not session.rig.live:
        raise SorterError("The ejectors need the machine itself. Run this step without a recording or a photo.")
    operator, banks = session.operator, range(len(session.line.ejectors))
    default = "all" if operator.can_answer("blown") else "valves"
    whole = operator.ask(choice("part", "Do all of it, or only try the valves?", ("all", "valves"), default)) == "all"
    if whole:
        session.need_background()
    ask_go_ahead(session)
    checks = [try_feeder(session)] if whole else []
    if not Finding(checks).good:
        return Finding(checks, {"handfuls": 0})
    checks += [try_valves(session, index) for index in banks]
    values: dict[str, Any] = {}
    figures: dict[str, Any] = {"handfuls": 0}
    searches: list[Aiming] = []
    for index in banks:
        if not whole or not Finding(checks).good:
            values = {}
            break
        mapped, map_checks = map_nozzles(session, index)
        checks += map_checks
        values |= _keys(session.line, index, mapped)
        if Finding(checks).good:
            checks += _aim(session, index, values, figures, searches)
    if not Finding(checks).good and "blown" not in figures:
        values = {}  # half a result is not worth saving
    return Finding(checks, figures, (lambda: _plot(searches[0])) if searches else None, values)


def _aim(
    session: Session, index: int, values: dict[str, Any], figures: dict[str, Any], searches: list[Aiming]
) -> list[Check]:
    """Adds what it finds for this bank to the values, the figures and the searches."""
    line = with_values(session.line, values | ({} if index else {"camera.delay_ms": 0}))
    bank = line.ejectors[index]
    delays_ms = _DELAYS_MS
    if searches:
        delays_ms = searches[0].delay_ms - _BANKS_DIFFER_MS, searches[0].delay_ms + _BANKS_DIFFER_MS
    session.operator.tell(
        f"\nNow some handfuls of {HANDFUL}, to find when and where the air of `{bank.name}` comes. "
        "About half of each are meant to be missed. Those fall into the rework bin, and are not counted."
    )
    searches.append(aiming := Aiming(session, line, index, delays_ms))
    found = aiming.search()
    figures["handfuls"] += aiming.handfuls
    times = aiming.frame_times.doubt(line, aiming.speed_m_s)
    checks = [times] if times else []

    def fix(of_the_air: str) -> str:
        return "The frames' times are the likely cause." if times else of_the_air

    if not found:
        advice = fix(
            "Check the air's pressure and the distance that you measured. "
            "If the camera is slow, move the nozzles further from it."
        )
        return [*checks, Check("bad", f"No timing makes `{bank.name}` blow items out. {advice}")]

    unexplained_ms = aiming.delay_ms - (bank.open_lag_ms + bank.close_lag_ms) / 2 - line.camera.delay_ms
    lost_ms = aiming.lost_air_ms - (bank.open_lag_ms - bank.close_lag_ms)
    dwell_ms = max(lost_ms, 0) + 4 * aiming.delay_doubt_ms + 2 * aiming.frame_times.hidden_ms(line)
    found_here = {"first_nozzle_mm": bank.first_nozzle_mm + aiming.offset_mm, "dwell_ms": dwell_ms}
    if index:  # the camera's delay is known by now, so what is left is the bank's own
        found_here["distance_mm"] = bank.distance_mm - unexplained_ms * aiming.speed_m_s
    else:
        values["camera.delay_ms"] = unexplained_ms
        figures |= {"timing_ms": aiming.delay_ms, "timing_doubt_ms": aiming.delay_doubt_ms, "dwell_ms": dwell_ms}
    values |= _keys(line, index, found_here)
    line = with_values(line, values)
    try:
        check_timing(line, 1 / (line.camera.frames_per_s or np.inf))
    except SorterError as error:
        return [Check("bad", str(error))]

    session.operator.tell("\nThe last handful is aimed properly, so all of it should be blown out.")
    blown, seen = aiming.prove(line)
    figures["handfuls"] += 1
    figures["blown"] = blown
    return [
        *checks,
        check(
            f"Camera and valves of `{bank.name}` together take {aiming.delay_ms:.1f} ± {aiming.delay_doubt_ms:.1f} ms. "
            f"Pulses get {dwell_ms:.1f} ms extra.",
            aiming.delay_doubt_ms * aiming.speed_m_s < _MOST_DOUBT_MM,
            "The counts disagree. " + fix("Count with care, and check that the air's pressure is steady."),
        ),
        check(
            f"{blown} of the last {seen} were blown out.",
            blown >= _LEAST_BLOWN * min(seen, HANDFUL),
            fix("Raise the air's pressure, bring the nozzles nearer to the stream, and check that they span it."),
        ),
    ]


def _keys(line: Line, index: int, values: dict[str, Any]) -> dict[str, Any]:
    return {f"ejectors.{line.ejectors[index].name}.{name}": value for name, value in values.items()}


def _plot(aiming: Aiming) -> Pixels:
    (opening_ms, opens), (closing_ms, closes) = aiming.opening.belief(), aiming.closing.belief()
    half_ms = abs(aiming.lost_air_ms) / 2 + 10
    return plotted(
        "switching this long before the item arrives (ms)",
        "fit to the counts",
        lambda axes: (
            axes.fill_between(-opening_ms, opens, alpha=0.6, label="latest opening"),
            axes.fill_between(closing_ms, closes, alpha=0.6, label="earliest closing"),
            axes.set_xlim(aiming.delay_ms - half_ms, aiming.delay_ms + half_ms),
            axes.legend(),
        ),
    )
