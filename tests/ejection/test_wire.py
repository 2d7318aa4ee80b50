import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.ejection import wire
from sorter.ejection.clock import ClockFit
from sorter.ejection.ledger import Ledger
from sorter.ejection.session import BoardSession
from sorter.items import SHOT, ShotResult
from tests.firmware.fuzz import fuzz_host
from tests.firmware.hosts import make_line
from tests.firmware.vectors import BAD_FRAMES, VECTORS

awkward_bytes = st.lists(st.sampled_from(b"\xc0\xdb\xdc\xdd\x00"), max_size=171).map(bytes)


@given(
    st.lists(st.tuples(st.integers(0, 255), awkward_bytes | st.binary(max_size=171))), st.binary(), st.integers(1, 99)
)
def test_frames_survive_any_chunking_and_any_rubbish_before_them(messages, rubbish, chunk):
    stream, deframer = rubbish + b"".join(wire.frame(*message) for message in messages), wire.Deframer()
    assert [
        found for at in range(0, len(stream), chunk) for found in deframer.feed(stream[at : at + chunk])
    ] == messages


def test_no_flipped_bit_gets_through():
    frame = VECTORS["shots"]
    for bit in range(8 * len(frame)):
        assert not wire.Deframer().feed((int.from_bytes(frame) ^ 1 << bit).to_bytes(len(frame)) + wire.END)


@pytest.mark.parametrize("frame", BAD_FRAMES)
def test_bad_vectors_are_dropped_and_counted(frame):
    deframer = wire.Deframer()
    assert (deframer.feed(frame), deframer.bad_frames) == ([], 1)


def test_the_handshake_is_that_of_the_vectors():
    written = []
    session = BoardSession(make_line(), written.append, lambda: 0.0)
    session.step(b"")
    session.step(VECTORS["identity"])
    session.heartbeat()
    assert written == [VECTORS[name] for name in ("configure", "poll", "heartbeat")]


def test_shots_and_their_states_are_those_of_the_vectors():
    shots = np.array([(10, 5, 3, 0.02, 0.024), (11, 63, 1, -0.005, -0.004), (12, 0, 64, 1.0005, 1.0025)], SHOT)
    for edge in ("open_s", "close_s"):
        shots[edge] += 4292967296 / 2e6
    ledger = Ledger()
    assert ledger.number(shots, ClockFit(2_000_000), next_poll=0) == VECTORS["shots"]
    ((_, status),) = wire.Deframer().feed(VECTORS["status"])
    assert wire.STATUS_HEAD.unpack_from(status) == (0xDBC0, 1, 4293067296, 0, 31, 0, 0, 3)
    ledger.read_page(0, status[wire.STATUS_BYTES :], poll=0, overdue_s=0)
    assert (ledger.results().tolist(), ledger.pending) == ([(10, ShotResult.FIRED), (11, ShotResult.REFUSED)], 1)


def test_random_and_mutated_replies_do_not_crash_the_host_or_lose_a_shot():
    assert fuzz_host(20_000).all()
