"""The line file's `supervision` section: when the daemon warns and faults."""

from pydantic import Field

from sorter.config.files import Section


class Supervision(Section):
    # Faults
    least_light: float = Field(0.7, gt=0, lt=1)  # as a share of the background's brightness
    light_patch_px: tuple[int, int, int, int] | None = None  # something pale that is always in view: left, top, ...
    frozen_ms: float = Field(100, ge=20, le=1e9)
    dark_belt_empty_s: float = Field(5, gt=0)  # on a dark belt, a feed that shows nothing may be a failed light
    most_ungraded: float = Field(0.05, gt=0, le=1)  # the share of items that there was no time to grade or see
    most_escaped: float = Field(0.02, gt=0, le=1)  # the share of the items meant for ejection
    most_shift_mm: float = Field(1.5, gt=0)  # of the fixed parts in the picture, across the belt

    # Warnings
    light_drift: float = Field(0.15, gt=0)
    speed_change: float = Field(0.05, gt=0)
    busy_nozzle: float = Field(3, gt=1)  # times its neighbours' shots
    reject_jump: float = Field(0.1, gt=0, le=1)  # a change in the share of items ejected

    # Stopping
    feeder_distance_mm: float = Field(1000, ge=0, le=50_000)  # from the feeder's lip to the picture
    longest_stop_s: float = Field(10, gt=0, le=600)  # for items that keep coming after that distance has run out

    # Recordings
    ring_s: float = Field(4, ge=0, le=600)  # of frames before an alarm
    ring_mb: float = Field(120, ge=0, le=100_000)

    real_time: bool = True  # take that priority, where it is allowed
    control_group: str | None = None  # its members may drive the daemon too
