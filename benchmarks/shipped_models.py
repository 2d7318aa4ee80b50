"""Trains a shipped model again.

python benchmarks/shipped_models.py pods DATA [--without black|blue --out FILE]
python benchmarks/shipped_models.py kernels DATA
python benchmarks/shipped_models.py first-stage DATA    # the kernel model's alone

DATA holds peanut-pods, pods-on-blue, green-coffee, corn, peanut-kernels/train and peanut-belt/frames. Real pods that
are left out can test the model. The kernel model needs a GPU, or many hours.
"""

import argparse
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import onnx
import pod_pictures
from sorting_quality import sort

from sorter import shipped
from sorter.capture.recordings import open_recording
from sorter.config.line import load_line
from sorter.config.product import FOREIGN, Grade, Product
from sorter.grading.classifier import Classifier
from sorter.grading.grader import Grader
from sorter.items import Pixels
from sorter.recording.replay import prepare
from sorter.simulation.items.cutouts import cut_out
from sorter.simulation.items.sprite import Sprite
from sorter.simulation.scene import Scene
from sorter.teaching.onnx_files.graphs import save_with_card
from sorter.teaching.recipe import Recipe, load_recipe
from sorter.teaching.sets.dataset import Dataset, load_dataset
from sorter.teaching.sets.splits import split
from sorter.training.first_stage import make_first_stage
from sorter.training.train import examples_of, train_model
from sorter.vision.crop import CropSpec


def show(doing: str, done: int, total: int) -> None:
    if done % 200 == 0:
        print(f"{doing}: {done} of {total}", flush=True)


def train_pods(data: Path, out: Path, without: str | None) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "made", "pods")
        pod_pictures.write_set(data, folder)
        dataset = load_pod_pictures(folder)
    train_on_pod_pictures(without_source(dataset, without) if without else dataset, load_recipe("peanut-pods"), out)


def load_pod_pictures(folder: Path) -> Dataset:
    return load_dataset(folder, CropSpec(width_px=96, height_px=48, mm_per_px=0.66))


def without_source(dataset: Dataset, source: str) -> Dataset:
    return dataset.take(np.flatnonzero([not path.name.startswith(source) for path in dataset.paths]))


def train_on_pod_pictures(dataset: Dataset, recipe: Recipe, out: Path) -> None:
    card = train_model(dataset, recipe, out, 0, show)
    is_pod = dataset.labels != dataset.classes.index(FOREIGN)
    typical_mm = round(float(np.median(dataset.measurements["length_mm"][is_pod])), 2)
    data = {key: value for key, value in card.data.items() if key != "digests"}  # nobody else has the made pictures
    own = {"typical_length_mm": typical_mm, "longest_mm": pod_pictures.LONGEST_MM, "data": data}
    save_with_card(onnx.load(out), card.model_copy(update=own), out)
    print(card.scores)


@dataclass(frozen=True)
class Cropper(Grader):
    """Has the pipeline cut crops for a model that is not trained yet."""

    spec: CropSpec

    @property
    def crop(self) -> CropSpec:
        return self.spec

    @classmethod
    def of(cls, spec: CropSpec) -> Self:
        plain = Grader.load(Product(grades=(Grade(name="any", outlet="accept"),)))
        return cls(plain.product, None, plain.rules, spec)


def as_the_line_sees(dataset: Dataset, sprites: dict[int, Sprite], scene: Scene) -> Pixels:
    """Each picture's crop after its cut-out has gone through the simulator and the pipeline."""
    cropper = Cropper.of(dataset.crop)
    score, feed, decisions = sort(list(sprites.values()), scene, cropper, 1.05 * len(sprites) / scene.items_per_s)
    seen = {
        int(each.items["id"][row]): crop
        for each in decisions
        for row, crop in zip(each.graded, each.crops, strict=True)
    }
    crops, rows = dataset.crops.copy(), list(sprites)
    for sprite, report in zip(feed.truth().items["sprite"], score.report, strict=True):
        crops[rows[sprite]] = seen.get(report, crops[rows[sprite]])
    return crops


def kernel_views(folder: Path, recipe: Recipe) -> Dataset:
    """Each kernel's photo, twice, and the line's crop of it: twice on a blue belt, and once on a black one."""
    photos = load_dataset(folder, CropSpec(width_px=96, height_px=48, mm_per_px=0.245, rim_px=recipe.rim_px), 0.14)
    sprites = {row: sprite for row, path in enumerate(photos.paths) if (sprite := cut_out(path, 0.14, "kernel"))}
    blue = Scene(belt="blue", spacing_mm=24, items_per_s=1500)
    scenes = blue, replace(blue, items_per_s=1400, exposure_ms=0.05), replace(blue, belt="black")
    views = [photos.crops, photos.crops, *(as_the_line_sees(photos, sprites, scene) for scene in scenes)]
    return replace(photos.take(np.tile(np.arange(len(photos)), len(views))), crops=np.concatenate(views))


def belt_crops(frames: Path, spec: CropSpec) -> Pixels:
    """Unlabelled kernels from another run, in another light, on a real belt."""
    line = load_line("line-scan")
    recording = open_recording(frames, line.camera)
    pipeline = prepare(recording, line, Cropper.of(spec))
    return np.concatenate([decided.crops for frame in recording if (decided := pipeline.process(frame))])


def train_kernels(data: Path, first_stage_only: bool) -> None:
    recipe, out = load_recipe("peanut-kernels"), shipped.MODELS / "peanut-kernels.onnx"
    views = kernel_views(data / "peanut-kernels" / "train", recipe)
    unlabelled = belt_crops(data / "peanut-belt" / "frames", views.crop).repeat(4, axis=0)  # as often as the others
    if not first_stage_only:
        print(train_model(views, recipe.model_copy(update={"first_stage_steps": 0}), out, 0, show, unlabelled).scores)
    taught, held_out = (examples_of(views, rows) for rows in split(views, recipe.validation_share, 0))
    model, card = onnx.load(out), Classifier(out).card
    stage = make_first_stage(model, card, recipe, (taught.with_unlabelled(unlabelled), held_out), ["sound"], 0, show)
    save_with_card(model, card.model_copy(update={"first_stage": stage, "looks_within": recipe.looks_within}), out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", choices=["pods", "kernels", "first-stage"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--without", choices=pod_pictures.SOURCES)
    parser.add_argument("--out", type=Path, default=shipped.MODELS / "peanut-pods.onnx", help="for pods")
    arguments = parser.parse_args()
    if arguments.model == "pods":
        train_pods(arguments.folder, arguments.out, arguments.without)
    else:
        train_kernels(arguments.folder, arguments.model == "first-stage")
