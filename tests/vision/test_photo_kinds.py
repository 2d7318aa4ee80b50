"""Each kind of photo that once went wrong, as a rendered look-alike and as the real thing."""

import cv2
import numpy as np
import pytest

from sorter.capture.pictures import list_pictures, read_picture
from sorter.errors import SorterError
from sorter.vision.photo.stills import find_objects
from sorter.vision.scale import Scale
from sorter.vision.shapes import centroids, measure
from tests.vision import look_alikes
from tests.vision.photographed import photograph

WHITE, BLUE = (240, 240, 240), (200, 90, 30)


def assert_each_found_once(shot, area_within=0.15):
    found, truth = find_objects(shot.photo), np.array(shot.items)
    assert (found.clump.tolist(), len(found.fines)) == ([False] * len(truth), 0)
    shapes = measure(found.outlines, Scale(1))
    apart_px = np.linalg.norm(truth[:, None, :2] - shapes.centre_px, axis=2)
    assert (apart_px.min(axis=1) < truth[:, 3] / 4).all()
    areas = shapes.area_mm2[apart_px.argmin(axis=1)]
    assert areas == pytest.approx(np.pi / 4 * truth[:, 2] * truth[:, 3], rel=area_within)


@pytest.mark.parametrize("table", [(40, 40, 40), (52, 52, 52), (60, 68, 76), (120, 120, 120)])
def test_dark_creased_beans_beside_a_bright_coin(table):
    assert_each_found_once(look_alikes.dark_beans(0, table), area_within=0.3)


@pytest.mark.parametrize(
    "scan", [{}, {"columns": 1, "rows": 1}, {"field": WHITE}, {"field": (120, 40, 15)}, {"strip_px": 0}]
)
def test_grains_on_a_streaked_field_between_dark_margins(scan):
    assert_each_found_once(look_alikes.line_scan(0, **scan), area_within=0.2)


def test_an_empty_field_is_no_item():
    assert len(find_objects(look_alikes.line_scan(0, columns=0).photo).outlines) == 0


@pytest.mark.parametrize(
    "sheet", [{}, {"sheet": (20, 20, 20), "table": (150, 170, 190), "turn_deg": 12}, {"sheet_px": (440, 600)}]
)
def test_seeds_on_a_sheet_with_the_table_showing(sheet):
    assert_each_found_once(look_alikes.sheet_on_table(0, **sheet))


def test_a_pod_among_kernels_is_not_taken_for_two_of_them():
    photo = look_alikes.bent_pod(0, 20, 0.8).photo // 2
    for number in range(5):
        cv2.ellipse(photo, (40 + 70 * number, 360), (30, 38), 0, 0, 360, (75, 102, 100), cv2.FILLED)
    assert find_objects(photo).clump.tolist() == [False] * 6


def test_a_large_label_beside_the_seeds_is_not_taken_for_their_sheet():
    photo = photograph([(50 + 60 * (n % 3), 60 + 80 * (n // 3), 40, 24, 30 * n) for n in range(9)])
    photo[40:320, 280:450] = WHITE
    cv2.circle(photo, (360, 180), 15, (0, 0, 0), cv2.FILLED)
    assert np.count_nonzero(centroids(find_objects(photo).outlines)[0][:, 0] < 250) == 9


@pytest.mark.parametrize(("bend_deg", "waist"), [(30, 0.65), (70, 0.65), (50, 0.5)])
def test_a_bent_pod_on_a_stained_tray_is_one_item(bend_deg, waist):
    assert_each_found_once(look_alikes.bent_pod(bend_deg, bend_deg, waist))


@pytest.mark.parametrize(
    "look",
    [{}, {"patches": (8, 8, 10)}, {"ground": (0, 0, 0), "patches": (14, 16, 20)}, {"share": 0.65}, {"zoom": 0.7}],
)
def test_mottled_kernels_on_black_are_whole(look):
    assert_each_found_once(look_alikes.mottled(1, **look), area_within=0.2)


@pytest.mark.parametrize("look", [{}, {"depth": 0.55}, {"length_px": 70}, {"paper": (200, 200, 200)}, {"paper": BLUE}])
def test_a_soft_shadow_is_no_part_of_its_bean(look):
    assert_each_found_once(look_alikes.soft_shadow(0, **look), area_within=0.04)


@pytest.mark.parametrize("ground", [look_alikes.machine_parts, look_alikes.checked_cloth, look_alikes.wood])
@pytest.mark.parametrize("seed", [0, 2, 4])
def test_a_background_that_is_not_plain_is_refused(ground, seed):
    with pytest.raises(SorterError, match="background is not plain"):
        find_objects(look_alikes.on_clutter(seed, ground).photo)


def small_things(count, lengths_px):
    random = np.random.default_rng(0)
    lengths = random.uniform(*lengths_px, count)
    return [(20 + 22 * (n % 21), 190 + 22 * (n // 21), lengths[n], 0.7 * lengths[n], 50 * n) for n in range(count)]


@pytest.mark.parametrize(("kernels", "crumbs"), [(1, 6), (2, 60), (10, 20), (10, 160)])
def test_crumbs_are_fines_however_many_there_are(kernels, crumbs):
    whole = [(50 + 90 * (n % 5), 45 + 80 * (n // 5), 66 + n, 42, 35 * n) for n in range(kernels)]
    found = find_objects(photograph(whole + small_things(crumbs, (9, 18)), BLUE))
    assert (found.clump.tolist(), len(found.fines)) == ([False] * kernels, crumbs)


@pytest.mark.parametrize("large", [[(100, 80, 110, 110, 0)], [(80 + 120 * n, 80, 70, 45, 40 * n) for n in range(3)]])
def test_small_seeds_are_no_fines_beside_a_coin_or_a_few_stones(large):
    found = find_objects(photograph(large + small_things(60, (15, 17)), BLUE))
    assert (len(found.outlines), len(found.fines)) == (60 + len(large), 0)


def test_a_lot_that_runs_out_of_the_photo_on_every_side_is_counted():
    seeds = [(44 * column, 44 * row, 28, 14, 37 * (row + 3 * column)) for row in range(9) for column in range(12)]
    found = find_objects(photograph(seeds, size=(484, 352)))
    assert 100 <= len(found.outlines) <= len(seeds)


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("grains-two-sided/barley-rice-2/front/0.jpg", 32, 36),
        ("awkward/mottled-on-black.jpg", 24, 24),
        ("awkward/soft-shadow.png", 1, 1),
        ("awkward/twelve-bits-in-sixteen.png", 12, 12),
        ("awkward/phone-formats/IMG_2.HEIC", 12, 12),
        ("awkward/phone-formats/IMG_3.avif", 12, 12),
    ],
)
def test_real_photos_are_counted(shared_data, name, least, most):
    assert least <= len(find_objects(read_picture(shared_data / name)).outlines) <= most


def test_real_pods_on_a_stained_tray_are_one_item_each(shared_data):
    for path in list_pictures(shared_data / "pods-on-blue"):
        assert find_objects(read_picture(path)).clump.tolist() == [False], path


def test_real_nuts_on_rollers_are_refused(shared_data):
    with pytest.raises(SorterError, match="background is not plain"):
        find_objects(read_picture(shared_data / "awkward/nuts-on-rollers.jpg"))
