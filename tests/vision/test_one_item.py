import cv2
import numpy as np
import pytest

from sorter.capture.pictures import read_picture
from sorter.vision.photo.stills import find_largest
from tests.teaching.samples import BLUE, seed_photo

OVAL_AREA_PX = np.pi * 30 * 16


def found_area(picture):
    return cv2.contourArea(find_largest(picture)[0])


@pytest.mark.parametrize("background", [(0, 0, 0), (255, 255, 255), BLUE, (128, 128, 128), (150, 110, 190)])
@pytest.mark.parametrize("noise", [0, 4])
def test_any_plain_background(background, noise):
    photo = seed_photo(background=background) + np.random.default_rng(0).normal(0, noise, (80, 100, 1))
    assert found_area(photo.clip(0, 255).astype(np.uint8)) == pytest.approx(OVAL_AREA_PX, rel=0.12)


def test_unevenly_lit_background():
    photo = seed_photo(background=(170, 170, 180)) * np.linspace(0.6, 1.1, 100)[:, None]
    assert found_area(photo.astype(np.uint8)) == pytest.approx(OVAL_AREA_PX, rel=0.15)


@pytest.mark.parametrize(("background", "dark"), [(BLUE, (12, 8, 10)), ((0, 0, 0), (45, 45, 45))])
def test_the_dark_end_of_a_pale_kernel_is_kept(background, dark):
    photo = seed_photo(colour=(190, 200, 220), background=background, angle_deg=0)
    end = photo[:, :40]
    end[(end != background).any(axis=2)] = dark
    assert found_area(photo) == pytest.approx(OVAL_AREA_PX, rel=0.06)


def test_a_tight_crop_where_the_item_covers_most_of_the_border():
    photo = seed_photo(axes_px=(38, 25), size_px=(60, 40), angle_deg=0)
    assert found_area(photo) == pytest.approx(photo.any(axis=2).sum(), rel=0.08)


def test_alpha_decides_whatever_the_colours():
    alpha = seed_photo().any(axis=2) * np.uint8(255)
    assert found_area(np.dstack([np.zeros((80, 100, 3), np.uint8), alpha])) == pytest.approx(OVAL_AREA_PX, rel=0.06)


def test_a_large_photo_gives_an_outline_in_its_own_pixels():
    box = cv2.boundingRect(find_largest(seed_photo(axes_px=(300, 160), size_px=(1300, 901), angle_deg=0))[0])
    assert box == pytest.approx((350, 290, 601, 321), abs=6)


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 900, 3), (50, 50, 3), (50, 50, 4)])
def test_an_empty_picture_has_no_item(shape):
    assert find_largest(np.full(shape, 90, np.uint8)) == []


def test_real_mouldy_kernels_keep_all_that_is_not_blue(shared_data):
    for path in sorted((shared_data / "peanut-kernels/train/mouldy").iterdir())[::20]:
        photo = read_picture(path)
        assert found_area(photo) > 0.9 * (photo != BLUE).any(axis=2).sum(), path


def test_real_leaves_are_found_on_their_backdrops(shared_data):
    paths = sorted((shared_data / "cherry-leaves/train").glob("*/*"))[::20]
    shares = np.array([found_area(read_picture(path)) for path in paths]) / 256**2
    assert np.mean((shares > 0.15) & (shares < 0.75)) > 0.95
