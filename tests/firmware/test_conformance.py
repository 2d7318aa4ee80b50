"""PROTOCOL.md, asked of the virtual board, the C core on the host and each chip's image alike."""

import random

import numpy as np
import pytest

from sorter.ejection import wire
from sorter.ejection.wire import Fault, Flag, Interlock, Kind
from sorter.ejection.wire import ShotState as State
from tests.firmware.hosts import RawHost
from tests.firmware.vectors import BAD_FRAMES, VECTORS

pytestmark = pytest.mark.firmware

EDGE_S = 100e-6
SAFE = (False, True)  # feeder, divert


@pytest.fixture
def host(board):
    return RawHost(board)


def assert_pulses(board, expected):
    assert len(board.pulses) == len(expected)
    np.testing.assert_allclose(sorted(board.pulses), sorted(expected), rtol=0, atol=EDGE_S)


def test_nothing_moves_until_configured_and_armed(board, host):
    for prepare in (lambda: host.command(Kind.ARM), host.configure):
        prepare()
        host.command(Kind.OUTPUTS, bytes([Flag.FEEDER | Flag.ACCEPT | Flag.ARMED]))
        host.shoot((0, board.channels, board.now_s + 0.01, 0.005))
        host.wait(0.02)
    report, counts, states = host.poll(0, 1)
    assert (report.flags, counts, states) == (Flag.CONFIGURED, {"cancelled": 2}, [State.REFUSED])
    assert not board.pulses and not board.open_valves
    assert {change[1:] for change in board.outputs} == {(*SAFE, False)}


def test_says_what_it_is(board, host):
    ((kind, body),) = host.send(Kind.HELLO, b"from a later version") + host.wait(0.005)
    assert (kind, wire.IDENTITY.unpack(body)) == (Kind.IDENTITY, host.identity)
    assert (host.identity.protocol, host.identity.channels) == (wire.VERSION, board.channels)
    asked_s = board.now_s
    report = host.poll()[0]
    assert (report.token, report.boot_id) == (7, host.identity.boot_id)
    assert 0 <= wire.signed(report.tick - host.tick_at(asked_s), 32) <= host.ticks(0.001)


def test_announces_itself_ten_times_a_second_until_it_is_polled(host):
    heard = [message for _ in range(100) for message in host.wait(0.01)]
    assert heard == [(Kind.IDENTITY, wire.IDENTITY.pack(*host.identity))] * 10
    heard = [message for _ in range(30) for message in host.send(Kind.POLL, bytes(wire.POLL.size)) + host.wait(0.01)]
    assert [kind for kind, _ in heard] == [Kind.STATUS] * 30


def test_outputs_follow_commands(board, host):
    host.start()
    host.command(Kind.OUTPUTS, bytes([Flag.LIGHT | Flag.ACCEPT]))
    host.command(Kind.OUTPUTS, bytes([Flag.LIGHT | Flag.FEEDER]))
    host.command(Kind.OUTPUTS, bytes([Flag.FEEDER | Flag.ACCEPT]))
    host.command(Kind.DISARM)
    host.command(Kind.ARM)
    assert [change[1:] for change in board.outputs] == [
        (False, True, False),
        (True, False, True),
        (False, False, True),
        (True, True, True),
        (True, False, False),
        (False, True, False),
    ]


@pytest.mark.parametrize(
    "limits", [{"channels": 65}, {"channels": 0}, {"max_pulse_s": 0}, {"duty_cost": 15}, {"duty_cost": 65535}]
)
def test_impossible_limits_leave_it_unconfigured(host, limits):
    host.configure()
    host.start(**limits)
    assert host.poll()[0].flags == Flag.LIGHT


def test_fires_in_any_order_across_the_wrap(board, host):
    host.start()
    wrap_s = board.clock[0] + (2**32 - board.clock[1]) / host.identity.tick_hz
    count = board.channels
    shots = [(channel, 1, wrap_s + (channel - count / 2) * 0.0007, 0.003) for channel in range(count)]
    random.Random(1).shuffle(shots)
    host.shoot(*shots)
    host.wait_until(wrap_s + 0.03)
    assert_pulses(board, [(channel, open_s, open_s + length_s) for channel, _, open_s, length_s in shots])
    assert host.poll(0, count + 1)[1:] == ({"fired": count}, [State.FIRED] * count + [State.UNKNOWN])


def test_overlapping_and_touching_pulses_merge(board, host):
    host.start()
    host.shoot((1, 2, 0.1, 0.01), (2, 2, 0.105, 0.01), (1, 1, 0.102, 0.002), (9, 1, 0.11, 0.01), (9, 1, 0.1, 0.01))
    host.wait_until(0.13)
    assert_pulses(board, [(1, 0.1, 0.11), (2, 0.1, 0.115), (3, 0.105, 0.115), (9, 0.1, 0.12)])
    assert host.poll()[1] == {"fired": 5}


@pytest.mark.parametrize("shots", [1, 16])
def test_a_row_of_items_fires_together(board, host, shots):
    host.start()
    width = board.channels // shots
    host.shoot(*[(index * width, width, 0.1, 0.004) for index in range(shots)])
    host.wait_until(0.11)
    assert_pulses(board, [(channel, 0.1, 0.104) for channel in range(board.channels)])


def test_a_shot_is_fired_only_once_it_has_closed(board, host):
    host.start()
    host.shoot((3, 1, 0.1, 0.05))
    host.wait_until(0.149)
    assert board.open_valves == {3}
    assert host.poll(0, 1)[2] == [State.QUEUED]
    assert host.poll(0, 1)[2] == [State.FIRED]


def test_duplicates_are_dropped_as_numbers_wrap(board, host):
    host.start()
    for number in (30_000, 60_000, 65_535):
        host.shoot((0, 1, 0, 0.001), number=number)
    host.shoot((1, 1, 0.1, 0.002))
    host.shoot((2, 1, 0.1, 0.002), (2, 1, 0.1, 0.002), number=65_535)
    host.wait_until(0.11)
    host.shoot((3, 1, 0.12, 0.002), number=0)
    host.shoot((4, 1, 0.12, 0.002), number=65_536 - host.identity.window)  # too old to tell
    host.wait_until(0.13)
    assert_pulses(board, [(1, 0.1, 0.102)])
    _, counts, states = host.poll(65_532, 6)
    assert counts == {"fired": 1, "late": 3, "duplicate": 4}
    assert states == [State.UNKNOWN] * 3 + [State.REFUSED, State.FIRED, State.UNKNOWN]


def test_a_state_does_not_outlive_its_window(host):
    host.start()
    window = host.identity.window
    host.shoot((0, 1, 0.1, 0.001), (0, 1, 0, 0.001))
    host.shoot((1, 1, 0.5, 0.001), number=window + 2)
    host.wait_until(0.11)
    assert host.poll(window, 4)[2] == [State.UNKNOWN, State.UNKNOWN, State.QUEUED, State.UNKNOWN]
    assert host.poll(0, 4)[2] == [State.UNKNOWN] * 4


def test_refuses_and_counts_what_it_cannot_fire(board, host):
    host.start(channels=8, horizon_s=0.1, max_pulse_s=0.02)
    soon_s = board.now_s + 0.02
    late, far, too_long = (0, 1, board.now_s, 0.001), (0, 1, soon_s + 0.1, 0.001), (0, 1, soon_s, 0.021)
    host.shoot(late, far, too_long, (7, 2, soon_s, 0.001), (4095, 4095, soon_s, 0.001), (0, 0, soon_s, 0.001))
    host.shoot((0, 1, soon_s, 0))
    host.wait(0.2)
    assert not board.pulses
    assert host.poll(0, 7)[1:] == ({"late": 1, "far": 1, "limited": 1, "invalid": 4}, [State.REFUSED] * 7)


def test_a_full_queue_refuses_the_newest(host):
    host.start()
    queue = host.identity.queue
    host.shoot(*[(index % 16, 1, 1.5 + index * 1e-4, 0.001) for index in range(queue + 2)])
    host.wait(0.02)
    assert host.poll(queue - 4, 6)[1:] == ({"overflow": 2}, [State.QUEUED] * 4 + [State.REFUSED] * 2)


def test_merged_pulses_keep_to_the_longest_pulse(board, host):
    host.start(max_pulse_s=0.02)
    host.shoot((0, 1, 0.1, 0.01), (0, 1, 0.108, 0.01), (0, 2, 0.116, 0.01), (0, 1, 0.124, 0.01))
    host.wait_until(0.14)
    assert_pulses(board, [(0, 0.1, 0.118), (0, 0.124, 0.134)])
    assert host.poll(0, 4)[2] == [State.FIRED, State.FIRED, State.REFUSED, State.FIRED]


def test_duty_is_limited_for_each_valve(board, host):
    host.start(duty_cost=64, credit_s=0.05)
    greedy = [(0, 1, 0.1 + index * 0.01, 0.008) for index in range(50)]
    modest = [(1, 1, 0.1 + index * 0.01, 0.002) for index in range(50) for _ in "ab"]  # overlap is paid for once
    for start in range(0, 50, 5):  # a little at a time, for a board with a short queue
        host.wait_until(0.06 + start * 0.01)
        host.shoot(*greedy[start : start + 5], *modest[2 * start : 2 * start + 10])
    host.wait_until(0.61)
    open_s = [sum(closed - opened for at, opened, closed in board.pulses if at == channel) for channel in (0, 1)]
    assert 0.5 / 4 <= open_s[0] <= (0.5 + 0.05) / 4
    assert open_s[1] == pytest.approx(0.1, rel=0.03)
    assert host.poll()[1] == {"fired": 117, "limited": 33}


def test_a_stopped_heartbeat_makes_it_safe(board, host):
    host.start(heartbeat_s=0.15)
    host.shoot((0, 1, 0.1, 0.01), (1, 1, 0.3, 0.25), (2, 1, 0.5, 0.01))
    for time_s in (0.15, 0.25):
        host.wait_until(time_s)
        host.send(Kind.HEARTBEAT)
    while board.now_s < 0.52:
        report, counts, states = host.poll(0, 3)  # polls are no heartbeat
    assert board.outputs[-1] == (pytest.approx(0.4, abs=0.001), *SAFE, True)
    np.testing.assert_allclose(board.pulses, [(0, 0.1, 0.11), (1, 0.3, 0.4)], atol=0.001)
    assert (report.fault, counts) == (Fault.HEARTBEAT, {"fired": 1, "cancelled": 2})
    assert states == [State.FIRED, State.REFUSED, State.REFUSED]


@pytest.mark.parametrize("interlock", Interlock)
def test_an_interlock_makes_it_safe_and_the_first_cause_is_kept(board, host, interlock):
    host.start(heartbeat_s=0.15)
    host.shoot((0, board.channels, 0.08, 0.1))
    host.wait_until(0.1)
    board.set_interlocks(interlock)
    host.wait(0.003)
    assert not board.open_valves and len(board.pulses) == board.channels
    assert board.outputs[-1][1:3] == SAFE
    board.set_interlocks(~interlock)
    host.wait(0.15)
    host.start()
    report = host.poll()[0]
    assert (report.fault, report.interlocks) == (Fault[interlock.name], ~interlock)
    assert board.outputs[-1][1:3] == SAFE


def test_arming_needs_closed_interlocks_and_a_cleared_fault(board, host):
    board.set_interlocks(Interlock.AIR)
    host.start()
    board.set_interlocks(0)
    host.command(Kind.ARM)
    assert host.poll()[0].fault == Fault.AIR
    host.command(Kind.CLEAR)
    assert not host.poll()[0].flags & Flag.ARMED
    host.command(Kind.ARM)
    assert host.poll()[0].flags & Flag.ARMED
    assert {change[1:3] for change in board.outputs} == {SAFE}


def test_a_resent_command_is_not_obeyed_twice(board, host):
    host.start()
    host.command(Kind.CLEAR)
    board.set_interlocks(Interlock.DOOR)
    host.wait(0.005)
    host.command(Kind.CLEAR, again=True)
    assert host.poll()[0].fault == Fault.DOOR


@pytest.mark.parametrize("stop", [lambda host: host.command(Kind.DISARM, again=True), RawHost.configure])
def test_disarming_cancels_shots_for_good(board, host, stop):
    host.start()
    host.shoot((0, 1, 0.08, 0.1), (1, 1, 0.1015, 0.01), (2, 1, 0.15, 0.01))
    host.wait_until(0.1)
    stop(host)
    host.command(Kind.ARM)
    host.wait_until(0.2)
    np.testing.assert_allclose(board.pulses, [(0, 0.08, 0.1)], atol=0.0015)
    report, counts, _ = host.poll()
    assert (report.fault, counts) == (Fault.NONE, {"cancelled": 3})


def test_a_reset_is_safe_and_shows(board, host):
    host.start()
    host.shoot((0, 8, 0.08, 0.1))
    host.wait_until(0.1)
    before = host.identity.boot_id
    board.reset()
    host.meet()
    assert host.identity.boot_id != before
    np.testing.assert_allclose(sorted(board.pulses), [(channel, 0.08, 0.1) for channel in range(8)], atol=0.001)
    assert board.outputs[-1][1:] == (*SAFE, False)
    assert host.poll()[0].flags == 0


def test_counts_the_encoder(board, host):
    board.set_encoder(20_000)
    host.wait(0.01)
    first, _, second = host.poll()[0], host.wait(0.1), host.poll()[0]
    seconds = (second.tick - first.tick) / host.identity.tick_hz
    assert second.encoder - first.encoder == pytest.approx(20_000 * seconds, abs=3)


def test_obeys_the_vectors_and_drops_the_bad_ones(board, host):
    wrong_size = [wire.frame(kind, b"abc") for kind in Kind if kind != Kind.HELLO]
    ((_, limits),) = wire.Deframer().feed(VECTORS["configure"])
    configure = wire.frame(Kind.CONFIGURE, limits[:1] + bytes([board.channels]) + limits[2:])
    board.write(b"".join([*BAD_FRAMES, *wrong_size, configure, VECTORS["arm"], VECTORS["outputs"]]))
    assert not host.wait(0.02)
    report, counts, _ = host.poll()
    assert (report.flags, report.command, counts) == (31, 3, {"bad_frames": len(BAD_FRAMES) + len(wrong_size)})
