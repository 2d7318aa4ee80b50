import json
import shlex

import numpy as np
import pytest
from typer.testing import CliRunner

from sorter.cli.app import app
from sorter.config.product import load_product
from sorter.errors import SorterError
from sorter.simulation.recording import read_truth, score_replay


def sorter(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """A simulation replayed by the command that it suggests, and the one that it suggests for scoring."""
    folder = tmp_path_factory.mktemp("simulated") / "my pods"
    replay, score = (shlex.split(line)[1:] for line in sorter("simulate", folder, "--seconds", 1).splitlines()[1:])
    sorter(*replay)
    return folder, score


def test_a_replayed_simulation_scores_every_item_and_shot(simulated):
    folder, score = simulated
    summary = json.loads(sorter(*score, "--json"))
    assert summary["items"] == len((folder / "truth.csv").read_text().splitlines()) - 1 > 20
    assert (summary["count_error"], summary["hit_rate"], summary["defects_removed"]) == (0, 1, 1)
    assert summary["good_lost"] < 0.15  # the second and third grades are blown too, into saleable bins
    assert "Hit rate" in sorter(*score)


def test_without_its_shots_a_replay_hits_nothing(simulated, tmp_path):
    folder, _ = simulated
    (tmp_path / "items.csv").write_bytes((folder / "replay/items.csv").read_bytes())
    with pytest.raises(SorterError, match=r"shots\.csv"):
        score_replay(folder, tmp_path, load_product("peanut-pods"))
    (tmp_path / "shots.csv").write_text("bank,nozzle,open_s,close_s\n")
    assert score_replay(folder, tmp_path, load_product("peanut-pods")).hit_rate == 0


def test_a_folder_in_use_is_not_written_over(simulated):
    with pytest.raises(SorterError, match="not empty"):
        sorter("simulate", simulated[0], "--items", "foreign")


def test_a_damaged_or_newer_truth_is_refused(tmp_path):
    (tmp_path / "truth.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(SorterError, match="missing or damaged"):
        read_truth(tmp_path)
    np.savez(tmp_path / "truth.npz", version=3)
    with pytest.raises(SorterError, match="Update sorter"):
        read_truth(tmp_path)
