"""A network's answer varies with how an item lies, so a close call is settled by a second look."""

from collections.abc import Callable

import cv2

from sorter.grading.card import Scores
from sorter.items import Pixels

Look = Callable[[Pixels], tuple[Scores, Scores]]  # from crops to class probabilities and novelty


def with_second_look(look: Look, crops: Pixels, below: float) -> tuple[Scores, Scores]:
    """Where the top score is under `below`, the mean with the scores of the crop turned half round."""
    scores, novelty = look(crops)
    if below and len(close := (scores.max(axis=1) < below).nonzero()[0]):
        # Turned as one tall picture, the crops also come out in reverse order.
        turned = cv2.flip(crops[close[::-1]].reshape(-1, *crops.shape[2:]), -1).astype(crops.dtype, copy=False)
        scores[close] = (scores[close] + look(turned.reshape(-1, *crops.shape[1:]))[0]) / 2
    return scores, novelty
