"""The printed ChArUco target: its pattern, its PDF, and finding its corners."""

import io

import cv2
import numpy as np

from sorter.items import Floats, Pixels

SQUARES = (12, 16)  # fits both A4 and Letter
SQUARE_MM = 15.0
WIDTH_MM, LENGTH_MM = (squares * SQUARE_MM for squares in SQUARES)
_MARKER_MM = 11.25
_CELLS_A_SQUARE = 8  # a marker is 6 of them across
_PAGE_MM = (210, 279)  # A4's width and Letter's height
_MM_PER_INCH = 25.4
_LEAST_CORNERS = 12


def _board() -> cv2.aruco.CharucoBoard:
    dictionary = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_100)
    return cv2.aruco.CharucoBoard(SQUARES, SQUARE_MM, _MARKER_MM, dictionary)


def pattern() -> Pixels:
    """One pixel for each black or white cell."""
    size = [squares * _CELLS_A_SQUARE * 4 for squares in SQUARES]
    return np.asarray(_board().generateImage(size)[2::4, 2::4], np.uint8)


def target_pdf() -> bytes:
    from matplotlib.figure import Figure  # slow to load
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    figure = Figure((_PAGE_MM[0] / _MM_PER_INCH, _PAGE_MM[1] / _MM_PER_INCH))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _PAGE_MM[0]), ylim=(_PAGE_MM[1], 0))
    axes.set_axis_off()
    cell_mm, corner_mm = SQUARE_MM / _CELLS_A_SQUARE, np.array([(_PAGE_MM[0] - WIDTH_MM) / 2, 15])
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    cells = (np.argwhere(pattern() < 128)[:, None, ::-1] + square) * cell_mm + corner_mm
    # As one shape, so that no hairlines show between the cells.
    axes.add_patch(PathPatch(Path.make_compound_path_from_polys(cells), facecolor="black", linewidth=0))
    note = f"sorter scale target. Print at 100%, on matt paper. The pattern is {WIDTH_MM:g} x {LENGTH_MM:g} mm."
    axes.text(_PAGE_MM[0] / 2, corner_mm[1] + LENGTH_MM + 12, note, ha="center", fontsize=9)
    written = io.BytesIO()
    figure.savefig(written, format="pdf", metadata={"CreationDate": None})
    return written.getvalue()


def find_corners(picture: Pixels) -> tuple[Floats, Floats] | None:
    """Corners in the picture's pixels, and where each is on the sheet in mm. A mirror image will do."""
    board, grey = _board(), cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    for mirrored in (False, True):
        found, numbers, _, _ = cv2.aruco.CharucoDetector(board).detectBoard(cv2.flip(grey, 1) if mirrored else grey)
        if numbers is not None and len(numbers) >= _LEAST_CORNERS:
            corners_px = np.asarray(found, np.float64).reshape(-1, 2) + 0.5
            sheet_mm = np.asarray(board.getChessboardCorners(), np.float64)[numbers.ravel().astype(np.intp), :2]
            if mirrored:
                corners_px[:, 0], sheet_mm[:, 0] = grey.shape[1] - corners_px[:, 0], -sheet_mm[:, 0]
            if min(len(np.unique(side)) for side in sheet_mm.T) >= 3:
                return corners_px, sheet_mm
    return None
