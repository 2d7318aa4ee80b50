"""Pictures that have become more blurred than the product's grading stands. Blur hides spots, so defects pass."""

from sorter.monitors.monitor import Monitor, Observation
from sorter.monitors.notices import Notice


class Blur(Monitor):
    def observe(self, seen: Observation) -> Notice | None:
        blurred = seen.health.blurred
        return blurred and Notice.of("blurred", blurred.since_s, times=round(blurred.size, 1))
