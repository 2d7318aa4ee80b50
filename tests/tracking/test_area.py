from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.capture.frame import Conditions
from sorter.errors import SorterError
from sorter.items import Outcome, Reason
from sorter.tracking.frame_rate import estimate_frames_per_s
from sorter.tracking.matching import Candidates, assign
from tests.drawn import BY_SIZE, CREAM, Seed, draw, film, make_line, make_pipeline, sort, stream

TURNED = {
    "down": lambda image: image,
    "up": lambda image: image[::-1],
    "right": lambda image: image.transpose(1, 0, 2),
    "left": lambda image: image.transpose(1, 0, 2)[:, ::-1],
}


def assert_found(items, seeds, within_ms=0.6):
    seeds = sorted(seeds, key=Seed.arrives_s)
    assert items["arrives_s"] == pytest.approx([seed.arrives_s() for seed in seeds], abs=within_ms / 1000)
    places = [seed.across_mm + seed.drift_mm_s * (seed.arrives_s() - seed.enters_s) for seed in seeds]
    assert items["x_mm"] == pytest.approx(places, abs=1.5)


@pytest.mark.parametrize("direction", TURNED)
@pytest.mark.parametrize("prediction", ["own", "fixed"])
def test_items_moving_twice_their_length_a_frame_are_counted_once(direction, prediction):
    frames = [replace(each, image=np.ascontiguousarray(TURNED[direction](each.image))) for each in film(stream())]
    items, _ = sort(frames, make_line(transport={"direction": direction, "prediction": prediction}))
    assert_found(items, stream())
    assert (items["reason"] == Reason.GRADE).all()


def test_a_single_file_spaced_by_one_frame_of_travel_is_not_taken_to_stand_still():
    seeds = [Seed(80, 0.2 + 0.0125 * number, 11.5 + number % 2) for number in range(12)]
    assert_found(sort(film(seeds, 0.5))[0], seeds)


def test_each_item_is_timed_by_its_own_motion():
    seeds = [
        seed._replace(speed_mm_s=1800 + 90 * (number % 5), drift_mm_s=40 * (number % 3 - 1))
        for number, seed in enumerate(stream(12, gap_s=0.031))
    ]
    assert_found(sort(film(seeds, 0.55))[0], seeds, within_ms=1)


@pytest.mark.parametrize("dropped", [{5}, {6, 7}, {4, 9, 10, 15, 16, 17}])
def test_dropped_frames_cost_no_item(dropped):
    items, _ = sort([frame for frame in film(stream()) if frame.sequence not in dropped])
    assert_found(items, stream(), within_ms=1)


def test_the_encoder_gives_the_fixed_speed():
    seeds = stream(speed_mm_s=1500)
    frames = [replace(frame, conditions=Conditions(speed_m_s=1.5)) for frame in film(seeds, 0.45)]
    assert_found(sort(frames, make_line(transport={"prediction": "fixed"}))[0], seeds)


@pytest.mark.parametrize(
    "seed", [Seed(2, 0.2, 20), Seed(80, 0.2, 170), Seed(80, 0.3875, 20)], ids=["at the side", "too long", "at the end"]
)
def test_what_is_never_seen_whole_goes_to_the_fallback_once(seed):
    items, _ = sort(film([seed]), pipeline=make_pipeline(film([])))
    assert items[["reason", "outlet", "outcome"]].tolist() == [(Reason.NEVER_WHOLE, 0, Outcome.EJECTED)]
    assert items["arrives_s"][0] == pytest.approx(seed.arrives_s(), abs=0.005)


def test_a_slanting_item_whose_tip_enters_first_is_one_item():
    frames = film([], 0.15)
    for frame in frames:
        cv2.ellipse(frame.image, (160, 50 * frame.sequence - 126), (56, 12), 30, 0, 360, CREAM, cv2.FILLED)
    assert len(sort(frames, pipeline=make_pipeline(film([])))[0]) == 1


def test_items_that_meet_and_part_stay_two():
    seeds = [Seed(80, 0.2, speed_mm_s=2000), Seed(87.5, 0.2125, speed_mm_s=2400)]
    items, _ = sort(film(seeds), pipeline=make_pipeline(film(stream())))
    assert len(items) == 2


def test_dirt_on_the_window_is_no_item():
    frames = film(stream(3, gap_s=0.1))
    pipeline = make_pipeline(frames)
    dirty = [replace(frame, image=np.maximum(frame.image, draw([Seed(130, -0.02)], 0))) for frame in frames]
    assert_found(sort(dirty, pipeline=pipeline)[0], stream(3, gap_s=0.1))


@pytest.mark.parametrize(("every_frame", "most_looks"), [(False, 130), (True, 200)])
def test_a_steady_feed_is_sorted_the_same_when_frames_are_skipped(every_frame, most_looks):
    seeds = stream(80)
    frames = film(seeds, 1.25, period_s=0.00625)
    pipeline, looks = make_pipeline(frames, make_line(vision={"every_frame": every_frame})), []
    segment = pipeline.view.segmenter.segment
    pipeline.view.segmenter.segment = lambda image, time_s: looks.append(time_s) or segment(image, time_s)
    assert_found(sort(frames, pipeline=pipeline)[0], seeds)
    assert len(looks) <= most_looks
    assert every_frame == (len(looks) == len(frames))


def test_items_that_roll_sideways_are_graded_on_their_very_last_view():
    seeds = [seed._replace(drift_mm_s=40 * (number % 3 - 1)) for number, seed in enumerate(stream(12, gap_s=0.031))]
    items, _ = sort(film(seeds, 0.55), make_line({"frames_per_s": 80}))
    fronts_mm = (items["seen_s"] - [seed.enters_s for seed in seeds]) * 2000 + 6
    assert (fronts_mm > 150 - 1.1 * 25 - 1).all()


def test_dirt_teaches_the_flow_nothing():
    line = make_line(transport={"acceleration_m_s2": 5})
    pipeline = make_pipeline(film([]), line)
    sort([replace(frame, image=draw([Seed(130, -0.02)], 0)) for frame in film([], 1)], pipeline=pipeline)
    assert pipeline.view.tracker.flow.acceleration_mm_s2 == 5000


def test_a_long_item_on_a_slow_belt_is_not_taken_for_dirt():
    frames = film([Seed(80, 0.3, 45, 14, speed_mm_s=100)], 1.2, 0.01, rows=112)
    line = make_line(transport={"speed_m_s": 0.1})
    assert len(sort(frames, pipeline=make_pipeline(film([], rows=112), line))[0]) == 1


@pytest.mark.parametrize(("key", "wrong"), [("direction", "up"), ("speed_m_s", 0.5)])
def test_a_wrong_direction_or_speed_is_an_error_and_not_a_miscount(key, wrong):
    with pytest.raises(SorterError, match=rf"transport\.{key}"):
        sort(film(stream(40), 0.6), make_line(transport={key: wrong}))


@pytest.mark.parametrize("direction", TURNED)
def test_the_frame_rate_follows_from_how_far_items_move(direction):
    frames = [replace(each, image=np.ascontiguousarray(TURNED[direction](each.image))) for each in film(stream())]
    line = make_line(transport={"direction": direction})
    assert estimate_frames_per_s(frames, line) == pytest.approx(80, rel=0.003)
    assert estimate_frames_per_s(film([]), line) is None


def test_several_views_of_an_item_come_from_different_frames():
    frames = film(stream())
    pipeline = make_pipeline(frames, product=BY_SIZE | {"views": 3})
    batches = [settled for frame in frames if (settled := pipeline.track(frame))]
    assert sum(len(settled.reason) for settled in batches) == 20
    for settled in batches:
        views = {(owner, id(image)) for owner, image in zip(settled.owners, settled.images, strict=True)}
        assert len(views) == 3 * len(settled.reason)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), unique=True, min_size=1))
def test_matching_takes_the_best_pairs_first(pairs):
    expected = [-1] * 6
    for track, sighting in pairs:
        if expected[track] < 0 and sighting not in expected:
            expected[track] = sighting
    assert assign(Candidates(*np.array(pairs).T, None), 6, 6).tolist() == expected
