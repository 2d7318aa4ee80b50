import json
from contextlib import suppress

import cv2
import numpy as np
import pytest

from sorter.capture.pictures import read_picture
from sorter.errors import SorterError
from sorter.vision.photo.stills import find_largest, find_objects
from sorter.vision.scale import Scale
from sorter.vision.shapes import centroids, measure
from tests.vision.photographed import CREAM, photograph

SEEDS = [(60, 50, 60, 34, 20), (400, 110, 50, 30, 100), (240, 180, 70, 36, 45), (90, 300, 56, 28, 160)]
BLACK, BLUE, WHITE, GREY = (20, 20, 20), (210, 70, 30), (240, 240, 240), (110, 110, 110)


def measured(photo):
    return measure(find_objects(photo).outlines, Scale(1))


@pytest.mark.parametrize("ground", [BLACK, BLUE, WHITE, GREY])
@pytest.mark.parametrize(("vignette", "shadow"), [(0, 0), (0.45, 0.35)])
def test_items_are_placed_and_measured_on_any_plain_ground(ground, vignette, shadow):
    shapes, truth = measured(photograph(SEEDS, ground, vignette=vignette, shadow=shadow)), np.array(SEEDS)
    assert shapes.centre_px == pytest.approx(truth[:, :2], abs=0.8)
    assert shapes.length_mm == pytest.approx(truth[:, 2], abs=2)
    assert shapes.width_mm == pytest.approx(truth[:, 3], abs=2.5)


@pytest.mark.parametrize(("ground", "odd"), [(BLUE, (12, 12, 12)), (WHITE, (160, 160, 160)), (BLACK, (45, 55, 65))])
def test_a_mouldy_kernel_or_a_stone_is_found_among_pale_ones(ground, odd):
    shapes = measured(photograph(SEEDS, ground, [odd, CREAM, CREAM, CREAM], shadow=0.3))
    assert shapes.area_mm2 == pytest.approx([np.pi * seed[2] * seed[3] / 4 for seed in SEEDS], rel=0.12)


def test_dust_is_ignored_a_crumb_is_a_fine_and_a_broken_piece_is_an_item():
    dust = [(x, 20, 4, 3, 0) for x in range(150, 450, 15)]
    found = find_objects(photograph([*SEEDS, *dust, (300, 300, 13, 10, 0), (400, 300, 24, 20, 0)]))
    assert len(found.outlines) == 5
    assert centroids(found.fines)[0] == pytest.approx(np.array([[300, 300]]), abs=1)


@pytest.mark.parametrize("size", [(480, 360), (1, 1), (3000, 1)])
def test_an_empty_photo_holds_nothing(size):
    assert len(find_objects(photograph([], GREY, size=size, vignette=0.5)).outlines) == 0


def test_an_item_may_fill_a_tight_crop():
    assert measured(photograph([(30, 17, 62, 36, 0)], (0, 0, 0), size=(60, 34))).length_mm == pytest.approx([60], abs=2)


def test_a_tip_at_the_border_is_no_item_but_a_half_is():
    assert len(measured(photograph([*SEEDS, (240, -24, 60, 34, 90), (340, 0, 60, 34, 90)])).area_mm2) == 5


def test_small_seeds_in_a_large_photo_are_measured_in_its_own_pixels():
    photo = np.full((3000, 4000, 3), 20, np.uint8)
    for x in range(100, 4000, 100):
        cv2.circle(photo, (x, 1500), 8, CREAM, cv2.FILLED)
    shapes = measured(photo)
    assert shapes.centre_px == pytest.approx(np.array([(x + 0.5, 1500.5) for x in range(100, 4000, 100)]), abs=0.2)
    assert shapes.length_mm == pytest.approx(17, abs=1)


def test_touching_items_that_fill_a_photo_are_split():
    photo = photograph([(45, 52, 96, 82, 90), (126, 52, 96, 82, 90)], size=(172, 104))
    assert find_objects(photo).clump.tolist() == [False, False]


def test_a_large_blurred_heap_is_split():
    heap = [
        (30 + 40 * column + 20 * (row % 2), 30 + 34.6 * row, 40, 40, 0) for row in range(20) for column in range(20)
    ]
    photo = cv2.GaussianBlur(photograph(heap, size=(840, 720)), (0, 0), 1.2)
    assert find_objects(photo).clump.tolist() == [False] * 400


def test_a_lone_item_is_cut_out_as_in_teaching():
    photo = photograph(SEEDS[:1], size=(130, 110))
    assert (find_objects(photo).outlines.points_px == find_largest(photo)[0][:, 0] + 0.5).all()


def test_real_leaves_are_one_item_each(shared_data):
    paths = sorted((shared_data / "cherry-leaves/train").glob("*/*"))[::14]
    whole = 0
    for path in paths:
        with suppress(SorterError):  # a few were taken outdoors
            whole += find_objects(read_picture(path)).clump.tolist() == [False]
    assert whole >= 0.95 * len(paths)


def test_speckle_is_refused():
    photo = np.random.default_rng(0).integers(0, 255, (2000, 3000, 3), np.uint8)
    with pytest.raises(SorterError, match="plain"):
        find_objects(photo)


@pytest.mark.parametrize("folder", ["beans-touching", "dark-beans"])
def test_real_beans_are_each_found_once(shared_data, folder):
    objects = once = items = 0
    for name, outlined in json.loads((shared_data / folder / "outlines.json").read_text()).items():
        centres = centroids(find_objects(read_picture(shared_data / folder / name)).outlines)[0].tolist()
        for each in outlined:
            once += sum(cv2.pointPolygonTest(np.float32(each["points"]), at, False) >= 0 for at in centres) == 1
        objects, items = objects + len(outlined), items + len(centres)
    assert once >= 0.98 * objects
    assert items - once <= 0.02 * objects


def test_real_pods_are_not_cut_at_the_waist(shared_data):
    found = find_objects(read_picture(shared_data / "peanut-pods/pods-on-black.jpg"))
    x_px, y_px = centroids(found.outlines)[0].T
    pods = (x_px > 1050) & (x_px < 2200) & (y_px > 700) & (y_px < 2750)
    assert found.clump[pods].tolist() == [False] * 22
