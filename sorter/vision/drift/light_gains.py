"""Which change of light best explains the changed colours of some surfaces."""

from collections.abc import Sequence

import numpy as np

from sorter.items import Floats

CLIPPED_LEVEL = 245

# What light does to blue, green and red, and how much of it is usual: brightness, warmth, and a tint of green.
_LIGHT, _USUAL_LIGHT = np.array([[1, 1, 1], [-1, 0, 1], [0, 1, 0]]).T, (0.1, 0.1, 0.02)
# A surface also changes by itself: dust covers a share of it, and the product's glow adds levels.
_DUST_BGR, _USUAL_DUST_AND_GLOW = np.array([170, 195, 215]), (0.05, 1)
_NOISE_LEVELS = 0.7
_REFITS = 6


def likeliest_gains(means: Sequence[tuple[Floats, Floats]]) -> Floats:
    """From each surface's colour before and now.

    On a blue belt, dust looks like light that is both brighter and warmer. So it takes the fewest and least causes
    that fit, by reweighted least squares.
    """
    before, now = (np.concatenate(colours) for colours in zip(*means, strict=True))
    effects = np.zeros((len(before), 3 + 2 * len(means)))
    for surface, (colour, _) in enumerate(means):
        own = effects[3 * surface : 3 * surface + 3]
        own[:, :3] = colour[:, None] * _LIGHT
        own[:, 3 + 2 * surface], own[:, 4 + 2 * surface] = _DUST_BGR - colour, 1
    effects *= _USUAL_LIGHT + _USUAL_DUST_AND_GLOW * len(means)
    noise = np.diag(np.where(np.maximum(before, now) > CLIPPED_LEVEL, 255, _NOISE_LEVELS) ** 2)
    change, causes = now - before, np.ones(effects.shape[1])
    for _ in range(_REFITS):
        weighted = effects * (causes * causes + 0.001) ** 0.75
        causes = np.linalg.solve(weighted @ effects.T + noise, change) @ weighted
    return np.asarray(1 + _LIGHT @ (causes[:3] * _USUAL_LIGHT))


def warmth_alone(means: Sequence[tuple[Floats, Floats]]) -> Floats:
    """On a black belt, dust is as bright as the belt. But it cannot lower blue while it raises red, or the reverse."""
    before, now = means[0]
    blue, _, red = now / before - 1
    warmth = np.median([-blue, 0, red])
    return np.asarray(1 + warmth * _LIGHT[:, 1])
