"""The backdrop as a reference for the light: in teaching, in photos and on the line."""

import json
from dataclasses import replace

import numpy as np
import pytest

from sorter.config.product import Product
from sorter.grading.grader import Grader
from sorter.pipeline import Pipeline
from sorter.simulation.feed import Feed
from sorter.simulation.produce import render_sprites
from sorter.simulation.scene import Scene
from sorter.teaching.recipe import load_recipe
from sorter.teaching.sets.crop_size import CropRequest
from sorter.teaching.sets.dataset import load_dataset
from sorter.vision.belt.learning import learn_background
from tests.monitors.filmed import PLAIN
from tests.teaching.samples import CROP, save, seed_photo, sorter, write_colour_model

PAPER, OLIVE, BROWN = (200, 200, 200), (60, 125, 110), (60, 110, 125)
LAMPS = [(1, 1, 1), (0.8, 0.9, 1.15), (0.75, 0.85, 0.65)]
DEFAULT = CropRequest.of(load_recipe("default"))


def lit(picture, lamp):
    return (picture * np.array(lamp)).round().clip(0, 255).astype(np.uint8)


def write_set(folder, backdrops=(PAPER, PAPER), lamps=LAMPS):
    for label, colour, backdrop in zip(("sound", "mouldy"), (OLIVE, BROWN), backdrops, strict=True):
        for number, lamp in enumerate(lamps):
            save(lit(seed_photo(1, colour, backdrop), lamp), folder / label / f"{number}.png")
    return folder


def colour_spread(dataset):
    """The most that the pictures of a class differ, in levels."""
    colours = np.array([np.median(crop[crop.any(axis=2)], axis=0) for crop in dataset.crops])
    return max(np.ptp(colours[dataset.labels == label], axis=0).max() for label in (0, 1))


def test_the_same_item_under_three_lamps_is_taught_in_one_light(tmp_path):
    write_set(tmp_path)
    assert colour_spread(load_dataset(tmp_path, replace(DEFAULT, backdrop_reference=False))) > 40
    assert colour_spread(load_dataset(tmp_path, DEFAULT)) <= 3


def test_a_set_that_was_collected_from_photos_keeps_the_reference(tmp_path):
    photos = write_set(tmp_path / "photos")
    for label in ("sound", "mouldy"):
        sorter("teach", label, *sorted((photos / label).iterdir()), "--out", tmp_path / "set")
    collected = load_dataset(tmp_path / "set", DEFAULT)
    assert colour_spread(collected) <= 3
    assert collected.crop.backdrop_bgr == pytest.approx(load_dataset(photos, DEFAULT).crop.backdrop_bgr, abs=4)


@pytest.mark.parametrize(
    "backdrops",
    [[(12, 12, 12)] * 2, [(255, 255, 255)] * 2, [(200, 90, 40)] * 2, [PAPER, (200, 160, 200)]],
    ids=["black", "masked", "blue", "another sheet for each class"],
)
def test_a_backdrop_that_does_not_show_the_light_is_no_reference(backdrops, tmp_path):
    assert load_dataset(write_set(tmp_path, backdrops, LAMPS[:1]), DEFAULT).crop.backdrop_bgr is None


def product_with(backdrop_bgr, folder):
    model = write_colour_model(folder / "model.onnx", crop=CROP.model_copy(update={"backdrop_bgr": backdrop_bgr}))
    return {
        "model": str(model),
        "grades": [{"name": "sound", "outlet": "accept"}, {"name": "mouldy", "outlet": "reject"}],
    }


@pytest.mark.parametrize(("reference", "right"), [(PAPER, 6), (None, 4)])
def test_a_photos_grade_does_not_follow_the_lamp(reference, right, tmp_path):
    (product := tmp_path / "product.yaml").write_text(json.dumps(product_with(reference, tmp_path)))
    items = json.loads(sorter("grade", write_set(tmp_path / "photos"), "--product", product, "--json").stdout)["items"]
    assert sum(f"/{item['grade']}/" in item["file"] for item in items) == right


def test_the_line_shows_the_model_its_own_light_whatever_the_lamp(tmp_path):
    grader = Grader.load(Product.model_validate(product_with(PAPER, tmp_path)))
    scene = Scene((320, 240), items_per_s=60, spacing_mm=16, belt_bgr=(170, 170, 170))
    frames = list(Feed(PLAIN, render_sprites("corn", 2), scene, 1, empty_s=0))

    def usual_colour(lamp):
        seen = [replace(frame, image=lit(frame.image, lamp)) for frame in frames]
        pipeline = Pipeline(PLAIN, grader, learn_background(iter(seen), PLAIN))
        crops = np.concatenate([decided.crops for decided in map(pipeline.process, seen) if decided])
        return np.median(crops[crops.any(axis=3)], axis=0)

    np.testing.assert_allclose(usual_colour(LAMPS[2]), usual_colour(LAMPS[0]), atol=4)
