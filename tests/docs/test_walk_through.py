"""Every command of docs/walk-through.md, in its order. A script stands in for the person at each page."""

import json
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import cv2
import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from sorter.runtime.control import SOCKET_NAME, Control, NoDaemon  # noqa: E402
from tests.daemon.rig import ROOT, wait_for  # noqa: E402
from tests.teaching.samples import sorter  # noqa: E402

SHORT_TRAINING = "{area_px: 768, batch: 16, max_steps: 80}"


def commands():
    page = (ROOT / "docs/walk-through.md").read_text()
    return [line for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL) for line in block.splitlines()]


def by_eye(picture):
    """Mould and skin are much less green than the bare kernel."""
    blue, green, red = cv2.split(cv2.imread(picture))
    greens = green[cv2.erode((red > blue * 0.6).astype(np.uint8), np.ones((7, 7))) > 0]
    return "bad" if np.mean(greens < 100) > 0.05 else "good"


def at_the_page(arguments, key, count):
    asked = json.loads(sorter(*arguments, "--json", "--count", count).stdout)["ask"]
    rows = [f"{key},class", *(f"{each[key]},{by_eye(each['picture'])}" for each in asked)]
    Path("answers.csv").write_text("\n".join(rows))
    sorter(*arguments, "--answers", "answers.csv")


def status():
    with suppress(NoDaemon):
        return Control(Path("records", SOCKET_NAME)).status()


def test_from_a_recording_to_a_checked_lot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.set_num_threads(1)
    Path("short.yaml").write_text(SHORT_TRAINING)
    with ExitStack() as stack:
        for command in commands():
            match shlex.split(command):
                case ["sorter", "label", *rest]:
                    at_the_page(["label", *rest], "file", 400)  # all, which spares training its slowest part
                case ["sorter", "train", *rest]:
                    sorter("train", *rest, "--recipe", "short.yaml")
                case ["sorter", "run", *rest]:
                    daemon = stack.enter_context(subprocess.Popen([sys.executable, "-m", "sorter", "run", *rest]))
                    stack.callback(daemon.terminate)
                    wait_for(status)
                case ["sorter", "stop", *rest]:
                    wait_for(lambda: status().items > 100, status)
                    sorter("stop", *rest)
                    wait_for(lambda: not status().records.waiting_items)
                case ["sorter", "check", *rest]:
                    at_the_page(["check", *rest], "id", 600)
                case ["sorter", *rest]:
                    assert sorter(*rest).exit_code == 0
                case _:
                    subprocess.run(command, shell=True, check=True)
    report = json.loads(sorter("report", "first", "--data", "records", "--json").stdout)
    feed = report["products"][0]["by_count"]["feed_percent"]["bad"]
    assert report["accepted_defect_percent"]["estimate"] < feed["estimate"] / 2
    assert report["good_lost_percent"]["estimate"] < 50
    assert {"accepted", "loss"} <= {check["kind"] for check in report["tolerances"]}
    assert report["verdict"].capitalize() in Path("report/lot-first.html").read_text()
