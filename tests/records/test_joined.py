"""One lot from several lines' data folders."""

import csv
import shutil

import numpy as np
import pytest

from sorter.errors import SorterError
from sorter.records.checking.bounds import Weights
from sorter.records.checking.evidence import LotEvidence, LotPart
from sorter.records.joined import joined_report
from sorter.records.report import lot_report
from tests.records.checked_lots import check_lot, modelled_grader, printed, sort_lot
from tests.teaching.samples import sorter


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    """A large clean line, a small one that passed 8% of mould, and one that nobody checked."""
    clean, mouldy, unchecked = (tmp_path_factory.mktemp(name) for name in ("clean", "mouldy", "unchecked"))
    check_lot(clean, sort_lot(clean, kept=4750, removed=100))
    check_lot(mouldy, sort_lot(mouldy, kept=230, missed=20, removed=50))
    sort_lot(unchecked, kept=100, removed=10)
    return clean, mouldy, unchecked


def test_each_lines_sample_counts_by_the_lines_size(lines):
    clean, mouldy, _ = lines
    report = printed("report", "A", "--data", clean, "--data", mouldy)
    defects = report["accepted_defect_percent"]
    assert defects["estimate"] == pytest.approx(0.4)  # the pictures, poured together, would give 2.6
    assert defects["low"] <= 0.4 < defects["high"] < 1.5
    assert (report["verdict"], report["lot"]["items"]) == ("pass", 5150)
    assert [line["verdict"] for line in report["lines"]] == ["pass", "fail"]
    assert any(f"{mouldy} fails" in warning for warning in report["warnings"])


def test_no_line_speaks_for_one_that_was_not_checked(lines):
    clean, _, unchecked = lines
    report = printed("report", "--data", clean, "--data", unchecked)
    assert (report["verdict"], report["accepted_defect_percent"], report["good_lost_percent"]) == (
        "undecided",
        None,
        None,
    )
    assert any(f"{unchecked} has not been checked" in warning for warning in report["warnings"])


def test_the_files_hold_every_lines_items(lines, tmp_path):
    sorter("report", "A", *(f"--data={line}" for line in lines), "--out", tmp_path, "--items")
    joined, each = joined_report(lines), [lot_report(line).lot.items for line in lines]
    totals = joined.products[0][0]
    assert totals.total.items == joined.throughput.items.sum() == sum(each)
    assert sum(bars.sum() for bars in totals.sizes["length"].items.values()) == sum(each)
    assert [len(path.read_text().splitlines()) - 1 for path in sorted(tmp_path.glob("*.items.csv"))] == each
    rows = list(csv.reader((tmp_path / "lot-A.csv").read_text("utf-8-sig").splitlines()))
    assert [int(row[4]) for row in rows if (row[0], row[3]) == ("line", "items")] == each
    assert all(str(line) in (tmp_path / "lot-A.html").read_text() for line in lines[1:])


def test_a_copy_a_missing_lot_and_another_contract_are_refused(lines, tmp_path):
    copy = shutil.copytree(lines[0], tmp_path / "copy")
    with pytest.raises(SorterError, match="the same line's records"):
        joined_report([lines[0], copy])
    sort_lot(tmp_path, lot="B", kept=10, removed=1)
    with pytest.raises(SorterError, match=f"{tmp_path}: There is no lot 'A'"):
        joined_report([lines[0], tmp_path])
    stricter = modelled_grader(tmp_path, {"max_percent_in_accepted": {"mouldy": 0.01}})
    sort_lot(tmp_path, stricter, kept=10, removed=1)
    with pytest.raises(SorterError, match="different tolerances"):
        joined_report([lines[0], tmp_path])
    assert joined_report([lines[0], tmp_path], judge=stricter.product).judged_by == "nuts"


def test_the_joined_interval_holds_the_truth():
    random, sound, mouldy = np.random.default_rng(0), frozenset(["sound"]), frozenset(["mouldy"])
    held = 0
    for _ in range(100):
        items, checked = random.integers(1000, 100_000, 3), random.integers(40, 600, 3)
        defects = random.binomial(items, random.choice([0.001, 0.01, 0.1], 3))
        found = random.hypergeometric(defects, items - defects, checked)
        parts = [
            LotPart(
                "pictures", True, whole, whole, sound, {sound: Weights.alike(some - bad), mouldy: Weights.alike(bad)}
            )
            for whole, some, bad in zip(items, checked, found, strict=True)
        ]
        interval = LotEvidence(parts).accepted_defects("count")
        held += interval.low <= 100 * defects.sum() / items.sum() <= interval.high
    assert held >= 95
