"""From items and their outlets to shots."""

import math
from typing import NamedTuple

import numpy as np

from sorter.config.line import Line
from sorter.errors import SorterError
from sorter.items import ACCEPT, SHOT, Flags, Floats, Outcome, Reason, Rows, State
from sorter.tracking.arrival import Arrival, predict_arrival
from sorter.tracking.settled import Motion

_MARGIN_SD = (2.0, 3.0)  # across and along
_MOST_MARGIN_MM = (12.0, 30.0)  # more would blow more neighbours than it gains in hits
_JET_REACH_MM = 6.0  # air moves an item whose centre passes this near to its nozzle
_CLEARANCE_MM = 1.5


class _Banks(NamedTuple):
    """Figures of banks, one entry a bank or an item."""

    distance_mm: Floats
    first_nozzle_mm: Floats
    pitch_mm: Floats
    last_nozzle: Floats
    first_channel: Floats
    mirrored: Floats
    cover: Floats
    open_lag_s: Floats
    close_lag_s: Floats
    min_pulse_s: Floats
    half_dwell_s: Floats

    @classmethod
    def of(cls, line: Line) -> "_Banks":
        def column(key: str) -> Floats:
            return np.array([getattr(bank, key) for bank in line.ejectors], np.float64)

        return cls(
            distance_mm=column("distance_mm"),
            first_nozzle_mm=column("first_nozzle_mm"),
            pitch_mm=column("pitch_mm"),
            last_nozzle=column("nozzles") - 1,
            first_channel=np.array(line.first_channels, np.float64),
            mirrored=column("mirrored"),
            cover=column("cover"),
            open_lag_s=column("open_lag_ms") / 1000,
            close_lag_s=column("close_lag_ms") / 1000,
            min_pulse_s=column("min_pulse_ms") / 1000,
            half_dwell_s=column("dwell_ms") / 2000,
        )


class Planner:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._banks = np.array(_Banks.of(line))  # as one table, so that one call gives each item its bank
        self._bystanders = np.empty((4, 0))  # what must get past a bank: the bank, across, when, and known since

    def state(self) -> State:
        return {"bystanders": self._bystanders}

    def restore(self, state: State) -> None:
        self._bystanders = state["bystanders"]

    def plan(self, items: Rows, motion: Motion, now_s: Floats) -> Rows:
        """Give the shots for ITEM rows that have their outlets, and fill in each one's place, arrival and outcome."""
        outlet = items["outlet"]
        wanted, bank = outlet != ACCEPT, np.maximum(outlet, 0)
        banks = _Banks(*self._banks.take(bank, axis=1))
        arrival = self._arrival(motion, banks.distance_mm)
        items["x_mm"], items["arrives_s"], items["outcome"] = arrival.across_mm, arrival.time_s, Outcome.PASSED
        self._note_bystanders(outlet, motion, arrival, now_s)
        if not wanted.any():
            return np.empty(0, SHOT)

        margin_mm = np.minimum(arrival.sd_mm * _MARGIN_SD, _MOST_MARGIN_MM)
        # There may be an item's centre anywhere in these.
        several = (items["reason"] == Reason.CLUMP.value) | (items["reason"] == Reason.NEVER_WHOLE.value)
        reach_mm = motion.half_size_mm * np.maximum(banks.cover, several)[:, None] + margin_mm
        nozzle = (arrival.across_mm - banks.first_nozzle_mm) / banks.pitch_mm
        nearest = np.minimum(np.maximum(np.rint(nozzle), 0), banks.last_nozzle)
        spread = np.maximum(reach_mm[:, 0] / banks.pitch_mm, 0.5 + margin_mm[:, 0] / banks.pitch_mm)
        first = np.minimum(np.maximum(np.ceil(nozzle - spread), 0), nearest)
        last = np.maximum(np.minimum(np.floor(nozzle + spread), banks.last_nozzle), nearest)
        half_s = reach_mm[:, 1] / arrival.speed_mm_s + banks.half_dwell_s
        air = np.array([first, last, arrival.time_s - half_s, arrival.time_s + half_s])
        # What cannot be given up, to a neighbour or for want of time, without risking a miss.
        core_s = np.minimum((margin_mm[:, 1] + 1) / arrival.speed_mm_s + banks.half_dwell_s, half_s)
        self._spare_bystanders(air, wanted & ~several, bank, banks, arrival, nearest, core_s, now_s)

        earliest_s = now_s + self._line.board.lead_ms / 1000
        open_s = np.maximum(air[2] - banks.open_lag_s, earliest_s)
        late = open_s + banks.open_lag_s > arrival.time_s - np.minimum(
            core_s / 2, motion.half_size_mm[:, 1] / arrival.speed_mm_s
        )
        beside = np.abs(nozzle - nearest) * banks.pitch_mm > np.maximum(banks.pitch_mm / 2, _JET_REACH_MM)
        fired = wanted & ~(late | beside)
        items["outcome"][wanted] = np.where(fired[wanted], Outcome.EJECTED.value, Outcome.ESCAPED.value)
        items["reason"][wanted & late] = Reason.TOO_LATE
        items["reason"][wanted & beside] = Reason.NO_NOZZLE

        shots = np.empty(len(items), SHOT)
        shots["item_id"], shots["channels"] = items["id"], air[1] - air[0] + 1
        shots["first_channel"] = banks.first_channel + np.where(banks.mirrored, banks.last_nozzle - air[1], air[0])
        shots["open_s"], shots["close_s"] = open_s, np.maximum(air[3] - banks.close_lag_s, open_s + banks.min_pulse_s)
        return shots.compress(fired)

    def _arrival(self, motion: Motion, distance_mm: Floats | float) -> Arrival:
        arrival = predict_arrival(motion, distance_mm)
        return arrival._replace(time_s=arrival.time_s - self._line.camera.delay_ms / 1000)

    def _note_bystanders(self, outlet: np.ndarray, motion: Motion, arrival: Arrival, now_s: Floats) -> None:
        parts = [self._bystanders[:, self._bystanders[2] > now_s.min()]]
        for index, bank in enumerate(self._line.ejectors):
            passing = (outlet == ACCEPT) | (outlet > index)
            there = self._arrival(motion, bank.distance_mm) if len(self._line.ejectors) > 1 else arrival
            parts.append(np.array([np.full(len(outlet), index), there.across_mm, there.time_s, now_s])[:, passing])
        self._bystanders = np.concatenate(parts, axis=1)

    def _spare_bystanders(
        self,
        air: Floats,
        wanted: Flags,
        bank: np.ndarray,
        banks: _Banks,
        arrival: Arrival,
        nearest: Floats,
        core_s: Floats,
        now_s: Floats,
    ) -> None:
        """Trim `air` (first and last nozzle, start and end) where it would blow an item that should fly on."""
        other_bank, other_mm, other_s, known_s = self._bystanders
        clearance_s = _CLEARANCE_MM / arrival.speed_mm_s
        at_once = (other_s > (air[2] - clearance_s)[:, None]) & (other_s < (air[3] + clearance_s)[:, None])
        row, other = (at_once & wanted[:, None]).nonzero()
        place, reach = (
            (other_mm[other] - banks.first_nozzle_mm[row]) / banks.pitch_mm[row],
            _JET_REACH_MM / banks.pitch_mm[row],
        )
        blown = (other_bank[other] == bank[row]) & (place > air[0, row] - reach) & (place < air[1, row] + reach)
        blown &= (known_s[other] <= now_s[row]) & (now_s[row] < other_s[other])
        for pair in blown.nonzero()[0].tolist():
            shot, passes_s = row[pair], other_s[other[pair]]
            apart_s = passes_s - arrival.time_s[shot]
            if abs(apart_s) - clearance_s[shot] >= core_s[shot]:
                if apart_s < 0:
                    air[2, shot] = max(air[2, shot], passes_s + clearance_s[shot])
                else:
                    air[3, shot] = min(air[3, shot], passes_s - clearance_s[shot])
                continue
            if place[pair] < nearest[shot]:
                first, last = max(air[0, shot], math.ceil(place[pair] + reach[pair])), air[1, shot]
            else:
                first, last = air[0, shot], min(air[1, shot], math.floor(place[pair] - reach[pair]))
            own = (arrival.across_mm[shot] - banks.first_nozzle_mm[shot]) / banks.pitch_mm[shot]
            sure = (_JET_REACH_MM - _MARGIN_SD[0] * arrival.sd_mm[shot, 0]) / banks.pitch_mm[shot]
            if first <= last and first - sure <= own <= last + sure:
                air[:2, shot] = first, last


def timing_margin_s(line: Line, frame_period_s: float = 0.0) -> float:
    """The time to spare between an item's first sighting and the first bank."""
    speed, distance_m = line.transport.speed_m_s, line.ejectors[0].distance_mm / 1000
    final_speed = math.sqrt(speed**2 + 2 * line.transport.acceleration_m_s2 * distance_m)
    return 2 * distance_m / (speed + final_speed) - line.reaction_s - frame_period_s


def check_timing(line: Line, frame_period_s: float = 0.0) -> None:
    margin_s, bank = timing_margin_s(line, frame_period_s), line.ejectors[0]
    if margin_s < 0:
        needed_s = line.reaction_s + frame_period_s
        needed_mm = bank.distance_mm - 1000 * margin_s * line.transport.speed_m_s
        raise SorterError(
            f"The nozzles of bank `{bank.name}` are too near to be reached in time: items get there in "
            f"{1000 * (margin_s + needed_s):.1f} ms, but seeing, grading and opening a valve take up to "
            f"{1000 * needed_s:.1f} ms. Move the bank so that `distance_mm` is at least {math.ceil(needed_mm)} plus "
            "an item's length, or lower `speed_m_s`."
        )
