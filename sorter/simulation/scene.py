"""What goes by the camera and how it looks: everything about a simulated feed that a line file does not say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, pi
from typing import Literal

from sorter.config.line import Line
from sorter.simulation.change import Change
from sorter.simulation.items.sprite import Sprite

_SCAN_ROWS = 100  # of a line camera's frame, whose view has none
_EASY_COVER = 0.3  # of the belt, by the circles that items keep clear around them


@dataclass(frozen=True)
class Scene:
    """The defaults are the reference feed's."""

    size_px: tuple[int, int] = (1920, 600)  # a frame's columns and rows
    frames_per_s: float | None = None  # area cameras; else the line's, else 100

    items_per_s: float = 2000
    mix: Mapping[str, float] | None = None  # weights by class; else every sprite is as likely
    spacing_mm: float = 21  # the least between centres as they enter the picture, touching pairs apart
    margin_mm: float = 1  # kept clear at each side; below zero, items hang over the picture's edge
    touching: float = 0  # the share of items that touch another
    burst_factor: float = 1  # the rate during a burst, over the mean rate
    burst_s: float = 0.1  # there is about one burst a second

    speed_scatter: float | None = None  # standard deviation as a share of the speed; else the line's
    drift: float = 0  # standard deviation of the sideways speed, as a share of the speed
    turn_deg: float = 180  # items lie turned by up to this, either way, from pointing along the travel
    spin_deg_s: float = 0  # standard deviation
    rolls_per_s: float = 0  # standard deviation; shows on sprites that have several views
    bouncing: float = 0  # the share of items that bounce once, in the first half of the picture
    bounce: float = 0.03  # standard deviation of a bounce's change of speed, along and across, as a share

    belt: Literal["black", "blue"] = "blue"  # the blue one is grooved
    belt_bgr: tuple[int, int, int] | None = None  # in place of its usual colour
    belt_marks: float = 0  # spots that travel with it are darker by up to this share; 0.06 is faint
    guides_mm: float = 0  # how much of a fixed steel guide shows at each side; items keep between them
    uneven_light: float = 0.1  # the share of the light that is lost at the darkest corner
    noise: float = 1.5  # standard deviation, in grey levels
    exposure_ms: float = 0.1
    dropped: float = 0  # the share of frames that never arrive
    stamp_grid_ms: float = 0  # frames' stamps fall on a grid this coarse; a USB 2 camera's is 4

    change: Change | None = None  # what goes wrong in mid-run


def scene_for(line: Line, sprites: Sequence[Sprite]) -> Scene:
    """A steady feed of separate items, in a picture as wide as the first bank and ending well before it."""
    bank, mm_per_px = line.ejectors[0], line.camera.mm_per_px
    across_mm = max(bank.first_nozzle_mm + (bank.nozzles - 0.5) * bank.pitch_mm, bank.pitch_mm)
    along_px = min(600, 0.6 * bank.distance_mm / mm_per_px)
    across, along = (2 * max(round(side_px / 2), 1) for side_px in (across_mm / mm_per_px, along_px))
    along = line.sensor.view_rows(along) or _SCAN_ROWS
    spacing_mm = ceil(2 * max(sprite.reach_mm for sprite in sprites))
    items_per_s = _EASY_COVER * across_mm * line.transport.speed_m_s * 1000 / (pi * spacing_mm**2 / 4)
    margin_mm = Scene.margin_mm + (abs(line.opposite_camera.across_mm) if line.opposite_camera else 0)
    return Scene(
        (along, across) if line.sideways else (across, along),
        items_per_s=ceil(items_per_s),
        spacing_mm=spacing_mm,
        margin_mm=margin_mm,
    )
