"""Ways of looking at the machine that several steps share."""

from collections.abc import Callable, Iterator
from itertools import islice

import cv2
import numpy as np

from sorter.calibration.finding import NotSeen
from sorter.calibration.operator import Answer, agrees
from sorter.calibration.session import Session
from sorter.capture.frame import Frame
from sorter.capture.slices import sliced
from sorter.config.line import Line
from sorter.config.product import Grade, Product
from sorter.errors import SorterError
from sorter.grading.grader import Grader
from sorter.items import Pixels
from sorter.pipeline import Pipeline
from sorter.tracking.settled import Settled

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


def ejecting_pipeline(session: Session, line: Line, bank: str) -> Pipeline:
    """One that sends everything to this bank."""
    product = Product(grades=(Grade(name="item", outlet=bank),), fallback=bank)
    return Pipeline(line, Grader.load(product), session.need_background())


def fed_items(
    frames: Iterator[Frame], pipeline: Pipeline, expected: int | None = None, on_frame: Callable[[], None] | None = None
) -> Iterator[Settled]:
    """The items of one feed, which is over when none has come for a while, or when far too many have."""
    seen, last_s = 0, None
    for frame in sliced(frames, pipeline.line.sensor):
        last_s = frame.time_s if last_s is None else last_s
        if on_frame:
            on_frame()
        if settled := pipeline.track(frame):
            seen, last_s = seen + len(settled.reason), frame.time_s
            yield settled
        wait_s = _COUNTED_FEED_ENDS_S if expected and seen >= expected else _FEED_ENDS_S if seen else PATIENCE_S
        if frame.time_s - last_s > wait_s or (expected and seen > 2 * expected):
            break
    if settled := pipeline.flush():
        yield settled
    elif not seen:
        raise NotSeen("No items went by. Check that the belt runs and that they pass through the camera's view.")
