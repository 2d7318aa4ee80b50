"""Twenty-eight measurements of colour, shape and texture. They are torch operations so that they go into the graph."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_COLOURS = ("blue", "green", "red", "saturation", "redness", "yellowness")
_PAIR_STEPS_PX = (1, 3)
_GREY_LEVELS = 16
_TINY = 1e-4

FEATURE_NAMES = (
    *(f"{statistic} of {colour}" for statistic in ("mean", "spread") for colour in _COLOURS),
    *("area", "perimeter", "length", "width", "elongation", "roundness", "rectangularity", "lopsidedness"),
    *(f"{name} at {step} px" for step in _PAIR_STEPS_PX for name in ("contrast", "homogeneity", "correlation")),
    *("entropy", "uniformity"),
)


def measure_features(crops: Tensor) -> Tensor:
    """From items x rows x columns x BGR, masked on black, to items x 28. Sizes are in the crop's pixels."""
    pictures = crops.permute(0, 3, 1, 2).float() / 255
    mask = (pictures.amax(1, keepdim=True) > 0).float()
    # The outermost pixels are partly background, whose colour says nothing about the item.
    inner = 1 - functional.max_pool2d(1 - mask, 3, 1, 1)
    grey = pictures.mean(1, keepdim=True)
    pairs = [_pair_statistics(grey, inner, step) for step in _PAIR_STEPS_PX]
    return torch.cat([_colour(pictures, inner), _shape(mask), *pairs, _histogram_statistics(grey, inner)], 1)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum((2, 3)) / weights.sum((2, 3)).clamp(min=1)


def _centred(values: Tensor, weights: Tensor) -> Tensor:
    return values - _mean(values, weights)[:, :, None, None]


def _colour(pictures: Tensor, mask: Tensor) -> Tensor:
    blue, green, red = pictures[:, 0:1], pictures[:, 1:2], pictures[:, 2:3]
    value = pictures.amax(1, keepdim=True)
    # Hue is an angle, which has no mean; its two components have.
    tints = torch.cat([value - pictures.amin(1, keepdim=True), red - green, (red + green) / 2 - blue], 1)
    colours = torch.cat([pictures, tints / (value + _TINY)], 1)
    return torch.cat([_mean(colours, mask), _mean(_centred(colours, mask) ** 2, mask).sqrt()], 1)


def _shape(mask: Tensor) -> Tensor:
    """A crop lies along its item's length, so its rows and columns are the item's own axes."""
    area = mask.sum((2, 3)) + 1
    smooth = functional.avg_pool2d(functional.pad(mask, (2, 2, 2, 2)), 2, 1)
    across, down = smooth[:, :, 1:, 1:] - smooth[:, :, 1:, :-1], smooth[:, :, 1:, 1:] - smooth[:, :, :-1, 1:]
    perimeter = (across**2 + down**2).sqrt().sum((2, 3)) + 1
    length, width = mask.amax(2).sum(2) + 1, mask.amax(3).sum(2) + 1
    x, y = (_centred(torch.ones_like(mask).cumsum(axis), mask) for axis in (3, 2))
    radius2 = x * x + y * y
    elongation = ((_mean(x * x, mask) + _TINY) / (_mean(y * y, mask) + _TINY)).log() / 2
    lopsidedness = (_mean(x * radius2, mask) ** 2 + _mean(y * radius2, mask) ** 2).sqrt()
    ratios = (
        4 * math.pi * area / perimeter**2,
        area / (length * width),
        lopsidedness / (_mean(radius2, mask) + 1) ** 1.5,
    )
    return torch.cat([area.log(), perimeter.log(), length.log(), width.log(), elongation, *ratios], 1)


def _pair_statistics(grey: Tensor, mask: Tensor, step: int) -> Tensor:
    """Haralick's contrast, homogeneity and correlation, from the pairs themselves in place of their matrix."""

    def ends(plane: Tensor) -> tuple[Tensor, Tensor]:
        here, right, below = plane[:, :, :-step, :-step], plane[:, :, :-step, step:], plane[:, :, step:, :-step]
        return torch.cat([here, here], 2), torch.cat([right, below], 2)

    (first, second), (first_inside, second_inside) = ends(grey * _GREY_LEVELS), ends(mask)
    both, squares = first_inside * second_inside, (first - second) ** 2
    contrast = _mean(squares, both)
    variances = _mean(_centred(first, both) ** 2 + _centred(second, both) ** 2, both)
    correlation = 1 - contrast / (variances + 0.01)
    return torch.cat([(contrast + 0.01).log(), _mean(1 / (1 + squares), both), correlation], 1)


def _histogram_statistics(grey: Tensor, mask: Tensor) -> Tensor:
    levels = torch.arange(_GREY_LEVELS, dtype=torch.float32).view(-1, 1, 1)
    # Each pixel is shared between its two nearest levels, so that rounding cannot move a count.
    shares = _mean((1 - (grey * (_GREY_LEVELS - 1) - levels).abs()).clamp(min=0), mask)
    return torch.stack([-(shares * (shares + _TINY).log()).sum(1), (shares**2).sum(1)], 1)
