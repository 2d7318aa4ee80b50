"""A lot's report as one HTML file, with its charts and pictures inside."""

import warnings
from itertools import groupby
from typing import Any

import cv2
import matplotlib
import numpy as np

from sorter.pages import percent, render_page
from sorter.records.charts import Charts
from sorter.records.figures import figures_of
from sorter.records.lots import local_time
from sorter.records.report import LotReport
from sorter.translation import Language, book_in

_MAX_ROWS, _MAX_PICTURES = 200, 600
# Names are users' text: never read as a formula, and drawn by the browser, which has fonts for every script.
_TEXT_AS_TYPED: Any = {"text.parse_math": False, "svg.fonttype": "none"}


def report_html(report: LotReport, language: Language = "en") -> str:
    book, lot = book_in(language), report.lot
    by_grade = {grade: list(pictures) for grade, pictures in groupby(report.rejects, lambda picture: picture.grade)}
    each_grade = _MAX_PICTURES // max(len(by_grade), 1)
    with matplotlib.rc_context(_TEXT_AS_TYPED), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        return render_page(
            "report.html",
            report=report,
            language=language,
            say=book.say,
            named=book.name,
            rejects={grade: pictures[:each_grade] for grade, pictures in by_grade.items()},
            saleable_ejected=sum(totals.saleable.outcomes["ejected"] for totals, _ in report.products),
            figures_of=figures_of,
            max_rows=_MAX_ROWS,
            when=lambda at: f"{local_time(at):%Y-%m-%d %H:%M:%S}",
            zone=f"UTC{local_time(lot.started_at):%z}",
            number=lambda value, decimals=0: book.say("n/a") if value is None else f"{value:,.{decimals}f}",
            share=lambda items: book.say(percent(items / lot.items if lot.items else None, 2)),
            precise=lambda value: np.format_float_positional(value, 5, fractional=False, trim="-"),
            decode=lambda png: cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR),
            charts=Charts(book),
        )
