"""A whole machine in simulated time. Calibration gets its frames and its board, and nothing else."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from sorter.calibration.rig import ArmedBoard, CameraFeed
from sorter.capture.frame import Frame
from sorter.capture.live import FoundCamera
from sorter.capture.modes import CameraMode
from sorter.config.camera import Camera
from sorter.config.line import Line
from sorter.items import ACCEPT, SHOT, SHOT_RESULT, Rows, ShotResult
from sorter.simulation.feed.layout import lay_out
from sorter.simulation.feed.truth import TRUE_ITEM, Truth
from sorter.simulation.items.sprite import Sprite
from sorter.simulation.practice.camera import HiddenCamera
from sorter.simulation.practice.truth import HiddenTruth
from sorter.simulation.scene import Scene
from sorter.simulation.scoring import Valves, landing_bins

_COMPUTE_S = 0.004  # from a frame's arrival to its shots'
_LINK_S = 0.002
_LEAD_IN_S = 0.15
_CHANNEL_MARGIN_MM = 6  # guides keep items this far inside the picture


class HiddenMachine:
    live, still = True, False

    def __init__(self, truth: HiddenTruth) -> None:
        self.truth, self.true_line, self.camera = truth, truth.line, HiddenCamera(truth)
        self.rng = np.random.default_rng([truth.seed, 7])
        self.scene = Truth(np.zeros(0, TRUE_ITEM), (), 0)
        self.fired = np.zeros(0, SHOT)  # since the board was last armed
        self._sprites: Sequence[Sprite] = ()
        self._now_s, self._frames = 100.0, 0
        self._results: list[Rows] = []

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
        spacing_mm = max(21, 2 * max(sprite.reach_mm for sprite in sprites) + 2)
        scene = Scene(items_per_s=items_per_s, spacing_mm=spacing_mm, margin_mm=_CHANNEL_MARGIN_MM)
        self._start(
            sprites,
            lay_out(sprites, scene, self.true_line.transport, self.truth.view_mm, items / items_per_s, self.rng),
        )

    def clear(self) -> None:
        self.scene = replace(self.scene, items=self.scene.items[:0])

    def blown(self) -> int:
        return int((landing_bins(self.scene, self.true_line, Valves.from_shots(self.fired)) != ACCEPT).sum())

    def _start(self, sprites: Sequence[Sprite], scene: Truth) -> None:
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
        balance = line.camera.white_balance
        self.camera.set(line.camera.exposure_ms, balance if isinstance(balance, tuple) else None)
        settings: dict[str, Any] = {
            "width_px": self.truth.size_px[0],
            "height_px": self.truth.size_px[1],
            "exposure_ms": self.camera.exposure_ms,
            "white_balance": list(self.camera.balance_rgb),
        }
        rate = (
            {"lines_per_s": self.truth.lines_per_s}
            if self.truth.lines_per_s
            else {"frames_per_s": self.truth.frames_per_s}
        )
        yield CameraFeed(settings | rate, self._stream())

    def _stream(self) -> Iterator[Frame]:
        truth = self.truth
        period_s = truth.size_px[1] / truth.lines_per_s if truth.lines_per_s else 1 / truth.frames_per_s
        exposed_s, self._frames = self._now_s, self._frames + 1
        while True:
            image = self.camera.expose(self._sprites, self.scene, exposed_s, self._frames)
            stamp_s = exposed_s + truth.camera_delay_ms / 1000
            self._now_s = stamp_s + period_s * bool(truth.lines_per_s) + _COMPUTE_S
            exposed_s, self._frames = exposed_s + period_s, self._frames + 1
            yield Frame(image, stamp_s, self._frames)

    @contextmanager
    def armed(self, line: Line, *, feeder: bool) -> Iterator[ArmedBoard]:
        self.fired, self._results = np.zeros(0, SHOT), [np.zeros(0, SHOT_RESULT)]
        yield self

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
