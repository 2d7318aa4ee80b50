"""How often an imported model gives the top class that its own library gives.

python benchmarks/imported_models.py CLASS_FOLDERS [--timm resnet18.a1_in1k] [--pictures 300]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from timm.utils.onnx import onnx_export
from torchvision import transforms

from sorter.grading.classifier import Classifier
from sorter.teaching.sets.crops import crop_photos


def imported(source: Path, classes: int, *options: str) -> Classifier:
    out, names = source.with_name("ours.onnx"), ",".join(f"c{number}" for number in range(classes))
    command = [sys.executable, "-m", "sorter", "import", source, "--classes", names, "--out", out, *options]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return Classifier(out)


def report(title: str, ours: np.ndarray, network: torch.nn.Module, pictures: list[torch.Tensor]) -> None:
    with torch.no_grad():
        theirs = torch.cat([network(batch) for batch in torch.stack(pictures).split(16)]).softmax(1).numpy()
    alike, tops = np.count_nonzero(ours.argmax(1) == theirs.argmax(1)), len(set(theirs.argmax(1)))
    difference = np.abs(ours - theirs).max()
    print(f"{title}: {alike} of {len(ours)} alike, in {tops} classes; scores differ by at most {difference:.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--timm", default="resnet18.a1_in1k")
    parser.add_argument("--pictures", type=int, default=300)
    arguments = parser.parse_args()
    paths = sorted(path for path in arguments.folder.glob("*/*") if path.is_file())
    paths = [paths[index] for index in np.random.default_rng(0).permutation(len(paths))[: arguments.pictures]]
    network = timm.create_model(arguments.timm, pretrained=True).eval()
    config = timm.data.resolve_model_data_config(network)
    levels = [f"--{key}={','.join(map(str, config[key]))}" for key in ("mean", "std")]

    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "theirs.onnx")
        onnx_export(network, str(source), batch_size=1)

        def answers(*options: str) -> tuple[np.ndarray, np.ndarray]:
            classifier = imported(source, network.num_classes, *levels, *options)
            crops = np.concatenate([part.crops for part in crop_photos(paths, classifier.card.crop, 1)])
            return crops, classifier.run(crops)[0]

        crops, scores = answers()
        normalise = transforms.Compose([transforms.ToTensor(), transforms.Normalize(config["mean"], config["std"])])
        report("The same crops", scores, network, [normalise(crop[..., ::-1].copy()) for crop in crops])

        bicubic = ["--bicubic"] if config["interpolation"] == "bicubic" else []
        _, scores = answers("--whole-picture", f"--crop-pct={config['crop_pct']}", *bicubic)
        prepare = timm.data.create_transform(**config)
        report("Whole pictures", scores, network, [prepare(Image.open(path).convert("RGB")) for path in paths])


if __name__ == "__main__":
    main()
