"""Pictures that have become more blurred than the product's grading stands. Blur hides spots, so defects pass."""

from sorter.monitors.monitor import ROUND_S, Monitor, Observation
from sorter.monitors.notices import Notice


class Blur(Monitor):
    every_s = ROUND_S

    def observe(self, seen: Observation) -> Notice | None:
        blurred = seen.health.blurred
        return blurred and Notice.of("blurred", blurred.since_s, times=round(blurred.size, 1))
