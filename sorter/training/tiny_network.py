"""The first stage's network: four convolutions and about 40,000 weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize

from sorter.training.networks import Staged, convolution

PATCH_PX = 4
_NOISE_LEVELS = 4.0  # detail fainter than this is not brought out


class TinyNetwork(nn.Module):
    """It reads patches of a crop seen as a narrower picture with more channels, which needs no copy."""

    def __init__(self, class_count: int, sample_crops: Tensor) -> None:
        super().__init__()
        _, height_px, width_px, _ = sample_crops.shape
        self._folded_shape = -1, height_px, width_px // PATCH_PX, 3 * PATCH_PX
        self.patches = nn.Conv2d(3 * PATCH_PX, 32, (PATCH_PX, 1), (PATCH_PX, 1), bias=False)
        parametrize.register_parametrization(self.patches, "weight", _Whitened(self._folded(sample_crops)))
        self.norm = nn.BatchNorm2d(32)
        middle = nn.Sequential(convolution(32, 32, 2), convolution(32, 32))
        self.body = Staged(nn.ReLU(inplace=True), middle, convolution(32, 64, 2))
        self.head = nn.Linear(2 * 64, class_count)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast("cpu", enabled=False):  # bf16 would lose a faint stain beside the item's brightness
            maps = self.patches(self._folded(crops))
        summary, features = self.body(self.norm(maps))
        return self.head(summary), features

    def finish(self) -> None:
        """Make the whitening part of the weights."""
        parametrize.remove_parametrizations(self.patches, "weight")

    def _folded(self, crops: Tensor) -> Tensor:
        return crops.reshape(self._folded_shape).permute(0, 3, 1, 2).float()


class _Whitened(nn.Module):
    """A patch's pixels vary nearly as one. On raw ones, a filter takes many times as long to learn anything else."""

    whitening: Tensor

    def __init__(self, folded: Tensor) -> None:
        super().__init__()
        patches = functional.unfold(folded, (PATCH_PX, 1), stride=(PATCH_PX, 1))
        variances, directions = torch.linalg.eigh(patches.transpose(0, 1).flatten(1).double().cov())
        gains = (variances + _NOISE_LEVELS**2).rsqrt()
        self.register_buffer("whitening", (directions * gains @ directions.T).float())

    def forward(self, weights: Tensor) -> Tensor:
        return (weights.flatten(1) @ self.whitening).reshape(weights.shape)
