"""The pictures and plots that show what a step saw."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import cv2
import numpy as np

from sorter.items import Flags, Floats, Pixels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GREEN, RED = (60, 220, 60), (50, 50, 255)
_LONGEST_PX = 1600


def marked(picture: Pixels, points_px: Floats | None = None) -> Pixels:
    shrink = min(_LONGEST_PX / max(picture.shape[:2]), 1)
    small = np.asarray(cv2.resize(picture, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA), np.uint8)
    for point in [] if points_px is None else (points_px * shrink).astype(int).tolist():
        cv2.circle(small, point, max(small.shape[1] // 250, 2), GREEN, cv2.FILLED, cv2.LINE_AA)
    return small


def tinted(picture: Pixels, where: Flags, colour: tuple[int, int, int]) -> Pixels:
    return np.where(where[..., None], picture // 2 + np.array(colour, np.uint8) // 2, picture)


def plotted(x_label: str, y_label: str, plot: Callable[["Axes"], object]) -> Pixels:
    from matplotlib.backends.backend_agg import FigureCanvasAgg  # slow to load

    from sorter.pages import new_chart

    figure, axes = new_chart()
    axes.set(xlabel=x_label, ylabel=y_label)
    plot(axes)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    return np.ascontiguousarray(np.asarray(canvas.buffer_rgba())[..., 2::-1])  # type: ignore[no-untyped-call]
