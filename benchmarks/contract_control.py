"""How well proposed thresholds and sorting to grade keep a contract, on real kernels with the truth as the checker.

python benchmarks/contract_control.py DATA [--seeds 20] [--cache graded.npz]

DATA holds peanut-kernels/test. Its kernels go through the simulated reference feed once. Lots are then drawn from
their scores, and go through the product's own rules, records, sample, proposal and sorting to grade. The air never
misses. The test set has 100 sound kernels, so a fresh stretch holds the same kernels as the checked one.
"""

import argparse
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from graded_kernels import Graded

from sorter.config.line import load_line
from sorter.config.product import FOREIGN, Product, load_product
from sorter.config.records import Records
from sorter.grading.grader import Grader
from sorter.grading.to_grade import ToGrade
from sorter.grading.tradeoff import Tradeoff, removal_curve
from sorter.items import SHOT, Decisions, Flags, Outcome
from sorter.records.checking.asking import USUAL_COUNT, ask, keep_answers
from sorter.records.recorder import Recorder
from sorter.records.report import lot_report
from sorter.records.tuning.proposal import Proposal
from sorter.runtime.proposals import lot_proposal

MINOR = ("skin-on", "sprouted", "blistered", "spotted", "oil-stained", "white-patch")
LIMIT = 0.015
CONTRACT = {"groups": {"damaged": ["mouldy", *MINOR]}, "max_percent_in_accepted": {"damaged": 100 * LIMIT}}
MOULD, FOREIGN_SHARE = 0.003, 0.001
STEPS = (0.02, 0.08, 0.02)
STRETCH_ITEMS, FRAME_ITEMS = 20_000, 50


class Sorted(NamedTuple):
    good_lost: float
    defects_accepted: float
    mould_passed: float
    foreign_passed: float

    @classmethod
    def of(cls, feed: Graded, ejected: Flags) -> "Sorted":
        good = feed.labels == "sound"
        passed = (float(np.mean(~ejected[feed.labels == name])) for name in ("mouldy", FOREIGN))
        return cls(Tradeoff.of(ejected, good).good_lost or 0, float(np.mean(~good[~ejected])), *passed)


def draw(
    kernels: Graded,
    minor_shares: Sequence[float],
    items: int,
    random: np.random.Generator,
    minor: Sequence[str] = MINOR,
) -> Graded:
    """A stretch of `items` for each share."""
    rows = []
    for share in minor_shares:
        mix = dict.fromkeys(minor, share / len(minor)) | {"mouldy": MOULD, FOREIGN: FOREIGN_SHARE}
        mix["sound"] = 1 - sum(mix.values())
        chances = sum(part * (kernels.labels == name) / np.sum(kernels.labels == name) for name, part in mix.items())
        rows.append(random.choice(len(kernels.labels), items, p=chances))
    return kernels.take(np.concatenate(rows))


def ejected_by(grader: Grader, feed: Graded) -> Flags:
    return ~grader.rules.saleable[grader.rules.judge(feed.scores, feed.novelty, feed.items).grade]


def ejected_to_grade(grader: Grader, feed: Graded) -> tuple[Flags, int]:
    """With the number of moves. Frame by frame, as the pipeline does it."""
    if (to_grade := ToGrade.of(grader)) is None:
        return ejected_by(grader, feed), 0
    items, moves = feed.items.copy(), 0
    for first in range(0, len(items), FRAME_ITEMS):
        own = slice(first, first + FRAME_ITEMS)
        scored = feed.scores[own], feed.novelty[own]
        items["grade"][own] = grader.rules.judge(*scored, items[own], to_grade.class_thresholds).grade
        moves += to_grade.observe(items[own], *scored) is not None
    return ~grader.rules.saleable[items["grade"]], moves


def check_and_propose(grader: Grader, feed: Graded, pictures: int) -> Proposal:
    rules, items = grader.rules, feed.items.copy()
    items["id"], items["grade"] = np.arange(len(items)), rules.judge(feed.scores, feed.novelty, items).grade
    items["outcome"] = np.where(rules.saleable[items["grade"]], Outcome.PASSED, Outcome.EJECTED)
    crops = np.zeros((len(items), 1, 1, 3), np.uint8)
    seen = items["id"], crops, feed.scores, feed.novelty
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        with Recorder(folder, Records(pictures_per_grade=0)) as recorder:
            recorder.use(grader, load_line("reference"))
            recorder.start_lot("checked")
            recorder.add(Decisions(items, np.empty(0, SHOT), rules.grades, *seen, grader.settings_id))
        asked = ask(folder, "checked", pictures, lot_report(folder).accepted_share)
        keep_answers(folder, "checked", {each.name: str(feed.labels[int(each.name)]) for each in asked}, "truth")
        return lot_proposal(folder, "checked")[1]


def with_keys(grader: Grader, **keys: object) -> Grader:
    return grader.with_rules_of(Product.model_validate(grader.product.model_dump(exclude={"tolerances"}) | keys))


def proposals(kernels: Graded, shipped: Grader, seeds: int) -> None:
    print("| Minor defects | Limits | Loss before | Loss after: median, worst | At most 3% ", end="")
    print("| Defects in accepted, median | Mould passed | Foreign passed | Said to be met, and was |")
    both = CONTRACT | {"max_good_lost_percent": 2}
    for share, name, tolerances in (
        (0.02, "loss", {}),
        (0.05, "loss", {}),
        (0.15, "loss", {}),
        (0.02, "both", both),
        (0.15, "both", both),
    ):
        grader, results, said = with_keys(shipped, tolerances=tolerances), [], []
        for seed in range(seeds):
            random = np.random.default_rng([seed, round(100 * share)])
            proposal = check_and_propose(grader, draw(kernels, [share], 20_000, random), USUAL_COUNT)
            fresh, tuned = (
                draw(kernels, [share], 50_000, random),
                grader.with_thresholds(proposal.chosen("loss").thresholds),
            )
            results.append([Sorted.of(fresh, ejected_by(each, fresh)) for each in (grader, tuned)])
            said.append("both" in proposal.options)
        before, (lost, accepted, mould, foreign) = np.array(results).transpose(1, 2, 0)
        was = np.array(said) & (lost <= 0.02) & ((accepted <= LIMIT) | (name == "loss"))
        print(
            f"| {share:.0%} | {name} | {before[0].mean():.1%} | {np.median(lost):.1%}, {lost.max():.1%} "
            f"| {np.sum(lost <= 0.03)} of {seeds} | {np.median(accepted):.2%} | {mould.mean():.1%} "
            f"| {foreign.mean():.1%} | {sum(said)}, {was.sum()} |",
            flush=True,
        )


def safe_at_worst(kernels: Graded, shipped: Grader) -> Grader:
    """The loosest single threshold that keeps the worst stretch within the limit, found with the truth."""
    feed = draw(kernels, [max(STEPS)], 400_000, np.random.default_rng(0))
    good = feed.labels == "sound"
    scores = np.where(feed.novelty > shipped.rules.thresholds.novelty, 1, shipped.rules.defect_score(feed.scores))
    threshold = next(each for each in removal_curve(scores, good) if np.mean(~good[scores <= each]) <= LIMIT)
    return with_keys(shipped, defect_threshold=threshold)


def sorting_to_grade(kernels: Graded, shipped: Grader, seeds: int) -> None:
    fixed, grader = safe_at_worst(kernels, shipped), with_keys(shipped, tolerances=CONTRACT, sort_to_grade=MINOR)
    print(f"\nThe fixed threshold that is safe at {max(STEPS):.0%} is {fixed.rules.thresholds.defect:.4f}.")
    print("| Checked | Lot | Within 1.5% | Lot's defects: median, worst | Loss, median | Fixed | At most half ", end="")
    print("| Mould passed | Fixed | Foreign passed | Moves |")

    @cache
    def tuned(checked: tuple[float, ...], pictures: int, seed: int) -> Grader:
        feed = draw(kernels, checked, 21_000 // len(checked), np.random.default_rng([seed, 1]))
        return grader.with_thresholds(check_and_propose(grader, feed, pictures).chosen("defects").thresholds)

    for checked, pictures, steps, minor in (
        (STEPS, USUAL_COUNT, STEPS, MINOR),
        (STEPS, 2000, STEPS, MINOR),
        ((0.02,), USUAL_COUNT, STEPS, MINOR),
        (STEPS, USUAL_COUNT, STEPS, ("spotted",)),
        (STEPS, USUAL_COUNT, (0.08,), MINOR),
    ):
        results, moves = [], []
        for seed in range(seeds):
            lot = draw(kernels, steps, STRETCH_ITEMS, np.random.default_rng([seed, 2]), minor)
            ejected, moved = ejected_to_grade(tuned(checked, pictures, seed), lot)
            results.append([Sorted.of(lot, ejected), Sorted.of(lot, ejected_by(fixed, lot))])
            moves.append(moved)
        (lost, accepted, mould, foreign), (fixed_lost, _, fixed_mould, _) = np.array(results).transpose(1, 2, 0)
        print(
            f"| {pictures} at {checked} | {steps}, of {len(minor)} kinds "
            f"| {np.sum(accepted <= LIMIT)} of {seeds} | {np.median(accepted):.2%}, {accepted.max():.2%} "
            f"| {np.median(lost):.1%} | {np.median(fixed_lost):.1%} | {np.sum(lost <= fixed_lost / 2)} of {seeds} "
            f"| {mould.mean():.1%} | {fixed_mould.mean():.1%} | {foreign.mean():.1%} | {np.median(moves):.0f} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--cache", type=Path, help="Keeps the scores. Remove it when sorter or the model changes.")
    parser.add_argument("--only", choices=["proposals", "grade"])
    arguments = parser.parse_args()
    shipped = Grader.load(load_product("peanut-kernels"))
    kernels = Graded.load(arguments.data, shipped, arguments.cache)
    if arguments.only != "grade":
        proposals(kernels, shipped, arguments.seeds)
    if arguments.only != "proposals":
        sorting_to_grade(kernels, shipped, arguments.seeds)


if __name__ == "__main__":
    main()
