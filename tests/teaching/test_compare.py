import csv
import json

import pytest

from sorter.errors import SorterError
from tests.teaching.belts import COLOURS, write_belt
from tests.teaching.samples import RED, sorter, write_colour_model


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    folder = tmp_path_factory.mktemp("belt")
    recording, line = write_belt(folder)
    write_colour_model(folder / "colour.onnx")
    write_colour_model(folder / "swapped.onnx", classes=("mouldy", "sound"))
    for name, outlet, views in (("lax", "accept", 1), ("strict", "reject", 3), ("other", "chute", 1)):
        grades = f"[{{name: sound, outlet: accept}}, {{name: <b>, classes: mouldy, outlet: {outlet}}}]"
        (folder / f"{name}.yaml").write_text(f"model: colour.onnx\nviews: {views}\ngrades: {grades}")

    def run(before, after, *options):
        return sorter("compare", recording, folder / before, folder / after, "--line", line, *options).stdout

    run.folder = folder
    return run


def test_the_changed_items_are_the_red_ones_with_their_pictures(compare, tmp_path):
    report = json.loads(compare("lax.yaml", "strict.yaml", "--json", "--html", tmp_path / "page.html"))
    red_x_mm = [15 + 25 * (number % 3) for number, colour in enumerate(COLOURS) if colour == RED]
    assert [change["x_mm"] for change in report["changes"]] == pytest.approx(red_x_mm, abs=0.5)
    assert report["moves"] == [{"before": "accept", "after": "reject", "items": 3}]
    assert report["outlets"] == {"accept": {"before": 8, "after": 5}, "reject": {"before": 0, "after": 3}}
    page = (tmp_path / "page.html").read_text()
    assert page.count('<img src="data:image/png') == 3
    assert page.count("<b>&lt;b&gt;</b>") == 6


def test_ids_and_outlets_are_those_of_a_replay(compare, tmp_path):
    folder = compare.folder
    arguments = "--line", folder / "line.yaml", "--product", folder / "strict.yaml", "--out", tmp_path
    sorter("replay", folder / "recording", *arguments)
    items = csv.DictReader((tmp_path / "items.csv").read_text().splitlines())
    changes = json.loads(compare("strict.yaml", "lax.yaml", "--json"))["changes"]
    assert [change["id"] for change in changes] == [int(item["id"]) for item in items if item["outlet"] == "reject"]


def test_models_on_their_own(compare):
    assert compare("colour.onnx", "swapped.onnx").startswith("8 of 8 items changed outlet.")
    assert compare("colour.onnx", "strict.yaml") == "0 of 8 items changed outlet.\n"


def test_a_product_that_does_not_fit_the_line_is_refused(compare):
    with pytest.raises(SorterError, match="chute"):
        compare("lax.yaml", "other.yaml")
