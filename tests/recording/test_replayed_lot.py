"""A replay's folder is a data folder: its lot can be checked, reported and judged again."""

import csv
import json

import cv2
import pytest
import yaml

from sorter.errors import SorterError
from sorter.records.report import lot_report
from tests.drawn import BANK, film, stream
from tests.records.checked_lots import BGR, printed, product_of
from tests.records.feeding import grader_of, recorder_of
from tests.teaching.samples import sorter

SEEDS = [seed._replace(colour=BGR["sound" if number % 5 else "mouldy"]) for number, seed in enumerate(stream(30))]
LINE = {
    "camera": {"kind": "area", "mm_per_px": 0.5, "frames_per_s": 80},
    "transport": {"speed_m_s": 2},
    "ejectors": [BANK],
}


@pytest.fixture(scope="module")
def belt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("belt")
    for frame in film(SEEDS, 0.55):
        cv2.imwrite(str(folder / f"{frame.sequence:03}.png"), frame.image)
    return folder


def replay(belt, out, *options, **product):
    (line := out.with_name("line.yaml")).write_text(yaml.safe_dump(LINE))
    (path := out.with_name("product.yaml")).write_text(yaml.safe_dump(product_of(out.parent, **product)))
    sorter("replay", belt, "--line", line, "--product", path, "--out", out, *options)
    return list(csv.DictReader((out / "items.csv").read_text("utf-8-sig").splitlines()))


def write_truth(path, items):
    in_order = sorted(items, key=lambda item: float(item["arrives_s"]))
    rows = [f"{item['id']},{'sound' if number % 5 else 'mouldy'}\n" for number, item in enumerate(in_order)]
    path.write_text("id,class\n" + "".join(rows))
    return path


def test_answers_by_the_ids_of_items_csv_serve_a_replay_under_other_settings_too(belt, tmp_path):
    items = replay(belt, tmp_path / "first")
    asked = printed("check", "--data", tmp_path / "first")["ask"]
    assert sorted(each["id"] for each in asked) == sorted(int(item["id"]) for item in items)
    answers = write_truth(tmp_path / "answers.csv", items)
    first = printed("check", "--data", tmp_path / "first", "--answers", answers)
    assert (first["verdict"], first["lot"]["items"], first["good_lost_percent"]["high"]) == ("pass", 30, 0)

    replay(belt, tmp_path / "second", sensitivity=0.01, defect_threshold=0.99)
    second = printed("check", "--data", tmp_path / "second", "--answers", answers)
    assert (second["verdict"], second["accepted_defect_percent"]["estimate"]) == ("fail", 20)


def test_the_lot_has_the_replays_notices(belt, tmp_path):
    (darkened := tmp_path / "dark").mkdir()
    for number, path in enumerate(sorted(belt.iterdir()) * 2):
        frame = cv2.imread(str(path))
        cv2.imwrite(str(darkened / f"{number:03}.png"), frame if number < 60 else 255 - frame)
    replay(darkened, tmp_path / "out")
    notices = json.loads((tmp_path / "out/summary.json").read_text())["notices"]
    assert notices
    assert {(each.what, each.kind) for each in lot_report(tmp_path / "out").events} == {
        (each["code"], each["level"]) for each in notices
    }


def test_a_replay_replaces_an_earlier_one_but_neither_answers_nor_a_daemons_records(belt, tmp_path):
    out = tmp_path / "out"
    replay(belt, out)
    sorter("check", "--data", out, "--answers", write_truth(tmp_path / "answers.csv", replay(belt, out)))
    with pytest.raises(SorterError, match="30 answers"):
        replay(belt, out)
    replay(belt, out, "--discard-answers")
    assert [lot["items"] for lot in printed("lots", "--data", out)["lots"]] == [30]

    recorder_of(tmp_path / "live", grader_of()).close()
    with pytest.raises(SorterError, match="a daemon's records"):
        replay(belt, tmp_path / "live")
