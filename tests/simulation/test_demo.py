import csv
import json
import os
import pty
import subprocess
import sys

import av

DEMO = [sys.executable, "-m", "sorter", "demo", "--seconds", "1"]


def test_pods_reach_their_five_bins_through_the_board(tmp_path):
    done = subprocess.run([*DEMO, "--json"], cwd=tmp_path, capture_output=True, text=True, check=True)
    summary, out = json.loads(done.stdout), tmp_path / "sorter-demo"
    bins = {"first": "accept", "second": "second", "third": "third", "fourth": "fourth", "fifth": "reject"}
    assert {grade: max(row, key=row.get) for grade, row in summary["confusion"].items()} == bins
    assert summary["items"] >= 25
    assert summary["count_error"] <= 0.1
    assert summary["hit_rate"] >= 0.8  # it runs in real time, beside the other tests
    assert json.loads((out / "summary.json").read_text()) == summary
    assert len(list(csv.DictReader((out / "items.csv").read_text().splitlines()))) == sum(summary["outcomes"].values())
    with av.open(out / "annotated.mp4") as video:
        assert video.streams.video[0].frames == summary["frames"]


def test_a_terminal_shows_the_belt_and_then_the_table(tmp_path):
    screen, terminal = pty.openpty()
    settings = {"PATH": os.environ["PATH"], "TERM": "xterm-256color", "LANG": "C.UTF-8", "COLUMNS": "100"}
    with subprocess.Popen(DEMO, cwd=tmp_path, stdout=terminal, stderr=terminal, env=settings) as process:
        os.close(terminal)
        shown = subprocess.run(["cat"], stdin=screen, capture_output=True, text=True).stdout
    os.close(screen)
    assert process.returncode == 0
    assert shown.index("▀") < shown.index("Hit rate") < shown.index("annotated.mp4")
