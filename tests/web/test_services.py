import asyncio
import json
import re
import signal
import socket
import string
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from sorter.config.line import load_line
from sorter.daemon.server import serving
from sorter.errors import SorterError
from sorter.monitors.notices import TEXTS
from sorter.plant.gateway import Busy, Gateway
from sorter.plant.registers import CODES
from sorter.web.page import STATIC
from tests.daemon.rig import LINE, ROOT, Rig, wait_for
from tests.web.stations import Station, fetch, free_port, listens

BOOKS = {name: json.loads((STATIC / f"lang/{name}.json").read_bytes()) for name in ("en", "zh")}


def line_with(folder, text):
    plain = "".join(f"{key}: {json.dumps(value)}\n" for key, value in LINE.items() if key != "web")
    (folder / "line.yaml").write_text(plain + text)
    return load_line(folder / "line.yaml")


def test_by_default_everything_is_on_loopback_and_modbus_only_reads(tmp_path):
    line = line_with(tmp_path, "modbus: {}\nmqtt: {}")
    assert (line.web.enabled, line.modbus.writable) == (True, False)
    assert {line.web.host, line.modbus.host, line.mqtt.host} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        *((f"web: {{host: '{host}'}}", "Set `web.password`") for host in ("0.0.0.0", "::", "192.0.2.7")),
        ("web: {host: 0.0.0.0, password: ''}", "Set `web.password`"),
        ("web: {host: 0.0.0.0, password: s3cret}", "8 to 200"),
        ("web: {host: 'localhost:80'}", "port goes under"),
        ("modbus: {writers: [plc]}", "network"),
        ("mqtt: {host: 'mqtt://broker'}", "only the broker's name"),
        ("mqtt: {topic: 'plant/#'}", "cannot hold"),
        ("mqtt: {password: s3cret}", "mqtt.username"),
    ],
)
def test_unsafe_or_mistyped_settings_are_refused(tmp_path, text, advice):
    with pytest.raises(SorterError, match=advice) as refusal:
        line_with(tmp_path, text)
    assert "s3cret" not in str(refusal.value)


def test_passwords_stay_out_of_dumps(tmp_path):
    line = line_with(tmp_path, "Web: {Host: 0.0.0.0, Password: 007s3cret}\nmqtt: {username: a, password: s3cret}")
    assert line.web.password.get_secret_value() == "007s3cret"
    assert "s3cret" not in repr(line) + line.model_dump_json()


def test_a_taken_port_warns_and_does_not_stop_the_line(tmp_path):
    with Station(tmp_path) as station:
        with socket.create_server(("127.0.0.1", station.port)):
            station.launch().start_sorting()
            station.warning("web-down")
            wait_for(lambda: "Change `web.port`" in "".join(station.log))
            modbus_port = free_port()
            with station.second_server(web={}, modbus={"port": modbus_port}):
                wait_for(lambda: listens(modbus_port))
        wait_for(lambda: listens(station.port))
        assert fetch(station.port, "/health").json() == {"healthy": True, "state": "running"}


def test_the_demo_serves_sorted_pods_and_leaves_nothing(tmp_path):
    port = free_port()
    command = [sys.executable, "-m", "sorter", "demo", "--web", "--port", str(port)]
    with subprocess.Popen(command, cwd=tmp_path, env={"TMPDIR": str(tmp_path)}, stdout=subprocess.PIPE) as demo:
        try:
            wait_for(lambda: listens(port))
            wait_for(lambda: fetch(port, "/api/status").json()["outcomes"]["ejected"], timeout_s=120)
            assert fetch(port, "/api/status").json()["kg_per_h"] > 0
        finally:
            demo.send_signal(signal.SIGTERM)
            demo.send_signal(signal.SIGHUP)  # a second signal does not wait for the belt to empty
        assert f"http://127.0.0.1:{port}/" in demo.stdout.read().decode()
    assert (demo.returncode, list(tmp_path.glob("sorter*")), listens(port)) == (0, [], False)


def test_however_many_ask_the_daemon_is_asked_at_a_bounded_rate(tmp_path):
    with Rig(tmp_path) as rig:
        stopped = rig.launch().status
    asked = []

    def status() -> dict:
        asked.append("status")
        return stopped

    def preview(value: int) -> None:
        asked.append("preview")

    def stop(by: str, wait: bool) -> dict:
        asked.append("stop")
        return stopped | {"clock_s": time.monotonic()}

    async def crowd():
        gateway = Gateway(tmp_path / "control.sock")
        previews = asyncio.gather(*(gateway.query("preview", value=n) for n in range(100)), return_exceptions=True)
        await asyncio.gather(*(gateway.stop("test") for _ in range(100)))
        while not previews.done():
            await asyncio.gather(*(gateway.status() for _ in range(20)), asyncio.sleep(0.01))
        return previews.result()

    started_s = time.monotonic()
    with serving(tmp_path / "control.sock", SimpleNamespace(status=status, preview=preview, stop=stop), None):
        answers = asyncio.run(crowd())
    assert 0 < asked.count("status") <= 5 * (time.monotonic() - started_s) + 1
    assert (asked.count("preview"), sum(isinstance(answer, Busy) for answer in answers)) == (16, 84)
    assert asked.count("stop") == 1
    assert "preview" in asked[asked.index("stop") :]


def fields(*templates):
    return {name for template in templates for _, name, _, _ in string.Formatter().parse(template) if name}


def test_every_alarm_has_chinese_words_and_a_documented_number():
    assert {code: fields(*texts) for code, texts in BOOKS["zh"]["notices"].items()} == {
        code: fields(*texts) for code, texts in TEXTS.items()
    }
    assert set(TEXTS) <= set(CODES)
    documented = re.findall(r"\| (\d+) `([a-z-]+)`", (ROOT / "docs/plant.md").read_text())
    assert {int(number): code for number, code in documented} == dict(enumerate(CODES, 1))


def test_every_word_on_the_page_is_in_both_languages():
    english, chinese = ({key: fields(text) for key, text in book["page"].items()} for book in BOOKS.values())
    assert english == chinese
    source = "".join(path.read_text() for path in (STATIC / "index.html", *STATIC.glob("*/*.js")))
    assert set(re.findall(r'(?:say\(|data-text=)"([\w-]+)"', source)) <= set(english)
