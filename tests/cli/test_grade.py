import json

import cv2
import numpy as np
import pytest
import yaml

from sorter.errors import SorterError
from sorter.vision.crop import CropSpec
from tests.teaching.samples import CROP, sorter, write_colour_model
from tests.vision.photographed import photograph

RED, GREEN = (40, 40, 220), (40, 220, 40)
SEEDS = [(100, 60, 60, 30, 0), (300, 200, 40, 24, 70)]


def save(path, shapes=SEEDS, colours=(RED, GREEN), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", photograph(shapes, colours=colours, **options))[1].tobytes())
    return path


def product(folder, classes=("red", "green"), **card):
    write_colour_model(folder / "model.onnx", classes[::-1], **card)
    grades = [{"name": classes[1], "outlet": "accept"}, {"name": classes[0], "outlet": "reject"}]
    (folder / "product.yaml").write_text(yaml.safe_dump({"model": "model.onnx", "grades": grades}))
    return folder / "product.yaml"


def graded(*arguments):
    result = sorter("grade", *arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def column(report, name):
    return [item[name] for item in report["items"]]


def test_without_a_product_it_counts_and_measures(tmp_path):
    photo = save(tmp_path / "a.png")
    report = graded(photo)
    assert column(report, "file") == [str(photo)] * 2
    assert column(report, "x_px") == pytest.approx([100, 300], abs=0.5)
    assert column(report, "length_px") == pytest.approx([60, 40], abs=1.5)
    assert column(report, "length_mm") == [None, None]
    assert column(graded(photo, "--mm-per-px", 0.25), "area_mm2") == pytest.approx([88.4, 47.1], rel=0.06)
    assert list(tmp_path.iterdir()) == [photo]


def test_crumbs_are_listed_apart_from_the_count(tmp_path):
    crumbs = [(40 + 30 * number, 320, 11, 8, 40 * number) for number in range(12)]
    photo = save(tmp_path / "a.png", [*SEEDS, *crumbs], GREEN)
    report = graded(photo)
    assert (len(report["items"]), report["photos"][0]["count"], report["photos"][0]["fines"]) == (2, 2, 12)
    assert sorted(fine["x_px"] for fine in report["fines"]) == pytest.approx([crumb[0] for crumb in crumbs], abs=1)
    assert "2 items and 12 fines" in sorter("grade", photo).stdout


def test_a_raw_photo_in_a_folder_is_reported(tmp_path):
    save(tmp_path / "a.png")
    save(tmp_path / "b.CR3")
    result = sorter("grade", tmp_path)
    assert result.exit_code == 1
    assert "b.CR3 is a raw" in result.stderr


def test_a_product_gives_grades_and_outlets(tmp_path):
    arguments = save(tmp_path / "a.png"), "--product", product(tmp_path)
    report = graded(*arguments)
    assert column(report, "grade") == column(report, "class") == ["red", "green"]
    assert column(report, "outlet") == ["reject", "accept"]
    assert min(column(report, "confidence")) > 0.5
    assert "red -> reject" in sorter("grade", *arguments).stdout


def test_a_clump_goes_to_the_fallback_whatever_it_looks_like(tmp_path):
    singles = [(40 + 55 * n, 40, 36, 22, 20 * n) for n in range(8)]
    photo = save(tmp_path / "a.png", [*singles, (200, 170, 64, 35, 0), (201, 170, 62, 35, 85)], GREEN)
    *others, clump = graded(photo, "--product", product(tmp_path))["items"]
    assert {item["outlet"] for item in others} == {"accept"}
    assert (clump["clump"], clump["outlet"], clump["reason"], clump["class"]) == (True, "reject", "clump", None)


@pytest.mark.parametrize(("typical_mm", "source", "mm_per_px"), [(12, "model", 0.25), (3, "estimated", 0.05)])
def test_an_unknown_scale_is_the_models_if_plausible_and_else_estimated(tmp_path, typical_mm, source, mm_per_px):
    arguments = save(tmp_path / "a.png"), "--product", product(tmp_path, typical_length_mm=typical_mm)
    report = graded(*arguments)
    assert (report["photos"][0]["scale"], column(report, "length_mm")) == (source, [None, None])
    assert report["photos"][0]["mm_per_px"] == pytest.approx(mm_per_px, rel=0.03)
    assert f"({source})" in sorter("grade", *arguments).stdout


def test_size_rules_need_a_scale(tmp_path):
    photo = save(tmp_path / "a.png")
    assert column(graded(photo, "--product", "corn-sizes", "--mm-per-px", 0.2), "grade") == ["large", "small"]
    with pytest.raises(SorterError, match="Add --mm-per-px"):
        sorter("grade", photo, "--product", "corn-sizes")


@pytest.mark.parametrize("typed", ["0", "-1", "nan", "inf"])
def test_an_impossible_scale_is_refused(tmp_path, typed):
    with pytest.raises(SorterError, match="width of one pixel"):
        sorter("grade", save(tmp_path / "a.png"), "--mm-per-px", typed)


def test_a_whole_picture_model_gives_one_item_a_photo(tmp_path):
    whole = product(tmp_path, crop=CropSpec(**CROP.model_dump() | {"mm_per_px": None, "whole_picture": True}))
    report = graded(save(tmp_path / "a.png", ground=GREEN), "--product", whole, "--out", tmp_path / "out")
    assert (column(report, "grade"), column(report, "x_px")) == (["green"], [240])


def test_bad_photos_are_reported_and_the_rest_are_graded(tmp_path):
    save(tmp_path / "lot/sub/2.PNG")
    save(tmp_path / "lot/empty.png", [], RED)
    (tmp_path / "lot/1.jpg").write_bytes(b"not a picture")
    (tmp_path / "lot/notes.txt").write_text("stray")
    result = sorter("grade", tmp_path / "lot", tmp_path / "gone.png", tmp_path / "lot/sub/2.PNG", "--json")
    assert result.exit_code == 1
    assert "1.jpg is damaged" in result.stderr
    assert "no picture" in result.stderr
    photos = json.loads(result.stdout)["photos"]
    assert [(each["count"], bool(each["error"])) for each in photos] == [(0, True), (0, False), (2, False), (0, True)]


def test_a_folder_without_photos_is_an_error(tmp_path):
    with pytest.raises(SorterError, match="no photos"):
        sorter("grade", tmp_path)


def test_copies_overwrite_no_photo_and_are_not_graded_again(tmp_path):
    photos = [save(tmp_path / name) for name in ("a.png", "sub/a.png", "a.graded.jpg")]
    before = [photo.read_bytes() for photo in photos]
    copies = [each["copy"] for each in graded(*photos, "--out", tmp_path)["photos"]]
    assert len({*copies, *map(str, photos)}) == 6
    assert [photo.read_bytes() for photo in photos] == before
    assert len(graded(tmp_path)["photos"]) == 2


def test_copies_show_names_in_other_scripts_or_say_what_stands_for_them(tmp_path):
    photo, pictures = save(tmp_path / "a.png"), []
    for name in ("плесень", "больной", "\U00016ad0\U00016ad1"):  # no font has the last
        result = sorter("grade", photo, "--product", product(tmp_path, (name, "green")), "--out", tmp_path / "out")
        assert (f"#1 for {name}" in result.stderr) == (len(pictures) == 2)
        pictures.append(cv2.imread(str(tmp_path / "out/a.graded.jpg")))
    assert np.count_nonzero(cv2.absdiff(pictures[0], pictures[1]) > 60) > 50
