"""Sets whose photos or runs come from different set-ups, so that focus and texture tell the source, and not the class.

`disparity` runs from 0, for one set-up, to 1. Every measure here costs fine detail, so it is taken only that far.
"""

import numpy as np
import torch
from torch import Tensor

from sorter.items import Floats, Ints
from sorter.teaching.recipe import Augmentation

_ONE_LIGHT, _ANY_LIGHT = 0.1, 0.25  # spreads of the sources' log gains; a machine's runs differ by about 0.05
_WIDEST = {"blur_px": 2, "noise": 8, "rough": 0.4, "contrast": 0.4}
_SMALL_SOURCE = 20  # crops; one with far fewer must not count as much as a full tray
_RESTYLED_SHARE = 0.5  # of batches
_STYLE_SHARES = torch.distributions.Beta(0.1, 0.1)  # mostly all of one crop's or all of the other's


def disparity_of(light_spread: float) -> float:
    return float(np.interp(light_spread, (_ONE_LIGHT, _ANY_LIGHT), (0, 1)))


def widened(limits: Augmentation, disparity: float) -> Augmentation:
    own = limits.model_dump()
    return limits.model_copy(
        update={key: own[key] + disparity * max(most - own[key], 0) for key, most in _WIDEST.items()}
    )


def source_weights(labels: Ints, sources: Ints, disparity: float) -> Floats:
    """Each crop's, so that a class's sources count more alike. The class as a whole counts as before."""
    _, source, sizes = np.unique(np.c_[labels, sources], axis=0, return_inverse=True, return_counts=True)
    weights, label = (sizes[source] + _SMALL_SOURCE) ** -float(disparity), np.unique(labels, return_inverse=True)[1]
    return np.asarray(weights * (np.bincount(label) / np.bincount(label, weights))[label])


def restyled(maps: Tensor, disparity: float) -> Tensor:
    """In some batches, each crop's feature maps take on another's mean and spread (MixStyle, Zhou et al. 2021)."""
    if not disparity or torch.rand(1) > disparity * _RESTYLED_SHARE:
        return maps
    variance, mean = torch.var_mean(maps.detach().float(), (2, 3), correction=0, keepdim=True)
    spread, others = (variance + 1e-4).sqrt(), torch.randperm(len(maps))
    shares = _STYLE_SHARES.sample((len(maps), 1, 1, 1)).to(maps.device)
    return (maps - mean) / spread * spread.lerp(spread[others], shares) + mean.lerp(mean[others], shares)
