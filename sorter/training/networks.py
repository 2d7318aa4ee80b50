"""The networks. Each takes crops as they are cut, so that its preprocessing is exported with it."""

from collections.abc import Callable
from itertools import chain, pairwise, repeat
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sorter import shipped
from sorter.errors import SorterError
from sorter.teaching.recipe import Recipe
from sorter.training import paper_networks
from sorter.training.setups import restyled
from sorter.vision.crop import CropSpec

MOBILE_SOURCE = "mobilenetv4_conv_small.e2400_r224_in1k"
MOBILE_WEIGHTS = shipped.MODELS / "mobile-start.safetensors"
_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


class Network(nn.Module):
    def __init__(self, body: nn.Module, recipe: Recipe, class_count: int, crop: CropSpec) -> None:
        super().__init__()
        self.body, self._magnify = body, recipe.magnify
        with torch.no_grad():
            self.eval()
            summary, features = self._summarise(torch.zeros(1, crop.height_px, crop.width_px, 3))
        layers: list[nn.Module] = []
        widths = summary.shape[1], *recipe.hidden, class_count
        for (inputs, outputs), dropout in zip(pairwise(widths), chain(recipe.dropout, repeat(0)), strict=False):
            layers += [nn.Dropout(dropout), nn.Linear(inputs, outputs), paper_networks.activation(recipe)]
        self.head = nn.Sequential(*layers[:-1])
        # Training with this makes the features tell strangers apart. The model file gets a detector fitted afresh.
        self.stranger = nn.Linear(features.shape[1], 1) if recipe.strangers else None

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """From items x rows x columns x BGR: logits, and features for novelty."""
        summary, features = self._summarise(crops)
        return self.head(summary), features

    def _summarise(self, crops: Tensor) -> Any:
        pictures = crops.permute(0, 3, 1, 2).float()
        if self._magnify != 1:
            pictures = functional.interpolate(pictures, scale_factor=self._magnify, mode="bilinear")
        return self.body(pictures)


class Staged(nn.Module):
    """A body for the line. It reads raw pixels, so in int8 a crop goes straight into the first convolution."""

    def __init__(self, *stages: nn.Module) -> None:
        super().__init__()
        self.stages = nn.ModuleList(stages)
        self.disparity = 0.0  # of the set that it is trained on

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        means = []
        for stage in self.stages:
            maps = stage(maps)
            if self.training and stage is not self.stages[-1]:
                maps = restyled(maps, self.disparity)
            means.append(functional.adaptive_avg_pool2d(maps, 1).flatten(1))
        # The peak finds a small spot that the mean dilutes. Early stages keep the colour and texture that later ones
        # learn to ignore, and that give foreign matter away.
        peaks = functional.max_pool2d(maps, [int(side) for side in maps.shape[2:]])  # unlike `amax`, it stays in int8
        return torch.cat([means[-1], peaks.flatten(1)], 1), torch.cat(means, 1)


class Standardised(nn.Module):
    """A body that wants RGB, centred and scaled as in its pretraining."""

    mean: Tensor
    spread: Tensor

    def __init__(self, layers: nn.Module) -> None:
        super().__init__()
        self.layers = layers
        source = getattr(layers, "pretrained_cfg", _IMAGENET)
        self.register_buffer("mean", 255 * torch.tensor(source["mean"]).view(3, 1, 1))
        self.register_buffer("spread", 255 * torch.tensor(source["std"]).view(3, 1, 1))

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.layers((pictures[:, [2, 1, 0]] - self.mean) / self.spread)
        return maps.flatten(1), maps.mean((2, 3)) if maps.dim() == 4 else maps


def build_network(recipe: Recipe, class_count: int, crop: CropSpec) -> Network:
    """With its starting weights, and with the recipe's frozen parts frozen."""
    if recipe.drop_path and recipe.network in _OWN_BODIES:
        raise _nothing_to_skip(recipe)
    body = _OWN_BODIES.get(recipe.network, _timm_body)(recipe)
    try:
        network = Network(body, recipe, class_count, crop)
    except (RuntimeError, AssertionError) as error:
        raise SorterError(
            f"{recipe.network} cannot take crops of {crop.width_px}x{crop.height_px} ({error}). "
            "Set `size_px` in the recipe."
        ) from None
    if recipe.start_sigma:
        paper_networks.start_from_normal(network, recipe.start_sigma)
    parts = body.layers if isinstance(body, Standardised) else body
    if recipe.weights:
        _load_weights(parts, Path(recipe.weights))
    for name in recipe.frozen:
        (parts if name == "all" else _part(parts, name)).requires_grad_(False)
    return network


def _nothing_to_skip(recipe: Recipe) -> SorterError:
    return SorterError(f"{recipe.network} has no blocks that can be skipped. Remove `drop_path` from the recipe.")


def _part(body: nn.Module, name: str) -> nn.Module:
    try:
        return body.get_submodule(name)
    except AttributeError:
        known = ", ".join(child for child, _ in body.named_children())
        raise SorterError(f"The recipe's network has no part `{name}`. It has: {known}.") from None


def convolution(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    weights = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(weights, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _plain(_: Recipe) -> nn.Module:
    """A stack in PA's style: seven convolutions and about 293,000 weights."""
    widths = pairwise((3, 16, 32, 32, 64, 64, 128, 128))
    layers = (convolution(inputs, outputs, 1 if inputs == outputs else 2) for inputs, outputs in widths)
    return Staged(nn.Sequential(*chain.from_iterable(layers)))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = convolution(width, width)

    def forward(self, maps: Tensor) -> Any:
        return maps + self.layers(maps)


def _residual(_: Recipe) -> nn.Module:
    """As quick as `mobile` in int8, and closer to a teacher after long distillation. It starts from random weights."""
    return Staged(
        nn.Sequential(convolution(3, 24, 2), convolution(24, 32, 2), _Residual(32)),
        nn.Sequential(convolution(32, 64, 2), _Residual(64), _Residual(64)),
        nn.Sequential(convolution(64, 96, 2), _Residual(96), _Residual(96), convolution(96, 192, size=1)),
    )


def mobile_stages(source: Any) -> Staged:
    """MobileNetV4-small up to a sixteenth of the crop's size: a twelfth of its weights, and all that a seed needs."""
    widened = convolution(96, 192, size=1)
    first, second, third = source.blocks[:3]
    return Staged(nn.Sequential(source.conv_stem, source.bn1, first), second, nn.Sequential(third, widened))


def _mobile(recipe: Recipe) -> nn.Module:
    import timm

    body = mobile_stages(timm.create_model(MOBILE_SOURCE))
    if recipe.pretrained and not recipe.weights:
        _load_weights(body, MOBILE_WEIGHTS)
    return body


def _timm_body(recipe: Recipe) -> nn.Module:
    import timm

    if not timm.is_model(recipe.network):
        own = ", ".join([*_OWN_BODIES, "knn", "svm"])
        raise SorterError(f"There is no network `{recipe.network}`. Name a timm model, or one of: {own}.")
    pretrained = recipe.pretrained and not recipe.weights
    try:
        layers = timm.create_model(recipe.network, pretrained, num_classes=0, drop_path_rate=recipe.drop_path or None)
    except Exception as error:  # the hub's client has errors of many kinds
        if "drop_path_rate" in str(error):
            raise _nothing_to_skip(recipe) from None
        raise SorterError(
            f"Cannot get the weights of {recipe.network} ({str(error).splitlines()[0]}). "
            "Connect to the internet, give a file with --weights, or use the default recipe, which needs neither."
        ) from None
    for name in recipe.removed:
        _part(layers, name)
        layers.set_submodule(name, nn.Identity())
    return Standardised(layers)


def _load_weights(body: nn.Module, path: Path) -> None:
    """The file must hold every convolution of the body. What else it holds, such as an old head, is left out."""
    from timm.models import load_state_dict

    try:
        stored = load_state_dict(str(path), weights_only=True)
    except Exception as error:  # as above, for pickle and safetensors
        raise SorterError(f"{path} is not a file of weights ({error}). Give a .safetensors or .pth file.") from None
    wanted = body.state_dict()
    fitting = {name: value for name, value in stored.items() if name in wanted and value.shape == wanted[name].shape}
    if missing := [name for name, value in wanted.items() if value.dim() == 4 and name not in fitting]:
        shape = tuple(wanted[missing[0]].shape)
        raise SorterError(f"{path} has no `{missing[0]}` of shape {shape}. Give weights of the recipe's network.")
    body.load_state_dict(fitting, strict=False)


_OWN_BODIES: dict[str, Callable[[Recipe], nn.Module]] = {
    "mobile": _mobile,
    "plain": _plain,
    "residual": _residual,
    "alexnet": lambda recipe: Standardised(paper_networks.alexnet(recipe)),
    "googlenet": lambda recipe: Standardised(paper_networks.googlenet()),
    "kernel-full": lambda recipe: Standardised(paper_networks.kernel_net((32, 5), (64, 5), (128, 3), (128, 3))),
    "kernel-simple": lambda recipe: Standardised(paper_networks.kernel_net((32, 5), (64, 5))),
    "corn-resnet50": lambda recipe: Standardised(paper_networks.CornResNet()),
}
