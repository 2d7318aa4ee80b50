"""Replay of rendered feeds gives the tables that are kept beside this file."""

import csv

import pytest

from tests.pinned.feeds import FEEDS, FOLDER, replayed


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def confidences(rows):
    return [float(row.pop("confidence")) for row in rows]


def assert_same_tables(out, items_file, shots_file):
    assert (out / "shots.csv").read_text() == shots_file.read_text()
    items, wanted = rows_of(out / "items.csv"), rows_of(items_file)
    # Another CPU may round the model's scores differently.
    assert confidences(items) == pytest.approx(confidences(wanted), abs=0.005)
    assert items == wanted


@pytest.mark.parametrize("feed", FEEDS)
def test_replay_gives_the_pinned_tables(feed, tmp_path):
    assert_same_tables(replayed(feed, tmp_path), FOLDER / f"{feed}-items.csv", FOLDER / f"{feed}-shots.csv")
