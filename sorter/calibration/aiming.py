"""The search by handfuls for one bank's timing and its place across."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sorter.calibration.camera_kinds import kind_of
from sorter.calibration.edges import Edge
from sorter.calibration.finding import NotSeen
from sorter.calibration.frame_times import FrameTimes, watch_on_clock
from sorter.calibration.operator import Task, count
from sorter.calibration.session import Session
from sorter.calibration.watching import ejecting_pipeline, fed_items, persisting
from sorter.capture.frame import Conditions
from sorter.config.line import Line
from sorter.items import SHOT, Floats, Rows, ShotResult
from sorter.pipeline import Pipeline
from sorter.tracking.arrival import predict_arrival
from sorter.tracking.settled import Settled

HANDFUL = 20
MOST_HANDFULS = 12  # for one bank, the last of them to prove the result
_LANE_MM = 12  # to each side of an item, while its place is not under test
_USUAL_REACH_MM = 6
_SIDE_RANGE_MM = (-4.0, 20.0)
_LONGEST_ITEM_MM = 50
_SLACK_MS, _LEAST_DOUBT_MS, _LEAST_DOUBT_MM = 6, 0.35, 1.4

# From items' places across and times of arrival, and the allowance that each is to need, to their shots' spans.
Plan = Callable[[Floats, Floats, Floats], tuple[Floats, Floats, Floats, Floats]]


class Thrown(NamedTuple):
    """A handful, with a row for each item and a column for each shot that was fired; in ms and mm."""

    before_air: Floats  # how long before the valve opened the item came
    after_air: Floats
    left_of_air: Floats
    right_of_air: Floats
    blown: int


class Aiming:
    def __init__(self, session: Session, line: Line, index: int, delays_ms: tuple[float, float]) -> None:
        self._session, self._line, self._index, self._bank = session, line, index, line.ejectors[index]
        self._pipeline = ejecting_pipeline(session, line, self._bank.name)
        self.handfuls = 0
        self.frame_times = FrameTimes()
        transport = line.transport
        self.speed_m_s = (transport.speed_m_s**2 + transport.acceleration_m_s2 * self._bank.distance_mm / 500) ** 0.5
        timed = kind_of(line).times_each_item and transport.prediction == "own"
        unseen = 0 if timed else transport.speed_scatter
        jitter_ms = float(np.hypot(0.5, unseen * self._bank.distance_mm)) / self.speed_m_s
        self._body_ms = _LONGEST_ITEM_MM / 2 / self.speed_m_s  # air that meets either end of an item may move it
        self.opening = Edge(-delays_ms[1], -delays_ms[0] + self._body_ms, jitter_ms)
        self.closing = self.opening
        self.left, self.right = Edge(*_SIDE_RANGE_MM, 0.5), Edge(*_SIDE_RANGE_MM, 0.5)

    @property
    def delay_ms(self) -> float:
        """By how much a valve must be switched before an item's arrival on the frames' clock."""
        return (self.closing.value - self.opening.value) / 2

    @property
    def delay_doubt_ms(self) -> float:
        return float(np.hypot(self.opening.doubt, self.closing.doubt)) / 2

    @property
    def lost_air_ms(self) -> float:
        """How much shorter than a pulse its useful air is."""
        return -(self.opening.value + self.closing.value)

    @property
    def offset_mm(self) -> float:
        return (self.right.value - self.left.value) / 2

    def search(self) -> bool:
        """Whether the air was found. Each edge leaves enough handfuls for those after it."""
        least_ms = max(_LEAST_DOUBT_MS, 0.8 * self.opening.jitter)
        self._narrow(self.opening, self._test_opening, least_ms, spare=5)
        if self.opening.at_limit or not self.opening.was_crossed or self.opening.doubt > self._body_ms / 2:
            return False
        mirror_ms = -self.opening.value
        self.closing = Edge(mirror_ms - 10, mirror_ms + 5 + 2 * self._body_ms, self.opening.jitter)
        self._narrow(self.closing, self._test_closing, least_ms, spare=3)
        self._narrow(self.left, self._test_left, _LEAST_DOUBT_MM, spare=2)
        self._narrow(self.right, self._test_right, _LEAST_DOUBT_MM, spare=1)
        return True

    def prove(self, line: Line) -> tuple[int, int]:
        """A handful with the sorter's own shots: how many were blown, and how many were seen."""
        pipeline = ejecting_pipeline(self._session, line, self._bank.name)

        def shoot(settled: Settled, now_s: float) -> Rows:
            return pipeline.decide(settled, Conditions(age_s=now_s - pipeline.now_s)).shots

        seen, _, blown = self._throw(pipeline, shoot)
        return blown, len(seen)

    def _narrow(self, edge: Edge, test: Callable[[], None], doubt: float, spare: int) -> None:
        while self.handfuls < MOST_HANDFULS - spare and (edge.doubt > doubt or not edge.last_was_telling):
            test()
            if len(edge.counts) > 2 and (edge.at_limit or not edge.was_crossed):
                return

    def _test_opening(self) -> None:
        end_ms = self.opening.quantile(0.97) + 2 * _SLACK_MS
        thrown = self._test(self.opening, lambda x, t, need: (x - _LANE_MM, x + _LANE_MM, t + need, t + end_ms))
        self.opening.learn(_in_lane(thrown, thrown.before_air), thrown.blown, -(thrown.before_air + thrown.after_air))

    def _test_closing(self) -> None:
        start_ms = min(self.opening.value, -self.closing.quantile(0.97)) - _SLACK_MS
        thrown = self._test(self.closing, lambda x, t, need: (x - _LANE_MM, x + _LANE_MM, t + start_ms, t - need))
        needs = np.where(thrown.before_air <= self.opening.value, _in_lane(thrown, thrown.after_air), np.inf)
        self.closing.learn(needs, thrown.blown)

    def _test_left(self) -> None:
        thrown = self._test(self.left, lambda x, t, need: (x + need, x + _SIDE_RANGE_MM[1], *self._in_time(t)))
        self.left.learn(self._beside(thrown, thrown.left_of_air, thrown.right_of_air), thrown.blown)

    def _test_right(self) -> None:
        thrown = self._test(self.right, lambda x, t, need: (x - _SIDE_RANGE_MM[1], x - need, *self._in_time(t)))
        self.right.learn(self._beside(thrown, thrown.right_of_air, thrown.left_of_air), thrown.blown)

    def _in_time(self, arrives_ms: Floats) -> tuple[Floats, Floats]:
        half_ms = max(self.lost_air_ms / 2, 0) + _SLACK_MS + 3 * self.opening.jitter
        return arrives_ms - self.delay_ms - half_ms, arrives_ms - self.delay_ms + half_ms

    def _beside(self, thrown: Thrown, tested: Floats, other_side: Floats) -> Floats:
        in_time = (thrown.before_air <= self.opening.value) & (thrown.after_air <= self.closing.value)
        return np.where(in_time & (other_side <= _USUAL_REACH_MM), tested, np.inf)

    def _test(self, edge: Edge, plan: Plan) -> Thrown:
        bank, tests, used = self._bank, edge.tests(HANDFUL), 0
        first_channel, last_nozzle = self._line.first_channels[self._index], bank.nozzles - 1

        def shoot(settled: Settled, now_s: float) -> Rows:
            nonlocal used
            arrival = predict_arrival(settled.motion, bank.distance_mm)
            numbers = used + np.arange(len(arrival.time_s))
            used += len(numbers)
            *sides_mm, open_ms, close_ms = plan(arrival.across_mm, 1000 * arrival.time_s, tests[numbers % HANDFUL])
            first, last = np.rint((np.array(sides_mm) - bank.first_nozzle_mm) / bank.pitch_mm).clip(0, last_nozzle)
            shots = np.zeros(len(numbers), SHOT)
            shots["item_id"], shots["channels"] = numbers, last - first + 1
            shots["first_channel"] = first_channel + (last_nozzle - last if bank.mirrored else first)
            shots["open_s"] = np.maximum(open_ms / 1000, now_s + self._line.board.lead_ms / 1000)
            shots["close_s"] = close_ms / 1000
            return np.asarray(shots[shots["close_s"] > shots["open_s"] + bank.min_pulse_ms / 1000])

        seen, shots, blown = self._throw(self._pipeline, shoot)
        across_mm, arrives_s = seen[:, :1], seen[:, 1:]
        lowest = shots["first_channel"] - first_channel
        first = last_nozzle - (lowest + shots["channels"] - 1) if bank.mirrored else lowest
        left_mm = bank.first_nozzle_mm + first * bank.pitch_mm
        right_mm = left_mm + (shots["channels"] - 1) * bank.pitch_mm
        before_ms, after_ms = 1000 * (shots["open_s"] - arrives_s), 1000 * (arrives_s - shots["close_s"])
        return Thrown(before_ms, after_ms, left_mm - across_mm, across_mm - right_mm, blown)

    def _throw(self, pipeline: Pipeline, shoot: Callable[[Settled, float], Rows]) -> tuple[Floats, Rows, int]:
        """Each item's place and time at the bank, the shots that were fired, and the operator's count."""
        session, name = self._session, self._bank.name

        def attempt() -> tuple[Floats, Rows]:
            session.do(
                Task.HANDFUL,
                f"Handful {self.handfuls + 1}: empty the `{name}` bin and run the belt. "
                f"Put {HANDFUL} items in the feeder, or trickle them in at the cue.",
            )
            seen, sent = [], []
            with (
                watch_on_clock(session, "Feed them now.") as frames,
                session.rig.armed(self._line, feeder=True) as board,
            ):
                for settled in fed_items(self.frame_times.noted(frames), pipeline, HANDFUL, board.heartbeat):
                    arrival = predict_arrival(settled.motion, self._bank.distance_mm)
                    seen.append(np.column_stack([arrival.across_mm, arrival.time_s]))
                    sent.append(shoot(settled, board.now_s()))
                    board.send(sent[-1])
                results = board.finish()
            shots, items = np.concatenate(sent), np.concatenate(seen)
            if abs(len(items) - HANDFUL) > HANDFUL // 4:
                raise NotSeen(f"The camera saw {len(items)} items, not {HANDFUL}. Count them, and feed them apart.")
            return items, shots[np.isin(shots["item_id"], results["item_id"][results["result"] == ShotResult.FIRED])]

        seen, shots = persisting(session, attempt)
        self.handfuls += 1
        text = f"How many are in the `{name}` bin?"
        return seen, shots, session.operator.ask(count("blown", text, 0, max(HANDFUL, len(seen))))


def _in_lane(thrown: Thrown, needs: Floats) -> Floats:
    return np.where(np.maximum(thrown.left_of_air, thrown.right_of_air) <= _USUAL_REACH_MM, needs, np.inf)
