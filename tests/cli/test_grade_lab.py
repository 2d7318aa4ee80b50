"""`sorter grade` for a seed lab: references, regions, tables and summaries, on drawn photos of known sizes."""

import csv
import json

import cv2
import numpy as np
import pytest
from scipy.special import ellipe

from sorter.errors import SorterError
from sorter.simulation.practice import props
from tests.cli.test_grade import GREEN, RED, column, graded, product
from tests.teaching.samples import sorter
from tests.vision.photographed import CREAM, photograph

SILVER = (170, 170, 170)
BEANS = [(60 + 90 * n, 70, 60, 36, 35 * n) for n in range(4)]
COIN = (380, 260, 92, 92, 0)  # 23 mm, so a pixel is 0.25 mm


def save(path, picture):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
    return path


def with_coin(seeds, coin=COIN, **options):
    return photograph([*seeds, coin], colours=[CREAM] * len(seeds) + [SILVER], **options)


def table(path):
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")  # or Excel reads it in the PC's own code page
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("length", "width", "degrees"), [(120, 120, 0), (150, 60, 30), (36, 18, 75)])
def test_perimeter_and_roundness_are_those_of_the_ellipse(tmp_path, length, width, degrees):
    [item] = graded(save(tmp_path / "a.png", photograph([(200, 180, length, width, degrees)])))["items"]
    perimeter = 2 * length * ellipe(1 - (width / length) ** 2)
    assert item["perimeter_px"] == pytest.approx(perimeter, rel=0.02)
    assert item["roundness"] == pytest.approx(np.pi**2 * length * width / perimeter**2, abs=0.02)


def test_colour_is_cielab_of_the_item_alone(tmp_path):
    # The ColorChecker's orange, as published in sRGB and as CIELAB under D65.
    [item] = graded(save(tmp_path / "a.png", photograph(BEANS[:1], (200, 60, 20), (44, 126, 214))))["items"]
    assert (item["lab_l"], item["lab_a"], item["lab_b"]) == pytest.approx((61.1, 28.1, 56.2), abs=1)


def test_the_table_keeps_chinese_names_and_makes_no_formulas(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "=花生, 1.png", photograph(BEANS[:2], colours=(RED, GREEN)))
    own = product(tmp_path, ("发霉", "<b>正常"))
    sorter("grade", "=花生, 1.png", "--product", own, "--csv", "new/粒.csv", "--html", "a.html")
    rows = table(tmp_path / "new/粒.csv")
    assert {(row["file"], row["grade"]) for row in rows} == {("'=花生, 1.png", "发霉"), ("'=花生, 1.png", "<b>正常")}
    assert min(float(row["lab_a"]) for row in rows) < -50 and rows[0]["length_mm"] == ""
    assert "&lt;b&gt;正常" in (tmp_path / "a.html").read_text("utf-8")


@pytest.mark.parametrize(
    "seeds",
    [
        BEANS,
        [(40 + 50 * (n % 8), 40 + 50 * (n // 8), 30 + n % 5, 30 + n % 5, 0) for n in range(24)],  # peas
        [(60 + 30 * n, 70, 13, 8, 35 * n) for n in range(9)],  # so small that they would be dust beside it
        [*BEANS, (305, 260, 60, 36, 0)],  # one touches it
    ],
)
def test_a_coin_gives_the_scale_and_is_not_counted(tmp_path, seeds):
    photo = save(tmp_path / "a.png", with_coin(seeds, vignette=0.3))
    report = graded(photo, "--coin-mm", 23)
    [row] = report["photos"]
    assert (row["count"], row["fines"], row["scale"], row["left_out"]) == (len(seeds), 0, "coin", "coin")
    assert row["mm_per_px"] == pytest.approx(0.25, rel=0.01)
    assert sorted(column(report, "length_mm")) == pytest.approx(sorted(seed[2] / 4 for seed in seeds), abs=0.45)


def test_no_pea_is_taken_for_a_missing_coin(tmp_path):
    peas = [(60 + 70 * n, 70, 44 + 2 * n, 44 + 2 * n, 0) for n in range(5)]
    result = sorter("grade", save(tmp_path / "a.png", photograph(peas)), "--coin-mm", 23, "--json")
    assert (result.exit_code, column(json.loads(result.stdout), "length_mm")) == (1, [None] * 5)
    assert "No coin was found in 1 of 1" in result.stderr


def test_two_different_coins_are_refused(tmp_path):
    picture = photograph([*BEANS, COIN, (200, 260, 120, 120, 0)], colours=[CREAM] * 4 + [SILVER] * 2)
    result = sorter("grade", save(tmp_path / "a.png", picture), "--coin-mm", 23)
    assert result.exit_code == 1 and "Leave only one" in result.stderr


def test_a_region_limits_the_search_but_not_that_for_the_coin(tmp_path):
    report = graded(save(tmp_path / "a.png", with_coin(BEANS)), "--region", "110,10,9000,130", "--coin-mm", 23)
    assert sorted(column(report, "x_px")) == pytest.approx([150, 240, 330], abs=0.5)
    assert column(report, "length_mm") == pytest.approx([15] * 3, abs=0.4)


def laid_on(picture, sprite, left, top, mm_per_px):
    zoom = sprite.mm_per_px / mm_per_px
    card = cv2.resize(sprite.views[0][..., :3], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    room = picture[top : top + card.shape[0], left : left + card.shape[1]]
    room[:] = card[: room.shape[0], : room.shape[1]]
    return picture


@pytest.mark.parametrize(("ground", "left", "target_mm"), [((150, 70, 30), 300, 240), ((25, 25, 25), 620, 228)])
def test_the_printed_target_gives_the_scale_of_a_slanting_photo_and_is_not_counted(tmp_path, ground, left, target_mm):
    seeds = [(left - 45 - 110 * (n % 2), 130 + 130 * n, 60, 36, 35 * n) for n in range(6)]
    flat = laid_on(photograph(seeds, ground, size=(1000, 960)), props.target_sheet(False), left, 40, 0.3)
    slant = np.array([[1, 0.03, 0], [0, 1.05, 0], [0, 0.00015, 1]])
    photo = cv2.warpPerspective(flat, slant, (880, 880), borderMode=cv2.BORDER_REPLICATE)
    report = graded(save(tmp_path / "a.png", photo), *(["--target-mm", target_mm] if target_mm != 240 else []))
    assert [(each["count"], each["fines"], each["scale"]) for each in report["photos"]] == [(6, 0, "target")]
    assert column(report, "length_mm") == pytest.approx([60 * 0.3 * target_mm / 240] * 6, rel=0.03)


def test_on_a_white_table_the_shadow_of_the_targets_sheet_is_no_item(tmp_path):
    photo = photograph(BEANS[:3], (235, 235, 235), (40, 70, 120), size=(1100, 960))
    photo[44:924, 344:1024] = 170
    laid_on(photo, props.target_sheet(False), 340, 40, 0.3)
    [row] = graded(save(tmp_path / "a.png", photo))["photos"]
    assert (row["count"], row["fines"], row["scale"]) == (3, 0, "target")


@pytest.mark.parametrize("ground", [(25, 25, 25), (150, 70, 30)])
def test_a_colour_chart_is_not_counted(tmp_path, ground):
    photo = laid_on(photograph(BEANS, ground, size=(640, 480)), props.colour_chart(False), 200, 200, 0.35)
    [row] = graded(save(tmp_path / "a.png", photo))["photos"]
    assert (row["count"], row["fines"], row["left_out"]) == (4, 0, "colour chart")


def test_seeds_of_many_colours_in_rows_are_no_colour_chart(tmp_path):
    seeds = [(60 + 70 * (n % 6), 60 + 70 * (n // 6), 54, 46, 0) for n in range(24)]
    colours = cv2.cvtColor(np.uint8([[(37 * n % 180, 200, 220) for n in range(24)]]), cv2.COLOR_HSV2BGR)[0]
    assert graded(save(tmp_path / "a.png", photograph(seeds, colours=colours)))["photos"][0]["count"] == 24


@pytest.fixture
def lot(tmp_path):
    """Beans 9 mm and 12 mm wide, one that the border cuts off, and a photo with no coin."""
    save(tmp_path / "lot/a.png", with_coin([*BEANS[:3], (5, 200, 60, 36, 0)]))
    save(tmp_path / "lot/b.png", with_coin([(100, 100, 160, 96, 0)], (330, 220, 184, 184, 0)))
    save(tmp_path / "lot/c.png", photograph(BEANS))
    return tmp_path / "lot"


def test_each_photo_and_the_lot_are_summed_up(tmp_path, lot):
    files = "--summary", tmp_path / "s.csv", "--html", tmp_path / "s.html"
    result = sorter("grade", lot, "--coin-mm", 23, "--screens-mm", "10,8", *files)
    first, _, third, whole = table(tmp_path / "s.csv")
    assert (result.exit_code, "No coin was found in 1 of 3 photos" in result.stderr) == (0, True)
    assert [(row["count"], row["measured"]) for row in (first, third, whole)] == [("4", "3"), ("4", "0"), ("9", "4")]
    assert (float(whole["length_mm_mean"]), float(whole["length_mm_sd"])) == pytest.approx((16.25, 2.5), abs=0.25)
    shares = [float(whole[f"{name}_count_percent"]) for name in ("pan", "screen_8_mm", "screen_10_mm")]
    assert shares == [0, 75, 25]
    assert float(whole["screen_10_mm_weight_percent"]) == pytest.approx(100 * 64 / (64 + 3 * 27), abs=2)
    ellipsoid_g = np.pi / 6 * 15 * 9 * (0.85 * 9) * 0.0012
    assert (float(first["thousand_kernel_g"]), first["weight"]) == (
        pytest.approx(1000 * ellipsoid_g, rel=0.07),
        "estimated",
    )
    page = (tmp_path / "s.html").read_text("utf-8")
    assert page.count("Histogram of") == 4 + 3 and "No coin was found" in page and "mm long" in page


def test_a_weighed_total_gives_the_weight_of_a_thousand_even_with_no_scale(lot):
    whole = graded(lot / "c.png", "--weight-g", 2)["summary"][-1]
    assert (whole["thousand_kernel_g"], whole["count_per_ounce"], whole["weight"]) == (500, 56.7, "weighed")


def test_a_photo_with_nothing_in_it_gives_an_empty_table_and_page(tmp_path):
    files = "--csv", tmp_path / "a.csv", "--html", tmp_path / "a.html"
    assert sorter("grade", save(tmp_path / "a.png", photograph([])), "--mm-per-px", 1, *files).exit_code == 0
    assert (tmp_path / "a.csv").read_text("utf-8-sig").startswith("file,number,") and not table(tmp_path / "a.csv")


def test_a_model_that_finds_most_items_foreign_says_that_it_does_not_know_them(tmp_path):
    blue = save(tmp_path / "a.png", photograph(BEANS, colours=(230, 90, 60)))
    result = sorter("grade", blue, "--product", "peanut-kernels", "--mm-per-px", 0.25)
    assert "does not know this product: 4 of 4" in result.stderr and "sorter teach" in result.stderr
    assert "100.0%" not in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--region", "1,2,3"], "LEFT,TOP"),
        (["--region", "300,0,100,200"], "greater than"),
        (["--region", "0,0,nan,200"], "LEFT,TOP"),
        (["--screens-mm", "6mm"], "plain numbers"),
        (["--screens-mm", "-6"], "sizes of hole"),
        (["--coin-mm", "0"], "diameter"),
        (["--weight-g", "nan"], "in grams"),
        (["--csv", "b.png"], "sizes.csv"),
        (["--csv", "a.csv", "--summary", "a.csv"], "a file each"),
    ],
)
def test_mistyped_options_are_refused(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SorterError, match=message):
        sorter("grade", save(tmp_path / "a.png", photograph(BEANS)), *arguments)
