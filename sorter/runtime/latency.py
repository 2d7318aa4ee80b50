"""Latency percentiles in constant memory."""

import numpy as np

from sorter.items import Floats

_BIN_MS = 0.05
_BINS = 20_000


class LatencyHistogram:
    def __init__(self) -> None:
        self.counts = np.zeros(_BINS, np.int64)
        self._max_ms = 0.0

    def add(self, latencies_s: Floats) -> None:
        self._max_ms = max(self._max_ms, 1000 * float(latencies_s.max()))
        bins = (latencies_s * (1000 / _BIN_MS)).astype(np.intp)
        np.add.at(self.counts, np.minimum(np.maximum(bins, 0), _BINS - 1), 1)

    def percentiles_ms(self) -> dict[str, float | None]:
        """Rounded up, so that none flatters."""
        below = self.counts.cumsum()
        figures: dict[str, float | None] = {}
        for name, share in (("p50", 0.5), ("p95", 0.95), ("p99", 0.99), ("p99.9", 0.999), ("max", 1)):
            index = int(below.searchsorted(share * below[-1]))
            top_ms = self._max_ms if index == _BINS - 1 else min((index + 1) * _BIN_MS, self._max_ms)
            figures[name] = round(top_ms, 3) if below[-1] else None
        return figures
