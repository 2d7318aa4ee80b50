"""What a user waits for, from typing a command until it ends, on small inputs and on large ones.

Usage: python benchmarks/waits.py SCRATCH_FOLDER DATA_FOLDER [WORD]. With a word, only the rows that have it are timed.
The inputs are made on the first run, and kept.
"""

import csv
import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import av
import cv2
import yaml

from sorter.config.line import load_line
from sorter.config.product import load_product
from sorter.simulation.feed import Feed
from sorter.simulation.produce import render_sprites
from sorter.simulation.scene import Scene

RUNS = 3
SORTER = Path(sys.executable).with_name("sorter")


def film(folder, name, size_px, mm_per_px, seconds):
    """An H.264 video of rendered kernels at 30 frames/s and 1 m/s, with its line file."""
    video, line_file = folder / f"{name}.mp4", folder / f"{name}.yaml"
    if not video.exists():
        line_file.write_text(
            f"camera: {{kind: area, mm_per_px: {mm_per_px}, frames_per_s: 30}}\ntransport: {{speed_m_s: 1}}\n"
            "ejectors: [{name: reject, distance_mm: 500, first_nozzle_mm: 4.2, pitch_mm: 8.4, nozzles: 64}]\n"
        )
        scene = Scene(size_px, items_per_s=size_px[0] * mm_per_px)
        feed = Feed(load_line(line_file), render_sprites("kernels", 10), scene, seconds, lap_s=1, empty_s=0)
        with av.open(video, "w") as container:
            stream = container.add_stream("h264", 30, {"preset": "ultrafast", "crf": "20"})
            stream.width, stream.height = size_px
            for frame in feed.prerender():
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.image, "bgr24")))
            container.mux(stream.encode())
    return video, line_file


def repeated(folder, pictures, count):
    if not folder.exists():
        folder.mkdir()
        for number, picture in zip(range(count), itertools.cycle(sorted(pictures)), strict=False):
            (folder / f"{number:05}{picture.suffix}").symlink_to(picture.resolve())
    return folder


def output_of(*arguments):
    return subprocess.run([SORTER, *map(str, arguments)], stdout=subprocess.PIPE, check=True).stdout


def checked_lot(folder, recording, count):
    """A replay under a contract, and a file that answers its sample with the machine's own grades."""
    product, answers = folder.with_suffix(".yaml"), folder.with_suffix(".csv")
    if not answers.exists():
        contract = {"max_percent_in_accepted": {"spotted": 1}, "max_good_lost_percent": 5}
        settings = load_product("peanut-kernels").model_dump(mode="json", exclude_unset=True, exclude_none=True)
        product.write_text(yaml.safe_dump(settings | {"tolerances": contract}))
        output_of("replay", recording, "--line", "line-scan", "--product", product, "--out", folder)
        asked = json.loads(output_of("check", "--data", folder, "--count", count, "--json"))["ask"]
        with (folder / "items.csv").open(encoding="utf-8-sig") as items:
            grades = {row["id"]: row["grade"] for row in csv.DictReader(items)}
        answers.write_text("id,class\n" + "".join(f"{each['id']},{grades[str(each['id'])]}\n" for each in asked))
        output_of("check", "--data", folder, "--answers", answers)
    return answers


def tray(path, seeds):
    """A photo of 12 megapixels."""
    if not path.exists():
        line = load_line("reference")
        in_view_s = 3000 * line.camera.mm_per_px / 1000 / line.transport.speed_m_s
        scene = Scene((4000, 3000), frames_per_s=10, items_per_s=seeds / in_view_s, belt="black")
        frames = Feed(line, render_sprites("kernels", 10), scene, 5 * in_view_s, empty_s=0)
        cv2.imwrite(str(path), next(frame for frame in frames if frame.time_s > 2 * in_view_s).image)
    return path


def two_sides(folder, seconds):
    """The replay of a simulated line with two cameras."""
    if not folder.exists():
        camera = {"kind": "area", "mm_per_px": 0.28, "frames_per_s": 60, "width_px": 640, "height_px": 400}
        bank = {"name": "reject", "distance_mm": 300, "first_nozzle_mm": 4, "pitch_mm": 8, "nozzles": 22}
        line = {"camera": camera, "opposite_camera": camera, "transport": {"speed_m_s": 1.2}, "ejectors": [bank]}
        folder.with_suffix(".yaml").write_text(json.dumps(line))
        output_of("simulate", folder, "--items", "kernels", "--line", folder.with_suffix(".yaml"), "--seconds", seconds)
    return folder, folder / "line.yaml"


def exported(path):
    if not path.exists():
        script = (
            "import sys, timm; from timm.utils.onnx import onnx_export; "
            "network = timm.create_model('mobilenetv3_small_100', num_classes=8, exportable=True).eval(); "
            "onnx_export(network, sys.argv[1], input_size=(3, 96, 96))"
        )
        subprocess.run([sys.executable, "-c", script, path], check=True, stdout=subprocess.DEVNULL)
    return path


def commands(scratch, data):
    def replay(recording, line):
        return "replay", recording, "--line", line, "--product", "peanut-kernels", "--out", scratch / "out"

    belt, kernels = data / "peanut-belt/frames", list((data / "peanut-kernels/train/sound").iterdir())
    yield "--help", ("--help",)
    yield "replay, 640x480, 10 s", replay(*film(scratch, "vga", (640, 480), 0.28, 10))
    yield "replay, 640x480, 100 s", replay(*film(scratch, "vga-long", (640, 480), 0.28, 100))
    yield "replay, 3840x2160, 3 s", replay(*film(scratch, "4k", (3840, 2160), 0.14, 3))
    yield "replay, line scan, 7.5 s", replay(belt, "line-scan")
    long_belt = repeated(scratch / "belt", belt.iterdir(), 400)
    yield "replay, line scan, 75 s", replay(long_belt, "line-scan")
    for seconds in (3, 30):
        yield f"replay, two cameras, {seconds} s", replay(*two_sides(scratch / f"two-{seconds}", seconds))
    for seconds, name in ((10, "vga"), (100, "vga-long")):
        options = "--mm-per-px", "0.28", "--speed-m-s", "1", "--out", scratch / "sizes"
        yield f"replay for sizes, {seconds} s", ("replay", scratch / f"{name}.mp4", *options)
    for recording, items, count in ((belt, 2600, 200), (long_belt, 26_000, 2000)):
        lot, size = scratch / f"lot-{items}", f"{count:,} of {items:,} items"
        answers = checked_lot(lot, recording, count)
        yield f"check, answers, {size}", ("check", "--data", lot, "--answers", answers)
        yield f"check, drawing, {size}", ("check", "--data", lot, "--count", str(count), "--json")
        yield f"report, {size}", ("report", "--data", lot, "--out", scratch / f"report-{items}")
        yield f"tune, {size}", ("tune", "--data", lot, "--json")
    for seeds in (100, 1000):
        tables = "--mm-per-px", "0.28", "--csv", scratch / "seeds.csv", "--html", scratch / "seeds.html"
        yield f"grade, a tray of {seeds:,}", ("grade", tray(scratch / f"tray-{seeds}.jpg", seeds), *tables)
    yield "grade, 25 photos of beans", ("grade", data / "dark-beans", "--csv", scratch / "seeds.csv")
    classes = ",".join(sorted(path.name for path in (data / "peanut-kernels/test").iterdir()))
    importing = "import", exported(scratch / "theirs.onnx"), "--classes", classes, "--out", scratch / "ours.onnx"
    for part, count in (("test", 740), ("train", 6133)):
        yield (
            f"import, {count:,} pictures",
            (*importing, "--pictures", data / "peanut-kernels" / part, "--good", "sound"),
        )
    yield "grade, 1 photo", ("grade", kernels[0], "--product", "peanut-kernels", "--json")
    photos = repeated(scratch / "photos", kernels, 1000)
    yield "grade, 1,000 photos", ("grade", photos, "--product", "peanut-kernels", "--json")
    yield "evaluate, 740 photos", ("evaluate", "peanut-kernels", data / "peanut-kernels/test", "--json")
    yield "evaluate, 6,133 photos", ("evaluate", "peanut-kernels", data / "peanut-kernels/train", "--json")


def run(arguments):
    """Seconds, and the most memory in MB."""
    started_s = time.perf_counter()
    process = subprocess.Popen([SORTER, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"sorter {arguments[0]} failed")
    return time.perf_counter() - started_s, usage.ru_maxrss / 1024


if __name__ == "__main__":
    scratch, data = Path(sys.argv[1]), Path(sys.argv[2])
    scratch.mkdir(parents=True, exist_ok=True)
    for name, arguments in list(commands(scratch, data)):
        if not all(word in name for word in sys.argv[3:]):
            continue
        seconds, megabytes = sorted(run(arguments) for _ in range(RUNS))[RUNS // 2]
        print(f"{name:40}{seconds:7.2f} s{megabytes:7.0f} MB", flush=True)
