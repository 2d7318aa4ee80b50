import re

import cv2
import numpy as np
import pytest

from sorter import shipped
from sorter.calibration.camera import edge_width_px
from sorter.calibration.operator import number
from sorter.calibration.optics import fit_optics
from sorter.calibration.paths import Seen, fit_movement, follow, heading
from sorter.simulation.practice.truth import HiddenTruth
from sorter.vision import target
from sorter.vision.scale import Scale


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_two_placings_of_the_target_give_true_distances_everywhere(seed):
    truth, rng = HiddenTruth.draw(seed), np.random.default_rng(seed)
    sightings = []
    for low, high in ((0.03, 0.5), (0.5, 0.97)):
        corners_px = rng.uniform((low, 0.03), (high, 0.97), (60, 2)) * truth.size_px
        x, y = truth._ground_mm(*corners_px.T)
        sheet = (x + 1j * y) * np.exp(1j * rng.uniform(0, 6)) + rng.uniform(0, 99)
        sightings.append((corners_px + rng.normal(0, 0.1, (60, 2)), np.column_stack([sheet.real, sheet.imag])))
    anywhere_px = rng.uniform(0, 1, (100, 2)) * truth.size_px
    found = Scale(1, optics=fit_optics(sightings, truth.size_px).optics).to_mm(anywhere_px)
    true = np.column_stack(truth.belt_mm(*anywhere_px.T))
    assert np.linalg.norm(found - found[0], axis=1) == pytest.approx(np.linalg.norm(true - true[0], axis=1), abs=0.2)


def test_a_dense_feed_is_followed_though_items_move_further_than_they_are_apart():
    rng = np.random.default_rng(0)
    enters_s, across_mm, sizes_mm = rng.uniform(-0.1, 0.3, 600), rng.uniform(0, 500, 600), rng.uniform(8, 12, 600)
    speeds_mm_s, frames = rng.normal(3000, 30, 600), []
    for time_s in np.arange(30) / 100:
        along_mm = speeds_mm_s * (time_s - enters_s) + 2000 * (time_s - enters_s) ** 2
        shown = (along_mm > 0) & (along_mm < 160)
        places_mm = np.column_stack([-along_mm, across_mm]) + rng.normal(0, 0.05, (600, 2))
        frames.append(Seen(time_s, places_mm[shown], sizes_mm[shown]))
    paths = follow(frames)
    movement = fit_movement([(path[:, 0], -path[:, 1]) for path in paths])
    assert abs(heading(paths)[0]) == pytest.approx(np.pi, abs=0.01)
    assert movement.speed_mm_s == pytest.approx(3000, rel=0.003)
    assert movement.acceleration_mm_s2 == pytest.approx(4000, abs=100)
    assert movement.scatter == pytest.approx(0.01, abs=0.003)


def test_focus_worsens_with_blur_whatever_the_light():
    sheet = cv2.cvtColor(target.pattern().repeat(6, 0).repeat(6, 1), cv2.COLOR_GRAY2BGR)
    sharp, soft = (cv2.GaussianBlur(sheet, (0, 0), blur_px) for blur_px in (0.6, 2))
    assert edge_width_px(sharp) < 2.5 and edge_width_px(soft) > 4
    assert edge_width_px(sharp // 3) == pytest.approx(edge_width_px(sharp), rel=0.1)
    assert edge_width_px(np.full_like(sheet, 200)) is None


def test_the_shipped_target_has_the_page_size_of_a_fresh_one():
    for pdf in (target.target_pdf(), (shipped.LINES.parent / "targets" / "charuco.pdf").read_bytes()):
        points = re.search(rb"/MediaBox \[ 0 0 ([\d.]+) ([\d.]+)", pdf).groups()
        assert [float(side) * 25.4 / 72 for side in points] == pytest.approx([210, 279])


@pytest.mark.parametrize(
    ("typed", "value"),
    [("23", 23), ("23,25", 23.25), ("23.5 MM", 23.5), ("23mm", 23), ("1,000", None), ("23 cm", None), ("nan", None)],
)
def test_numbers_as_people_type_them(typed, value):
    question = number("length", "", "mm", 0, 2000)
    if value is None:
        with pytest.raises(ValueError, match="in mm"):
            question.parse(typed)
    else:
        assert question.parse(typed) == value
