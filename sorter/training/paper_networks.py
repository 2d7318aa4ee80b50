"""The convolutional parts of the published networks that no library has. Their dense layers are in the recipes."""

from collections import OrderedDict

from torch import Tensor, nn

from sorter.teaching.recipe import Recipe

_CORN_DROPOUT = 0.25


def activation(recipe: Recipe) -> nn.Module:
    return nn.LeakyReLU(recipe.leak) if recipe.leak else nn.ReLU()


def alexnet(recipe: Recipe) -> nn.Module:
    """The original AlexNet, with its two groups, which PA and its variants share."""
    convolutions = [
        nn.Conv2d(3, 96, 11, stride=4),
        nn.Conv2d(96, 256, 5, padding=2, groups=2),
        nn.Conv2d(256, 384, 3, padding=1),
        nn.Conv2d(384, 384, 3, padding=1, groups=2),
        nn.Conv2d(384, 256, 3, padding=1, groups=2),
    ]
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for number, convolution in enumerate(convolutions, 1):
        layers[f"conv{number}"] = convolution
        if number <= 2 and recipe.normalisation == "before":
            layers[f"norm{number}"] = nn.BatchNorm2d(convolution.out_channels)
        layers[f"relu{number}"] = activation(recipe)
        if number <= 2 and recipe.normalisation == "after":
            layers[f"norm{number}"] = nn.BatchNorm2d(convolution.out_channels)
        if number <= 2 and recipe.normalisation == "local":
            layers[f"norm{number}"] = nn.LocalResponseNorm(5)
        if number in (1, 2, 5):
            layers[f"pool{number}"] = nn.MaxPool2d(3, 2)
        nn.init.kaiming_normal_(convolution.weight)
    return nn.Sequential(layers)


def googlenet() -> nn.Module:
    from torchvision.models import GoogLeNet

    network: nn.Module = GoogLeNet(aux_logits=False, init_weights=False, dropout=0)
    network.fc = nn.Identity()
    return network


def kernel_net(*widths_and_sizes: tuple[int, int]) -> nn.Module:
    layers: list[nn.Module] = []
    inputs = 3
    for width, size in widths_and_sizes:
        layers += [nn.Conv2d(inputs, width, size, padding=size // 2), nn.ReLU(), nn.MaxPool2d(2)]
        inputs = width
    return nn.Sequential(*layers)


class CornResNet(nn.Module):
    """ResNet-50 with dropout after the stem and each stage, and one more skip, from the stem to the end."""

    def __init__(self) -> None:
        from torchvision.models import resnet50

        super().__init__()
        plain = resnet50(zero_init_residual=True)
        self.stem = nn.Sequential(plain.conv1, plain.bn1, plain.relu, plain.maxpool, nn.Dropout(_CORN_DROPOUT))
        stages = plain.layer1, plain.layer2, plain.layer3, plain.layer4
        self.stages = nn.Sequential(*(nn.Sequential(stage, nn.Dropout(_CORN_DROPOUT)) for stage in stages))
        self.skip = nn.Sequential(nn.Conv2d(64, 2048, 1, stride=8, bias=False), nn.BatchNorm2d(2048), nn.ReLU())

    def forward(self, pictures: Tensor) -> Tensor:
        early = self.stem(pictures)
        maps: Tensor = self.stages(early) + self.skip(early)
        return maps.mean((2, 3))


def start_from_normal(network: nn.Module, sigma: float) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.trunc_normal_(layer.weight, std=sigma, a=-2 * sigma, b=2 * sigma)
