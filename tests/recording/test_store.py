from sorter.config.records import Records
from sorter.recording.store import RecordingStore


def test_recordings_stay_under_their_cap_and_none_displaces_an_operators(tmp_path):
    recordings = RecordingStore(tmp_path, Records(max_disk_mb=100, recordings_share=0.1, keep_free_mb=0))

    def store(why, size=4_000_000):
        path = recordings.open(why)
        if fits := recordings.make_room(path, size):
            (path / "frames").write_bytes(bytes(size))
        recordings.close(path)
        return fits

    assert all(store(why) for why in ("record", "door", "air"))
    assert not store("light-failed", 7_000_000)
    assert not store("record", 7_000_000)
    assert sorted(path.parent.name.rpartition("-")[2] for path in tmp_path.glob("*/frames")) == ["air", "record"]
