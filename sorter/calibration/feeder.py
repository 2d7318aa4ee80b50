"""Seeing that the feeder obeys the board. Every fault relies on "off" to stop the product."""

from collections.abc import Iterator
from itertools import accumulate

from sorter.calibration.finding import Check
from sorter.calibration.operator import Task, agrees
from sorter.calibration.rig import ArmedBoard
from sorter.calibration.session import Session
from sorter.calibration.watching import ejecting_pipeline
from sorter.capture.frame import Frame
from sorter.capture.slices import sliced

_QUIET_S = 2.0  # with no item for this long, the feed has stopped
_RUN_DOWN_S, _RUN_UP_S = 3.0, 10.0  # besides the travel from the feeder to the picture
_FLOWING_ITEMS = 5  # a knock can shake a few loose

_ACTIVE_LOW_CURE = "flash the board with `ACTIVE_LOW=feeder`, and wire it as the firmware's README says under Relays."
_ACTIVE_LOW = (
    "The feeder runs when it is switched off. Cut its power now, and check that it is on the relay's normally open "
    f"contact. If it is, the relay board is on when its input is low: {_ACTIVE_LOW_CURE}"
)
_STUCK_ON = (
    "The feeder runs whether it is switched on or off. Cut its power now. Check that its power goes through the "
    "relay, and that the relay is not stuck. If the relay board is on when its input is low, " + _ACTIVE_LOW_CURE
)
_DEAD = (
    "Switched on, the feeder brought no items. Check that it has power and still holds product, that the belt runs, "
    f"and `supervision.feeder_distance_mm`. If its relay board is on when its input is low, {_ACTIVE_LOW_CURE}"
)
_RUNS_ON = (
    "Switched off, the feeder went on bringing items. Cut its power now. Check that the relay lets go, that the "
    "feeder's controller does not latch on, and `supervision.feeder_distance_mm`."
)
_EMPTIED = (
    "Switched on again, the feeder brought no items, so it may have stopped only because it was empty. "
    "Put more in it, and watch that it stops."
)


def try_feeder(session: Session) -> Check:
    """Off, on, off and on again, judged by the items that the camera sees."""
    if not agrees(session.operator, "feeder", "Does the board switch a feeder?", "yes"):
        return Check("warning", "There is no switched feeder, so nothing stops the product at a fault.")
    session.do(Task.FULL_FEEDER, "Run the belt, and fill the feeder for half a minute's feed. It must stay still.")
    with session.watch(cue="The feeder is now switched on and off twice. No valve fires.") as view:
        problem = _problem(_Feed(session, view.frames))
    if problem:
        return Check("bad", problem)
    session.do(Task.EMPTY_BELT, "Empty the feeder, and let the belt run clear.")
    return Check("good", "The feeder starts when it is switched on, and stops when it is switched off.")


def _problem(feed: "_Feed") -> str | None:
    if not feed.stops(feeder=False):
        return _ACTIVE_LOW if feed.stops(feeder=True) else _STUCK_ON
    if not feed.starts():
        return _DEAD
    if not feed.stops(feeder=False):
        return _RUNS_ON
    return None if feed.starts() else _EMPTIED


class _Feed:
    def __init__(self, session: Session, frames: Iterator[Frame]) -> None:
        self._session, line = session, session.line
        self._frames = sliced(frames, line.sensor)
        self._pipeline = ejecting_pipeline(session, line, line.ejectors[0].name)
        distance_mm = line.supervision.feeder_distance_mm + line.ejectors[0].distance_mm
        self._travel_s = distance_mm / 1000 / line.transport.speed_m_s

    def starts(self) -> bool:
        with self._session.rig.armed(self._session.line, feeder=True) as board:
            counts = (items for _, items in self._watch(board, self._travel_s + _RUN_UP_S))
            return any(seen >= _FLOWING_ITEMS for seen in accumulate(counts))

    def stops(self, *, feeder: bool) -> bool:
        busy_s = self._travel_s  # what has left the feeder may take until then to show
        with self._session.rig.armed(self._session.line, feeder=feeder) as board:
            for since_s, items in self._watch(board, self._travel_s + _RUN_DOWN_S + _QUIET_S):
                busy_s = max(busy_s, since_s) if items else busy_s
                if since_s - busy_s >= _QUIET_S:
                    return True
        return False

    def _watch(self, board: ArmedBoard, seconds: float) -> Iterator[tuple[float, int]]:
        """Each frame's time from now, and its new items."""
        start_s = board.now_s()
        for frame in self._frames:
            board.heartbeat()
            settled = self._pipeline.track(frame)
            yield frame.time_s - start_s, len(settled.reason) if settled else 0
            if frame.time_s - start_s > seconds:
                return
