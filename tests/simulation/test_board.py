import subprocess
import sys
import time
from pathlib import Path

import serial

from sorter.ejection import wire
from sorter.simulation.board import server as board_server
from sorter.simulation.board.cable import Cable
from sorter.simulation.board.virtual import VirtualBoard


def hear(port, kind):
    """The body of the next message of that kind."""
    deframer = wire.Deframer()
    while byte := port.read(1):
        for heard, body in deframer.feed(byte):
            if heard == kind:
                return body
    return None


def poll(port):
    """The report, and the host's time just before and just after."""
    before_s = time.monotonic()
    port.write(wire.frame(wire.Kind.POLL, wire.POLL.pack(0, 0, 0)))
    body = hear(port, wire.Kind.STATUS)
    return wire.StatusHead(*wire.STATUS_HEAD.unpack_from(body)), before_s, time.monotonic()


def test_opening_its_port_resets_it_and_one_early_byte_keeps_it_in_the_bootloader():
    with VirtualBoard() as board:
        identities = set()
        for _ in range(2):
            with serial.Serial(board.port, timeout=30) as port:
                identities.add(hear(port, wire.Kind.IDENTITY))
            board.outputs()  # so that it has seen the port closed
        assert len(identities) == 2
        with serial.Serial(board.port, timeout=4 * board_server.BOOTLOADER_S) as port:
            port.write(b"x")
            assert not port.read(1)


def test_its_clock_can_be_made_wrong_and_its_wires_cut():
    with VirtualBoard() as board, serial.Serial(board.port, timeout=30) as port:
        hear(port, wire.Kind.IDENTITY)
        board.set_clock_error(1.0)
        first, _, second = poll(port), time.sleep(0.2), poll(port)
        seconds = wire.signed(second[0].tick - first[0].tick, 32) / 2e6
        assert second[1] - first[2] <= seconds <= second[2] - first[1]

        board.cut_wires(to_board=True, to_host=False)
        port.timeout = 0.3
        port.write(wire.frame(wire.Kind.POLL, wire.POLL.pack(0, 0, 0)))
        assert wire.Kind.STATUS not in dict(wire.Deframer().feed(port.read(1000)))
    assert not Path(board.port).parent.exists()


def test_it_ends_and_tidies_up_when_its_owner_is_killed():
    owner = "import os, sorter.simulation.board.virtual as b;"
    owner += "print(b.VirtualBoard().__enter__().port, flush=True); os._exit(1)"
    # The board inherits the pipe, so this returns only when it has ended too.
    port = subprocess.run([sys.executable, "-c", owner], stdout=subprocess.PIPE, text=True).stdout.strip()
    assert port and not Path(port).parent.exists()


def test_an_unread_trace_keeps_only_the_newest_pulses(tmp_path, monkeypatch):
    monkeypatch.setattr(board_server, "MAX_TRACE_BYTES", 3 * board_server.PULSE.size)
    server = board_server.BoardServer(tmp_path / "tty", channels=8)
    for channel in range(5):
        server._note_pulse(channel, 0, 1)
    packed, lost = server.pulses()
    server.unplug()
    assert ([pulse[0] for pulse in board_server.PULSE.iter_unpack(packed)], lost) == ([2, 3, 4], 2)


def test_a_cable_keeps_order_however_it_delays():
    cable = Cable(seed=0, delay_s=0.016)
    for byte in range(200):
        cable.put(bytes([byte]), now_s=byte / 1000)
    early = cable.take(0.1)
    assert 84 <= len(early) < 100
    assert early + cable.take(1) == bytes(range(200))
