"""What a monitor is. To add one, write its file and list it in `registry.py`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from sorter.capture.frame import Frame
from sorter.items import Decisions
from sorter.monitors.counts import Counts
from sorter.monitors.notices import Notice
from sorter.view import View, ViewHealth

ROUND_S = 0.2  # outcomes are counted this often


class Duty(NamedTuple):
    """What the line is doing. A replay takes it to be sorting."""

    armed: bool = True
    expects_items: bool = True  # the feeder is bringing real product to be sorted
    stopping: bool = False


class Observation(NamedTuple):
    """Times are on the frames' clock."""

    frame: Frame
    health: ViewHealth
    duty: Duty
    started_s: float  # the run's first frame
    last_item_s: float  # or `started_s`, before any has come
    # Of the last round:
    final: Sequence[Decisions]
    counts: Counts

    @property
    def time_s(self) -> float:
        return self.frame.time_s


class Monitor(ABC):
    """One is made for each run. It works on the frame thread, after the shots have gone, and must be quick."""

    every_s = 0.0  # 0 for every frame, or a multiple of ROUND_S

    def __init__(self, view: View) -> None:
        self.view, self.line = view, view.line
        self.limits = view.line.supervision

    @abstractmethod
    def observe(self, seen: Observation) -> Notice | None:
        """What is wrong now, if anything. It stands until the next call."""
