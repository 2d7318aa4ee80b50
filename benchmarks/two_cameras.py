"""Two opposed cameras against one: python -m benchmarks.two_cameras DATA [removal] [grains] [cost]

`removal` and `cost` use simulated feeds of the real cut-outs in DATA/peanut-kernels/test, each defect with a sound
other side. `grains` calibrates and replays DATA/grains-two-sided.
"""

import argparse
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

from sorter import shipped
from sorter.calibration.opposite import measure_opposite
from sorter.calibration.rig import Recorded
from sorter.calibration.session import Session
from sorter.capture.recordings import open_all_sides
from sorter.config.line import Line, OppositeCamera, load_line
from sorter.config.product import Product, load_product
from sorter.grading.grader import Grader
from sorter.grading.tradeoff import Tradeoff
from sorter.items import Reason
from sorter.recording.replay import prepare
from sorter.runtime.playback import Playback
from sorter.simulation.bench import all_sides, pipeline_for, run_through_board
from sorter.simulation.feed import Feed
from sorter.simulation.items.cutouts import load_cutouts
from sorter.simulation.items.sides import with_two_sides
from sorter.simulation.scene import Scene
from sorter.simulation.scoring import Valves, score_product

BANK = {"name": "reject", "distance_mm": 300, "first_nozzle_mm": 4.2, "pitch_mm": 8.4, "nozzles": 22}
PLACE = {"mirrored": True, "across_mm": 2.8, "along_mm": 14, "delay_ms": 3}
CAMERAS = {
    "area": ({"kind": "area", "frames_per_s": 60}, {"kind": "area", "frames_per_s": 75}, (640, 400)),
    "scan": ({"kind": "line", "lines_per_s": 4300}, {"kind": "line", "lines_per_s": 4000}, (640, 86)),
}
SAME_LOSS = 0.05


def sort(feed, grader, frames=None):
    playback = Playback(frames or all_sides(feed), pipeline_for(feed, grader))
    started_s = time.process_time()
    final = [each for step in playback for each in step.final]
    return final, time.process_time() - started_s, playback.summary()


def removed_at_same_loss(final, result, good, rules):
    """With the threshold moved until so many sound kernels are lost; what went to the fallback stays lost."""
    badness = np.full(sum(len(each.items) for each in final) + 1, 2.0)
    badness[-1] = -1  # an item that was never reported
    for each in final:
        is_foreign = each.items["grade"][each.graded] == rules.foreign
        badness[each.items["id"][each.graded]] = np.where(is_foreign, 2, rules.defect_score(each.scores))
    badness = badness[result.report]
    return Tradeoff.of(badness > np.quantile(badness[good], 1 - SAME_LOSS), good).defects_removed


def removal(sprites, seconds):
    grader = Grader.load(load_product("peanut-kernels"))
    print(
        "| Cameras | Touching | Items | Removed | Lost | Removed at 5% lost | Count error | Hit |\n" + "|---" * 8 + "|"
    )
    for kind, (camera, opposite, size_px) in CAMERAS.items():
        both = Line.model_validate(
            {
                "camera": camera | {"mm_per_px": 0.28},
                "opposite_camera": opposite | PLACE | {"mm_per_px": 0.3},
                "transport": {"speed_m_s": 1.2, "speed_scatter": 0.005},
                "ejectors": [BANK | {"open_lag_ms": 2, "close_lag_ms": 2}],
            }
        )
        for line, touching in ((both.without_opposite, 0), (both, 0), (both, 0.2)):
            mix = {label: 28 if label == "sound" else 1 for label in {sprite.label for sprite in sprites}}
            scene = Scene(size_px, items_per_s=150, mix=mix, touching=touching, margin_mm=5)
            feed = Feed(line, sprites, scene, seconds)
            final, _, _ = sort(feed, grader)
            items, shots = (np.concatenate([getattr(each, part) for each in final]) for part in ("items", "shots"))
            truth = feed.truth()
            result = score_product(truth, line, grader.product, Valves.from_shots(shots), items)
            alike = removed_at_same_loss(
                final, result, truth.items["label"] == truth.labels.index("sound"), grader.rules
            )
            shares = result.defects_removed, result.good_lost, alike, result.count_error, result.hit_rate
            print(
                f"| {len(line.sides)} {kind} | {touching:.0%} | {result.items} |",
                *(f"{share:.2%} |" for share in shares),
                flush=True,
            )


def cost(sprites):
    """CPU time on the reference feed, with one thread."""
    one = load_line(shipped.LINES / "reference.yaml")
    two = one.model_copy(update={"opposite_camera": OppositeCamera(**dict(one.camera), mirrored=True)})
    grader = Grader.load(load_product("peanut-kernels"), one.grading.model_copy(update={"threads": 1}))
    scene = Scene(mix={label: 133 if label == "sound" else 1 for label in {sprite.label for sprite in sprites}})
    feeds = [
        Feed(line, sprites, replace(scene, items_per_s=2000 / len(line.sides)), 3, lap_s=1).prerender()
        for line in (one, two)
    ]
    runs = [(feed, all_sides(feed)) for feed in feeds]
    costs_s = [[sort(feed, grader, frames)[1] for feed, frames in runs] for _ in range(5)]
    ratio = statistics.median(two_s / one_s for one_s, two_s in costs_s)
    print(f"Two cameras at 1,000 items/s cost {ratio:.2f} times one at 2,000.")
    figures = run_through_board(feeds[1], pipeline_for(feeds[1], Grader.load(grader.product, one.grading)))
    print({name: figures[name] for name in ("latency_ms", "ungraded", "count_error", "hit_rate", "reasons")})


def grains(folder):
    typed = yaml.safe_load((folder / "line.yaml").read_text())
    grader = Grader.load(Product.model_validate({"grades": [{"name": "grain", "outlet": "accept"}]}))
    print("| Scan | Mirrored | Offset, px | One camera | Two | Seen by both |\n" + "|---" * 6 + "|")
    for scan in sorted(path for path in folder.iterdir() if path.is_dir()):
        with tempfile.TemporaryDirectory() as scratch:
            (line_file := Path(scratch) / "line.yaml").write_text(
                yaml.safe_dump(typed | {"opposite_camera": typed["camera"]})
            )
            session = Session(line_file, Recorded([scan / "front"], [scan / "back"]), None)
            session.save("opposite", found := measure_opposite(session))
        tables = []
        for line, opposite in ((session.line.without_opposite, None), (session.line, scan / "back")):
            frames = open_all_sides(scan / "front", line, opposite)
            playback = Playback(frames, prepare(frames, line, grader))
            tables.append(np.concatenate([each.items for step in playback for each in step.final]))
        one, two = tables
        both = two["reason"] != Reason.ONE_SIDE
        place = f"| {scan.name} | {found.figures['mirrored']} | {found.figures['offset_px']:.1f} |"
        print(place, f"{len(one)} | {len(two)} | {both.mean():.1%} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["removal", "grains", "cost"])
    parser.add_argument("--seconds", type=float, default=14)
    given = parser.parse_args()
    if "grains" in given.parts:
        grains(given.data / "grains-two-sided")
    if {"removal", "cost"} & set(given.parts):
        sprites = with_two_sides(load_cutouts(given.data / "peanut-kernels" / "test", per_class=250), 1)
        if "removal" in given.parts:
            removal(sprites, given.seconds)
        if "cost" in given.parts:
            cost(sprites)


if __name__ == "__main__":
    main()
