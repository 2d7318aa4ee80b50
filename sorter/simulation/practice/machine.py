"""A whole machine in simulated time. Calibration gets its frames and its board, and nothing else."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from sorter.calibration.frame_times import SETTLE_S
from sorter.calibration.rig import ArmedBoard, CameraFeed
from sorter.capture.frame import Frame, FrameSource
from sorter.capture.frame_clock import clocked
from sorter.capture.live import FoundCamera
from sorter.capture.modes import CameraMode
from sorter.capture.sides import BothSides
from sorter.config.camera import Camera
from sorter.config.line import Line, OppositeLine
from sorter.config.sensor import Sensor
from sorter.items import ACCEPT, SHOT, SHOT_RESULT, Pixels, Rows, ShotResult
from sorter.simulation.feed.layout import lay_out
from sorter.simulation.feed.stamps import Stamps
from sorter.simulation.feed.truth import TRUE_ITEM, Truth
from sorter.simulation.items.sprite import Sprite
from sorter.simulation.practice.camera import HiddenCamera
from sorter.simulation.practice.feeder import HiddenFeeder
from sorter.simulation.practice.truth import HiddenTruth
from sorter.simulation.scene import Scene
from sorter.simulation.scoring import Valves, landing_bins

_COMPUTE_S = 0.004  # from a frame's arrival to its shots'
_LINK_S = 0.002
_LEAD_IN_S, _FEEDER_TRAVEL_S = 0.15, 0.4
_CHANNEL_MARGIN_MM = 6  # guides keep items this far inside the picture


class HiddenMachine:
    live, still = True, False

    def __init__(self, truth: HiddenTruth) -> None:
        self.truth, self.true_line, self.camera = truth, truth.line, HiddenCamera(truth)
        self._opposite_camera = HiddenCamera(truth.opposite.camera) if truth.opposite else None
        self.rng = np.random.default_rng([truth.seed, 7])
        self.scene = Truth(np.zeros(0, TRUE_ITEM), (), 0)
        self.fired = np.zeros(0, SHOT)  # since the board was last armed
        self._sprites: Sequence[Sprite] = ()
        self._now_s, self._frames = 100.0, [0, 0]
        self._results: list[Rows] = []
        self._camera_rng = np.random.default_rng([truth.seed, 9])
        self._feeder = HiddenFeeder(truth.feeder_fault)
        self._in_feeder, self._fed_s = self.scene.items, 0.0  # each leaves once the feeder has run for its `enters_s`

    # What the operator's hands do.

    def lay(self, sprite: Sprite, across_mm: float, along_mm: float, angle: float = 0) -> None:
        """One thing, lying still."""
        item = np.zeros(1, TRUE_ITEM)
        creep_mm_s = 1e-9
        item["x_mm"], item["angle"] = across_mm, angle
        item["speed_mm_s"], item["enters_s"] = creep_mm_s, -along_mm / creep_mm_s
        self._sprites, self.scene = [sprite], Truth(item, (sprite.label,), 0)

    def send_through(self, sprite: Sprite, times: int = 1, angle: float = 0) -> None:
        """One thing, down the middle, again and again."""
        items, truth = np.zeros(times, TRUE_ITEM), self.truth
        items["x_mm"], items["angle"] = truth.view_mm[0] / 2 + self.rng.normal(0, 3, times), angle
        scatter = truth.speed_scatter if sprite.reach_mm < 30 else 0  # a sheet does not slip
        items["speed_mm_s"] = 1000 * truth.speed_m_s * (1 + self.rng.normal(0, scatter, times))
        items["enters_s"] = sprite.reach_mm / truth.speed_m_s / 700 + 0.2 * np.arange(times)
        self._start([sprite], Truth(items, (sprite.label,), 1000 * truth.acceleration_m_s2))

    def pour(self, sprites: Sequence[Sprite], items: int, items_per_s: float) -> None:
        """At the cue."""
        scene = self._laid_out(sprites, items, items_per_s)
        scene.items["enters_s"] += SETTLE_S if self.truth.sensor.may_have_coarse_stamps else 0
        self._start(sprites, scene)

    def fill_feeder(self, sprites: Sequence[Sprite], items: int, items_per_s: float) -> None:
        """Unlike poured items, these come only while the feeder runs."""
        scene = self._laid_out(sprites, items, items_per_s)
        self._start(sprites, replace(scene, items=scene.items[:0]))
        self._in_feeder, self._fed_s = scene.items, 0.0

    def clear(self) -> None:
        self._start(self._sprites, replace(self.scene, items=self.scene.items[:0]))

    def blown(self) -> int:
        return int((landing_bins(self.scene, self.true_line, Valves.from_shots(self.fired)) != ACCEPT).sum())

    def _laid_out(self, sprites: Sequence[Sprite], items: int, items_per_s: float) -> Truth:
        spacing_mm = max(21, 2 * max(sprite.reach_mm for sprite in sprites) + 2)
        scene = Scene(items_per_s=items_per_s, spacing_mm=spacing_mm, margin_mm=_CHANNEL_MARGIN_MM)
        return lay_out(sprites, scene, self.true_line.transport, self.truth.view_mm, items / items_per_s, self.rng)

    def _start(self, sprites: Sequence[Sprite], scene: Truth) -> None:
        self._in_feeder = self._in_feeder[:0]
        scene.items["enters_s"] += self._now_s + _LEAD_IN_S
        self._sprites, self.scene = sprites, scene

    # What calibration may use.

    def cameras(self) -> list[FoundCamera]:
        return [FoundCamera("simulator", "Practice camera")]

    def modes(self, camera: Camera) -> list[CameraMode]:
        return []

    def ports(self) -> list[tuple[str, str]]:
        return [("virtual", "Practice board")]

    def encoder_speed_m_s(self, line: Line) -> float | None:
        return self.truth.speed_m_s if self.truth.has_encoder else None

    @contextmanager
    def watch(self, line: Line) -> Iterator[CameraFeed]:
        side = int(isinstance(line, OppositeLine))
        yield CameraFeed(self._set_up(line, side), self._arriving(clocked(self._stream(side)), line.sensor))

    @contextmanager
    def watch_both(self, line: Line) -> Iterator[CameraFeed]:
        settings = [self._set_up(own, side) for side, own in enumerate(line.sides)]
        frames = BothSides([clocked(self._stream(side)) for side in (0, 1)], line)
        yield CameraFeed(settings[1], self._arriving(frames, *(own.sensor for own in line.sides)))

    def _camera_of(self, side: int) -> tuple[HiddenTruth, HiddenCamera]:
        if side and self.truth.opposite and self._opposite_camera:
            return self.truth.opposite.camera, self._opposite_camera
        return self.truth, self.camera

    def _set_up(self, line: Line, side: int) -> dict[str, Any]:
        """Gives the camera's settings."""
        (truth, camera), balance = self._camera_of(side), line.camera.white_balance
        camera.set(line.camera.exposure_ms, balance if isinstance(balance, tuple) else None)
        return {
            "width_px": truth.size_px[0],
            "height_px": truth.size_px[1],
            "exposure_ms": camera.exposure_ms,
            "white_balance": list(camera.balance_rgb),
            f"{truth.sensor.rate_unit}_per_s": truth.sensor.rate_per_s,
        }

    def _arriving(self, frames: FrameSource, *sensors: Sensor) -> Iterator[Frame]:
        """Time passes as they are taken."""
        for frame in frames:
            self._now_s = max(self._now_s, frame.time_s + sensors[frame.side].span_s(len(frame.image)) + _COMPUTE_S)
            yield frame

    def _stream(self, side: int) -> Iterator[Frame]:
        truth = self._camera_of(side)[0]
        period_s = truth.sensor.span_s(truth.size_px[1]) or truth.sensor.wait_s
        period_s *= 1 + truth.crystal_ppm / 1e6
        stamps = Stamps(truth.stamp_grid_ms, self._camera_rng)
        exposed_s = self._now_s
        self._frames[side] += 1
        while True:
            if not side:
                self._feed(exposed_s, period_s)
            image = self._exposure(side, exposed_s)
            stamp_s = stamps.stamp_s(exposed_s + truth.camera_delay_ms / 1000)
            exposed_s += period_s
            self._frames[side] += 1
            if self._camera_rng.random() >= truth.dropped:
                yield Frame(image, stamp_s, self._frames[side])

    def _exposure(self, side: int, time_s: float) -> Pixels:
        camera, place = self._camera_of(side)[1], self.truth.opposite
        if not (side and place):
            return camera.expose(self._sprites, self.scene, time_s, self._frames[side])
        scene = self.scene.seen_from(place.across_mm, place.along_mm)
        image = camera.expose(self._sprites, scene, time_s, self._frames[side])
        across = 0 if self.truth.direction in ("left", "right") else 1
        return np.asarray(cv2.flip(image, across), np.uint8) if place.mirrored else image

    def _feed(self, time_s: float, period_s: float) -> None:
        """For one frame's time, a running feeder drops items, which come into view a little later."""
        if not self._feeder.runs or not len(self._in_feeder):
            return
        self._fed_s += period_s
        count = int(np.count_nonzero(self._in_feeder["enters_s"] < self._fed_s))
        leaving, self._in_feeder = self._in_feeder[:count].copy(), self._in_feeder[count:]
        leaving["enters_s"] += time_s - self._fed_s + _FEEDER_TRAVEL_S
        self.scene = replace(self.scene, items=np.concatenate([self.scene.items, leaving]))

    @contextmanager
    def armed(self, line: Line, *, feeder: bool) -> Iterator[ArmedBoard]:
        self.fired, self._results = np.zeros(0, SHOT), [np.zeros(0, SHOT_RESULT)]
        self._feeder.switch(on=feeder)
        try:
            yield self
        finally:
            self._feeder.switch(on=False)

    def now_s(self) -> float:
        return self._now_s

    def heartbeat(self) -> None:
        pass

    def send(self, shots: Rows) -> None:
        in_time = shots["open_s"] >= self._now_s + _LINK_S
        results = np.zeros(len(shots), SHOT_RESULT)
        results["item_id"], results["result"] = (
            shots["item_id"],
            np.where(in_time, ShotResult.FIRED, ShotResult.REFUSED),
        )
        self._results.append(results)
        self.fired = np.concatenate([self.fired, shots[in_time]])

    def finish(self) -> Rows:
        self._now_s = max(self._now_s, self.fired["close_s"].max(initial=0))
        return np.concatenate(self._results)
