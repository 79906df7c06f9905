import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaitbench.harness.data.alignment import align, align_walk
from tests.harness.data.trees import figure, slow_align


@settings(max_examples=200)
@given(
    shape=st.tuples(st.integers(1, 300), st.integers(1, 300)),
    height=st.sampled_from([32, 63, 64, 128]),
    seed=st.integers(0, 999),
)
def test_alignment_matches_the_slow_one_wherever_the_person_is(shape, height, seed):
    rng = np.random.default_rng(seed)
    frame = np.zeros(shape, np.uint8)
    top, left = rng.integers(shape)
    person = frame[top : top + rng.integers(1, 300), left : left + rng.integers(1, 150)]
    person[:] = rng.choice([0, 90, 255], person.shape)
    np.testing.assert_array_equal(align(frame, height), slow_align(frame, height))


def test_a_frame_that_sums_to_10000_is_blank_and_one_more_is_not():
    frame = np.zeros((100, 100), np.uint8)
    frame[10:50, 50] = 250
    assert align(frame, 64) is None
    frame[10, 50] = 251
    assert align(frame, 64) is not None


def test_a_frame_whose_centre_is_column_0_is_dropped():
    frame = np.zeros((64, 100), np.uint8)
    frame[:, 0] = 255
    assert align(frame, 64) is None
    assert align(np.roll(frame, 1, axis=1), 64)[:, 32].all()


def test_the_centre_is_where_the_sum_exceeds_half_not_where_it_reaches_it():
    frame = np.zeros((64, 100), np.uint8)
    frame[:, [40, 50]] = 255
    assert np.flatnonzero(align(frame, 64)[0]).tolist() == [22, 32]


def test_a_sliver_too_thin_to_resize_is_dropped():
    assert align(np.full((300, 2), 255, np.uint8), 64) is None


@pytest.mark.parametrize("width", [44, 64])
def test_aligned_frames_are_not_aligned_again(width):
    frames = np.zeros((2, 64, width), np.uint8)
    frames[:, 5:60, 3:12] = 255
    np.testing.assert_array_equal(list(align_walk(frames, 64)), frames)


def test_a_tight_crop_that_is_64x44_by_chance_is_aligned_like_the_rest_of_its_walk():
    frames = [figure(1)[:64, 20:64] | 1, figure(2)]
    np.testing.assert_array_equal(list(align_walk(frames, 64)), list(map(slow_align, frames)))
