"""Drawing each lot's random sample as its items go by. Only the winners' pictures are copied.

Every pictured item draws a number from 0 to 1, and a sample is all that drew less than its cutoff. Whatever must be
given up, to the sample's size, a fast line or a stalled disk, is the highest draw, and the cutoff falls to it. So all
of a sample's items have the same chance, whenever they came.
"""

import heapq
import itertools
import math
import threading
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sorter.config.records import Records
from sorter.items import Decisions, Flags, Floats, Outcome, Pixels, Rows
from sorter.records.checking.bins import bins_when_ejected
from sorter.records.entries import Setup

_REJECTS_SHARE = 0.25  # of the accepted sample's size: among rejects, what is looked for is not rare
_PACE_WINDOW_S = 0.1
_MAX_WAITING_BYTES = 200_000_000
_SHARE_OF_CAP = 0.2  # that one sample's crops may take before they are compressed


class SampleKey(NamedTuple):
    lot: str
    product: str
    is_accepted: bool


class Winner(NamedTuple):
    """Ordered for a heap whose top is the highest draw."""

    minus_draw: float
    order: int
    setup: Setup
    item: Rows  # one ITEM
    scores: bytes
    novelty: float
    crop: Pixels


@dataclass
class Drawn:
    """What one sample has gained since it was last written."""

    cutoff: float
    capacity: int
    items: int = 0
    area_mm2: float = 0
    winners: list[Winner] = field(default_factory=list)


class Winnings(NamedTuple):
    samples: dict[SampleKey, Drawn]
    clock_at: float  # the wall time of the items' zero

    @property
    def crop_bytes(self) -> int:
        return sum(winner.crop.nbytes for drawn in self.samples.values() for winner in drawn.winners)


class _Pace:
    """The cutoff that gives no more than so many pictures a second. At a lot's start, every item would win."""

    def __init__(self, pictures_per_s: float) -> None:
        self._pictures_per_s, self._from_s, self._items = pictures_per_s, -math.inf, 0
        self.cutoff = 1.0

    def count(self, items: int, seen_s: float) -> None:
        self._items += items
        if (seconds := abs(seen_s - self._from_s)) >= _PACE_WINDOW_S:
            self.cutoff = min(self._pictures_per_s * seconds / self._items, 1)
            self._from_s, self._items = seen_s, 0


class Sampler:
    """Any thread may offer. One thread writes."""

    def __init__(self, settings: Records, pictures_per_s: float = math.inf) -> None:
        self._settings, self._lock, self._pace = settings, threading.Lock(), _Pace(pictures_per_s)
        self._new: dict[SampleKey, Drawn] = {}
        self._taken: dict[SampleKey, Drawn] = {}
        self._cutoffs: dict[SampleKey, float] = {}  # of the open lot, as they were last written
        self._bytes = 0
        self._order = itertools.count()

    @property
    def has_new(self) -> bool:
        return bool(self._new)

    def offer(self, lot: str, setup: Setup, decisions: Decisions) -> None:
        if not len(decisions.graded) or not self._settings.sample_items:
            return
        items, graded = decisions.items, decisions.graded
        draws = draws_of(items)[graded]
        areas_mm2 = np.fmax(items["area_mm2"][graded], 0)
        accepted = (_sold_grades(setup)[items["grade"]] | (items["outcome"] != Outcome.EJECTED))[graded]
        with self._lock:
            self._pace.count(len(graded), float(items["seen_s"][-1]))
            for is_accepted, own in ((True, accepted), (False, ~accepted)):
                if count := int(np.count_nonzero(own)):
                    drawn = self._drawn(SampleKey(lot, setup.product.name, is_accepted), decisions.picture_bytes)
                    drawn.cutoff = min(drawn.cutoff, self._pace.cutoff)
                    drawn.items += count
                    drawn.area_mm2 += float(areas_mm2[own].sum())
                    for row in (own & (draws < drawn.cutoff)).nonzero()[0].tolist():
                        self._keep(drawn, float(draws[row]), setup, decisions, row)

    def waiting(self, clock_at: float) -> Winnings:
        """The same again until `written` is called. The writer may lower their cutoffs."""
        with self._lock:
            if not self._taken:
                self._taken, self._new, self._bytes = self._new, {}, 0
            return Winnings(self._taken, clock_at)

    def written(self) -> None:
        with self._lock:
            if self._taken:
                lots = {key.lot for key in self._taken}
                self._cutoffs = {key: cutoff for key, cutoff in self._cutoffs.items() if key.lot in lots}
                self._cutoffs |= {key: drawn.cutoff for key, drawn in self._taken.items()}
            self._taken = {}

    def _drawn(self, key: SampleKey, crop_bytes: int) -> Drawn:
        if key not in self._new:
            fitting = _SHARE_OF_CAP * self._settings.database_bytes / crop_bytes
            capacity = min(self._settings.sample_items, fitting) * (1 if key.is_accepted else _REJECTS_SHARE)
            self._new[key] = Drawn(self._cutoffs.get(key, 1.0), max(int(capacity), 1))
        return self._new[key]

    def _keep(self, drawn: Drawn, draw: float, setup: Setup, decisions: Decisions, row: int) -> None:
        if draw >= drawn.cutoff:  # it has fallen within this frame
            return
        first = decisions.graded[row]
        item, crop = decisions.items[first : first + 1].copy(), decisions.picture(row)
        scores = decisions.scores[row].astype("<f4").tobytes()
        winner = Winner(-draw, next(self._order), setup, item, scores, float(decisions.novelty[row]), crop)
        heapq.heappush(drawn.winners, winner)
        self._bytes += crop.nbytes
        if len(drawn.winners) > drawn.capacity or self._bytes > _MAX_WAITING_BYTES:
            highest = heapq.heappop(drawn.winners)
            drawn.cutoff = min(drawn.cutoff, -highest.minus_draw)
            self._bytes -= highest.crop.nbytes


def draws_of(items: Rows) -> Floats:
    """A hash (SplitMix64's) of id and time, so that a replay draws the same again, and a restarted line does not."""
    bits = items["id"].view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + items["seen_s"].view(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53)


@lru_cache(maxsize=8)
def _sold_grades(setup: Setup) -> Flags:
    saleable = {grade.name for grade in setup.product.grades if grade.is_saleable}
    bins = bins_when_ejected(setup.outlets, [grade in saleable for grade in setup.grades])
    return np.array([each.is_accepted for each in bins])
