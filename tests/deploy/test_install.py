"""The install script under a scratch root, and what it installs. Needs systemd's tools, but no running systemd."""

import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from sorter.config.product import load_product

INSTALL = Path(__file__).parents[2] / "deploy" / "install.sh"
UNIT = "etc/systemd/system/sorter.service"


def run(*words):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)


def install(root):
    done = run(INSTALL, "--root", root, "--no-package")
    assert done.returncode == 0, done.stderr
    return {path: (path.read_bytes(), path.stat().st_mode) for path in root.rglob("*") if path.is_file()}


def unit_for_this_python(root):
    """The installed unit, running the program of this environment."""
    text = (root / UNIT).read_text().replace("/opt/sorter/bin", str(Path(sys.executable).parent))
    (root / UNIT).write_text(text)
    return root / UNIT


@pytest.fixture
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("root") / "a b"
    install(root)
    return root


def test_a_second_run_keeps_settings_and_restores_the_unit(root):
    (root / "etc/sorter/line.yaml").write_text("name: mine\n")
    first = install(root)
    (root / UNIT).write_text("")
    assert install(root) == first
    assert (root / "etc/sorter/line.yaml").read_text() == "name: mine\n"
    (user,) = (root / "etc/passwd").read_text().splitlines()
    assert re.fullmatch(r"sorter:x:[1-9]\d*:.*nologin", user)
    assert (root / "etc/sorter").stat().st_mode & 0o007 == 0
    assert (root / "etc/sorter/line.yaml").stat().st_mode & 0o777 == 0o640
    assert load_product(root / "etc/sorter/product.yaml").name == "peanut-kernels"


def test_settings_that_were_there_before_are_closed_to_others_but_not_to_the_service(tmp_path):
    settings = tmp_path / "etc/sorter"
    settings.mkdir(parents=True)
    (settings / "second line.yaml").write_text("camera: {source: 'rtsp://admin:s3cret@127.0.0.1/'}")
    settings.chmod(0o755)
    (settings / "second line.yaml").chmod(0o644)
    install(tmp_path)
    found = [path.stat() for path in (settings, settings / "second line.yaml")]
    assert [each.st_mode & 0o7777 for each in found] == [0o2750, 0o640]
    service_group = int((tmp_path / "etc/group").read_text().split(":")[2])
    assert {each.st_gid for each in found} == {service_group if os.geteuid() == 0 else os.getegid()}


def test_aravis_without_its_system_packages_names_them(tmp_path, monkeypatch):
    monkeypatch.setenv("PKG_CONFIG_LIBDIR", str(tmp_path))
    monkeypatch.setenv("PYTHON", "/usr/bin/python3")
    done = run(INSTALL, "--root", tmp_path, "--extras", "modbus,genicam")
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "apt install gir1.2-aravis-0.8" in done.stderr


def test_the_container_example_keeps_the_names_of_its_devices():
    devices = re.findall(r"--device ([^\s`]+)", (INSTALL.parents[1] / "docs/deploying.md").read_text())
    assert devices and all(device.partition(":")[0] == device.partition(":")[2] for device in devices)


@pytest.mark.parametrize(("words", "message"), [(["--rot"], "unknown option"), (["--extras"], "needs a value")])
def test_a_mistyped_option_installs_nothing(tmp_path, words, message):
    done = run(INSTALL, "--root", tmp_path, "--no-package", *words)
    assert (done.returncode, message in done.stderr, list(tmp_path.iterdir())) == (1, True, [])


def test_systemd_accepts_the_unit_and_finds_it_confined(root):
    unit = unit_for_this_python(root)
    verified = run("systemd-analyze", "verify", unit)
    assert (verified.returncode, "sorter.service" in verified.stderr) == (0, False), verified.stderr
    rated = run("systemd-analyze", "security", "--offline=true", "--threshold=30", unit)
    assert rated.returncode == 0, rated.stdout


def test_the_units_command_gets_ready_without_devices_feeds_the_watchdog_and_stops(root, tmp_path_factory):
    command = shlex.split(re.search("^ExecStart=(.*)", unit_for_this_python(root).read_text(), re.MULTILINE)[1])
    command = [f"{root}{word}" if word.startswith("/etc/") else word for word in command]
    data = tmp_path_factory.mktemp("data")
    line = root / "etc/sorter/line.yaml"
    line.write_text(line.read_text().replace("/dev/sorter-board", str(data / "no-board")))
    settings = {"SORTER_DATA": str(data), "NOTIFY_SOCKET": str(data / "notify"), "WATCHDOG_USEC": "5000000"}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(settings["NOTIFY_SOCKET"])
        systemd.settimeout(60)
        with subprocess.Popen(command, env=os.environ | settings) as daemon:
            try:
                for expected in (b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"):
                    while expected not in systemd.recv(4096).split():
                        pass
            finally:
                daemon.terminate()
    assert daemon.returncode == 0
