"""What only a chip, or only the sanitizers, can show."""

import numpy as np
import pytest

from sorter.ejection.wire import Fault, Interlock, ShotState
from sorter.errors import SorterError
from sorter.items import ShotResult
from tests.firmware.boards import CHIPS
from tests.firmware.fuzz import fuzz_board
from tests.firmware.hosts import DrivenBoard, RawHost, edge_errors_s, make_line, random_shots, valve_pulses
from tests.firmware.vectors import VECTORS

pytestmark = pytest.mark.firmware

on_each_chip = pytest.mark.parametrize("board", CHIPS, indirect=True)
UART_PATIENCE_CYCLES = 2 * 320  # it holds two bytes while a third comes in


@on_each_chip
def test_edges_are_within_100_us_under_a_heavy_feed(board):
    host = RawHost(board)
    shots_per_s = {64: 1000, 16: 400}[board.channels]
    shots = host.feed(np.random.default_rng(1), seconds=2, shots_per_s=shots_per_s)
    assert host.poll()[1] == {"fired": 2 * shots_per_s}
    assert edge_errors_s(valve_pulses(shots), board.pulses, gap_s=200e-6).max() < 100e-6
    assert 0 < board.masked_cycles < UART_PATIENCE_CYCLES
    assert board.stack_room_bytes > 64


@on_each_chip
def test_it_carries_the_shot_rate_that_it_reports_and_a_line_beyond_that_is_refused(board):
    most = RawHost(board).identity.shots_per_s
    with pytest.raises(SorterError, match=rf"carries {most} shots a second, and this line may need {most + 1}\."):
        DrivenBoard(board, make_line(board.channels, shots_per_s=most + 1)).start()
    board.reset()
    driven = DrivenBoard(board, make_line(board.channels, shots_per_s=most), reply_delay_s=0.016).start()
    driven.run(1.5, shots_per_s=most)
    assert (driven.finish()[1] == ShotResult.FIRED).all()


@pytest.mark.parametrize("board", ["atmega328p"], indirect=True)
def test_an_uno_takes_a_modest_line_with_no_rate_typed_but_not_a_fast_one(board):
    with pytest.raises(SorterError, match=r"may need 960\..*set `board.shots_per_s`"):
        DrivenBoard(board, make_line(16, speed_m_s=3)).start()
    board.reset()
    assert DrivenBoard(board, make_line(16, speed_m_s=1.5)).start().session.armed


@on_each_chip
def test_a_whole_queue_sent_in_one_go_is_not_lost_in_the_uart(board):
    driven = DrivenBoard(board).start()
    driven.send(random_shots(driven.random, 0, 40, driven.now_s + 0.02, spread_s=0.03, channels=board.channels))
    assert (driven.finish()[1] == ShotResult.FIRED).all()
    assert driven.session.status.counters["bad_frames"] == 0


@pytest.mark.parametrize("board", ["mega2560"], indirect=True)
def test_a_burst_beyond_the_processor_is_refused_rather_than_fired_late(board):
    host = RawHost(board)
    host.start()
    host.shoot(*[(index % 64, 1, 0.2, 0.02) for index in range(200)])
    host.wait_until(0.25)
    _, counts, states = host.poll(0, 200)
    assert counts["fired"] >= 32 and counts["late"] == 200 - counts["fired"]
    fired = {index % 64 for index, state in enumerate(states) if state == ShotState.FIRED}
    np.testing.assert_allclose(sorted(board.pulses), [(channel, 0.2, 0.22) for channel in sorted(fired)], atol=100e-6)


@on_each_chip
@pytest.mark.parametrize("with_interrupts_off", [False, True])
def test_the_watchdog_ends_a_hang(board, with_interrupts_off):
    driven = DrivenBoard(board).start()
    shots = random_shots(driven.random, 0, 1, driven.now_s + 0.01, spread_s=0, channels=board.channels)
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


@on_each_chip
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
