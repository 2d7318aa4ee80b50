"""Rendered corn on the rig's line."""

from dataclasses import replace

import numpy as np

from sorter.config.line import Line
from sorter.simulation.feed import Feed
from sorter.simulation.produce import render_sprites
from sorter.simulation.scene import Scene
from tests.daemon.rig import LINE

PLAIN = Line.model_validate(LINE)


def filmed(seconds=2.0, belt="black", line=PLAIN, items_per_s=60):
    scene = Scene((320, 240), items_per_s=items_per_s, spacing_mm=16, belt=belt)
    return list(Feed(line, render_sprites("corn", 2), scene, seconds, empty_s=0))


def lit(frames, gain):
    return [replace(frame, image=(frame.image * gain + 0.5).astype(np.uint8)) for frame in frames]
