"""Replay of rendered feeds gives the tables that are kept beside this file."""

import csv

import pytest

from tests.pinned.feeds import FEEDS, FOLDER, replayed


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def confidences(rows):
    return [float(row.pop("confidence")) for row in rows]


@pytest.mark.parametrize("feed", FEEDS)
def test_replay_gives_the_pinned_tables(feed, tmp_path):
    out = replayed(feed, tmp_path)
    assert (out / "shots.csv").read_text() == (FOLDER / f"{feed}-shots.csv").read_text()
    items, pinned = rows_of(out / "items.csv"), rows_of(FOLDER / f"{feed}-items.csv")
    # Another CPU may round the model's scores differently.
    assert confidences(items) == pytest.approx(confidences(pinned), abs=0.002)
    assert items == pinned
