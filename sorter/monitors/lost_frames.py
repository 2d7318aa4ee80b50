"""Frames that go missing again and again. The defects in what they would have shown all pass."""

from collections import deque

from sorter.monitors.counts import RecentCounts
from sorter.monitors.monitor import ROUND_S, Monitor, Observation
from sorter.monitors.notices import Notice
from sorter.view import View

_WINDOW_S, _LEAST_GAPS = 5, 3


class LostFrames(Monitor):
    every_s = ROUND_S

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._gaps: deque[tuple[float, float]] = deque()  # when each round with a gap began, and its blind time
        self._recent = RecentCounts(_WINDOW_S)

    def observe(self, seen: Observation) -> Notice | None:
        self._recent.add(seen.counts)
        if seen.counts.blind_s:
            self._gaps.append((seen.time_s - seen.counts.seconds, seen.counts.blind_s))
        while self._gaps and self._gaps[0][0] < seen.time_s - _WINDOW_S:
            self._gaps.popleft()
        unseen = sum(blind_s for _, blind_s in self._gaps) / _WINDOW_S
        if len(self._gaps) < _LEAST_GAPS or unseen <= self.limits.most_escaped:
            return None
        code = "model-too-slow" if self._recent.total.model_is_the_load else "frames-lost"
        return Notice.of(code, self._gaps[0][0], percent=round(100 * min(unseen, 1)))
