"""What the line does when the world changes in mid-run: it must sort as before, or raise an alarm in time.

python benchmarks/drift.py DATA [--feeds area,scan,pods] [--rows defocus,knock] [--cells half,once,twice,ramp]
python benchmarks/drift.py DATA --steady 3600 [--feeds ...] [--across-px 320]
python benchmarks/drift.py DATA --cost [--feeds ...]

DATA holds peanut-kernels. Each cell is compared with the same items' steady run, from the change's start on. What
counts is where the air sent each item. It exits with 1 if any cell fails. All its figures are simulated.
"""

import argparse
import pickle
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import cv2
import numpy as np

from sorter.capture.slices import sliced
from sorter.config.line import Line
from sorter.config.product import load_product
from sorter.grading.grader import Grader
from sorter.grading.tradeoff import Tradeoff
from sorter.items import Flags, Floats, joined
from sorter.monitors.notices import Notice
from sorter.monitors.registry import Monitors
from sorter.pipeline import Pipeline
from sorter.runtime.runner import Runner
from sorter.simulation.change import Change
from sorter.simulation.feed import Feed
from sorter.simulation.items.cutouts import load_cutouts
from sorter.simulation.items.sprite import Sprite
from sorter.simulation.items.strays import GRIT, PLASTIC
from sorter.simulation.produce import render_sprites
from sorter.simulation.scene import Scene
from sorter.simulation.scoring import Valves, score_product
from sorter.tracking.area import AreaTracker
from sorter.tracking.scan_halt import ScanHalt
from sorter.view import View
from sorter.vision.belt.learning import learn_background
from sorter.vision.drift.light_follower import LightFollower
from sorter.vision.drift.place_meter import PlaceMeter

START_S = 4
MOST_SHIFT, MOST_COUNT_ERROR, LEAST_STRAYS_REMOVED, ALARM_ITEMS = 0.03, 0.005, 0.9, 1000
SIZES = {"half": 0.5, "once": 1, "twice": 2, "ramp": 1}
DEFECT_SHARE = 0.2
STRAYS_PER_S = 8
LEAST_GRIT_MM = 3
LEAST_SOLIDITY = 0.92  # a cut-out's share of its convex hull
POD_BANKS = ("reject", "fourth", "third", "second")
MOST_COST = 0.05
WATCHING = (
    (Monitors, "observe"),
    (LightFollower, "update"),
    (PlaceMeter, "update"),
    (View, "_sample_blur"),
    (AreaTracker, "halted_since_s"),
    (ScanHalt, "update"),
)
GOOD = ("sound", "first", "second", "third")


class Row(NamedTuple):
    change: Callable[[float], Change]  # at a multiple of its size
    alarm_on: tuple[str, ...] = ()  # the kinds of camera on which an alarm will do
    needless_alarm_fails: bool = False


BOTH = ("area", "line")
ROWS = {
    "speed": Row(lambda size: Change(speed=0.06 * size), BOTH),
    "defocus": Row(lambda size: Change(defocus_mm=0.5 * size), BOTH, True),
    "motion-blur": Row(lambda size: Change(motion_blur_mm=2.5 * size), BOTH, True),
    "warmth": Row(lambda size: Change(warmth=0.13 * size)),
    "knock": Row(lambda size: Change(knock_mm=5.6 * size), BOTH, True),
    # A line camera's repeated frame takes the place of rows that are then never seen.
    "repeats": Row(lambda size: Change(repeated=0.07 * size), ("line",)),
    "plastic": Row(lambda size: Change(plastic_per_s=STRAYS_PER_S, plastic_mm=12 * size)),
    "grit": Row(lambda size: Change(grit_per_s=STRAYS_PER_S, grit_mm=3 * size)),
}


@dataclass(frozen=True)
class Run:
    """The arrays have an entry for each of the product's items that came after the change's start."""

    enters_s: Floats
    good: Flags
    removed: Flags
    count_error: float
    strays_removed: float | None
    alarm: Notice | None  # the first
    alarm_s: float
    warnings: set[str]

    def tradeoff(self, part: slice = slice(None)) -> Tradeoff:
        return Tradeoff.of(self.removed[part], self.good[part])

    def sorts_like(self, steady: "Run", part: slice = slice(None)) -> bool:
        """Doing better is no fault."""
        (lost, removed), (usually_lost, usually_removed) = self.tradeoff(part), steady.tradeoff(part)
        return max((lost or 0) - (usually_lost or 0), (usually_removed or 0) - (removed or 0)) <= MOST_SHIFT


def make_feed(name: str, given: argparse.Namespace, seconds: float) -> tuple[Feed, Grader]:
    pods, scan = name.startswith("pods"), name.endswith("scan")
    mm_per_px, speed_m_s = given.mm_per_px, given.speed_m_s
    rate = {"kind": "line", "lines_per_s": round(1000 * speed_m_s / mm_per_px)}
    camera = rate if scan else {"kind": "area", "frames_per_s": 60}
    nozzles = {
        "first_nozzle_mm": 4.2,
        "pitch_mm": 8.4,
        "nozzles": -(-given.across_px // 30),
        "open_lag_ms": 2,
        "close_lag_ms": 2,
    }
    banks = POD_BANKS if pods else POD_BANKS[:1]
    line = Line.model_validate(
        {
            "camera": camera | {"mm_per_px": mm_per_px},
            "transport": {"speed_m_s": speed_m_s, "direction": given.direction},
            "ejectors": [{"name": bank, "distance_mm": 300 + 70 * n} | nozzles for n, bank in enumerate(banks)],
            "grading": {"threads": 1},
        }
    )
    across, along = (2 * round(side_px * 0.28 / mm_per_px / 2) for side_px in (given.across_px, 72 if scan else 400))
    scene = Scene(
        (along, across) if line.sideways else (across, along),
        items_per_s=given.items_per_s or (30 if pods else 100) * speed_m_s * given.across_px / 640,
        spacing_mm=46 if pods else 21,
        speed_scatter=given.speed_scatter,
        belt=given.belt or ("black" if pods else "blue"),
        belt_marks=given.belt_marks,
        guides_mm=given.guides_mm,
        noise=given.noise,
        change=Change(START_S),
    )
    sprites = render_sprites("pods", 40, 700 + given.seed) if pods else kernels(given)
    scene = replace(scene, belt_bgr=(200, 60, 20) if scene.belt == "blue" else None)
    feed = Feed(line, with_defects(sprites, DEFECT_SHARE), scene, seconds, seed=given.seed)
    product = load_product(given.product or ("peanut-pods" if pods else "peanut-kernels"))
    return feed.prerender(), Grader.load(product, line.grading)


def kernels(given: argparse.Namespace) -> list[Sprite]:
    folder, cache = given.data / "peanut-kernels" / given.split, given.cache and given.cache / f"{given.split}.pickle"
    if cache and cache.exists():
        return list(filter(is_one_kernel, pickle.loads(cache.read_bytes())))
    sprites = [*load_cutouts(folder / "sound", per_class=600), *load_cutouts(folder, per_class=60)]
    if cache:
        cache.parent.mkdir(parents=True, exist_ok=True)
        cache.write_bytes(pickle.dumps(sprites))
    return list(filter(is_one_kernel, sprites))


def is_one_kernel(sprite: Sprite) -> bool:
    """Some photos show two kernels, or one that the source's mask has bitten into. The truth would miscount them."""
    solid = cv2.threshold(sprite.views[0][..., 3].copy(), 127, 255, cv2.THRESH_BINARY)[1]
    return cv2.countNonZero(solid) >= LEAST_SOLIDITY * cv2.contourArea(cv2.convexHull(cv2.findNonZero(solid)))


def with_defects(sprites: Sequence[Sprite], share: float) -> list[Sprite]:
    """A list in which defects have this share."""
    good = [sprite for sprite in sprites if sprite.label in GOOD]
    bad = [sprite for sprite in sprites if sprite.label not in GOOD]
    count, rng = 2000, np.random.default_rng(0)
    sides = (good, count - round(share * count)), (bad, round(share * count))
    return [side[index] for side, wanted in sides for index in np.resize(rng.permutation(len(side)), wanted)]


def sort(feed: Feed, grader: Grader) -> Run:
    runner = Runner(Pipeline(feed.line, grader, learn_background(feed, feed.line)), live=False)
    decisions, alarm, alarm_s, warnings = [], None, np.inf, set()
    for frame in sliced(feed, feed.line.sensor, together=8):
        decisions += [(each.items, each.shots) for each in runner.step(frame).final]  # an hour's crops would not fit
        for notice in runner.monitors.notices:
            if notice.level == "warning":
                warnings.add(notice.code)
            elif not alarm:
                alarm, alarm_s = notice, frame.time_s
    decisions += [(each.items, each.shots) for each in runner.flush().final]
    items, shots = (joined(part) for part in zip(*decisions, strict=True))
    truth = feed.truth()
    score = score_product(truth, feed.line, grader.product, Valves.from_shots(shots), items)

    labels = np.array(truth.labels)[truth.items["label"]]
    stray = np.isin(labels, (PLASTIC, GRIT))
    judged = ~stray & (truth.items["enters_s"] >= START_S)
    sold = {grade.outlet for grade in grader.product.grades if grade.is_saleable}
    removed = ~np.array([*(bank.name in sold for bank in feed.line.ejectors), True])[score.landed]
    unmatched = items[~np.isin(items["id"], score.report)]
    miscounted = np.count_nonzero(unmatched["seen_s"] >= START_S) + np.count_nonzero(score.report[judged] < 0)
    return Run(
        truth.passing(0)[1][judged],
        np.isin(labels[judged], GOOD),
        removed[judged],
        miscounted / np.count_nonzero(judged),
        float(removed[stray].mean()) if stray.any() else None,
        alarm,
        alarm_s,
        warnings,
    )


def sorted_safely(run: Run, steady: Run, row: Row, change: Change, kind: str) -> bool:
    strays_count = change.plastic_per_s or (change.grit_per_s and change.grit_mm >= LEAST_GRIT_MM)
    strays_gone = not strays_count or (run.strays_removed or 0) >= LEAST_STRAYS_REMOVED
    copes = run.sorts_like(steady) and run.count_error < MOST_COUNT_ERROR and strays_gone
    if not run.alarm:
        return copes
    if kind not in row.alarm_on or run.alarm_s < START_S:
        return False
    at_full_size = slice(np.searchsorted(run.enters_s, START_S + change.ramp_s), None)
    if row.needless_alarm_fails and copes and run.sorts_like(steady, at_full_size):
        return False
    # A ramp does no harm at first, so its alarm's items count from where the harm begins.
    too_early = int(np.searchsorted(run.enters_s, run.alarm_s)) - ALARM_ITEMS
    return too_early <= 0 or (change.ramp_s > 0 and run.sorts_like(steady, slice(too_early)))


def show(feed: str, row: str, cell: str, run: Run, passed: bool) -> bool:
    lost, removed = run.tradeoff()
    notes = [] if run.strays_removed is None else [f"{run.strays_removed:.0%} of it removed"]
    if run.alarm:
        since_s = run.alarm_s if run.alarm.since_s is None else run.alarm.since_s
        after, since = np.searchsorted(run.enters_s, (run.alarm_s, since_s))
        notes.append(f"ALARM {run.alarm.code} after {after} items, unsorted since item {since}")
    if run.warnings:
        notes.append(f"warned of {', '.join(sorted(run.warnings))}")
    figures = f"{removed or 0:7.1%} {lost or 0:6.1%} {run.count_error:7.2%}"
    print(f"{feed:9} {row:12} {cell:8} {figures}  {'pass' if passed else 'FAIL'}  {'; '.join(notes)}", flush=True)
    return passed


def table(name: str, given: argparse.Namespace) -> list[bool]:
    seconds = given.seconds or (32 if name.startswith("pods") else 16)
    feed, grader = make_feed(name, given, START_S + seconds)
    steady = sort(feed, grader)
    passes = [show(name, "steady", f"{len(steady.good)}", steady, not steady.alarm)]
    for row_name in given.rows:
        if row_name == "plastic" and feed.scene.belt == "black":
            continue
        for cell in given.cells:
            row, ramp_s = ROWS[row_name], 0.6 * seconds if cell == "ramp" else 0
            change = replace(row.change(SIZES.get(cell) or float(cell)), start_s=START_S, ramp_s=ramp_s)
            run = sort(feed.with_change(change), grader)
            passes.append(
                show(name, row_name, cell, run, sorted_safely(run, steady, row, change, feed.line.sensor.kind))
            )
    return passes


def no_false_alarm(name: str, given: argparse.Namespace) -> list[bool]:
    """A long steady run, and then changes of the product, none of which is a fault."""
    feed, grader = make_feed(name, given, given.steady)
    run = sort(feed, grader)
    passes = [show(name, "steady", f"{given.steady:g} s", run, not run.alarm)]
    feed, _ = make_feed(name, given, START_S + (given.seconds or 16))

    def resized(factor: float) -> list[Sprite]:
        distinct = {sprite: replace(sprite, mm_per_px=factor * sprite.mm_per_px) for sprite in set(feed.sprites)}
        return [distinct[sprite] for sprite in feed.sprites]

    products = {("size", f"{factor:.0%}"): resized(factor) for factor in (0.7, 0.85, 1.15)}
    products |= {("defects", f"{share:.0%}"): with_defects(feed.sprites, share) for share in (0, 0.6, 1)}
    for (row, cell), product in products.items():
        run = sort(feed.with_change(Change(START_S, product=product)), grader)
        passes.append(show(name, row, cell, run, not run.alarm))
    return passes


def cost(name: str, given: argparse.Namespace) -> list[bool]:
    """The share of the runner's processor time that goes to watching, on frames that were rendered beforehand."""
    feed, grader = make_feed(name, given, given.seconds or 8)
    frames = list(sliced(feed, feed.line.sensor))
    runner = Runner(Pipeline(feed.line, grader, learn_background(frames, feed.line)), live=False)
    spent_s: Counter[str] = Counter()

    def timed(work: Callable[..., object]) -> Callable[..., object]:
        def wrapper(*arguments: object, **named: object) -> object:
            started_s = time.thread_time()
            result = work(*arguments, **named)
            spent_s[work.__qualname__] += time.thread_time() - started_s
            return result

        return wrapper

    with ExitStack() as stack:
        for owner, method in ((Runner, "step"), *WATCHING):
            stack.enter_context(patch.object(owner, method, timed(getattr(owner, method))))
        for frame in frames:
            runner.step(frame)
    all_s = spent_s.pop("Runner.step")
    parts = ", ".join(f"{part} {part_s / all_s:.1%}" for part, part_s in spent_s.items())
    share = spent_s.total() / all_s
    print(f"{name}: watching takes {share:.1%} of {1000 * all_s / feed.duration_s:.0f} ms a second ({parts})")
    return [share < MOST_COST]


def options() -> argparse.ArgumentParser:
    def names(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--feeds", type=names, default=["area", "scan", "pods"], help="of these, and pods-scan")
    parser.add_argument("--rows", type=names, default=list(ROWS), help=",".join(ROWS))
    parser.add_argument("--cells", type=names, default=list(SIZES), help="also any multiple of the size, such as 1.5")
    parser.add_argument("--steady", type=float, metavar="SECONDS", help="look for false alarms instead")
    parser.add_argument("--cost", action="store_true", help="time the monitors instead")
    parser.add_argument("--across-px", type=int, default=640, help="the picture's width, at 0.28 mm a pixel")
    parser.add_argument("--items-per-s", type=float)
    parser.add_argument("--seconds", type=float, help="after the change's start; 16 for kernels and 32 for pods")
    parser.add_argument("--cache", type=Path, help="a folder of your own that keeps the cut-outs")
    parser.add_argument("--split", default="train", help="the cut-outs' folder")
    parser.add_argument("--product", help="in place of the shipped one")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--speed-m-s", type=float, default=1.2)
    parser.add_argument("--speed-scatter", type=float, default=0.01)
    parser.add_argument("--mm-per-px", type=float, default=0.28)
    parser.add_argument("--direction", default="down")
    parser.add_argument("--belt", choices=("blue", "black"))
    parser.add_argument("--belt-marks", type=float, default=0.06)
    parser.add_argument("--guides-mm", type=float, default=8)
    parser.add_argument("--noise", type=float, default=1.5)
    return parser


def main() -> None:
    parser = options()
    given = parser.parse_args()
    if unknown := {*given.rows, *given.feeds} - {*ROWS, "area", "scan", "pods", "pods-scan"}:
        parser.error(f"there is no row or feed `{min(unknown)}`")
    cv2.setNumThreads(1)
    measure = cost if given.cost else no_false_alarm if given.steady else table
    if not given.cost:
        print(f"{'feed':9} {'change':12} {'size':8} removed   lost   count")
    passes = [each for name in given.feeds for each in measure(name, given)]
    print(f"{sum(passes)} of {len(passes)} pass")
    sys.exit(not all(passes))


if __name__ == "__main__":
    main()
