"""A row of the table in docs/models.md for each model: python benchmarks/recipes.py TEST_DIR MODEL.onnx...

The times are the mean over the test's own crops, further looks included, in batches of 20 on one thread and on two.
"""

import argparse
import time
from pathlib import Path

from sorter.config.line import Grading
from sorter.grading.classifier import Classifier
from sorter.items import Pixels
from sorter.teaching.evaluation.evaluate import evaluate, load_for
from sorter.teaching.evaluation.graders import load_graders


def time_an_item_ms(model: Path, threads: int, crops: Pixels) -> float:
    classifier = Classifier(model, Grading(provider="cpu", threads=threads))
    classifier.run(crops[:20])
    started_s = time.perf_counter()
    for start in range(0, len(crops), 20):
        classifier.run(crops[start : start + 20])
    return 1000 * (time.perf_counter() - started_s) / len(crops)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("test", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    arguments = parser.parse_args()
    for model in arguments.models:
        (grader,) = load_graders([str(model)])
        card, test = grader.classifier.card, load_for(grader, arguments.test, None)
        cells = [model.stem, f"{card.crop.width_px}x{card.crop.height_px} {card.precision}"]
        cells += [f"{evaluate(grader, test)['accuracy']:.1%}", f"{model.stat().st_size / 1e6:.1f} MB"]
        cells += [f"{time_an_item_ms(model, threads, test.crops):.3f} ms" for threads in (1, 2)]
        print(" | ".join(cells), flush=True)


if __name__ == "__main__":
    main()
