import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.config.line import Colour, Optics
from sorter.vision.belt.colour import ColourCorrection
from sorter.vision.belt.segmenter import trace
from sorter.vision.crop import CropSpec, cut_crops, item_mask, without_rim
from sorter.vision.outlines import Outlines
from sorter.vision.scale import Scale
from sorter.vision.shapes import measure

SPEC = CropSpec(width_px=80, height_px=48, mm_per_px=0.3)
angles, lengths = st.floats(0, np.pi), st.floats(12, 22)
scales = st.sampled_from([Scale(0.05), Scale(0.14), Scale(0.3), Scale(0.2, mm_per_row=0.12)])


def ellipse(scale, length_mm, angle):
    """8 mm wide, centred at (15, 14) mm, and red at one end."""
    rows, columns = np.mgrid[: round(30 / (scale.mm_per_row or scale.mm_per_px)), : round(30 / scale.mm_per_px)] + 0.5
    place = (columns * scale.mm_per_px - 15 + 1j * (rows * (scale.mm_per_row or scale.mm_per_px) - 14)) / np.exp(
        1j * angle
    )
    inside = (2 * place.real / length_mm) ** 2 + (place.imag / 4) ** 2 <= 1
    image = np.where(inside[..., None], np.uint8(200), np.array([255, 0, 0], np.uint8))
    return image, Outlines.from_contours(trace(inside.astype(np.uint8)))


@given(scales, lengths, angles)
def test_sizes_are_in_mm_at_any_angle_and_scale(scale, length_mm, angle):
    shapes = measure(ellipse(scale, length_mm, angle)[1], scale)
    assert scale.to_mm(shapes.centre_px)[0] == pytest.approx([15, 14], abs=0.12)
    # Each tip can fall just short of a pixel's centre.
    assert (shapes.length_mm[0], shapes.width_mm[0]) == pytest.approx((length_mm, 8), abs=1.5 * scale.mm_per_px)
    assert shapes.area_mm2[0] == pytest.approx(np.pi * length_mm * 2, rel=0.025)


@given(scales, lengths, angles)
def test_a_crop_keeps_physical_size_and_no_belt(scale, length_mm, angle):
    image, outlines = ellipse(scale, length_mm, angle)
    (crop,) = cut_crops([image], outlines, measure(outlines, scale), scale, SPEC)
    rows, columns = (crop[..., 2] > 100).nonzero()
    assert (np.ptp(columns) + 1, np.ptp(rows) + 1) == pytest.approx((length_mm / 0.3, 8 / 0.3), abs=2.2)
    assert (columns.mean(), rows.mean()) == pytest.approx((39.5, 23.5), abs=0.7)
    assert not crop[:8].any()


def test_an_item_too_long_for_its_crop_leaves_the_next_crop_alone():
    image, outline = ellipse(Scale(0.14), 22, 0.4)
    both, scale = Outlines.joined([outline, outline]), Scale(0.14)
    crops = cut_crops(
        [image, image], both, measure(both, scale), scale, CropSpec(width_px=16, height_px=8, mm_per_px=0.3)
    )
    assert (crops == 200).all()


def test_optics_undo_the_lens_and_then_the_tilt():
    optics = Optics(homography=((0.5, 0, 3), (0, 0.5, 0), (0, 0.001, 1)), centre_px=(100, 100), radius_px=100, k1=0.1)
    assert Scale(0.5, optics=optics).to_mm(np.array([[200.0, 100]]))[0] == pytest.approx([108 / 1.1, 50 / 1.1])


@given(scales, lengths, angles)
def test_a_rim_shows_the_belt_around_the_item_and_can_be_taken_off(scale, length_mm, angle):
    image, outlines = ellipse(scale, length_mm, angle)
    tight, rimmed = (
        cut_crops([image], outlines, measure(outlines, scale), scale, SPEC.model_copy(update={"rim_px": rim_px}))[0]
        for rim_px in (0, 2)
    )
    assert item_mask(rimmed).any(axis=1).sum() == item_mask(tight).any(axis=1).sum() + 4
    assert rimmed[item_mask(rimmed).any(axis=1).argmax()].max(axis=0).tolist() == [255, 1, 1]
    assert (item_mask(without_rim(rimmed, 2)) != item_mask(tight)).sum() <= 0.03 * (item_mask(tight) > 0).sum()


def test_a_rim_of_pure_black_is_not_taken_off_the_item():
    scale = Scale(0.3)
    image, outlines = ellipse(scale, 15, 0)
    image[image[..., 1] == 0] = 0
    (crop,) = cut_crops([image], outlines, measure(outlines, scale), scale, SPEC.model_copy(update={"rim_px": 2}))
    assert (without_rim(crop, 2)[..., 1] > 100).sum() == pytest.approx((crop[..., 1] > 100).sum(), rel=0.02)


def test_a_rim_does_not_reach_into_the_next_crop():
    scale, spec = Scale(0.3), CropSpec(width_px=80, height_px=28, mm_per_px=0.3, rim_px=3)
    (image, short), (_, long) = ellipse(scale, 12, 0), ellipse(scale, 22, 0)
    both = Outlines.joined([short, long])
    alone = cut_crops([image], short, measure(short, scale), scale, spec)
    assert np.array_equal(cut_crops([image] * 2, both, measure(both, scale), scale, spec)[0], alone[0])


def test_the_flat_field_lifts_a_crop_by_the_gain_at_its_place():
    crops = np.full((3, 2, 2, 3), 100, np.uint8)
    ColourCorrection(Colour(flat_field=((1, 2),))).apply(crops, np.array([[0.1, 0], [0.5, 0.5], [0.9, 1]]))
    assert crops[:, 0, 0, 0].tolist() == [100, 150, 200]
