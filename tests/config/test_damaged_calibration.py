"""A damaged calibration names a remedy that works."""

import numpy as np
import pytest

from sorter.config.calibration import CalibrationStore
from sorter.config.stored import stored_arrays
from sorter.errors import SorterError


def store_with(folder, changes, damaged):
    store = CalibrationStore(folder / "line.yaml")
    for change in changes:
        store.save(change, lambda before, change=change: before.model_copy(update={"background": change}))
    for revision in damaged:
        (store.folder / f"{revision:04}.json").write_text('{"version": 1, "mach')
    return store


@pytest.mark.parametrize(("changes", "damaged", "kept"), [("a", [1], None), ("ab", [1, 2], None), ("abc", [2, 3], "a")])
def test_one_rollback_leaves_damaged_revisions_behind(tmp_path, changes, damaged, kept):
    store = store_with(tmp_path, changes, damaged)
    with pytest.raises(SorterError, match="sorter calibrate rollback"):
        store.current()
    store.roll_back()
    assert store.current().background == kept


def test_the_machine_keeps_its_name_when_its_first_revision_is_damaged(tmp_path):
    (tmp_path / "before").mkdir()
    name = store_with(tmp_path / "before", "ab", [1]).current().machine
    moved = CalibrationStore((tmp_path / "before").rename(tmp_path / "after") / "line.yaml")
    with pytest.raises(SorterError, match="Choose another"):
        moved.roll_back(1)
    assert moved.roll_back(0).machine == name


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_no_damaged_byte_of_a_background_gives_a_traceback_or_other_values(tmp_path, save):
    path, colour = tmp_path / "background.npz", np.arange(8, dtype=np.float32)
    save(path, colour=colour)
    whole, refusals = path.read_bytes(), set()
    for place in range(len(whole)):
        for bits in (1, 255):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ bits]) + whole[place + 1 :])
            try:
                with stored_arrays(path, 1, "Measure it again.") as stored:
                    assert np.array_equal(stored["colour"], colour)
            except SorterError as error:
                refusals.add(str(error))
    assert refusals == {f"{path} is missing or damaged. Measure it again."}
