"""GenICam cameras: Aravis's fake camera and pylon's emulator. No other transport is searched."""

import os
import subprocess
import sys
import time
from itertools import islice, pairwise

import cv2
import numpy as np
import pytest

from sorter.capture.genicam import GenicamCamera, list_genicam_cameras
from sorter.capture.live import SettingsNotTaken
from sorter.config.camera import Camera
from sorter.errors import SorterError
from tests.capture.fake_genicam import SOURCE, Aravis, FakeSensor, mosaic
from tests.daemon.rig import LINE, Rig, wait_for

BASLER = "genicam:0815-0000"
ON_BOTH = pytest.mark.parametrize("source", [SOURCE, BASLER])
ORANGE = np.full((240, 320, 3), (30, 90, 200), np.uint8)
LINE_SCAN = {"kind": "line", "lines_per_s": 4000, "frames_per_s": None, "height_px": None}
# What real cameras have and the fake one lacks. The balance has no green, and the rows come in eights.
FURTHER_FEATURES = """
<Float Name="AcquisitionLineRate"><Value>9000</Value><Min>100</Min><Max>9000</Max></Float>
<Enumeration Name="BalanceRatioSelector"><pValue>Colour</pValue>
  <EnumEntry Name="Red"><Value>0</Value></EnumEntry><EnumEntry Name="Blue"><Value>1</Value></EnumEntry></Enumeration>
<Integer Name="Colour"><Value>0</Value></Integer>
<Float Name="BalanceRatio"><pValue>Ratio</pValue><Min>0.25</Min><Max>4</Max></Float>
<FloatReg Name="Ratio"><Address>0x400</Address><pIndex Offset="4">Colour</pIndex><Length>4</Length>
  <AccessMode>RW</AccessMode><pPort>Device</pPort><Endianess>BigEndian</Endianess></FloatReg>
<Integer Name="Height"><pValue>HeightRegister</pValue><Min>8</Min><Max>2048</Max><Inc>8</Inc></Integer>
</RegisterDescription>
"""


@pytest.fixture(autouse=True)
def sensor(monkeypatch):
    monkeypatch.setenv("SORTER_GENICAM_TRANSPORTS", "emulated")
    monkeypatch.setenv("PYLON_CAMEMU", "1")
    return FakeSensor(monkeypatch.setattr)


@pytest.fixture
def connect(sensor):
    opened = []

    def connect(source=SOURCE, **settings):
        opened.append(GenicamCamera(Camera.model_validate(LINE["camera"] | {"source": source} | settings)))
        return opened[-1]

    yield connect
    for camera in opened:
        camera.close()


@pytest.fixture
def fuller_camera(tmp_path):
    plain = Aravis.FakeCamera.new("1").get_genicam_xml()[0]
    renamed = plain.replace('Name="Height"', 'Name="PlainHeight"').replace('Name="FrameStart"', 'Name="LineStart"')
    (tmp_path / "fuller.xml").write_text(renamed.replace("</RegisterDescription>", FURTHER_FEATURES))
    Aravis.set_fake_camera_genicam_filename(str(tmp_path / "fuller.xml"))
    yield
    (tmp_path / "plain.xml").write_text(plain)
    Aravis.set_fake_camera_genicam_filename(str(tmp_path / "plain.xml"))


def test_every_makers_cameras_are_listed_and_a_bare_source_needs_only_one(connect, monkeypatch):
    assert list_genicam_cameras() == [(BASLER, "Emulation"), (SOURCE, "Aravis Fake")]
    with pytest.raises(SorterError, match="2 cameras answer"):
        connect("genicam")
    monkeypatch.setenv("PYLON_CAMEMU", "0")
    assert connect("genicam").settings["identity"] == SOURCE


def test_a_mistyped_transport_searches_nowhere(monkeypatch):
    monkeypatch.setenv("SORTER_GENICAM_TRANSPORTS", "emulted")
    with pytest.raises(SorterError, match="holds `emulted`"):
        list_genicam_cameras()


@pytest.mark.parametrize("order", ["RGGB", "GRBG", "GBRG", "BGGR", "RGB8", "Mono8"])
def test_each_pixel_format_gives_blue_green_and_red(connect, sensor, order):
    plain = {"RGB8": ORANGE[..., ::-1], "Mono8": ORANGE[..., 1]}
    sensor.draw = lambda _: plain[order] if order in plain else mosaic(ORANGE, order)
    frame = next(iter(connect(pixel_format=order if order in plain else f"Bayer{order[:2]}8")))
    assert np.array_equal(frame.image, np.full_like(ORANGE, 90) if order == "Mono8" else ORANGE)


def test_a_basler_line_file_gives_colour(connect, tmp_path):
    cv2.imwrite(str(tmp_path / "belt.png"), ORANGE)
    features = {"TestImageSelector": "Off", "ImageFileMode": "On", "ImageFilename": str(tmp_path)}
    assert np.array_equal(next(iter(connect(BASLER, pixel_format="RGB8Packed", features=features))).image, ORANGE)


@ON_BOTH
def test_settings_are_locked_and_frames_come_in_order(connect, source):
    camera = connect(source, exposure_ms=0.5, gain=3)
    frames = list(islice(camera, 3))
    assert (camera.settings["exposure_ms"], camera.settings["identity"]) == (0.5, source)
    assert all(a.time_s < b.time_s <= time.monotonic() and b.sequence == a.sequence + 1 for a, b in pairwise(frames))


def test_a_frame_that_waited_keeps_the_time_of_its_exposure(connect):
    frames = iter(connect())
    first = list(islice(frames, 5))[-1]
    time.sleep(0.4)
    assert next(frames).time_s - first.time_s < 0.2


def test_what_another_program_left_on_is_switched_off(connect, sensor):
    sensor.left_behind = {"TriggerMode": "On", "GainAuto": "Continuous", "AcquisitionMode": "SingleFrame"}
    connect()
    now = [sensor.device().get_string_feature_value(name) for name in sensor.left_behind]
    assert now == ["Off", "Off", "Continuous"]


@pytest.mark.parametrize(("text", "meant"), [("True", True), ("1", True), ("false", False), ("0", False)])
def test_a_switch_among_the_features_is_set_as_typed(connect, sensor, text, meant):
    connect(features={"TestBoolean": text})
    assert sensor.device().get_integer_feature_value("TestRegister") == (321 if meant else 123)


@ON_BOTH
def test_a_line_camera_sends_frames_of_5_ms(connect, source):
    assert next(iter(connect(source, **LINE_SCAN))).image.shape == (20, 320, 3)


@pytest.mark.usefixtures("fuller_camera")
def test_a_line_rate_a_step_in_height_and_a_balance_without_green(connect):
    settings = connect(white_balance=[1.5, 1, 2], **LINE_SCAN).settings
    assert (settings["lines_per_s"], settings["height_px"], settings["white_balance"]) == (4000, 16, [1.5, 1, 2])


@pytest.mark.usefixtures("fuller_camera")
def test_rows_that_an_encoder_triggers_are_not_held_to_a_rate(connect, sensor):
    camera = connect(features={"TriggerSelector": "LineStart", "TriggerMode": "On"}, **LINE_SCAN)
    assert sensor.device().get_float_feature_value("AcquisitionLineRate") == 9000
    assert camera.settings["lines_per_s"] == 4000


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"width_px": 9000}, r"width_px is \d+, not 9000"),
        ({"pixel_format": "Sepia"}, "Sepia"),
        ({"white_balance": [1.5, 1, 2]}, "no setting for white_balance"),
        ({"features": {"Nonsense": "1"}}, "no feature `Nonsense`"),
        ({"features": {"AcquisitionStart": "1"}}, "no feature `AcquisitionStart`"),
        ({"features": {"SensorWidth": "64"}}, "`SensorWidth` cannot be set"),
        ({"features": {"OffsetX": "99999"}}, "99999"),
    ],
)
@ON_BOTH
def test_what_a_camera_cannot_do_is_named(connect, source, settings, said):
    with pytest.raises(SorterError, match=said):
        connect(source, **settings)


@pytest.mark.parametrize(("source", "shortest_ms"), [(SOURCE, 0.01), (BASLER, 0.001)])
def test_too_short_an_exposure_becomes_the_shortest_and_is_left_to_the_read_back(connect, source, shortest_ms):
    asked_ms = 0.9 * shortest_ms  # close enough for the read-back
    assert connect(source, exposure_ms=asked_ms).settings["exposure_ms"] == shortest_ms


def test_the_calibration_is_told_the_shortest_exposure(connect):
    with pytest.raises(SettingsNotTaken) as refusal:
        connect(exposure_ms=0.002)
    assert refusal.value.instead == {"exposure_ms": 0.01}


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"source": "genicam:0815-0099"}, "No cameras answer"),
        ({"pixel_format": "Mono16"}, "cannot read Mono16; set `pixel_format` to one of: .*BayerRG8"),
        ({"features": {"TestBoolean": "maybe"}}, "true or false"),
        ({"gain": 30}, "gain is 10, not 30"),
    ],
)
def test_a_refusal_says_what_the_camera_has_and_lets_go_of_it(connect, sensor, settings, said):
    connect().close()
    with pytest.raises(SorterError, match=said) as held:
        connect(**settings)
    assert held.value and sensor.device() is None


def test_lost_frames_leave_a_gap_also_where_the_count_wraps(connect, sensor):
    sensor.frame_ids = iter([65_530, 65_531, 65_533, 65_535, 1, 2, 65_534, 2])
    sequences = [frame.sequence for frame in islice(connect(), 7)]
    assert np.diff(sequences).tolist() == [2, 2, 1, 1, 65_532, 3]


def test_damaged_frames_are_dropped_and_counted(connect, sensor):
    camera = connect()
    frames = iter(camera)
    first = next(frames)
    sensor.overflow(2)
    time.sleep(0.3)
    sensor.overflow(-2)
    later = list(islice(frames, 25))
    assert later[-1].sequence - first.sequence - len(later) >= camera.damaged_frames > 0
    assert {frame.image.shape for frame in later} == {ORANGE.shape}


def test_a_camera_whose_frames_all_fail_says_why_within_3_s(connect, sensor):
    camera = connect()
    sensor.overflow(2)
    began_s = time.monotonic()
    with pytest.raises(SorterError, match=r"only damaged frames \(size mismatch\)"):
        list(islice(camera, 50))
    assert time.monotonic() - began_s < 3


def test_a_basler_whose_frames_all_fail_says_why_within_3_s(connect):
    camera = connect(BASLER, features={"ForceFailedBufferCount": "1000"})
    camera._device._node("ForceFailedBuffer").Execute()
    began_s = time.monotonic()
    with pytest.raises(SorterError, match=r"only damaged frames \(The buffer was incompletely grabbed\)"):
        list(islice(camera, 50))
    assert time.monotonic() - began_s < 3


def test_a_silent_camera_is_given_up(connect):
    with pytest.raises(SorterError, match="gives no pictures"):
        connect(BASLER, features={"TriggerMode": "On", "TriggerSource": "Software"})


@pytest.mark.parametrize(
    ("missing", "said"), [("gi pypylon", "none is installed"), ("gi", "Any make but Basler needs Aravis")]
)
def test_without_a_library_nothing_is_listed_and_opening_says_what_to_install(missing, said):
    program = f"""
import sys
sys.modules.update(dict.fromkeys({missing.split()}))
from sorter.capture.genicam import Camera, GenicamCamera, list_genicam_cameras
print(list_genicam_cameras())
GenicamCamera(Camera(kind="area", mm_per_px=1, source="genicam"))
"""
    environment = os.environ | {"PYLON_CAMEMU": "0"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    error = done.stderr.splitlines()[-1]
    assert done.stdout == "[]\n"
    assert "SorterError" in error and said in error and "apt install gir1.2-aravis-0.8" in error


def test_the_daemon_sorts_from_araviss_fake_camera(tmp_path):
    feeding = tmp_path / "feeding"
    with Rig(tmp_path, camera={"source": SOURCE, "pixel_format": "BayerRG8"}) as rig:
        rig.launch(module="tests.capture.fake_genicam", FEEDING=str(feeding))
        rig.recover()
        rig.ask("start")
        wait_for(lambda: rig.outputs.feeder)
        feeding.touch()
        status = rig.until(lambda status: status["items"] > 60)
        assert wait_for(lambda: len(rig.board.pulses()))
    assert (status["state"], status["camera"]["identity"]) == ("running", SOURCE)
    grades, outcomes = status["grades"], status["outcomes"]
    assert min(grades["large"], grades["small"], outcomes["passed"], outcomes["ejected"]) > 15
