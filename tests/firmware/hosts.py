"""Two hosts for a board in simulated time: one that writes the protocol by hand, and the real driver's session."""

import numpy as np

from sorter.config.line import Line
from sorter.ejection import wire
from sorter.ejection.session import BoardSession
from sorter.ejection.wire import Kind, ShotState
from sorter.items import SHOT
from sorter.simulation.board.cable import Cable


def make_line(nozzles=64, speed_m_s=3, **board):
    bank = {"name": "reject", "distance_mm": 300, "first_nozzle_mm": 4.2, "pitch_mm": 8.4, "nozzles": nozzles}
    camera = {"kind": "area", "mm_per_px": 0.28}
    return Line(camera=camera, transport={"speed_m_s": speed_m_s}, ejectors=[bank], board=board)


def random_shots(random, first_id, count, soonest_s, spread_s=0.02, channels=64):
    """One to three valves for 1 to 8 ms."""
    shots = np.zeros(count, SHOT)
    shots["item_id"] = first_id + np.arange(count)
    shots["channels"] = random.integers(1, 4, count)
    shots["first_channel"] = random.integers(0, channels + 1 - shots["channels"])
    shots["open_s"] = soonest_s + random.uniform(0, spread_s, count)
    shots["close_s"] = shots["open_s"] + random.uniform(0.001, 0.008, count)
    return shots


def valve_pulses(shots):
    return [
        (channel, open_s, close_s)
        for _, first, count, open_s, close_s in shots.tolist()
        for channel in range(first, first + count)
    ]


def edge_errors_s(asked, seen, gap_s):
    """Each edge's distance from the nearest like edge of its valve in the other list, both ways round.

    So a missing or a stray pulse gives a large error. Two pulses less than `gap_s` apart may or may not have run
    together, so the edges of such a gap may be matched but need not be.
    """
    errors = []
    for channel in {pulse[0] for pulse in asked} | {pulse[0] for pulse in seen}:
        sides = [sorted(pulse[1:] for pulse in pulses if pulse[0] == channel) for pulses in (asked, seen)]
        for ours, theirs in (sides, sides[::-1]):
            if ours and not theirs:
                return np.array([np.inf])
            if ours:
                needed, offered = np.array(_union(ours, gap_s)), np.array(theirs)
                errors += [abs(needed[:, edge, None] - offered[:, edge]).min(axis=1) for edge in (0, 1)]
    return np.concatenate(errors)


def _union(pulses, gap_s):
    merged = []
    for open_s, close_s in pulses:
        if merged and open_s <= merged[-1][1] + gap_s:
            merged[-1][1] = max(merged[-1][1], close_s)
        else:
            merged.append([open_s, close_s])
    return merged


class RawHost:
    """Sends what it is told to, right or wrong. Its times are the board's seconds."""

    def __init__(self, board):
        self.board = board
        self._deframer = wire.Deframer()
        self._command = self._number = 0
        self.meet()

    def meet(self):
        *_, body = [body for kind, body in self.wait(0.04) if kind == Kind.IDENTITY]
        self.identity = wire.Identity(*wire.IDENTITY.unpack(body))

    def wait(self, seconds):
        return self._deframer.feed(self.board.run(self.board.now_s + seconds))

    def wait_until(self, time_s):
        self.wait(max(time_s - self.board.now_s, 0))

    def send(self, kind, body=b""):
        frame = wire.frame(kind, body)
        self.board.write(frame)
        return self.wait(len(frame) * 25e-6)

    def command(self, kind, body=b"", again=False):
        self._command = (self._command + (not again)) % 256
        self.send(kind, bytes([self._command]) + body)
        self.wait(0.002)

    def ticks(self, seconds):
        return round(seconds * self.identity.tick_hz)

    def tick_at(self, time_s):
        return (self.board.clock[1] + self.ticks(time_s - self.board.clock[0])) % 2**32

    def configure(self, channels=None, heartbeat_s=10, horizon_s=2, max_pulse_s=0.3, duty_cost=16, credit_s=1):
        channels = self.board.channels if channels is None else channels
        spans = map(self.ticks, (heartbeat_s, horizon_s, max_pulse_s))
        self.command(Kind.CONFIGURE, wire.LIMITS.pack(channels, *spans, duty_cost, self.ticks(credit_s)))
        self._number = 0

    def start(self, **limits):
        self.configure(**limits)
        self.command(Kind.ARM)
        self.command(Kind.OUTPUTS, bytes([wire.Flag.FEEDER | wire.Flag.LIGHT | wire.Flag.ACCEPT]))

    def shoot(self, *shots, number=None):
        """Each shot is (first channel, channels, open_s, length_s)."""
        self._number = self._number if number is None else number
        for start in range(0, len(shots), wire.SHOTS_PER_FRAME):
            body = (self._number % 2**16).to_bytes(2, "little")
            for first, count, open_s, length_s in shots[start : start + wire.SHOTS_PER_FRAME]:
                packed = self.tick_at(open_s) | self.ticks(length_s) << 32 | first << 56 | count << 68
                body += packed.to_bytes(wire.SHOT_BYTES, "little")
                self._number += 1
            self.send(Kind.SHOTS, body)

    def feed(self, random, seconds, shots_per_s):
        """Arms, then sends shots and a poll every 10 ms as the driver would. Returns the shots once they are over."""
        self.start(heartbeat_s=seconds + 1)
        batches, count, start_s = [], shots_per_s // 100, self.board.now_s
        for index in range(round(seconds * 100)):
            self.wait_until(start_s + index / 100)
            shots = random_shots(random, 0, count, self.board.now_s + 0.06, channels=self.board.channels)
            batches.append(np.sort(shots, order="open_s"))
            self.shoot(*[(first, n, opens, closes - opens) for _, first, n, opens, closes in batches[-1].tolist()])
            self.send(Kind.POLL, wire.POLL.pack(0, 0, 2 * count))
        self.wait(0.1)
        return np.concatenate(batches)

    def poll(self, first=0, shots=0):
        """Returns the report, the counters that are not 0, and the shots' states."""
        request = wire.POLL.pack(7, first, -(-shots // 4))
        replies = self.send(Kind.POLL, request) + self.wait(0.008)
        if [kind for kind, _ in replies] == [Kind.IDENTITY]:  # it was busy announcing itself
            replies = self.send(Kind.POLL, request) + self.wait(0.008)
        (body,) = [body for kind, body in replies if kind == Kind.STATUS]
        counts = zip(wire.COUNTERS, wire.COUNTS.unpack_from(body, wire.STATUS_HEAD.size), strict=True)
        states = [ShotState(byte >> shift & 3) for byte in body[wire.STATUS_BYTES :] for shift in (0, 2, 4, 6)]
        return (
            wire.StatusHead(*wire.STATUS_HEAD.unpack_from(body)),
            {name: n for name, n in counts if n},
            states[:shots],
        )


class DrivenBoard:
    """The driver's session and a board, joined by cables. `now_s` is the host's time, not the board's."""

    def __init__(self, board, line=None, clock_error=0.0, drift_per_s=0.0, reply_delay_s=0.0, noise=0.0, seed=0):
        self.board, self.now_s = board, 0.0
        self._rate, self._drift_per_s = 1 + clock_error, drift_per_s
        # USB takes up to one 1 ms frame to start a transfer.
        self.to_board = Cable(seed + 1, noise, 0.001 if reply_delay_s else 0)
        self.to_host = Cable(seed + 2, noise, reply_delay_s)
        self.random = np.random.default_rng(seed)
        self.session = BoardSession(
            line or make_line(board.channels, speed_m_s=3 if board.channels == 64 else 1),
            lambda sent: self.to_board.put(sent, self.now_s),
            lambda: self.now_s,
        )
        self.sent = [np.zeros(0, SHOT)]

    def host_s(self, board_s):
        return 2 * board_s / (self._rate + (self._rate**2 + 2 * self._drift_per_s * board_s) ** 0.5)

    def host_pulses(self):
        return [(channel, self.host_s(open_s), self.host_s(close_s)) for channel, open_s, close_s in self.board.pulses]

    def _pass(self, seconds):
        end_s = self.now_s + seconds
        while self.now_s < end_s:
            self.board.write(self.to_board.take(self.now_s))
            self.now_s = min(self.to_board.due_s, end_s)
            board_s = self.now_s * (self._rate + self._drift_per_s * self.now_s / 2)
            self.to_host.put(self.board.run(board_s), self.now_s)

    def run(self, seconds, shots_per_s=0, ahead_s=0.06, heartbeat=True):
        for _ in range(round(seconds / self.session.poll_s)):
            self.session.step(self.to_host.take(self.now_s))
            before_s = self.random.uniform(0, self.session.poll_s)
            self._pass(before_s)
            if heartbeat:
                self.session.heartbeat()
            if shots_per_s:
                first_id = int(self.sent[-1]["item_id"].max(initial=-1)) + 1
                count = round(shots_per_s * self.session.poll_s)
                self.send(
                    random_shots(self.random, first_id, count, self.now_s + ahead_s, channels=self.board.channels)
                )
            self._pass(self.session.poll_s - before_s)

    def send(self, shots):
        self.sent.append(shots)
        self.session.send(shots)

    def run_until(self, condition, most_s=10):
        deadline_s = self.now_s + most_s
        while not condition():
            assert self.now_s < deadline_s
            self.run(self.session.poll_s)

    def start(self):
        self.run_until(lambda: self.session.connected)
        self.session.arm()
        self.run_until(lambda: self.session.armed)
        self.session.set_outputs(feeder=True, light=True, accept=True)
        self.run_until(lambda: self.session.commands_done)
        return self

    def finish(self):
        """Every shot that was sent and its result, once each has exactly one."""
        self.run_until(lambda: not self.session.ledger.pending)
        shots, results = np.concatenate(self.sent), np.sort(self.session.ledger.results(), order="item_id")
        assert results["item_id"].tolist() == shots["item_id"].tolist()
        return shots, results["result"]
