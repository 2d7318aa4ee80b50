"""Every monitor, and the calling of each when it is due."""

from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name

from sorter.capture.frame import Frame
from sorter.items import Decisions
from sorter.monitors.counts import Counts
from sorter.monitors.monitor import ROUND_S, Duty, Monitor, Observation
from sorter.monitors.notices import Notice
from sorter.view import View, ViewHealth

# As `file:Class`. Where one fault brings on others, its monitor comes first.
MONITORS = (
    "light:FailedLight",
    "frozen_camera:FrozenCamera",
    "light_colour:LightColour",
    "moved_camera:MovedCamera",
    "blur:Blur",
    "blocked_view:BlockedView",
    "stopped_belt:StoppedBelt",
    "stopped_belt:SilentEncoder",
    "frame_rate:FrameRate",
    "wrong_speed:WrongSpeed",
    "overload:Overload",
    "lost_frames:LostFrames",
    "unpaired:Unpaired",
    "no_items:NoItems",
    "light:LightDrift",
    "belt_speed:BeltSpeed",
    "dirt:Dirt",
    "busy_nozzle:BusyNozzle",
    "reject_jump:RejectJump",
)


class Monitors:
    """Those of one camera in one run."""

    def __init__(self, view: View) -> None:
        self.notices: tuple[Notice, ...] = ()
        self.duty = Duty()
        self._view = view
        self._monitors: list[Monitor] = [resolve_name(f"sorter.monitors.{name}")(view) for name in MONITORS]
        self._standing: dict[Monitor, Notice | None] = dict.fromkeys(self._monitors)
        self._every_frame = [monitor for monitor in self._monitors if not monitor.every_s]
        self._started_s: float | None = None
        self._last_item_s = self._round_s = self._counted_blind_s = 0.0
        self._busy_s = self._grading_s = 0.0
        self._rounds = 0
        self._uncounted: list[Decisions] = []
        self._final: list[Decisions] = []
        self._counts = Counts()

    def count(self, final: list[Decisions]) -> None:
        self._uncounted += final

    def count_time(self, busy_s: float, grading_s: float) -> None:
        self._busy_s += busy_s
        self._grading_s += grading_s

    def observe(self, frame: Frame, settled_items: bool) -> ViewHealth:
        if self._started_s is None:
            self._started_s = self._last_item_s = self._round_s = frame.time_s
        if settled_items:
            self._last_item_s = frame.time_s
        health, due = self._view.health(frame), self._every_frame
        if frame.time_s - self._round_s >= ROUND_S:
            due = self._end_round(frame.time_s, health.blind_s)
        seen = Observation(frame, health, self.duty, self._started_s, self._last_item_s, self._final, self._counts)
        for monitor in due:
            self._standing[monitor] = monitor.observe(seen)
        self.notices = tuple(filter(None, self._standing.values()))
        return health

    def _end_round(self, time_s: float, blind_s: float) -> list[Monitor]:
        """Gives the monitors that are due."""
        self._final, self._uncounted = self._uncounted, []
        counts = Counts.of(self._final, time_s - self._round_s, blind_s - self._counted_blind_s)
        self._counts = replace(counts, busy_s=self._busy_s, grading_s=self._grading_s)
        self._busy_s = self._grading_s = 0.0
        self._round_s, self._counted_blind_s = time_s, blind_s
        self._rounds += 1
        return [monitor for monitor in self._monitors if self._rounds % (round(monitor.every_s / ROUND_S) or 1) == 0]


class LineMonitors:
    """Those of one run. Any thread may read `notices` and set `duty`.

    Each camera has its own. The outcomes are counted once, with the first camera's.
    """

    def __init__(self, views: Sequence[View]) -> None:
        self.notices: tuple[Notice, ...] = ()
        self.duty = Duty()
        self._sides = [Monitors(view) for view in views]

    def count(self, final: list[Decisions]) -> None:
        self._sides[0].count(final)

    def count_time(self, busy_s: float = 0, grading_s: float = 0) -> None:
        """What a live line has spent on a frame, or on grading within that."""
        for side in self._sides:
            side.count_time(busy_s, grading_s)

    def observe(self, frame: Frame, settled_items: bool) -> ViewHealth:
        own = self._sides[frame.side]
        own.duty = self.duty
        health = own.observe(frame, settled_items)
        self.notices = tuple(notice.of_side(side) for side, each in enumerate(self._sides) for notice in each.notices)
        return health
