"""A video file as a recording, timed by its frames' own stamps."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from sorter.capture.frame import Frame
from sorter.capture.frame_clock import fit_stamps
from sorter.config.sensor import AreaSensor, Sensor
from sorter.errors import SorterError


class VideoFile:
    def __init__(self, path: Path, sensor: Sensor | None = None) -> None:
        self._path, self._sensor = path, sensor or AreaSensor(None)
        with self._open() as container:
            stream = container.streams.video[0]
            self._period_s = 1 / float(stream.average_rate or stream.guessed_rate or 25)
            self._stated_s = _stated_duration_s(container)
            self._length = stream.frames or round(self._stated_s / self._period_s)

    def __len__(self) -> int:
        """As the file states it, for showing progress."""
        return self._length

    def __iter__(self) -> Iterator[Frame]:
        count, rows, start_s, time_s, longest_s = 0, 0, None, -self._period_s, self._period_s
        reformatter = VideoReformatter()
        corrections_s = {pts: iter(each) for pts, each in self._corrections_s.items()}
        with self._open() as container:
            stream = container.streams.video[0]
            stream.thread_type = "AUTO"
            try:
                for picture in _decode(container):
                    if start_s is None:
                        start_s = picture.time or 0.0
                    stamp_s = -1.0 if picture.time is None else picture.time - start_s
                    if picture.pts in corrections_s:
                        stamp_s += next(corrections_s[picture.pts], 0)
                    # Some streams have no stamps, and some containers round two frames onto one.
                    step_s = stamp_s - time_s if stamp_s > time_s else self._period_s
                    time_s, longest_s = time_s + step_s, max(longest_s, step_s)
                    longest_s = max(longest_s, float((picture.duration or 0) * (stream.time_base or 0)))
                    image = reformatter.reformat(picture, format="bgr24").to_ndarray()
                    image = np.ascontiguousarray(np.rot90(image, round(picture.rotation / 90)), np.uint8)
                    yield Frame(image, self._sensor.video_time_s(time_s, rows), count)
                    count, rows = count + 1, rows + len(image)
            except av.FFmpegError as error:
                raise self._damaged(f"frame {count} cannot be decoded: {error.strerror}") from None
        if not count or time_s + 3 * longest_s < self._stated_s - (start_s or 0):
            raise self._damaged(f"it ends after {count} frames, at {max(time_s, 0):.2f} of {self._stated_s:.2f} s")

    @cached_property
    def _corrections_s(self) -> dict[int | None, list[float]]:
        """From each stamp to the frame clock, for each frame that has it. The stamps are read without decoding."""
        stamps: list[int] = []
        with self._open() as container, suppress(av.FFmpegError):  # decoding reports the damage
            stream = container.streams.video[0]
            tick_s = float(stream.time_base or 0)
            stamps.extend(packet.pts for packet in container.demux(stream) if packet.pts is not None)
        stamps.sort()
        corrections_s: dict[int | None, list[float]] = defaultdict(list)
        for pts, time_s in zip(stamps, fit_stamps([pts * tick_s for pts in stamps]), strict=True):
            corrections_s[pts].append(time_s - pts * tick_s)
        return {pts: each for pts, each in corrections_s.items() if any(each)}

    def _open(self) -> InputContainer:
        try:
            # A playlist must not make FFmpeg fetch anything.
            container = av.open(f"file:{self._path}", options={"protocol_whitelist": "file"})
        except av.FFmpegError as error:
            raise self._damaged(f"it does not open as a video: {error.strerror}") from None
        if not container.streams.video:
            container.close()
            raise SorterError(f"{self._path} holds no video. Give a video file or a folder of frames.")
        return container

    def _damaged(self, how: str) -> SorterError:
        return SorterError(f"{self._path} is truncated or damaged: {how}. Copy or record it again.")


def _decode(container: InputContainer) -> Iterator[av.VideoFrame]:
    for packet in container.demux(container.streams.video[0]):
        if packet.is_corrupt:
            raise av.InvalidDataError(0, "its data is incomplete")
        yield from packet.decode()


def _stated_duration_s(container: InputContainer) -> float:
    stream = container.streams.video[0]
    if container.format.name == "avi" and stream.frames and stream.time_base:
        return float(stream.frames * stream.time_base)  # FFmpeg shortens an AVI's duration to fit what is left of it
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration and len(container.streams) == 1 else 0.0
