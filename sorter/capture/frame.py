"""A picture with its time, and the interface of everything that makes them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from sorter.items import Pixels


class Conditions(NamedTuple):
    """What the world outside the picture allowed. A recording keeps it, so that replay decides as the line did."""

    age_s: float = 0.0  # how long after the frame's last row its shots are expected to reach the port
    grade_limit: int | None = None  # how many crops there is time to grade
    speed_m_s: float | None = None  # the belt's, where an encoder measures it
    one_look: bool = False  # there is no time for more looks at close calls


@dataclass(frozen=True, slots=True)
class Frame:
    image: Pixels  # rows x columns x (blue, green, red); never written to
    time_s: float  # of the exposure, or of the first row in line scan; on a live line, time.monotonic()'s base
    sequence: int  # a gap means dropped frames
    conditions: Conditions = Conditions()
    side: int = 0  # 1 for the opposite camera's


FrameSource = Iterable[Frame]


class Gaps:
    """Counts the frames that are missing from a sequence."""

    def __init__(self) -> None:
        self.dropped = 0
        self._expected: dict[int, int] = {}  # by side

    def count(self, frame: Frame) -> Frame:
        self.dropped += max(frame.sequence - self._expected.get(frame.side, frame.sequence), 0)
        self._expected[frame.side] = frame.sequence + 1
        return frame
