"""A belt that stops while sorting. Shots go by the clock, so every item on its way to the nozzles is then missed."""

from sorter.capture.frame import Frame
from sorter.monitors.halted_items import AreaWatch
from sorter.monitors.halted_scan import ScanWatch
from sorter.monitors.notices import Notice
from sorter.pipeline import Pipeline
from sorter.tracking.area import AreaTracker

_STOPPED_SHARE, _RUNNING_SHARE = 0.2, 0.5  # of the line's speed
_ENCODER_LAG_S = 0.5


class BeltWatch:
    def __init__(self, pipeline: Pipeline) -> None:
        line, tracker = pipeline.line, pipeline.tracker
        self._speed_m_s = line.transport.speed_m_s
        self._picture = AreaWatch(tracker) if isinstance(tracker, AreaTracker) else ScanWatch(line, pipeline.segmenter)
        self._has_run = False

    def by_encoder(self, speed_m_s: float, time_s: float) -> Notice | None:
        """An encoder that is not wired reads 0 from the start, and says nothing about the belt."""
        self._has_run |= speed_m_s > _RUNNING_SHARE * self._speed_m_s
        stopped = self._has_run and speed_m_s < _STOPPED_SHARE * self._speed_m_s
        return Notice.of("belt-stopped", time_s - _ENCODER_LAG_S) if stopped else None

    def by_picture(self, frame: Frame) -> Notice | None:
        """Once the pipeline has had the frame."""
        return self._picture.look(frame)
