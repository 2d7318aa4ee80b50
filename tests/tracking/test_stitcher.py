import numpy as np
import pytest

from sorter.capture.slices import sliced
from sorter.items import Outcome, Reason
from tests.drawn import SCAN, Seed, make_line, make_pipeline, scan, sort, stream

LINE = make_line(SCAN)


@pytest.mark.parametrize("rows", [1, 7, 100, 800])
def test_items_are_joined_across_frames_of_any_height(rows):
    seeds = stream(8)
    items, _ = sort(scan(seeds, 0.2, rows), pipeline=make_pipeline(scan(seeds), LINE))
    assert items["arrives_s"] == pytest.approx([seed.arrives_s() for seed in seeds], abs=0.0002)
    assert items["x_mm"] == pytest.approx([seed.across_mm for seed in seeds], abs=0.3)
    assert items["length_mm"] == pytest.approx(12, abs=0.8)
    last_rows_s = np.array([seed.enters_s + 0.003 for seed in seeds])
    assert (items["seen_s"] - last_rows_s < 0.0055).all()


def test_what_a_dropped_frame_or_an_edge_cuts_goes_to_the_fallback():
    seeds = [
        Seed(40, 0.0, 20),
        Seed(2, 0.05, 20),
        Seed(40, 0.1, 20),
        Seed(80, 0.125, 20),
        Seed(60, 0.2, 20),
        Seed(9, 0.4, 20),
    ]
    items, _ = sort([frame for frame in scan(seeds) if frame.sequence != 4], LINE)
    assert items["reason"].tolist() == [Reason.NEVER_WHOLE] * 4 + [Reason.GRADE, Reason.NEVER_WHOLE]
    assert items["arrives_s"][4] == pytest.approx(0.4, abs=0.0002)


def test_a_chain_of_touching_items_does_not_wait_for_its_end():
    seeds = [Seed(80, 0.05 + 0.006 * number) for number in range(50)]
    items, _ = sort(scan(seeds), pipeline=make_pipeline(scan(stream()), LINE))
    assert items["arrives_s"] == pytest.approx([seed.arrives_s() for seed in seeds], abs=0.001)
    assert (items["outcome"] == Outcome.EJECTED).all()


def test_an_endless_streak_is_rejected_in_pieces():
    items, _ = sort(scan([Seed(80, 0.51, 2000)]), pipeline=make_pipeline(scan([]), LINE))
    assert len(items) == 3
    assert (items["reason"] == Reason.NEVER_WHOLE).all()


def test_slices_give_the_same_items_and_shots_singly_and_together():
    frames = scan([*stream(40, gap_s=0.004), *stream(9, length_mm=20, gap_s=0.0173)], rows=400)
    singly, together = sort(list(sliced(frames, LINE.sensor)), LINE), sort(frames, LINE)
    for one, other in zip(singly, together, strict=True):
        np.testing.assert_allclose(one.tolist(), other.tolist(), atol=1e-9)


def test_on_a_chute_items_arrive_sooner():
    line = make_line(SCAN, transport={"acceleration_m_s2": 6.25})
    items, _ = sort(scan([Seed(80, 0.1)]), line)
    assert items["arrives_s"] == pytest.approx([0.1 + 0.16], abs=0.0002)  # 0.4 m from 2 to 3 m/s
