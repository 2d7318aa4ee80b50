"""One run, from a start to the next stop or fault."""

from dataclasses import dataclass, field

from sorter.monitors.notices import Notice
from sorter.runtime.runner import Runner
from sorter.tracking.fines import Fines


@dataclass
class Run:
    runner: Runner
    armed: bool
    camera_losses: list[int]  # of each camera, before it began
    started_s: float

    # Written by the supervisor.
    ending: bool = False
    speed_m_s: float | None = None  # from the belt's encoder
    recorded_fines: Fines = field(default_factory=Fines)

    # Written by the frame thread.
    progress_s: float = 0.0  # when a frame was last finished
    last_item_s: float = 0.0
    fault: Notice | None = None  # after which no frame is sorted, so the heartbeat stops
    ended: bool = False  # what was in view has been decided too

    @property
    def dry(self) -> bool:
        return self.runner.dry

    @property
    def sorts(self) -> bool:
        return self.armed and not self.dry

    @property
    def settled(self) -> bool:
        return self.ended and not self.runner.waiting
