"""A set's pool: adding mixed product, answering, and taking answers back."""

import numpy as np
import pytest

from sorter.errors import SorterError
from sorter.teaching.labelling.adding import add_to_pool
from sorter.teaching.labelling.answers_file import read_classes
from sorter.teaching.labelling.pool import Pool, is_reserved
from sorter.teaching.sets.dataset import load_dataset
from sorter.teaching.sets.teaching_set import TeachingSet
from tests.teaching.samples import RED, save, seed_photo


@pytest.fixture
def pool(tmp_path):
    for number in range(30):
        save(seed_photo(number), tmp_path / "mixed" / f"{number}.png")
    add_to_pool(tmp_path / "set", [tmp_path / "mixed"])
    return Pool(tmp_path / "set")


def answers_of(pool):
    return {path.name: name for path, name in pool.contents().answered.items()}


def test_pictures_keep_their_names_and_nothing_is_added_twice_or_overwritten(pool, tmp_path):
    pool.answer({"1.png": "good"})
    save(seed_photo(99, RED), tmp_path / "other" / "1.png")
    (tmp_path / "other" / "broken.png").write_bytes(b"no picture")
    added = add_to_pool(pool.folder, [tmp_path / "mixed", tmp_path / "other"])
    assert added.pictures == 1 and "broken.png" in added.problems[0]
    assert pool.picture("1.png").read_bytes() == (tmp_path / "mixed" / "1.png").read_bytes()
    assert len(pool.contents().waiting) == 30


def test_a_tray_photo_gives_a_picture_an_item(tmp_path):
    rows = [np.hstack([seed_photo(4 * row + column) for column in range(4)]) for row in range(4)]
    assert add_to_pool(tmp_path / "set", [save(np.vstack(rows), tmp_path / "tray.png")]).pictures == 16


def test_answers_are_taken_back_a_batch_at_a_time_and_only_answered_pictures_are_classes(pool):
    pool.answer({"1.png": "good", "2.png": "Mouldy", "3.png": "?"})
    pool.answer({"1.png": "mouldy", "4.png": "good"})
    assert answers_of(pool) == {"1.png": "Mouldy", "2.png": "Mouldy", "4.png": "good"}
    assert sorted(load_dataset(pool.folder).classes) == ["Mouldy", "good"]
    assert pool.take_back() == {"1.png": "Mouldy", "4.png": "good"}
    assert answers_of(pool) == {"1.png": "good", "2.png": "Mouldy"}
    pool.take_back()
    assert (len(pool.contents().waiting), pool.can_take_back) == (30, False)


@pytest.mark.parametrize("unfit", [{"none.png": "good"}, {"2.png": "../out"}, {"2.png": ".pool"}, {"x" * 300: "good"}])
def test_one_unfit_answer_keeps_none(pool, unfit):
    with pytest.raises(SorterError):
        pool.answer({"1.png": "good"} | unfit)
    assert not answers_of(pool)


def test_checks_are_drawn_by_lot_and_corrections_are_taught(pool):
    waiting = pool.contents().waiting
    pool.answer({path.name: "good" for path in waiting})
    teaching = TeachingSet.open(pool.folder, None)
    corrections = [teaching.add("mouldy", seed_photo(number, RED), f"review-{number}") for number in range(30)]
    contents = pool.contents()
    assert {path.name for path in contents.checks} == {path.name for path in waiting if is_reserved(path)} != set()
    assert any(map(is_reserved, corrections)) and set(corrections) <= set(contents.taught)


def test_an_answers_file_from_a_spreadsheet_is_read(tmp_path):
    (path := tmp_path / "a.csv").write_bytes("\ufeffLot 7\r\nClass;FILE\r\n霉变;a.png\r\n;\r\n;b.png\r\n".encode())
    assert read_classes(path) == {"a.png": "霉变", "b.png": None}
