"""The counts that the operator's screen shows: of one lot and one product, sorted or run dry."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sorter.config.line import Line
from sorter.grading.grader import Grader
from sorter.items import Decisions, Ints
from sorter.monitors.counts import shots_by_channel
from sorter.runtime.status import PresentStatus
from sorter.runtime.tally import Tally


class _Subject(NamedTuple):
    lot: str | None
    dry: bool
    product: str
    model: str | None


class PresentCounts:
    """They begin again whenever their subject changes. One thread adds, and any may read `status`."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self._subject = _Subject(None, False, "", None)
        self._own_settings: set[str] = set()
        self._earlier_settings: set[str] = set()  # of the product before, whose last items are still in flight
        self._begin(self._subject, 0)
        self.status = self._describe(0)

    def add(self, final: Sequence[Decisions], lot: str | None, dry: bool, grader: Grader, dropped: int) -> None:
        """`dropped` counts frames since the daemon began."""
        subject = _Subject(lot, dry, grader.product.name, grader.digest)
        if subject != self._subject:
            self._begin(subject, dropped)
        self._own_settings.add(grader.settings_id)
        self._earlier_settings.discard(grader.settings_id)
        final = [each for each in final if each.settings_id not in self._earlier_settings]
        for decisions in final:
            self._tally.add(decisions)
        self._shots += shots_by_channel(final, len(self._shots))
        self.status = self._describe(dropped)

    def _begin(self, subject: _Subject, dropped: int) -> None:
        if (subject.product, subject.model) != (self._subject.product, self._subject.model):
            self._earlier_settings, self._own_settings = self._own_settings, set()
        self._subject, self._since_at, self._dropped_before = subject, time.time(), dropped
        self._tally = Tally()
        self._shots = np.zeros(self._line.channels, np.int64)

    def _describe(self, dropped: int) -> PresentStatus:
        return PresentStatus(
            since=self._since_at,
            dry=self._subject.dry,
            **self._tally.summary(),
            dropped_frames=dropped - self._dropped_before,
            shots_by_nozzle=by_nozzle(self._line, self._shots),
        )


def by_nozzle(line: Line, by_channel: Ints) -> dict[str, list[int]]:
    banks = zip(line.ejectors, line.first_channels, strict=True)
    return {bank.name: by_channel[first : first + bank.nozzles].tolist() for bank, first in banks}
