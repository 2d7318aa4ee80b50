"""A network's answer varies with how an item lies, so a close call is settled by more looks."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from sorter.grading.card import Card, Scores
from sorter.items import Flags, Pixels

Look = Callable[[Pixels], tuple[Scores, Scores]]  # from crops to class probabilities and novelty


class Hurry(NamedTuple):
    """What a line may spare itself. Each is asked of some items' answers so far."""

    passes: Callable[[Scores, Scores], Flags] | None = None  # whether the first stage's need no look at all
    is_plain: Callable[[Scores], Flags] | None = None  # whether scores need no more looks
    settles: Callable[[Scores], Flags] | None = None  # whether two looks give the grade whatever two more may say
    one_look: bool = False  # there is no time for any more
    beside: bool = False  # the next frame is being tracked meanwhile, and needs a core


UNHURRIED = Hurry()


def with_more_looks(look: Look, card: Card, crops: Pixels, hurry: Hurry = UNHURRIED) -> tuple[Scores, Scores]:
    """The mean over one look, or two with the crop turned half round, or four with the mirror images of both."""
    scores, novelty = look(crops)
    if hurry.one_look:
        return scores, novelty
    close = (scores.max(axis=1) < card.second_look_below).nonzero()[0]
    if hurry.is_plain and len(close):
        close = close[~hurry.is_plain(scores[close])]
    if len(close):
        scores[close] = (scores[close] + look(_turned(crops[close]))[0]) / 2
        closer = close[scores[close].max(axis=1) < card.four_looks_below]
        for spares in (hurry.is_plain, hurry.settles):
            if spares and len(closer):
                closer = closer[~spares(scores[closer])]
        if len(closer):
            mirrored = _flipped(crops[closer], 1)
            both = look(np.concatenate([mirrored, _turned(mirrored)]))[0]
            scores[closer] = (2 * scores[closer] + both[: len(closer)] + both[len(closer) :]) / 4
    return scores, novelty


def _turned(crops: Pixels) -> Pixels:
    return _flipped(crops[::-1], -1)  # turning the tall picture reverses their order too


def _flipped(crops: Pixels, code: int) -> Pixels:
    """As one tall picture, which is many times quicker than numpy's slices."""
    return np.asarray(cv2.flip(crops.reshape(-1, *crops.shape[2:]), code), np.uint8).reshape(crops.shape)
