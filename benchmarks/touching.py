"""How well touching items are told apart: python benchmarks/touching.py DATA [beans heaps pods feeds belt speed]

DATA holds beans-touching, peanut-pods, peanut-kernels and peanut-belt; docs/photos.md says where they come from.
"""

import argparse
import itertools
import json
import time
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np

from sorter.capture.frame import Frame
from sorter.capture.pictures import list_pictures, read_picture
from sorter.config.line import Line, load_line
from sorter.config.product import load_product
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.items import Reason
from sorter.pipeline import Pipeline
from sorter.runtime.runner import Runner
from sorter.simulation.feed import Feed
from sorter.simulation.items.cutouts import load_cutouts
from sorter.simulation.produce import render_sprites
from sorter.simulation.scene import Scene
from sorter.simulation.scoring import Valves, score_product
from sorter.vision.belt.learning import learn_background
from sorter.vision.belt.segmenter import Segmenter, trace
from sorter.vision.photo.stills import find_objects
from sorter.vision.shapes import centroids
from sorter.vision.touching.splitter import Splitter

# Zoom, turn in degrees, JPEG quality.
COPIES = [(1, 0, None), (1, 0, 40), (1, 33, 90), (0.5, 0, 90), (0.7, 71, 70), (2, 12, 80), (4, 0, 90)]
HEAPS = {"groups of 1 to 8": (1, 2, 4, 8), "a close pair": (2,), "a close three": (3,), "a heap of 40": (40,)}
PRESSED = (0.03, 0.2)  # how far a bean overlaps its neighbours, in half widths
# Gain, blur in pixels, zoom, JPEG quality.
UNSTRESSED = {"as composed": (1, 0.1, 1, 90)}
STRESSES = UNSTRESSED | {
    "dark": (0.45, 0.1, 1, 90),
    "overexposed": (1.4, 0.1, 1, 90),
    "blurred": (1, 1.5, 1, 90),
    "half size": (1, 0.1, 0.5, 90),
    "JPEG 30": (1, 0.1, 1, 30),
}
PODS_AREA = np.s_[700:2750, 1050:2200]


def altered(photo, zoom, degrees, quality):
    """A copy of the photo, and the matrix that takes its points there."""
    matrix = cv2.getRotationMatrix2D((photo.shape[1] / 2, photo.shape[0] / 2), degrees, 1)
    side = np.array(photo.shape[1::-1])
    size = np.ceil(np.abs(matrix[:, :2]) @ side).astype(int)
    matrix[:, 2] += (size - side) / 2
    # The new corners get the border's colour, smoothed so that items at the border leave no streaks.
    ground = cv2.medianBlur(cv2.resize(photo, None, fx=0.05, fy=0.05, interpolation=cv2.INTER_AREA), 21)
    copy = cv2.warpAffine(cv2.resize(ground, side.tolist()), matrix, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
    cv2.warpAffine(photo, matrix, size.tolist(), copy, cv2.INTER_CUBIC, cv2.BORDER_TRANSPARENT)
    copy = cv2.resize(copy, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    if quality:
        copy = cv2.imdecode(cv2.imencode(".jpg", copy, (cv2.IMWRITE_JPEG_QUALITY, quality))[1], cv2.IMREAD_COLOR)
    return copy, matrix * zoom


def count_found(photo, polygons, matrix):
    """An object is found once if its outline holds exactly one item's centroid, and that item is no clump."""
    found = find_objects(photo)
    centres = centroids(found.outlines)[0] if len(found.outlines) else np.empty((0, 2))
    once = used = 0
    for polygon in polygons:
        outline = (np.array(polygon) @ matrix[:, :2].T + matrix[:, 2]).astype(np.float32)
        inside = np.array([cv2.pointPolygonTest(outline, centre, False) >= 0 for centre in centres.tolist()], bool)
        once += int(inside.sum() == 1 and not found.clump[inside].any())
        used += int(inside.any())
    return Counter(objects=len(polygons), once=once, extra=len(centres) - used, clumps=int(found.clump.sum()))


def beans(data):
    outlined = json.loads((data / "beans-touching/outlines.json").read_text())
    for change in COPIES:
        total = Counter()
        for name, objects in outlined.items():
            copy, matrix = altered(read_picture(data / "beans-touching" / name), *change)
            total.update(count_found(copy, [each["points"] for each in objects], matrix))
        print(f"beans, zoom/turn/quality {change}: {dict(total)}")


def single_beans(data):
    """Each photo's background colour, and the beans that lie alone in it, cut along the source's outlines."""
    for name, objects in json.loads((data / "beans-touching/outlines.json").read_text()).items():
        photo = read_picture(data / "beans-touching" / name)
        polygons = [np.array(each["points"]).round().astype(np.int32) for each in objects]
        shapes = [cv2.fillPoly(np.zeros(photo.shape[:2], np.uint8), [polygon], 255) for polygon in polygons]
        crowd = sum(cv2.dilate(shape, np.ones((5, 5), np.uint8)) // 255 for shape in shapes) > 1
        cutouts = []
        for each, polygon, shape in zip(objects, polygons, shapes, strict=True):
            left, top, width, height = cv2.boundingRect(polygon)
            box = np.s_[top : top + height, left : left + width]
            if each["label"] == "bean" and min(left, top) > 0 and not crowd[box].any():
                cutouts.append(np.dstack([photo[box], shape[box]]))
        if len(cutouts) > 1:
            yield np.median(photo[::9, ::9], axis=(0, 1)), cutouts


def compose_heaps(ground, cutouts, counts, random):
    """A tight photo of heaps of so many beans, and their outlines. Each lies as near its heap's middle as it can."""
    side = int(1.15 * max(np.hypot(*cutout.shape[:2]) for cutout in cutouts))
    cell = int(side * (0.75 * np.sqrt(max(counts)) + 1.5))
    across = int(np.ceil(np.sqrt(len(counts))))
    photo = np.full((across * cell, across * cell, 3), ground, np.float32)
    taken, polygons = np.zeros(photo.shape[:2], np.uint8), []
    remoteness = np.hypot(*(np.indices((cell - side + 1,) * 2) - (cell - side) / 2))
    for number, count in enumerate(counts):
        corner = np.array(divmod(number, across)) * cell
        area = np.s_[corner[0] : corner[0] + cell, corner[1] : corner[1] + cell]
        for _ in range(count):
            cutout = cutouts[random.integers(len(cutouts))]
            centre = np.array(cutout.shape[1::-1]) / 2
            matrix = cv2.getRotationMatrix2D(centre.tolist(), random.uniform(0, 360), random.uniform(0.88, 1.12))
            matrix[:, 2] += side / 2 - centre
            bean = cv2.warpAffine(cv2.cvtColor(cutout, cv2.COLOR_RGBA2mRGBA), matrix, (side, side))
            shape = bean[..., 3] > 127
            core = cv2.distanceTransform(shape.view(np.uint8), cv2.DIST_L2, 3)
            core = (core > random.uniform(*PRESSED) * core.max()).view(np.uint8)
            free = cv2.matchTemplate(taken[area], core, cv2.TM_CCORR) < 0.5
            top, left = corner + np.unravel_index(np.where(free, remoteness, np.inf).argmin(), free.shape)
            box = np.s_[top : top + side, left : left + side]
            taken[box] |= shape
            photo[box] = photo[box] * (1 - bean[..., 3:] / 255) + bean[..., :3]
            edges = cv2.findContours(shape.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
            polygons.append(edges[0][:, 0] + (left, top))
    low, high = np.concatenate(polygons).min(axis=0) - 6, np.concatenate(polygons).max(axis=0) + 7
    low = low.clip(0)
    photo, polygons = photo[low[1] : high[1], low[0] : high[0]], [polygon - low for polygon in polygons]
    photo += random.normal(0, 2, (*photo.shape[:2], 1))
    return cv2.GaussianBlur(photo.clip(0, 255).astype(np.uint8), (0, 0), 0.6), polygons


def heaps(data, seed=1):
    random, totals = np.random.default_rng(seed), defaultdict(Counter)
    for ground, cutouts in single_beans(data):
        for kind, counts in HEAPS.items():
            photo, polygons = compose_heaps(ground, cutouts, counts, random)
            for name, (gain, blur_px, zoom, quality) in (STRESSES if sum(counts) > 3 else UNSTRESSED).items():
                stressed = cv2.GaussianBlur(cv2.convertScaleAbs(photo, alpha=gain), (0, 0), blur_px)
                copy, matrix = altered(stressed, zoom, 0, quality)
                totals[kind, name].update(count_found(copy, polygons, matrix))
    for case, total in totals.items():
        print(f"{', '.join(case)}: {total['once'] / total['objects']:.1%} found once, {dict(total)}")


def pods(data):
    photo = read_picture(data / "peanut-pods/pods-on-black.jpg")
    unsplit = find_objects(photo[PODS_AREA], split=False).outlines
    polygons = unsplit.split(unsplit.points_px + np.array([PODS_AREA[1].start, PODS_AREA[0].start]))
    for change in [*COPIES[:5], (0.2, 20, 80)]:
        copy, matrix = altered(photo, *change)
        counts = count_found(copy, polygons, matrix)
        print(f"pods, zoom/turn/quality {change}: {counts['once']} of {counts['objects']} found once")
    boxes = [cv2.boundingRect(polygon.astype(np.int32)) for polygon in polygons]
    alone = [photo[top - 9 : top + rows + 9, left - 9 : left + columns + 9] for left, top, columns, rows in boxes]
    zoomed = [altered(pod, zoom, 0, 90)[0] for pod in alone for zoom in (1, 0.5, 0.25)]
    print(f"real pods, one a photo: {sum(map(is_one_item, zoomed))} of {len(zoomed)} whole")
    for mm_per_px in (0.14, 0.28, 0.56):
        rendered = [on_black(sprite.image) for sprite in render_sprites("pods", 100, seed=7, mm_per_px=mm_per_px)]
        print(f"rendered pods, one a photo, {mm_per_px} mm/px: {sum(map(is_one_item, rendered))} of 500 whole")


def on_black(sprite):
    return np.pad(cv2.cvtColor(sprite, cv2.COLOR_RGBA2mRGBA)[..., :3], ((9, 9), (9, 9), (0, 0)))


def is_one_item(photo):
    try:
        return find_objects(photo).clump.tolist() == [False]
    except SorterError:
        return False


def line_with(camera, speed_m_s):
    typed = load_line("reference").model_dump(exclude_defaults=True)
    return Line.model_validate(typed | {"camera": camera, "transport": {"direction": "down", "speed_m_s": speed_m_s}})


def run(line, frames, learn_from):
    grader = Grader.load(load_product("peanut-kernels"))
    runner = Runner(Pipeline(line, grader, learn_background(learn_from, line)), live=False)
    decided = [
        step.decided for step in [*(runner.step(frame)._replace(frame=None) for frame in frames), runner.flush()]
    ]
    items, shots = (np.concatenate([getattr(each, name) for each in decided if each]) for name in ("items", "shots"))
    return grader.product, items, shots


def feeds(data):
    sprites = load_cutouts(data / "peanut-kernels/test")
    cameras = {
        "area": load_line("reference"),
        "line": line_with({"kind": "line", "mm_per_px": 0.28, "lines_per_s": 10700}, 3),
    }
    for (kind, line), belt, touching in itertools.product(cameras.items(), ("blue", "black"), (0, 0.2)):
        scene = Scene(size_px=(1920, 600 if kind == "area" else 52), belt=belt, touching=touching)
        feed = Feed(line, sprites, scene, 2.5, empty_s=0)
        product, items, shots = run(line, feed, feed)
        score = score_product(feed.truth(), line, product, Valves.from_shots(shots), items)
        print(
            f"{kind}, {belt} belt, {touching:.0%} touching: {score.items} items, {score.missed} missed, {score.extra} "
            f"extra, count error {score.count_error:.2%}, hit {score.hit_rate:.2%}, "
            f"{np.count_nonzero(items['reason'] == Reason.CLUMP)} clumps"
        )


def belt(data):
    mm_per_px, lines_per_s, speed_m_s = 0.18, 5300, 0.954
    line = line_with({"kind": "line", "mm_per_px": mm_per_px, "lines_per_s": lines_per_s}, speed_m_s)

    def slices():
        parts = (
            part for path in list_pictures(data / "peanut-belt/frames") for part in np.split(read_picture(path), 40)
        )
        return (Frame(part, number * len(part) / lines_per_s, number) for number, part in enumerate(parts))

    _, items, _ = run(line, slices(), slices())
    x_px = items["x_mm"] / mm_per_px
    row = (items["arrives_s"] - line.ejectors[0].distance_mm / 1000 / speed_m_s) * lines_per_s
    left, top, width, height, _ = np.loadtxt(data / "peanut-belt/blobs.csv", delimiter=",", skiprows=1).T[..., None]
    held = ((left <= x_px) & (x_px <= left + width) & (top <= row) & (row <= top + height)).any(axis=1)
    clumps = np.count_nonzero(items["reason"] == Reason.CLUMP)
    print(
        f"belt: an item in {held.mean():.2%} of {len(held)} blobs, {len(items) / len(held):.3f} a blob, {clumps} clumps"
    )


def speed(data):
    line, sprites = load_line("reference"), load_cutouts(data / "peanut-kernels/test", per_class=40)
    for touching in (0, 0.2):
        feed = Feed(line, sprites, Scene(touching=touching), 0.6, empty_s=0)
        segmenter, splitter = Segmenter(line, learn_background(feed, line)), Splitter()
        masked = [segmenter.segment(frame.image, frame.time_s) for frame in itertools.islice(feed, 10, 60)]
        calls = [(trace(mask), mask, grid) for grid, mask in masked]
        times_ms = []
        for call in calls * 5:
            started = time.thread_time()
            splitter.split(*call)
            times_ms.append(1000 * (time.thread_time() - started))
        contours = np.mean([len(call[0]) for call in calls])
        print(f"{touching:.0%} touching: {np.median(times_ms):.2f} ms for a frame's {contours:.0f} contours")


def run_chosen(description, *measures):
    parts = {part.__name__: part for part in measures}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of: {', '.join(parts)}")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for name in arguments.parts or parts:
        parts[name](arguments.data)


if __name__ == "__main__":
    run_chosen(__doc__, beans, heaps, pods, feeds, belt, speed)
