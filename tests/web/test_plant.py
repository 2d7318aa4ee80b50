"""Metrics, Modbus and MQTT, through their real clients and a real broker."""

import json
import os
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from prometheus_client.parser import text_string_to_metric_families
from pymodbus.client import ModbusTcpClient

from sorter.plant.mqtt import default_topic
from tests.daemon.rig import wait_for
from tests.web.stations import Station, fetch, free_port, listens, program

STATE, ALARM, COMMAND, PRODUCT = 2, 3, 200, 201
STOPPED, RUNNING, FAULTED = 1, 3, 4
START, STOP, RESET = 1, 2, 3
LINE_NAME = "east/#1"


@contextmanager
def broker(port, folder, more=""):
    """Gives the last message of each of the line's topics."""
    general = "per_listener_settings true\nlog_dest none\nuser root\n"  # or, as root, it could not read its files
    (folder / "broker.conf").write_text(f"{general}listener {port} 127.0.0.1\nallow_anonymous true\n{more}")
    heard, client = {}, Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _, __, message: heard.update({message.topic.split("/")[3]: message.payload.decode()})
    with subprocess.Popen([program("mosquitto"), "-c", folder / "broker.conf"]) as process:
        try:
            wait_for(lambda: listens(port))
            client.connect("127.0.0.1", port)
            client.subscribe("sorter/+/+/+", 1)
            client.loop_start()
            yield heard
        finally:
            client.disconnect()
            client.loop_stop()
            process.kill()


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    modbus = {"port": free_port(), "writable": True, "products": ["Other", "corn", "missing"]}
    mqtt = {"port": free_port(), "every_s": 0.2}
    with Station(tmp_path_factory.mktemp("plant"), name=LINE_NAME, modbus=modbus, mqtt=mqtt) as station:
        station.serve()
        wait_for(lambda: listens(modbus["port"]))
        yield station


def client_of(port):
    wait_for(lambda: listens(port))
    return ModbusTcpClient("127.0.0.1", port=port, timeout=30, retries=0)


@pytest.fixture
def plc(station):
    with client_of(station.settings["modbus"]["port"]) as client:
        yield client


@pytest.fixture
def heard(station):
    with broker(station.settings["mqtt"]["port"], station.folder) as heard:
        yield heard


def read(plc, address):
    return plc.read_holding_registers(address).registers[0]


def write(plc, address, value):
    """Gives the exception's code, or 0."""
    reply = plc.write_register(address, value)
    return reply.exception_code if reply.isError() else 0


def counters(plc, address, count):
    return plc.convert_from_registers(plc.read_input_registers(address, count=2 * count).registers, plc.DATATYPE.UINT32)


def test_modbus_mqtt_and_metrics_give_the_counts_of_sorter_status(station, plc, heard):
    station.ask("lot_start", name="花生 7")
    station.start_sorting()
    wait_for(lambda: heard.get("state") == "running")
    items = station.halt()["items"]
    command = [sys.executable, "-m", "sorter", "status", "--json", "--data", station.data]
    status = json.loads(subprocess.check_output(command))
    outcomes, grades = status["outcomes"], status["grades"]
    assert status["items"] == items > outcomes["ejected"] > 0

    wait_for(lambda: counters(plc, 16, 4) == [items, outcomes["passed"], outcomes["ejected"], outcomes["escaped"]])
    assert counters(plc, 40, read(plc, 6)) == [grades.get(grade["name"], 0) for grade in status["product"]["grades"]]
    assert struct.pack(">40H", *plc.read_input_registers(160, count=40).registers).rstrip(b"\0").decode() == "花生 7"

    wait_for(lambda: heard["state"] == "stopped" and json.loads(heard["counts"])["items"] == items)
    assert all(json.loads(heard["counts"])[key] == status[key] for key in ("outcomes", "grades", "reasons", "lot"))

    families = text_string_to_metric_families(fetch(station.port, "/metrics").body.decode())
    metrics = {each.name: {next(iter(s.labels.values()), ""): s.value for s in each.samples} for each in families}
    assert metrics["sorter_items"] == outcomes
    assert {name: count for name, count in metrics["sorter_grade_items"].items() if count} == grades
    assert metrics["sorter_state"]["stopped"] == 1


def test_an_alarm_reaches_the_plant_and_a_held_command_does_not_restart_the_line(station, plc, heard):
    assert (write(plc, COMMAND, 0), write(plc, COMMAND, START)) == (0, 0)
    wait_for(lambda: read(plc, STATE) == RUNNING)
    assert (write(plc, COMMAND, START), fetch(station.port, "/health").code) == (0, 200)

    station.board.set_interlock("air")
    wait_for(lambda: read(plc, STATE) == FAULTED and heard.get("state") == "faulted")
    assert read(plc, ALARM) == 4
    assert "air pressure" in json.loads(heard["alarms"])["alarms"][0]["cause"]
    assert fetch(station.port, "/health").code == 503
    assert b'sorter_alarm{code="air"} 1' in fetch(station.port, "/metrics").body
    assert write(plc, COMMAND, RESET) == 4
    station.board.set_interlock("air", False)
    station.until(lambda status: not status["board"]["open_interlocks"])
    assert [write(plc, COMMAND, command) for command in (RESET, 0, RESET, START)] == [3, 0, 0, 0]
    wait_for(lambda: read(plc, STATE) == RUNNING)

    station.ask("stop")
    wait_for(lambda: read(plc, STATE) == STOPPED)
    assert write(plc, COMMAND, START) == 3
    assert [write(plc, COMMAND, command) for command in (0, START, STOP)] == [0, 0, 0]
    wait_for(lambda: read(plc, STATE) == STOPPED)


def test_a_start_that_was_held_through_a_restart_is_refused(station):
    port = free_port()
    with station.second_server(modbus={"port": port}, mqtt=None), client_of(port) as plc:
        assert [write(plc, COMMAND, START) for _ in range(2)] == [3, 3]
    assert station.status["state"] == "stopped"


def test_products_go_by_their_listed_number_and_bad_writes_are_refused(station, plc):
    assert (read(plc, PRODUCT), write(plc, PRODUCT, 1), read(plc, PRODUCT)) == (2, 0, 1)
    assert [write(plc, *each) for each in [(PRODUCT, 3), (PRODUCT, 4), (COMMAND, 9), (STATE, 3), (202, 1)]] == [
        4,
        3,
        3,
        2,
        2,
    ]
    assert plc.write_coil(COMMAND, True).exception_code == 1
    assert station.status["product"]["name"] == "other"
    assert not plc.write_registers(COMMAND, [0, 2]).isError()
    assert station.status["product"]["name"] == "corn"


def test_writing_is_off_unless_switched_on(station):
    port = free_port()
    with station.second_server(modbus={"port": port, "writable": None}, mqtt=None), client_of(port) as plc:
        assert [write(plc, *each) for each in [(COMMAND, 0), (COMMAND, START), (PRODUCT, 1)]] == [1, 1, 1]
        assert plc.mask_write_register(address=COMMAND, and_mask=0, or_mask=START).exception_code == 1
        assert read(plc, STATE) == STOPPED


@pytest.mark.parametrize(("writers", "function"), [([], 0x86), ("127.0.0.1", 6)])
def test_another_user_writes_only_from_a_listed_address(station, writers, function):
    port = free_port()
    with station.stranger(modbus={"port": port, "writers": writers}, mqtt=None) as owner:
        wait_for(lambda: listens(port))
        with socket.create_connection(("127.0.0.1", port), 30) as client:
            os.fchown(client.fileno(), owner, -1)
            client.sendall(struct.pack(">HHHBBHH", 1, 0, 6, 1, 6, COMMAND, 0))
            assert client.recv(100)[7] == function


def test_a_browsers_request_is_hung_up_on_before_its_body(station):
    with socket.create_connection(("127.0.0.1", station.settings["modbus"]["port"]), 30) as client:
        client.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 12\r\n\r\n")
        assert client.recv(100) == b""


def test_a_broker_that_is_down_is_shown_and_costs_the_line_nothing(station):
    wait_for(lambda: "broker" in (fetch(station.port, "/api/status").json()["signals"].get("mqtt") or ""))
    station.start_sorting()
    with broker(station.settings["mqtt"]["port"], station.folder) as heard:
        wait_for(lambda: heard.get("state") == "running")
        assert fetch(station.port, "/api/status").json()["signals"]["mqtt"] is None
        station.kill()
        wait_for(lambda: heard["state"] == "offline")


def test_a_broker_with_tls_and_a_password_gets_the_will_of_a_killed_process(tmp_path):
    port, secure_port = free_port(), free_port()
    key, certificate, users = (tmp_path / name for name in ("key.pem", "broker.pem", "users"))
    request = [
        "req",
        "-x509",
        "-newkey",
        "ed25519",
        "-nodes",
        "-subj",
        "/CN=a",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run([program("openssl"), *request, "-keyout", key, "-out", certificate], check=True)
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", users, "line", "its password"], check=True)
    secure = f"listener {secure_port} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}\npassword_file {users}\n"
    mqtt = {"port": secure_port, "tls": True, "ca_file": "broker.pem", "username": "line", "password": "its password"}
    with Station(tmp_path, web={"enabled": False}) as station, broker(port, tmp_path, secure) as heard:
        station.launch()
        with station.second_server(mqtt=mqtt | {"password": "another"}) as process:
            assert any("refuses this line" in line for line in process.stderr)
        with station.second_server(mqtt=mqtt):
            wait_for(lambda: heard.get("state") == "stopped")
        wait_for(lambda: heard["state"] == "offline")


def test_a_lines_name_stays_one_level_of_its_topic():
    assert default_topic("东/+#\0").split("/")[2:] == ["东____"]
