"""The colour step: a matrix that gives crops the same colours under new lamps or on a second machine."""

import cv2
import numpy as np

from sorter.calibration.camera_kinds import kind_of
from sorter.calibration.drawing import marked
from sorter.calibration.finding import Finding, NotSeen, check
from sorter.calibration.operator import Task, choice, number
from sorter.calibration.session import Session
from sorter.calibration.watching import still_picture
from sorter.config.line import Colour, Line
from sorter.items import Floats, Pixels
from sorter.vision.belt.colour import ColourCorrection
from sorter.vision.scale import Scale

_DETECTED_PX = 2000  # the longest side that the chart is looked for at
_CLIPPED = 252
_MOST_ERROR = 12  # CIE76, over the patches
_GAIN_LIMITS = (0.5, 2.0)
_MOST_MOTTLE = 0.08


def measure_colour(session: Session) -> Finding:
    text = "Which have you: a 24-patch colour chart, or a grey card?"
    if session.operator.ask(choice("card", text, ("chart", "grey"), "chart")) == "grey":
        return _from_grey_card(session)
    shown = kind_of(session.line).flat_picture(session, Task.CHART, "the chart", "face up, near the middle")
    picture = _with_square_pixels(shown, session.line)
    seen, places_px, wanted = find_chart(picture)
    usable = seen.max(axis=1) < _CLIPPED
    seen = _evenly_lit(seen, places_px / picture.shape[1::-1], session.line)
    matrix = np.linalg.lstsq(seen[usable], wanted[usable])[0].T
    before, after = _colour_error(seen, wanted), _colour_error(seen @ matrix.T, wanted)
    checks = [
        check(
            f"The chart was found, and {usable.sum()} of its 24 patches are within the camera's range.",
            usable.sum() >= 20,
            "The rest glare. Dim the light, or run the camera step.",
        ),
        check(
            f"Its colours were off by {before:.1f} on average, and will be off by {after:.1f} (2 is just visible).",
            after < _MOST_ERROR,
            "Look for glare or shadow on the chart, and set the camera's gamma to sRGB.",
        ),
    ]
    figures = {"patches": int(usable.sum()), "error_before": before, "error_after": after}
    return Finding(
        checks, figures, lambda: marked(_corrected(picture, matrix), places_px), {"colour.matrix": matrix.tolist()}
    )


def find_chart(picture: Pixels) -> tuple[Floats, Floats, Floats]:
    """Each patch's blue, green and red; its place; and the colour that it should have. A mirror image will do."""
    shrink = min(_DETECTED_PX / max(picture.shape[:2]), 1)
    small = cv2.resize(picture, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    charts = []
    for mirrored in (False, True):
        detector = cv2.mcc.CCheckerDetector.create()
        detector.setColorChartType(cv2.mcc.MCC24)
        if detector.process(cv2.flip(small, 1) if mirrored else small):
            chart = detector.getBestColorChecker()
            places_px = np.asarray(chart.getColorCharts(), np.float64).reshape(24, 4, 2).mean(axis=1)
            if mirrored:
                places_px[:, 0] = small.shape[1] - 1 - places_px[:, 0]
            seen = np.asarray(chart.getChartsRGB()[:, 1], np.float64).reshape(24, 3)[:, ::-1]
            wanted = np.asarray(detector.getRefColors(), np.float64).reshape(24, 3)
            charts.append((chart.getCost(), (seen, places_px / shrink, wanted)))
    if not charts:
        raise NotSeen("There is no 24-patch chart in the picture. Lay it flat, wholly in view, with no glare on it.")
    return min(charts, key=lambda each: each[0])[1]


def _from_grey_card(session: Session) -> Finding:
    session.do(Task.GREY_CARD, "Stop the belt. Cover the middle of the view with the grey card.")
    picture = still_picture(session)
    rows, columns = picture.shape[:2]
    card = picture[2 * rows // 5 : rows - 2 * rows // 5, 2 * columns // 5 : columns - 2 * columns // 5].reshape(-1, 3)
    seen = _evenly_lit(np.median(card, axis=0)[None], np.array([[0.5, 0.5]]), session.line)[0].clip(1)
    # The first measurement sets the level that all later ones, and other machines, go back to.
    earlier = session.machine.calibration.steps.get("colour")
    known = earlier.figures.get("grey_level") if earlier else None
    text = "The level to make the card. To match another machine, type that machine's"
    level = session.operator.ask(number("grey_level", text, "", 1, 255, known or round(float(seen.mean()))))
    gains, mottle = level / seen, float((card.std(axis=0) / seen).max())
    checks = [
        check(f"The card is even to {mottle:.0%}.", mottle < _MOST_MOTTLE, "Cover the middle of the view with it."),
        check(
            f"It reads red {seen[2]:.0f}, green {seen[1]:.0f} and blue {seen[0]:.0f}, and all will be made {level:g}.",
            bool(_GAIN_LIMITS[0] < gains.min() and gains.max() < min(_GAIN_LIMITS[1], 1.6 * gains.min()))
            and 30 < seen.max() < _CLIPPED,
            "That is not a grey card in good light. Check the card, or run the camera step.",
        ),
    ]
    matrix = np.diag(gains)
    return Finding(
        checks,
        {"grey_level": level, "gains_bgr": gains.tolist()},
        lambda: marked(_corrected(picture, matrix), np.array([[columns / 2, rows / 2]])),
        {"colour.matrix": matrix.tolist()},
    )


def _with_square_pixels(picture: Pixels, line: Line) -> Pixels:
    scale = Scale.of_line(line)
    stretch = (scale.mm_per_row or scale.mm_per_px) / scale.mm_per_px
    return np.asarray(cv2.resize(picture, None, fx=1, fy=stretch), np.uint8)


def _evenly_lit(colours: Floats, places: Floats, line: Line) -> Floats:
    return colours * ColourCorrection(Colour(flat_field=line.colour.flat_field)).gains_at(places)[:, None]


def _corrected(picture: Pixels, matrix: Floats) -> Pixels:
    return np.asarray(cv2.transform(picture, matrix), np.uint8)


def _colour_error(seen: Floats, wanted: Floats) -> float:
    lab = cv2.cvtColor((np.array([seen, wanted]).clip(0, 255) / 255).astype(np.float32), cv2.COLOR_BGR2Lab)
    return float(np.linalg.norm(lab[0] - lab[1], axis=1).mean())
