"""A belt that stops while sorting. Shots go by the clock, so every item on its way to the nozzles is then missed."""

from sorter.monitors.monitor import ROUND_S, Monitor, Observation
from sorter.monitors.notices import Notice
from sorter.view import View

_STOPPED_SHARE, _RUNNING_SHARE = 0.2, 0.5  # of the line's speed
_ENCODER_LAG_S = 0.5
_SILENT_ITEMS, _SILENT_S = 10, 2 * _ENCODER_LAG_S


class StoppedBelt(Monitor):
    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._has_run = False

    def observe(self, seen: Observation) -> Notice | None:
        if not seen.duty.armed:
            return None
        if seen.health.halted_since_s is not None:
            return Notice.of("belt-stopped", seen.health.halted_since_s)
        has_run_out = seen.duty.stopping and seen.time_s - seen.last_item_s > self.line.clearing_s
        if self._encoder_has_stopped(seen.frame.conditions.speed_m_s) and not has_run_out:
            return Notice.of("belt-stopped", seen.time_s - _ENCODER_LAG_S)
        return None

    def _encoder_has_stopped(self, speed_m_s: float | None) -> bool:
        """An encoder that is not wired reads 0 from the start, and says nothing about the belt."""
        if speed_m_s is None:
            return False
        share = speed_m_s / self.line.transport.speed_m_s
        self._has_run |= share > _RUNNING_SHARE
        return self._has_run and share < _STOPPED_SHARE


class SilentEncoder(Monitor):
    """Items that come while the encoder stands. A line camera has nothing else to time its shots by."""

    every_s = ROUND_S

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._items = 0
        self._counted_s: float | None = None  # when the encoder last did

    def observe(self, seen: Observation) -> Notice | None:
        if self.line.sensor.shows_speed or seen.frame.conditions.speed_m_s != 0:
            self._items, self._counted_s = 0, seen.time_s
            return None
        self._items += seen.counts.items
        since_s = seen.started_s if self._counted_s is None else self._counted_s
        is_silent = self._items >= _SILENT_ITEMS and seen.time_s - since_s >= _SILENT_S
        return Notice.of("encoder-silent", since_s) if is_silent else None
