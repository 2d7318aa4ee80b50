"""Has the installed sorter store one small sample of each format, from rendered items, through its commands alone.

python tests/stored/make_samples.py tests/stored/VERSION.tar.xz    # once for each release that changes a format

Beside each file is what that release itself made of it, for later ones to be held to.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import yaml

LINE = {
    "camera": {
        "source": "simulator",
        "kind": "area",
        "mm_per_px": 0.6,
        "frames_per_s": 25,
        "width_px": 96,
        "height_px": 80,
        "simulation": {"items": "kernels", "items_per_s": 16, "belt": "blue"},
    },
    "transport": {"speed_m_s": 0.25},
    "ejectors": [{"name": "reject", "distance_mm": 260, "first_nozzle_mm": 4, "pitch_mm": 8, "nozzles": 8}],
    "grading": {"budget_ms": 600, "threads": 1},
    "board": {"port": "virtual", "heartbeat_ms": 2000},
    "supervision": {"feeder_distance_mm": 0, "ring_s": 0},
    "web": {"enabled": False},
}
SCAN = {"kind": "line", "lines_per_s": 420, "frames_per_s": None, "height_px": 2}
RECIPE = {"network": "svm", "size_px": [32, 24]}


def sorter(*arguments, check=True):
    command = [sys.executable, "-m", "sorter", *map(str, arguments)]
    return subprocess.run(command, check=check, stdout=subprocess.PIPE, text=True).stdout


def write(path, settings):
    Path(path).write_text(yaml.safe_dump(settings))
    return path


def teach_and_train(out, scratch):
    for grade, kind in (("sound", "kernels"), ("stone", "foreign")):
        feed = scratch / grade
        sorter("simulate", feed, "--items", kind, "--line", write(scratch / "line.yaml", LINE), "--seconds", 12)
        sorter("teach", grade, feed, "--line", feed / "line.yaml", "--out", out / "set", "--count", 14)
    sorter("train", out / "set", "--out", out / "model.onnx", "--recipe", write(scratch / "recipe.yaml", RECIPE))
    (out / "evaluation.json").write_text(sorter("evaluate", out / "model.yaml", out / "set", "--json"))


def calibrate(out):
    line = write(out / "line.yaml", LINE)
    sorter("calibrate", "background", "--line", line, "--yes")
    sample = "--from", out / "set", "--product", out / "model.yaml", "--set", "own_pictures=no"
    sorter("calibrate", "sensitivity", "--line", line, *sample, "--yes")
    (out / "calibration.json").write_text(sorter("calibrate", "diff", "--line", line, "--to", 0, "--json"))


def run_and_record(out, line, name):
    data = "--data", out / "data"
    command = [sys.executable, "-m", "sorter", "run", "--line", line, "--product", out / "model.yaml", *data]
    with subprocess.Popen(command) as daemon:
        try:
            while not sorter("status", "--json", *data, check=False):
                time.sleep(0.5)
            sorter("lot", name, *data)
            sorter("start", *data)
            sorter("sensitivity", "stone", 2, *data)
            while json.loads(sorter("status", "--json", *data))["items"] < 40:
                time.sleep(0.5)
            sorter("record", "--seconds", 0.7, "--out", out / name, *data)
            sorter("stop", *data)
            sorter("lot", "--end", *data)
        finally:
            daemon.terminate()
    shutil.rmtree(out / "data" / "recordings")
    sorter("report", name, "--items", "--out", out / "reports", *data)
    next(out.glob("reports/*.html")).unlink()


def main(archive):
    with tempfile.TemporaryDirectory() as name:
        out, scratch = Path(name, "stored"), Path(name)
        out.mkdir()
        teach_and_train(out, scratch)
        calibrate(out)
        run_and_record(out, out / "line.yaml", "area")
        run_and_record(out, write(scratch / "scan.yaml", LINE | {"camera": LINE["camera"] | SCAN}), "scan")
        with tarfile.open(archive, "w:xz") as packed:
            packed.add(out, ".")


if __name__ == "__main__":
    main(sys.argv[1])
