"""Counts and rates since the daemon began, and over its last seconds and minutes."""

import copy
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from sorter.config.line import Line
from sorter.daemon.present_counts import PresentCounts
from sorter.daemon.run import Run
from sorter.grading.grader import Grader
from sorter.items import Decisions
from sorter.monitors.counts import Counts, RecentCounts, shots_by_channel
from sorter.records.recorder import Recorder
from sorter.runtime.latency import LatencyHistogram
from sorter.runtime.status import Percentiles
from sorter.runtime.tally import Tally

_TREND_S, _TREND_POINTS = 5, 720
_RATE_S = 3


class Statistics:
    def __init__(self, line: Line, records: Recorder) -> None:
        self._records = records
        self.tally, self.latency = Tally(), LatencyHistogram()  # each run's Runner adds to these
        self.unseen_items = 0.0  # estimated, from the rate and the time for which frames were missing
        self.shots = np.zeros(line.channels, np.int64)
        self.present = PresentCounts(line)
        self.trend: deque[dict[str, Any]] = deque(maxlen=_TREND_POINTS)
        self._lately, self._untrended = RecentCounts(_RATE_S), Counts()
        self._latency_marks = deque([self.latency.counts.copy()], maxlen=2)
        self._run: Run | None = None
        self._counted_blind_s = 0.0

    @property
    def lately(self) -> Counts:
        return self._lately.total

    def add(self, run: Run | None, final: Sequence[Decisions], seconds: float, grams_per_mm2: float | None) -> None:
        """What became final in the last `seconds`, in the present or the last run."""
        counts = Counts.of(final, seconds, self._new_blind_s(run))
        self.shots += shots_by_channel(final, len(self.shots))
        self._lately.add(counts)
        sighted_s = max(self.lately.seconds - self.lately.blind_s, seconds / 10)
        if unseen := counts.blind_s * self.lately.items / sighted_s:
            self.unseen_items += unseen
            self._records.unseen(unseen)
        self._untrended += counts
        if run and (run.ending or self._untrended.seconds >= _TREND_S):  # seldom, to spare the records' queue
            self._record_fines(run)
        if self._untrended.seconds >= _TREND_S:
            self._add_trend_point(grams_per_mm2)

    def add_to_present(self, run: Run | None, final: Sequence[Decisions], grader: Grader, dropped: int) -> None:
        self.present.add(final, self._records.lot, bool(run and run.dry), grader, dropped)

    def recent_latency_ms(self) -> Percentiles:
        return self._latency_since(self._latency_marks[0])

    def _record_fines(self, run: Run) -> None:
        fines, before = run.runner.pipeline.view.tracker.fines, run.recorded_fines
        if fines.pieces > before.pieces:
            self._records.fines(fines.pieces - before.pieces, fines.area_mm2 - before.area_mm2)
            run.recorded_fines = fines

    def _new_blind_s(self, run: Run | None) -> float:
        counted_s = self._counted_blind_s if run is self._run else 0.0
        self._run = run
        self._counted_blind_s = run.runner.pipeline.blind_s if run else 0.0
        return self._counted_blind_s - counted_s

    def _add_trend_point(self, grams_per_mm2: float | None) -> None:
        counts, self._untrended = self._untrended, Counts()
        point = {
            "time": time.time(),
            "seconds": round(counts.seconds, 2),
            "items_per_s": round(counts.items_per_s, 1),
            "kg_per_h": kg_per_h(counts, grams_per_mm2),
            "reject_share": round(counts.reject_share, 4),
            "p99_ms": self._latency_since(self._latency_marks[-1])["p99"],
        }
        self.trend.append(point)
        self._latency_marks.append(self.latency.counts.copy())

    def _latency_since(self, counts: np.ndarray) -> Percentiles:
        since = copy.copy(self.latency)
        since.counts = self.latency.counts - counts
        return since.percentiles_ms()


def kg_per_h(counts: Counts, grams_per_mm2: float | None) -> float | None:
    if not grams_per_mm2:
        return None
    return round(3.6 * counts.area_mm2 * grams_per_mm2 / counts.seconds, 1) if counts.items else 0.0
