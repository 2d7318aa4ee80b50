"""The rendered feeds whose replay tables are pinned. After a change that is meant to alter them:

python -m tests.pinned.feeds
"""

import shutil
import tempfile
from pathlib import Path

from typer.testing import CliRunner

from sorter.cli.app import app
from sorter.config.line import Line
from sorter.simulation.feed import Feed
from sorter.simulation.produce import render_sprites
from sorter.simulation.recording import write_simulation
from sorter.simulation.scene import Scene

FOLDER = Path(__file__).parent
TABLES = ("items.csv", "shots.csv")
_AREA = {"kind": "area", "mm_per_px": 0.28, "frames_per_s": 60}
_SCAN = {"kind": "line", "mm_per_px": 0.28, "lines_per_s": 4000}
_BANK = {"name": "reject", "distance_mm": 300, "first_nozzle_mm": 4, "pitch_mm": 8, "nozzles": 22, "open_lag_ms": 2}
FEEDS = {
    "area": (_AREA, {"speed_m_s": 1.2}, Scene((640, 400), items_per_s=120, touching=0.15, dropped=0.02)),
    "chute": (
        _AREA,
        {"speed_m_s": 1, "acceleration_m_s2": 4, "direction": "left"},
        Scene((400, 640), items_per_s=100, bouncing=0.2, drift=0.01, belt="black"),
    ),
    "scan": (_SCAN, {"speed_m_s": 1.2}, Scene((640, 100), items_per_s=120, touching=0.15, dropped=0.02)),
}


def replayed(name, folder):
    camera, transport, scene = FEEDS[name]
    line = Line.model_validate({"camera": camera, "transport": transport, "ejectors": [_BANK]})
    write_simulation(Feed(line, render_sprites("kernels", 8, seed=5), scene, 1.2, seed=5), folder / "feed")
    command = ["replay", folder / "feed", "--line", folder / "feed/line.yaml", "--product", "peanut-kernels"]
    CliRunner().invoke(app, [*map(str, command), "--out", str(folder / "out")], catch_exceptions=False)
    return folder / "out"


if __name__ == "__main__":
    for feed in FEEDS:
        with tempfile.TemporaryDirectory() as scratch:
            out = replayed(feed, Path(scratch))
            for table in TABLES:
                shutil.copy(out / table, FOLDER / f"{feed}-{table}")
