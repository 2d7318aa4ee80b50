"""One run, from a start to the next stop or fault."""

import time
from dataclasses import dataclass, field

from sorter.daemon.checks import Prepared
from sorter.monitors.notices import Notice
from sorter.runtime.runner import Runner


@dataclass
class Run:
    prepared: Prepared
    runner: Runner
    armed: bool
    camera_losses: int  # before it began
    started_s: float = field(default_factory=time.monotonic)

    # Written by the supervisor.
    ending: bool = False
    speed_m_s: float | None = None  # from the belt's encoder

    # Written by the frame thread.
    ended: bool = False  # what was in view has been decided too
    fault: Notice | None = None  # after which no frame is sorted, so the heartbeat stops
    progress_s: float = field(default_factory=time.monotonic)  # when a frame was last finished
    last_item_s: float = field(default_factory=time.monotonic)
    frames_until_s: float | None = None  # what the frames so far have shown, on their own clock
    missed: int = 0  # frames that were dropped or dark since then
    blocked_since_s: float = float("inf")  # since when most of the picture has been covered
    blind_s: float = 0.0  # for how long dropped frames let items by unseen

    @property
    def settled(self) -> bool:
        return self.ended and not self.runner.waiting
