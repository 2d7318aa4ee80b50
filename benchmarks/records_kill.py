"""SIGKILL the real daemon at random moments, and check what its records lack.

python benchmarks/records_kill.py DIR [--kills 50] [--seed 0]

The gap is from the frame of the last stored item to the kill, so it includes that item's flight to its bank.
"""

import argparse
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from sorter.errors import SorterError
from sorter.records.batches import STORED_ITEM
from sorter.records.database import FILE_NAME
from sorter.records.report import lot_report
from sorter.runtime.control import SOCKET_NAME, Control

LINE = """
camera:
  {kind: area, mm_per_px: 0.5, frames_per_s: 50, width_px: 540, height_px: 240, source: simulator,
   simulation: {items: kernels, items_per_s: 200, lap_s: 1}}
transport: {direction: down, speed_m_s: 1.5}
ejectors: [{name: reject, distance_mm: 400, first_nozzle_mm: 4.2, pitch_mm: 8.4, nozzles: 32}]
grading: {budget_ms: 100, threads: 1}
board: {port: virtual, heartbeat_ms: 2000}
supervision: {most_ungraded: 1, most_escaped: 1, ring_s: 0}
"""


def board_is_connected(control):
    try:
        return control.ask("status")["board"]["connected"]
    except SorterError:
        return False


def kill_once(folder, lot, after_s):
    """The time of the kill, and the daemon's own count of items at times before it."""
    command = ["run", "--line", folder / "line.yaml", "--product", "peanut-kernels", "--data", folder]
    control, counts = Control(folder / SOCKET_NAME), []
    with subprocess.Popen([sys.executable, "-m", "sorter", *command], stderr=subprocess.DEVNULL) as daemon:
        try:
            while daemon.poll() is None and not board_is_connected(control):
                time.sleep(0.1)
            control.ask("reset")
            control.ask("lot_start", name=lot)
            control.ask("start")
            kill_s = time.monotonic() + after_s
            while (left_s := kill_s - time.monotonic()) > 0:
                status = control.ask("status")
                counts.append((time.time(), status["items"]))
                time.sleep(min(left_s, 0.05))
            if status["state"] != "running":
                sys.exit(f"The line faulted by itself: {status['alarms']}")
        finally:
            killed_at = time.time()
            daemon.kill()
    return killed_at, counts


def stored_items(folder, lot):
    with closing(sqlite3.connect(folder / FILE_NAME)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        batches = database.execute(
            "SELECT rows, clock_at FROM item_batches b JOIN setups s ON s.id = setup JOIN lots l ON l.id = lot "
            "WHERE name = ? ORDER BY b.id",
            (lot,),
        ).fetchall()
    items = np.frombuffer(b"".join(rows for rows, _ in batches), STORED_ITEM)
    return items, items["seen_s"].max() + batches[-1][1]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    folder, chance, gaps_s = options.folder, random.Random(options.seed), []
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "line.yaml").write_text(LINE)
    for _ in range(options.kills):
        lot = f"kill-{time.time_ns()}"
        killed_at, counts = kill_once(folder, lot, chance.uniform(1.5, 3))
        report = lot_report(folder, lot)
        items, last_at = stored_items(folder, lot)
        assert report.lot.state == "interrupted"
        assert report.lot.items == len(items) >= max(count for at, count in counts if at <= killed_at - 1)
        assert (np.diff(items["id"]) == 1).all()
        gaps_s.append(killed_at - last_at)
        print(f"{len(items)} items stored, gap {gaps_s[-1]:.3f} s", flush=True)
    print(f"{len(gaps_s)} kills: median gap {np.median(gaps_s):.3f} s, longest {max(gaps_s):.3f} s")
    return int(max(gaps_s) > 1)


if __name__ == "__main__":
    sys.exit(main())
