"""The simulated belt: grooves and guides that stand still in the picture, and marks that travel."""

import cv2
import numpy as np

from sorter.items import Pixels
from sorter.simulation.scene import Scene

_COLOURS = {"black": (17, 18, 16), "blue": (205, 72, 38)}
_STEEL = (140, 142, 145)
_LOOP_MM = 2000  # about this much belt goes round
_MARK_CELL_MM = 1.5
_MARKED = 0.02  # the share of cells in which a mark is centred
_UNMARKED = 255


class Belt:
    """Marks come round a whole number of times in `lap_mm`, so that a lap has no seam."""

    def __init__(
        self, scene: Scene, size_px: tuple[int, int], mm_per_px: float, lap_mm: float, rng: np.random.Generator
    ) -> None:
        columns, rows = size_px
        row = _row(scene, columns, mm_per_px, rng)
        guide_px = min(round(scene.guides_mm / mm_per_px), columns // 2)
        row[:guide_px] = row[columns - guide_px :] = _STEEL
        self.bare = np.repeat(row[None], rows, axis=0)
        self._loop_mm = lap_mm / max(round(lap_mm / _LOOP_MM), 1)
        self._marks = None
        if scene.belt_marks:
            self._marks = _marks(scene.belt_marks, columns, mm_per_px, self._loop_mm)
            self._marks[:, :guide_px] = self._marks[:, columns - guide_px :] = _UNMARKED

    def picture(self, top_mm: float, mm_per_row: float) -> Pixels:
        """A new one. Its first row shows the place `top_mm` along the belt, and each further row `mm_per_row` on."""
        if self._marks is None:
            return self.bare.copy()
        rows_per_mm = len(self._marks) / self._loop_mm
        to_marks = np.array([[1, 0, 0], [0, mm_per_row * rows_per_mm, top_mm % self._loop_mm * rows_per_mm]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        shade = cv2.warpAffine(self._marks, to_marks, self.bare.shape[1::-1], flags=flags, borderMode=cv2.BORDER_WRAP)
        return np.asarray(cv2.multiply(self.bare, cv2.cvtColor(shade, cv2.COLOR_GRAY2BGR), scale=1 / _UNMARKED))


def _row(scene: Scene, columns: int, mm_per_px: float, rng: np.random.Generator) -> Pixels:
    """A belt's grooves and wear run along the travel, so every row is the same."""
    shade = 1 + rng.normal(0, 0.012, (columns, 1))
    if scene.belt == "blue":
        grooves = np.cos(np.pi * np.arange(columns)[:, None] * mm_per_px / 9) ** 8
        shade = shade * (1 - 0.16 * grooves)
    return np.asarray(np.clip(np.rint(shade * (scene.belt_bgr or _COLOURS[scene.belt])), 0, 255), np.uint8)


def _marks(depth: float, columns: int, mm_per_px: float, loop_mm: float) -> Pixels:
    """Soft spots a few mm across, for one loop of the belt."""
    rng = np.random.default_rng(0)
    cells = max(round(loop_mm / _MARK_CELL_MM), 1), max(round(columns * mm_per_px / _MARK_CELL_MM), 1)
    spots = (rng.random(cells) < _MARKED) * rng.uniform(0.4, 1, cells)
    shade = np.rint(_UNMARKED * (1 - depth * cv2.dilate(spots, np.ones((2, 2))))).astype(np.uint8)
    return np.asarray(cv2.resize(shade, (columns, 3 * cells[0])), np.uint8)
