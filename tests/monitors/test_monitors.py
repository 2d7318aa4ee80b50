"""Each monitor, through the runner that the daemon and replay share, under the default limits."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from sorter.capture.frame import Conditions, Frame
from sorter.cli.app import app
from sorter.config.line import Line
from sorter.config.product import Product
from sorter.grading.grader import Grader
from sorter.items import ACCEPT, ITEM, SHOT, Decisions, Outcome, Reason
from sorter.monitors.monitor import Duty
from sorter.monitors.registry import Monitors
from sorter.pipeline import Pipeline
from sorter.runtime.runner import Runner
from sorter.simulation.recording import write_frames
from sorter.view import View
from sorter.vision.belt.learning import learn_background
from tests.daemon.rig import BY_SIZE, LINE, merged
from tests.monitors.filmed import filmed, lit

SETTINGS = merged(LINE, {"supervision": None})
DEFAULT = Line.model_validate(SETTINGS)


@pytest.fixture(scope="module")
def belt():
    return filmed(0.6, "blue", items_per_s=0)


@pytest.fixture(scope="module")
def feed():
    return filmed(4, "blue")


def runner_for(stored, line=DEFAULT):
    return Runner(
        Pipeline(line, Grader.load(Product.model_validate(BY_SIZE)), learn_background(stored, line)), live=False
    )


def noticed(frames, stored, line=DEFAULT, duty=None):
    """By code, each notice as it first stood, and the time of that frame."""
    runner, first = runner_for(stored, line), {}
    runner.monitors.duty = duty or Duty()
    for frame in frames:
        runner.step(frame)
        for notice in runner.monitors.notices:
            first.setdefault(notice.code, (notice, frame.time_s))
    return first


def looped(frames, seconds):
    return [Frame(frame.image, n / 40, n) for n, frame in zip(range(40 * seconds), itertools.cycle(frames))]


def test_a_steady_line_gives_no_notice(feed):
    assert noticed(feed, feed) == {}


@pytest.mark.parametrize("colour", ["black", "blue"])
def test_items_and_a_flicker_are_no_fault_but_a_slow_fade_ends_in_one(colour):
    frames = filmed(belt=colour, items_per_s=130)
    assert "light-failed" not in noticed([*frames[:20], *lit(frames[20:21], 0.1), *frames[21:]], frames)
    gains = dict(zip([frame.time_s for frame in frames], np.linspace(1, 0.4, len(frames)), strict=True))
    _, time_s = noticed([lit([frame], gains[frame.time_s])[0] for frame in frames], frames)["light-failed"]
    assert 0.55 < gains[time_s] < 0.78


def test_a_repeated_picture_is_frozen_unless_it_is_clipped_to_black(belt):
    assert set(noticed(looped(belt[:1], 1), belt)) == {"camera-frozen"}
    assert noticed(lit(belt, 0), lit(belt, 0)) == {}


def test_a_pale_patch_shows_a_failed_light_that_the_belt_hides():
    belt = filmed(0.6, items_per_s=0)
    patched = [replace(frame, image=np.hstack((frame.image[:, :10] * 9, frame.image[:, 10:]))) for frame in belt]
    with_patch = Line.model_validate(SETTINGS | {"supervision": {"light_patch_px": (0, 0, 10, 240)}})
    assert "light-failed" not in noticed(belt, patched)
    assert "light-failed" in noticed(belt, patched, with_patch)


def test_dimmer_light_is_followed_and_warned_of(feed):
    assert set(noticed(lit(feed, 0.8), feed)) == {"light-drift"}


def test_a_slower_belt_is_warned_of(belt):
    slower = Line.model_validate(merged(LINE, {"transport": {"speed_m_s": 0.45}}))
    [(warning, _)] = noticed(filmed(belt="blue", line=slower), belt).values()
    assert (warning.code, warning.parameters["measured_m_s"]) == ("belt-speed", 0.45)


def test_the_encoder_stops_the_line_only_once_it_has_turned_and_while_product_is_due(belt):
    def at(speeds_m_s, duty=None):
        frames = zip(looped(belt, 4), np.repeat(speeds_m_s, 80), strict=True)
        return noticed([replace(f, conditions=Conditions(speed_m_s=speed)) for f, speed in frames], belt, duty=duty)

    assert "belt-stopped" in at([0.5, 0])
    assert "belt-stopped" not in at([0, 0])
    assert "belt-stopped" not in at([0.5, 0], Duty(stopping=True))


def test_dirt_on_the_window_is_warned_of_with_its_place(belt):
    dirty = [replace(frame, image=frame.image.copy()) for frame in belt]
    for frame in dirty:
        frame.image[100:115, 200:215] = 120
    [(warning, _)] = noticed(looped(dirty, 10), belt).values()
    assert warning.code == "dirt" and 79 <= warning.parameters["across_mm"] <= 86


def test_no_items_are_a_warning_but_on_a_dark_belt_an_alarm(belt):
    assert noticed(looped(belt, 31), belt)["no-product"][1] == pytest.approx(30, abs=0.3)
    dark = filmed(0.6, items_per_s=0)
    assert noticed(looped(dark, 9), dark)["nothing-seen"][1] == pytest.approx(5 + DEFAULT.run_out_s, abs=0.3)
    assert noticed(looped(dark, 9), dark, duty=Duty(expects_items=False)) == {}


def test_blind_time_is_what_a_gap_hides_beyond_the_view(feed):
    """An item is in view for 0.192 s, so gaps of 0.1 s hide none, and gaps of 0.5 s hide 0.308 s each."""
    for gap_frames, blind_s in ((3, 0), (19, 3 * 0.308)):
        line = Line.model_validate(SETTINGS | {"vision": {"every_frame": True}})
        runner = runner_for(feed, line)
        for frame in feed[:130]:
            if frame.sequence % 40 < 40 - gap_frames:
                runner.step(frame)
        assert runner.pipeline.view.blind_s == pytest.approx(blind_s, rel=0.002)
        assert ("too-late" in {notice.code for notice in runner.monitors.notices}) == bool(blind_s)


class Counting:
    """Monitors that are fed made-up outcomes, 100 items a second, over an empty belt."""

    def __init__(self, belt):
        self._monitors = Monitors(View(DEFAULT.at_frame_rate(4), learn_background(belt, DEFAULT)))
        self._frames = (Frame(each.image, n / 4, n) for n, each in enumerate(itertools.cycle(belt)))
        self._random = np.random.default_rng(0)

    def feed(self, seconds, reject_share, nozzles=range(16), settings_id="", no_time=0, escaped=0):
        for frame in itertools.islice(self._frames, 4 * seconds):
            items = np.zeros(25, ITEM)
            items["outlet"] = np.where(self._random.random(25) < reject_share, 0, ACCEPT)
            items["reason"][:no_time] = Reason.NO_TIME
            items["outcome"][:escaped], items["reason"][:escaped] = Outcome.ESCAPED, Reason.TOO_LATE
            shots = np.zeros(np.count_nonzero(items["outlet"] == 0), SHOT)
            shots["first_channel"], shots["channels"] = self._random.choice(nozzles, len(shots)), 1
            self._monitors.count([Decisions(items, shots, ("any",), *[np.empty(0)] * 4, settings_id)])
            self._monitors.observe(frame, settled_items=True)
        return {notice.code: notice for notice in self._monitors.notices}


@pytest.mark.parametrize(
    ("share", "settings_id", "warned"), [(0.22, "", 0), (0.4, "", 1), (0.02, "", 1), (0.4, "b", 0)]
)
def test_a_jump_in_the_reject_rate_that_no_change_of_settings_explains(belt, share, settings_id, warned):
    line = Counting(belt)
    line.feed(60, 0.2)
    assert ("reject-jump" in line.feed(10, share, settings_id=settings_id)) == warned


def test_a_busy_nozzle_but_not_a_narrow_feed(belt):
    line = Counting(belt)
    assert line.feed(30, 0.2, range(4, 12)) == {}
    assert line.feed(20, 0.2, [9])["busy-nozzle"].parameters["nozzle"] == 9


@pytest.mark.parametrize(("trouble", "code"), [({"no_time": 2}, "too-late"), ({"escaped": 1}, "too-many-escaped")])
def test_tuning_does_not_silence_an_overload(belt, trouble, code):
    line = Counting(belt)
    assert line.feed(5, 0.2, no_time=1) == {}
    assert code in [line.feed(1, 0.2, settings_id=str(second), **trouble) for second in range(5)][-1]


def test_replay_lists_an_alarm_once_and_goes_on(feed, tmp_path):
    write_frames([*feed[:60], *lit(feed[60:70], 0.5), *feed[70:]], tmp_path / "frames")
    for name, settings in (("line", SETTINGS), ("product", BY_SIZE)):
        (tmp_path / f"{name}.yaml").write_text(json.dumps(settings))
    options = ["--line", tmp_path / "line.yaml", "--product", tmp_path / "product.yaml", "--out", tmp_path]
    ran = CliRunner().invoke(app, ["replay", *map(str, [tmp_path / "frames", *options])], catch_exceptions=False)
    summary = json.loads((tmp_path / "summary.json").read_text())
    alarms = [(each["code"], each["time_s"]) for each in summary["notices"] if each["level"] == "alarm"]
    assert alarms == [("light-failed", 1.55)]
    assert ran.exit_code == 0 and "would have stopped" in ran.output
    assert summary["complete"] and summary["frames"] == len(feed)
