"""The checks before arming, on rendered pictures."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import yaml

from sorter.config.calibration import CalibrationStore, StepRecord, now
from sorter.config.product import Product
from sorter.daemon import checks
from sorter.grading.grader import Grader
from sorter.monitors.notices import Refusal
from sorter.runtime.machine import load_machine
from sorter.vision.belt.learning import learn_background
from tests.daemon.rig import BY_SIZE, LINE, merged
from tests.monitors.filmed import PLAIN, filmed, lit


def prepared(folder, frames, stored=None, rate_per_s=40, readings=None, **changes):
    (folder / "line.yaml").write_text(yaml.safe_dump(merged(LINE, changes)))
    if stored:
        store, step = CalibrationStore(folder / "line.yaml"), StepRecord(at=now(), good=True, camera={"gain": 2.0})
        learn_background(stored, PLAIN).save(folder / "learned.npz")
        found = {
            "background": store.keep_background((folder / "learned.npz").read_bytes()),
            "steps": {"background": step},
        }
        store.save("background", lambda before: before.model_copy(update=found))
    camera = SimpleNamespace(rate_per_s=rate_per_s, settings=readings or {})
    grader = Grader.load(Product.model_validate(BY_SIZE))
    return checks.prepare(load_machine(folder / "line.yaml"), grader, [camera], lambda _: nullcontext(iter(frames)))


@pytest.fixture(scope="module")
def belt():
    return filmed(0.6, items_per_s=0)


@pytest.mark.parametrize(
    ("code", "gain", "conditions"),
    [
        ("frame-rate", 1, {"rate_per_s": 9}),
        ("frame-rate", 1, {"board": {"heartbeat_ms": 50}}),
        ("timing", 1, {"grading": {"budget_ms": 830}}),
        ("calibration", 1, {"readings": {"gain": 8.0}}),
        ("light-failed", 0.5, {}),
        ("background", 4, {}),
    ],
)
def test_what_keeps_the_line_from_arming(tmp_path, belt, code, gain, conditions):
    with pytest.raises(Refusal) as refusal:
        prepared(tmp_path, lit(belt, gain), belt, **conditions)
    assert refusal.value.notice.code == code
