"""What `sorter label` gets from 300 answers: python benchmarks/labelling.py DATA [--waits]

DATA holds peanut-kernels and wheat, each with train/ and test/. A pool is drawn from train/ with 15% bad, and the
folder names are the operator. Each model is scored by the defects of test/ that it removes at 5% loss.

    whole   `sorter train` on the whole pool, labelled
    random  `sorter train` on 300 of it, drawn at random
    chosen  `sorter label` with 300 answers, its checks among them, and then `sorter train`
    wrong   the same, with one answer in twenty on the wrong side

All of it is several hours of one core. --waits only times the commands, on a pool of wheat.
"""

import argparse
import csv
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch

from sorter.grading.classifier import Classifier
from sorter.teaching.labelling.adding import add_to_pool
from sorter.teaching.recipe import load_recipe
from sorter.teaching.sets.class_folders import pictures_by_class
from sorter.teaching.sets.dataset import load_dataset
from sorter.training.labelling.labeller import PAGE_PICTURES, Labeller
from sorter.training.train import load_for, train_model

MM_PER_PX = {"peanut-kernels": 0.14, "wheat": None}
WAYS = ("whole", "random", "chosen", "wrong")
GOOD = "sound"
ANSWERS, POOL_PICTURES, BAD_SHARE, LOSS, WRONG_ONE_IN = 300, 3000, 0.15, 0.05, 20


def draw_pool(source: Path, seed: int) -> list[Path]:
    random, by_class = np.random.default_rng(seed), pictures_by_class(source / "train")
    good = by_class.pop(GOOD)
    bad = [path for paths in by_class.values() for path in paths]
    good_count = min(len(good), round(POOL_PICTURES * (1 - BAD_SHARE)))
    bad_count = round(good_count * BAD_SHARE / (1 - BAD_SHARE))
    pool = [*random.permutation(good)[:good_count], *random.permutation(bad)[:bad_count]]
    return list(random.permutation(list({path.name: path for path in pool}.values())))


def train_on_folders(pictures: list[Path], folder: Path, mm_per_px: float | None, model: Path, seed: int) -> None:
    for picture in pictures:
        (folder / picture.parent.name).mkdir(parents=True, exist_ok=True)
        (folder / picture.parent.name / picture.name).symlink_to(picture.resolve())
    for paths in pictures_by_class(folder).values():
        if len(paths) == 1:  # too few for a class of its own, but it is still a defect
            (folder / "other").mkdir(exist_ok=True)
            paths[0].rename(folder / "other" / paths[0].name)
    if len(alone := list(folder.glob("other/*"))) == 1:
        alone[0].unlink()
    recipe = load_recipe("default")
    train_model(load_for(recipe, folder, mm_per_px, lambda *_: None), recipe, model, seed, lambda *_: None)


def with_mistakes(truth: dict[str, str], names: list[str], given: int, random: np.random.Generator) -> dict[str, str]:
    """`given` answers came before these. A good item is called by some defect's name, and a bad one good."""
    answers = {name: truth[name] for name in names}
    defects = [label for label in truth.values() if label != GOOD]
    count = (given + len(names)) // WRONG_ONE_IN - given // WRONG_ONE_IN
    for name in random.permutation(names)[:count].tolist():
        answers[name] = str(random.choice(defects)) if truth[name] == GOOD else GOOD
    return answers


def answer_pages(labeller: Labeller, truth: dict[str, str], wrong: bool, seed: int) -> dict[str, object]:
    random, enough_at = np.random.default_rng(seed), None
    for given in range(0, ANSWERS, PAGE_PICTURES):
        page = labeller.next_page()
        enough_at = enough_at or (given if page.enough else None)
        names = [asked.file for asked in page.ask]
        labeller.pool.answer(with_mistakes(truth, names, given, random) if wrong else {n: truth[n] for n in names})
    answered = labeller.pool.contents().answered
    return {"bad_answered": sum(truth[path.name] != GOOD for path in answered), "enough_at": enough_at}


def removed_percent(model: Path, source: Path, mm_per_px: float | None) -> float:
    classifier = Classifier(model)
    test = load_dataset(source, classifier.card.crop, mm_per_px, side="test")
    defect_scores = 1 - classifier.run(test.crops)[0][:, classifier.card.classes.index(GOOD)].astype(np.float64)
    good = test.labels == test.classes.index(GOOD)
    threshold = np.sort(defect_scores[good])[::-1][int(LOSS * good.sum())]
    return round(100 * float(np.mean(defect_scores[~good] > threshold)), 1)


def measure(source: Path, way: str, seed: int) -> dict[str, object]:
    torch.set_num_threads(1)
    pool, mm_per_px = draw_pool(source, seed), MM_PER_PX[source.name]
    result: dict[str, object] = {"data": source.name, "way": way, "seed": seed, "pool": len(pool)}
    with tempfile.TemporaryDirectory() as name:
        folder, model = Path(name, "set"), Path(name, "model.onnx")
        if way in ("whole", "random"):
            train_on_folders(pool if way == "whole" else pool[:ANSWERS], folder, mm_per_px, model, seed)
        else:
            add_to_pool(folder, pool, mm_per_px=mm_per_px)
            labeller = Labeller(folder)
            result |= answer_pages(labeller, {path.name: path.parent.name for path in pool}, way == "wrong", seed)
            labeller.train(model, seed=seed)
        result["removed_percent"] = removed_percent(model, source, mm_per_px)
    print(json.dumps(result), flush=True)
    return result


def timed(doing: str, *arguments: object) -> str:
    started_s, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "sorter", *map(str, arguments)]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{doing}: {time.monotonic() - started_s:.1f} s, {cpu_s:.1f} s of CPU", flush=True)
    return output


def time_waits(source: Path) -> None:
    """Each is a whole command, so it includes Python's start, which the page pays only once."""
    truth = {path.name: path for path in draw_pool(source, 0)}
    with tempfile.TemporaryDirectory() as name:
        mixed, folder, answers = Path(name, "mixed"), Path(name, "set"), Path(name, "answers.csv")
        mixed.mkdir()
        for path in truth.values():
            (mixed / path.name).write_bytes(path.read_bytes())
        page = timed(f"Adding {len(truth):,}, and the first page", "label", folder, "--add", mixed, "--json")
        for given in range(PAGE_PICTURES, ANSWERS + 1, PAGE_PICTURES):
            rows = [(asked["file"], truth[asked["file"]].parent.name) for asked in json.loads(page)["ask"]]
            with answers.open("w", newline="") as file:
                csv.writer(file).writerows([("file", "class"), *rows])
            page = timed(f"The page after {given} answers", "label", folder, "--answers", answers, "--json")
        timed("The last training", "train", folder, "--out", model := Path(name, "model.onnx"))
        print(f"It removes {removed_percent(model, source, None)}% at {LOSS:.0%} loss.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--waits", action="store_true")
    parser.add_argument("--sets", nargs="+", choices=MM_PER_PX, default=list(MM_PER_PX))
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--jobs", type=int, default=1, help="how many to run at once")
    arguments = parser.parse_args()
    if arguments.waits:
        time_waits(arguments.data / "wheat")
        return
    runs = product([arguments.data / name for name in arguments.sets], arguments.ways, arguments.seeds)
    removed = defaultdict(list)
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as workers:
        for result in workers.map(measure, *zip(*runs, strict=True)):
            removed[result["data"], result["way"]].append(result["removed_percent"])
    for (name, way), percents in removed.items():
        print(f"{name}, {way}: {np.mean(percents):.1f}% ({', '.join(map(str, percents))})")


if __name__ == "__main__":
    main()
