"""Where every simulated item really is, and when."""

from dataclasses import dataclass, replace

import numpy as np

from sorter.items import Floats, Rows
from sorter.simulation.change import BeltClock

_STEADY = BeltClock()

TRUE_ITEM = np.dtype(
    [
        ("sprite", np.int32),
        ("label", np.int16),  # index into Truth.labels
        ("touching", np.bool_),
        ("enters_s", np.float64),  # its centre crosses the picture's upstream edge, or the scan line
        ("x_mm", np.float64),  # this and the two speeds are as it enters
        ("speed_mm_s", np.float64),
        ("drift_mm_s", np.float64),
        ("bounce_after_s", np.float32),
        ("bounce_along_mm_s", np.float32),
        ("bounce_across_mm_s", np.float32),
        ("angle", np.float32),  # radians
        ("spin_per_s", np.float32),  # radians
        ("rolls_per_s", np.float32),
    ]
)


@dataclass(frozen=True)
class Truth:
    items: Rows  # TRUE_ITEM, in order of entry
    labels: tuple[str, ...]
    acceleration_mm_s2: float
    clock: BeltClock = _STEADY  # the items' times and speeds are by it; `where` and `passing` use true time

    def __len__(self) -> int:
        return len(self.items)

    def where(self, time_s: float | Floats) -> tuple[Floats, Floats]:
        """Each centre's place in mm: across, and downstream of the picture's upstream edge."""
        items = self.items
        age_s = self.clock.belt_s(time_s) - items["enters_s"]
        bounced_s = np.maximum(age_s - items["bounce_after_s"], 0)
        across = items["x_mm"] + items["drift_mm_s"] * age_s + items["bounce_across_mm_s"] * bounced_s
        along = items["speed_mm_s"] * age_s + items["bounce_along_mm_s"] * bounced_s
        return across, along + self.acceleration_mm_s2 * np.maximum(age_s, 0) ** 2 / 2

    def passing(self, distance_mm: float) -> tuple[Floats, Floats]:
        """Where across, in mm, and when each centre passes a distance downstream."""
        items = self.items
        kick, bounce_after_s = items["bounce_along_mm_s"], items["bounce_after_s"]
        age_s = self._time_to_cover(distance_mm, items["speed_mm_s"])
        bounced_age_s = self._time_to_cover(distance_mm + kick * bounce_after_s, items["speed_mm_s"] + kick)
        time_s = self.clock.time_s(items["enters_s"] + np.where(age_s > bounce_after_s, bounced_age_s, age_s))
        return self.where(time_s)[0], time_s

    def seen_from(self, across_mm: float, along_mm: float) -> "Truth":
        """By a camera whose picture begins there."""
        items, at_belt_time = self.items.copy(), replace(self, clock=_STEADY)
        x_mm, items["enters_s"] = at_belt_time.passing(along_mm)
        age_s = items["enters_s"] - self.items["enters_s"]
        bounced = age_s > items["bounce_after_s"]
        items["x_mm"] = x_mm - across_mm
        items["speed_mm_s"] += self.acceleration_mm_s2 * age_s + bounced * items["bounce_along_mm_s"]
        items["drift_mm_s"] += bounced * items["bounce_across_mm_s"]
        items["bounce_after_s"] = np.maximum(items["bounce_after_s"] - age_s, 0)
        items["bounce_along_mm_s"][bounced] = items["bounce_across_mm_s"][bounced] = 0
        items["angle"] += items["spin_per_s"] * age_s
        return replace(self, items=items)

    def _time_to_cover(self, distance_mm: float | Floats, speed_mm_s: Floats) -> Floats:
        final_mm_s = np.sqrt(np.maximum(speed_mm_s**2 + 2 * self.acceleration_mm_s2 * distance_mm, 0))
        return np.asarray(2 * distance_mm / (speed_mm_s + final_mm_s))
