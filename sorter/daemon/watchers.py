"""What takes seconds or minutes to show: overload, which is a fault, and the warnings."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from sorter.config.line import Line
from sorter.daemon.run import Run
from sorter.daemon.statistics import Statistics, window
from sorter.items import Floats, Pixels
from sorter.monitors.notices import Notice
from sorter.tracking.area import AreaTracker
from sorter.vision.belt.background import Background

_OVERLOAD_S, _SOONEST_S, _LEAST_FAILED = 5, 2, 10
_ENOUGH_ITEMS = 200
_JUMP_S, _JUMP_SD = 10, 4
_ENOUGH_SHOTS = 50
_NEIGHBOURS = np.array([-5, -4, -3, 3, 4, 5])  # nearer ones fire at the same item
_DIRT_MM, _DIRT_LEVELS, _DIRT_SHARE = 3, 20, 0.2
_NO_PRODUCT_S = 30


def overload(line: Line, statistics: Statistics, now_s: float) -> Notice | None:
    spell = window(list(statistics.spells), _OVERLOAD_S, _ENOUGH_ITEMS)[0]
    if spell.seconds < _SOONEST_S:
        return None
    since_s, limits = now_s - spell.seconds, line.supervision
    blind = spell.blind_s / spell.seconds
    late = blind + (1 - blind) * spell.no_time / max(spell.items, 1)
    if late > limits.most_ungraded and (spell.no_time >= _LEAST_FAILED or blind > limits.most_ungraded):
        return Notice.of("too-late", since_s if blind else None, percent=round(100 * min(late, 1)))
    escaped = spell.escaped.total()
    if escaped >= _LEAST_FAILED and escaped > limits.most_escaped * spell.wanted:
        reason = spell.escaped.most_common(1)[0][0]
        return Notice.of("too-many-escaped", since_s, percent=round(100 * escaped / spell.wanted), reason=reason)
    return None


def warnings_of(line: Line, run: Run, statistics: Statistics, now_s: float) -> Iterator[Notice]:
    pipeline, light, limits = run.runner.pipeline, run.prepared.watch.light, line.supervision
    if abs(light - 1) > limits.light_drift:
        yield Notice.of("light-drift", percent=round(100 * light))
    if now_s - run.last_item_s > _NO_PRODUCT_S:
        yield Notice.of("no-product", seconds=round(now_s - run.last_item_s))
    speed_m_s, expected_m_s = run.speed_m_s, line.transport.speed_m_s
    if (
        speed_m_s is None
        and isinstance(pipeline.tracker, AreaTracker)
        and run.runner.last_final_id >= _ENOUGH_ITEMS / 4
    ):
        speed_m_s = float(pipeline.tracker.flow.velocity_mm_s[1]) / 1000
    if speed_m_s is not None and abs(speed_m_s / expected_m_s - 1) > limits.speed_change:
        yield Notice.of("belt-speed", measured_m_s=round(speed_m_s, 2), expected_m_s=round(expected_m_s, 2))
    slow_ones = (
        dirt(line, run.prepared.reference, pipeline.segmenter.colour),
        busy_nozzle(line, statistics.recent_shots),
        reject_jump(line, statistics),
    )
    yield from filter(None, slow_ones)


def dirt(line: Line, stored: Background, colour: Pixels) -> Notice | None:
    """The background takes in whatever stays put, so dirt is where it has left the stored one by more than the rest."""
    gain = sum(cv2.mean(colour)) / max(sum(cv2.mean(stored.colour)), 1)
    allowed = cv2.convertScaleAbs(stored.colour, alpha=_DIRT_SHARE, beta=_DIRT_LEVELS)
    excess = cv2.subtract(cv2.absdiff(colour, cv2.convertScaleAbs(stored.colour, alpha=gain)), allowed)
    dirty = cv2.bitwise_not(cv2.inRange(excess, (0, 0, 0), (0, 0, 0)))
    cell_mm = stored.step * line.camera.mm_per_px
    if cv2.countNonZero(dirty) < (_DIRT_MM / cell_mm) ** (2 if stored.height_px else 1):
        return None
    sideways = bool(stored.height_px) and line.transport.direction in ("left", "right")
    return Notice.of("dirt", across_mm=round(cell_mm * int(dirty.sum(axis=int(sideways)).argmax())))


def busy_nozzle(line: Line, shots: Floats) -> Notice | None:
    for bank, first in zip(line.ejectors, line.first_channels, strict=True):
        own = shots[first : first + bank.nozzles]
        nozzle = int(own.argmax())
        beside = nozzle + _NEIGHBOURS
        beside = beside[(beside >= 0) & (beside < bank.nozzles)]
        if own[nozzle] >= _ENOUGH_SHOTS and len(beside):
            # The busier side, since the feed has an edge; and with room for chance.
            usual = float(own[beside].max())
            if own[nozzle] > line.supervision.busy_nozzle * (usual + math.sqrt(usual)):
                return Notice.of("busy-nozzle", bank=bank.name, nozzle=nozzle, times=round(own[nozzle] / max(usual, 1)))
    return None


def reject_jump(line: Line, statistics: Statistics) -> Notice | None:
    """Down as well as up: a sorter that has stopped seeing defects rejects less."""
    spells = list(statistics.spells)
    recent, used = window(spells, _JUMP_S, _ENOUGH_ITEMS)
    before = window(spells[used:], math.inf)[0]
    if before.items < _ENOUGH_ITEMS:
        return None
    share = (recent.wanted + before.wanted) / (recent.items + before.items)
    chance = _JUMP_SD * math.sqrt(share * (1 - share) * (1 / recent.items + 1 / before.items))
    if abs(recent.reject_share - before.reject_share) <= max(line.supervision.reject_jump, chance):
        return None
    percents = round(100 * before.reject_share), round(100 * recent.reject_share)
    return Notice.of("reject-jump", before_percent=percents[0], percent=percents[1])
