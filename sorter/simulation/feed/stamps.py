"""A USB 2 camera's coarse stamps."""

import numpy as np

_BUS_DRIFT = 40e-6  # between the crystals of the camera and of the USB controller
_INTERRUPT_JITTER_S = 2e-5


class Stamps:
    """Moves each time to the nearest point of a grid, so on average by nothing. With no grid, it leaves them exact."""

    def __init__(self, grid_ms: float, rng: np.random.Generator) -> None:
        self._rng = rng
        self._grid_s = grid_ms / 1000 * (1 + rng.uniform(-_BUS_DRIFT, _BUS_DRIFT))
        self._origin_s = rng.uniform(0, self._grid_s)
        self._step, self._stamp_s = -(2**62), 0.0

    def stamp_s(self, time_s: float) -> float:
        """The times must come in order."""
        if not self._grid_s:
            return time_s
        step = round((time_s - self._origin_s) / self._grid_s)
        if step != self._step:  # frames in one transfer share its stamp
            jitter_s = self._rng.uniform(-1, 1) * min(_INTERRUPT_JITTER_S, self._grid_s / 4)
            self._step, self._stamp_s = step, self._origin_s + step * self._grid_s + jitter_s
        return self._stamp_s
