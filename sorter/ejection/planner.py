"""From items and their outlets to shots."""

import math

import numpy as np

from sorter.config.line import Line
from sorter.errors import SorterError
from sorter.items import ACCEPT, SHOT, Flags, Floats, Outcome, Reason, Rows
from sorter.tracking.arrival import Arrival, predict_arrival
from sorter.tracking.settled import Motion

_MARGIN_SD = (2.0, 3.0)  # across and along
_MOST_MARGIN_MM = (12.0, 30.0)  # more would blow more neighbours than it gains in hits
_JET_REACH_MM = 6.0  # air moves an item whose centre passes this near to its nozzle
_CLEARANCE_MM = 1.5


class Planner:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._banks = np.array(
            [
                (
                    bank.distance_mm,
                    bank.first_nozzle_mm,
                    bank.pitch_mm,
                    bank.nozzles - 1,
                    first_channel,
                    bank.mirrored,
                    bank.cover,
                    bank.open_lag_ms / 1000,
                    bank.close_lag_ms / 1000,
                    bank.min_pulse_ms / 1000,
                    bank.dwell_ms / 2000,
                )
                for bank, first_channel in zip(line.ejectors, line.first_channels, strict=True)
            ]
        ).T
        self._bystanders = np.empty((4, 0))  # what must get past a bank: the bank, across, when, and known since

    def plan(self, items: Rows, motion: Motion, now_s: Floats) -> Rows:
        """Give the shots for ITEM rows that have their outlets, and fill in each one's place, arrival and outcome."""
        outlet = items["outlet"]
        wanted, bank = outlet != ACCEPT, np.maximum(outlet, 0)
        (
            distance,
            first_nozzle,
            pitch,
            last_nozzle,
            channel,
            mirrored,
            cover,
            open_lag,
            close_lag,
            min_pulse,
            dwell,
        ) = self._banks.take(bank, axis=1)
        arrival = self._arrival(motion, distance)
        items["x_mm"], items["arrives_s"], items["outcome"] = arrival.across_mm, arrival.time_s, Outcome.PASSED
        self._note_bystanders(outlet, motion, arrival, now_s)
        if not wanted.any():
            return np.empty(0, SHOT)

        margin_mm = np.minimum(arrival.sd_mm * _MARGIN_SD, _MOST_MARGIN_MM)
        # There may be an item's centre anywhere in these.
        several = (items["reason"] == Reason.CLUMP) | (items["reason"] == Reason.NEVER_WHOLE)
        reach_mm = motion.half_size_mm * np.maximum(cover, several)[:, None] + margin_mm
        nozzle = (arrival.across_mm - first_nozzle) / pitch
        nearest = np.minimum(np.maximum(np.rint(nozzle), 0), last_nozzle)
        spread = np.maximum(reach_mm[:, 0] / pitch, 0.5 + margin_mm[:, 0] / pitch)
        first = np.minimum(np.maximum(np.ceil(nozzle - spread), 0), nearest)
        last = np.maximum(np.minimum(np.floor(nozzle + spread), last_nozzle), nearest)
        half_s = reach_mm[:, 1] / arrival.speed_mm_s + dwell
        air = np.array([first, last, arrival.time_s - half_s, arrival.time_s + half_s])
        # What cannot be given up, to a neighbour or for want of time, without risking a miss.
        core_s = np.minimum((margin_mm[:, 1] + 1) / arrival.speed_mm_s + dwell, half_s)
        self._spare_bystanders(air, wanted & ~several, bank, arrival, nearest, core_s, now_s)

        earliest_s = now_s + self._line.board.lead_ms / 1000
        open_s = np.maximum(air[2] - open_lag, earliest_s)
        late = open_s + open_lag > arrival.time_s - np.minimum(
            core_s / 2, motion.half_size_mm[:, 1] / arrival.speed_mm_s
        )
        beside = np.abs(nozzle - nearest) * pitch > np.maximum(pitch / 2, _JET_REACH_MM)
        fired = wanted & ~(late | beside)
        items["outcome"][wanted] = np.where(fired[wanted], Outcome.EJECTED, Outcome.ESCAPED)
        items["reason"][wanted & late] = Reason.TOO_LATE
        items["reason"][wanted & beside] = Reason.NO_NOZZLE

        shots = np.empty(len(items), SHOT)
        shots["item_id"], shots["channels"] = items["id"], air[1] - air[0] + 1
        shots["first_channel"] = channel + np.where(mirrored, last_nozzle - air[1], air[0])
        shots["open_s"], shots["close_s"] = open_s, np.maximum(air[3] - close_lag, open_s + min_pulse)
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
        arrival: Arrival,
        nearest: Floats,
        core_s: Floats,
        now_s: Floats,
    ) -> None:
        """Trim `air` (first and last nozzle, start and end) where it would blow an item that should fly on."""
        first_nozzle, pitch = self._banks[1:3].take(bank, axis=1)
        other_bank, other_mm, other_s, known_s = self._bystanders
        clearance_s = _CLEARANCE_MM / arrival.speed_mm_s
        at_once = (other_s > (air[2] - clearance_s)[:, None]) & (other_s < (air[3] + clearance_s)[:, None])
        row, other = (at_once & wanted[:, None]).nonzero()
        place, reach = (other_mm[other] - first_nozzle[row]) / pitch[row], _JET_REACH_MM / pitch[row]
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
            own = (arrival.across_mm[shot] - first_nozzle[shot]) / pitch[shot]
            sure = (_JET_REACH_MM - _MARGIN_SD[0] * arrival.sd_mm[shot, 0]) / pitch[shot]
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
