"""BoardLink and VirtualBoard on a real pty, in real time."""

import os
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from sorter.ejection.driver import REOPEN_S, BoardLink
from sorter.ejection.wire import Fault
from sorter.errors import SorterError
from sorter.items import SHOT, ShotResult
from sorter.simulation.board.server import DISTURBED_BOOTLOADER_S
from sorter.simulation.board.usb import UsbPort
from sorter.simulation.board.virtual import VirtualBoard
from tests.firmware.hosts import make_line, random_shots
from tests.firmware.vectors import VECTORS

PROTOCOL_1_IDENTITY = bytes.fromhex("c081010100000100000080841e000000000040002c010008d00700e643be20c0")
PATIENT = make_line(nozzles=1024, heartbeat_ms=10_000, max_pulse_ms=10_000, max_duty=1, encoder_mm_per_count=0.5)


def wait_for(condition):
    deadline_s = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


def held_open(path):
    return any(os.path.realpath(file) == path for file in Path("/proc/self/fd").iterdir())


@pytest.fixture
def board():
    with VirtualBoard(1024) as started:
        yield started


@pytest.fixture
def link(board):
    with BoardLink(PATIENT, board.port) as connected:
        connected.arm()
        connected.set_outputs(feeder=True, light=True, accept=True)
        yield connected


def shots_from_now(*shots):
    now_s = time.monotonic()
    return np.array(
        [(n, first, 2, now_s + opens, now_s + closes) for n, (first, opens, closes) in enumerate(shots)], SHOT
    )


def test_shots_reach_the_valves_and_the_encoder_gives_the_speed(board, link):
    board.set_encoder(4000)
    board.set_reply_delay(0.016)
    shots = shots_from_now((1022, 0.8, 0.85))
    link.send(shots)
    link.drain()
    assert link.results().tolist() == [(0, ShotResult.FIRED)]
    times = shots[0].tolist()[3:]
    np.testing.assert_allclose(board.pulses().tolist(), [(1022, *times), (1023, *times)], rtol=0, atol=0.02)
    assert len(link.results()) == len(board.pulses()) == 0
    wait_for(lambda: link.status.speed_m_s == pytest.approx(2, rel=0.01))


def test_closing_makes_the_board_safe_and_settles_every_shot(board, link):
    link.send(shots_from_now((0, 0.5, 9), (5, 100, 101)))
    wait_for(lambda: board.open_valves() == [0, 1])
    link.close()
    assert (board.open_valves(), board.outputs()[-1][1:]) == ([], (False, True, False))
    link.send(shots_from_now((0, 0.5, 0.6)))
    assert link.results()["result"].tolist() == [ShotResult.REFUSED] * 3


def test_an_open_interlock_is_named_when_arming(board, link):
    board.set_interlock("door")
    wait_for(lambda: not link.status.armed)
    assert link.status.open_interlocks == ("door",)
    link.clear_fault()
    with pytest.raises(SorterError, match=r"door is open.*Close the door"):
        link.arm()
    board.set_interlock("door", opened=False)
    link.clear_fault()
    link.arm()
    assert board.outputs()[-1][1:] == (False, True, True)


def test_it_reconnects_after_a_replug_but_stays_disarmed(board, link):
    link.send(shots_from_now((0, 1, 9)))
    board.unplug()
    wait_for(lambda: "Cannot open" in (link.status.problem or ""))
    assert link.results().tolist() == [(0, ShotResult.UNCONFIRMED)]
    board.replug()
    wait_for(lambda: link.status.connected)
    assert (link.status.fault.code, board.outputs()[-1][1:3]) == (Fault.LINK_LOST, (False, True))


def test_it_reports_a_watchdog_reset(board, link):
    board.reset(watchdog=True)
    wait_for(lambda: link.status.fault and link.status.fault.code == Fault.WATCHDOG)


def test_it_frees_a_board_that_its_polls_have_trapped_in_the_bootloader(board, monkeypatch):
    monkeypatch.setattr("sorter.ejection.driver.CONNECT_S", 60)
    with BoardLink(make_line(heartbeat_ms=500), board.port) as link:
        boot_id, pressed_s = link.status.boot_id, time.monotonic()
        board.press_reset()
        wait_for(lambda: link.status.connected and link.status.boot_id != boot_id)
        assert time.monotonic() - pressed_s < DISTURBED_BOOTLOADER_S


def test_it_does_not_answer_what_the_board_said_before_the_port_was_opened(monkeypatch):
    monkeypatch.setattr("sorter.ejection.driver.STALE_S", 0.5)
    monkeypatch.setattr("sorter.ejection.driver.CONNECT_S", 0.2)
    with closing(UsbPort()) as usb, closing(BoardLink(make_line(), usb.path)) as link:
        link.start()
        wait_for(lambda: usb.read()[0])
        time.sleep(0.05)  # past the flush that comes with opening
        usb.write(VECTORS["identity"])
        wait_for(lambda: "not answering yet" not in (link.status.problem or ""))
        assert usb.read()[1] == b""


def test_an_old_firmware_that_only_answers_a_greeting_is_refused(monkeypatch):
    monkeypatch.setattr("sorter.ejection.session.BOOTLOADER_S", 0.1)
    with closing(UsbPort()) as usb, closing(BoardLink(make_line(), usb.path)) as link:
        link.start()
        wait_for(lambda: usb.read()[1] == VECTORS["hello"])
        usb.write(PROTOCOL_1_IDENTITY)
        wait_for(lambda: "protocol 1 and this sorter speaks 2. Flash the firmware" in link.status.problem)
        time.sleep(3 * REOPEN_S)
        assert not held_open(usb.path)  # it is left in peace, to be flashed


def test_a_full_port_never_blocks(board, link):
    with board.frozen():
        shots = random_shots(np.random.default_rng(0), 0, 4000, time.monotonic() + 1)
        link.send(shots)  # 40 kB, and a pty takes about half of that
        link.send(shots_from_now((0, 1, 1.1)))
    link.drain()
    assert len(link.results()) == 4001
    assert link.status.counters["resent"] > 0


def test_a_port_is_not_shared(board, link):
    with pytest.raises(SorterError, match="no other program has the port"):
        BoardLink(PATIENT, board.port).connect()
    assert link.status.armed


def test_a_missing_or_silent_port_is_explained(tmp_path, monkeypatch):
    with pytest.raises(SorterError, match=r"Set `board.port`"):
        BoardLink(PATIENT)
    for port in (str(tmp_path / "absent"), str(tmp_path), "nonsense://"):
        with pytest.raises(SorterError, match="Cannot open the board's port"):
            BoardLink(PATIENT, port).connect()
    monkeypatch.setattr("sorter.ejection.driver.CONNECT_S", 0.1)
    ends = os.openpty()
    for port in (os.ttyname(ends[1]), "loop://"):
        with pytest.raises(SorterError, match=r"No ejector board answers.*500000 baud"):
            BoardLink(PATIENT, port).connect()
    for end in ends:
        os.close(end)
