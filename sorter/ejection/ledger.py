"""Each shot from `send` to its one result: held on the host, then numbered and on the board, then settled."""

import numpy as np

from sorter.ejection import wire
from sorter.ejection.clock import ClockFit
from sorter.ejection.wire import ShotState
from sorter.items import SHOT, SHOT_RESULT, Ints, Pixels, Rows, ShotResult

MAX_HELD = 100_000
NUMBERS = 1 << 16
RING = 1 << 14  # shots between the oldest unsettled one and the newest

_STATES_OF_BYTE = (np.arange(256, dtype=np.uint8)[:, None] >> np.array([0, 2, 4, 6], np.uint8)) & 3


def pack_shots(shots: Rows, clock: ClockFit) -> Pixels:
    """One row of SHOT_BYTES for each shot."""
    words = np.empty((len(shots), 2), "<i8")
    words[:, 0] = opens = clock.ticks(shots["open_s"])
    length = np.minimum(clock.ticks(shots["close_s"]) - opens, wire.MAX_PULSE_TICKS)
    words[:, 1] = length | shots["first_channel"].astype(np.int64) << 24 | shots["channels"].astype(np.int64) << 36
    octets = words.view(np.uint8)
    return np.concatenate((octets[:, :4], octets[:, 8:14]), axis=1)


class Ledger:
    def __init__(self) -> None:
        self.on_board = 0
        self._held = np.empty(0, SHOT)  # in order of opening
        self._settled: list[tuple[np.ndarray, ShotResult]] = []
        self._oldest = self._next = self._page = 0
        self._unsettled = np.zeros(RING, np.bool_)
        self._item_ids = np.zeros(RING, np.int64)
        self._opens_s = np.zeros(RING)
        self._closes_s = np.zeros(RING)
        self._first_witness = np.zeros(RING, np.int64)  # the first poll that was written after the shot
        self._packed = np.zeros((RING, wire.SHOT_BYTES), np.uint8)

    @property
    def pending(self) -> int:
        return len(self._held) + self.on_board

    def results(self) -> Rows:
        settled, self._settled = self._settled, []
        results = np.empty(sum(len(item_ids) for item_ids, _ in settled), SHOT_RESULT)
        start = 0
        for item_ids, result in settled:
            rows = results[start : start + len(item_ids)]
            rows["item_id"], rows["result"] = item_ids, result
            start += len(item_ids)
        return results

    def refuse(self, shots: Rows) -> None:
        if len(shots):
            self._settled.append((shots["item_id"].copy(), ShotResult.REFUSED))

    def hold(self, shots: Rows) -> None:
        room = MAX_HELD - len(self._held)
        self.refuse(shots[room:])
        held = np.concatenate((self._held, shots[:room])) if len(self._held) else shots[:room]
        self._held = held.take(np.argsort(held["open_s"], kind="stable"))

    def release(self, soonest_s: float, latest_s: float, most: int, board: wire.Identity) -> Rows:
        """Takes the held shots that are due and that the board has room for, and refuses those that cannot land."""
        held = self._held
        if not len(held):
            return held
        in_window = min(board.window, RING) - 2 * wire.STATES_PER_BYTE - (self._next - self._oldest)
        room = max(min(most, board.queue - self.on_board, in_window), 0)
        late, due = np.searchsorted(held["open_s"], (soonest_s, latest_s)).tolist()
        end = max(late, min(due, late + room))
        self.refuse(held[:late])
        self._held = held[end:]
        return held[late:end]

    def number(self, shots: Rows, clock: ClockFit, next_poll: int) -> bytes:
        """Enters released shots as on the board, and returns their frames."""
        first = self._next
        self._next += len(shots)
        self.on_board += len(shots)
        slots = np.arange(first, self._next) % RING
        self._unsettled[slots] = True
        self._item_ids[slots] = shots["item_id"]
        self._opens_s[slots] = shots["open_s"]
        self._closes_s[slots] = shots["close_s"]
        self._first_witness[slots] = next_poll
        self._packed[slots] = packed = pack_shots(shots, clock)
        return _frames(first, packed)

    def next_page(self) -> tuple[int, int]:
        """The first shot and the bytes of states to poll for. Successive pages cover all that is unsettled."""
        first = max(self._page, self._oldest)
        first -= first % wire.STATES_PER_BYTE
        size = min(-((first - self._next) // wire.STATES_PER_BYTE), wire.MAX_STATE_BYTES) if self.on_board else 0
        end = first + size * wire.STATES_PER_BYTE
        self._page = end if end < self._next else 0
        return first, size

    def read_page(self, first: int, packed_states: bytes, poll: int, overdue_s: float) -> Ints:
        """Settles what the board has finished. Returns the numbers of shots that never reached it."""
        start, end = max(first, self._oldest), min(first + len(packed_states) * wire.STATES_PER_BYTE, self._next)
        numbers = np.arange(start, end)
        if start >= end:
            return numbers
        states = _STATES_OF_BYTE[np.frombuffer(packed_states, np.uint8)].ravel()[start - first : end - first]
        slots = numbers % RING
        witnessed = self._unsettled[slots] & (self._first_witness[slots] <= poll)
        numbers, slots, states = numbers[witnessed], slots[witnessed], states[witnessed]
        self._settle(slots[states == ShotState.FIRED.value], ShotResult.FIRED)
        self._settle(slots[states == ShotState.REFUSED.value], ShotResult.REFUSED)
        queued = slots[states == ShotState.QUEUED.value]
        self._settle(queued[self._closes_s[queued] < overdue_s], ShotResult.UNCONFIRMED)
        lost: Ints = numbers[states == ShotState.UNKNOWN.value]
        return lost

    def resend(self, lost: Ints, soonest_s: float, next_poll: int) -> tuple[int, bytes]:
        """Refuses the lost shots that can no longer land. Returns the count and the frames of the others."""
        in_time = self._opens_s[lost % RING] >= soonest_s
        self._settle(lost[~in_time] % RING, ShotResult.REFUSED)
        again = lost[in_time]
        self._first_witness[again % RING] = next_poll
        runs = np.split(again, np.flatnonzero(np.diff(again) > 1) + 1)
        return len(again), b"".join(_frames(int(run[0]), self._packed[run % RING]) for run in runs if len(run))

    def refuse_held(self) -> None:
        self.refuse(self._held)
        self._held = self._held[:0]

    def abandon(self) -> None:
        """The board can no longer be asked. Numbers start again from 0."""
        self.refuse_held()
        self._settle(np.flatnonzero(self._unsettled), ShotResult.UNCONFIRMED)
        self._oldest = self._next = self._page = 0

    def _settle(self, slots: Ints, result: ShotResult) -> None:
        if not len(slots):
            return
        self._settled.append((self._item_ids[slots], result))
        self._unsettled[slots] = False
        self.on_board -= len(slots)
        while self._oldest < self._next and not self._unsettled[self._oldest % RING]:
            self._oldest += 1


def _frames(first: int, packed: Pixels) -> bytes:
    return b"".join(
        wire.frame(
            wire.Kind.SHOTS,
            ((first + start) % NUMBERS).to_bytes(2, "little") + packed[start : start + wire.SHOTS_PER_FRAME].tobytes(),
        )
        for start in range(0, len(packed), wire.SHOTS_PER_FRAME)
    )
