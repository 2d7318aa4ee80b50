"""What a user waits for, from typing a command until it ends, on small inputs and on large ones.

Usage: python benchmarks/waits.py SCRATCH_FOLDER DATA_FOLDER. The inputs are made on the first run, and kept.
"""

import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import av

from sorter.config.line import load_line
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


def commands(scratch, data):
    def replay(recording, line):
        return "replay", recording, "--line", line, "--product", "peanut-kernels", "--out", scratch / "out"

    belt, kernels = data / "peanut-belt/frames", list((data / "peanut-kernels/train/sound").iterdir())
    yield "--help", ("--help",)
    yield "replay, 640x480, 10 s", replay(*film(scratch, "vga", (640, 480), 0.28, 10))
    yield "replay, 640x480, 100 s", replay(*film(scratch, "vga-long", (640, 480), 0.28, 100))
    yield "replay, 3840x2160, 3 s", replay(*film(scratch, "4k", (3840, 2160), 0.14, 3))
    yield "replay, line scan, 7.5 s", replay(belt, "line-scan")
    yield "replay, line scan, 75 s", replay(repeated(scratch / "belt", belt.iterdir(), 400), "line-scan")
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
        seconds, megabytes = sorted(run(arguments) for _ in range(RUNS))[RUNS // 2]
        print(f"{name:28}{seconds:7.2f} s{megabytes:7.0f} MB", flush=True)
