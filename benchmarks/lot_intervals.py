"""Whether a report's intervals hold the truth and its verdicts can be trusted, over seeded lots of real cut-outs.

python benchmarks/lot_intervals.py DATA [--lots 300] [--clean-lots 200]

DATA holds peanut-kernels/test. The cut-outs go through the pipeline once, on a simulated belt. Each lot is drawn from
those items, judged under its own sensitivities, and goes through the real sampler, records, check and report. The
checker answers with the data's labels, and every shot is taken to hit.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from sorting_quality import sort

from sorter.config.line import load_line
from sorter.config.product import load_product
from sorter.config.records import Records
from sorter.config.tolerances import Tolerances
from sorter.grading.grader import Grader
from sorter.items import ACCEPT, Decisions, Outcome, Reason
from sorter.recording.lot import ReplayLot
from sorter.records.checking.asking import ask, keep_answers
from sorter.records.report import lot_report
from sorter.simulation.items.cutouts import load_cutouts
from sorter.simulation.scene import Scene
from sorter.simulation.scoring import match_reports
from sorter.tracking.fines import Fines

CHECKED, LIMIT_PERCENT = 600, 1.5
ITEMS = (3_000, 30_000)
# Only the lowest draws are asked for, so a smaller sample gives the same answers as the usual one, and sooner.
LINE = load_line("reference").model_copy(update={"records": Records(sample_items=CHECKED)})


class Pool(NamedTuple):
    graded: Decisions  # every item has a crop
    labels: np.ndarray


def graded_pool(data: Path, grader: Grader) -> Pool:
    _, feed, decisions = sort(load_cutouts(data / "peanut-kernels" / "test"), Scene(), grader, 1.5)
    items = np.concatenate([each.items[each.graded] for each in decisions])
    truth = feed.truth()
    rows = match_reports(truth, LINE, items)
    labels, rows = np.array(truth.labels)[truth.items["label"][rows >= 0]], rows[rows >= 0]
    parts = {
        part: np.concatenate([getattr(each, part) for each in decisions])[rows]
        for part in ("crops", "scores", "novelty")
    }
    return Pool(replace(decisions[0], items=items[rows], graded=np.arange(len(rows)), **parts), labels)


def with_sensitivities(grader: Grader, random: np.random.Generator) -> Grader:
    """One level from 0.01 to 100, and each defect up to three times off it."""
    level = 10 ** random.uniform(-2, 2)
    grades = [
        grade
        if grade.is_saleable
        else grade.model_copy(update={"sensitivity": float(np.clip(level * 3 ** random.uniform(-1, 1), 0.01, 100))})
        for grade in grader.product.grades
    ]
    return grader.with_rules_of(grader.product.model_copy(update={"grades": tuple(grades)}))


def contract(grader: Grader, **limits):
    defects = tuple(grade.name for grade in grader.product.grades if not grade.is_saleable)
    tolerances = Tolerances(groups={"damaged": defects}, **limits)
    return grader.product.model_copy(update={"tolerances": tolerances})


def judged(pool: Pool, grader: Grader) -> np.ndarray:
    items = pool.graded.items.copy()
    items["grade"], items["confidence"], items["reason"] = grader.rules.judge(
        pool.graded.scores, pool.graded.novelty, items
    )
    items["outlet"] = grader.rules.outlets([bank.name for bank in LINE.ejectors])[items["grade"]]
    items["outcome"] = np.where(items["outlet"] == ACCEPT, Outcome.PASSED, Outcome.EJECTED)
    return items


def share_that_leaves(pool: Pool, items: np.ndarray, percent: float) -> float:
    """The feed's share of defects that leaves this much in the accepted product."""
    passed, is_sound = items["outcome"] == Outcome.PASSED, pool.labels == "sound"
    odds = percent / (100 - percent) * passed[is_sound].mean() / max(passed[~is_sound].mean(), 1e-9)
    return odds / (1 + odds)


def sort_and_check(folder: Path, pool: Pool, grader: Grader, defect_share: float, random: np.random.Generator):
    """Gives the lot's items and their true labels. One lot in three has some that were never pictured."""
    count = round(np.exp(random.uniform(*np.log(ITEMS))))
    is_sound = pool.labels == "sound"
    chances = np.where(is_sound, (1 - defect_share) / is_sound.sum(), defect_share / (~is_sound).sum())
    rows = random.choice(len(chances), count, p=chances)
    items, labels = judged(pool, grader)[rows], pool.labels[rows]
    items["id"], items["seen_s"] = np.arange(count), np.arange(count) / 2000 + random.random()
    unpictured = random.random(count) < random.choice([0, 0, 0.003])
    for name, value in {"grade": grader.rules.ungraded, "outcome": Outcome.EJECTED, "reason": Reason.CLUMP}.items():
        items[name][unpictured] = value
    with ReplayLot(folder, folder, LINE) as lot:
        for first in range(0, count, 500):
            piece = slice(first, first + 500)
            graded = (~unpictured[piece]).nonzero()[0]
            parts = {part: getattr(pool.graded, part)[rows[piece][graded]] for part in ("crops", "scores", "novelty")}
            decisions = replace(pool.graded, items=items[piece], graded=graded, settings_id=grader.settings_id, **parts)
            lot.add([decisions], grader, items["seen_s"][piece][-1], may_wait=False)
        lot.end(0, Fines(), is_complete=True)
    asked = ask(folder, lot.name, CHECKED, lot_report(folder).accepted_share)
    keep_answers(folder, lot.name, {each.name: labels[int(each.name)] for each in asked}, "truth")
    return items, labels


def true_percents(items: np.ndarray, labels: np.ndarray, by: str) -> dict[str, float]:
    weights = items["area_mm2"] if by == "weight" else np.ones(len(items))
    accepted, is_sound = items["outcome"] == Outcome.PASSED, labels == "sound"

    def percent(some: np.ndarray, among: np.ndarray) -> float:
        return round(float(100 * weights[some & among].sum() / weights[among].sum()), 5)

    everything = np.ones(len(items), bool)
    return {
        "defects in accepted": percent(~is_sound, accepted),
        "good lost": percent(~accepted, is_sound),
        "defects in feed": percent(~is_sound, everything),
        "mouldy in feed": percent(labels == "mouldy", everything),
    }


def measure(folder: Path, grader: Grader, items: np.ndarray, labels: np.ndarray) -> dict[str, bool]:
    report, results = lot_report(folder), {}
    evidence, damaged = report.evidence, grader.product.tolerances.grades_in("damaged")
    for by in ("count", "weight"):
        found = [
            evidence.accepted_defects(by),
            evidence.good_lost(by),
            evidence.in_feed(damaged, by),
            evidence.in_feed(frozenset(["mouldy"]), by),
        ]
        for (name, true), estimate in zip(true_percents(items, labels, by).items(), found, strict=True):
            results[f"interval holds: {name}, by {by}"] = estimate.low <= true <= estimate.high
    true = true_percents(items, labels, "count")
    if true["defects in accepted"] > LIMIT_PERCENT:
        results[f"passes though over {LIMIT_PERCENT}%"] = report.verdict == "pass"
    # The sternest case: each limit is set a hundredth under the truth.
    barely = {name: 0.99 * percent for name, percent in true.items()}
    limits = {
        "max_percent_in_accepted": {"damaged": barely["defects in accepted"]},
        "max_good_lost_percent": barely["good lost"],
        "max_percent": {"damaged": barely["defects in feed"]},
    }
    [(_, checks)] = lot_report(folder, judge=contract(grader, **limits)).products
    for name, check in zip(true, checks[:3], strict=False):
        if true[name]:
            results[f"passes a limit just under the truth: {name}"] = check.result == "pass"
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--lots", type=int, default=300, help="with 0.5 to 15%% defects")
    parser.add_argument("--clean-lots", type=int, default=200, help="further ones, at a quarter of the limit")
    arguments = parser.parse_args()
    shipped = Grader.load(load_product("peanut-kernels"))
    pool = graded_pool(arguments.data, shipped)
    print(f"{len(pool.labels)} graded items, {np.count_nonzero(pool.labels == 'sound')} of them sound", flush=True)
    base = shipped.with_rules_of(contract(shipped, max_percent_in_accepted={"damaged": LIMIT_PERCENT}))
    results, clean_percents = defaultdict(list), []
    for seed in range(arguments.lots + arguments.clean_lots):
        random, is_clean = np.random.default_rng(seed), seed >= arguments.lots
        grader, share = with_sensitivities(base, random), random.uniform(0.005, 0.15)
        while (
            is_clean
            and not 0.005 <= (share := share_that_leaves(pool, judged(pool, grader), LIMIT_PERCENT / 4)) <= 0.15
        ):
            grader = with_sensitivities(base, random)
        with TemporaryDirectory() as name:
            items, labels = sort_and_check(Path(name), pool, grader, share, random)
            if is_clean:
                clean_percents.append(true_percents(items, labels, "count")["defects in accepted"])
                found = {"passes at a quarter of the limit": lot_report(Path(name)).verdict == "pass"}
            else:
                found = measure(Path(name), grader, items, labels)
        for what, is_so in found.items():
            results[what].append(is_so)
    for what, flags in sorted(results.items()):
        print(f"{what}: {sum(flags)} of {len(flags)}, {np.mean(flags):.1%}")
    if clean_percents:
        print(f"the clean lots held {np.mean(clean_percents):.3f}% defects on average")


if __name__ == "__main__":
    main()
