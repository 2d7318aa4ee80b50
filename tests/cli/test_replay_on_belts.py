"""What replay says of fines, and of a belt that hides black."""

import json

import cv2
import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

from sorter.cli.app import app
from sorter.grading.dark_defects import dark_classes
from tests.drawn import BLACK, BLUE, CREAM, Seed, film, make_line, stream


def sorter(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def replayed(folder, frames):
    (folder / "feed").mkdir()
    for frame in frames:
        cv2.imwrite(str(folder / f"feed/{frame.sequence}.bmp"), frame.image)
    line = make_line({"frames_per_s": 80}).model_dump(mode="json", exclude_defaults=True)
    (folder / "line.yaml").write_text(yaml.safe_dump(line))
    options = "--line", folder / "line.yaml", "--product", "peanut-kernels", "--out", folder / "out"
    return sorter("replay", folder / "feed", *options), json.loads((folder / "out/summary.json").read_text())


@pytest.mark.parametrize("belt", [BLACK, (0, 0, 0), (34, 30, 30), BLUE, (230, 230, 230)])
def test_replay_warns_where_mould_would_not_show(tmp_path, belt):
    said, summary = replayed(tmp_path, film(stream(6), 0.2, belt=belt))
    warned = [notice["level"] for notice in summary["notices"] if notice["code"] == "belt-hides-black"]
    assert warned == ["warning"] * (max(belt) < 40)
    assert ("dark defects of peanut-kernels (mouldy)" in said) == bool(warned)


def test_fines_are_in_the_summary_and_the_report(tmp_path):
    fines = [Seed(31 + 53 * n % 100, 0.033 + 0.026 * n, 2, 2) for n in range(9)]
    said, summary = replayed(tmp_path, film(stream(10, gap_s=0.026) + fines, belt=BLUE))
    assert (summary["items"], summary["fines"]["count"]) == (10, 9) and "fines: 9" in said
    reported = json.loads(sorter("report", "--data", tmp_path / "out", "--json"))["fines"]
    assert reported["count"] == 9
    assert reported["percent_by_area"] == pytest.approx(100 * 9 / (9 + 10 * 24), rel=0.3)


def test_a_taught_class_is_dark_by_its_pictures():
    crops = np.zeros((20, 24, 48, 3), np.uint8)
    crops[:, 4:20, 6:42] = CREAM
    crops[10:13, 4:20, 6:18] = 20
    assert dark_classes(("good", "bad"), crops, np.arange(20) // 10, rim_px=0) == ["bad"]
