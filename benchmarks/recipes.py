"""A row of the table in docs/models.md for each model: python benchmarks/recipes.py TEST_DIR MODEL.onnx...

Without a folder (`-`), only size and time: the mean over batches of 20, on one thread and on two.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from sorter.config.line import Grading
from sorter.grading.card import known_crops
from sorter.grading.classifier import Classifier
from sorter.training.evaluation import evaluate, load_for
from sorter.training.model_product import load_graders


def time_an_item_ms(model: Path, threads: int) -> float:
    classifier = Classifier(model, Grading(provider="cpu", threads=threads))
    crops = np.tile(known_crops(classifier.card.crop), (5, 1, 1, 1))
    classifier.run(crops)
    batches, started_s = 0, time.perf_counter()
    while (elapsed_s := time.perf_counter() - started_s) < 0.4:
        classifier.run(crops)
        batches += 1
    return 1000 * elapsed_s / batches / len(crops)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("test")
    parser.add_argument("models", type=Path, nargs="+")
    arguments = parser.parse_args()
    for model in arguments.models:
        (grader,) = load_graders([str(model)])
        card = grader.classifier.card
        cells = [model.stem, f"{card.crop.width_px}x{card.crop.height_px} {card.precision}"]
        if arguments.test == "-":
            cells += [f"{model.stat().st_size / 1e6:.1f} MB"]
            cells += [f"{time_an_item_ms(model, threads):.3f} ms" for threads in (1, 2)]
        else:
            cells += [f"{evaluate(grader, load_for(grader, Path(arguments.test), None))['accuracy']:.1%}"]
        print(" | ".join(cells), flush=True)


if __name__ == "__main__":
    main()
