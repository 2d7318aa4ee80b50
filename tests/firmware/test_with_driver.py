"""The real driver against each board."""

import numpy as np
import pytest

from sorter.ejection.wire import Fault, Interlock
from sorter.items import ShotResult
from tests.firmware.bridge import Bridge
from tests.firmware.hosts import DrivenBoard, edge_errors_s, make_line, valve_pulses

pytestmark = pytest.mark.firmware


def heavy_feed(board):
    """In shots a second."""
    return {64: 1000, 16: 400}[board.channels]


def errors_s(driven, shots):
    return edge_errors_s(valve_pulses(shots), driven.host_pulses(), gap_s=0.001)


@pytest.mark.parametrize("clock_error", [-0.005, 0.005])
def test_shots_land_with_a_poor_clock_and_held_replies(board, clock_error):
    board.set_encoder(3000)
    line = make_line(board.channels, shots_per_s=heavy_feed(board), encoder_mm_per_count=0.5)
    driven = DrivenBoard(board, line, clock_error, drift_per_s=20e-6, reply_delay_s=0.016).start()
    driven.run(1.5, shots_per_s=heavy_feed(board))
    shots, results = driven.finish()
    assert (results == ShotResult.FIRED).all()
    assert np.percentile(errors_s(driven, shots), 99) < 0.0005
    assert driven.session.status.speed_m_s == pytest.approx(1.5 * (1 + clock_error), rel=0.002)


def test_with_line_noise_the_valves_do_what_the_results_say_and_no_more(board):
    driven = DrivenBoard(board, noise=0.001).start()
    driven.run(2, shots_per_s=heavy_feed(board))
    shots, results = driven.finish()
    counters = driven.session.status.counters
    assert min(counters["bad_frames"], counters["bad_replies"], counters["resent"]) > 5
    assert (results == ShotResult.FIRED).mean() > 0.98 and ShotResult.UNCONFIRMED not in results
    assert errors_s(driven, shots[results == ShotResult.FIRED]).max() < 0.0005


def test_after_a_fault_only_what_had_finished_counts_as_fired(board):
    driven = DrivenBoard(board).start()
    driven.run(0.2, shots_per_s=heavy_feed(board))
    board.set_interlocks(Interlock.AIR)
    driven.run(0.05, shots_per_s=heavy_feed(board))
    shots, results = driven.finish()
    stopped_s = board.outputs[-1][0]
    assert shots["close_s"][results == ShotResult.FIRED].max() < stopped_s + 100e-6
    assert shots["close_s"][results != ShotResult.FIRED].min() > stopped_s - 100e-6
    assert ShotResult.UNCONFIRMED not in results
    assert driven.session.status.fault.code == Fault.AIR


def test_a_reset_disarms_and_the_clock_is_fitted_anew(board):
    driven = DrivenBoard(board).start()
    driven.run(0.1, shots_per_s=heavy_feed(board) / 2)
    boot_id = driven.session.status.boot_id
    board.reset()
    driven.run(0.05)
    assert not driven.session.connected
    assert set(driven.finish()[1]) == {ShotResult.FIRED, ShotResult.UNCONFIRMED}
    driven.run_until(lambda: driven.session.connected)
    status = driven.session.status
    assert (status.fault.code, status.armed, status.feeder, status.light) == (Fault.BOARD_RESET, False, False, True)
    assert status.boot_id != boot_id

    del driven.sent[1:], board.pulses[:]
    driven.session.clear_fault()
    driven.start().run(0.1, shots_per_s=heavy_feed(board) / 2)
    assert errors_s(driven, driven.finish()[0]).max() < 0.0005


def test_a_host_killed_in_mid_pulse_leaves_it_safe(board):
    with Bridge(board) as bridge:
        bridge.kill_host_in_mid_pulse()
    board.run(board.now_s + 0.2)
    assert not board.open_valves
    assert board.outputs[-1][1:3] == (False, True)
