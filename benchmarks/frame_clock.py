"""Hits and counts with a USB 2 camera's stamps and dropped frames: python -m benchmarks.frame_clock [--real-time]

`live` is the simulated camera's frames through the frame clock, one by one, with a perfect board. With --real-time
they are paced, and the shots go through the serial driver to the virtual board. `frames.csv` is a folder that lists
only files and stamps, replayed. `raw` takes the stamps for exposure times, and is there to compare with.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from sorter.errors import SorterError
from tests.capture.coarse_feeds import coarse_feed, sort_live, sort_raw, sort_real_time, sort_stored

LEAST_HIT_RATE, MOST_COUNT_ERROR = 0.995, 0.002


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real-time", action="store_true")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--speeds", type=float, nargs="+", default=[0.5, 2, 3], help="m/s")
    parser.add_argument("--rates", type=float, nargs="+", default=[60, 100], help="frames a second")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| m/s | frames/s | Source | Items | Shots | Hit | Count error | Accepted blown |\n" + "|---" * 8 + "|")
    met = True
    for speed_m_s in options.speeds:
        for rate in options.rates:
            feed = coarse_feed(speed_m_s, rate, options.seconds, options.seed)
            with tempfile.TemporaryDirectory() as folder:
                runs = {
                    "raw": sort_raw,
                    "live": sort_real_time if options.real_time else sort_live,
                    "frames.csv": lambda feed, folder=folder: sort_stored(feed, Path(folder)),
                }
                for source, run in runs.items():
                    start = f"| {speed_m_s:g} | {rate:g} | {source} |"
                    try:
                        score = run(feed)
                    except SorterError as error:
                        print(start, str(error).partition(",")[0], "|", flush=True)
                        met &= source == "raw"
                        continue
                    shares = (f"{share:.2%} |" for share in (score.hit_rate, score.count_error, score.accepted_blown))
                    print(start, f"{score.items} | {score.meant_to_eject} |", *shares, flush=True)
                    met &= source == "raw" or (
                        score.hit_rate >= LEAST_HIT_RATE and score.count_error <= MOST_COUNT_ERROR
                    )
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
