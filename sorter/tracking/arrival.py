"""When and where items reach a bank."""

from typing import NamedTuple

import numpy as np

from sorter.items import Floats
from sorter.tracking.settled import Motion

_SLOWEST_SHARE = 0.2  # of its present speed: an item that seems to be stopping is still expected


class Arrival(NamedTuple):
    time_s: Floats
    across_mm: Floats
    speed_mm_s: Floats
    sd_mm: Floats  # across and along


def predict_arrival(motion: Motion, distance_mm: Floats | float) -> Arrival:
    remaining_mm = distance_mm - motion.position_mm[:, 1]
    speed = motion.velocity_mm_s[:, 1]
    squared = speed * speed
    final_speed = np.sqrt(
        np.maximum(squared + 2 * motion.acceleration_mm_s2 * remaining_mm, _SLOWEST_SHARE**2 * squared)
    )
    flight_s = 2 * remaining_mm / (speed + final_speed)
    return Arrival(
        motion.time_s + flight_s,
        motion.position_mm[:, 0] + motion.velocity_mm_s[:, 0] * flight_s,
        final_speed,
        motion.velocity_sd_mm_s * np.abs(flight_s)[:, None],
    )
