"""A rendered feed in place of a live camera. Its items come only while the feeder runs."""

import itertools
import math
import threading
import time
from collections import deque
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
from sorter.simulation.feed.opposite import feed_sides
from sorter.simulation.items.sides import with_two_sides
from sorter.simulation.items.sprite import Sprite
from sorter.simulation.produce import KINDS, choose_sprites
from sorter.simulation.scene import Scene, scene_for

_MAX_LAP_BYTES = 4e9
_LONGEST_BEAT_S, _KEPT_BEATS = 1.0, 1000
_SCENE_KEYS = {"items_per_s", "spacing_mm", "mix", "belt", "dropped", "stamp_grid_ms"}


class SimulatedBelt:
    """One lap, rendered beforehand for each camera. After the feeder stops, the lap runs out, as a belt would.

    It moves in beats, each of which is a whole number of every camera's frames, so that they stay in step.
    """

    def __init__(self, line: Line, folder: Path, feeding: Callable[[], bool]) -> None:
        self.line, self._feeding = line, feeding
        sprites, scene = _sprites_and_scene(line, folder)
        chosen = line.camera.simulation
        # The picture must fill before a lap can come round.
        filling = feed_sides(Feed(line, sprites, scene, chosen.lap_s, empty_s=0, seed=chosen.seed))
        self.beat_s = _beat_s([feed.frame_s for feed in filling])
        self._lap_beats = math.ceil(chosen.lap_s / self.beat_s - 1e-9)
        lap_s = self._lap_beats * self.beat_s
        seconds = max(feed.duration_s for feed in filling) + 3 * self.beat_s + (lap_s - chosen.lap_s)
        if sum(seconds / feed.frame_s * math.prod(feed.scene.size_px) * 3 for feed in filling) > _MAX_LAP_BYTES:
            raise SorterError(f"One lap would take over {_MAX_LAP_BYTES / 1e9:g} GB. Lower `camera.simulation.lap_s`.")
        self.feeds = feed_sides(Feed(line, sprites, scene, seconds, lap_s=lap_s, empty_s=0, seed=chosen.seed))
        self.pictures = [list(feed.prerender().pictures()) for feed in self.feeds]
        self._lap_end, self._end = (
            int(seconds / self.beat_s) - 1,
            max(feed.duration_s for feed in self.feeds) / self.beat_s,
        )
        self._places: deque[int | None] = deque([None], maxlen=_KEPT_BEATS)
        self._beats = 1
        self._lock = threading.Lock()
        self._began_s: float | None = None

    def next_beat(self) -> tuple[int, float]:
        """Its number, and its time on the monotonic clock."""
        with self._lock:
            self._began_s = self._began_s or time.monotonic()
            beat = math.ceil((time.monotonic() - self._began_s) / self.beat_s)
            return beat, self._began_s + beat * self.beat_s

    def place(self, beat: int) -> int | None:
        """Which of the feed's beats this one shows; None for bare belt."""
        with self._lock:
            while self._beats <= beat:
                self._places.append(self._after(self._places[-1]))
                self._beats += 1
            return self._places[max(beat - self._beats, -len(self._places))]

    def _after(self, place: int | None) -> int | None:
        if place is None:
            return 0 if self._feeding() else None
        if place + 1 == self._lap_end and self._feeding():
            return self._lap_end - self._lap_beats
        return place + 1 if place + 1 < self._end else None


class SimulatedFeed:
    """One of the belt's cameras."""

    real = False
    damaged_frames = 0

    def __init__(self, belt: SimulatedBelt, side: int) -> None:
        self._belt, self._feed, self._pictures = belt, belt.feeds[side], belt.pictures[side]
        self._bare = [self._feed.picture(-number - 1000) for number in range(1, 5)]
        columns, rows = self._feed.scene.size_px
        self.settings: dict[str, Any] = {
            "identity": "simulator",
            "width_px": columns,
            "height_px": rows,
            "feed_mb": round(len({id(image) for image in self._pictures + self._bare}) * columns * rows * 3 / 1e6),
        }

    def __iter__(self) -> Iterator[Frame]:
        sensor, (beat, began_s) = self._feed.line.sensor, self._belt.next_beat()
        frames = clocked(self._feed.delivered(self._exposed(beat)))
        return paced(sliced(frames, sensor), began_s, sensor)

    def close(self) -> None:
        pass

    def _exposed(self, first_beat: int) -> Iterator[Pixels]:
        frames, bare = round(self._belt.beat_s / self._feed.frame_s), itertools.cycle(self._bare)
        for beat in itertools.count(first_beat):
            place = self._belt.place(beat)
            shown = [] if place is None else self._pictures[place * frames : (place + 1) * frames]
            yield from shown
            yield from itertools.islice(bare, frames - len(shown))


def _sprites_and_scene(line: Line, folder: Path) -> tuple[list[Sprite], Scene]:
    camera, chosen = line.camera, line.camera.simulation
    items = chosen.items if chosen.items.lower() in KINDS else str(folder / Path(chosen.items).expanduser())
    sprites = choose_sprites(items, chosen.photo_mm_per_px, chosen.seed)
    if chosen.one_sided:
        sprites = with_two_sides(sprites, chosen.one_sided, chosen.seed)
    scene = scene_for(line, sprites)
    size_px = camera.width_px or scene.size_px[0], camera.height_px or scene.size_px[1]
    return sprites, replace(scene, size_px=size_px, **chosen.model_dump(include=_SCENE_KEYS, exclude_none=True))


def _beat_s(periods_s: list[float]) -> float:
    first_s, other_s = periods_s[0], periods_s[-1]
    for frames in range(1, max(int(_LONGEST_BEAT_S / first_s), 1) + 1):
        if math.isclose(round(frames * first_s / other_s) * other_s, frames * first_s):
            return frames * first_s
    raise SorterError("Two simulated cameras must each take a whole number of frames in a second. Round their rates.")
