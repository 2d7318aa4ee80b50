"""Trains a shipped model again.

python benchmarks/shipped_models.py pods
python benchmarks/shipped_models.py kernels DATA/peanut-kernels/train
"""

import argparse
import tempfile
from pathlib import Path

from sorter import shipped
from sorter.simulation.produce import render_sprites, write_class_folders
from sorter.training.recipe import load_recipe
from sorter.training.teaching_set import MANIFEST_NAME, Manifest
from sorter.training.train import load_for, train_model


def show(doing: str, done: int, total: int) -> None:
    if done % 200 == 0:
        print(f"{doing}: {done} of {total}", flush=True)


def train_pods() -> None:
    recipe, mm_per_px = load_recipe("peanut-pods"), 0.28
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "rendered", "pods")
        write_class_folders(render_sprites("pods", 500, seed=1, mm_per_px=mm_per_px), folder)
        (folder / MANIFEST_NAME).write_text(Manifest(mm_per_px=mm_per_px, simulated=True).model_dump_json())
        dataset = load_for(recipe, folder, None, show)
    print(train_model(dataset, recipe, shipped.MODELS / "peanut-pods.onnx", 0, show).scores)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", choices=["pods", "kernels"])
    parser.add_argument("folder", type=Path, nargs="?")
    arguments = parser.parse_args()
    train_pods()
