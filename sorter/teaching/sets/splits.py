"""Dividing a data set so that one item, source photo or stretch of time is never on both sides."""

import numpy as np

from sorter.errors import SorterError
from sorter.items import Flags, Ints
from sorter.teaching.sets.dataset import Dataset
from sorter.teaching.sets.duplicates import merged

_GROUPS_TRIED = 5000  # few groups fit badly, and get more passes
_MAX_PASSES = 30


def split(dataset: Dataset, share: float = 0.15, seed: int = 0) -> tuple[Ints, Ints]:
    """The rows to train on and the rows to validate on: about `share` of each class, and some of each on both sides."""
    held = _hold_out(dataset.labels, dataset.groups, share, np.random.default_rng(seed))
    inseparable = merged(dataset.items, dataset.copies)
    for label, name in enumerate(dataset.classes):
        own = dataset.labels == label
        # If all are from one source, the next best thing is the last of them in name order.
        for units in (inseparable, dataset.items):
            if _on_one_side(held[own]):
                in_order = list(dict.fromkeys(units[own].tolist()))
                held[own] = np.isin(units[own], in_order[-max(round(share * len(in_order)), 1) :])
        if _on_one_side(held[own]):
            raise SorterError(
                f"Class {name} has pictures of only one item, and at least two are needed: one to learn from and one "
                "to check with. Add more (50 or more is best), or remove its folder."
            )
    return np.flatnonzero(~held), np.flatnonzero(held)


def _on_one_side(held: Flags) -> bool:
    return bool(held.all() or not held.any())


def _hold_out(labels: Ints, groups: Ints, share: float, random: np.random.Generator) -> Flags:
    """The best of a few greedy passes over the groups in random order."""
    groups, labels = np.unique(groups, return_inverse=True)[1], np.unique(labels, return_inverse=True)[1]
    portions = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(portions, (groups, labels), 1)
    portions /= portions.sum(axis=0)

    def misfit(held_portions: np.ndarray) -> float:
        missing = np.count_nonzero(held_portions < 1e-9) + 2 * np.count_nonzero(held_portions > 1 - 1e-9)
        return float(np.square(held_portions - share).sum() + missing)

    def one_pass() -> tuple[float, Flags]:
        chosen, held_portions = np.zeros(len(portions), bool), np.zeros(portions.shape[1])
        least = misfit(held_portions)
        for group in random.permutation(len(portions)):
            if (tried := misfit(held_portions + portions[group])) < least:
                chosen[group], least, held_portions = True, tried, held_portions + portions[group]
        return least, chosen

    passes = min(_GROUPS_TRIED // len(portions) + 1, _MAX_PASSES)
    return min((one_pass() for _ in range(passes)), key=lambda result: result[0])[1][groups]
