"""Rendered kernels under a camera with stamps on a 4 ms grid and 2% of frames dropped. The longer half is ejected."""

from functools import cache

import numpy as np

from sorter.capture.frame_clock import clocked
from sorter.capture.recordings import open_recording
from sorter.config.line import Line
from sorter.config.product import Band, Grade, Product
from sorter.ejection.driver import BoardLink
from sorter.grading.grader import Grader
from sorter.runtime.playback import Playback
from sorter.simulation.bench import pipeline_for
from sorter.simulation.board.virtual import VirtualBoard
from sorter.simulation.feed import Feed
from sorter.simulation.produce import render_sprites
from sorter.simulation.recording import write_frames
from sorter.simulation.scene import Scene
from sorter.simulation.scoring import Valves, score

BANK = {"name": "reject", "distance_mm": 300, "first_nozzle_mm": 4.2, "pitch_mm": 8.4, "nozzles": 22}
EMPTY_S = 0.6  # the daemon times its camera for 0.3 s before it arms, and items then have a metre to come


@cache
def kernels():
    return render_sprites("kernels", 16, seed=905, labels=["sound"])


def coarse_feed(speed_m_s, frames_per_s, seconds, seed=0):
    line = Line(
        camera={"kind": "area", "mm_per_px": 0.28, "frames_per_s": frames_per_s},
        transport={"speed_m_s": speed_m_s},
        ejectors=[BANK | {"open_lag_ms": 2, "close_lag_ms": 2}],
    )
    scene = Scene((640, 600), items_per_s=150 * speed_m_s, dropped=0.02, stamp_grid_ms=4)
    return Feed(line, kernels(), scene, seconds, lap_s=min(seconds, 2), empty_s=EMPTY_S, seed=seed).prerender()


def sort_raw(feed):
    return _sort(feed, feed)


def sort_live(feed):
    return _sort(feed, clocked(feed))


def sort_stored(feed, folder):
    write_frames(feed, folder)
    return _sort(feed, open_recording(folder, feed.line.camera))


def sort_real_time(feed):
    with VirtualBoard(feed.line.channels) as board, BoardLink(feed.line, board.port) as link:
        playback = Playback(clocked(feed), _pipeline(feed), link)
        items = np.concatenate([decisions.items for step in playback for decisions in step.final])
        pulses = board.pulses()
    valves = Valves(pulses["channel"], pulses["open_s"], pulses["close_s"])
    return score(feed.truth(), feed.line, valves, items, origin_s=playback.offset_s)


def _sort(feed, frames):
    final = [decisions for step in Playback(frames, _pipeline(feed)) for decisions in step.final]
    valves = Valves.from_shots(np.concatenate([decisions.shots for decisions in final]))
    return score(feed.truth(), feed.line, valves, np.concatenate([decisions.items for decisions in final]))


def _pipeline(feed):
    middle_mm = float(np.median([sprite.size_mm[0] for sprite in kernels()]))
    grades = Grade(name="short", outlet="accept", length_mm=Band(max=middle_mm)), Grade(name="long", outlet="reject")
    return pipeline_for(feed, Grader.load(Product(grades=grades, fallback="reject")))
