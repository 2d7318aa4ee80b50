import json

import cv2
import numpy as np
import pytest

from sorter.config.product import Product, load_product
from sorter.errors import SorterError
from sorter.grading.grader import Grader, enter_sizes
from sorter.items import ITEM
from sorter.vision.crop import cut_crops
from sorter.vision.outlines import Outlines
from sorter.vision.scale import Scale
from sorter.vision.shapes import measure
from tests.teaching.samples import GREEN, RED, save, seed_photo, sorter, write_classes, write_colour_model

MM_PER_PX = 0.1
CREAM, BELT = (150, 200, 220), (200, 90, 40)
SOUND = {"name": "sound", "outlet": "accept"}
RULES = [
    {"name": "dark", "outlet": "reject", "lightness": {"max": 55}},
    {"name": "odd", "outlet": "reject", "colour_distance": {"min": 25}},
    {"name": "spotted", "outlet": "reject", "spot_mm2": {"min": 3}},
]


def kernel(colour=CREAM, spot_mm2=0, spot_colour=(40, 50, 60)):
    picture = cv2.ellipse(np.full((140, 200, 3), BELT, np.uint8), (100, 70), (80, 48), 0, 0, 360, colour, -1)
    radius_px = round(np.sqrt(spot_mm2 / np.pi) / MM_PER_PX)
    return cv2.circle(picture, (115, 72), radius_px, spot_colour, -1) if spot_mm2 else picture


def grader_of(grades, **keys):
    return Grader.load(Product.model_validate({"grades": grades, "usual_rgb": CREAM[::-1]} | keys))


def graded(grader, pictures, owners=None):
    contour = cv2.ellipse2Poly((100, 70), (80, 48), 0, 0, 360, 5)[:, None]
    outlines, scale = Outlines.from_contours([contour] * len(pictures)), Scale(MM_PER_PX)
    shapes = measure(outlines, scale)
    items = np.zeros(len(pictures) if owners is None else owners.max() + 1, ITEM)
    enter_sizes(items, shapes)
    grader.grade(items, cut_crops(pictures, outlines, shapes, scale, grader.crop), owners)
    return items, [grader.rules.grades[grade] for grade in items["grade"]]


def test_each_rule_takes_its_own_defect_with_no_model():
    pictures = [kernel(), kernel((70, 90, 100)), kernel((120, 220, 150)), kernel(spot_mm2=5), kernel(spot_mm2=1)]
    items, grades = graded(grader_of([*RULES, SOUND]), pictures)
    assert grades == ["sound", "dark", "odd", "spotted", "sound"]
    assert items["lightness"][0] == pytest.approx(80.7, abs=0.7)  # the L* of sRGB 220, 200, 150
    assert items["colour_distance"][0] < 1


@pytest.mark.parametrize("spot_colour", [(40, 50, 60), (0, 0, 0), (120, 230, 120)], ids=["dark", "black", "green"])
@pytest.mark.parametrize("rim_px", [None, 2], ids=["no model", "a model with a rim"])
def test_a_spot_is_measured_in_square_millimetres(spot_colour, rim_px, tmp_path):
    keys = {}
    if rim_px:
        crop = {"width_px": 48, "height_px": 32, "mm_per_px": 0.4, "rim_px": rim_px}
        keys["model"] = str(write_colour_model(tmp_path / "model.onnx", crop=crop))
    areas_mm2 = [0, 3, 10]
    items, _ = graded(grader_of([*RULES, SOUND], **keys), [kernel(CREAM, each, spot_colour) for each in areas_mm2])
    np.testing.assert_allclose(items["spot_mm2"], areas_mm2, rtol=0.2)


def test_a_spot_in_one_view_is_not_averaged_away():
    pictures = [kernel(), kernel(), kernel(spot_mm2=5), kernel()]
    assert graded(grader_of([*RULES, SOUND]), pictures, np.array([0, 1, 0, 1]))[1] == ["spotted", "sound"]


def test_beside_a_model_the_rules_take_only_what_it_would_sell(tmp_path):
    model = str(write_colour_model(tmp_path / "model.onnx"))
    grades = [RULES[0], SOUND, {"name": "mouldy", "outlet": "reject"}]
    pictures = [kernel(GREEN), kernel((20, 90, 20)), kernel(RED)]
    assert graded(grader_of(grades, model=model), pictures)[1] == ["sound", "dark", "mouldy"]
    grades[2]["sensitivity"] = 100  # which a rule above it must not hide
    assert graded(grader_of(grades, model=model), [kernel((200, 210, 200))])[1] == ["mouldy"]


def test_only_what_the_rules_ask_for_is_measured():
    items, _ = graded(grader_of([RULES[0], SOUND]), [kernel()])
    assert np.isfinite(items["lightness"]) and np.isnan(items["spot_mm2"]) and np.isnan(items["colour_distance"])


@pytest.mark.filterwarnings("error")
def test_a_crop_with_little_or_nothing_in_it_is_measured():
    grader, items = grader_of([*RULES, SOUND]), np.zeros(2, ITEM)
    crops = np.zeros((2, grader.crop.height_px, grader.crop.width_px, 3), np.uint8)
    crops[1, 20, 30] = 30
    grader.grade(items, crops)
    assert items["grade"].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grades: [{name: a, outlet: reject, spot_mm2: {min: 2}}]", "usual_rgb"),
        ("grades: [{name: a, outlet: reject, lightness: {max: 140}}]", "from 0 to 100"),
        ("grades: [{name: a, outlet: accept}, {name: b, outlet: reject, lightness: {max: 40}}]", "Move it up"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(text, message, tmp_path):
    (tmp_path / "product.yaml").write_text(text)
    with pytest.raises(SorterError, match=message):
        Grader.load(load_product(tmp_path / "product.yaml"))


def test_limits_found_from_good_pictures_grade_photos(tmp_path):
    good = write_classes(tmp_path / "set", 20, sound=CREAM) / "sound"
    (product := tmp_path / "mine.yaml").write_text(sorter("colour", good, "--mm-per-px", 0.25).stdout)
    spotted = cv2.circle(seed_photo(3, CREAM), (50, 40), 5, (40, 50, 60), -1)
    photos = [save(spotted, tmp_path / "a.png"), save(seed_photo(3, CREAM), tmp_path / "b.png")]
    items = json.loads(sorter("grade", *photos, "--product", product, "--mm-per-px", 0.25, "--json").stdout)["items"]
    assert [item["grade"] for item in items] == ["spots", "sound"]
    assert items[0]["spot_mm2"] == pytest.approx(4.9, rel=0.25)
    with pytest.raises(SorterError, match="--mm-per-px"):
        sorter("grade", *photos, "--product", product)
    with pytest.raises(SorterError, match="2 readable pictures"):
        sorter("colour", tmp_path)
