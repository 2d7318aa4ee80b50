"""The camera step: exposure and white balance from a white card, then rate, flicker, blur and focus."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from sorter.calibration.camera_kinds import kind_of
from sorter.calibration.drawing import marked
from sorter.calibration.finding import Check, Finding, check
from sorter.calibration.operator import Task
from sorter.calibration.scale import offer_target
from sorter.calibration.session import Session
from sorter.calibration.watching import still_picture
from sorter.capture.frame import Frame
from sorter.capture.live import SettingsNotTaken
from sorter.config.line import Line
from sorter.items import Floats, Pixels
from sorter.runtime.machine import with_values

_WHITE, _WHITE_RANGE = 225, (170, 250)
_NEAR_ENOUGH, _MOST_CAST = 0.025, 0.1
_ROUNDS = 8
_KELVINS = (2800, 6500)  # what USB cameras offer
_SOUGHT = {"exposure_ms", "white_balance"}
_LOCKED = ("width_px", "height_px", "exposure_ms", "gain", "white_balance", "focus")
_TIMED_S, _TIMED_FRAMES = 1.0, 2000
_LOSSY_TIMED_S = 5.0  # in a second, one lost frame would look like a large share
_MOST_FLICKER = 0.015
_SOME_DROPPED = 0.01
_SHARP_PX, _SHARP_MM = 3.5, 0.8  # an edge's width; either will do
_SOME_BLUR_MM, _MOST_BLUR_MM = 0.7, 2.0


class Steadiness(NamedTuple):
    rate: float  # frames a second, or lines
    dropped: float
    flicker: float  # the light's standard deviation, as a share


def measure_camera(session: Session) -> Finding:
    offer_target(session)
    session.do(Task.WHITE_CARD, "Stop the belt and switch the light on. Cover the middle of the view with white card.")
    line, white = _expose(session)
    with session.watch(line) as feed:
        settings, steadiness = feed.settings, None if session.rig.still else time_frames(feed.frames, line)
    session.do(Task.STILL_TARGET, "Replace the card with the printed target, face up, and turn the lens until sharp.")
    picture = still_picture(session, line)

    level, cast, width_px = float(white.max()), float(np.ptp(white) / max(white.max(), 1)), edge_width_px(picture)
    figures: dict[str, Any] = {"white": level, "cast": cast, "edge_px": width_px, "focus_score": _score(width_px)}
    checks = [
        check(
            f"Focus scores {figures['focus_score']} of 100"
            + (f": edges are {width_px:.1f} pixels wide." if width_px else "."),
            width_px is not None and width_px <= max(_SHARP_PX, _SHARP_MM / line.camera.mm_per_px),
            "Turn the focus ring, or close the aperture a little.",
        ),
        check(
            f"White reads {level:.0f} of 255.",
            _WHITE_RANGE[0] <= level <= _WHITE_RANGE[1],
            "Add light or open the aperture." if level < _WHITE else "Dim the light or close the aperture.",
        ),
        check(f"Its colour cast is {cast:.0%}.", cast <= _MOST_CAST, "The colour step will correct it.", "warning"),
    ]
    if steadiness:
        figures |= steadiness._asdict()
        checks += steadiness_checks(steadiness, line, settings)
    if exposure_ms := settings.get("exposure_ms"):
        figures |= {"exposure_ms": exposure_ms, "blur_mm": exposure_ms * line.transport.speed_m_s}
        checks.append(blur_check(exposure_ms, line.transport.speed_m_s))
    elif session.rig.live:
        checks.append(Check("warning", "This camera's exposure cannot be set from here. Lock it in its own settings."))
    shown = session.machine.camera_settings(settings)  # a line camera's rows a frame are no part of the picture
    locked = [name for name in _LOCKED if name in settings and name in shown]
    values = {f"camera.{name}": settings[name] for name in locked if session.rig.live}
    return Finding(checks, figures, lambda: marked(picture), values)


def _expose(session: Session) -> tuple[Line, Floats]:
    """The line with the exposure and white balance that suit the card, and the card's colour under them."""
    asked, before = session.line, None
    for _ in range(_ROUNDS):
        line, picture = _picture_at_nearest(session, asked)
        rows, columns = picture.shape[:2]
        middle = picture[rows // 3 : rows - rows // 3, columns // 3 : columns - columns // 3]
        white = np.quantile(middle.reshape(-1, 3), 0.9, axis=0).clip(1)
        changes = _better_settings(white, session.readings, line)
        at_its_limits = session.readings == before
        if not changes or at_its_limits:
            break
        asked, before = with_values(line, changes), session.readings
    return line, white


def _picture_at_nearest(session: Session, line: Line) -> tuple[Line, Pixels]:
    """Each camera has its own range and steps. Asked for a value that it lacks, it shows its nearest, which is used."""
    try:
        return line, still_picture(session, line)
    except SettingsNotTaken as refusal:
        if not refusal.instead.keys() <= _SOUGHT:
            raise
        line = with_values(line, {f"camera.{name}": value for name, value in refusal.instead.items()})
    return line, still_picture(session, line)


def _better_settings(white: Floats, settings: dict[str, Any], line: Line) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    clipped, (blue, green, red) = white.max() >= 254, white.tolist()
    if (exposure_ms := settings.get("exposure_ms")) and abs(white.max() / _WHITE - 1) > _NEAR_ENOUGH:
        longest_ms = 900 / (_stated_rate(line, settings) or 30)
        # A little more than in proportion, since most cameras compress bright tones.
        wanted_ms = min(exposure_ms * (0.4 if clipped else (_WHITE / white.max()) ** 1.3), longest_ms)
        if (wanted_ms := max(round(wanted_ms, 3), 0.001)) != exposure_ms:
            changes["camera.exposure_ms"] = wanted_ms
    # Even from a clipped card: at the shortest exposure, only the balance can bring its brightest colour down.
    balance = settings.get("white_balance")
    if balance is None:
        return changes
    if isinstance(balance, list | tuple):
        if np.ptp(white) / white.max() > _NEAR_ENOUGH:
            ratios = np.array(balance) * green / (red, green, blue)
            changes["camera.white_balance"] = (ratios / ratios.min()).round(3).tolist()
        return changes
    # A camera that is told of a bluer light makes the picture redder.
    kelvin = round(float(np.clip(balance * (blue / red) ** 0.7, *_KELVINS)), -1)
    if abs(blue / red - 1) > _NEAR_ENOUGH and kelvin != balance:
        changes["camera.white_balance"] = kelvin
    return changes


def time_frames(frames: Iterator[Frame], line: Line) -> Steadiness | None:
    """From about a second of a scene that does not change, or from five if frames are lost."""
    times_s, sequences, profiles = [], [], []
    for frame in frames:
        times_s.append(frame.time_s)
        sequences.append(frame.sequence)
        profiles.append(np.median(frame.image[:, :: max(frame.image.shape[1] // 64, 1)].mean(axis=2), axis=1))
        lossy = sequences[-1] - sequences[0] >= len(sequences)
        if times_s[-1] - times_s[0] >= (_LOSSY_TIMED_S if lossy else _TIMED_S) or len(times_s) >= _TIMED_FRAMES:
            break
    if len(times_s) < 2:
        return None
    span_s, periods = times_s[-1] - times_s[0], sequences[-1] - sequences[0]
    kind, came = kind_of(line), len(times_s) - 1
    rate = kind.rate(came / span_s, periods / span_s, len(profiles[0]))
    swing, light = kind.light_swing(profiles), np.concatenate(profiles)
    noise = 0.5  # levels; without this allowance a black belt would seem to flicker
    return Steadiness(rate, 1 - came / max(periods, 1), float(max(swing - noise, 0) / max(light.mean(), 1)))


def steadiness_checks(steadiness: Steadiness, line: Line, settings: dict[str, Any]) -> list[Check]:
    rate, dropped, flicker = steadiness
    kind = kind_of(line)
    return [
        kind.rate_check(rate, _stated_rate(line, settings) or rate),
        check(
            f"{dropped:.1%} of frames were lost or damaged.",
            dropped <= _SOME_DROPPED,
            "Check the cable and the PC's load.",
            "warning" if dropped <= kind.most_dropped else "bad",
        ),
        check(
            f"The light varies by {flicker:.1%}.",
            flicker <= _MOST_FLICKER,
            "It flickers. Drive the LEDs from a steady DC supply with no PWM dimmer, and shut out room light.",
        ),
    ]


def _stated_rate(line: Line, settings: dict[str, Any]) -> float | None:
    return line.sensor.rate_per_s or settings.get("frames_per_s")


def blur_check(exposure_ms: float, speed_m_s: float) -> Check:
    blur_mm = exposure_ms * speed_m_s
    return check(
        f"At {speed_m_s:.2f} m/s, the exposure of {exposure_ms:.3g} ms blurs items by {blur_mm:.2f} mm.",
        blur_mm <= _SOME_BLUR_MM,
        "Small spots will be lost. Slow the belt, or add light and run the camera step again. "
        "If the exposure then stays as it is, the camera has no shorter one.",
        "warning" if blur_mm <= _MOST_BLUR_MM else "bad",
    )


def edge_width_px(picture: Pixels) -> float | None:
    """Of the sharper edges across the picture: their contrast over their steepest step. None without edges."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    window = np.ones((1, 21), np.uint8)
    contrast = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, window)[:, 1:]
    steps = cv2.absdiff(grey[:, 1:], grey[:, :-1])
    edges = (steps == cv2.dilate(steps, window)) & (contrast > max(30, contrast.max() // 2))
    return float(np.quantile(contrast[edges] / steps[edges], 0.4)) if edges.any() else None


def _score(width_px: float | None) -> int:
    return min(round(200 / width_px), 100) if width_px else 0
