from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from sorter.capture.video import VideoFile
from sorter.errors import SorterError

NOISE = np.random.default_rng(0).integers(0, 255, (60, 48, 64, 3), np.uint8)


def write_video(path, times_ms):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", 100)
        stream.width, stream.height, stream.codec_context.time_base = 64, 48, Fraction(1, 1000)
        for image, time_ms in zip(NOISE, times_ms, strict=False):
            frame = av.VideoFrame.from_ndarray(image, "bgr24")
            frame.pts = time_ms
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "花生: 1.mp4"])
def test_each_frame_of_a_variable_rate_video_has_its_own_time(tmp_path, name):
    times_ms = [0, 10, 20, 55, 61, 140, 150]
    write_video(tmp_path / name, times_ms)
    assert [1000 * frame.time_s for frame in VideoFile(tmp_path / name)] == pytest.approx(times_ms)


@pytest.mark.parametrize(("name", "codec"), [("v.mp4", "mp4v"), ("v.avi", "MJPG"), ("v.mkv", "FFV1")])
def test_a_truncated_video_is_an_error(tmp_path, name, codec):
    writer = cv2.VideoWriter(str(tmp_path / name), cv2.VideoWriter.fourcc(*codec), 50, (64, 48))
    for image in NOISE:
        writer.write(image)
    writer.release()
    assert len(list(VideoFile(tmp_path / name))) == len(NOISE)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 6 // 10])
    with pytest.raises(SorterError, match="truncated"):
        list(VideoFile(tmp_path / name))
