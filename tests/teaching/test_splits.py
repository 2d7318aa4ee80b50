import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.errors import SorterError
from sorter.teaching.sets.dataset import load_dataset
from sorter.teaching.sets.duplicates import merged
from sorter.teaching.sets.names import items_and_views, numbered, sources
from sorter.teaching.sets.splits import split
from tests.teaching.samples import GREEN, write_classes


class Named(SimpleNamespace):
    """As much of a data set as `class/name` strings give."""

    def __init__(self, names):
        paths = [Path(f"{name}.png") for name in names]
        labels = numbered(path.parent for path in paths)
        items, views = items_and_views(paths, labels)
        classes = list(dict.fromkeys(path.parent.name for path in paths))
        groups = merged(sources(paths, labels), items)
        copies = np.arange(len(paths))
        super().__init__(labels=labels, items=items, views=views, classes=classes, groups=groups, copies=copies)

    def __len__(self):
        return len(self.labels)


@given(st.lists(st.lists(st.integers(1, 30), min_size=2, max_size=8), min_size=1, max_size=4), st.integers(0, 9))
def test_no_photo_is_on_both_sides_and_every_class_is(items_by_photo, seed):
    photos = [
        (f"c{label}/IMG_2016_{label}{photo}", item)
        for label, counts in enumerate(items_by_photo)
        for photo, count in enumerate(counts)
        for item in range(count)
    ]
    dataset = Named(f"{photo}_{item}" for photo, item in photos)
    taught, held = split(dataset, seed=seed)
    assert sorted([*taught, *held]) == list(range(len(photos)))
    assert not {photos[row][0] for row in taught} & {photos[row][0] for row in held}
    assert set(dataset.labels[taught]) == set(dataset.labels[held]) == set(dataset.labels)


@pytest.mark.parametrize("name", ["{n}", "a_{n}", "IMG_{n:04}", "kernel {n}", "tray7_{n}", "20210715100{n:03}042"])
def test_neighbours_in_time_stay_together(name):
    names = [f"a/{name.format(n=n)}" for n in range(400)]
    if name != "tray7_{n}":
        names.append("a/stray_1")
    _, held = split(Named(names), share=0.15)
    assert 40 <= len(held) <= 80
    assert np.count_nonzero(np.diff(held) > 1) <= 4


def test_capture_times_put_all_classes_on_one_clock():
    times = [*range(0, 400, 2), *range(1, 400, 2)]
    _, held = split(Named(f"{'ab'[time % 2]}/20210715_100{time:03}5" for time in times))
    assert np.count_nonzero(np.diff(sorted(times[row] for row in held)) > 1) <= 4


@pytest.mark.parametrize(
    ("name", "is_view"),
    [
        ("{c}/{c}_{item}_{n}", True),
        ("{c}/jimai_{c}_{item}_{n}", True),
        ("{c}/kernel_{item}_side{n}", True),
        ("{c}/tray_{item}_{n}", False),
        ("{c}/IMG_{c}_{item}_{n}", False),
        ("{c}/leaf{item}_{n}", False),
        ("{c}/{c}_{item}_{item}{n}", False),
        ("{c}-{item}/{c}_{item}_{n}", False),
    ],
)
def test_which_names_are_views(name, is_view):
    dataset = Named(name.format(c=c, item=item, n=n) for c in "ab" for item in range(10) for n in range(3))
    assert len(set(dataset.items)) == (20 if is_view else 60)
    assert len(set(dataset.views)) == (3 if is_view else 1)
    if is_view:
        taught, held = split(dataset)
        assert not set(dataset.items[taught]) & set(dataset.items[held])


def test_the_seed_decides_the_split():
    dataset = Named(f"a/{n}" for n in range(100))
    assert split(dataset, seed=1)[1].tolist() == split(dataset, seed=1)[1].tolist() != split(dataset)[1].tolist()


def test_copies_stay_on_one_side(tmp_path):
    for path in list(write_classes(tmp_path, 12, sound=GREEN).glob("*/*")):
        shutil.copy(path, path.with_name(f"copy {path.stem[6:]}.png"))
    dataset = load_dataset(tmp_path)
    taught, held = ({dataset.crops[row].tobytes() for row in side} for side in split(dataset))
    assert held
    assert not taught & held


def test_a_class_of_one_item_is_refused():
    with pytest.raises(SorterError, match="Class b has pictures of only one item"):
        split(Named(["a/1", "a/2", "b/b_1_top", "b/b_1_side"]))
