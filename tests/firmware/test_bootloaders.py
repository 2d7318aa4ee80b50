"""The real driver on a pty, and the images behind Arduino's own bootloaders, in real time."""

import pytest

from sorter.ejection.wire import Fault
from tests.firmware.boards import ARDUINOS
from tests.firmware.bridge import connection_waits_s
from tests.firmware.hosts import DrivenBoard, RawHost

pytestmark = pytest.mark.firmware

CONNECT_S = 4
ALL_OFF = (False, True, False)  # feeder, divert, light


@pytest.mark.parametrize("board", ARDUINOS, indirect=True)
def test_it_connects_after_opening_and_after_each_kind_of_reset(board, request):
    waits_s = connection_waits_s(board, hardware_watchdog=request.node.callspec.id != "nano-old")
    assert max(waits_s.values()) < CONNECT_S, waits_s
    assert {change[1:] for change in board.outputs} == {ALL_OFF}


@pytest.mark.parametrize("board", ARDUINOS, indirect=True)
def test_a_hang_is_ended_and_named_without_the_bootloader(board):
    driven = DrivenBoard(board).start()
    board.hang(with_interrupts_off=False)
    driven.run(0.1)
    assert driven.session.status.fault.code == Fault.WATCHDOG
    assert board.outputs[-1][1:3] == (False, True)


@pytest.mark.parametrize("board", ["mega"], indirect=True)
def test_a_trapped_bootloader_is_waited_out_where_opening_the_port_resets_nothing(board):
    driven = DrivenBoard(board).start()
    board.reset()
    driven.run(4)
    assert not driven.session.hears_board and board.outputs[-1][1:] == ALL_OFF
    driven.run_until(lambda: driven.session.connected)
    assert (driven.session.armed, driven.session.status.fault.code) == (False, Fault.LINK_LOST)


@pytest.mark.parametrize("board", ["nano-old"], indirect=True)
def test_the_old_nano_bootloader_never_recovers_from_the_hardware_watchdog_but_is_safe(board):
    board.run(1.31)
    host = RawHost(board)
    host.start()
    assert board.outputs[-1][1:] == (True, False, True)
    board.hang(with_interrupts_off=True)
    assert not host.wait(2)
    assert board.outputs[-1][1:] == ALL_OFF
