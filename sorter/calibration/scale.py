"""The scale step: mm for each pixel, from the printed target or from a coin."""

from typing import Any

import cv2
import numpy as np

from sorter.calibration.camera_kinds import kind_of
from sorter.calibration.drawing import marked
from sorter.calibration.finding import Check, Finding, NotSeen, check
from sorter.calibration.operator import Task, agrees, choice, number
from sorter.calibration.optics import Sighting, Size, fit_optics, optical_figures
from sorter.calibration.rig import Recorded
from sorter.calibration.session import Session
from sorter.config.stored import write_atomically
from sorter.items import Floats
from sorter.vision import target
from sorter.vision.discs import find_disc

COIN_QUESTION = number("coin_mm", "The coin's diameter", "mm", 5, 200)
_ENOUGH_COVER, _LEAST_COVER = 0.6, 0.3
_MAX_PLACINGS = 8
_MOST_ERROR_PX, _MOST_ERROR_MM = 0.6, 0.15  # either will do
_MOST_TILT_PERCENT = 8
_STEADY_MM = 0.3
_ENOUGH_COIN_PX = 40


def measure_scale(session: Session) -> Finding:
    operator, rig = session.operator, session.rig
    text = "The printed target gives scale, tilt and lens distortion; a coin gives the scale alone. Which have you?"
    if operator.ask(choice("reference", text, ("target", "coin"), "target")) == "coin":
        return _from_coin(session)
    return _from_target(session, len(rig.paths) if isinstance(rig, Recorded) else None)


def offer_target(session: Session) -> None:
    if session.target_offered or not (session.rig.live and session.can_save and session.operator.can_answer("printed")):
        return
    session.target_offered = True
    if not agrees(session.operator, "printed", "Have you printed the chequered target?", "yes"):
        session.store.folder.mkdir(exist_ok=True)
        write_atomically(path := session.store.folder / "target.pdf", target.target_pdf())
        session.operator.tell(f"Print {path} at 100%, on matt paper, and glue it to flat card.")


def _from_target(session: Session, pictures: int | None) -> Finding:
    offer_target(session)
    text = "Printers shrink pages. Measure the long side of the pattern"
    length_mm = session.operator.ask(number("target_mm", text, "mm", 40, 2000, target.LENGTH_MM))
    kind = kind_of(session.line)
    sightings: list[Sighting] = []
    while True:
        picture = kind.flat_picture(session, Task.TARGET, "the target", "face up and flat")
        size = picture.shape[1], session.line.sensor.view_rows(len(picture))
        if (found := target.find_corners(picture)) is None:
            raise NotSeen(
                "The target is not in the picture, or is too blurred or glaring to read. Check the focus. "
                "For a coin, give its diameter with --coin-mm."
            )
        sightings.append((found[0], found[1] * length_mm / target.LENGTH_MM))
        corners_px = np.concatenate([corners for corners, _ in sightings])
        cover = _cover(corners_px, size)
        if len(sightings) == (pictures or _MAX_PLACINGS) or not (pictures or _wants_more(session, cover)):
            break

    fit = fit_optics(sightings, size)
    figures: dict[str, Any] = optical_figures(fit.optics, size) | {"cover": cover, "corners": len(corners_px)}
    figures["error_px"] = error_px = float(np.sqrt(np.mean(fit.errors_px**2)))
    mm_per_px, tilt = figures["mm_per_px"], figures["tilt_percent"]
    checks = [
        check(
            f"One pixel is {mm_per_px:.4f} mm. {len(corners_px)} corners fit to {error_px * mm_per_px:.2f} mm.",
            error_px < max(_MOST_ERROR_PX, _MOST_ERROR_MM / mm_per_px),
            "The target is curled or moved. Glue it to flat card.",
        ),
        check(
            f"Tilt ({tilt:.1f}%) and lens distortion ({figures['distortion_percent']:+.1f}%) will be corrected.",
            tilt < _MOST_TILT_PERCENT,
            "The camera looks at a slant, so tall items will seem displaced. Set it square to the belt.",
            "warning",
        ),
        check(
            f"The target covered {cover:.0%} of the picture.",
            cover >= _ENOUGH_COVER,
            "The rest is guessed. Show it in more places.",
            "warning" if cover >= _LEAST_COVER else "bad",
        ),
    ]
    values = {"camera.mm_per_px": mm_per_px, "optics": fit.optics.model_dump(mode="json")}
    if not kind.stretches:
        return Finding(checks, figures, lambda: marked(picture, corners_px), values)
    last_px = sightings[-1][0]
    if mm_per_row := _steady_mm_per_row(last_px[:, 1], fit.along_mm[-1]):
        row_figures, row_values, row_checks = kind.row_figures(mm_per_row)
    else:
        unsteady = "The target's speed changed on its way, so the motion step will find the scale along it."
        row_figures, row_values, row_checks = {}, {}, [Check("good", unsteady)]
    return Finding(checks + row_checks, figures | row_figures, lambda: marked(picture, last_px), values | row_values)


def _wants_more(session: Session, cover: float) -> bool:
    if cover >= _ENOUGH_COVER or not session.operator.can_answer("more"):
        return False
    return agrees(session.operator, "more", f"That covers {cover:.0%} of the picture. Show it in another part?", "yes")


def _cover(corners_px: Floats, size: Size) -> float:
    """With half a square around the corners, since none can be found at the picture's very edge."""
    rim_px = float(np.median(np.linalg.norm(np.diff(corners_px, axis=0), axis=1))) / 2
    if not size[1]:
        return min(float(np.ptp(corners_px[:, 0]) + 2 * rim_px) / size[0], 1)
    hull = cv2.convexHull(corners_px.astype(np.float32))
    return min((cv2.contourArea(hull) + cv2.arcLength(hull, closed=True) * rim_px) / (size[0] * size[1]), 1)


def _steady_mm_per_row(rows: Floats, along_mm: Floats) -> float | None:
    straight = np.polyfit(rows, along_mm, 1)
    return abs(float(straight[0])) if np.std(np.polyval(straight, rows) - along_mm) <= _STEADY_MM else None


def _from_coin(session: Session) -> Finding:
    diameter_mm, kind = session.operator.ask(COIN_QUESTION), kind_of(session.line)
    picture = kind.flat_picture(session, Task.COIN, "the coin", "flat and near the middle")
    if (coin := find_disc(picture, stretched=kind.stretches)) is None:
        raise NotSeen("There is nothing round in the picture. Lay a bright coin where it touches nothing.")
    across_px, down_px = (2 * coin.radii_px).tolist()
    coin_px = across_px if kind.stretches else (across_px + down_px) / 2
    figures = {"mm_per_px": diameter_mm / coin_px, "coin_px": coin_px}
    values: dict[str, Any] = {"camera.mm_per_px": diameter_mm / coin_px, "optics": None}
    checks = [
        check(
            f"The coin is {coin_px:.1f} pixels across, so one pixel is {figures['mm_per_px']:.4f} mm.",
            coin_px >= _ENOUGH_COIN_PX,
            "That is too few to be exact. Use a jar lid, or the printed target.",
            "warning",
        ),
        Check("warning", "Tilt and lens distortion stay uncorrected. The printed target measures them."),
    ]
    row_figures, row_values, row_checks = kind.row_figures(diameter_mm / down_px)
    checks[1:1] = row_checks
    return Finding(checks, figures | row_figures, lambda: marked(picture, coin.edge_px[::6]), values | row_values)
