"""Learning the background from frames of an empty or a running belt."""

from collections.abc import Iterable, Iterator
from itertools import chain

import cv2
import numpy as np

from sorter.capture.frame import Frame, FrameSource
from sorter.config.line import Line
from sorter.config.sensor import ScanSensor
from sorter.errors import SorterError
from sorter.items import Pixels
from sorter.vision import thresholds
from sorter.vision.belt.at_rest import bare_belt
from sorter.vision.belt.background import Background, grid_step, on_grid
from sorter.vision.belt.contrast import contrast_with, outside
from sorter.vision.levels import distance

_AREA_FRAMES = 16
_AREA_TRAVEL_MM = 250  # the frames are spread over this much travel, so that no item stays on a pixel
_SCAN_TRAVEL_MM = 800
_SCAN_ROWS = 512
_MAX_SCAN_CELLS = 20_000_000
_MOST_STANDING_S = 20
_BARE_SHARE = 0.25  # a pixel must show bare belt in this share of the samples
_BELT_TOLERANCE = 32
_MIN_THRESHOLD = 10
_MEASURED_BLOBS = 200
_WIDEST_ITEM = 0.6  # of the picture; a wider blob is a fault of the camera, or a sheet


def learn_background(frames: Iterable[Frame], line: Line) -> Background:
    """Reads only as many frames as it needs."""
    grids, step, (height_px, width_px) = _sample(frames, line)
    if isinstance(line.sensor, ScanSensor):
        strip = np.concatenate(grids)
        samples = strip[:: -(-len(strip) // _SCAN_ROWS), None]
        grids, height_px = [strip], 0
    else:
        samples, grids = np.stack(grids), grids[::4]
    seen = _belt_colour(samples)
    colour, stood = bare_belt(seen, samples, line, step)
    contrast = contrast_with(colour)
    low, high = contrast.belt_range(colour)
    distances = np.concatenate([outside(contrast.of(grid), low, high) for grid in grids])
    otsu = thresholds.otsu(distances)
    counts = thresholds.histogram(distances)[: max(otsu, _BELT_TOLERANCE)].cumsum()
    noise = int(np.searchsorted(counts, 0.85 * counts[-1]))
    # Otsu's threshold lies halfway to the pale items and would lose the black ones, so stay just above the belt.
    auto = min(max(_MIN_THRESHOLD, 3 * noise + 6, round(0.15 * otsu)), 128)
    difference = np.concatenate([distance(grid, np.broadcast_to(colour, grid.shape)) for grid in grids])
    halo, area = _halo_and_area(distances > auto, difference, line.sideways)
    halo *= contrast.blur_fattens
    otsu, iterative = max(otsu, auto), max(thresholds.iterative(distances), auto)
    measured = auto, otsu, iterative, halo * step, area * step**2
    return Background(colour, step, width_px, height_px, *measured, as_it_stood=seen if stood else None)


def learn_from_recording(recording: FrameSource, line: Line) -> Background:
    return learn_background(recording if isinstance(line.sensor, ScanSensor) else once_moving(recording, line), line)


def once_moving(source: Iterable[Frame], line: Line) -> Iterator[Frame]:
    """The first frame, and all from the first that differs from it. If none does, the first few."""
    frames, start, first = iter(source), list[Frame](), None
    for frame in frames:
        view = frame.image[: line.sensor.view_rows(len(frame.image)) or 1]
        sketch = cv2.blur(on_grid(view, max(min(view.shape[:2]) // 100, 1)), (3, 3))
        first = sketch if first is None else first
        if len(start) < _AREA_FRAMES:
            start.append(frame)
        if sketch.shape != first.shape or frame.time_s > start[0].time_s + _MOST_STANDING_S:
            break
        if cv2.norm(sketch, first, cv2.NORM_INF) > _BELT_TOLERANCE:
            return chain(start[:1], [frame], frames)
    return iter(start)


def _sample(frames: Iterable[Frame], line: Line) -> tuple[list[Pixels], int, tuple[int, ...]]:
    grids: list[Pixels] = []
    speed_mm_s, next_s, rows = 1000 * line.transport.speed_m_s, -np.inf, 0
    shape: tuple[int, ...] = ()
    for frame in frames:
        if not shape:
            shape, step = frame.image.shape[:2], grid_step(line, frame.image)
        if isinstance(line.sensor, ScanSensor):
            rows += len(frame.image)
            grids.append(on_grid(frame.image, step) if len(frame.image) >= step else _stretched(frame.image, step))
            enough_cells = rows * shape[1] / step**2 > _MAX_SCAN_CELLS
            if enough_cells or line.sensor.span_s(rows) * speed_mm_s >= _SCAN_TRAVEL_MM:
                break
        elif frame.time_s >= next_s:
            grids.append(on_grid(frame.image, step))
            next_s = frame.time_s + _AREA_TRAVEL_MM / _AREA_FRAMES / speed_mm_s
            if len(grids) == _AREA_FRAMES:
                break
    if not grids:
        raise SorterError("There are no frames to learn the background from. Check the recording or the camera.")
    return grids, step, shape


def _stretched(rows: Pixels, step: int) -> Pixels:
    return on_grid(rows[:1].repeat(step, axis=0), step)


def _belt_colour(samples: Pixels) -> Pixels:
    """The mean of each pixel's bare samples. A plain median would take a busy lane's items for belt."""
    median = _quantile(samples, 0.5)
    rows, columns = median.shape[:2]
    coarse = cv2.resize(median, (32, min(rows, 32)), interpolation=cv2.INTER_AREA)
    surroundings = np.asarray(cv2.resize(cv2.medianBlur(coarse, 5), (columns, rows)), np.uint8)
    unlike = np.stack([distance(sample, surroundings) for sample in samples])
    likeliest = _mean(samples, unlike <= _quantile(unlike, _BARE_SHARE), median)
    bare = np.stack([distance(sample, likeliest) < _BELT_TOLERANCE for sample in samples])
    return _mean(samples, bare, likeliest)


def _quantile(samples: Pixels, share: float) -> Pixels:
    """Along the first axis, a bit at a time, which is many times quicker than sorting bytes."""
    rank, value = int(share * (len(samples) - 1)), np.zeros(samples.shape[1:], np.uint8)
    counter = np.min_scalar_type(len(samples))
    for bit in (128, 64, 32, 16, 8, 4, 2, 1):
        below = (samples < value + bit).view(np.uint8).sum(axis=0, dtype=counter)
        value += (below <= rank) * np.uint8(bit)
    return value


def _mean(samples: Pixels, chosen: np.ndarray, otherwise: Pixels) -> Pixels:
    total = np.zeros(samples.shape[1:], np.float32)
    for sample, mask in zip(samples, chosen, strict=True):
        cv2.accumulate(sample, total, mask.view(np.uint8))
    count = chosen.sum(axis=0, dtype=np.uint16)[..., None]
    return np.where(count > 0, (total / np.maximum(count, 1) + 0.5).astype(np.uint8), otherwise)


def _halo_and_area(mask: np.ndarray, contrast: Pixels, sideways: bool) -> tuple[float, float]:
    """In grid cells: how far masks reach beyond half of their item's contrast, and the typical item's area."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    halos, areas = [], []
    for contour in [each for each in contours if cv2.contourArea(each) >= 25][:_MEASURED_BLOBS]:
        left, top, columns, rows = cv2.boundingRect(contour)
        if columns > _WIDEST_ITEM * mask.shape[1] and not sideways:
            continue
        inside = np.zeros((rows, columns), np.uint8)
        cv2.fillPoly(inside, [contour], (1,), offset=(-left, -top))
        values = contrast[top : top + rows, left : left + columns][inside > 0]
        faint = np.count_nonzero(values < np.median(values) / 2)
        halos.append(faint / cv2.arcLength(contour, closed=True))
        areas.append(len(values) - faint)
    if len(areas) < 5:
        return 0.4, 0.0
    # Weighted by area, so that specks do not count.
    typical_area = np.quantile(areas, 0.4, weights=areas, method="inverted_cdf")
    return min(float(np.quantile(halos, 0.5, weights=areas, method="inverted_cdf")), 2.0), float(typical_area)
