import json
import os
import pty
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from sorter.errors import SorterError
from sorter.grading.tradeoff import removal_curve
from sorter.teaching.evaluation.metrics import accuracy_interval
from sorter.teaching.sets.dataset import load_dataset
from tests.teaching.samples import CROP, GREEN, RED, save, seed_photo, sorter, write_classes, write_colour_model


@pytest.fixture
def model(tmp_path):
    return write_colour_model(tmp_path / "colour.onnx")


@pytest.fixture
def photos(tmp_path):
    """Eight of each class, and two red ones that were filed as sound."""
    folder = write_classes(tmp_path / "photos", 8)
    save(seed_photo(40, (60, 120, 150)), folder / "sound/faint.png")
    save(seed_photo(41, RED), folder / "sound/<img src=x onerror=alert(1)>.png")
    return folder


def report(*arguments):
    return json.loads(sorter("evaluate", *arguments, "--json").stdout)


def test_figures_are_those_worked_by_hand(model, photos):
    (photos / "mouldy/damaged.png").write_text("?")
    found = report(model, photos)
    assert (found["accuracy"], found["pictures"], found["unreadable"]) == (16 / 18, 18, 1)
    assert found["classes"] == ["sound", "mouldy"]
    assert found["confusion"] == [[8, 2], [0, 8]]
    assert found["by_class"]["sound"] == {"precision": 1, "recall": 0.8, "f1": 16 / 18, "pictures": 10}
    assert (found["precision"], found["recall"]) == (0.9, 0.9)
    assert (found["operating_point"]["good_lost"], found["operating_point"]["defects_removed"]) == (0.2, 1)
    assert [point["defects_removed"] for point in found["curve"] if point["good_lost"] >= 0.1] == [1] * 10
    assert [entry["file"][6:10] for entry in found["likeliest_wrong_labels"]] == ["<img", "fain"]
    assert "Accuracy 88.9% (95% interval 67.2% to 96.9%) on 18 pictures" in sorter("evaluate", model, photos).stdout


def test_a_products_thresholds_move_the_loss_but_not_the_accuracy(model, photos, tmp_path):
    product = tmp_path / "strict.yaml"
    grades = "[{name: sound, outlet: accept}, {name: mouldy, outlet: reject}]"
    product.write_text(f"model: {model.name}\ndefect_threshold: 0.000001\ngrades: {grades}")
    found = report(product, photos)
    assert (found["accuracy"], found["operating_point"]["good_lost"]) == (16 / 18, 1)


def test_the_good_class_is_asked_for_and_never_guessed(tmp_path):
    model = write_colour_model(tmp_path / "model.onnx", ("large", "small"), data={"pictures": {"large": 900}})
    photos = write_classes(tmp_path / "photos", 3, large=GREEN, small=RED)
    found = report(model, photos)
    assert (found["accuracy"], found["good_classes"], found["operating_point"]["defects_removed"]) == (1, [], None)
    assert "Which class is good" in found["warnings"][-1]

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"small\n")
    command = [sys.executable, "-m", "sorter", "evaluate", model, photos, "--json"]
    asked = subprocess.run(command, stdin=terminal, capture_output=True, check=True)
    os.close(keyboard), os.close(terminal)
    assert json.loads(asked.stdout)["good_classes"] == ["small"]


def test_the_good_class_of_a_model_can_be_named(model, photos):
    assert report(model, photos, "--good", "Mouldy")["good_classes"] == ["mouldy"]
    with pytest.raises(SorterError, match="not a class"):
        report(model, photos, "--good", "nice")


def test_a_folder_that_was_not_taught_counts_as_wrong(model, photos):
    write_classes(photos, 2, first=60, stone=GREEN)
    found = report(model, photos)
    assert found["accuracy"] == 16 / 20
    assert found["operating_point"]["removed_by_class"]["stone"] == 0
    assert any("stone" in warning for warning in found["warnings"])


def test_folders_of_another_product_are_refused(model, tmp_path):
    with pytest.raises(SorterError, match="None of the folders"):
        report(model, write_classes(tmp_path / "other", 1, large=GREEN))


def test_views_are_fused_and_scored_apart(model, tmp_path):
    for item in range(4):
        for view, colour in (("up", GREEN), ("down", GREEN), ("side", RED if item else GREEN)):
            save(seed_photo(item, colour), tmp_path / f"set/sound/sound_{item}_{view}.png")
    found = report(model, tmp_path / "set")
    assert found["accuracy"] == 9 / 12
    assert found["accuracy_interval"] == pytest.approx(accuracy_interval(0.75, 4))
    assert found["views"]["fused_accuracy"] == 1
    assert found["views"]["accuracy_by_view"] == {"down": 1, "side": 0.25, "up": 1}


def test_pictures_that_were_taught_on_are_reported(photos, tmp_path):
    taught = write_classes(tmp_path / "taught", 3, first=100)
    model = write_colour_model(tmp_path / "m.onnx", **load_dataset(taught, CROP, 0.25).card_fields())
    assert report(model, photos)["seen_in_teaching"] == 0
    shutil.copy(taught / "sound/sound_100.png", photos / "sound/renamed.png")
    found = report(model, photos)
    assert found["seen_in_teaching"] == 1
    assert "sound/renamed.png" in found["warnings"][-1]
    assert "give --mm-per-px" in report(model, photos, "--mm-per-px", 0.1)["warnings"][-1]


def test_a_product_of_size_rules_is_scored_by_grade(tmp_path):
    for number, (label, half_px) in enumerate([("large", 36), ("large", 34), ("small", 20), ("small", 35)]):
        save(seed_photo(number, axes_px=(half_px, 15)), tmp_path / f"set/{label}/{number}.png")
    product = tmp_path / "sizes.yaml"
    large = "name: large, outlet: accept, length_mm: {min: 6}"
    small = "name: small, outlet: reject, length_mm: {max: 6}"
    product.write_text(f"grades: [{{{large}}}, {{{small}}}]")
    assert report(product, tmp_path / "set", "--mm-per-px", 0.1)["accuracy"] == 0.75
    with pytest.raises(SorterError, match="Give --mm-per-px"):
        report(product, tmp_path / "set")


@pytest.mark.browser
def test_the_page_stands_alone_and_keeps_names_as_text(model, photos, tmp_path):
    from playwright.sync_api import sync_playwright

    path = tmp_path / "new/page.html"
    sorter("evaluate", model, photos, "--html", path)
    shutil.rmtree(photos)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(path.as_uri())
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
        assert "88.9%" in page.inner_text(".figures")
        assert "<img src=x onerror=alert(1)>.png" in page.inner_text(".gallery")


@given(st.integers(1, 5000), st.floats(0, 1))
def test_the_interval_is_wilsons(trials, share):
    right = round(share * trials)
    expected = binomtest(right, trials).proportion_ci(method="wilson")
    assert accuracy_interval(right / trials, trials) == pytest.approx(tuple(expected), abs=1e-9)


@given(st.lists(st.tuples(st.integers(0, 20), st.booleans()), max_size=40))
def test_each_point_of_the_curve_is_what_its_threshold_does(items):
    scores, good = (np.array(column) for column in zip((3, True), (9, False), *items, strict=True))
    curve = [{"threshold": at} | point._asdict() for at, point in removal_curve(scores / 20, good).items()]
    for point in curve:
        ejected = scores / 20 > point["threshold"]
        assert (point["good_lost"], point["defects_removed"]) == (ejected[good].mean(), ejected[~good].mean())
    assert (curve[0]["good_lost"], curve[-1]["good_lost"]) == (0, 1)
