"""The Chinese is found by the English wording, so these tests fail when a sentence is reworded and its form is not."""

import ast
import inspect
import re
import time
from string import Formatter

import pytest

from sorter.daemon import review, review_labels
from sorter.items import Outcome, Reason
from sorter.monitors.notices import TEXTS, Notice
from sorter.records import report
from sorter.records.checking.bin_samples import BinSample, add_bin_sample
from sorter.records.page import report_html
from sorter.translation import BOOKS, book_in, read_book
from tests.records.checked_lots import CONTRACT, check_lot, modelled_grader, sort_lot
from tests.records.feeding import BAD, GOOD, decisions_of, grader_of, recorder_of
from tests.records.test_report import Page

say = book_in("zh").say


def english_in(text):
    return re.findall(r"\b[A-Za-z]+ [a-z]+\b", re.sub("`[^`]*`", "", text))


def keys_of(form):
    return {key for _, key, _, _ in Formatter().parse(form) if key}


def sentences_of(module):
    """Those that it raises or yields, with 1 for each value."""
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        text = node.value if isinstance(node, ast.Yield) else node.exc.args[0] if isinstance(node, ast.Raise) else None
        parts = text.values if isinstance(text, ast.JoinedStr) else [text]
        yield "".join(part.value if isinstance(part, ast.Constant) else "1" for part in parts)


def test_each_form_keeps_its_values():
    for form, translation in read_book(BOOKS / "zh-sentences.json").items():
        assert keys_of(form) == keys_of(translation), form


def test_every_alarm_is_recognised_from_its_stored_text():
    for code, (cause, _) in TEXTS.items():
        notice = Notice(code, dict.fromkeys(keys_of(cause), "12.5.") | dict.fromkeys(keys_of(cause) - {"detail"}, 3))
        assert not english_in(say(f"An alarm is latched: {notice.of_side(1)} Then run `sorter reset`.")), code


@pytest.mark.parametrize("module", [report, review, review_labels])
def test_warnings_and_refusals_are_known(module):
    assert not english_in(say_all := " ".join(map(say, sentences_of(module)))) and "。" in say_all


def test_typed_names_and_unknown_sentences_stay_as_they_are():
    assert say("first has no class mouldy. Fan 2 is off.") == "first 没有类别“霉变”。Fan 2 is off."
    assert say("There is no lot '{0} {n}'.") == "没有批次 '{0} {n}'。"


def test_a_report_has_no_english_left(tmp_path):
    tolerances = CONTRACT | {"max_good_lost_percent": 2, "max_percent": {"mouldy": 7}, "max_count_per_ounce": 50}
    truth = sort_lot(tmp_path, modelled_grader(tmp_path, tolerances), kept=400, missed=4, lost=6, removed=30)
    pages = [report_html(report.lot_report(tmp_path, "A"), "zh")]
    check_lot(tmp_path, truth, 200)
    add_bin_sample(tmp_path, "A", BinSample("accept", "counts", [("sound", 80), ("mouldy", 20)], None), "test")
    pages.append(report_html(report.lot_report(tmp_path, "A"), "zh"))

    grader = grader_of(grams_per_mm2=0.006, tolerances={"by": "weight", "max_percent": {"bad": 1}})
    with recorder_of(tmp_path, grader, "B") as recorder:
        recorder.add(decisions_of(grader, [GOOD, BAD]))
        recorder.add(decisions_of(grader, [BAD], outcome=Outcome.ESCAPED, reason=Reason.DRY_RUN))
        recorder.unsorted(time.monotonic() - 2, time.monotonic(), "dry run")
        recorder.alarm("door", *TEXTS["door"])
        recorder.change("sensitivity of mouldy", 1, 2, "a client")
    pages.append(report_html(report.lot_report(tmp_path, "B"), "zh"))
    for page in pages:
        assert not english_in(Page(re.sub("<style>.*?</style>", "", page, flags=re.DOTALL)).text.replace("\n", "/"))
