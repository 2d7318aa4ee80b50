"""Plastic of nearly the belt's colour, grit, fines, and what is only the belt."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from sorter.items import Outcome, Reason
from tests.drawn import BLACK, SCAN, Seed, draw, film, make_line, make_pipeline, scan, sort, stream

BELT, GRIT = (200, 60, 20), (70, 80, 85)
CAMERAS = pytest.mark.parametrize(("shoot", "camera"), [(film, {}), (scan, SCAN)], ids=["area", "scan"])
KERNELS = stream(10, gap_s=0.026)


def between(count=9, size_mm=3, **alike):
    return [Seed(31.3 + 53 * n % 100, 0.033 + 0.026 * n, size_mm, size_mm, **alike) for n in range(count)]


def sorted_on(frames, camera, **options):
    pipeline = make_pipeline(frames, make_line(camera), **options)
    return sort(frames, pipeline=pipeline)[0], pipeline.view.tracker.fines


def places(seeds):
    return pytest.approx([seed.across_mm for seed in sorted(seeds, key=Seed.arrives_s)], abs=1.5)


@CAMERAS
@pytest.mark.parametrize("colour", [(190, 115, 30), (255, 170, 60), (210, 10, 40), (110, 70, 15)])
def test_blue_plastic_of_another_hue_is_ejected_whatever_the_product_goes_by(shoot, camera, colour):
    plastic = between(size_mm=8, colour=colour)
    anything = {"grades": [{"name": "any", "outlet": "accept"}]}
    items, _ = sorted_on(shoot(KERNELS + plastic, belt=BELT), camera, product=anything)
    assert items["x_mm"][items["outcome"] == Outcome.EJECTED] == places(plastic)
    assert items["x_mm"][items["outcome"] == Outcome.PASSED] == places(KERNELS)


@CAMERAS
@pytest.mark.parametrize("mark", [(100, 30, 10), (235, 110, 75), (255, 140, 50)], ids=["shadow", "dust", "clipped"])
def test_shadows_and_sheen_stay_belt(shoot, camera, mark):
    belt = (250, 75, 25) if mark[0] == 255 else BELT
    items, fines = sorted_on(shoot(KERNELS + between(size_mm=8, colour=mark), belt=belt), camera)
    assert items["x_mm"] == places(KERNELS) and not fines.pieces


@CAMERAS
@pytest.mark.parametrize("gains", [(1, 1.35, 1), (0.74, 1, 1.26)])
def test_a_tinted_light_is_no_plastic(shoot, camera, gains):
    frames = shoot(KERNELS, belt=(200, 105, 40))
    pipeline = make_pipeline(frames, make_line(camera))
    tinted = [replace(frame, image=cv2.transform(frame.image, np.diag(gains))) for frame in frames[8:]]
    assert sort(frames[:8] + tinted, pipeline=pipeline)[0]["x_mm"] == places(KERNELS)


@CAMERAS
@pytest.mark.parametrize("belt", [BELT, BLACK], ids=["blue", "black"])
def test_from_3_mm_a_piece_is_an_item_and_below_that_a_fine(shoot, camera, belt):
    grit = between(colour=GRIT)
    items, fines = sorted_on(shoot(KERNELS + grit, belt=belt), camera)
    assert items["x_mm"] == places(KERNELS + grit) and not fines.pieces
    items, fines = sorted_on(shoot(KERNELS + between(size_mm=1.9), belt=belt), camera)
    assert items["x_mm"] == places(KERNELS)
    assert fines == (9, pytest.approx(9 * np.pi * 1.9**2 / 4, rel=0.35))


@CAMERAS
@pytest.mark.parametrize(("belt", "mark"), [(BLACK, (36, 36, 36)), ((250, 75, 25), (255, 255, 190))])
def test_stains_and_glints_are_neither(shoot, camera, belt, mark):
    marks = between(size_mm=1.6, colour=mark)[::2] + between(size_mm=2.7, colour=mark)[1::2]
    items, fines = sorted_on(shoot(KERNELS + marks, belt=belt), camera)
    assert items["x_mm"] == places(KERNELS) and not fines.pieces


def test_a_speck_on_the_window_is_no_fine():
    frames = film(KERNELS)
    pipeline, speck = make_pipeline(frames), draw([Seed(150, -0.0377, 2, 2), Seed(150, -0.0252, 2, 2)], 0)
    sort([replace(frame, image=np.maximum(frame.image, speck)) for frame in frames], pipeline=pipeline)
    assert not pipeline.view.tracker.fines.pieces


def grains():
    return [seed._replace(length_mm=2, width_mm=6) for seed in stream(8, gap_s=0.012)]


def test_dark_rows_at_the_top_of_a_scan_are_no_item_and_hide_none():
    (frame,) = scan(grains(), 0.125, rows=500, belt=BELT)
    frame.image[:8] = (0, 30, 35)
    frame.image[:8, 16:24] = BELT  # which parts a patch from the rest
    assert make_pipeline([frame], make_line(SCAN)).view.reference.typical_area_px < 50
    items, _ = sorted_on([frame], SCAN)
    assert items["x_mm"] == places(grains())


def test_thin_grains_that_touch_are_a_clump():
    pair = [Seed(80, 0.15, 2, 8), Seed(83, 0.1522, 8, 2)]
    items, _ = sorted_on(scan([seed._replace(width_mm=8) for seed in grains()] + pair, 0.2, belt=BELT), SCAN)
    assert items["reason"].tolist() == [Reason.GRADE] * 8 + [Reason.CLUMP]
