"""A summary as one HTML file."""

import os
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sorter.items import Floats
from sorter.pages import new_chart, render_page
from sorter.sizing.summary import UNSCALED, Summary

_MAX_BARS, _SMALL_BARS = 40, 16
_TITLES = {"roundness": "Roundness", "lab_l": "Lightness, L*", "lab_a": "Redness, a*", "lab_b": "Yellowness, b*"}


def summary_page(summary: Summary, name: str, warnings: Sequence[str]) -> str:
    titles = {measure: _title(measure) for measure in (*summary.sizes, *UNSCALED)}
    values = {measure: summary.lot.known(measure) for measure in (*summary.sizes[:3], "roundness")}
    charts = {titles[measure]: _histogram(each, titles[measure]) for measure, each in values.items() if len(each)}
    length = summary.sizes[0]
    edges = np.histogram_bin_edges(values[length], _SMALL_BARS)
    photos = [
        {
            "name": part.name.rpartition(f"{name}{os.sep}")[2] if len(summary.parts) > 1 else name,
            "row": row,
            "part": part,
            "bars": np.histogram(part.known(length), edges)[0].tolist(),
        }
        for row, part in zip(summary.rows[:-1], summary.parts, strict=False)
    ]
    return render_page(
        "sizes.html", name=name, summary=summary, warnings=warnings, titles=titles, charts=charts, photos=photos
    )


def _title(measure: str) -> str:
    name, _, unit = measure.partition("_")
    return _TITLES.get(measure) or f"{name.capitalize()}, {unit.replace('2', '²')}"


def _histogram(values: Floats, title: str) -> Figure:
    figure, axes = new_chart(4.4, 2.6)
    bars = int(np.clip(2 * len(values) ** (1 / 3) + 3, 5, _MAX_BARS))
    axes.stairs(*np.histogram(values, bars), fill=True, color="#4c78a8")
    axes.axvline(float(values.mean()), color="#c2410c", linewidth=1.2)
    axes.set(xlabel=title, ylabel="Items")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure
