"""Latency percentiles in constant memory."""

import numpy as np

from sorter.items import Floats

# The bins' upper edges: 0.05 ms apart up to a second, and then 1% apart for hours.
_TOPS_MS = np.concatenate([0.05 * np.arange(1, 20_001), 1000 * 1.01 ** np.arange(1, 1000), [np.inf]])


class LatencyHistogram:
    def __init__(self) -> None:
        self.counts = np.zeros(len(_TOPS_MS), np.int64)
        self._max_ms = 0.0

    def add(self, latencies_s: Floats) -> None:
        self._max_ms = max(self._max_ms, 1000 * float(latencies_s.max()))
        np.add.at(self.counts, _TOPS_MS[:-1].searchsorted(1000 * latencies_s, "right"), 1)

    def percentiles_ms(self) -> dict[str, float | None]:
        """Rounded up, so that none flatters."""
        below = self.counts.cumsum()
        figures: dict[str, float | None] = {}
        for name, share in (("p50", 0.5), ("p95", 0.95), ("p99", 0.99), ("p99.9", 0.999), ("max", 1)):
            index = int(below.searchsorted(share * below[-1]))
            top_ms = min(float(_TOPS_MS[index]), self._max_ms)
            figures[name] = round(top_ms, 3) if below[-1] else None
        return figures
