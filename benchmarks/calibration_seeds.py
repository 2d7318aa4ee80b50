"""Calibrate hidden machines and report the worst errors.

python benchmarks/calibration_seeds.py FIRST_SEED COUNT [CAMERAS]
"""

import sys
import tempfile
import time
from pathlib import Path

from sorter.simulation.practice.trial import run_trial
from sorter.simulation.practice.truth import HiddenTruth

MOST = {"scale_percent": 0.5, "speed_percent": 0.5, "timing_ms": 1, "handfuls": 12, "miss_rate": 0.005}


def main(first: int = 0, count: int = 20, cameras: int = 1) -> int:
    worst = {}
    for seed in range(first, first + count):
        started_s = time.process_time()
        with tempfile.TemporaryDirectory() as folder:
            report = run_trial(HiddenTruth.draw(seed, cameras=cameras), Path(folder) / "line.yaml")
        figures = dict.fromkeys(MOST, float("inf")) | report["errors"]
        if report["hit_rate"] is not None:
            figures |= {"handfuls": report["handfuls"], "miss_rate": 1 - report["hit_rate"]}
            figures |= {name: report[name] for name in ("accepted_blown", "count_error", "one_side")}
        figures["cpu_s"] = time.process_time() - started_s
        print(seed, report["camera"], report["carrier"], *(f"{name} {value:.3g}" for name, value in figures.items()))
        for name, step in report["steps"].items():
            if not step["good"]:
                print(f"  {name}:", *step["problems"])
        sys.stdout.flush()
        worst = {name: max(abs(value), worst.get(name, 0)) for name, value in figures.items()}
    print("worst:", *(f"{name} {value:.3g}" for name, value in worst.items()))
    return int(any(worst[name] > most for name, most in MOST.items()))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
