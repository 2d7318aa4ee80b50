"""One camera's share of the work: it segments, tracks and crops, and says how well it sees."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from sorter.capture.frame import Frame
from sorter.config.line import Line, OppositeLine
from sorter.config.sensor import ScanSensor
from sorter.grading.grader import Grader
from sorter.items import Floats, Ints, Pixels, State
from sorter.tracking.area import AreaTracker
from sorter.tracking.settled import Settled, Tracker
from sorter.tracking.speed_error import SpeedError
from sorter.tracking.stitcher import Stitcher
from sorter.vision.backdrop_light import correct_light
from sorter.vision.belt.background import Background
from sorter.vision.belt.colour import ColourCorrection
from sorter.vision.belt.flat_field import evening_gains
from sorter.vision.belt.light_meter import Light, LightMeter
from sorter.vision.belt.segmenter import Segmenter
from sorter.vision.crop import CropSpec, cut_crops
from sorter.vision.drift.blur_meter import BlurMeter
from sorter.vision.drift.excursion import Excess
from sorter.vision.drift.light_follower import LightFollower
from sorter.vision.drift.place_meter import PlaceMeter
from sorter.vision.probes import ROWS_A_LOOK
from sorter.vision.scale import Scale
from sorter.vision.shapes import Shapes

_BELT_SAMPLES = 64


class ViewHealth(NamedTuple):
    light: Light
    covered: float  # the share of the picture that is not belt
    blind_s: float  # in all, for how long missing frames have let items by unseen
    speed_m_s: float | None  # of the items, where the pictures show it
    halted_since_s: float | None  # if the product lies still
    light_gains: Floats | None  # of blue, green and red, if they have changed since calibration; all is corrected
    moved_mm: Excess | None  # if the picture has moved too far across the belt
    blurred: Excess | None  # if it is too blurred, as a multiple of what the product stands


class View:
    """`reference` is the belt as it was calibrated, where `background` is one that has since drifted."""

    def __init__(self, line: Line, background: Background, reference: Background | None = None) -> None:
        self.line, self.reference = line, reference or background
        self.segmenter = Segmenter(line, background)
        self._sensor = sensor = line.sensor
        self.tracker: Tracker = (
            Stitcher(line, self.segmenter, sensor)
            if isinstance(sensor, ScanSensor)
            else AreaTracker(line, self.segmenter)
        )
        self.now_s = 0.0  # the time of the newest row
        self.scale = Scale.of_line(line)
        self._speed_m_s = line.transport.speed_m_s
        self._colour = ColourCorrection(line.colour, evening_gains(line, self.reference))
        self._light = LightFollower(self.reference) if line.vision.follow_drift else None
        self._place = PlaceMeter(line, self.reference)
        self.blur = BlurMeter(self.scale)
        self._meter = LightMeter(self.reference, line.supervision.light_patch_px)
        self._metered: tuple[Pixels | None, Light] = None, Light(1, 1)
        self._unmetered_rows = ROWS_A_LOOK
        self._crossing_s = line.crossing_s(background.width_px, background.height_px)
        self._sequence: int | None = None
        self.blind_s = 0.0
        self._halted_since_s: float | None = None

    @property
    def belt_colour(self) -> Pixels:
        """As it is now, after drift."""
        return self.segmenter.colour

    @property
    def size_mm(self) -> tuple[float, float]:
        """Across and along the travel. A line camera's has no length."""
        across_px, along_px = self.reference.width_px, self.reference.height_px
        if self.line.sideways:
            across_px, along_px = along_px, across_px
        return across_px * self.scale.mm_per_px, along_px * self.scale.mm_per_px

    @property
    def has_dark_belt(self) -> bool:
        """So dark that a failed light may look like an empty belt."""
        return self._meter.dark_belt

    @property
    def light_gains(self) -> Floats | None:
        return self._light.gains if self._light else None

    def serve(self, views: int, crop: CropSpec) -> None:
        """Suit a product that grades each item on this many views, with such crops."""
        self.tracker.views = views
        self.tracker.may_skip = crop.is_quick and not self.line.vision.every_frame

    def watch_blur_for(self, grader: Grader) -> None:
        across_px, along_px = grader.blur_limit.sigmas_px
        limit_px = (along_px, across_px) if self.line.sideways else (across_px, along_px)
        product = grader.product
        if isinstance(self.line, OppositeLine):  # the usual blur was measured with the first camera
            product = product.model_copy(update={"usual_blur_mm": None})
        self.blur.suit(product, grader.crop, limit_px)

    def track(self, frame: Frame) -> Settled | None:
        """Segment the frame and follow its items. Gives those that must be decided before the next frame."""
        self.segmenter.check_size(frame.image)
        self.now_s = self.last_row_s(frame)
        if frame.conditions.speed_m_s:
            self._follow_encoder(frame.conditions.speed_m_s)
        if self._sequence is not None and frame.sequence > self._sequence + 1:
            self.blind_s += max(frame.time_s - self.tracker.seen_until_s - self._in_view_s(), 0)
        self._sequence = frame.sequence
        if self._light:
            self._light.update(frame.image, frame.time_s)
            self.segmenter.light_gains = self._light.gains
        self._place.update(frame.image, frame.time_s)
        if settled := self.tracker.update(frame):
            self._sample_blur(settled)
        self._halted_since_s = self.tracker.halted_since_s(frame)
        return settled

    def flush(self) -> Settled | None:
        """Settle whatever is still in view, because no frame follows."""
        return self.tracker.flush()

    def crops(self, settled: Settled, shapes: Shapes, chosen: Ints, spec: CropSpec) -> Pixels:
        """Of the chosen entries of `settled`, whose `shapes` were measured at `scale`."""
        images, outlines = settled.images, settled.outlines
        if len(chosen) < len(images):
            images = [images[entry] for entry in chosen]
            outlines, shapes = outlines.take(chosen), shapes.take(chosen)
        crops = cut_crops(images, outlines, shapes, self.scale, spec)
        self.correct_colour(crops, shapes.centre_px)
        if spec.backdrop_bgr:
            correct_light(crops, self._usual_belt.repeat(len(crops), axis=0), spec.backdrop_bgr)
        return crops

    def correct_colour(self, crops: Pixels, centres_px: Floats) -> None:
        """In place, for the light at each item's place."""
        self._colour.apply(crops, self.reference.shares_of(centres_px), self.light_gains)

    def last_row_s(self, frame: Frame) -> float:
        """The time from which a frame's latency runs."""
        return frame.time_s + self._sensor.span_s(len(frame.image) - 1)

    def light_of(self, frame: Frame) -> Light:
        if frame.image is not self._metered[0]:
            self.segmenter.check_size(frame.image)
            self._unmetered_rows += len(frame.image)
            is_due = self._unmetered_rows >= ROWS_A_LOOK
            self._metered = frame.image, self._meter.read(frame.image) if is_due else self._metered[1]
            self._unmetered_rows *= not is_due
        return self._metered[1]

    def is_dark(self, frame: Frame) -> bool:
        return self.light_of(frame).darkest_zone < self.line.supervision.least_light

    def health(self, frame: Frame) -> ViewHealth:
        """The light is this frame's. The rest is as of the last that was tracked."""
        light, covered = self.light_of(frame), self.segmenter.covered
        optics = self.light_gains, self._place.moved.excess, self.blur.blurred.excess
        return ViewHealth(light, covered, self.blind_s, self.tracker.speed_m_s, self._halted_since_s, *optics)

    def speed_error(self, frame: Frame) -> SpeedError | None:
        """Ask once a frame, after `track`."""
        return self.tracker.speed_error(frame)

    def state(self) -> State:
        return {
            "now_s": self.now_s,
            "speed_m_s": self._speed_m_s,
            "segmenter": self.segmenter.state(),
            "tracker": self.tracker.state(),
            "light": self._light.state() if self._light else {},
            "place": self._place.state(),
            "blur": self.blur.state(),
        }

    def restore(self, state: State) -> None:
        self.now_s = state["now_s"]
        self._follow_encoder(state["speed_m_s"])
        self.segmenter.restore(state["segmenter"])
        self.tracker.restore(state["tracker"])
        if "place" not in state:  # a line of 0.4.0 or before corrected only what was calibrated
            self._light, self._colour = None, ColourCorrection(self.line.colour)
            return
        if self._light:
            self._light.restore(state["light"])
        self._place.restore(state["place"])
        self.blur.restore(state["blur"])

    def _sample_blur(self, settled: Settled) -> None:
        bounds = settled.outlines.bounds.tolist()
        for item in settled.gradable.tolist():
            if self.blur.wants(self.now_s):
                image, outline_px = settled.images[item], settled.outlines.points_px[bounds[item] : bounds[item + 1]]
                if isinstance(settled.seen_row_px, np.ndarray):  # the strip's later rows are yet to come
                    image = image[: settled.seen_row_px[item] + 1]
                self.blur.look_at(image, outline_px, self.scale, self.now_s)

    def _in_view_s(self) -> float:
        """Slow items stay for longer, and the tracker skips more frames of them."""
        typed_m_s = self.line.transport.speed_m_s
        return self._crossing_s * max(typed_m_s / (self.tracker.speed_m_s or typed_m_s), 1)

    @cached_property
    def _usual_belt(self) -> Floats:
        """One row: its colour as a corrected crop would show it. A groove or a stain under an item is not light."""
        reference = self.reference
        left, top, right, bottom = self.line.vision.region_px or (0, 0, reference.width_px, reference.height_px)
        places_px = np.linspace((left, top), (right, bottom), _BELT_SAMPLES)
        pixels = reference.colours_at(places_px).reshape(-1, 1, 1, 3)
        self._colour.apply(pixels, reference.shares_of(places_px))
        return np.asarray(np.median(pixels[:, 0], axis=0))

    def _follow_encoder(self, speed_m_s: float) -> None:
        self._speed_m_s = speed_m_s
        self.scale = Scale.of_line(self.line, speed_m_s)
