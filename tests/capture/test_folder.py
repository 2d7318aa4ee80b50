import cv2
import numpy as np
import pytest

from sorter.capture.frame import Conditions
from sorter.capture.recordings import open_recording
from sorter.config.camera import Camera
from sorter.errors import SorterError

AREA = Camera(kind="area", mm_per_px=1)
TABLE = "file,time_s\nf1.png,0.5\nf2.png,0.6\nf9.png,0.7\nf10.png,1.0\n"


@pytest.fixture
def folder(tmp_path):
    for number in (1, 2, 9, 10):
        cv2.imwrite(str(tmp_path / f"f{number}.png"), np.full((20, 8, 3), number, np.uint8))
    for stray in ("Thumbs.db", "._f1.png", "notes.txt"):
        (tmp_path / stray).write_text("not a frame")
    return tmp_path


def read(folder, camera=AREA):
    return [(frame.image[0, 0, 0], frame.time_s, frame.sequence) for frame in open_recording(folder, camera)]


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", ";").replace("0.5", "0,5"),
        TABLE.replace(",", "\t").upper(),
        "Belt 2, Monday\n\n" + TABLE.replace("\nf9", "\n,\n\nf9").replace(",0", ", 0"),
        'time_s,note,file\n1.0,,frames\\f10.png\n0.5,"a, b",f1.png\n0.6,,f2.png\n0.7,,f9.png',
    ],
)
def test_times_come_from_the_table_and_a_gap_shows_dropped_frames(folder, table):
    (folder / "frames.csv").write_bytes(table.encode())
    cv2.imwrite(str(folder / "screenshot.png"), np.zeros((5, 5), np.uint8))
    assert read(folder) == [(1, 0.5, 0), (2, 0.6, 1), (9, 0.7, 2), (10, 1.0, 5)]


def test_without_a_table_the_camera_gives_the_times(folder):
    assert [time_s for _, time_s, _ in read(folder, Camera(kind="line", mm_per_px=1, lines_per_s=40))] == [
        0,
        0.5,
        1,
        1.5,
    ]
    assert read(folder, Camera(kind="area", mm_per_px=1, frames_per_s=2))[-1] == (10, 1.5, 3)
    with pytest.raises(SorterError, match="frames_per_s"):
        read(folder)


def test_the_table_can_keep_what_the_line_had_time_for(folder):
    rows = [f"{line},{n},0.004,{n or ''}," for n, line in enumerate(TABLE.splitlines()[1:])]
    (folder / "frames.csv").write_text("\n".join(["file,time_s,sequence,age_s,grade_limit,speed_m_s", *rows]))
    frames = list(open_recording(folder, AREA))
    assert [frame.conditions for frame in frames[:2]] == [Conditions(0.004, None), Conditions(0.004, 1)]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("f9.png", "f8.png", "f8.png, which is not there"),
        ("f9.png,0.7\n", "", "no time for f9.png"),
        ("0.7", "0.6", "the same time"),
        ("0.7", "soon", "line 4: `time_s` is 'soon'"),
        ("0.7", "0,7", "line 4 has too many values"),
        ("time_s", "time", "no header"),
    ],
)
def test_a_bad_table_is_explained(folder, old, new, said):
    (folder / "frames.csv").write_text(TABLE.replace(old, new))
    with pytest.raises(SorterError, match=said):
        read(folder)


def test_a_cut_off_picture_is_an_error_and_not_a_grey_frame(folder):
    noise = np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8)
    (folder / "a.jpg").write_bytes(cv2.imencode(".jpg", noise)[1].tobytes()[:9000])
    with pytest.raises(SorterError, match=r"a\.jpg is damaged"):
        read(folder, Camera(kind="area", mm_per_px=1, frames_per_s=2))
