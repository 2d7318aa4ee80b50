"""The opposite step: the mirror, offset, scale and delay between two cameras, from product that is poured through."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sorter.calibration.camera_kinds import kind_of
from sorter.calibration.drawing import plotted
from sorter.calibration.finding import Check, Finding, NotSeen, check
from sorter.calibration.frame_times import let_clock_settle
from sorter.calibration.motion import measure_motion
from sorter.calibration.operator import Task
from sorter.calibration.registration import Registration, Spots, fit, is_spread, nearest_pairs, vote
from sorter.calibration.session import Session
from sorter.calibration.watching import FeedEnd, stored_or_learned
from sorter.capture.frame import Frame
from sorter.config.line import Line
from sorter.items import Floats, Pixels, Reason
from sorter.runtime.machine import with_values
from sorter.tracking.arrival import predict_arrival
from sorter.tracking.settled import Motion, Settled
from sorter.view import View
from sorter.vision.shapes import measure

_LEAST_ITEMS, _ENOUGH_ITEMS = 12, 400
_LEAST_CELL_MM, _CELL_SHARE = 2.0, 0.3  # of an item's size
_REACH_CELLS, _ROUNDS = 1.5, 4
_WELL_PAIRED, _LEAST_PAIRED = 0.9, 0.7
_CLOSE_CELLS = 0.5
_NO_PATTERN = "The two cameras' items have little in common. Check that both see all of the stream, and feed it thinly."


class _Fed(NamedTuple):
    """One camera's whole items, in its own millimetres and times."""

    motion: Motion
    area_mm2: Floats


def measure_opposite(session: Session) -> Finding:
    own = session.of_opposite()
    values = _direction_and_rough_scale(own) if kind_of(own.line).times_each_item else {}
    line = with_values(session.line, values)
    views = [View(side, stored_or_learned(each, side)) for side, each in zip(line.sides, (session, own), strict=True)]
    session.do(
        Task.TRICKLE, "Run at working speed. At the cue, pour two or three handfuls thinly over the whole width."
    )
    with session.rig.watch_both(line) as feed:
        session.readings = feed.settings
        if session.rig.live:
            let_clock_settle(feed.frames, line)
            session.operator.tell("Pour them now.")
        first, other = _fed(feed.frames, views)
    return _register(line, views, first, other, values)


def _direction_and_rough_scale(own: Session) -> dict[str, Any]:
    """Items could not be followed without them. Their speed is known, so it tells the scale."""
    figures = measure_motion(own).figures
    mm_per_px = own.line.camera.mm_per_px * own.line.transport.speed_m_s / figures["speed_m_s"]
    return {"opposite_camera.direction": figures["direction"], "opposite_camera.mm_per_px": mm_per_px}


def _fed(frames: Iterator[Frame], views: Sequence[View]) -> tuple[_Fed, _Fed]:
    parts: list[list[_Fed]] = [[], []]

    def keep(side: int, settled: Settled | None) -> int:
        if settled is None:
            return 0
        whole = (settled.reason == Reason.GRADE).nonzero()[0]
        area_mm2 = measure(settled.outlines, views[side].scale).area_mm2
        parts[side].append(_Fed(settled.motion.take(whole), area_mm2[whole]))
        return len(settled.reason)

    end = FeedEnd(_ENOUGH_ITEMS)
    for frame in frames:
        if end.has_come(frame.time_s, keep(frame.side, views[frame.side].track(frame))):
            break
    for side, (view, whose) in enumerate(zip(views, ("first", "opposite"), strict=True)):
        keep(side, view.flush())
        if (count := sum(len(part.area_mm2) for part in parts[side])) < _LEAST_ITEMS:
            raise NotSeen(
                f"The {whose} camera saw {count} whole items. Pour on more, and check that it sees the stream."
            )
    first, other = (
        _Fed(Motion.joined([part.motion for part in some]), np.concatenate([part.area_mm2 for part in some]))
        for some in parts
    )
    return first, other


def _register(line: Line, views: Sequence[View], first: _Fed, other: _Fed, values: dict[str, Any]) -> Finding:
    camera = line.opposite_camera
    assert camera
    plane_mm = (views[0].size_mm[1] + camera.along_mm + views[1].size_mm[1]) / 2
    arrival = predict_arrival(first.motion, plane_mm)
    spots, speed_mm_s = Spots(arrival.across_mm, arrival.time_s), float(np.median(arrival.speed_mm_s))
    cell_mm = max(_LEAST_CELL_MM, _CELL_SHARE * math.sqrt(np.median(first.area_mm2)))

    def own_spots(scale: float) -> Spots:
        """Across, they stay in the camera's own millimetres."""
        along_scale = scale if kind_of(views[1].line).times_each_item else 1
        there = predict_arrival(other.motion, (plane_mm - camera.along_mm) / along_scale)
        return Spots(there.across_mm, there.time_s)

    own = own_spots(1)
    found, spread = vote(spots, own, speed_mm_s, cell_mm, -1 if camera.mirrored else 1), is_spread(own, cell_mm)
    for _ in range(_ROUNDS):
        if found is None:
            break
        one, two, _ = nearest_pairs(spots, found.apply(own), speed_mm_s, _REACH_CELLS * cell_mm)
        own = own_spots(abs(found.slope))
        found = (
            fit(spots, own, one, two, math.copysign(1, found.slope), spread) if len(one) >= _LEAST_ITEMS // 2 else None
        )
    if found is None:
        raise NotSeen(_NO_PATTERN)

    placed = found.apply(own)
    _, _, gaps_mm = nearest_pairs(spots, placed, speed_mm_s, _REACH_CELLS * cell_mm)
    paired, miss_mm = 2 * len(gaps_mm) / (len(spots.time_s) + len(own.time_s)), float(np.median(gaps_mm))
    if paired < _LEAST_PAIRED:
        raise NotSeen(_NO_PATTERN)
    measured = _placement(line, views[1], found)
    figures = measured | {"offset_px": _offset_px(views[1], found, own), "paired": paired, "miss_mm": miss_mm}
    values = values | {f"opposite_camera.{name}": value for name, value in measured.items()}
    checks = _checks(figures, len(gaps_mm), cell_mm, spread, line)
    return Finding(checks, figures, lambda: _plot(spots, placed, speed_mm_s), values)


def _placement(line: Line, view: View, found: Registration) -> dict[str, Any]:
    mirrored = found.slope < 0
    return {
        "mirrored": mirrored,
        "across_mm": round(found.offset_mm + found.slope * view.size_mm[0] * mirrored, 2),
        "mm_per_px": view.scale.mm_per_px * abs(found.slope),
        "delay_ms": round(line.camera.delay_ms + 1000 * found.later_s, 2),
    }


def _offset_px(view: View, found: Registration, own: Spots) -> float:
    """How much further across it shows the product than the first camera does, after mirroring."""
    middle_mm = float(own.across_mm.mean())
    shown_mm = view.size_mm[0] - middle_mm if found.slope < 0 else middle_mm
    return (shown_mm - found.offset_mm - found.slope * middle_mm) / view.scale.mm_per_px


def _checks(figures: dict[str, Any], pairs: int, cell_mm: float, spread: bool, line: Line) -> list[Check]:
    paired, later_ms = figures["paired"], figures["delay_ms"] - line.camera.delay_ms
    checks = [
        check(
            f"{pairs} items were seen by both cameras, which is {paired:.0%} of them.",
            paired >= _WELL_PAIRED,
            "Feed more thinly, and check that both see the whole stream.",
            "warning",
        ),
        check(
            f"The two usually place an item {figures['miss_mm']:.1f} mm apart.",
            figures["miss_mm"] < _CLOSE_CELLS * cell_mm,
            "Set the cameras square to the stream, and let them look at the same stretch of it.",
            "warning",
        ),
        Check(
            "good",
            f"The opposite picture is {'' if figures['mirrored'] else 'not '}mirrored, begins "
            f"{figures['across_mm']:.1f} mm across, has {figures['mm_per_px']:.4f} mm a pixel, "
            f"and is {later_ms:.1f} ms later.",
        ),
    ]
    if not spread:
        checks.append(Check("warning", "The items ran in one lane, so the typed `mirrored` and scale were kept."))
    return checks


def _plot(first: Spots, placed: Spots, speed_mm_s: float) -> Pixels:
    start_s = first.time_s.min()
    return plotted(
        "across (mm); dots are the first camera's items, and rings the opposite one's",
        "along the stream (mm)",
        lambda axes: (
            axes.plot(first.across_mm, (first.time_s - start_s) * speed_mm_s, "."),
            axes.plot(placed.across_mm, (placed.time_s - start_s) * speed_mm_s, "o", fillstyle="none"),
        ),
    )
