"""Peanut pods in five grades. docs/simulator.md states the criteria."""

import numpy as np

from sorter.items import Floats, Pixels
from sorter.simulation.items.body import STATIONS, Body, oval, ramp, wobble

GRADES = ("first", "second", "third", "fourth", "fifth")

# Ranges of length in mm, width in mm, and the share of the shell's pits that are stained.
_BUILD = {
    "first": ((38, 45), (14.8, 16.8), (0.0, 0.03)),
    "second": ((31, 36), (12.8, 14.6), (0.02, 0.14)),
    "third": ((22, 29), (10.8, 12.8), (0.06, 0.3)),
    "fourth": ((27, 42), (11.5, 15), (0.0, 0.25)),
    "fifth": ((26, 43), (12, 16), (0.0, 0.3)),
}


def draw_pod(grade: str, rng: np.random.Generator, mm_per_px: float, roll: float) -> tuple[Pixels, float]:
    length_mm, width_mm, stained = (rng.uniform(*limits) for limits in _BUILD[grade])
    profile, sway = pod_shape(rng, deformed=grade == "fourth")
    body = Body(rng, mm_per_px, roll, length_mm, profile * width_mm / 2, sway * length_mm)
    _paint_shell(body, stained)
    if grade == "fifth":
        damage_shell(body)
    return body.lit((0.3, 0.36, 0.42), gloss=0.02), 0.0


def damage_shell(body: Body) -> None:
    (_hole, _crack, _broken_end, _rot)[body.rng.integers(4)](body)


def pod_shape(rng: np.random.Generator, deformed: bool) -> tuple[Floats, Floats]:
    """At each station: the width as a share of the greatest, and how far the axis strays as a share of the length."""
    waist, waist_at, small_lobe = rng.uniform(0.16, 0.33), rng.uniform(-0.08, 0.08), rng.uniform(0.88, 1)
    bend, lumps = rng.uniform(-0.04, 0.04), 0.015
    if deformed:
        lumps, flaw = 0.05, rng.integers(3)
        if flaw == 0:
            bend = rng.choice([-1, 1]) * rng.uniform(0.2, 0.3)
        elif flaw == 1:
            small_lobe, waist, bend = rng.uniform(0.42, 0.6), rng.uniform(0.25, 0.4), bend * 3
        else:
            waist, waist_at, bend = rng.uniform(0.55, 0.63), rng.uniform(-0.25, 0.25), bend * 3
    lobes = small_lobe + (1 - small_lobe) / (1 + np.exp(-9 * (STATIONS - waist_at)))
    profile = oval(rng.uniform(2.7, 3.2)) * lobes * (1 - waist * np.exp(-(((STATIONS - waist_at) / 0.26) ** 2)))
    profile *= 1 + lumps * wobble(rng, 6)
    beak = rng.uniform(-0.06, 0.06) * np.exp((-1 - STATIONS) / 0.09)
    return profile / profile.max(), bend * (STATIONS**2 - 0.4) + beak + lumps * 0.25 * wobble(rng, 3)


def _paint_shell(body: Body, stained: float) -> None:
    rng = body.rng
    body.paint(np.array([118, 172, 208]) * rng.uniform(0.9, 1.08) * (1 - 0.3 * stained) + rng.normal(0, 2, 3))
    body.paint((78, 125, 170), 0.4 * ramp(body.noise(6), 0, 2.5))
    # The net: ribs from tip to tip, with rungs that are out of step from one furrow to the next.
    ribs = body.around * rng.integers(15, 19) / 2 + 0.3 * body.noise(3, 2)
    rungs = body.along * body.length_mm / 2 * np.pi / rng.uniform(1.7, 2.2) + 0.9 * body.noise(1.8, 2)
    pits = ramp(np.abs(np.sin(ribs)), 0.2, 0.9) * ramp(np.abs(np.sin(rungs)), 0.0, 0.8)
    body.paint((62, 108, 150), 0.5 * pits)
    body.height_mm -= 0.12 * pits
    stains = 0.8 * body.noise(1.4) + 0.6 * body.noise(7)
    limit = float(np.quantile(rng.standard_normal(400), 1 - stained)) * 0.85
    body.paint((38, 58, 84), 0.75 * pits * ramp(stains, limit, limit + 0.4))
    body.darken(0.03 * body.noise(0.5))


def _hole(body: Body) -> None:
    rng = body.rng
    edge = body.distance_mm(rng.choice([-1, 1]) * rng.uniform(0.3, 0.6), rng.uniform(-0.4, 0.4), rng.uniform(1, 1.6))
    edge = edge + 0.5 * body.noise(1.6) - rng.uniform(3, 4.8)
    body.paint((190, 218, 232), ramp(edge, 0.7, 0.3))
    body.paint((20, 28, 42), ramp(edge, 0.15, -0.15))
    if rng.random() < 0.7:
        body.paint((84, 92, 178), ramp(edge, -0.6, -2.2))  # the kernel shows


def _crack(body: Body) -> None:
    rng = body.rng
    off_line = np.abs(body.around - rng.uniform(-0.35, 0.35) + 0.07 * body.noise(3)) * body.girth_mm / (2 * np.pi)
    gape = rng.uniform(1.1, 1.9) * ramp(body.along * float(rng.choice([-1, 1])), rng.uniform(-0.8, -0.3), 0.7)
    body.paint((185, 214, 230), ramp(off_line - 1.4 * gape, 0.1, -0.1) * (gape > 0))
    body.paint((22, 28, 52), ramp(off_line - gape, 0.1, -0.2) * (gape > 0))


def _broken_end(body: Body) -> None:
    rng = body.rng
    past_mm = (body.along - rng.uniform(0.55, 0.75)) * body.length_mm / 2 + 0.7 * body.noise(2.5)
    mouth = past_mm + rng.uniform(4.5, 7) * (1 - body.across**2)
    body.paint((190, 218, 232), ramp(mouth, -0.4, 0))
    body.paint((24, 32, 50), ramp(mouth, 0.5, 0.9) * ramp(np.abs(body.across), 0.9, 0.8))
    body.paint((84, 92, 178), ramp(mouth, 1.5, 3.5) * ramp(np.abs(body.across), 0.75, 0.4))
    body.alpha *= ramp(past_mm, 0.1, -0.1)


def _rot(body: Body) -> None:
    rng = body.rng
    edge = body.distance_mm(rng.uniform(-0.6, 0.6), rng.uniform(-0.4, 0.4), 1.4) + 1.1 * body.noise(2.5)
    body.paint((44, 56, 68), 0.88 * ramp(edge - rng.uniform(5, 8), 1.5, -1.5))
