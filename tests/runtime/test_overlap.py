"""Tracking the next frames while the model works must change nothing but the time taken."""

import threading
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from sorter.capture.sides import ready_to_sort
from sorter.config.line import Line
from sorter.config.product import load_product
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.recording.state import copy_state
from sorter.runtime.playback import Playback
from sorter.runtime.runner import Runner
from sorter.simulation.bench import all_sides, pipeline_for
from sorter.simulation.feed import Feed
from sorter.simulation.produce import render_sprites
from sorter.simulation.scene import Scene
from tests.drawn import BANK

AREA = {"kind": "area", "mm_per_px": 0.4, "frames_per_s": 60}
SCAN = {"kind": "line", "mm_per_px": 0.4, "lines_per_s": 4000}
CAMERAS = {
    "area": {"camera": AREA},
    "scan": {"camera": SCAN},
    "two": {"camera": AREA, "opposite_camera": AREA | {"frames_per_s": 75, "along_mm": 14, "mirrored": True}},
}


@cache
def filmed(name):
    bank = BANK | {"distance_mm": 400, "nozzles": 40}
    line = Line.model_validate(CAMERAS[name] | {"transport": {"speed_m_s": 1.6}, "ejectors": [bank]})
    scene = Scene((640, 160 if name == "scan" else 320), items_per_s=700, spacing_mm=17, touching=0.05)
    feed = Feed(line, render_sprites("kernels", 4, seed=2), scene, 0.6).prerender()
    return feed, list(ready_to_sort(all_sides(feed), line, 8))


@cache
def grader():
    return Grader.load(load_product("peanut-kernels"))


def runner_for(name, **options):
    return Runner(pipeline_for(filmed(name)[0], grader()), **{"live": False} | options)


def tables(steps):
    decided = [step.decided for step in steps if step.decided]
    return [b"".join(getattr(each, part).tobytes() for each in decided) for part in ("items", "shots", "scores")]


def flat(state):
    return {name: (array.shape, array.tobytes()) for name, array in state.items()}


@pytest.mark.parametrize("name", CAMERAS)
def test_the_steps_and_the_state_after_each_are_those_of_one_frame_at_a_time(name):
    plain, overlapping = runner_for(name), runner_for(name)
    expected, steps, behind = [], [], 0
    for frame in filmed(name)[1]:
        expected.append(plain.step(frame)._replace(state=copy_state(plain.pipeline.state())))
        steps += overlapping.start(frame, copy_state=copy_state)
        behind += len(steps) < len(expected)
    steps += overlapping.finish()
    assert behind > len(steps) / 3
    assert [step.frame.sequence for step in steps] == [step.frame.sequence for step in expected]
    assert tables([*steps, overlapping.flush()]) == tables([*expected, plain.flush()])
    assert all(flat(step.state) == flat(own.state) for step, own in zip(steps, expected, strict=True))


class BusyClock:
    """Each reading by the frame thread takes so long."""

    def __init__(self, tick_s):
        self.now_s, self._tick_s, self._thread = 0.0, tick_s, threading.current_thread()

    def __call__(self):
        self.now_s += self._tick_s * (threading.current_thread() is self._thread)
        return self.now_s


def run_live(tick_s, tracking_s=0):
    clock, scored, steps, handed_over = BusyClock(tick_s), threading.Semaphore(0), [], 0
    runner = runner_for("area", live=True, clock=clock)
    runner.open_frames.on_scored, sight = scored.release, runner.pipeline.sight

    def slow_sight(frame):
        clock.now_s += tracking_s
        return sight(frame)

    runner.pipeline.sight = slow_sight
    for number, frame in enumerate(filmed("area")[1], 1):
        clock.now_s = frame.time_s
        steps += runner.start(frame)
        if len(steps) < number:
            handed_over += scored.acquire(timeout=10)
            steps += runner.finish(wait=False)
        assert len(steps) == number
    return steps, handed_over


def test_a_live_line_overlaps_only_when_busy_needs_no_further_frame_to_shoot_and_replays_the_same():
    assert run_live(0.0001)[1] == 0
    steps, handed_over = run_live(0.0001, 0.014)
    assert handed_over > 3
    replay = runner_for("area")
    assert tables([replay.step(step.frame) for step in steps]) == tables(steps)


def test_items_that_are_being_graded_when_a_frame_is_damaged_get_their_outcomes():
    feed, frames = filmed("area")

    def damaged():
        yield from frames[:30]
        raise SorterError("damaged")

    counts = []
    for overlap in (False, True):
        playback = Playback(damaged(), pipeline_for(feed, grader()), overlap=overlap)
        with pytest.raises(SorterError, match="damaged"):
            list(playback)
        counts.append(playback.summary()["items"])
    assert counts[0] == counts[1] > 50


def test_a_model_that_fails_on_its_thread_fails_the_run_and_the_heartbeat_but_loses_no_other_frame(monkeypatch):
    def fail_once(crops, hurry):
        if hurry.beside and not failed:
            failed.append(len(crops))
            raise MemoryError
        return run(crops, hurry)

    beats, failed, steps, run = [], [], [], grader().classifier.run
    runner = runner_for("area", link=SimpleNamespace(send=len, results=lambda: None, heartbeat=lambda: beats.append(1)))
    monkeypatch.setattr(grader().classifier, "run", fail_once)
    with pytest.raises(MemoryError):
        for frame in filmed("area")[1]:
            steps += runner.start(frame)
    assert len(beats) == len(steps)
    rest = runner.finish()
    assert len(beats) == len(steps) and [step.frame.sequence for step in steps + rest] == list(range(runner.frames))
    assert not rest[0].decided and rest[-1].decided


def test_a_live_shot_does_not_wait_for_the_next_frames_tracking_and_a_failed_send_fails_the_run(monkeypatch):
    class Link:
        heartbeat = staticmethod(lambda: None)
        results = staticmethod(lambda: None)

        def send(self, shots):
            senders.append(threading.current_thread().name)
            if senders.count("grading_0") == 3:
                raise OSError

    def held_back(crops, hurry):
        assert not hurry.beside or tracking.acquire(timeout=10)
        return run(crops, hurry)

    def slow_sight(frame):
        if runner.open_frames.waiting:
            tracking.release()
            assert scored.acquire(timeout=10)
        clock.now_s += 0.014
        return sight(frame)

    clock, senders, tracking, scored = BusyClock(0), [], threading.Semaphore(0), threading.Semaphore(0)
    runner, run = runner_for("area", link=Link(), live=True, clock=clock), grader().classifier.run
    sight, runner.pipeline.sight, runner.open_frames.on_scored = runner.pipeline.sight, slow_sight, scored.release
    monkeypatch.setattr(grader().classifier, "run", held_back)
    with pytest.raises(OSError):
        for frame in filmed("area")[1]:
            clock.now_s = frame.time_s
            runner.start(frame)
    assert senders.count("grading_0") == 3


def test_compute_time_holds_the_models_work_even_when_the_caller_is_away(monkeypatch):
    def slow(crops, hurry):
        away.wait(10)
        clock.now_s += 1
        return run(crops, hurry)

    clock, away, scored = BusyClock(0), threading.Event(), threading.Semaphore(0)
    run, runner = grader().classifier.run, runner_for("area", clock=clock)
    runner.open_frames.on_scored = scored.release
    monkeypatch.setattr(grader().classifier, "run", lambda crops, hurry: (slow if hurry.beside else run)(crops, hurry))
    next(frame for frame in filmed("area")[1] if not runner.start(frame))
    away.set()
    assert scored.acquire(timeout=10)
    clock.now_s += 5
    assert np.sum([len(step.decided.items) for step in runner.finish()]) > 0
    assert runner.compute_s == 1
