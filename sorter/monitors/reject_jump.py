"""A jump in the share that is ejected. Down as well as up: a sorter that has stopped seeing defects rejects less."""

import math

from sorter.monitors.counts import RecentCounts
from sorter.monitors.monitor import ROUND_S, Monitor, Observation
from sorter.monitors.notices import Notice
from sorter.view import View

_RECENT_S, _BEFORE_S = 10, 290
_ENOUGH_ITEMS = 200
_CHANCE_SD = 4


class RejectJump(Monitor):
    every_s = ROUND_S

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._start_afresh("")

    def observe(self, seen: Observation) -> Notice | None:
        if seen.final and seen.final[-1].settings_id != self._settings_id:
            self._start_afresh(seen.final[-1].settings_id)
        for older in self._recent.add(seen.counts):
            self._before.add(older)
        recent, before = self._recent.total, self._before.total
        if min(recent.items, before.items) < _ENOUGH_ITEMS:
            return None
        share = (recent + before).reject_share
        chance = _CHANCE_SD * math.sqrt(share * (1 - share) * (1 / recent.items + 1 / before.items))
        if abs(recent.reject_share - before.reject_share) <= max(self.limits.reject_jump, chance):
            return None
        before_percent = round(100 * before.reject_share)
        return Notice.of("reject-jump", before_percent=before_percent, percent=round(100 * recent.reject_share))

    def _start_afresh(self, settings_id: str) -> None:
        """Other settings are meant to eject another share."""
        self._settings_id = settings_id
        self._recent, self._before = RecentCounts(_RECENT_S, _ENOUGH_ITEMS), RecentCounts(_BEFORE_S)
