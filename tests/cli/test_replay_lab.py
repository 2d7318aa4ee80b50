"""`sorter replay` with only a scale and a speed."""

import json

import cv2
import numpy as np
import pytest
import yaml

from sorter.errors import SorterError
from tests.cli.test_grade_lab import table
from tests.cli.test_replay import LINE
from tests.drawn import BY_SIZE, film, scan, stream
from tests.teaching.samples import sorter

SEEDS = [seed._replace(length_mm=20, width_mm=10) if number % 2 else seed for number, seed in enumerate(stream())]


@pytest.fixture(scope="module")
def pictures():
    return [frame.image for frame in film(SEEDS)]


def video(path, pictures, rate=80):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), rate, pictures[0].shape[1::-1])
    for picture in pictures:
        writer.write(np.ascontiguousarray(picture))
    writer.release()
    return path


def frames(folder, pictures):
    folder.mkdir()
    for number, picture in enumerate(pictures):
        cv2.imwrite(str(folder / f"{number}.bmp"), picture)
    return folder


def measured(recording, *more, speed=2):
    out = recording.with_name("out")
    result = sorter("replay", recording, "--mm-per-px", 0.5, "--speed-m-s", speed, "--out", out, *more)
    assert result.exit_code == 0, result.output
    return table(out / "items.csv"), result


def lengths(rows):
    return sorted(float(row["length_mm"]) for row in rows)


LENGTHS = pytest.approx([12] * 10 + [20] * 10, abs=0.7)


def test_it_gives_rows_a_summary_and_a_page_and_nothing_about_nozzles(tmp_path, pictures):
    rows, _ = measured(video(tmp_path / "belt.avi", pictures), "--screens-mm", "9", "--weight-g", 10)
    assert lengths(rows) == LENGTHS
    assert sorted(float(row["roundness"]) for row in rows) == pytest.approx([0.841] * 10 + [0.941] * 10, abs=0.03)
    assert [float(row["lab_l"]) for row in rows] == pytest.approx([78.6] * 20, abs=1)
    out = tmp_path / "out"
    [lot] = table(out / "summary.csv")
    assert (lot["count"], lot["screen_9_mm_count_percent"], lot["thousand_kernel_g"]) == ("20", "50.0", "500.0")
    assert sorted(path.name for path in out.iterdir()) == ["items.csv", "summary.csv", "summary.html", "summary.json"]
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["items"], summary["notices"], "outcomes" in summary) == (20, [], False)


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_the_direction_of_travel_is_found(tmp_path, pictures, quarter_turns):
    rows, result = measured(video(tmp_path / "belt.avi", [np.rot90(each, quarter_turns) for each in pictures]))
    assert lengths(rows) == LENGTHS and "The items move at" not in result.stderr


def test_slow_motion_is_followed_at_the_speed_that_it_shows_and_that_is_said(tmp_path, pictures):
    rows, result = measured(video(tmp_path / "belt.avi", pictures, rate=20))
    assert lengths(rows) == LENGTHS and "The items move at 0.5 m/s, not 2" in result.stderr
    assert "The items move at" in (tmp_path / "out/summary.html").read_text()


def test_frames_with_no_times_and_a_line_scan(tmp_path, pictures):
    assert lengths(measured(frames(tmp_path / "area", pictures))[0]) == LENGTHS
    strip = frames(tmp_path / "strip", [frame.image for frame in scan(SEEDS)])
    assert lengths(measured(strip, "--lines-per-s", 4000)[0]) == LENGTHS


def test_a_product_grades_with_no_nozzles_and_a_sorted_replay_can_be_summed_up(tmp_path, pictures):
    (tmp_path / "product.yaml").write_text(yaml.dump(BY_SIZE))
    (tmp_path / "line.yaml").write_text(yaml.dump(LINE))
    belt, product = video(tmp_path / "belt.avi", pictures), ("--product", tmp_path / "product.yaml")
    rows, _ = measured(belt, *product)
    assert {(row["grade"], row["outlet"], row["reason"]) for row in rows} == {
        ("large", "accept", "grade"),
        ("small", "reject", "grade"),
    }
    line = "--line", tmp_path / "line.yaml"
    sorter("replay", belt, *line, *product, "--out", tmp_path / "sorted", "--summary", tmp_path / "s.csv")
    assert table(tmp_path / "s.csv")[0]["count_small"] == "10"
    with pytest.raises(SorterError, match="holds a sorted replay"):
        sorter("replay", belt, "--mm-per-px", 0.5, "--speed-m-s", 2, "--out", tmp_path / "sorted")


def test_a_model_that_does_not_know_the_product_says_so(tmp_path):
    blue = [frame.image for frame in film(stream(6, colour=(230, 90, 60)), seconds=0.2)]
    (tmp_path / "line.yaml").write_text(yaml.dump(LINE))
    sorting = "--line", tmp_path / "line.yaml", "--product", "peanut-kernels", "--out", tmp_path / "out"
    result = sorter("replay", video(tmp_path / "belt.avi", blue), *sorting)
    assert "does not know this product: 6 of 6" in result.stderr and "foreign-matter" not in result.stdout
    report = sorter("report", "--data", tmp_path / "out", "--out", tmp_path)
    assert "does not know this product: 6 of 6" in report.stdout


def test_what_cannot_be_measured_is_refused(tmp_path, pictures):
    still = video(tmp_path / "still.avi", pictures[8:9] * 5)
    with pytest.raises(SorterError, match="seen to travel"):
        measured(still)
    with pytest.raises(SorterError, match="up to 20"):
        measured(still, speed="nan")
    with pytest.raises(SorterError, match="Give both"):
        sorter("replay", still, "--mm-per-px", 0.5, "--out", tmp_path / "out")
