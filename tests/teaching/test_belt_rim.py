import cv2
import numpy as np
import pytest

from sorter.teaching.sets.crop_size import CropRequest
from sorter.teaching.sets.dataset import load_dataset
from sorter.teaching.sets.teaching_set import TeachingSet, kept_rim_px
from sorter.vision.crop import item_mask, with_rim
from tests.drawn import BLACK, BLUE, CREAM

MM_PER_PX = 0.3
REQUEST = CropRequest(area_px=6144, blue_belt_rim_px=2)
DIMMER_BLUE, DARK_BLUE = (tuple(round(share * level) for level in BLUE) for share in (0.92, 0.7))


def taught(folder, belts, length_mm=16):
    """A class for each list of belts, with an item on each belt. On None it keeps no rim."""
    teaching_set = TeachingSet.open(folder, MM_PER_PX)
    for label, own in enumerate(belts):
        for number, belt in enumerate(own):
            axes_px = round(length_mm / MM_PER_PX / 2) + number, round(length_mm / MM_PER_PX / 4)
            crop = cv2.ellipse(np.zeros((160, 260, 3), np.uint8), (130, 80), axes_px, 0, 0, 360, CREAM, -1)
            rimmed = crop.copy()
            rimmed[with_rim(item_mask(crop), kept_rim_px(MM_PER_PX)) > item_mask(crop)] = belt or 0
            teaching_set.add(f"class {label}", crop, f"{label}-{number}", rimmed=rimmed)
    return load_dataset(folder, REQUEST)


def test_a_set_from_one_blue_belt_shows_it_around_every_item(tmp_path):
    dataset = taught(tmp_path, [[BLUE] * 3, [DIMMER_BLUE] * 3])
    assert dataset.crop.rim_px == 2
    assert all(cv2.countNonZero(cv2.inRange(crop, DARK_BLUE, BLUE)) > 100 for crop in dataset.crops)


@pytest.mark.parametrize(
    "belts",
    [[BLACK] * 2, [BLUE, BLACK], [BLUE, DARK_BLUE], [BLUE, None], [BLUE]],
    ids=["black", "two colours", "two blues", "a class without rims", "one class"],
)
def test_any_other_belt_is_left_out(belts, tmp_path):
    assert taught(tmp_path, [[belt] * 3 for belt in belts]).crop.rim_px == 0


def test_a_class_that_partly_lacks_its_rims_leaves_the_belt_out(tmp_path):
    assert taught(tmp_path, [[BLUE] * 3, [BLUE, BLUE, None]]).crop.rim_px == 0


def test_the_rim_is_no_wider_than_what_the_set_has_kept(tmp_path):
    assert taught(tmp_path, [[BLUE] * 3] * 2, length_mm=45).crop.rim_px == 1
