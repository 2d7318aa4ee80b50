"""Items that have been measured and graded, and are yet to be aimed at."""

from typing import NamedTuple

from sorter.grading.card import Scores
from sorter.items import Ints, Pixels, Rows
from sorter.tracking.settled import Motion


class GradedItems(NamedTuple):
    items: Rows  # ITEM
    motion: Motion
    graded: Ints  # the rows of `items` that were looked at; the arrays below have one entry for each
    crops: Pixels  # of the view that decided
    scores: Scores
    novelty: Scores
    other_crops: Pixels | None = None  # of the other side, where there are two cameras
