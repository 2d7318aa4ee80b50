"""Defects removed, sound kernels lost and foreign items ejected, on the reference feed made of real cut-outs.

python benchmarks/sorting_quality.py DATA [--product peanut-kernels]

DATA holds peanut-kernels/test, corn/test and wheat/test. What counts is where the air sent each item.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sorter.config.line import load_line
from sorter.config.product import load_product
from sorter.grading.grader import Grader
from sorter.items import Decisions
from sorter.pipeline import Pipeline
from sorter.simulation.feed import Feed
from sorter.simulation.items.cutouts import load_cutouts
from sorter.simulation.items.sprite import Sprite
from sorter.simulation.produce import render_sprites
from sorter.simulation.scene import Scene
from sorter.simulation.scoring import Score, Valves, score_product
from sorter.vision.belt.learning import learn_background

KERNEL_LENGTHS_MM = (14, 21)


def at_kernel_size(sprites: Sequence[Sprite], label: str | None = None) -> list[Sprite]:
    lengths_mm = np.random.default_rng(0).uniform(*KERNEL_LENGTHS_MM, len(sprites))
    return [
        replace(sprite, mm_per_px=sprite.mm_per_px * length_mm / sprite.size_mm[0], label=label or sprite.label)
        for sprite, length_mm in zip(sprites, lengths_mm, strict=True)
    ]


def foreign_items(data: Path) -> list[Sprite]:
    return [
        *at_kernel_size(load_cutouts(data / "corn" / "test", per_class=50), "corn"),
        *at_kernel_size(load_cutouts(data / "wheat" / "test", per_class=30), "wheat"),
        *at_kernel_size(render_sprites("foreign", 150, seed=900)),
    ]


def sort(
    sprites: Sequence[Sprite], scene: Scene, grader: Grader, seconds: float
) -> tuple[Score, Feed, list[Decisions]]:
    line = load_line("reference")
    feed = Feed(line, sprites, scene, seconds)
    pipeline = Pipeline(line, grader, learn_background(feed, line))
    decisions = [decided for frame in feed if (decided := pipeline.process(frame))]
    items, shots = (np.concatenate([getattr(each, part) for each in decisions]) for part in ("items", "shots"))
    return score_product(feed.truth(), line, grader.product, Valves.from_shots(shots), items), feed, decisions


def ejected_by_class(score: Score) -> str:
    return ", ".join(f"{name} {1 - bins['accept'] / sum(bins.values()):.1%}" for name, bins in score.confusion.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--product", default="peanut-kernels")
    parser.add_argument("--seconds", type=float, default=2)
    arguments = parser.parse_args()
    grader = Grader.load(load_product(arguments.product))
    kernels = load_cutouts(arguments.data / "peanut-kernels" / "test")
    foreign = foreign_items(arguments.data)
    for belt in ("blue", "black"):
        score, _, _ = sort(kernels, Scene(belt=belt), grader, arguments.seconds)
        print(f"{belt} belt, {score.items} kernels:", end=" ")
        print(f"{score.defects_removed:.1%} of defects removed, {score.good_lost:.1%} of sound lost")
        print(f"  ejected: {ejected_by_class(score)}")
        score, _, _ = sort(foreign, Scene(belt=belt), grader, arguments.seconds / 2)
        print(f"{belt} belt, {score.items} foreign items: {score.defects_removed:.1%} ejected")
        print(f"  ejected: {ejected_by_class(score)}")


if __name__ == "__main__":
    main()
