"""The daemon's ordinary day, driven as an operator would."""

import base64
import csv
import json
import os
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from sorter.cli.app import app
from sorter.config.line import load_line
from sorter.errors import SorterError
from sorter.recording.files import read_manifest
from sorter.records.lots import list_lots, recent_events
from sorter.runtime.control import MAX_REQUEST_BYTES, Control, NoDaemon, short_address
from sorter.runtime.devices import hold_devices
from tests.daemon.rig import BY_SIZE, Rig, codes, wait_for
from tests.teaching.samples import write_colour_model

KERNELS = {
    "name": "kernels",
    "model": "peanut-kernels",
    "novelty_threshold": 1e6,
    "grades": [
        {"name": "sound", "outlet": "accept"},
        {
            "name": "bad",
            "outlet": "reject",
            "classes": ["mouldy", "skin-on", "sprouted", "blistered", "spotted"],
            "dark": False,
        },
    ],
}
SIMULATED = {"source": "simulator", "simulation": {"items": "kernels", "items_per_s": 40}}


def sorter(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def replayed_alike(recording, out, *options):
    sorter("replay", recording, "--out", out, *options)
    for name in ("items.csv", "shots.csv"):
        assert (out / name).read_text() == (recording / "live" / name).read_text()
    with (out / "items.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig") / ("deep " * 25)  # too long for a socket's address
    folder.mkdir()
    with Rig(folder, KERNELS, camera=SIMULATED) as rig:
        assert rig.launch().status["state"] == "stopped"
        yield rig


@pytest.fixture
def rig(daemon):
    daemon.recover()
    daemon.ask("product", name="kernels")
    daemon.ask("sensitivity", grade="bad", value=1)
    counted = daemon.ask("start")["items"]
    daemon.until(lambda status: status["items"] > counted + 10)
    return daemon


def recorded_through_changes(rig):
    by_size = rig.write("by-size.yaml", BY_SIZE)
    with ThreadPoolExecutor() as pool:
        recording = pool.submit(rig.ask, "record", seconds=600)
        for change in (("sensitivity", "bad", 50), ("product", by_size), ("stop",)):
            wait_for(lambda: any(rig.data.glob("recordings/*-record/frames")))
            counted = rig.status["items"]
            rig.until(lambda status, counted=counted: status["items"] > counted + 10)
            sorter(*change, "--data", rig.data)
    return Path(recording.result()["path"])


def test_a_line_that_grades_beside_its_tracking_records_what_it_did_and_loses_no_item(tmp_path):
    with Rig(tmp_path, KERNELS, camera=SIMULATED) as rig:
        rig.launch(module="tests.daemon.always_busy").ask("start")
        rig.until(lambda status: status["items"] > 10)
        items = replayed_alike(recorded_through_changes(rig), tmp_path / "out")
        assert int(items[0]["id"]) > 0 and len(items) > 30
        rig.until(lambda status: status["items"] == int(items[-1]["id"]) + 1)


def test_a_recording_from_mid_run_replays_as_the_line_ran_it_through_changes(rig, tmp_path):
    path = recorded_through_changes(rig)
    items = replayed_alike(path, tmp_path / "alone")
    assert int(items[0]["id"]) > 0 and len(items) > 30
    assert [each.product.name for each in read_manifest(path).products] == ["kernels", "kernels", "by-size"]
    replayed_alike(path, tmp_path / "given", "--line", rig.line_file, "--product", rig.product)

    other = rig.write("other.yaml", BY_SIZE | {"grades": [{"name": "all", "outlet": "accept"}]})
    assert "not the one that was recorded" in sorter("replay", path, "--out", tmp_path, "--product", other)
    assert json.loads((tmp_path / "summary.json").read_text())["grades"]["all"] > 30

    (path / "state.npz").write_bytes(b"torn")
    with pytest.raises(SorterError, match="--afresh"):
        sorter("replay", path, "--out", tmp_path)
    assert "items" in sorter("replay", path, "--out", tmp_path, "--afresh")


def test_an_alarm_saves_the_last_frames_and_they_replay_with_the_shots_that_were_cancelled(rig, tmp_path):
    rig.board.set_interlock("air")
    manifest = wait_for(lambda: next(rig.data.glob("recordings/*-air/recording.json"), None))
    wait_for(lambda: any("Recorded" in line and "-air" in line for line in rig.log))
    rig.board.set_interlock("air", False)
    assert "refused" in {item["reason"] for item in replayed_alike(manifest.parent, tmp_path)}


def test_a_dry_run_feeds_and_grades_without_firing(rig, tmp_path):
    rig.ask("stop")
    rig.board.pulses()
    assert "DRY" in sorter("start", "--dry", "--data", rig.data)
    sorter("record", "--seconds", 1.5, "--out", tmp_path / "kept", "--data", rig.data)
    assert rig.outputs.feeder and rig.outputs.divert
    with pytest.raises(SorterError, match="Stop it first"):
        rig.ask("start")
    rig.ask("stop")
    assert not len(rig.board.pulses())
    assert "dry-run" in {item["reason"] for item in replayed_alike(tmp_path / "kept", tmp_path / "out")}


def test_a_change_is_previewed_logged_with_its_old_value_and_undone(rig):
    rig.until(lambda status: rig.ask("preview", grade="bad", value=1)["items"] > 60)
    same, keener, gentler = (rig.ask("preview", grade="BAD", value=value) for value in (1, 100, 0.01))
    assert same["changed"] == 0 and same["items"] == sum(same["after"].values())
    assert keener["changed"] >= keener["after"]["bad"] - keener["before"]["bad"] > 0
    assert gentler["changed"] >= gentler["ejected_before"] - gentler["ejected_after"] > 0
    assert "bad 1" in sorter("sensitivity", "--data", rig.data)
    assert "bad 7" in sorter("sensitivity", "bad", 7, "--data", rig.data)
    wait_for(lambda: [e for e in recent_events(rig.data) if e.what == "sensitivity of bad" and "7" in e.detail])
    assert "bad 1" in sorter("sensitivity", "--undo", "--data", rig.data)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("grades: [", "not valid YAML"),
        ("grades: [{name: a, outlet: nowhere}]", "no bank of that name"),
        ("model: bad.yaml\ngrades: [{name: a, outlet: accept}]", "not an ONNX model"),
    ],
)
def test_a_bad_product_file_leaves_the_old_one_running(rig, text, said):
    (rig.folder / "bad.yaml").write_text(text)
    with pytest.raises(SorterError, match=said):
        sorter("product", rig.folder / "bad.yaml", "--data", rig.data)
    assert (rig.status["state"], rig.status["product"]["name"]) == ("running", "kernels")


def test_the_picture_and_a_relabelled_reject(rig):
    jpeg = base64.b64decode(rig.ask("picture")["jpeg"])
    assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape == (240, 320, 3)
    item = wait_for(lambda: rig.ask("review"))[0]
    for label in ("mouldy", "sound"):
        path = Path(rig.ask("relabel", id=item["id"], label=label)["path"])
    assert list(rig.data.glob("teaching/kernels/*/*.png")) == [path] and path.parent.name == "sound"
    kept = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    assert kept[kept[..., 3] == 0].any(axis=1).sum() > 100, "the rim of belt is kept, as transparent pixels"
    with pytest.raises(SorterError, match="no class"):
        rig.ask("relabel", id=item["id"], label="../elsewhere")


def test_every_item_of_a_lot_is_counted_once_in_the_status_and_the_records(daemon):
    daemon.recover()
    daemon.ask("stop")
    before = daemon.until(lambda status: status["items"] == sum(lot.items for lot in list_lots(daemon.data)))
    assert "花生 7" in sorter("lot", "花生 7", "--data", daemon.data)
    daemon.start_sorting()
    daemon.ask("stop")
    with pytest.raises(SorterError, match="The open lot is '花生 7'"):
        sorter("lot", "花生 6", "--end", "--data", daemon.data)
    assert "No lot" in sorter("lot", "--end", "--data", daemon.data)
    with pytest.raises(SorterError, match="--continue"):
        sorter("lot", "花生 7", "--data", daemon.data)
    assert "花生 7" in sorter("lot", "花生 7", "--continue", "--data", daemon.data)
    assert "No lot" in sorter("lot", "花生 7", "--end", "--data", daemon.data)
    lot = wait_for(lambda: [lot for lot in daemon.ask("lots") if lot["name"] == "花生 7" and lot["ended_at"]])[0]
    after = daemon.until(lambda status: status["items"] == before["items"] + lot["items"])
    assert lot["items"] > 0 and after["items"] == sum(after["outcomes"].values())
    assert sum(after["shots_by_nozzle"]["reject"]) >= after["outcomes"]["ejected"]
    assert f"items    {after['items']}," in sorter("status", "--data", daemon.data)


@pytest.mark.parametrize(
    ("request_line", "said"),
    [
        (b"\xff{", "JSON object"),
        (b"[1]", "JSON object"),
        (b"[" * 9000, "JSON object"),
        (b'{"command": "__init__"}', "one of"),
        (b'{"command": "start", "force": true}', "`force`"),
        (b'{"command": "sensitivity", "grade": "bad", "value": NaN}', "finite"),
        (b'{"command": "sensitivity", "grade": "bad", "value": 0}', "0.01"),
        (b'{"command": "product", "name": "../line"}', "No product"),
        (b" " * MAX_REQUEST_BYTES, "Shorten"),
    ],
    ids=lambda value: str(value[:24]),
)
def test_a_bad_request_is_refused_with_its_cause(daemon, request_line, said):
    with socket.socket(socket.AF_UNIX) as client, short_address(daemon.data / "control.sock") as address:
        client.connect(address)
        client.sendall(request_line + b"\n")
        answer = json.loads(client.makefile("rb").readline())
    assert not answer["ok"] and said in answer["error"]


def test_the_socket_and_the_devices_are_the_daemons_alone(daemon, tmp_path):
    assert stat.S_IMODE((daemon.data / "control.sock").stat().st_mode) == 0o600
    with pytest.raises(SorterError, match="The daemon"), hold_devices(load_line(daemon.line_file), daemon.line_file):
        pass
    command = ["run", "--line", "virtual", "--product", "peanut-pods", "--data", daemon.data]
    second = subprocess.run([sys.executable, "-m", "sorter", *command], capture_output=True, text=True)
    assert second.returncode == 1 and "Traceback" not in second.stderr
    assert daemon.status["line"] == "rig"
    with pytest.raises(NoDaemon, match="sorter run"):
        Control(tmp_path / "control.sock").ask("status")


def test_line_scan_replays_as_it_ran(tmp_path):
    camera = {"source": "simulator", "kind": "line", "lines_per_s": 1250, "frames_per_s": None, "height_px": 50}
    with Rig(tmp_path, camera=camera, supervision={"ring_s": 0}) as rig:
        rig.launch().start_sorting()
        path = Path(rig.ask("record", seconds=0.6)["path"])
        assert rig.ask("picture")["jpeg"]
    assert len(replayed_alike(path, tmp_path / "out")) > 10


def test_two_cameras_sort_together_and_replay_as_they_ran(tmp_path):
    opposite = {"source": "simulator", "kind": "area", "mm_per_px": 0.5, "frames_per_s": 30, "mirrored": True}
    with Rig(tmp_path, KERNELS, camera={"source": "simulator"}, opposite_camera=opposite | {"along_mm": 20}) as rig:
        rig.launch().ask("start")
        wait_for(lambda: rig.ask("status")["items"] > 20)
        path = Path(rig.ask("record", seconds=1)["path"])
        status = rig.ask("status")
        assert status["opposite_camera"]["rate_per_s"] == pytest.approx(30, rel=0.1) and rig.ask("picture")["jpeg"]
        assert status["reasons"].get("one-side", 0) < 0.1 * status["items"]
    assert len(replayed_alike(path, tmp_path / "out")) > 30


def test_with_a_real_camera_only_a_model_that_was_tried_here_fires(tmp_path):
    model = write_colour_model(tmp_path / "rendered.onnx", simulated=True)
    rendered = {"model": str(model), "grades": [{"name": "sound", "outlet": "accept"}]}
    with Rig(tmp_path, KERNELS) as rig:
        status = rig.launch().ask("start")
        assert status["dry"] and "model-untried" in codes(status["warnings"])
        rig.ask("sensitivity", grade="bad", value=3)
        rig.ask("stop")
        rig.ask("product", file=str(rig.write("rendered.yaml", rendered)))
        assert "model-simulated" in codes(rig.ask("start", dry=True)["warnings"])
        rig.ask("stop")
        assert all(change.divert and not change.feeder for change in rig.board.outputs())

        rig.ask("product", file=str(rig.write("by-size.yaml", BY_SIZE)))
        rig.start_sorting()
        with pytest.raises(SorterError, match="not passed a trial"):
            rig.ask("product", name="kernels")
        rig.kill()
        assert rig.launch().ask("product", name="kernels")["product"]["grades"][1]["sensitivity"] == 3


def test_a_name_that_is_not_unicode_comes_through_the_typed_status(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    with Rig(folder) as rig:
        rig.launch()
        assert Control(rig.data / "control.sock").status().data_folder == str(rig.data)
