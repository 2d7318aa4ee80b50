"""Random and mutated frames for the parsers. Half of the mutants get a right checksum, to reach what lies behind it."""

import contextlib
import random

import numpy as np

from sorter.ejection import wire
from sorter.ejection.wire import Kind
from sorter.errors import SorterError
from tests.firmware.boards import PythonBoard
from tests.firmware.hosts import DrivenBoard, RawHost, random_shots

ROUND = 200


def mutate(draw, original):
    mutant = bytearray(original)
    for _ in range(draw.randint(1, 3)):
        at, how = draw.randrange(len(mutant) + 1), draw.random()
        byte = draw.choice((0, 0xFF, 0xC0, 0xDB, 0x80, draw.randrange(256), draw.randrange(256)))
        mutant[at : at + (how < 0.9)] = bytes([byte] * (not 0.8 < how < 0.9))
    return bytes(mutant)


def hostile_frame(draw, kind, body):
    how = draw.random()
    if how < 0.1:
        return draw.randbytes(draw.randrange(400))
    if how < 0.2:
        return wire.frame(draw.choice(list(Kind)), draw.randbytes(draw.choice((0, 1, 2, 5, 12, 21, 23, 36, 162, 200))))
    return mutate(draw, wire.frame(kind, body)) if how < 0.6 else wire.frame(kind, mutate(draw, body))


def fuzz_board(board, frames, seed=0):
    """Returns the counters. The board is rearmed each round, so that shots get as far as the valves."""
    draw, host = random.Random(seed), RawHost(board)
    for _ in range(frames // ROUND):
        board.write(wire.END)
        host.command(Kind.DISARM)
        host.command(Kind.CLEAR)
        host.start()
        limits = wire.LIMITS.pack(64, *map(host.ticks, (1, 1, 0.1)), 32, host.ticks(0.1))
        for number in range(ROUND):
            shot = host.tick_at(board.now_s + 0.005) | host.ticks(0.002) << 32 | draw.randrange(60) << 56 | 3 << 68
            shots = (Kind.SHOTS, number.to_bytes(2, "little") + shot.to_bytes(wire.SHOT_BYTES, "little"))
            others = [(Kind.POLL, wire.POLL.pack(1, 0, 16)), (Kind.CONFIGURE, b"c" + limits), (Kind.ARM, b"a")]
            board.write(hostile_frame(draw, *(shots if draw.random() < 0.7 else draw.choice(others))))
            if number % 50 == 49:
                host.wait(0.008)
    board.write(wire.END)
    host.wait(0.01)
    return host.poll()[1]


def fuzz_host(frames, seed=0):
    """Mutates a live board's replies. Returns the results, of which every shot must still have exactly one."""
    draw, driven, deframer = random.Random(seed), DrivenBoard(PythonBoard()), wire.Deframer()
    session, take, sent = driven.session, driven.to_host.take, 0

    def take_with_mutants(now_s):
        nonlocal frames
        genuine = take(now_s)
        mutants = [hostile_frame(draw, *message) for message in deframer.feed(genuine) for _ in range(20)]
        if draw.random() < 0.7 and not session.armed:  # or it would never get as far as shots
            return genuine
        frames -= len(mutants)
        return genuine + b"".join(mutants) if draw.random() < 0.9 else b"".join(mutants) + genuine

    driven.to_host.take = take_with_mutants
    while frames > 0:
        if session.commands_done and session.connected and not session.armed:
            session.clear_fault()
            session.arm()
        driven.send(random_shots(driven.random, sent, 2, driven.now_s + 0.02))
        sent += 2
        with contextlib.suppress(SorterError):  # such as another protocol's version
            driven.run(session.poll_s)
        assert session.status.reply_age_s >= 0
    driven.to_host.take = take
    return np.bincount(driven.finish()[1], minlength=3)
