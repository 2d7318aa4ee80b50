"""Network cameras, through PyAV. Their exposure and colour are set on the camera, not from here."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from sorter.capture.frame import Frame
from sorter.capture.live import Numbering, StampClock, require_settings
from sorter.config.camera import Camera
from sorter.errors import SorterError

_SILENCE_S = 3.0  # with no data at all
_SILENT = f"nothing came for {_SILENCE_S:g} s"
_KEYFRAME_S = 30.0  # with data, but none that makes a picture
_LOW_DELAY = {"rtsp_transport": "tcp", "fflags": "nobuffer", "analyzeduration": "200000"}


class StreamCamera:
    real = True

    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self.damaged_frames = 0
        self._lock = threading.Lock()  # FFmpeg would crash if it were closed during a read
        self._closed = False
        with self._explained():
            self._container = av.open(camera.source or "", container_options=_LOW_DELAY, timeout=_SILENCE_S)
        try:
            self._video = self._choose_video()
            self._packets = self._container.demux()  # sound too, or a read would never end while only sound comes
            self._pictures = self._decoded()
            first = next(self._pictures)
            self.settings: dict[str, Any] = {
                "identity": camera.shown_source,
                "width_px": first.width,
                "height_px": first.height,
            }
            # The rate cannot be set or read, only measured, which the daemon does before it arms.
            require_settings(camera.model_copy(update={"frames_per_s": None, "lines_per_s": None}), self.settings)
        except BaseException:
            self.close()
            raise
        self.damaged_frames = 0  # what came before the first keyframe was no fault

    def __iter__(self) -> Iterator[Frame]:
        # Motion JPEG over HTTP carries no times; FFmpeg would make them up at 25 frames a second.
        stamped = not self._camera.shown_source.lower().startswith("http")
        rate = self._camera.frames_per_s
        numbering, clock = Numbering(1 / rate if rate and stamped else None), StampClock()
        converter, damaged_frames = VideoReformatter(), self.damaged_frames
        for picture in self._pictures:
            time_s = time.monotonic()
            if stamped and picture.time is not None:
                time_s = clock.place(picture.time, time_s)
            sequence = numbering.next(time_s, self.damaged_frames - damaged_frames)
            damaged_frames = self.damaged_frames
            image = converter.reformat(picture, format="bgr24").to_ndarray()
            yield Frame(np.ascontiguousarray(image, np.uint8), time_s, sequence)

    def close(self) -> None:
        self._closed = True
        with self._lock:
            self._container.close()

    def _choose_video(self) -> av.VideoStream:
        if not self._container.streams.video:
            raise self._failure("it holds no video")
        video = self._container.streams.video[0]
        video.codec_context.thread_count = 1  # each further thread holds a frame back
        video.codec_context.options = {"flags": "low_delay"}
        return video

    def _decoded(self) -> Iterator[av.VideoFrame]:
        """Frames build on those before them, so at first, and after any damage, none is whole until a keyframe."""
        deadline_s, whole = time.monotonic() + _KEYFRAME_S, False
        while time.monotonic() < deadline_s:
            for picture in self._decode_next_packet():
                if picture is None or picture.is_corrupt or not (whole or picture.key_frame):
                    whole = False
                    self.damaged_frames += 1
                else:
                    yield picture
                    deadline_s, whole = time.monotonic() + _KEYFRAME_S, True
        raise SorterError(
            f"{self._camera.shown_source} sends data, but no whole picture in {_KEYFRAME_S:g} s. On the camera's own "
            "page, set the keyframe (I-frame) interval to about a second."
        )

    def _decode_next_packet(self) -> Sequence[av.VideoFrame | None]:
        """None stands for a frame that cannot be decoded."""
        with self._lock, self._explained():
            asked_s = time.monotonic()
            packet = None if self._closed else next(self._packets, None)
            if time.monotonic() - asked_s >= _SILENCE_S:  # on a time-out FFmpeg first hands over what it held back
                raise self._failure(_SILENT)
            if packet is None:
                raise self._failure("the stream ended")
            if packet.stream is not self._video:
                return []
            try:
                return self._video.decode(packet)
            except av.FFmpegError:
                return [None]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """FFmpeg's own message holds the address with its password."""
        try:
            yield
        except av.ExitError:
            raise self._failure(_SILENT) from None
        except av.FFmpegError as error:
            raise self._failure(error.strerror) from None

    def _failure(self, cause: str | None) -> SorterError:
        return SorterError(
            f"No pictures come from {self._camera.shown_source} ({cause}). "
            "Check the address, the password and the network."
        )
