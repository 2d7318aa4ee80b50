import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sorter.simulation.produce import render_sprites
from sorter.vision.outlines import Outlines
from sorter.vision.photo.stills import find_objects
from sorter.vision.shapes import centroids
from sorter.vision.touching.splitter import Splitter
from tests.vision.photographed import ellipses

SINGLES = [(25 + 40 * (n % 10), 20 + 40 * (n // 10), 26 + n % 5, 15 + n % 3, 37 * n) for n in range(20)]


def split_mask(mask, splitter=None):
    contours = list(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
    return (splitter or Splitter(unhurried=True)).split(contours, mask, cv2.merge([mask] * 3))


def mask_of(shapes, size=(420, 260)):
    return (ellipses(size, shapes)[..., 0] > 0.3).astype(np.uint8) * 255


def assert_one_piece_each(shapes, size=(420, 260), within_px=1.5):
    pieces, clumps = split_mask(mask_of(shapes, size))
    assert clumps.tolist() == [False] * len(shapes)
    centres = centroids(Outlines.from_contours(pieces))[0]
    assert np.linalg.norm(np.array(shapes)[:, None, :2] - centres, axis=2).min(axis=1).max() < within_px


def pair(zoom, degrees, apart, own_degrees, x=200, y=170):
    turn = np.radians(degrees)
    partner = x + zoom * apart * np.cos(turn), y + zoom * apart * np.sin(turn)
    size = 28 * zoom, 16 * zoom
    return [(x, y, *size, degrees + own_degrees[0]), (*partner, *size, degrees + own_degrees[1])]


POSES = st.sampled_from([(28, (0, 0)), (16, (90, 90)), (22, (0, 90))])  # end to end, side by side, as a T


@given(st.floats(0, 360), POSES)
def test_a_pair_among_single_items_is_split_however_it_lies(degrees, pose):
    assert_one_piece_each([*SINGLES, *pair(1, degrees, *pose)])


@given(st.floats(2, 5), st.floats(0, 360), POSES)
def test_a_pair_alone_is_split_at_any_scale(zoom, degrees, pose):
    assert_one_piece_each(pair(zoom, degrees, *pose, 220, 220), (440, 440), within_px=zoom)


def test_a_packed_heap_is_split():
    heap = [(50 + 40 * column + 20 * (row % 2), 40 + 34.6 * row, 40, 40, 0) for row in range(6) for column in range(8)]
    assert_one_piece_each(heap)


def test_an_item_lying_free_inside_a_ring_of_others_is_found():
    ring = [(200 + 70 * np.cos(turn), 130 + 70 * np.sin(turn), 44, 44, 0) for turn in np.arange(10) * np.pi / 5]
    assert_one_piece_each([*ring, (200, 130, 44, 44, 0)])


def test_items_that_lie_on_each_other_are_one_clump():
    pieces, clumps = split_mask(mask_of([*SINGLES, (200, 170, 46, 25, 0), (201, 170, 44, 25, 85)]))
    assert len(pieces) == 21
    assert [cv2.pointPolygonTest(piece, (200, 170), False) > 0 for piece in pieces] == clumps.tolist()


def test_a_sprout_a_dark_spot_and_a_reflection_stay_with_their_kernel():
    mask = mask_of([*SINGLES, (100, 170, 28, 16, 0), (117, 170, 9, 4, 0), (200, 170, 28, 16, 0), (300, 170, 28, 16, 0)])
    cv2.circle(mask, (200, 170), 4, 0, cv2.FILLED)
    mask[180:182, 288:312] = mask[176:180, 300] = 255
    pieces, clumps = split_mask(mask)
    assert (len(pieces), clumps.any()) == (23, False)


@pytest.mark.parametrize("mm_per_px", [0.2, 0.56])
def test_a_waisted_pod_alone_in_a_photo_stays_whole(mm_per_px):
    for pod in render_sprites("pods", 20, seed=3, mm_per_px=mm_per_px, labels=["first", "fourth", "fifth"]):
        photo = np.pad(cv2.cvtColor(pod.image, cv2.COLOR_RGBA2mRGBA)[..., :3], ((9, 9), (9, 9), (0, 0)))
        assert find_objects(photo).clump.tolist() == [False], pod.label


def test_sizes_seen_earlier_settle_a_doubtful_neck():
    doubtful = mask_of(pair(1, 0, 26, (0, 0)))
    among_kernels, among_pods = Splitter(), Splitter()
    for _ in range(4):
        split_mask(mask_of(SINGLES), among_kernels)
        split_mask(mask_of([(40 + 65 * (n % 6), 30 + 50 * (n // 6), 52, 17, 0) for n in range(24)]), among_pods)
    assert len(split_mask(doubtful, among_kernels)[0]) == 2
    assert len(split_mask(doubtful, among_pods)[0]) == 1


@given(st.integers(0, 2**32 - 1), st.floats(0.4, 4), st.floats(0.3, 0.7))
def test_any_mask_gives_repeatable_pieces_that_lie_in_it(seed, grain_px, cover):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).random((70, 90)), (0, 0), grain_px)
    mask = (noise < np.quantile(noise, cover)).astype(np.uint8) * 255
    (pieces, clumps), (again, _) = split_mask(mask), split_mask(mask)
    assert len(pieces) == len(clumps) >= len(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
    assert [piece.tolist() for piece in pieces] == [piece.tolist() for piece in again]
    assert all(mask[piece[:, 0, 1], piece[:, 0, 0]].all() for piece in pieces)


def test_on_the_line_a_mottled_spill_is_one_clump():
    noise = cv2.GaussianBlur(np.random.default_rng(0).random((240, 320)), (0, 0), 3)
    pieces, clumps = split_mask((noise < np.quantile(noise, 0.7)).astype(np.uint8) * 255, Splitter())
    largest = np.argmax([cv2.contourArea(piece) for piece in pieces])
    assert clumps[largest]
    assert cv2.contourArea(pieces[largest]) > 0.7 * noise.size


def test_on_the_line_a_sheet_is_a_clump_and_pairs_are_split_after_it():
    splitter = Splitter()
    split_mask(mask_of(SINGLES), splitter)
    assert split_mask(np.full((260, 420), 255, np.uint8), splitter)[1].tolist() == [True]
    assert split_mask(mask_of(pair(1, 0, 28, (0, 0))), splitter)[1].tolist() == [False, False]


def test_no_contours_give_no_items():
    pieces, clumps = split_mask(np.zeros((5, 5), np.uint8))
    assert (pieces, clumps.shape) == ([], (0,))


def test_on_the_line_a_smooth_raft_is_a_clump_until_all_items_are_that_large():
    splitter = Splitter()
    split_mask(mask_of(SINGLES), splitter)
    large = mask_of([(100, 130, 100, 60, 0), (300, 130, 100, 60, 0)])
    clumps = [split_mask(large, splitter)[1].all() for _ in range(10)]
    assert (clumps[0], clumps[-1]) == (True, False)
