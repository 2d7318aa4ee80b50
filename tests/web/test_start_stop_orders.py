"""Start, Stop, pauses and lost replies in seeded orders, over every way in. The board's feeder output is the judge."""

import json
import random
import socket
import struct
import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import product

import pytest

from sorter.daemon.server import MAX_CONNECTIONS
from sorter.runtime.control import START_LIFE_S, Control, NoAnswer, StartRefused, short_address
from tests.daemon.rig import PATIENCE_S, wait_for
from tests.web.stations import Station, basic, fetch, free_port, listens, paused

PASSWORD = "seven beans"
# `Control` and the page give a Start its time. The others are programs that do not.
WAYS = ("control", "socket", "page", "http", "modbus")
WATCH_S = 1.2  # longer than a Start takes to reach the feeder


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    modbus = {"port": free_port(), "writable": True, "writers": "127.0.0.1"}
    with Station(tmp_path_factory.mktemp("orders"), web={"password": PASSWORD}, modbus=modbus) as station:
        station.serve()
        wait_for(lambda: listens(modbus["port"]))
        yield station


@pytest.fixture
def station(served):
    served.come_to_rest()
    return served


@pytest.fixture
def clients(station):
    with Clients(station) as clients:
        yield clients


class Clients(ExitStack):
    """Each request has its own connection, and nothing waits for its reply."""

    def __init__(self, station):
        super().__init__()
        self._station = station

    def send(self, way, command):
        values = {"asked_s": time.monotonic()} if command == "start" and way in ("control", "page") else {}
        if way == "modbus":
            written = (0, 1) if command == "start" else (2,)
            request = b"".join(struct.pack(">HHHBBHH", 1, 0, 6, 1, 6, 200, value) for value in written)
        elif way in ("page", "http"):
            body = json.dumps(values)
            headers = basic(PASSWORD) | {"Content-Type": "application/json", "Content-Length": len(body)}
            head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
            request = f"POST /api/{command} HTTP/1.1\r\nHost: localhost\r\n{head}\r\n{body}".encode()
        else:
            request = json.dumps({"command": command, "wait": False} | values).encode() + b"\n"
        connection = self.connect(way)
        connection.sendall(request)
        return connection

    def connect(self, way):
        if way in ("control", "socket"):
            connection = self.enter_context(socket.socket(socket.AF_UNIX))
            with short_address(self._station.data / "control.sock") as address:
                connection.connect(address)
            connection.settimeout(PATIENCE_S)
            return connection
        port = self._station.settings["modbus"]["port"] if way == "modbus" else self._station.port
        return self.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE_S))


def is_obeyed(connection, way, command):
    with connection.makefile("rb") as reply:
        if way != "modbus":
            return reply.readline().startswith((b'{"ok": true', b"HTTP/1.1 200"))
        return all(reply.read(8)[7] == 6 and reply.read(4) for _ in range(2 if command == "start" else 1))


def stays_off(station, since_s):
    time.sleep(WATCH_S)
    return not (station.feeder_starts(since_s) or station.outputs.feeder or station.status["state"] == "starting")


@pytest.mark.parametrize("seed", range(8))
def test_the_feeder_is_never_on_after_a_last_stop(station, clients, seed):
    draw, pids, pauses = random.Random(seed), station.pids, {}
    if draw.random() < 0.25:
        station.ask("start")
    with ExitStack() as all_pauses:
        for step in draw.choices(("start", "stop", "daemon", "web"), (5, 1, 2, 2), k=8):
            if step in pauses:
                pauses.pop(step).close()
            elif step in pids:
                pauses[step] = all_pauses.enter_context(ExitStack())
                pauses[step].enter_context(paused(pids[step]))
            else:
                connection = clients.send(draw.choice(WAYS), step)
                if draw.random() < 0.3:  # its reply is lost
                    connection.close()
            time.sleep(draw.choice((0, 0, 0.02, 0.2)))
        way = draw.choice(WAYS)
        last_stop = clients.send(way, "stop")
        is_lost = draw.random() < 0.3
        if is_lost:
            last_stop.close()
        for pause in draw.sample(list(pauses.values()), len(pauses)):
            time.sleep(draw.choice((0, 0.1, 0.4)))
            pause.close()
    if is_lost:
        time.sleep(1)
    else:
        assert is_obeyed(last_stop, way, "stop")
    assert stays_off(station, time.monotonic())


def test_two_starts_and_a_stop_in_a_pause_never_touch_the_feeder(station, clients):
    since_s = time.monotonic()
    with paused(station.pids["daemon"]):
        starts = [(way, clients.send(way, "start")) for way in 2 * WAYS]
        stop = clients.send("socket", "stop")
        time.sleep(0.5)
    assert is_obeyed(stop, "socket", "stop")
    assert all(start.recv(1) for _, start in starts)
    assert stays_off(station, since_s)
    assert station.status["state"] == "stopped"


@pytest.mark.parametrize(("process", "ways"), [("daemon", WAYS), ("web", WAYS[2:])], ids=("daemon", "web"))
def test_a_start_that_sat_out_a_pause_has_expired(station, clients, process, ways):
    since_s = time.monotonic()
    with paused(station.pids[process]):
        starts = {way: clients.send(way, "start") for way in ways}
        time.sleep(START_LIFE_S + 0.2)
    assert not any(is_obeyed(start, way, "start") for way, start in starts.items())
    assert stays_off(station, since_s)


def test_an_accepted_start_lapses_in_a_pause_and_no_client_is_told_more_than_is_known(station):
    since_s, daemon = time.monotonic(), station.pids["daemon"]
    assert station.ask("start", wait=False)["state"] == "starting"
    with paused(daemon):
        with pytest.raises(NoAnswer, match="unknown"):
            Control(station.data / "control.sock", 0.2).ask("lot_end")
        assert fetch(station.port, "/api/status", headers=basic(PASSWORD)).code == 504
        time.sleep(since_s + START_LIFE_S + 0.2 - time.monotonic())
    station.until(lambda status: status["state"] == "faulted")
    assert stays_off(station, since_s)


def test_a_script_may_start_as_soon_as_its_stop_is_answered(station, clients):
    for stop_way, start_way in product(("socket", "http", "modbus"), repeat=2):
        assert is_obeyed(clients.send(stop_way, "stop"), stop_way, "stop")
        assert is_obeyed(clients.send(start_way, "start"), start_way, "start"), (stop_way, start_way)
        assert station.ask("stop")["state"] == "stopped"
    assert is_obeyed(clients.send("modbus", "start"), "modbus", "start")
    wait_for(lambda: station.outputs.feeder, timeout_s=5 * WATCH_S)


def test_a_stop_that_a_plc_writes_again_cancels_a_start_that_is_on_its_way(station, clients):
    assert is_obeyed(clients.send("modbus", "stop"), "modbus", "stop")
    asked_s = time.monotonic()
    assert is_obeyed(clients.send("modbus", "stop"), "modbus", "stop")
    with pytest.raises(StartRefused, match="cancelled"):
        station.ask("start", asked_s=asked_s)


def test_a_stop_gets_past_clients_that_fill_the_socket(station, clients):
    station.ask("start")
    for _ in range(MAX_CONNECTIONS):
        clients.connect("socket")
    assert is_obeyed(clients.send("socket", "stop"), "socket", "stop")
    wait_for(lambda: not station.outputs.feeder)


def test_sorter_stop_says_when_it_is_unanswered_and_goes_on_waiting(station):
    command = [sys.executable, "-m", "sorter", "stop", "--data", station.data]
    with paused(station.pids["daemon"]):
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        assert "emergency stop" in process.stderr.readline()
    assert "rig: stopped" in process.communicate(timeout=PATIENCE_S)[0]
    assert process.returncode == 0
