"""A lot's report as one HTML file, with its charts and pictures inside."""

import warnings
from itertools import groupby
from typing import Any

import cv2
import matplotlib
import numpy as np
from matplotlib import dates, ticker
from matplotlib.figure import Figure

from sorter.items import Outcome
from sorter.pages import new_chart, render_page
from sorter.records.figures import figures_of, spoken
from sorter.records.lots import local_time
from sorter.records.report import LotReport, Throughput
from sorter.records.totals import Histogram, ProductTotals

_MAX_ROWS, _MAX_PICTURES = 200, 600
_MAX_COLOURS = 10
_OUTCOME_COLOURS = ("#4c78a8", "#e9a23b", "#c62828")
# Names are users' text: never read as a formula, and drawn by the browser, which has fonts for every script.
_TEXT_AS_TYPED: Any = {"text.parse_math": False, "svg.fonttype": "none"}


def report_html(report: LotReport) -> str:
    by_grade = {grade: list(pictures) for grade, pictures in groupby(report.rejects, lambda picture: picture.grade)}
    each_grade = _MAX_PICTURES // max(len(by_grade), 1)
    with matplotlib.rc_context(_TEXT_AS_TYPED), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        return render_page(
            "report.html",
            report=report,
            rejects={grade: pictures[:each_grade] for grade, pictures in by_grade.items()},
            figures_of=figures_of,
            spoken=spoken,
            max_rows=_MAX_ROWS,
            when=lambda at: f"{local_time(at):%Y-%m-%d %H:%M:%S}",
            zone=local_time(report.lot.started_at).tzname(),
            number=lambda value, decimals=0: "n/a" if value is None else f"{value:,.{decimals}f}",
            precise=lambda value: np.format_float_positional(value, 5, fractional=False, trim="-"),
            decode=lambda png: cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR),
            shares_chart=_shares_chart,
            sizes_chart=_sizes_chart,
            throughput_chart=lambda throughput: _throughput_chart(throughput, report),
        )


def _label(name: str) -> str:
    """Short enough for a chart, and with nothing that an SVG file cannot hold."""
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    return printable if len(printable) <= 24 else printable[:23] + "…"


def _shares_chart(totals: ProductTotals) -> Figure:
    grades = {grade: amount for grade, amount in totals.grades.items() if amount.items}
    figure, axes = new_chart(9, 0.9 + 0.36 * len(grades))
    for offset, label, percent_of in (
        (-0.2, "by count", totals.count_percent),
        (0.2, "by estimated weight", totals.weight_percent),
    ):
        percents = [percent_of(amount) or 0 for amount in grades.values()]
        bars = axes.barh(np.arange(len(grades)) + offset, percents, 0.4, label=label)
        axes.bar_label(bars, fmt="{:.2f}", padding=3, fontsize=8)
    axes.set_yticks(range(len(grades)), [_label(grade) for grade in grades])
    axes.set(xlabel="% of the lot", ylim=(len(grades) - 0.5, -0.5))
    axes.margins(x=0.08)
    axes.grid(False, axis="y")
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def _sizes_chart(histogram: Histogram, size: str) -> Figure:
    figure, axes = new_chart(9, 2.8)
    edges_mm = np.array(histogram.edges_mm)
    label = f"{size}, mm"
    if np.isinf(edges_mm[-1]):
        edges_mm[-1] = edges_mm[-2] + edges_mm[1] - edges_mm[0]
        label += f" (the last bar holds all from {edges_mm[-2]:g} mm up)"
    layers = [(_label(grade), items) for grade, items in histogram.items.items()]
    if len(layers) > _MAX_COLOURS:
        layers.sort(key=lambda layer: -layer[1].sum())
        layers[_MAX_COLOURS - 1 :] = [("other grades", np.sum([n for _, n in layers[_MAX_COLOURS - 1 :]], axis=0))]
    tops = np.cumsum([items for _, items in layers], axis=0)
    drawn = [
        axes.stairs(top, edges_mm, baseline=top - items, fill=True)
        for top, (_, items) in zip(tops, layers, strict=True)
    ]
    axes.set(xlabel=label, ylabel="items", ylim=(0, None))
    axes.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    figure.legend(drawn, [name for name, _ in layers], loc="outside right upper", frameon=False, fontsize=9)
    return figure


def _throughput_chart(throughput: Throughput, report: LotReport) -> Figure:
    figure, axes = new_chart(9, 2.8)
    edges_days = (throughput.from_at + throughput.step_s * np.arange(len(throughput.items) + 1)) / 86_400
    rates = throughput.items / throughput.step_s
    for outcome, top, colour in zip(Outcome, rates.cumsum(axis=1).T, _OUTCOME_COLOURS, strict=True):
        axes.stairs(top, edges_days, baseline=top - rates[:, outcome], fill=True, color=colour, label=outcome.label)
    if report.unsorted:
        starts_days = [period.from_at / 86_400 for period in report.unsorted[-_MAX_ROWS:]]
        across = axes.get_xaxis_transform()
        axes.vlines(starts_days, 0, 1, "black", "dashed", label="unsorted", linewidth=1, transform=across)
    zone = local_time(report.lot.started_at).tzinfo
    locator = dates.AutoDateLocator(zone)  # type: ignore[no-untyped-call]
    axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
    axes.set(ylabel=f"items/s, over {throughput.step_s} s", ylim=(0, None))
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figure
