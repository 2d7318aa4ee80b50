"""How the product as a whole moves, learned from the items going by. It is the first guess for each new item."""

import math

import numpy as np

from sorter.config.line import Transport
from sorter.items import Flags, Floats, State

_MEMORY, _RESTLESS_MEMORY, _ACCELERATION_MEMORY = 400, 100, 1000  # sightings
_LEAST_FOR_ACCELERATION, _CLEAR_SD = 8, 4
_MEMORY_S, _LEAST_REMEMBERED = 0.7, 30
_CALM, _STRAIGHT = 0.02, 0.005  # the share of sightings with a bounce; sideways scatter as a share of the speed
_MOVING_SHARE = 0.3  # of the flow's speed
_SD_PER_MEAN_SIZE = 1.25  # of normal errors


class Flow:
    def __init__(self, transport: Transport, noise_mm: float) -> None:
        self.nominal_mm_s = 1000 * transport.speed_m_s
        self.velocity_mm_s = np.array([0, self.nominal_mm_s])  # at the upstream edge
        self.acceleration_mm_s2 = self._stated_acceleration = 1000 * transport.acceleration_m_s2
        self.stated_scatter = np.array([0.5, 1]) * transport.speed_scatter
        self.scatter_mm_s = np.full(2, 0.1 * self.nominal_mm_s)  # wide, until items have shown otherwise
        self.noise_mm = np.full(2, noise_mm)  # of one position
        self._least_noise_mm = noise_mm / 4
        self._restless = 1.0  # the share of sightings that show a bounce; high, until items have shown otherwise
        self._velocities, self._surprises = 0.0, 20
        self._excess_sums = np.zeros(4)

    @property
    def is_steady(self) -> bool:
        """Whether items ride on the belt, neither bouncing nor rolling sideways."""
        return bool(self._restless <= _CALM and self.scatter_mm_s[0] <= _STRAIGHT * self.velocity_mm_s[1])

    def state(self) -> State:
        return {
            "nominal_mm_s": self.nominal_mm_s,
            "velocity_mm_s": self.velocity_mm_s,
            "acceleration_mm_s2": self.acceleration_mm_s2,
            "scatter_mm_s": self.scatter_mm_s,
            "noise_mm": self.noise_mm,
            "restless": self._restless,
            "velocities": self._velocities,
            "surprises": self._surprises,
            "excess_sums": self._excess_sums,
        }

    def restore(self, state: State) -> None:
        self.nominal_mm_s, self.velocity_mm_s = state["nominal_mm_s"], state["velocity_mm_s"]
        self.acceleration_mm_s2 = state["acceleration_mm_s2"]
        self.scatter_mm_s, self.noise_mm = state["scatter_mm_s"], state["noise_mm"]
        self._restless, self._excess_sums = state["restless"], state["excess_sums"]
        self._velocities, self._surprises = state["velocities"], state["surprises"]

    def follow_encoder(self, speed_m_s: float) -> float:
        """Take the belt's measured speed, and say by how much it changed."""
        change_mm_s = 1000 * speed_m_s - self.nominal_mm_s
        self.nominal_mm_s += change_mm_s
        self.velocity_mm_s[1] += change_mm_s
        return change_mm_s

    def age(self, step_s: float) -> None:
        """Forget by the clock too, or a sparse feed would remember a belt's run-up for minutes."""
        kept = math.exp(-step_s / _MEMORY_S)
        if self._excess_sums[0] > _LEAST_REMEMBERED:
            self._excess_sums *= max(kept, _LEAST_REMEMBERED / self._excess_sums[0])
        if self._velocities > _LEAST_REMEMBERED:
            self._velocities = max(kept * self._velocities, _LEAST_REMEMBERED)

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
        self.scatter_mm_s += weights @ (_SD_PER_MEAN_SIZE * np.abs(deviation) - self.scatter_mm_s)
        np.maximum(self.scatter_mm_s, 0.002 * self.nominal_mm_s, out=self.scatter_mm_s)

    def learn_surprises(self, surprise_mm: Floats, bounced: Flags) -> None:
        """From the prediction errors of known tracks, each scaled to the size that a position's own error has."""
        count = len(surprise_mm)
        self._surprises = min(self._surprises + count, max(_MEMORY, count))
        self._restless += min(count / _RESTLESS_MEMORY, 1) * (np.count_nonzero(bounced) / count - self._restless)
        sizes = _SD_PER_MEAN_SIZE * np.minimum(np.abs(surprise_mm), 4 * self.noise_mm)
        self.noise_mm += (sizes - self.noise_mm).sum(axis=0) / self._surprises
        np.maximum(self.noise_mm, self._least_noise_mm, out=self.noise_mm)

    def learn_acceleration(self, first: Floats, second: Floats, third: Floats) -> None:
        """From three (time, along) points of each track. The line's own figure stands until they clearly deny it."""
        early, late = second - first, third - second
        least_mm_s = _MOVING_SHARE * self.velocity_mm_s[1]
        moving = (early[:, 1] > least_mm_s * early[:, 0]) & (late[:, 1] > least_mm_s * late[:, 0])
        if not moving.any():
            return
        early, late = early[moving], late[moving]  # dirt on the window says nothing about the flow
        span_s = early[:, 0] + late[:, 0]
        measured = 2 * (late[:, 1] / late[:, 0] - early[:, 1] / early[:, 0]) / span_s
        excess, weight = measured - self._stated_acceleration, (early[:, 0] * late[:, 0]) ** 2
        self._excess_sums *= max(1 - len(span_s) / _ACCELERATION_MEMORY, 0)
        self._excess_sums += (len(span_s), weight.sum(), weight @ excess, weight @ excess**2)
        count, weights, total, squares = self._excess_sums.tolist()
        mean = total / weights
        clear = count >= _LEAST_FOR_ACCELERATION and mean**2 * count > _CLEAR_SD**2 * (squares / weights - mean**2)
        self.acceleration_mm_s2 = self._stated_acceleration + (mean if clear else 0)
