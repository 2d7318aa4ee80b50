"""What only a chip, or only the sanitizers, can show."""

import numpy as np
import pytest

from sorter.ejection.wire import Fault, Interlock, ShotState
from tests.firmware.fuzz import fuzz_board
from tests.firmware.hosts import DrivenBoard, RawHost, edge_errors_s, random_shots, valve_pulses
from tests.firmware.vectors import VECTORS

pytestmark = pytest.mark.firmware

on_the_mega = pytest.mark.parametrize("board", ["mega"], indirect=True)
UART_PATIENCE_CYCLES = 2 * 320  # it holds two bytes while a third comes in


@on_the_mega
def test_edges_are_within_100_us_at_a_thousand_shots_a_second(board):
    host = RawHost(board)
    shots = host.feed(np.random.default_rng(1), seconds=2, shots_per_s=1000)
    assert host.poll()[1] == {"fired": 2000}
    assert edge_errors_s(valve_pulses(shots), board.pulses, gap_s=200e-6).max() < 100e-6
    assert 0 < board.masked_cycles < UART_PATIENCE_CYCLES


@on_the_mega
def test_a_burst_beyond_the_processor_is_refused_rather_than_fired_late(board):
    host = RawHost(board)
    host.start()
    host.shoot(*[(index % 64, 1, 0.2, 0.02) for index in range(200)])
    host.wait_until(0.25)
    _, counts, states = host.poll(0, 200)
    assert counts["fired"] >= 32 and counts["late"] == 200 - counts["fired"]
    fired = {index % 64 for index, state in enumerate(states) if state == ShotState.FIRED}
    np.testing.assert_allclose(sorted(board.pulses), [(channel, 0.2, 0.22) for channel in sorted(fired)], atol=100e-6)


@on_the_mega
@pytest.mark.parametrize("with_interrupts_off", [False, True])
def test_the_watchdog_ends_a_hang(board, with_interrupts_off):
    driven = DrivenBoard(board).start()
    shots = random_shots(driven.random, 0, 1, driven.now_s + 0.01, spread_s=0)
    shots["close_s"] += 0.2
    driven.send(shots)
    driven.run(0.03)
    assert board.open_valves
    board.hang(with_interrupts_off)
    driven.run(0.04)
    assert not board.open_valves
    assert board.outputs[-1][1:3] == (False, True)
    driven.run(0.1)
    assert driven.session.status.fault.code == Fault.WATCHDOG


@on_the_mega
def test_a_spike_on_an_interlock_does_not_stop_the_line(board):
    host = RawHost(board)
    host.start()
    for _ in range(5):
        board.set_interlocks(Interlock.DOOR)
        host.wait(0.001)
        board.set_interlocks(0)
        host.wait(0.001)
    assert host.poll()[0].fault == Fault.NONE


@pytest.mark.parametrize("board", ["host"], indirect=True)
def test_the_core_answers_the_vectors_byte_for_byte(board):
    assert board.run(0) == VECTORS["identity"]
    board.write(VECTORS["hello"])
    assert board.run(0) == VECTORS["identity"]
    board.write(b"".join(VECTORS[name] for name in ("configure", "arm", "outputs", "heartbeat", "shots")))
    board.run(0.05)
    board.write(VECTORS["poll_states"] + VECTORS["disarm"] + VECTORS["clear"])
    assert board.run(0.05) == VECTORS["status"]
    assert board.pulses == [(channel, 0.02, 0.024) for channel in (7, 6, 5)]
    assert board.outputs[-1] == (0.05, False, True, True)


@pytest.mark.parametrize("board", ["virtual", "host"], indirect=True)
def test_a_valve_left_idle_for_half_a_wrap_still_fires(board):
    host = RawHost(board)
    host.wait(0.6 * 2**32 / host.identity.tick_hz)
    host.start(credit_s=0.01)
    host.shoot((0, 64, board.now_s + 0.01, 0.001))
    host.wait(0.02)
    assert host.poll()[1] == {"fired": 1}


@pytest.mark.parametrize("board", ["virtual", "host"], indirect=True)
def test_random_and_mutated_frames_do_not_crash_it(board):
    counts = fuzz_board(board, 20_000)
    assert {"fired", "late", "far", "invalid", "limited", "duplicate", "cancelled", "bad_frames"} <= set(counts)
