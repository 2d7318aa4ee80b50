"""A rendered feed in place of a live camera. Its items come only while the feeder runs."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from sorter.capture.frame import Frame
from sorter.capture.frame_clock import clocked
from sorter.capture.pacing import paced
from sorter.capture.slices import sliced
from sorter.config.line import Line
from sorter.errors import SorterError
from sorter.items import Pixels
from sorter.simulation.feed import Feed
from sorter.simulation.produce import KINDS, choose_sprites
from sorter.simulation.scene import scene_for

_MAX_LAP_BYTES = 4e9
_SCENE_KEYS = {"items_per_s", "spacing_mm", "mix", "belt", "dropped", "stamp_grid_ms"}


class SimulatedFeed:
    """One lap is rendered beforehand. After the feeder stops, the lap runs out, as a belt would."""

    real = False
    damaged_frames = 0

    def __init__(self, line: Line, folder: Path, feeding: Callable[[], bool]) -> None:
        camera, chosen = line.camera, line.camera.simulation
        items = chosen.items if chosen.items.lower() in KINDS else str(folder / Path(chosen.items).expanduser())
        sprites = choose_sprites(items, chosen.photo_mm_per_px, chosen.seed)
        scene = scene_for(line, sprites)
        columns, rows = camera.width_px or scene.size_px[0], camera.height_px or scene.size_px[1]
        given = chosen.model_dump(include=_SCENE_KEYS, exclude_none=True)
        scene = replace(scene, size_px=(columns, rows), **given)

        # The picture must fill before a lap can come round.
        filling = Feed(line, sprites, scene, chosen.lap_s, empty_s=0, seed=chosen.seed)
        seconds = filling.duration_s + 3 * filling.frame_s
        if seconds / filling.frame_s * columns * rows * 3 > _MAX_LAP_BYTES:
            raise SorterError(f"One lap would take over {_MAX_LAP_BYTES / 1e9:g} GB. Lower `camera.simulation.lap_s`.")
        self._feed = Feed(line, sprites, scene, seconds, lap_s=chosen.lap_s, empty_s=0, seed=chosen.seed)
        self._line, self._feeding = line, feeding
        self._pictures = list(self._feed.prerender().pictures())
        self._bare = [self._feed.picture(-number) for number in range(1, 5)]
        self.settings: dict[str, Any] = {
            "identity": "simulator",
            "width_px": columns,
            "height_px": rows,
            "feed_mb": round(len({id(image) for image in self._pictures + self._bare}) * columns * rows * 3 / 1e6),
        }

    def __iter__(self) -> Iterator[Frame]:
        sensor = self._line.sensor
        frames = clocked(self._feed.delivered(self._exposed()))
        return paced(sliced(frames, sensor), time.monotonic(), sensor)

    def close(self) -> None:
        pass

    def _exposed(self) -> Iterator[Pixels]:
        feed, place = self._feed, None
        lap_frames, lap_end = round(feed.lap_s / feed.frame_s), int(feed.seconds / feed.frame_s) - 1
        for number in itertools.count():
            if place is None:
                place = 0 if self._feeding() else None
            elif place + 1 == lap_end and self._feeding():
                place = lap_end - lap_frames
            else:
                place = place + 1 if place + 1 < len(self._pictures) else None
            yield self._bare[number % len(self._bare)] if place is None else self._pictures[place]
