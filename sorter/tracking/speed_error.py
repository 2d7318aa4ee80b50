"""A second opinion on the speed that shots are aimed by, from the pictures alone."""

from typing import NamedTuple

from sorter.config.line import Line

_AIM_SLACK_MM = 2  # of the air that an item gets beyond its centre


class SpeedError(NamedTuple):
    ratio: float  # of the speed that the pictures show to the one that shots are aimed by
    since_s: float


def speed_tolerance(line: Line) -> float:
    """By what share the speed may be wrong before shots that are timed by it begin to miss."""
    speed_m_s = line.transport.speed_m_s
    slack = min((_AIM_SLACK_MM + bank.dwell_ms * speed_m_s / 2) / bank.distance_mm for bank in line.ejectors)
    return line.transport.speed_scatter + slack
