"""A nozzle that fires far more often than its neighbours."""

import math

import numpy as np

from sorter.monitors.counts import shots_by_channel
from sorter.monitors.monitor import ROUND_S, Monitor, Observation
from sorter.monitors.notices import Notice
from sorter.view import View

_MEMORY_S = 60
_ENOUGH_SHOTS = 50
_NEIGHBOURS = np.array([-5, -4, -3, 3, 4, 5])  # nearer ones fire at the same item


class BusyNozzle(Monitor):
    every_s = ROUND_S

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._shots = np.zeros(self.line.channels)  # fading

    def observe(self, seen: Observation) -> Notice | None:
        self._shots *= max(1 - seen.counts.seconds / _MEMORY_S, 0)
        self._shots += shots_by_channel(seen.final, len(self._shots))
        for bank, first in zip(self.line.ejectors, self.line.first_channels, strict=True):
            own = self._shots[first : first + bank.nozzles]
            nozzle = int(own.argmax())
            beside = nozzle + _NEIGHBOURS
            beside = beside[(beside >= 0) & (beside < bank.nozzles)]
            if own[nozzle] < _ENOUGH_SHOTS or not len(beside):
                continue
            # The busier side, since the feed has an edge; and with room for chance.
            usual = float(own[beside].max())
            if own[nozzle] > self.limits.busy_nozzle * (usual + math.sqrt(usual)):
                return Notice.of("busy-nozzle", bank=bank.name, nozzle=nozzle, times=round(own[nozzle] / max(usual, 1)))
        return None
