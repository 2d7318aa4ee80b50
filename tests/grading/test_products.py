"""The shipped products, on items that they have not seen."""

import json

import numpy as np
import pytest

from sorter.config.line import Grading
from sorter.config.product import load_product
from sorter.grading.grader import Grader
from sorter.items import ITEM
from sorter.simulation.produce import render_sprites, write_class_folders
from sorter.teaching.evaluation.evaluate import evaluate, load_for
from sorter.teaching.sets.dataset import load_dataset
from tests.teaching.samples import sorter

MM_PER_PX = 0.28


def graded(product, sprites, folder):
    """Each item's grade and outlet, in the order of its class's name."""
    grader = Grader.load(load_product(product), Grading(threads=1))
    write_class_folders(sprites, folder)
    dataset = load_dataset(folder, grader.crop, MM_PER_PX)
    grader.grade(dataset.measurements, dataset.crops)
    numbers = dataset.measurements["grade"]
    return np.array(grader.rules.grades)[numbers], np.array(grader.rules.outlet_names)[numbers]


@pytest.mark.parametrize(("product", "kind"), [("peanut-pods", "pods"), ("corn-sizes", "corn")])
def test_rendered_items_get_their_grades(product, kind, tmp_path):
    sprites = render_sprites(kind, 12, seed=901, mm_per_px=MM_PER_PX)
    grades, _ = graded(product, sprites, tmp_path)
    assert (grades == sorted(sprite.label for sprite in sprites)).mean() >= 0.95


@pytest.mark.parametrize("product", ["peanut-pods", "peanut-kernels"])
def test_stones_and_sticks_are_rejected(product, tmp_path):
    _, outlets = graded(product, render_sprites("foreign", 20, seed=902, mm_per_px=MM_PER_PX), tmp_path)
    assert (outlets == "reject").mean() >= 0.95


def test_kernels_among_pods_are_foreign_matter(tmp_path):
    kernels = [*render_sprites("kernels", 3, 904, MM_PER_PX), *render_sprites("red-kernels", 3, 904, MM_PER_PX)]
    assert (graded("peanut-pods", kernels, tmp_path)[0] == "foreign-matter").mean() >= 0.95


@pytest.mark.parametrize("scale", [["--mm-per-px", 0.17], []], ids=["scale given", "no scale"])
def test_real_pods_get_a_pods_grade_and_mouldy_ones_are_rejected(scale, shared_data):
    photos = [shared_data / "pods-on-blue" / f"{number}.jpg" for number in ("00", "12", "32", "28", "38")]
    items = json.loads(sorter("grade", *photos, "--product", "peanut-pods", *scale, "--json").stdout)["items"]
    assert [item["grade"] in ("first", "second", "third") for item in items[:3]] == [True] * 3
    assert [item["grade"] for item in items[3:]] == ["fifth"] * 2


def test_skin_damage_is_graded_by_its_share(tmp_path):
    sprites = render_sprites("red-kernels", 40, seed=903, mm_per_px=MM_PER_PX, labels=["skin-damaged"])
    grades, _ = graded("peanut-skins", sprites, tmp_path)
    expected = np.array(["below", "near", "above"])[np.digitize([each.damaged_share for each in sprites], [0.15, 0.25])]
    assert len(set(expected)) == 3
    assert (grades == expected).mean() >= 0.85


def test_the_cards_say_what_the_models_know():
    pods, kernels = (Grader.load(load_product(name)).classifier.card for name in ("peanut-pods", "peanut-kernels"))
    assert not pods.simulated and not kernels.simulated
    assert "Real:" in pods.notes and "Made:" in pods.notes and "licence" in pods.credit
    assert "blanched kernels only" in kernels.notes


def test_the_worst_view_decides():
    grader = Grader.load(load_product("peanut-kernels"))
    classes = grader.classifier.card.classes
    scores = np.eye(len(classes), dtype=np.float32)[
        [classes.index(name) for name in ("sound",) * 3 + ("mouldy", "sound")]
    ]
    items, owners = np.zeros(3, ITEM), np.array([0, 1, 2, 0, 1])
    novelty = np.array([0, 0, 0, 0, 99], np.float32)
    worst, fused, _ = grader.fuse(items, items[owners], scores, novelty, owners, None)
    assert [grader.rules.grades[grade] for grade in items["grade"]] == ["mouldy", "foreign-matter", "sound"]
    assert worst.tolist() == [3, 4, 2] and (fused == scores[worst]).all()


@pytest.mark.parametrize("allowed_loss", [0.05, 0.1])
def test_an_items_views_together_lose_what_one_would(allowed_loss):
    product = load_product("peanut-kernels").model_copy(update={"allowed_loss": allowed_loss})
    lost = Grader.load(product).rules.forecast().good_lost
    for changes in ({"sides": 2}, {"views": 2}):
        lost_a_view = Grader.load(product.model_copy(update=changes)).rules.forecast().good_lost
        assert 1 - (1 - lost_a_view) ** 2 == pytest.approx(lost, rel=0.15)


def test_the_belt_in_a_models_rim_is_not_taken_for_lost_skin():
    skins = load_product("peanut-skins")
    rules = tuple(grade.model_copy(update={"classes": ("sound",)}) for grade in skins.grades)
    grader = Grader.load(skins.model_copy(update={"model": load_product("peanut-kernels").model, "grades": rules}))
    crops, items = np.zeros((1, 48, 96, 3), np.uint8), np.zeros(1, ITEM)
    crops[0, 8:40, 18:78], crops[0, 10:38, 20:76] = (200, 90, 40), (40, 50, 150)
    grader.grade(items, crops)
    assert items["skin_damage"] == 0


def test_sparing_some_looks_changes_no_outlet(tmp_path):
    grader = Grader.load(load_product("peanut-kernels"), Grading(threads=1))
    write_class_folders(render_sprites("kernels", 40, seed=904, mm_per_px=MM_PER_PX), tmp_path)
    dataset = load_dataset(tmp_path, grader.crop, MM_PER_PX)
    crops = dataset.crops[0::2] // 2 + dataset.crops[::-2] // 2  # blends of two grades are close calls
    hurry = grader.hurrying.under(None)._replace(passes=None)
    full, hurried = grader.classifier.run(crops), grader.classifier.run(crops, hurry)
    assert (full[0] != hurried[0]).any()
    np.testing.assert_array_equal(grader.rules.passed_as(*full), grader.rules.passed_as(*hurried))


def test_the_shipped_kernel_model_keeps_its_accuracy(shared_data):
    grader = Grader.load(load_product("peanut-kernels"))
    found = evaluate(grader, load_for(grader, shared_data / "peanut-kernels" / "test", 0.14))
    assert found["pictures"] == 740 and found["accuracy"] >= 0.81
    assert found["operating_point"]["defects_removed"] >= 0.88 and found["operating_point"]["good_lost"] <= 0.09


def test_sharing_the_loss_gives_up_few_defects():
    grader = Grader.load(load_product("peanut-kernels"))
    assert grader.for_sides(2).rules.forecast().defects_removed > 0.85 * grader.rules.forecast().defects_removed
