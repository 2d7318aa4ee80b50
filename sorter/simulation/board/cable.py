"""What a poor cable and a USB adapter do to bytes."""

import random
from collections import deque


class Cable:
    """One direction. `noise` is each byte's chance of each of being dropped, having a bit flipped and gaining a
    neighbour. Each write is held back for a random time up to `delay_s`, and order is kept."""

    def __init__(self, seed: int, noise: float = 0, delay_s: float = 0) -> None:
        self.noise, self.delay_s, self.cut = noise, delay_s, False
        self._random = random.Random(seed)
        self._in_flight: deque[tuple[float, bytes]] = deque()

    @property
    def due_s(self) -> float:
        return self._in_flight[0][0] if self._in_flight else float("inf")

    def put(self, sent: bytes, now_s: float) -> None:
        if sent and not self.cut:
            due_s = now_s + self._random.uniform(0, self.delay_s)
            self._in_flight.append((due_s, b"".join(map(self._damage, sent)) if self.noise else sent))

    def take(self, now_s: float) -> bytes:
        arrived = b""
        while self.due_s <= now_s:
            arrived += self._in_flight.popleft()[1]
        return arrived

    def _damage(self, byte: int) -> bytes:
        draw = self._random.random() / self.noise
        if draw >= 3:
            return bytes([byte])
        if draw >= 2:
            return bytes([byte, self._random.randrange(256)])
        return bytes([byte ^ 1 << self._random.randrange(8)]) if draw >= 1 else b""
