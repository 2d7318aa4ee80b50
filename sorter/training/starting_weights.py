"""Makes the default recipe's starting weights from ImageNet's: `python -m sorter.training.starting_weights`."""

from typing import Any

import timm
import torch
from safetensors.torch import save_file

from sorter.training.networks import MOBILE_SOURCE, MOBILE_WEIGHTS, mobile_stages


def main() -> None:
    torch.manual_seed(0)
    source: Any = timm.create_model(MOBILE_SOURCE, pretrained=True).requires_grad_(False)
    mean, spread = (torch.tensor(source.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    # Fold the preprocessing into the first layer, which then takes BGR from 0 to 255.
    weight, norm = source.conv_stem.weight, source.bn1
    norm.running_mean.add_((weight * mean / spread).sum((1, 2, 3))).mul_(255)
    norm.running_var.mul_(255**2)
    weight.copy_((weight / spread).flip(1))
    weights = {
        name: value.half() if value.dim() == 4 else value for name, value in mobile_stages(source).state_dict().items()
    }
    about = {"source": f"timm/{MOBILE_SOURCE}, by Ross Wightman, trained on ImageNet-1k", "licence": "Apache-2.0"}
    save_file(weights, MOBILE_WEIGHTS, about)


if __name__ == "__main__":
    main()
