"""Too many items that went by unseen, were not graded in time, or escaped."""

from sorter.monitors.counts import RecentCounts
from sorter.monitors.monitor import ROUND_S, Monitor, Observation
from sorter.monitors.notices import Notice
from sorter.view import View

_WINDOW_S, _WINDOW_ITEMS = 5, 200
_SOONEST_S, _LEAST_FAILED = 2, 10


class Overload(Monitor):
    every_s = ROUND_S

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._recent = RecentCounts(_WINDOW_S, _WINDOW_ITEMS)

    def observe(self, seen: Observation) -> Notice | None:
        self._recent.add(seen.counts)
        recent = self._recent.total
        if recent.seconds < _SOONEST_S:
            return None
        since_s, most_ungraded = seen.time_s - recent.seconds, self.limits.most_ungraded
        blind = round(recent.blind_s / recent.seconds, 9)  # a running sum does not come back to exactly 0
        late = blind + (1 - blind) * recent.no_time / max(recent.items, 1)
        if late > most_ungraded and (recent.no_time >= _LEAST_FAILED or blind > most_ungraded):
            code = "model-too-slow" if recent.model_is_the_load else "too-late"
            return Notice.of(code, since_s if blind else None, percent=round(100 * min(late, 1)))
        escaped = recent.escaped.total()
        if escaped >= _LEAST_FAILED and escaped > self.limits.most_escaped * recent.wanted:
            [(reason, _)] = recent.escaped.most_common(1)
            return Notice.of("too-many-escaped", since_s, percent=round(100 * escaped / recent.wanted), reason=reason)
        return None
