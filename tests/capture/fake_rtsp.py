"""A network camera on loopback: H.264 over RTSP, in real time, which a client joins just after a keyframe."""

import base64
import re
import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import count

import av
import numpy as np

FRAMES_PER_S = 20
COLOUR = (200, 90, 30)
_TICKS_PER_S = 90_000
_PARAMETER_SETS = (7, 8)


def _encode(frames):
    """One keyframe and what follows it, each as its NAL units."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = 160, 120, "yuv420p", Fraction(1, FRAMES_PER_S)
    encoder.options = {"tune": "zerolatency", "x264-params": "keyint=infinite:scenecut=0:threads=1"}
    for number in range(frames):
        image = np.full((120, 160, 3), COLOUR, np.uint8)
        image[:8, : number % 160] = 255
        picture = av.VideoFrame.from_ndarray(image, format="bgr24").reformat(format="yuv420p")
        picture.pts = number
        [packet] = encoder.encode(picture)
        yield re.split(b"\0?\0\0\1", bytes(packet))[1:]


class FakeRtsp:
    def __init__(self, keyframes_apart_s):
        self.silent = self.garble_next_keyframe = False
        self._frames = list(_encode(round(keyframes_apart_s * FRAMES_PER_S)))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"rtsp://127.0.0.1:{self.listener.getsockname()[1]}/video"

    def serve(self):
        with suppress(OSError), self.listener.accept()[0] as client, client.makefile("rb") as requests:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while request := b"".join(iter(lambda: requests.readline().strip(), b"")).decode():
                client.sendall(self._reply(request))
                if request.startswith("PLAY"):
                    self._play(client)

    def _reply(self, request):
        sets = [base64.b64encode(unit).decode() for unit in self._frames[0] if unit[0] & 31 in _PARAMETER_SETS]
        description = (
            "v=0\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
            f"a=fmtp:96 packetization-mode=1;sprop-parameter-sets={','.join(sets)}\r\na=control:track\r\n"
        )
        body = description if request.startswith("DESCRIBE") else ""
        number = re.search(r"CSeq: (\d+)", request)[1]
        return (
            f"RTSP/1.0 200 OK\r\nCSeq: {number}\r\nSession: 1\r\n"
            f"Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        ).encode()

    def _play(self, client):
        began_s, packets = time.monotonic(), count()
        for number in count(1):
            time.sleep(max(began_s + number / FRAMES_PER_S - time.monotonic(), 0))
            units, ticks = self._frames[number % len(self._frames)], number * _TICKS_PER_S // FRAMES_PER_S
            if self.garble_next_keyframe and number % len(self._frames) == 0:
                self.garble_next_keyframe = False
                units = [*units[:-1], units[-1][: len(units[-1]) // 2]]
            for unit in () if self.silent else units:
                ends_frame = 0x80 if unit is units[-1] else 0
                packet = struct.pack(">BBHII", 0x80, ends_frame | 96, next(packets), ticks, 1) + unit
                client.sendall(struct.pack(">cBH", b"$", 0, len(packet)) + packet)


@contextmanager
def streaming(keyframes_apart_s):
    camera = FakeRtsp(keyframes_apart_s)
    with camera.listener:
        threading.Thread(target=camera.serve, daemon=True).start()
        try:
            yield camera
        finally:
            camera.silent = False  # so that it finds its client gone
