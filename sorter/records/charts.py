"""A report's charts. They are as narrow as a phone, so that their text stays legible there."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.figure import Figure

from sorter.items import Outcome
from sorter.pages import new_chart
from sorter.records.lots import local_time
from sorter.records.periods import Unsorted
from sorter.records.report import Throughput
from sorter.records.totals import Histogram, ProductTotals
from sorter.translation import Book

_WIDTH_IN, _PLOT_HEIGHT_IN, _LEGEND_ROW_IN = 4.1, 2.2, 0.22
_LEGEND_LETTERS, _KEY_LETTERS = 50, 7  # across a chart, and of each entry's swatch
_LABEL_LETTERS = 24
_MAX_COLOURS = 10
_OUTCOME_COLOURS = ("#4c78a8", "#e9a23b", "#c62828")


class Charts:
    def __init__(self, book: Book) -> None:
        self._say, self._name = book.say, book.name

    def shares(self, totals: ProductTotals) -> Figure:
        grades = {grade: amount for grade, amount in totals.grades.items() if amount.items}
        figure, axes = new_chart(_WIDTH_IN, 0.7 + 0.4 * len(grades))
        drawn = []
        for offset, percent_of in ((-0.2, totals.count_percent), (0.2, totals.weight_percent)):
            percents = [percent_of(amount) or 0 for amount in grades.values()]
            drawn.append(axes.barh(np.arange(len(grades)) + offset, percents, 0.4))
            axes.bar_label(drawn[-1], fmt="{:.2f}", padding=3)
        axes.set_yticks(range(len(grades)), [self._label(grade) for grade in grades])
        axes.set(xlabel=self._say("% of the lot"), ylim=(len(grades) - 0.5, -0.5))
        axes.margins(x=0.25)
        axes.grid(False, axis="y")
        return _with_legend(figure, drawn, [self._say("By count"), self._say("By estimated weight")])

    def sizes(self, histogram: Histogram, size: str) -> Figure:
        figure, axes = new_chart(_WIDTH_IN, _PLOT_HEIGHT_IN)
        edges_mm = np.array(histogram.edges_mm)
        label = self._say(f"{size}, mm")
        if np.isinf(edges_mm[-1]):
            edges_mm[-1] = edges_mm[-2] + edges_mm[1] - edges_mm[0]
            label += "\n" + self._say(f"The last bar holds all from {edges_mm[-2]:g} mm up")
        layers = [(self._label(grade), items) for grade, items in histogram.items.items()]
        if len(layers) > _MAX_COLOURS:
            layers.sort(key=lambda layer: -layer[1].sum())
            others = np.sum([items for _, items in layers[_MAX_COLOURS - 1 :]], axis=0)
            layers[_MAX_COLOURS - 1 :] = [(self._say("other grades"), others)]
        tops = np.cumsum([items for _, items in layers], axis=0)
        drawn = [
            axes.stairs(top, edges_mm, baseline=top - items, fill=True)
            for top, (_, items) in zip(tops, layers, strict=True)
        ]
        axes.set(xlabel=label, ylabel=self._say("items"), ylim=(0, None))
        axes.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
        return _with_legend(figure, drawn, [name for name, _ in layers])

    def throughput(self, throughput: Throughput, unsorted: Sequence[Unsorted]) -> Figure:
        figure, axes = new_chart(_WIDTH_IN, _PLOT_HEIGHT_IN)
        edges_days = (throughput.from_at + throughput.step_s * np.arange(len(throughput.items) + 1)) / 86_400
        rates = throughput.items / throughput.step_s
        for outcome, top, colour in zip(Outcome, rates.cumsum(axis=1).T, _OUTCOME_COLOURS, strict=True):
            label = self._say(outcome.label)
            axes.stairs(top, edges_days, baseline=top - rates[:, outcome], fill=True, color=colour, label=label)
        if unsorted:
            starts_days = [period.from_at / 86_400 for period in unsorted]
            across = axes.get_xaxis_transform()
            label = self._say("unsorted")
            axes.vlines(starts_days, 0, 1, "black", "dashed", label=label, linewidth=1, transform=across)
        zone = local_time(throughput.from_at).tzinfo
        locator = dates.AutoDateLocator(zone, minticks=2, maxticks=5)  # type: ignore[no-untyped-call]
        form = "%m-%d\n%H:%M" if edges_days[-1] - edges_days[0] > 0.5 else "%H:%M:%S"
        axes.xaxis.set(major_locator=locator, major_formatter=dates.DateFormatter(form, zone))  # type: ignore[no-untyped-call]
        axes.set(ylabel=self._say(f"items/s, over {throughput.step_s} s"), ylim=(0, None))
        return _with_legend(figure, *axes.get_legend_handles_labels())

    def _label(self, grade: str) -> str:
        """Short enough for a chart, and with nothing that an SVG file cannot hold."""
        printable = "".join(letter if letter.isprintable() else " " for letter in self._name(grade))
        return printable if len(printable) <= _LABEL_LETTERS else printable[: _LABEL_LETTERS - 1] + "…"


def _with_legend(figure: Figure, drawn: Sequence[Any], labels: Sequence[str]) -> Figure:
    """Below the plot, which keeps its height."""
    widest = max(len(label.encode("gb18030", "replace")) for label in labels)  # a Chinese letter is as wide as two
    columns = max(_LEGEND_LETTERS // (widest + _KEY_LETTERS), 1)
    figure.set_figheight(figure.get_figheight() + _LEGEND_ROW_IN * np.ceil(len(labels) / columns))
    figure.legend(drawn, labels, loc="outside lower center", ncols=columns, frameon=False, handlelength=1.2)
    return figure
