"""Two cameras that no longer see the same items in the same places. All that only one sees is thrown out."""

from sorter.monitors.counts import RecentCounts
from sorter.monitors.monitor import ROUND_S, Monitor, Observation
from sorter.monitors.notices import Notice
from sorter.view import View

_WINDOW_S, _WINDOW_ITEMS = 3, 200
_LEAST_ITEMS, _MOST_SHARE = 40, 0.2


class Unpaired(Monitor):
    every_s = ROUND_S

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._recent = RecentCounts(_WINDOW_S, _WINDOW_ITEMS)

    def observe(self, seen: Observation) -> Notice | None:
        if not self.line.opposite_camera:
            return None
        self._recent.add(seen.counts)
        recent = self._recent.total
        if recent.one_side < max(_LEAST_ITEMS, _MOST_SHARE * recent.items):
            return None
        percent = round(100 * recent.one_side / recent.items)
        return Notice.of("sides-unpaired", seen.time_s - recent.seconds, percent=percent)
