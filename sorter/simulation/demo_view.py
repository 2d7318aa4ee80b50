"""The demo in the terminal: the belt as the camera sees it, the bins filling, and the last words."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import cv2
from rich.color import Color
from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.progress_bar import ProgressBar
from rich.segment import Segment
from rich.style import Style
from rich.table import Table
from rich.text import Text

from sorter.items import ACCEPT, Outcome, Pixels, Reason
from sorter.runtime.playback import Playback
from sorter.runtime.runner import Step
from sorter.simulation.demo import Demo

_BINS_COLUMNS = 38
_BAR_COLOURS = ("green", "cyan", "blue", "yellow", "red")


class DemoDisplay:
    """`update` only counts, so it suits the frame thread; rich draws from its own."""

    def __init__(self, demo: Demo) -> None:
        self._duration_s, self._elapsed_s = demo.feed.duration_s, 0.0
        self._bins = {ACCEPT: "accept"} | {i: bank.name for i, bank in reversed(list(enumerate(demo.line.ejectors)))}
        self._counts: Counter[int] = Counter(dict.fromkeys(self._bins, 0))
        self._escaped = 0
        self._picture = demo.feed.picture(0)
        self._playback: Playback | None = None

    def update(self, step: Step, playback: Playback) -> None:
        self._playback = playback
        if step.frame:
            self._picture, self._elapsed_s = step.frame.image, step.frame.time_s - playback.offset_s
        for decisions in step.final:
            escaped = decisions.items["outcome"] == Outcome.ESCAPED
            self._counts.update(decisions.items["outlet"][~escaped].tolist())
            self._escaped += int(escaped.sum())

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        rows, columns = self._picture.shape[:2]
        width = min(options.max_width - _BINS_COLUMNS - 2, 2 * (console.height - 2) * columns // rows, 96)
        if width < 24 or console.no_color or options.ascii_only:
            yield self._figures()
            return
        layout = Table.grid(padding=(0, 2))
        layout.add_column(width=width)
        layout.add_column(width=_BINS_COLUMNS)
        layout.add_row(_Blocks(self._picture, width), self._figures())
        yield layout

    def _figures(self) -> Group:
        bins, fullest = Table.grid(padding=(0, 1)), max(*self._counts.values(), 20)
        for (outlet, name), colour in zip(self._bins.items(), _BAR_COLOURS, strict=True):
            count = self._counts[outlet]
            bins.add_row(
                name, ProgressBar(fullest, count, 22, complete_style=colour, finished_style=colour), str(count)
            )
        bins.add_row("escaped", "", str(self._escaped))
        p99_ms = self._playback.runner.latency.percentiles_ms().get("p99") if self._playback else None
        return Group(
            Text("Sorting simulated pods\n", "bold"),
            bins,
            Text(
                f"\n{self._counts.total() + self._escaped} pods" + (f", p99 latency {p99_ms:.1f} ms" if p99_ms else "")
            ),
            Text(f"{self._elapsed_s:.1f} of {self._duration_s:.1f} s", "dim"),
        )


def closing_notes(summary: dict[str, Any]) -> Iterator[str]:
    yield "`accept` is the first grade's bin; `reject` takes damaged and doubtful pods."
    if summary["latency_ms"]["p99"] is not None:
        yield "From frame to shot: median {p50:.1f} ms, p99 {p99:.1f} ms.".format_map(summary["latency_ms"])
    dropped, ungraded = summary["dropped_frames"], summary["reasons"].get(Reason.NO_TIME.label, 0)
    if (escaped := summary["outcomes"][Outcome.ESCAPED.label]) or dropped or ungraded:
        yield f"This PC fell behind: {dropped} frames dropped, {ungraded} pods ungraded, {escaped} escaped."


class _Blocks:
    """A picture in half-block characters, two pixels a cell."""

    def __init__(self, picture: Pixels, width: int) -> None:
        height = 2 * round(width * picture.shape[0] / picture.shape[1] / 2)
        # Coarse colours keep the belt's noise from costing an escape code a cell.
        self._rgb = (cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)[..., ::-1] // 12 * 12).tolist()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        for upper, lower in zip(self._rgb[::2], self._rgb[1::2], strict=True):
            yield from Segment.simplify(
                Segment("▀", Style.from_color(Color.from_rgb(*top), Color.from_rgb(*bottom)))
                for top, bottom in zip(upper, lower, strict=True)
            )
            yield Segment.line()
