"""Sorter beside pipelines built on public trackers, and beside an earlier release. See docs/measurements.md.

python -m benchmarks.peers DATA --plain plain.onnx --old CHECKOUT

DATA holds peanut-kernels/test, corn/test, wheat/test and peanut-belt. All get the same frames and cores, by turns.
"""

import argparse
import json
import os
import pickle
import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from benchmarks.peer_pipelines import Norfair, Sort, peer_items_per_s
from benchmarks.sorting_quality import foreign_items
from sorter.config.line import load_line
from sorter.config.product import load_product
from sorter.grading.grader import Grader
from sorter.simulation.bench import HEAVY_DEFECTS, USUAL_DEFECTS, mix_with, pipeline_for, run_unpaced
from sorter.simulation.feed import Feed
from sorter.simulation.items.cutouts import load_cutouts
from sorter.simulation.scene import Scene

ROOT = Path(__file__).parents[1]
LINE, PRODUCT = load_line("reference"), load_product("peanut-kernels")
SECONDS, LAP_S = 2, 1
TUMBLING = {"spin_deg_s": 1000, "bouncing": 0.3}
DAEMON_RATES = (2000, 3000, 4000, 5000, 6000, 7000, 8000, 10000, 12000)
DAEMON_M_S, DAEMON_ITEMS_PER_S_A_COLUMN = 5.5, 5000 / 2560


def in_checkout(root):
    return {"cwd": root, "env": os.environ | {"PYTHONPATH": str(root)}, "text": True}


class Release(subprocess.Popen):
    """One checkout's code in a process of its own, which sorts the frames once for each call."""

    def __init__(self, root, line, frames, one_thread):
        command = [sys.executable, ROOT / "benchmarks" / "timed_frames.py", line, frames, str(int(one_thread))]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **in_checkout(root))
        self.stdout.readline()

    def __call__(self):
        print(file=self.stdin, flush=True)
        return float(self.stdout.readline())


def race(title, line, frames, given, peers=None):
    """Prints the medians of the rounds, and gives sorter's lead over each of the others in every round."""
    with ExitStack() as stack:
        if not isinstance(frames, Path):
            file = stack.enter_context(tempfile.NamedTemporaryFile())
            pickle.dump([(frame.image, frame.time_s, frame.sequence) for frame in frames], file, protocol=5)
            file.flush()
            frames = file.name
        roots = {"sorter": ROOT, "old": given.old}
        entrants = {name: stack.enter_context(Release(root, line, frames, given.cpu)) for name, root in roots.items()}
        entrants |= peers or {}
        rounds = [{name: run() for name, run in entrants.items()} for _ in range(given.rounds)]
    print(title)
    for name in entrants:
        leads = [each["sorter"] / each[name] for each in rounds]
        lead = f"sorter is {statistics.median(leads):.2f}x ({min(leads):.2f} to {max(leads):.2f})" * (name != "sorter")
        print(f"  {name:8}{statistics.median(each[name] for each in rounds):8,.0f} items/s   {lead}", flush=True)


def with_and_without_haste(feed, share):
    """The full model is the same file, with all its looks at every item."""
    hurried = Grader.load(PRODUCT, LINE.grading)
    full = hurried.with_rules_of(PRODUCT)
    object.__setattr__(full, "hurrying", None)
    figures = [run_unpaced(feed, pipeline_for(feed, grader))[share] for grader in (hurried, full)]
    print(f"  {share.replace('_', ' ')} {figures[0]:.2%}; the full model {figures[1]:.2%}", flush=True)


def compare_compute(given):
    kernels = load_cutouts(given.data / "peanut-kernels" / "test")
    usual, heavy = (Scene(mix=mix_with(share, kernels, PRODUCT)) for share in (USUAL_DEFECTS, HEAVY_DEFECTS))

    def feed_of(sprites, scene, seconds=SECONDS):
        return Feed(LINE, sprites, scene, seconds, lap_s=LAP_S, empty_s=0).prerender()

    feed = feed_of(kernels, usual)
    peers = {
        name: lambda library=library: peer_items_per_s(feed, library(), given.plain, given.cpu)
        for name, library in (("SORT", Sort), ("norfair", Norfair))
    }
    race("5% defects (aim: 4x the faster peer)", "reference", feed, given, peers)
    with_and_without_haste(feed, "good_lost")
    feed = feed_of(kernels, heavy)
    race("85% defects (aim: 1.3x old)", "reference", feed, given)
    with_and_without_haste(feed, "defects_removed")
    print("Foreign matter (aim: 99% removed)")
    with_and_without_haste(feed_of(foreign_items(given.data), Scene(), LAP_S), "defects_removed")
    feed = feed_of(kernels, replace(usual, **TUMBLING), LAP_S)
    race("Spinning and bouncing, 5% defects (aim: 1.3x old)", "reference", feed, given)
    race("Real line-scan footage (aim: 1.3x old)", "line-scan", given.data / "peanut-belt" / "frames", given)


def holds(root, rate, photos, seconds):
    """The memory beyond the feed, if the daemon holds the rate with records and the page on."""
    columns = 2 * round(rate / DAEMON_ITEMS_PER_S_A_COLUMN / 2)
    options = {"seconds": seconds, "rate": rate, "size": f"{columns}x600", "speed": DAEMON_M_S, "lap": 0.2}
    options |= {"items": photos, "sound": 1 - USUAL_DEFECTS}
    command = [sys.executable, "-m", "benchmarks.soak", "--web", *(f"--{key}={each}" for key, each in options.items())]
    run = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, **in_checkout(root)).stdout)
    latency_ms = run["latency_ms"]["p99.9"]
    print(f"    {root.name} at {rate:,}: p99.9 {latency_ms} ms, {run['ungraded_share']:.2%} ungraded", flush=True)
    held = not run["alarms"] and run["ungraded_share"] <= 0.001 and latency_ms is not None and latency_ms <= 20
    return run["memory_beyond_feed_mb"]["most"] if held else None


def compare_daemons(given):
    print(f"The daemon's highest rate for {given.hold_s:g} s (aim: twice old's, in under 500 MB)")
    with tempfile.TemporaryDirectory() as photos:
        for folder in (given.data / "peanut-kernels" / "test").iterdir():
            Path(photos, folder.name).mkdir()
            for path in sorted(folder.iterdir())[:: 1 if folder.name == "sound" else 10]:
                shutil.copy(path, Path(photos, folder.name))
        for name, root in (("sorter", ROOT), ("old", given.old)):
            rates, best = DAEMON_RATES, "none"
            while rates:
                middle = len(rates) // 2
                if memory_mb := holds(root, rates[middle], photos, given.hold_s):
                    rates, best = rates[middle + 1 :], f"{rates[middle]:,} items/s, in {memory_mb} MB"
                else:
                    rates = rates[:middle]
            print(f"  {name:8}{best}", flush=True)


def main():
    def absolute(path):
        return Path(path).resolve()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=absolute)
    parser.add_argument("--plain", type=absolute, required=True, help="from `sorter train --recipe plain`")
    parser.add_argument("--old", type=absolute, required=True, help="a checkout of 0.4.0")
    parser.add_argument("--rounds", type=int, default=5, help="0 leaves these comparisons out")
    parser.add_argument("--hold-s", type=float, default=8, help="for each of the daemon's trials; 0 leaves them out")
    parser.add_argument("--cpu", action="store_true", help="for a busy PC: CPU time on one thread, not wall time")
    given = parser.parse_args()
    if given.rounds:
        compare_compute(given)
    if given.hold_s and not given.cpu:
        compare_daemons(given)


if __name__ == "__main__":
    main()
