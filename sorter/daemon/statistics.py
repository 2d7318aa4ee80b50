"""Counts and rates since the daemon began, and over its last seconds and minutes."""

import copy
import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from sorter.config.line import Line
from sorter.items import ACCEPT, Decisions, Outcome, Reason
from sorter.runtime.latency import LatencyHistogram
from sorter.runtime.tally import Tally

_KEPT_SPELLS = 1500  # five minutes of them
_TREND_S, _TREND_POINTS = 5, 720
_RATE_S = 3
_NOZZLE_MEMORY_S = 60


@dataclass
class Spell:
    """What became final in some stretch of time."""

    seconds: float = 0
    blind_s: float = 0
    items: int = 0
    area_mm2: float = 0
    wanted: int = 0  # meant for ejection
    no_time: int = 0
    escaped: Counter[str] = field(default_factory=Counter)  # by reason; a dry run's are left out

    def __iadd__(self, other: "Spell") -> Self:
        self.seconds += other.seconds
        self.blind_s += other.blind_s
        self.items += other.items
        self.area_mm2 += other.area_mm2
        self.wanted += other.wanted
        self.no_time += other.no_time
        if other.escaped:
            self.escaped += other.escaped
        return self

    @property
    def items_per_s(self) -> float:
        return self.items / self.seconds if self.seconds else 0.0

    @property
    def reject_share(self) -> float:
        return self.wanted / self.items if self.items else 0.0


class Statistics:
    def __init__(self, line: Line) -> None:
        self.tally, self.latency = Tally(), LatencyHistogram()  # each run's Runner adds to these
        self.unseen_items = 0.0  # estimated, from the rate and the time for which frames were missing
        self.shots = np.zeros(line.channels, np.int64)
        self.recent_shots = np.zeros(line.channels)  # fading
        self.trend: deque[dict[str, Any]] = deque(maxlen=_TREND_POINTS)
        self.spells: deque[Spell] = deque(maxlen=_KEPT_SPELLS)  # newest first, since `forget`
        self._untrended = Spell()
        self._latency_marks = deque([self.latency.counts.copy()], maxlen=2)
        self._rates: deque[Spell] = deque(maxlen=64)

    def forget(self) -> None:
        """What came before is no guide to what comes now."""
        self.spells.clear()
        self.recent_shots[:] = 0

    def add(self, final: Sequence[Decisions], seconds: float, blind_s: float, grams_per_mm2: float | None) -> None:
        spell = Spell(seconds, blind_s)
        self.recent_shots *= max(1 - seconds / _NOZZLE_MEMORY_S, 0)
        if final:
            self._count(final, spell)
        self.spells.appendleft(spell)
        self._rates.appendleft(spell)
        lately = self.lately()
        self.unseen_items += blind_s * lately.items / max(lately.seconds - lately.blind_s, seconds / 10)
        self._untrended += spell
        if self._untrended.seconds >= _TREND_S:
            point, self._untrended = self._untrended, Spell()
            p99_ms = self._latency_since(self._latency_marks[-1])["p99"]
            self._latency_marks.append(self.latency.counts.copy())
            figures = {"reject_share": round(point.reject_share, 4), "p99_ms": p99_ms}
            self.trend.append({"time": time.time()} | rates(point, grams_per_mm2) | figures)

    def lately(self) -> Spell:
        return window(list(self._rates), _RATE_S)[0]

    def recent_latency_ms(self) -> dict[str, float | None]:
        return self._latency_since(self._latency_marks[0])

    def _latency_since(self, counts: np.ndarray) -> dict[str, float | None]:
        since = copy.copy(self.latency)
        since.counts = self.latency.counts - counts
        return since.percentiles_ms()

    def _count(self, final: Sequence[Decisions], spell: Spell) -> None:
        items = joined([decisions.items for decisions in final])
        shots = joined([decisions.shots for decisions in final])
        escaped = items["outcome"] == Outcome.ESCAPED
        spell.items, spell.area_mm2 = len(items), float(items["area_mm2"].sum())
        spell.wanted = int(np.count_nonzero(items["outlet"] != ACCEPT))
        spell.no_time = int(np.count_nonzero(items["reason"] == Reason.NO_TIME))
        if escaped.any():
            reasons = Counter(items["reason"][escaped].tolist())
            spell.escaped = Counter({Reason(key).label: n for key, n in reasons.items() if key != Reason.DRY_RUN})
            shots = shots[~np.isin(shots["item_id"], items["id"][escaped])]
        first, size = shots["first_channel"], len(self.shots) + 1
        fired = (np.bincount(first, minlength=size) - np.bincount(first + shots["channels"], minlength=size)).cumsum()
        self.shots += fired[:-1]
        self.recent_shots += fired[:-1]


def joined(tables: Sequence[np.ndarray]) -> np.ndarray:
    """Many times quicker than np.concatenate, which compares the fields of each."""
    return np.frombuffer(b"".join(table.tobytes() for table in tables), tables[0].dtype)


def window(spells: Sequence[Spell], seconds: float, items: int = 0) -> tuple[Spell, int]:
    """The sum of the first spells that together are at least this long and this full, and how many they are."""
    total, used = Spell(), 0
    for spell in spells:
        if total.seconds >= seconds and total.items >= items:
            break
        total += spell
        used += 1
    return total, used


def rates(spell: Spell, grams_per_mm2: float | None) -> dict[str, float | None]:
    kg_per_h = 3.6 * spell.area_mm2 * grams_per_mm2 / spell.seconds if grams_per_mm2 and spell.seconds else 0.0
    return {"items_per_s": round(spell.items_per_s, 1), "kg_per_h": round(kg_per_h, 1) if grams_per_mm2 else None}
