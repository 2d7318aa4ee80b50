"""Faults put into the real daemon, and judged from the board's side. benchmarks/faults.py times them."""

import resource
import signal
import socket
import time
from itertools import pairwise

import numpy as np
import pytest

from sorter.errors import SorterError
from sorter.records.lots import list_lots, recent_events
from sorter.records.report import lot_report
from tests.daemon.injections import INJECTIONS, launch_hindered
from tests.daemon.rig import LINE, Rig, codes, wait_for

pytestmark = pytest.mark.faults


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("rig"), supervision={"ring_s": 0}) as rig:
        yield launch_hindered(rig)


def assert_safe_since(rig, safe_s):
    assert rig.board.open_valves() == []
    assert (rig.board.pulses()["close_s"] <= safe_s + 1e-3).all()
    assert all(change.divert and not change.feeder for change in rig.board.outputs() if change.time_s >= safe_s)


@pytest.mark.parametrize("name", INJECTIONS)
def test_a_fault_makes_the_line_safe_and_latches_its_alarm(rig, name):
    alarm, inject, mend = INJECTIONS[name]
    rig.recover()
    rig.ask("lot_start", name=name)
    rig.start_sorting()
    injected_s, injected_at = time.monotonic(), time.time()
    inject(rig)
    try:
        safe_s = rig.safe_after(injected_s)
        if name != "SIGSTOP":
            rig.until(lambda status: status["alarms"])
    finally:
        mend(rig)

    status = rig.until(
        lambda status: status["alarms"] and status["camera"]["connected"] and status["board"]["connected"]
    )
    assert (status["state"], codes(status["alarms"])) == ("faulted", [alarm])
    with pytest.raises(SorterError, match="latched"):
        rig.ask("start")
    from_at, until_at = status["alarms"][0]["parameters"]["unsorted"]
    assert from_at <= injected_at + safe_s - injected_s + 0.5 and until_at > injected_at + safe_s - injected_s
    wait_for(lambda: alarm in [event.what for event in recent_events(rig.data) if event.lot == name])
    assert [period.cause for period in lot_report(rig.data, name).unsorted] == [alarm]

    rig.recover()
    assert rig.status["state"] == "stopped"
    assert_safe_since(rig, safe_s)


def test_an_open_door_can_be_neither_started_nor_reset(rig):
    rig.recover()
    rig.board.set_interlock("door")
    rig.warning("door")
    for command in ("start", "reset"):
        with pytest.raises(SorterError, match="door is open"):
            rig.ask(command)
    rig.board.set_interlock("door", False)


def test_a_dark_belt_that_shows_nothing_is_taken_for_a_failed_light(tmp_path):
    with Rig(tmp_path, supervision={"dark_belt_empty_s": 1}) as rig:
        rig.launch().start_sorting()
        # A camera whose black level is as bright as the belt.
        rig.camera.alter = lambda image: image.clip(0, 20)
        rig.safe_after(time.monotonic())
        assert codes(rig.until(lambda status: status["alarms"])["alarms"]) == ["nothing-seen"]


def test_the_encoder_tells_of_a_stopped_belt_only_once_it_has_turned(tmp_path):
    with Rig(tmp_path, board={"encoder_mm_per_count": 0.5}, supervision={"dark_belt_empty_s": 600}) as rig:
        rig.camera.alter = lambda image: image.clip(0, 20)  # no items, which would move whatever the encoder says
        rig.launch().ask("start")
        rig.warning("belt-speed")
        rig.board.set_encoder(1000)
        rig.until(lambda status: status["state"] == "running" and "belt-speed" not in codes(status["warnings"]))
        stopped_s = time.monotonic()
        rig.board.set_encoder(0)
        assert_safe_since(rig, rig.safe_after(stopped_s))
        assert codes(rig.until(lambda status: status["alarms"])["alarms"]) == ["belt-stopped"]


def test_a_line_camera_tells_of_a_jammed_chute_without_an_encoder(tmp_path):
    held, random = [], np.random.default_rng(0)

    def same_row(image):
        if not held and np.count_nonzero(image[0, :, 2] > 150) > 10:  # corn is on the scan line
            held.append(image[0])
        return held[0] ^ random.integers(0, 4, image.shape, np.uint8) if held else image

    camera = {"kind": "line", "lines_per_s": 1250, "frames_per_s": None, "height_px": 6}
    with Rig(tmp_path, camera=camera, transport={"acceleration_m_s2": 0.01}) as rig:  # a chute needs no encoder
        rig.launch().start_sorting()
        rig.until(lambda status: status["items"] > 60)
        rig.camera.alter = same_row
        assert_safe_since(rig, rig.safe_after(time.monotonic()))
        assert codes(rig.until(lambda status: status["alarms"])["alarms"]) == ["belt-stopped"]


def test_too_many_escaped_items_stop_the_line(tmp_path):
    half_a_bank = [LINE["ejectors"][0] | {"nozzles": 8}]
    with Rig(tmp_path, ejectors=half_a_bank, supervision={"most_escaped": 0.2}) as rig:
        rig.launch().ask("start")
        safe_s = rig.safe_after(time.monotonic())
        (alarm,) = rig.until(lambda status: status["alarms"])["alarms"]
        assert (alarm["code"], alarm["parameters"]["reason"]) == ("too-many-escaped", "no-nozzle")
        assert_safe_since(rig, safe_s)


def test_sigterm_stops_the_feeder_first_and_sorts_what_is_in_flight(tmp_path):
    with Rig(tmp_path) as rig:
        rig.launch().start_sorting()
        rig.process.terminate()
        assert rig.ended() == 0
        changes, pulses = rig.board.outputs(), rig.board.pulses()
        feeder_off = next(after for before, after in pairwise(changes) if before.feeder and not after.feeder)
        assert not feeder_off.divert
        assert pulses["open_s"].max() > feeder_off.time_s + 0.5
        assert changes[-1][1:] == (False, True, False)
        report = lot_report(rig.data, None)
        assert report.lot.ejected > 10 and not report.unsorted

        assert rig.launch().until(lambda status: status["camera"]["connected"])["state"] == "stopped"
        rig.camera.trouble = "stalled"
        rig.process.terminate()
        assert rig.ended() == 0


def test_after_sigkill_the_records_stand_and_only_an_operator_restarts_the_feeder(tmp_path):
    with Rig(tmp_path) as rig:
        rig.launch("--start")
        counted = rig.until(lambda status: status["items"] > 20)["items"]
        wait_for(lambda: sum(lot.items for lot in list_lots(rig.data)) >= counted)
        killed_s = time.monotonic()
        rig.process.send_signal(signal.SIGKILL)
        rig.ended()
        safe_s = rig.safe_after(killed_s)
        assert list_lots(rig.data)[0].items >= counted

        status = rig.launch("--start").until(lambda status: status["board"]["connected"])
        assert (status["state"], codes(status["alarms"])) == ("faulted", ["interrupted"])
        assert_safe_since(rig, safe_s)
        assert lot_report(rig.data, None).unsorted
        rig.recover()
        rig.start_sorting()


def test_a_full_disk_stops_the_records_and_not_the_line(tmp_path):
    with Rig(tmp_path) as rig:
        rig.launch().start_sorting()
        # From now on no file of the daemon's can grow.
        resource.prlimit(rig.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        rig.warning("records")
        with pytest.raises(SorterError, match="recording failed"):
            rig.ask("record", seconds=0.2)
        rig.board.pulses()
        wait_for(lambda: len(rig.board.pulses()))
        assert rig.outputs.feeder and rig.status["state"] == "running"

        resource.prlimit(rig.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        counted = rig.until(lambda status: "records" not in codes(status["warnings"]))["items"]
        wait_for(lambda: list_lots(rig.data)[0].items >= counted)


def test_the_watchdog_hears_nothing_from_a_hung_pipeline(tmp_path):
    with Rig(tmp_path) as rig, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.settimeout(40)
        launch_hindered(rig, NOTIFY_SOCKET="@" + systemd.getsockname()[1:].decode(), JOURNAL_STREAM="1:1")
        assert systemd.recv(999) == b"READY=1"
        wait_for(lambda: b"WATCHDOG=1" in systemd.recv(999))
        (tmp_path / "hang").touch()
        rig.ask("start")
        wait_for(lambda: b"Work on one frame" in systemd.recv(999))
        assert b"WATCHDOG" not in systemd.recv(999)
        assert any(line.startswith("<3>Alarm pipeline-hung") for line in rig.log)
