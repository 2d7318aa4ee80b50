"""The real daemon under its default limits, timed from the virtual board's side. Prints JSON.

python -m benchmarks.faults safe [ROUNDS]   from each fault until the feeder is off and the divert released
python -m benchmarks.faults kills [COUNT]   the records after SIGKILL at random moments
python -m benchmarks.faults ready           from `sorter run --start` until armed, and frames lost to product changes
"""

import json
import random
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from sorter.config.line import Line
from sorter.recording.files import FrameWriter
from sorter.records.database import FILE_NAME
from sorter.records.lots import list_lots
from sorter.simulation.feed.live import SimulatedBelt, SimulatedFeed
from tests.daemon.injections import INJECTIONS, launch_hindered
from tests.daemon.rig import BY_SIZE, LINE, Rig, codes, merged, wait_for

QUICK_LINE = merged(
    LINE,
    {
        "camera": {"frames_per_s": 60},
        "transport": {"speed_m_s": 1},
        "ejectors": [LINE["ejectors"][0] | {"distance_mm": 200}],
        "grading": None,
        "board": None,
        "supervision": {"most_escaped": None, "most_ungraded": None, "ring_s": 0},
    },
)


def time_to_safe(folder: Path, rounds: int = 1) -> dict:
    worst_ms: dict[str, int] = {}
    with Rig(folder, line=QUICK_LINE) as rig:
        launch_hindered(rig)
        killing = ("interrupted", Rig.kill, launch_hindered)
        for name, (alarm, inject, mend) in [*INJECTIONS.items(), ("SIGKILL", killing)] * rounds:
            rig.recover()
            rig.start_sorting()
            time.sleep(random.uniform(0, 0.1))
            injected_s = time.monotonic()
            inject(rig)
            taken_ms = round(1000 * (rig.safe_after(injected_s) - injected_s))
            time.sleep(0.1)
            mend(rig)
            raised = codes(rig.until(lambda status: status["alarms"])["alarms"])
            name = name if raised == [alarm] else f"{name} (raised {raised[0]})"
            worst_ms[name] = max(worst_ms.get(name, 0), taken_ms)
    return worst_ms


def kills(folder: Path, count: int = 50) -> dict:
    """What is missing is measured as the time since the status last showed no more items than the database has."""
    missing_s, rng = [], random.Random()
    with Rig(folder, camera={"simulation": {"items_per_s": 120}}) as rig:
        for _ in range(count):
            stored = sum(lot.items for lot in list_lots(rig.data)) if missing_s else 0
            rig.launch().recover()
            rig.start_sorting()
            counts, kill_s = [(time.monotonic(), 0)], time.monotonic() + rng.uniform(0.5, 2)
            while time.monotonic() < kill_s:
                counts.append((time.monotonic(), rig.ask("reset")["items"]))  # which answers afresh
                time.sleep(0.01)
            rig.kill()
            with closing(sqlite3.connect(rig.data / FILE_NAME)) as database:
                if database.execute("PRAGMA integrity_check").fetchone() != ("ok",):
                    sys.exit("The database is damaged.")
            kept = sum(lot.items for lot in list_lots(rig.data)) - stored
            missing_s.append(kill_s - max(time_s for time_s, items in counts if items <= kept))
    return {"kills": count, "most_missing_s": round(max(missing_s), 2)}


def ready(folder: Path) -> dict:
    with Rig(folder, "peanut-kernels", QUICK_LINE, camera={"source": "recording:film"}) as rig:
        with FrameWriter(folder / "film") as film:
            feed = SimulatedFeed(SimulatedBelt(Line.model_validate(QUICK_LINE), folder, lambda: True), 0)
            for _, frame in zip(range(60), feed, strict=False):
                film.add(frame, hurry=True)
        launched_s = time.monotonic()
        rig.launch("--start")
        armed_s = wait_for(lambda: [change.time_s for change in rig.board.outputs() if change.feeder])[0]
        pods = {"model": "peanut-pods", "grades": [{"name": "first", "outlet": "accept"}]}
        files = [rig.write("pods.yaml", pods), rig.write("by-size.yaml", BY_SIZE)]
        for _ in range(5):
            rig.ask("product", name="peanut-kernels")
            rig.ask("sensitivity", grade="mouldy", value=random.uniform(1, 5))
            for file in files:
                rig.ask("product", file=str(file))
                time.sleep(0.2)
        status = rig.status
    return {"armed_after_s": round(armed_s - launched_s, 2)} | {
        key: status[key] for key in ("state", "frames", "dropped_frames", "reasons", "latency_ms")
    }


if __name__ == "__main__":
    measures = {"safe": time_to_safe, "kills": kills, "ready": ready}
    if len(sys.argv) < 2 or sys.argv[1] not in measures:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measures[sys.argv[1]](Path(scratch), *map(int, sys.argv[2:])), indent=1))
