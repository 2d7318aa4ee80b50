"""The real daemon on a rendered loop and a virtual board, for a long time, with records on. Prints JSON.

python -m benchmarks.soak --seconds 1800 --rate 1000
python -m benchmarks.soak --seconds 300 --rate 5000 --size 2560x600 --speed 5.5 --items PHOTOS
"""

import argparse
import json
import math
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from sorter.records.lots import list_lots
from sorter.simulation.produce import KINDS
from tests.daemon.rig import Rig, codes

MM_PER_PX, PITCH_MM = 0.28, 8.4


def line_for(options: argparse.Namespace) -> dict:
    columns, rows = map(int, options.size.split("x"))
    items = str(Path(options.items).resolve()) if Path(options.items).is_dir() else options.items
    feed = {"items": items, "items_per_s": options.rate, "spacing_mm": 21, "belt": "blue", "lap_s": options.lap}
    labels = KINDS[items][1] if items in KINDS else [path.name for path in Path(items).iterdir() if path.is_dir()]
    if "sound" in labels:
        feed["mix"] = dict.fromkeys(labels, (1 - options.sound) / max(len(labels) - 1, 1)) | {"sound": options.sound}
    camera = {"kind": "area", "mm_per_px": MM_PER_PX, "frames_per_s": 100, "width_px": columns, "height_px": rows}
    bank = {"name": "reject", "distance_mm": 100 * options.speed, "first_nozzle_mm": PITCH_MM / 2, "pitch_mm": PITCH_MM}
    bank |= {"nozzles": math.ceil(columns * MM_PER_PX / PITCH_MM), "open_lag_ms": 2, "close_lag_ms": 2}
    return {
        "name": "soak",
        "camera": camera | {"source": "simulator", "simulation": feed},
        "transport": {"speed_m_s": options.speed},
        "ejectors": [bank],
        "board": {"baud": 2_000_000, "shots_per_s": options.rate},
        "web": {"enabled": options.web},
    }


def memory_mb(daemon: psutil.Process) -> float:
    return sum(process.memory_info().rss for process in (daemon, *daemon.children(recursive=True))) / 1e6


def soak(rig: Rig, seconds: float) -> dict:
    launched_s = time.monotonic()
    rig.launch()
    listening_s = time.monotonic() - launched_s
    feed_mb = rig.ask("start")["camera"]["feed_mb"]
    daemon, began_s, memory, pulses = psutil.Process(rig.process.pid), time.monotonic(), [], 0
    busy_s = sum(daemon.cpu_times()[:2])
    while (elapsed_s := time.monotonic() - began_s) < seconds and rig.status["state"] == "running":
        memory.append((elapsed_s, memory_mb(daemon) - feed_mb))
        pulses += len(rig.board.pulses())
        time.sleep(min(2, seconds / 10))
    busy_s = sum(daemon.cpu_times()[:2]) - busy_s
    warnings, libraries = codes(rig.status["warnings"]), Path(f"/proc/{daemon.pid}/maps").read_text()
    rig.ask("stop")
    time.sleep(1)
    status = rig.status
    rig.process.terminate()
    rig.ended()
    times_s, sizes_mb = np.array(memory).T
    later = slice(len(memory) // 2, None)
    ungraded = status["reasons"].get("no-time", 0) + status["unseen_items"]
    return {
        "seconds": round(elapsed_s, 1),
        "alarms": status["alarms"],
        "warnings": warnings,
        "items": status["items"],
        "items_in_records": sum(lot.items for lot in list_lots(rig.data)),
        "ungraded_share": round(ungraded / max(status["items"], 1), 6),
        **{key: status[key] for key in ("outcomes", "reasons", "latency_ms", "frames", "dropped_frames")},
        "valve_pulses": pulses + len(rig.board.pulses()),
        "cores_busy": round(busy_s / elapsed_s, 2),
        "listening_after_s": round(listening_s, 2),
        "feed_mb": feed_mb,
        "memory_beyond_feed_mb": {
            "most": round(sizes_mb.max()),
            "over_time": [round(part.mean()) for part in np.array_split(sizes_mb, min(10, len(memory)))],
            "growth_per_hour_in_second_half": round(3600 * np.polyfit(times_s[later], sizes_mb[later], 1)[0]),
        },
        "torch_loaded": "libtorch" in libraries,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=1800)
    parser.add_argument("--rate", type=float, default=1000, help="items a second")
    parser.add_argument("--size", default="1920x600", help="of a frame")
    parser.add_argument("--speed", type=float, default=3, help="m/s")
    parser.add_argument("--lap", type=float, default=1, help="seconds of feed that are rendered beforehand")
    parser.add_argument("--items", default="kernels", help="a rendered kind, or class folders of photos")
    parser.add_argument("--product", default="peanut-kernels")
    parser.add_argument("--sound", type=float, default=0.9, help="the share of items that are of the class `sound`")
    parser.add_argument("--web", action="store_true", help="serve the operator's page too, and count its memory")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder), options.product, line_for(options)) as rig:
        print(json.dumps(soak(rig, options.seconds), indent=1))


if __name__ == "__main__":
    main()
