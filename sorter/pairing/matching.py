"""Which sightings of two cameras are of one item."""

from typing import NamedTuple

import numpy as np

from sorter.items import Flags, Floats, Ints, Reason, State
from sorter.pairing.waiting import Crossings
from sorter.tracking.matching import Candidates, assign, neighbours_across

NOBODY = -1
_LEAST_GATE_MM, _GATE_SHARE = 1.5, 0.35  # of an item's size
_SURE_MISSES, _LEAST_SURE_MM = 3, 0.5  # times the usual miss
_MOST_SURE_DOUBT = 0.25  # of an item's size: a nearer partner would have to overlap this one
_SURE_AREA, _LIKELY_AREA = np.log(1.25), np.log(1.6)  # of the ratio, beyond the cameras' usual one
_BOX_SLACK_MM = 1.0
_ONE_ITEM = 1.5  # times the usual area
_MEMORY = 200  # pairs
_MOST_BIAS_MM = (2.0, 5.0)  # across and along; a USB camera's times differ by up to 2 ms at each start


class Match(NamedTuple):
    """One item."""

    lead: int  # the sighting that gives its place and size
    other: int
    reason: Reason = Reason.GRADE  # or why it cannot be sold, whatever the two say


class Matcher:
    """It learns how the two cameras usually differ."""

    def __init__(self) -> None:
        self._bias_mm = np.zeros(2)  # of the opposite camera
        self._log_area_ratio, self._miss_mm, self._usual_mm2 = 0.0, 0.7, 0.0
        self._pairs = 0

    def state(self) -> State:
        usual = np.array([self._log_area_ratio, self._miss_mm, self._usual_mm2])
        return {"bias_mm": self._bias_mm, "usual": usual, "pairs": self._pairs}

    def restore(self, state: State) -> None:
        self._bias_mm, self._pairs = state["bias_mm"], state["pairs"]
        self._log_area_ratio, self._miss_mm, self._usual_mm2 = state["usual"].tolist()

    def pair(self, seen: Crossings, ripe: Flags) -> tuple[Ints, Ints]:
        """The first camera's rows, and their partners. Until one is ripe, a better partner may yet come."""
        first, opposite = (seen.side == 0).nonzero()[0], seen.side.nonzero()[0]
        if not len(first) or not len(opposite):
            return first[:0], first[:0]
        gate_mm = _LEAST_GATE_MM + _GATE_SHARE * np.sqrt(seen.area_mm2) + seen.doubt_mm
        near, partner = neighbours_across(
            seen.across_mm[first], gate_mm[first] + _MOST_BIAS_MM[0], seen.across_mm[opposite]
        )
        one, two = first[near], opposite[partner]
        offset_mm = self._offsets_mm(seen, one, two)
        miss_mm, gate_mm = np.hypot(*offset_mm), gate_mm[one] + seen.doubt_mm[two]
        log_ratio = np.log(seen.area_mm2[two] / seen.area_mm2[one]) - self._log_area_ratio
        likely = ((miss_mm < gate_mm) & (np.abs(log_ratio) < _LIKELY_AREA)).nonzero()[0]
        likely = likely[miss_mm[likely].argsort(kind="stable")]
        match = assign(Candidates(one[likely], two[likely], miss_mm[likely]), len(ripe), len(ripe))
        best = likely[match[one[likely]] == two[likely]]
        doubt_mm = seen.doubt_mm[one[best]] + seen.doubt_mm[two[best]]
        doubt_mm = np.minimum(doubt_mm, _MOST_SURE_DOUBT * np.sqrt(seen.area_mm2[one[best]]))
        sure_mm = _SURE_MISSES * self._miss_mm + _LEAST_SURE_MM + doubt_mm
        sure = (miss_mm[best] < sure_mm) & (np.abs(log_ratio[best]) < _SURE_AREA)
        best = best[sure | ripe[one[best]] | ripe[two[best]]]
        self._learn(offset_mm[:, best], miss_mm[best], log_ratio[best], seen.area_mm2[one[best]])
        return one[best], two[best]

    def settle_rest(self, seen: Crossings, reasons: Ints, free: Flags, ripe: Flags, late: Flags) -> list[Match]:
        """Ripe sightings with no partner of their like. It clears `free` for all that it has used."""
        matches: list[Match] = []
        for row in sorted((free & ripe).nonzero()[0].tolist(), key=lambda row: -seen.area_mm2[row]):
            if not free[row]:
                continue
            others = (free & (seen.side != seen.side[row])).nonzero()[0]
            offset_mm = np.abs(self._offsets_mm(seen, np.full(len(others), row), others))
            half_mm = np.array([seen.half_across_mm, seen.half_along_mm]) + _BOX_SLACK_MM + seen.doubt_mm
            smaller = seen.area_mm2[others] <= seen.area_mm2[row]
            if not late[row] and (~smaller & (offset_mm < half_mm[:, others]).all(axis=0)).any():
                continue  # it is a part of a larger one, whose turn will come
            inside = others[(offset_mm < half_mm[:, [row]]).all(axis=0)].tolist()
            matches += self._explain(row, inside, seen, Reason(reasons[row]))
            free[[row, *inside]] = False
        return matches

    def _explain(self, whole: int, parts: list[int], seen: Crossings, reason: Reason) -> list[Match]:
        if not parts:
            return [Match(whole, NOBODY, Reason.ONE_SIDE)]
        if len(parts) == 1:  # one camera missed a dark half, or the other took in a neighbour
            return [Match(whole, parts[0], Reason.CLUMP if reason == Reason.CLUMP else Reason.NEVER_WHOLE)]
        if reason != Reason.CLUMP and seen.area_mm2[whole] < _ONE_ITEM * self._usual_mm2:
            return [Match(whole, parts[0], Reason.NEVER_WHOLE)]  # the other camera saw it in pieces
        return [Match(part, whole, Reason.CLUMP) for part in parts]

    def _offsets_mm(self, seen: Crossings, one: Ints, two: Ints) -> Floats:
        """Across and along, from `one` to `two`, less what is usual."""
        along_mm = (seen.time_s[two] - seen.time_s[one]) * seen.speed_mm_s[one]
        usual_mm = self._bias_mm[:, None] * (seen.side[two] - seen.side[one])
        return np.asarray(np.array([seen.across_mm[two] - seen.across_mm[one], along_mm]) - usual_mm)

    def _learn(self, offset_mm: Floats, miss_mm: Floats, log_ratio: Floats, area_mm2: Floats) -> None:
        count = len(miss_mm)
        if not count:
            return
        self._pairs = min(self._pairs + count, max(_MEMORY, count))
        self._usual_mm2 += (float(area_mm2.sum()) - count * self._usual_mm2) / self._pairs
        weight = 1 / (self._pairs + 3)  # so that one odd pair at the start does not decide
        bias_mm = self._bias_mm + weight * offset_mm.sum(axis=1)
        self._bias_mm = np.minimum(np.maximum(bias_mm, np.negative(_MOST_BIAS_MM)), _MOST_BIAS_MM)
        self._miss_mm += weight * (float(miss_mm.sum()) - count * self._miss_mm)
        self._log_area_ratio += weight * float(log_ratio.sum())
