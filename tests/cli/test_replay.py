import csv
import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
import yaml

from sorter import shipped
from sorter.capture.video import VideoFile
from tests.drawn import BANK, BY_SIZE, film, stream

SEEDS = [seed._replace(length_mm=20) if number % 2 else seed for number, seed in enumerate(stream())]
LINE = {"camera": {"kind": "area", "mm_per_px": 0.5}, "transport": {"speed_m_s": 2}, "ejectors": [BANK]}


def sorter(*arguments, cwd=None):
    return subprocess.run(
        [sys.executable, "-m", "sorter", *map(str, arguments)], cwd=cwd, capture_output=True, text=True
    )


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture
def folder(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "belt.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 80, (320, 300))
    for frame in film(SEEDS):
        writer.write(frame.image)
    writer.release()
    (tmp_path / "line.yaml").write_text(yaml.dump(LINE))
    (tmp_path / "product.yaml").write_text(yaml.dump(BY_SIZE).replace("small", "=small"))
    return tmp_path


def replay(folder, *more):
    return sorter(
        "replay", "belt.avi", "--line", "line.yaml", "--product", "product.yaml", "--out", "out", *more, cwd=folder
    )


def test_replay_writes_items_shots_summary_and_video(folder):
    assert replay(folder, "--video").returncode == 0
    items, shots = rows(folder / "out/items.csv"), rows(folder / "out/shots.csv")
    items.sort(key=lambda item: float(item["arrives_s"]))
    expected = [("'=small", "reject", "ejected"), ("large", "accept", "passed")] * 10
    assert [(item["grade"], item["outlet"], item["outcome"]) for item in items] == expected
    for number, seed in enumerate(SEEDS):
        near = [shot for shot in shots if abs(4 + 8 * int(shot["nozzle"]) - seed.across_mm) <= 6]
        blown = any(float(shot["open_s"]) < seed.arrives_s() < float(shot["close_s"]) for shot in near)
        assert blown == (number % 2 == 0)
    summary = json.loads((folder / "out/summary.json").read_text())
    assert (summary["outcomes"], summary["complete"]) == ({"passed": 10, "ejected": 10, "escaped": 0}, True)
    marked = [frame.image.astype(int) for frame in VideoFile(folder / "out/annotated.mp4")]
    assert len(marked) == 32
    assert (marked[12][..., 1] - marked[12][..., 2] > 50).sum() > 100  # green outlines and labels


def test_a_folder_without_times_is_timed_by_the_belt(folder):
    (folder / "belt.avi").unlink()
    (folder / "belt.avi").mkdir()
    for frame in film(SEEDS):
        cv2.imwrite(str(folder / f"belt.avi/{frame.sequence}.png"), frame.image)
    assert "no times" in replay(folder).stderr
    arrivals_s = sorted(float(item["arrives_s"]) for item in rows(folder / "out/items.csv"))
    assert arrivals_s == pytest.approx([seed.arrives_s() for seed in SEEDS], abs=0.001)


def test_a_truncated_video_is_named_and_its_first_part_is_kept(folder):
    content = (folder / "belt.avi").read_bytes()
    (folder / "belt.avi").write_bytes(content[: len(content) * 7 // 10])
    done = replay(folder)
    assert (done.returncode, "truncated" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert json.loads((folder / "out/summary.json").read_text())["complete"] is False
    assert 5 < len(rows(folder / "out/items.csv")) < 20


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("line.yaml", "speed_m_s", "speed", "write `speed_m_s`"),
        ("line.yaml", "name: reject", "name: waste", "no bank of that name"),
        ("line.yaml", "distance_mm: 400", "distance_mm: 60", "too near"),
        ("product.yaml", "grades:", "model: belt.avi\ngrades:", "not an ONNX model"),
    ],
)
def test_a_mistake_gives_its_cause_and_no_traceback(folder, name, old, new, said):
    (folder / name).write_text((folder / name).read_text().replace(old, new))
    done = replay(folder)
    assert done.returncode == 1
    assert said in done.stderr
    assert "Traceback" not in done.stderr


def test_every_blob_on_the_real_belt_is_found_and_two_runs_agree(shared_data, tmp_path):
    for out in "ab":
        frames = shared_data / "peanut-belt/frames"
        sorter("replay", frames, "--line", "line-scan", "--product", "peanut-kernels", "--out", tmp_path / out)
    for table in ("items.csv", "shots.csv"):
        assert (tmp_path / "a" / table).read_text() == (tmp_path / "b" / table).read_text()
    x_mm, arrives_s = np.array([(item["x_mm"], item["arrives_s"]) for item in rows(tmp_path / "a/items.csv")], float).T
    column, row = x_mm / 0.18, (arrives_s - 0.3 / 0.95) * 5300
    left, top, width, height, _ = np.loadtxt(shared_data / "peanut-belt/blobs.csv", delimiter=",", skiprows=1).T[
        ..., None
    ]
    inside = (column >= left) & (column <= left + width) & (row >= top) & (row <= top + height)
    assert inside.any(axis=1).mean() >= 0.99
    areas_mm2 = np.array([item["area_mm2"] for item in rows(tmp_path / "a/items.csv")], float)
    assert np.count_nonzero(areas_mm2 >= 12) <= 1.09 * len(left)
    assert 40 < np.count_nonzero(areas_mm2 < 12) < 75  # crumbs; the belt's glints would be dozens more
    assert not json.loads((tmp_path / "a/summary.json").read_text())["notices"]
    graded = [item for item in rows(tmp_path / "a/items.csv") if item["reason"] in ("grade", "novel")]
    ejected = np.array([item["outcome"] == "ejected" for item in graded])
    dark_half = np.array([float(item["x_mm"]) > 256 for item in graded])
    assert abs(ejected[dark_half].mean() - ejected[~dark_half].mean()) <= 0.04


def test_a_still_picture_says_why_it_has_no_items(folder):
    (folder / "still").mkdir()
    cv2.imwrite(str(folder / "still/0.png"), film(SEEDS)[12].image)
    (folder / "still/frames.csv").write_text("file,time_s\n0.png,0\n")
    done = sorter("replay", "still", "--line", "line.yaml", "--product", "product.yaml", "--out", "out", cwd=folder)
    assert (done.returncode, "No items" in done.stdout, "sorter grade" in done.stderr) == (0, True, True)


def test_items_that_are_new_to_the_model_bring_advice(folder):
    assert replay(folder).stderr == ""
    (folder / "product.yaml").write_text((shipped.PRODUCTS / "peanut-kernels.yaml").read_text())
    assert "sorter teach" in replay(folder).stderr
