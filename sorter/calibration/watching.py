"""Ways of looking at the machine that several steps share."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import cv2
import numpy as np

from sorter.calibration.finding import NotSeen
from sorter.calibration.operator import Answer, agrees
from sorter.calibration.rig import Recorded
from sorter.calibration.session import Session
from sorter.capture.frame import Frame
from sorter.capture.recordings import open_recording
from sorter.capture.sides import ready_to_sort
from sorter.capture.slices import sliced
from sorter.config.line import Line
from sorter.config.product import Grade, Product
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.items import Pixels
from sorter.pipeline import Pipeline
from sorter.tracking.settled import Settled
from sorter.vision.belt.background import Background
from sorter.vision.belt.learning import learn_from_recording

PATIENCE_S = 30  # for the first thing to come
_STILL_FRAMES = 4
_STRIP_PIXELS = 40_000_000
_BUSY_CONTRAST, _BUSY_PX = 40, 12
_STRIP_ENDS_S = 0.1
_FEED_ENDS_S, _COUNTED_FEED_ENDS_S = 3.0, 0.3


def persisting(session: Session, attempt: Callable[[], Answer]) -> Answer:
    """Lets the operator put a mishap right without losing what the step has found so far."""
    while True:
        try:
            return attempt()
        except NotSeen as mishap:
            if not session.rig.live or not session.operator.can_answer("retry"):
                raise
            session.operator.tell(str(mishap))
            if not agrees(session.operator, "retry", "Try that again?", "yes"):
                raise SorterError(f"Nothing was saved from this step. {mishap}") from None


def still_picture(session: Session, line: Line | None = None) -> Pixels:
    """Of something that lies still, with the noise averaged down."""
    with session.watch(line) as view:
        images = [frame.image for frame in islice(view.frames, _STILL_FRAMES if session.rig.live else 1)]
    return np.asarray(np.mean(images, axis=0, dtype=np.float32).round(), np.uint8)


def passing_strips(frames: Iterator[Frame], line: Line) -> Iterator[Pixels]:
    """Line scan: the rows that show each thing going by, with bare belt before and after."""
    bare, kept, busy_s, waiting_s = None, [], None, None
    sequence = -1
    for frame in sliced(frames, line.sensor):
        if bare is None:
            bare, waiting_s = np.median(frame.image, axis=0).astype(np.uint8)[None], frame.time_s
        if frame.sequence != sequence + 1 and busy_s is not None:
            raise NotSeen(
                "The camera lost rows while it went by. Check its cable, close other programs, and try again."
            )
        sequence = frame.sequence
        kept.append(frame.image)
        unlike = cv2.absdiff(frame.image[-1:], bare).max(axis=2) > _BUSY_CONTRAST
        if np.count_nonzero(unlike) >= max(_BUSY_PX, 0.01 * unlike.size):
            busy_s = frame.time_s
        if busy_s is None:
            kept = kept[-4:]
            if frame.time_s - (waiting_s or 0) > PATIENCE_S:
                return
        elif frame.time_s - busy_s > _STRIP_ENDS_S or len(kept) * frame.image[..., 0].size > _STRIP_PIXELS:
            yield np.concatenate(kept)
            kept, busy_s, waiting_s = [], None, frame.time_s
    if busy_s is not None:
        yield np.concatenate(kept)


def stored_or_learned(session: Session, line: Line | None = None) -> Background:
    """A recording can do without a calibrated background."""
    line = line or session.line
    if session.machine.background is None and isinstance(session.rig, Recorded):
        return learn_from_recording(open_recording(session.rig.paths[0], line.camera), line)
    return session.need_background()


def ejecting_pipeline(session: Session, line: Line, bank: str) -> Pipeline:
    """One that sends everything to this bank."""
    product = Product(grades=(Grade(name="item", outlet=bank),), fallback=bank)
    return Pipeline(line.without_opposite, Grader.load(product), session.need_background())


def fed_items(
    frames: Iterator[Frame], pipeline: Pipeline, expected: int | None = None, on_frame: Callable[[], None] | None = None
) -> Iterator[Settled]:
    """The items of one feed."""
    end = FeedEnd(expected)
    for frame in ready_to_sort(frames, pipeline.line):
        if on_frame:
            on_frame()
        if settled := pipeline.track(frame):
            yield settled
        if end.has_come(frame.time_s, len(settled.reason) if settled else 0):
            break
    if settled := pipeline.flush():
        yield settled
    elif not end.seen:
        raise NotSeen("No items went by. Check that the belt runs and that they pass through the camera's view.")


class FeedEnd:
    """A feed is over when no item has come for a while, or when far more than were expected have."""

    def __init__(self, expected: int | None) -> None:
        self.seen = 0
        self._expected = expected or math.inf
        self._last_s: float | None = None

    def has_come(self, time_s: float, new_items: int) -> bool:
        self.seen += new_items
        if new_items or self._last_s is None:
            self._last_s = time_s
        wait_s = _COUNTED_FEED_ENDS_S if self.seen >= self._expected else _FEED_ENDS_S if self.seen else PATIENCE_S
        return time_s - self._last_s > wait_s or self.seen > 2 * self._expected
