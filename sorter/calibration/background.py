"""The background step: the bare belt, the flat field, the threshold and the region to look at."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from sorter.calibration.camera_kinds import kind_of
from sorter.calibration.drawing import GREEN, RED, tinted
from sorter.calibration.finding import Check, Finding, NotSeen, check
from sorter.calibration.operator import Task, choice, number
from sorter.calibration.session import Session
from sorter.capture.frame import Frame
from sorter.config.line import Line
from sorter.items import Pixels
from sorter.runtime.machine import with_values
from sorter.vision.belt.background import Background, on_grid
from sorter.vision.belt.contrast import MOST_HIDING, share_hiding_black
from sorter.vision.belt.flat_field import GAIN_LIMITS, light_on
from sorter.vision.belt.learning import learn_background, once_moving
from sorter.vision.belt.rails import rail_cells
from sorter.vision.belt.segmenter import Segmenter, trace
from sorter.vision.drift.place_meter import PlaceMeter

Region = tuple[int, int, int, int]

_PREVIEW_S, _MAX_PREVIEWS = 4.0, 40
_DIMMEST_BELT = 10  # below this, the belt says too little about the light
_MOST_FALLOFF, _MOST_COVERED, _MOST_SPECKLE = 0.4, 0.5, 0.01
_THRESHOLD_STEP = 1.4


def measure_background(session: Session) -> Finding:
    line = with_values(session.line, {"vision.region_px": None, "vision.threshold": "auto"})
    session.do(Task.EMPTY_BELT, "Take everything off the belt and run it. Empty is best, but running product will do.")
    with session.watch() as view:
        background = learn_background(view.frames, line)
    if background.as_it_stood is not None and not session.rig.still:
        background = _while_items_pass(session, line)
    session.do(Task.TRICKLE, "At the cue, sprinkle a few items on the belt, with the darkest bad ones among them.")
    with session.watch(cue="Sprinkle them now.") as view:
        picture = _busiest(view.frames, line, background)
    if session.rig.still:
        session.operator.tell("The photo is taken to show the empty belt.")
    earlier = session.machine.calibration.steps.get("background")
    same_picture = earlier and earlier.camera.get("width_px") == background.width_px
    chosen = (session.line if same_picture else session.machine.typed).vision
    return _judge(session, background, picture, chosen.threshold, chosen.region_px or _between_rails(background))


def _while_items_pass(session: Session, line: Line) -> Background:
    """Something lay still. What stays while items go by is a part of the machine, and the rest was product."""
    session.do(Task.TRICKLE, "Something lies still in the picture. Run the belt, and at the cue sprinkle a few items.")
    with session.watch(cue="Sprinkle them now.") as view:
        return learn_background(once_moving(view.frames, line), line)


def _judge(
    session: Session, learned: Background, picture: Pixels, threshold: int | str, region: Region | None
) -> Finding:
    values = {"vision.threshold": threshold, "vision.region_px": region}
    line = with_values(session.line, values | {"vision.follow_drift": False})
    stood, background = learned.as_it_stood is not None, replace(learned, as_it_stood=None)
    segmenter, step = Segmenter(line, background), background.step
    grid, mask = segmenter.segment(picture, 0)
    contours, _ = segmenter.items_among(trace(mask), mask, grid)
    in_items = np.zeros_like(mask)
    cv2.fillPoly(in_items, contours, (255,))
    left, top = (side // step for side in segmenter.origin_px)
    looked_at = np.s_[top : top + len(mask), left : left + mask.shape[1]]

    light = light_on(background.colour, background.colour[looked_at], _DIMMEST_BELT)
    gains = None if light is None else (1 / light).clip(*GAIN_LIMITS).round(3)
    falloff = None if light is None else float(1 - light.min() / light.max())
    covered, speckle = float(np.mean(mask > 0)), float(np.mean(mask > in_items))
    level = background.threshold(threshold)
    vanishing = share_hiding_black(background.colour, level)
    checks = [
        check(
            f"At threshold {level}, {len(contours)} items (green) cover {covered:.1%} of the picture.",
            covered < _MOST_COVERED,
            "The belt itself is being taken for items. Empty it and try again.",
        ),
        check(
            f"{speckle:.2%} of the belt shows as specks (red).",
            speckle < _MOST_SPECKLE,
            "Clean the belt, or choose `adjust` and make it less keen.",
            "warning",
        ),
        check(
            f"Black items stand out on {1 - vanishing:.0%} of the belt.",
            vanishing <= MOST_HIDING,
            "A product with a dark defect, such as mould, will not be sorted on it. Use a blue belt or backdrop.",
            "warning",
        ),
        Check("warning", "The belt is too dark to show uneven light, which stays uncorrected.")
        if falloff is None
        else check(
            f"The darkest part gets {falloff:.0%} less light than the brightest; grading allows for it.",
            falloff < _MOST_FALLOFF,
            "Aim the lamps more evenly.",
            "warning",
        ),
    ]
    if stood:
        checks.append(Check("bad", "Items lie still on the belt, and hide it. Take them off, or run the belt."))
    undoes = "ejectors" if _aim_is_lost(session, background) else None
    if undoes:
        checks.append(Check("warning", "The camera has moved since the last time. Run `sorter calibrate ejectors`."))
    if region:
        checks.append(Check("warning", "Items in the dimmed margins are not seen. Guide the product away from them."))
    figures = {
        "threshold": level,
        "items": len(contours),
        "covered": covered,
        "speckle": speckle,
        "dark_items_vanish": vanishing,
        "light_falloff": falloff,
        "region_px": region,
        "belt_bgr": np.median(background.colour, axis=(0, 1)).tolist(),
    }

    def draw() -> Pixels:
        whole = on_grid(picture, step) // 3
        whole[looked_at] = tinted(tinted(grid, in_items > 0, GREEN), mask > in_items, RED)
        return whole

    def adjust() -> Finding:
        return _judge(session, learned, picture, *_ask_changes(session, background, threshold, region))

    flat_field = {"colour.flat_field": None if gains is None else gains.tolist()}
    return Finding(checks, figures, draw, values | flat_field, background, undoes=undoes, adjust=adjust)


def _aim_is_lost(session: Session, background: Background) -> bool:
    """A new background would silence the alarm for a knocked camera, and leave the shots wide."""
    earlier = session.machine.background
    if not earlier or "ejectors" not in session.machine.calibration.steps:
        return False
    return earlier.colour.shape == background.colour.shape and PlaceMeter(session.line, earlier).has_moved_in(
        background
    )


def _ask_changes(
    session: Session, background: Background, threshold: int | str, region: Region | None
) -> tuple[int | str, Region | None]:
    operator, level = session.operator, background.threshold(threshold)
    text = "Keener finds fainter items; calmer shows fewer specks; margins leaves out rails and walls"
    change = operator.ask(choice("change", text, ("keener", "calmer", "margins")))
    if change != "margins":
        changed = round(level * _THRESHOLD_STEP + 0.5) if change == "calmer" else int(level / _THRESHOLD_STEP)
        return min(max(changed, 1), 254), region
    mm_per_px, size = session.line.camera.mm_per_px, (background.width_px, background.height_px)
    margins = [
        operator.ask(number(f"{side}_mm", f"How much to leave out at the picture's {side}", "mm", 0, most_mm, 0))
        if (most_mm := round(0.45 * extent_px * mm_per_px))
        else 0
        for side, extent_px in zip(("left", "top", "right", "bottom"), size * 2, strict=True)
    ]
    left, top, right, bottom = (round(margin_mm / mm_per_px) for margin_mm in margins)
    return threshold, (left, top, size[0] - right, size[1] - bottom) if any(margins) else None


def _busiest(frames: Iterator[Frame], line: Line, background: Background) -> Pixels:
    segmenter = Segmenter(with_values(line, {"vision.follow_drift": False}), background)
    best, most, start_s = None, -1, None
    for previews, frame in enumerate(_previews(frames, line)):
        start_s = frame.time_s if start_s is None else start_s
        if (covered := cv2.countNonZero(segmenter.segment(frame.image, 0)[1])) > most:
            best, most = frame.image, covered
        if frame.time_s - start_s >= _PREVIEW_S or previews >= _MAX_PREVIEWS:
            break
    if best is None:
        raise NotSeen(f"There are fewer than {kind_of(line).preview_rows} rows to look at. Use a longer recording.")
    return best


def _previews(frames: Iterator[Frame], line: Line) -> Iterator[Frame]:
    """Some of the frames; in line scan, joined into pictures tall enough to look at."""
    rows, next_s = [], -np.inf
    for frame in frames:
        if frame.time_s >= next_s:
            rows.append(frame.image)
            if sum(map(len, rows)) >= kind_of(line).preview_rows:
                yield replace(frame, image=np.concatenate(rows))
                rows, next_s = [], frame.time_s + _PREVIEW_S / _MAX_PREVIEWS


def _between_rails(background: Background) -> Region | None:
    """Without the strips at the picture's edges that are quite unlike the belt next to them."""
    step, (left, top, right, bottom) = background.step, rail_cells(background.colour)
    if not left + right + top + bottom:
        return None
    return left * step, top * step, background.width_px - right * step, background.height_px - bottom * step
