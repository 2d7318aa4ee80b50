import base64
import json
import re
import time
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from typer.testing import CliRunner

from sorter.cli.app import app
from sorter.config.product import load_product
from sorter.errors import SorterError
from sorter.items import Outcome, Reason
from sorter.records.export import file_stem
from sorter.records.page import report_html
from sorter.records.report import lot_report
from tests.records.feeding import BAD, GOOD, LINE, decisions_of, figures_of, grader_of, items_of, recorder_of

PRODUCT = "grades: [{name: good, outlet: accept}, {name: bad, outlet: reject}]\n"


def sort_a_lot(folder, escaped=0, unsorted_s=0, reason=Reason.TOO_LATE, **settings):
    """900 good items of 100 mm2, and 100 bad ones of 50."""
    grader = grader_of(**settings)
    with recorder_of(folder, grader) as recorder:
        recorder.add(decisions_of(grader, [GOOD] * 900 + [BAD] * (100 - escaped)))
        recorder.add(decisions_of(grader, [BAD] * escaped, outcome=Outcome.ESCAPED, reason=reason))
        if unsorted_s:
            recorder.unsorted(time.monotonic() - unsorted_s, time.monotonic(), "The light failed.")
        recorder.end_lot()
    return lot_report(folder, "A")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_shares_and_estimated_weights_match_a_worked_example(tmp_path):
    assert not sort_a_lot(tmp_path, grams_per_mm2=0.006).warnings
    figures = figures_of(tmp_path, "A")
    measures = ("items", "percent_by_count", "percent_by_estimated_weight", "estimated_kg", "estimated_count_per_ounce")
    assert [figures["grade", "bad", measure] for measure in measures] == ["100", "10", "5.26316", "0.03", "94.4984"]
    assert [figures["total", "saleable", each] for each in measures] == ["900", "90", "94.7368", "0.54", "47.2492"]
    assert (figures["length", "good", "15 to 15.5 mm"], figures["width", "bad", "7 to 7.1 mm"]) == ("900", "100")
    assert figures["lot", "A", "verdict"] == "no tolerances"


def test_an_unknown_weight_is_left_empty_and_explained(tmp_path):
    report = sort_a_lot(tmp_path)
    figures = figures_of(tmp_path, "A")
    assert figures["grade", "good", "estimated_kg"] == figures["grade", "good", "estimated_count_per_ounce"] == ""
    assert "counts per ounce are not known" in Page(report_html(report)).text


@pytest.mark.parametrize(
    ("tolerances", "lot", "verdict"),
    [
        ({"max_percent": {"bad": 10}}, {}, "pass"),
        ({"max_percent": {"BAD": 9.99}}, {}, "fail"),
        ({"max_percent": {"bad": 6}, "by": "weight"}, {}, "pass"),
        ({"min_percent": {"good": 90}}, {}, "pass"),
        ({"max_percent": {"foreign-matter": 0}}, {}, "undecided"),  # sizes alone cannot tell
        ({"min_percent": {"good": 91}}, {}, "fail"),
        ({"min_count_per_ounce": 40, "max_count_per_ounce": 50}, {"grams_per_mm2": 0.006}, "pass"),
        ({"max_count_per_ounce": 47}, {"grams_per_mm2": 0.006}, "fail"),
        ({"max_count_per_ounce": 50}, {}, "undecided"),
        ({"max_count_per_ounce": 50, "max_percent": {"bad": 1}}, {}, "fail"),
        ({"max_percent": {"bad": 10}}, {"escaped": 1}, "pass"),
        ({"max_percent": {"bad": 10}}, {"escaped": 2}, "fail"),
        ({"max_percent": {"bad": 10}}, {"escaped": 100, "reason": Reason.DRY_RUN}, "fail"),
        ({"max_percent": {"bad": 10}}, {"unsorted_s": 0.5}, "fail"),
        ({"max_unsorted_s": 2}, {"unsorted_s": 0.5}, "pass"),
    ],
)
def test_verdict(tmp_path, tolerances, lot, verdict):
    assert sort_a_lot(tmp_path, tolerances=tolerances, **lot).verdict == verdict


@pytest.mark.parametrize(("allowed", "verdict"), [({}, "undecided"), ({"ungraded": 95}, "pass")])
def test_ungraded_items_do_not_thin_a_lot_into_a_pass(tmp_path, allowed, verdict):
    grader = grader_of(tolerances={"max_percent": {"bad": 5} | allowed})
    with recorder_of(tmp_path, grader) as recorder:
        recorder.add(decisions_of(grader, [GOOD] * 5 + [BAD] * 5 + [grader.rules.ungraded] * 90))
    assert lot_report(tmp_path, "A").verdict == verdict


def test_dangers_are_told_without_any_tolerance(tmp_path):
    escaped, unsorted = sort_a_lot(tmp_path, escaped=3, unsorted_s=2).warnings
    assert "3 items escaped" in escaped
    assert "unsorted for 2.0 s" in unsorted


def test_a_product_without_tolerances_keeps_a_mixed_lot_from_passing(tmp_path):
    nuts, beans = grader_of(tolerances={"max_percent": {"bad": 0}}), grader_of(name="beans")
    with recorder_of(tmp_path, nuts) as recorder:
        recorder.add(decisions_of(nuts, [GOOD]))
        recorder.use(beans, LINE)
        recorder.add(decisions_of(beans, [BAD]))
    report = lot_report(tmp_path, "A")
    assert [[check.result for check in checks] for _, checks in report.products] == [["pass"] * 3, []]
    assert report.verdict == "undecided"


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("{max_percent: {mouldy: 2}}", "`mouldy`, which is no grade. Use: good, bad"),
        ("{max_percent: {bad: 200}}", "less than or equal to 100"),
        ("{max_percent: {good: 5}, min_percent: {Good: 50}}", "no lot can meet"),
        ("{max_percent: {bad: 2,5}}", "decimal point"),
        ("{max_escaped: 1}", "max_escaped_percent"),
    ],
)
def test_tolerances_that_would_mislead_are_refused(tmp_path, typed, message):
    (path := tmp_path / "p.yaml").write_text(f"{PRODUCT}tolerances: {typed}")
    with pytest.raises(SorterError, match=message):
        load_product(path)


def test_names_stay_text_in_the_page_its_charts_and_the_tables(tmp_path):
    good, bad, lot = "_$\\x$ 花生", '=1+1,"<script>', '<b onclick="x">../é'
    grader = grader_of(good, bad, name="@<i>", tolerances={"max_percent": {bad: 1}})
    with recorder_of(tmp_path, grader, lot) as recorder:
        recorder.add(decisions_of(grader, [GOOD, BAD], crops=np.zeros((2, 8, 8, 3), np.uint8)))
        recorder.alarm("-code", "<script>", "")
        recorder.unsorted(0, 1, "=<script>")
    page = Page(report_html(lot_report(tmp_path, lot)))
    assert not page.tags & {"script", "onclick", "i"}
    assert all(name in page.text for name in (good, bad, lot))
    assert [source.split(";")[0] for source in page.sources] == ["data:image/svg+xml"] * 4 + ["data:image/png"]
    for chart in page.sources[:3]:
        assert {good, bad} <= set(ElementTree.fromstring(base64.b64decode(chart.split(",")[1])).itertext())
    figures = figures_of(tmp_path, lot)
    assert figures["grade", f"'{bad}", "items"] == "1"
    assert not [cell for key, value in figures.items() for cell in (*key, value) if cell.startswith(tuple("=+-@"))]
    assert [(row["product"], row["grade"]) for row in items_of(tmp_path, lot)] == [
        ("'@<i>", good),
        ("'@<i>", f"'{bad}"),
    ]


def test_file_names_are_plain_and_differ():
    names = ["a-b", "a b", "a/b", "../a-b", "花生", "落花生", 'a"b', "é", "e"]
    stems = {file_stem(name) for name in names}
    assert len(stems) == len(names)
    assert all(re.fullmatch(r"lot-[\w-]*(\.\w{8})?", stem) for stem in stems)
    assert file_stem("花生") == "lot-花生"
    assert len(f"{file_stem('𠮷' * 80)}.items.csv".encode()) <= 255


def test_a_lot_without_items_has_a_report(tmp_path):
    recorder_of(tmp_path, grader_of()).close()
    assert "None are kept" in report_html(lot_report(tmp_path, "A"))
    assert (figures_of(tmp_path, "A")["lot", "A", "items"], items_of(tmp_path, "A")) == ("0", [])


def test_the_commands_list_report_and_judge_again(tmp_path):
    def sorter(*words):
        return CliRunner().invoke(app, list(map(str, words)), env={"SORTER_DATA": str(tmp_path / "data")})

    assert "no records in" in str(sorter("lots").exception)
    sort_a_lot(tmp_path / "data")
    assert sorter("lots").output.split()[-5:] == ["closed", "1000", "100", "0", "A"]
    assert json.loads(sorter("lots", "--json").output)["lots"][0]["items"] == 1000
    assert "lot: from A to none" in sorter("lots", "--events").output
    assert "Did you mean 'A'?" in str(sorter("report", "A1").exception)
    (product := tmp_path / "strict.yaml").write_text(f"{PRODUCT}tolerances:\n  Max_Percent:\n    Bad: 2.5 %")
    printed = sorter("report", "a", "--out", tmp_path / "out", "--items", "--product", product).output
    assert "fail: bad, % by count must be at most 2.5; found 10" in printed
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["lot-A.csv", "lot-A.html", "lot-A.items.csv"]


def test_saleable_grades_in_bins_of_their_own_are_not_called_rejects(tmp_path):
    grades = [
        {"name": "good", "outlet": "accept", "length_mm": {"min": 12}},
        {"name": "small", "outlet": "seconds", "saleable": True, "length_mm": {"min": 6}},
        {"name": "bad", "outlet": "reject"},
    ]
    grader = grader_of(grades=grades, fallback="reject")
    with recorder_of(tmp_path, grader) as recorder:
        recorder.add(decisions_of(grader, [0] * 6 + [1] * 3 + [2]))
    text = Page(report_html(lot_report(tmp_path, "A"))).text
    assert "10.00%ejected as rejects" in text and "30.00%saleable, and blown" in text
