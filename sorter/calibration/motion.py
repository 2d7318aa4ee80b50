"""The motion step: which way items go, how fast, and whether they speed up."""

import math
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

import numpy as np

from sorter.calibration.camera import blur_check
from sorter.calibration.drawing import plotted
from sorter.calibration.finding import Check, Finding, NotSeen, check
from sorter.calibration.frame_times import watch_on_clock
from sorter.calibration.operator import Task, agrees, choice, count, number
from sorter.calibration.optics import plain_optics, turned
from sorter.calibration.paths import Movement, Seen, fit_movement, follow, heading, share_followed
from sorter.calibration.rig import Recorded
from sorter.calibration.scale import COIN_QUESTION
from sorter.calibration.session import Session
from sorter.calibration.watching import PATIENCE_S, passing_strips
from sorter.capture.frame import Frame
from sorter.config.line import Line
from sorter.errors import SorterError
from sorter.items import Floats, Pixels
from sorter.runtime.machine import with_values
from sorter.tracking.travel import Travel
from sorter.vision.belt.background import Background
from sorter.vision.belt.learning import learn_background
from sorter.vision.belt.segmenter import Segmenter, trace
from sorter.vision.discs import find_disc
from sorter.vision.levels import distance
from sorter.vision.scale import Scale
from sorter.vision.shapes import measure

_DIRECTIONS = ("right", "down", "left", "up")  # by quarter turns from the picture's x towards its y
_ENOUGH_SIGHTINGS, _ENOUGH_PATHS, _LEAST_PATHS = 1500, 10, 3
_ONE_WAY = 0.8  # the share of all movement that must go the common way
_LEAST_FOLLOWED = 0.5
_SEAM_FRAMES, _LEAST_SEAM_PX, _SEAM_LEVELS, _JOINED = 30, 50, 40, 0.3
_LONGEST_S, _ENDS_S = 20, 2
_MOST_SKEW_DEG, _LEAST_SKEW_DEG = 8, 0.03
_STEADY_M_S2 = 0.12  # less than this is the lens's doing, not the belt's
_SOME_SCATTER, _MOST_SCATTER, _LEAST_SCATTER = 0.03, 0.15, 0.003
_GRAVITY_M_S2 = 9.81
_FRICTION = 0.3  # of dry nuts and seeds on smooth steel
COIN_PASSES = 10
_MOST_EDGE_BIAS_PX = 0.5


def measure_motion(session: Session) -> Finding:
    return _line_scan(session) if session.line.camera.lines_per_s else _area(session)


def _area(session: Session) -> Finding:
    if session.rig.still:
        raise SorterError("Motion cannot be seen in a photo. Give a recording.")
    line, background = session.line, session.machine.background
    if isinstance(session.rig, Recorded):
        with Recorded(session.rig.paths[-1:]).watch(line) as view:
            _refuse_line_scan(view.frames)
    session.do(Task.TRICKLE, "Run the belt at its working speed. At the cue, pour on two or three handfuls, thinly.")
    if background is None:
        with session.watch(cue="Pour them now.") as view:
            background = _running_background(session, view.frames)
    with watch_on_clock(session, "Pour them now.") as frames:
        sightings = list(_sightings(frames, line, background))
    paths = follow(sightings)
    if len(paths) < _LEAST_PATHS:
        raise NotSeen("No items could be followed. Run the belt, and let each be seen whole in two frames or more.")
    if (followed := share_followed(sightings, paths)) < _LEAST_FOLLOWED:
        raise NotSeen(
            f"Only {followed:.0%} of the items were found again in the next frame, as chance might give. "
            "Feed more thinly, slow the belt or raise the frame rate."
        )

    angle, agreement = heading(paths)
    quarters = round(angle / (math.pi / 2))
    direction, skew = _DIRECTIONS[quarters % 4], angle - quarters * math.pi / 2
    skew_deg, size = math.degrees(skew), (background.width_px, background.height_px)
    values: dict[str, Any] = {"transport.direction": direction}
    # A camera that is slightly turned would otherwise aim beside the item, by more the further away the nozzles are.
    squares_up = _LEAST_SKEW_DEG < abs(skew_deg) < _MOST_SKEW_DEG
    before = line.optics or plain_optics(line.camera.mm_per_px)
    if squares_up:
        values["optics"] = turned(before, size, -skew).model_dump(mode="json")
        values["camera.mm_per_px"] = line.camera.mm_per_px
    placed = _along(paths, line, with_values(line, values), size, -skew if squares_up else 0)
    movement = fit_movement(placed)
    if abs(movement.acceleration_mm_s2) < 1000 * _STEADY_M_S2 or movement.scatter > _MOST_SCATTER:
        movement = fit_movement(placed, steady=True)
    checks = [
        check(
            f"{len(paths)} items were followed. They go {direction} in the picture.",
            len(paths) >= _ENOUGH_PATHS and agreement > _ONE_WAY,
            "That is few; pour on more." if agreement > _ONE_WAY else "But they wander. Keep them apart.",
            "warning" if agreement > _ONE_WAY else "bad",
        ),
        check(
            f"Their way is {abs(skew_deg):.1f}° off the picture's edge.",
            abs(skew_deg) < _MOST_SKEW_DEG,
            "Turn the camera until they run straight.",
        ),
    ]
    figures = {"direction": direction, "skew_deg": skew_deg, "items": len(paths)}
    return _finding(session, movement, checks, figures, values)


def _refuse_line_scan(frames: Iterator[Frame]) -> None:
    """A line camera's frame goes on where the last one ended, so its first row is like the other's last."""

    def unlike(row: Pixels, other: Pixels) -> int:
        return int(np.count_nonzero(distance(row, other) > _SEAM_LEVELS))

    across_seam = between_frames = 0
    for before, after in pairwise(islice(frames, _SEAM_FRAMES)):
        if before.image.shape[1] == after.image.shape[1]:
            across_seam += unlike(before.image[-1:], after.image[:1])
            between_frames += unlike(before.image[-1:], after.image[-1:])
    if between_frames >= _LEAST_SEAM_PX and across_seam < _JOINED * between_frames:
        raise NotSeen(
            "These frames join into one strip, so they are from a line-scan camera, which sees each item only once. "
            "Give --line with a file that has `camera.kind: line` and `camera.lines_per_s`."
        )


def _running_background(session: Session, frames: Iterator[Frame]) -> Background:
    """At an unknown speed, so from frames that are spread as if the belt were slow."""
    return learn_background(
        frames, with_values(session.line, {"transport.speed_m_s": 0.03, "transport.acceleration_m_s2": 0})
    )


def _sightings(frames: Iterator[Frame], line: Line, background: Background) -> Iterator[Seen]:
    segmenter, scale = Segmenter(line, background), Scale.of_line(line)
    inner_px = np.array([segmenter.origin_px, segmenter.end_px]) + np.array([[1], [-1]]) * segmenter.step
    total, start_s, first_s, last_s = 0, None, math.inf, math.inf
    for frame in frames:
        start_s = frame.time_s if start_s is None else start_s
        segmenter.check_size(frame.image)
        grid, mask = segmenter.segment(frame.image, frame.time_s)
        contours, clump = segmenter.items_among(trace(mask), mask, grid)
        places_mm, sizes_mm = np.empty((0, 2)), np.empty(0)
        if contours:
            outlines = segmenter.outlines(contours)
            shapes, (low, high) = measure(outlines, scale), outlines.ranges(outlines.points_px)
            whole = ((low >= inner_px[0]) & (high <= inner_px[1])).all(axis=1) & ~clump
            places_mm, sizes_mm = scale.to_mm(shapes.centre_px)[whole], np.sqrt(shapes.area_mm2[whole])
            total, first_s, last_s = total + len(sizes_mm), min(first_s, frame.time_s), frame.time_s
        yield Seen(frame.time_s, places_mm, sizes_mm)
        enough = total >= _ENOUGH_SIGHTINGS and _has_moved_on(frame.time_s - first_s, total)
        if enough or frame.time_s > min(first_s + _LONGEST_S, last_s + _ENDS_S, start_s + PATIENCE_S + _LONGEST_S):
            return


def _has_moved_on(watched_s: float, sightings: int) -> bool:
    """Slow items are seen many times each, so a count alone could end the look before any has gone far."""
    return watched_s >= _LONGEST_S / 2 or sightings >= 10 * _ENOUGH_SIGHTINGS


def _along(
    paths: list[Floats], old: Line, new: Line, size: tuple[int, int], turn: float
) -> list[tuple[Floats, Floats]]:
    """Paths in the old line's picture mm, as times and distances from the new line's upstream edge."""
    travel, centre_px = Travel(new, *size), np.array([size]) / 2
    old_centre_mm, centre_along_mm = Scale.of_line(old).to_mm(centre_px)[0], travel.locate(centre_px)[0, 1]
    forwards = np.exp(1j * (_DIRECTIONS.index(new.transport.direction) * math.pi / 2 - turn))
    return [
        (path[:, 0], centre_along_mm + (path[:, 1:] - old_centre_mm) @ (forwards.real, forwards.imag)) for path in paths
    ]


def _line_scan(session: Session) -> Finding:
    operator, line = session.operator, session.line
    text = "What carries items past the camera? `air` is a free fall from the end of a chute"
    carrier = operator.ask(choice("carrier", text, ("belt", "chute", "air"), "belt"))
    acceleration_m_s2 = 0.0
    if carrier != "belt":
        length_mm = operator.ask(number("chute_mm", "The chute's length", "mm", 50, 10_000))
        sine = (
            operator.ask(number("drop_mm", "How much higher its top is than its foot", "mm", 0, length_mm)) / length_mm
        )
        acceleration_m_s2 = _GRAVITY_M_S2 * (sine - (carrier == "chute") * _FRICTION * math.sqrt(1 - sine**2))
    if carrier == "belt" and session.rig.live and (belt := _belt_speed(session)):
        speeds_mm_s, scatter = np.array([1000 * belt[0]]), line.transport.speed_scatter
        checks = [Check("good", f"The speed is {belt[1]}.")]
    else:
        speeds_mm_s, checks = _coin_speeds(session)
        scatter = float(speeds_mm_s.std(ddof=1) / speeds_mm_s.mean()) if len(speeds_mm_s) > 2 else 0.01
    movement = Movement(
        float(speeds_mm_s.mean()), 1000 * acceleration_m_s2, scatter, np.zeros(len(speeds_mm_s)), speeds_mm_s
    )
    figures = {"direction": "down", "mm_per_row": movement.speed_mm_s / (line.camera.lines_per_s or 1)}
    return _finding(session, movement, checks, figures, {"transport.direction": "down"})


def _belt_speed(session: Session) -> tuple[float, str] | None:
    """In m/s, with where it comes from, if it is to be had without the coin."""
    line, scale = session.line, session.machine.calibration.steps.get("scale")
    if line.board.encoder_mm_per_count:
        session.do(Task.EMPTY_BELT, "Run the belt at its working speed.")
        if not (speed_m_s := session.rig.encoder_speed_m_s(line)):
            raise NotSeen("The encoder counts nothing. Check that the belt runs, and the encoder's wiring.")
        return abs(speed_m_s), "the encoder's"
    if scale and {"mm_per_row", "corners"} <= scale.figures.keys():
        speed_m_s = scale.figures["mm_per_row"] * scale.camera.get("lines_per_s", line.camera.lines_per_s) / 1000
        text = f"The printed target went by at {speed_m_s:.3f} m/s. Is the belt still set to that speed?"
        if agrees(session.operator, "same_speed", text, "yes"):
            return speed_m_s, "the printed target's"
    return None


def _coin_speeds(session: Session) -> tuple[Floats, list[Check]]:
    diameter_mm, line = session.operator.ask(COIN_QUESTION), session.line
    passes = session.operator.ask(count("passes", "How many times will you send it through", 1, 50, COIN_PASSES))
    session.do(
        Task.COIN_PASSES, "Run at working speed. At the cue, send the coin through, flat, from where items start."
    )
    with session.watch(cue=f"Send it through now, {passes} times.") as view:
        strips = (frame.image for frame in view.frames) if session.rig.still else passing_strips(view.frames, line)
        discs = (find_disc(strip, stretched=True) for strip in islice(strips, 3 * passes))
        coins = list(islice(filter(None, discs), passes))
    if not coins:
        raise NotSeen("No coin went by. Use a bright one, lying flat, with nothing else on the belt.")
    radii_px, centres_px = np.array([coin.radii_px for coin in coins]), np.array([coin.centre_px for coin in coins])
    px_per_mm = np.broadcast_to(Scale.of_line(line).px_per_mm(centres_px), (len(coins), 2, 2))[:, 0, 0]
    # Blur moves an edge as much along the rows as across them, where the true size is known.
    bias_px = float(np.median(radii_px[:, 0] - px_per_mm * diameter_mm / 2))
    rows = 2 * (radii_px[:, 1] - np.clip(bias_px, -_MOST_EDGE_BIAS_PX, _MOST_EDGE_BIAS_PX))
    seen_mm = float(np.median(2 * radii_px[:, 0] / px_per_mm))
    fact = f"The coin went by {len(coins)} times, and looked {seen_mm:.1f} mm across."
    fits = abs(seen_mm / diameter_mm - 1) < 0.04
    return diameter_mm / rows * (line.camera.lines_per_s or 0), [
        check(fact, fits, "Check its size, and the scale step.")
    ]


def _finding(
    session: Session, movement: Movement, checks: list[Check], figures: dict[str, Any], values: dict[str, Any]
) -> Finding:
    speed_m_s, acceleration_m_s2 = movement.speed_mm_s / 1000, movement.acceleration_mm_s2 / 1000
    measured = {
        "speed_m_s": speed_m_s,
        "acceleration_m_s2": acceleration_m_s2,
        "speed_scatter": min(max(movement.scatter, _LEAST_SCATTER), 0.5),
    }
    pace = f"speed up by {acceleration_m_s2:.2f} m/s each second" if acceleration_m_s2 else "keep that speed"
    checks.append(
        check(
            f"Items come into view at {speed_m_s:.3f} m/s and {pace}. Their speeds differ by {movement.scatter:.1%}.",
            movement.scatter < _SOME_SCATTER,
            "They roll, slip or bounce, so shots must be wide. Feed further upstream, or slow the belt.",
            "warning",
        )
    )
    if not session.has_line:
        guess = session.line.camera.mm_per_px
        checks.append(Check("warning", f"With no line file, these speeds take a pixel to be {guess:g} mm."))
    if exposure_ms := session.readings.get("exposure_ms"):
        checks.append(blur_check(exposure_ms, speed_m_s))
    values |= {f"transport.{name}": value for name, value in measured.items()}
    return Finding(checks, figures | measured, lambda: _plot(movement, session.line), values)


def _plot(movement: Movement, line: Line) -> Pixels:
    along_mm = np.linspace(0, movement.along_mm.max() or line.ejectors[0].distance_mm)
    fitted_mm_s = np.sqrt(np.maximum(movement.speed_mm_s**2 + 2 * movement.acceleration_mm_s2 * along_mm, 0))
    return plotted(
        "distance along the travel (mm)",
        "speed (m/s)",
        lambda axes: (
            axes.plot(movement.along_mm, movement.speeds_mm_s / 1000, ".", alpha=0.4),
            axes.plot(along_mm, fitted_mm_s / 1000, linewidth=3),
            axes.set_ylim(0, 1.3 * fitted_mm_s.max() / 1000),
        ),
    )
