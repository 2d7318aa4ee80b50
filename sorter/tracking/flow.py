"""How the product as a whole moves, learned from the items going by. It is the first guess for each new item."""

import numpy as np

from sorter.config.line import Transport
from sorter.items import Floats

_MEMORY = 400  # sightings
_MAX_ACCELERATION_MM_S2 = 10_000


class Flow:
    def __init__(self, transport: Transport, noise_mm: float) -> None:
        self.nominal_mm_s = 1000 * transport.speed_m_s
        self.velocity_mm_s = np.array([0, self.nominal_mm_s])  # at the upstream edge
        self.acceleration_mm_s2 = 1000 * transport.acceleration_m_s2
        self.stated_scatter = np.array([0.5, 1]) * transport.speed_scatter
        self.scatter_mm_s = np.full(2, 0.1 * self.nominal_mm_s)  # wide, until items have shown otherwise
        self.noise_mm = np.full(2, noise_mm)  # of one position
        self._least_noise_mm = noise_mm / 4
        self._velocities, self._surprises = 0, 20

    def follow_encoder(self, speed_m_s: float) -> float:
        """Take the belt's measured speed, and say by how much it changed."""
        change_mm_s = 1000 * speed_m_s - self.nominal_mm_s
        self.nominal_mm_s += change_mm_s
        self.velocity_mm_s[1] += change_mm_s
        return change_mm_s

    def velocity_at(self, along_mm: Floats) -> Floats:
        velocity = np.empty((len(along_mm), 2))
        velocity[:, 0] = self.velocity_mm_s[0]
        velocity[:, 1] = np.sqrt(np.maximum(self.velocity_mm_s[1] ** 2 + 2 * self.acceleration_mm_s2 * along_mm, 0))
        return velocity

    def learn_velocities(self, velocity_mm_s: Floats, along_mm: Floats) -> None:
        moving = velocity_mm_s[:, 1] > 0.1 * self.nominal_mm_s
        count = int(np.count_nonzero(moving))
        if not count:
            return
        self._velocities = min(self._velocities + count, max(_MEMORY, count))
        weights = moving / (self._velocities + 1)
        limit = 4 * self.scatter_mm_s
        deviation = np.minimum(np.maximum(velocity_mm_s - self.velocity_at(along_mm), -limit), limit)
        self.velocity_mm_s += weights @ deviation
        self.scatter_mm_s += weights @ (1.25 * np.abs(deviation) - self.scatter_mm_s)
        np.maximum(self.scatter_mm_s, 0.002 * self.nominal_mm_s, out=self.scatter_mm_s)

    def learn_surprises(self, surprise_mm: Floats, spread: Floats, lag_s2: Floats) -> None:
        """From the prediction errors of well-known tracks.

        `spread` is an error's expected size in units of the noise; `lag_s2` is its mean for a unit of acceleration.
        """
        self._surprises = min(self._surprises + len(spread), max(_MEMORY, len(spread)))
        limit = 4 * self.noise_mm * spread
        surprise_mm = np.minimum(np.maximum(surprise_mm, -limit), limit)
        self.noise_mm += (1.25 * np.abs(surprise_mm) / spread - self.noise_mm).sum(axis=0) / self._surprises
        np.maximum(self.noise_mm, self._least_noise_mm, out=self.noise_mm)
        acceleration = self.acceleration_mm_s2 + float((surprise_mm[:, 1] / lag_s2).sum()) / self._surprises
        self.acceleration_mm_s2 = min(max(acceleration, -_MAX_ACCELERATION_MM_S2), _MAX_ACCELERATION_MM_S2)
