"""The host's side against the virtual board's core, in simulated time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sorter.ejection import wire
from sorter.ejection.session import BoardSession
from sorter.ejection.wire import Fault, Interlock, Kind
from sorter.errors import SorterError
from sorter.items import SHOT, ShotResult
from tests.firmware.boards import PythonBoard
from tests.firmware.hosts import DrivenBoard, edge_errors_s, make_line, random_shots, valve_pulses

FIRED, REFUSED, UNCONFIRMED = ShotResult


def armed(line=None, **cable):
    return DrivenBoard(PythonBoard(), line, **cable).start()


@pytest.mark.parametrize(("version", "fix"), [(1, "Flash the firmware"), (3, "Update sorter")])
def test_a_version_mismatch_says_which_side_to_update(version, fix):
    with pytest.raises(SorterError, match=fix):
        BoardSession(make_line(), len, float).step(wire.frame(Kind.IDENTITY, bytes([version]) + b"another layout"))


def test_a_silent_board_is_greeted_only_when_no_bootloader_can_be_listening():
    greeted_s, now_s = [], 0.0
    session = BoardSession(make_line(), lambda _: greeted_s.append(now_s), lambda: now_s)
    for tenths in range(300):
        now_s = tenths / 10
        session.step(b"")
    assert greeted_s == [2.5, 14.5, 26.5]


def test_a_line_too_fast_for_its_baud_rate_is_refused():
    with pytest.raises(SorterError, match=r"115200 baud carries 701 shots a second.* 1000.*board.baud"):
        armed(make_line(baud=115_200))
    assert armed(make_line(baud=115_200, shots_per_s=700)).session.armed
    assert armed(make_line(nozzles=8, speed_m_s=1, baud=57_600)).session.armed
    assert armed(make_line(shots_per_s=3000)).session.armed


def test_a_line_with_more_nozzles_than_the_board_is_refused():
    with pytest.raises(SorterError, match="65 nozzles and the board drives 64"):
        armed(make_line(nozzles=65))


def test_a_slow_belt_gets_long_pulses_sent_seconds_ahead():
    driven = armed(make_line(speed_m_s=0.1), clock_error=0.005, drift_per_s=20e-6, reply_delay_s=0.016)
    driven.send(np.array([(n, 3, 2, 6 + 0.3 * n, 6.4 + 0.3 * n) for n in range(3)], SHOT))
    shots, results = driven.finish()
    assert results.tolist() == [FIRED] * 3
    assert edge_errors_s(valve_pulses(shots), driven.host_pulses(), gap_s=0).max() < 0.0005


def test_shots_that_make_no_sense_are_refused_without_reaching_the_board():
    driven = armed()
    soon_s = driven.now_s + 0.05
    times = [(0, 0.1), (soon_s, soon_s), (np.nan, 9), (soon_s, np.inf), (-np.inf, soon_s), (1e300, 2e300)]
    places = [(-1, 2), (63, 2), (0, 0), (4096, 1), (32_767, 32_767), (63, 1)]
    shots = [(0, 1, *when) for when in times] + [(*where, soon_s, soon_s + 0.01) for where in places]
    driven.send(np.array([(item_id, *shot) for item_id, shot in enumerate(shots)], SHOT))
    assert driven.finish()[1].tolist() == [REFUSED] * 11 + [FIRED]
    assert {name for name, count in driven.session.status.counters.items() if count} == {"fired"}


def test_results_keep_coming_under_a_steady_feed_while_numbers_wrap():
    driven = armed(make_line(max_duty=1))
    driven.run(7, shots_per_s=10_000, ahead_s=0.2)
    assert driven.session.ledger.pending < 3000
    assert (driven.finish()[1] == FIRED).sum() == 70_000 == driven.session.status.counters["fired"]


def test_more_shots_than_the_queue_holds_wait_on_the_host():
    driven = armed(make_line(max_duty=1, max_pulse_ms=1000))
    driven.send(random_shots(driven.random, 0, 4500, driven.now_s + 0.02, spread_s=0.25))
    assert (driven.finish()[1] == FIRED).all()


def test_a_lost_shot_is_resent_only_while_it_can_land():
    driven = armed()
    driven.to_board.cut = True
    driven.send(
        np.array([(n, n, 1, driven.now_s + s, driven.now_s + s + 0.01) for n, s in enumerate((0.02, 0.1))], SHOT)
    )
    driven.run(0.03)
    driven.to_board.cut = False
    assert driven.finish()[1].tolist() == [REFUSED, FIRED]
    counters = driven.session.status.counters
    assert (counters["resent"], counters["late"], counters["duplicate"]) == (1, 0, 0)


@pytest.mark.parametrize("wire_cut", ["to_board", "to_host"])
def test_either_wire_cut_stops_the_feeder_and_only_an_operator_restarts_it(wire_cut):
    driven = armed()
    driven.run(0.2, shots_per_s=500)
    getattr(driven, wire_cut).cut = True
    driven.run(0.2, shots_per_s=500)
    assert driven.board.outputs[-1][1:3] == (False, True)
    assert set(driven.finish()[1]) == {FIRED, REFUSED, UNCONFIRMED}

    getattr(driven, wire_cut).cut = False
    driven.run_until(lambda: driven.session.connected)
    driven.session.arm()
    driven.run(0.1)
    assert (driven.session.armed, driven.session.status.fault.code) == (False, Fault.LINK_LOST)
    driven.session.clear_fault()
    driven.session.arm()
    driven.session.set_outputs(light=False)
    driven.run(0.1)
    assert driven.board.outputs[-1][1:] == (False, True, False)
    assert driven.session.status.fault is None


def test_product_is_diverted_until_accept_is_asked_for_while_armed():
    driven = DrivenBoard(PythonBoard())
    session = driven.session
    driven.run_until(lambda: session.connected)
    session.set_outputs(accept=True)
    session.arm()
    driven.run_until(lambda: session.armed)
    session.set_outputs(feeder=True)
    driven.run(0.05)
    assert session.status.divert and driven.board.outputs[-1][1:3] == (True, True)
    session.set_outputs(accept=True)
    driven.run(0.05)
    assert not session.status.divert and driven.board.outputs[-1][1:3] == (True, False)


def test_polling_does_not_keep_the_board_alive():
    driven = armed()
    driven.run(0.18, heartbeat=False)
    status = driven.session.status
    assert (status.connected, status.divert, status.fault.code) == (True, True, Fault.HEARTBEAT)


MISHAPS = {
    "nothing": lambda driven: None,
    "reset": lambda driven: driven.board.reset(),
    "door": lambda driven: (driven.board.set_interlocks(Interlock.DOOR), driven.board.set_interlocks(0)),
    "deaf": lambda driven: setattr(driven.to_board, "cut", True),
    "mute": lambda driven: setattr(driven.to_host, "cut", True),
    "disarm": lambda driven: driven.session.disarm(),
}


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(list(MISHAPS)), st.integers(1, 25)), min_size=1, max_size=4))
def test_whatever_happens_each_shot_has_one_true_result(mishaps):
    driven = armed(noise=0.0005)
    for mishap, steps in mishaps:
        driven.run(0.1, shots_per_s=200)
        MISHAPS[mishap](driven)
        driven.run(steps / 100, shots_per_s=200)
        driven.to_board.cut = driven.to_host.cut = False
        driven.run(0.05)
        driven.run_until(lambda: driven.session.connected)
        driven.session.clear_fault()
        driven.session.arm()
    shots, results = driven.finish()
    assert all(_within(pulse, driven.board.pulses) for pulse in valve_pulses(shots[results == FIRED]))
    asked = valve_pulses(shots)
    assert all(_within((channel, open_s, open_s), asked) for channel, open_s, _ in driven.board.pulses)


def _within(pulse, pulses):
    channel, open_s, close_s = pulse
    return any(at == channel and start - 1e-4 <= open_s and close_s <= end + 1e-4 for at, start, end in pulses)
