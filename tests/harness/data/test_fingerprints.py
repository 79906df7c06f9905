"""A fingerprint forgives rounding, notices real changes, and says nothing of who is walking."""

import cv2
import numpy as np
import pytest

from gaitbench.harness.data.alignment import align
from gaitbench.harness.data.fingerprints import (
    colour_fingerprint,
    matching_walks,
    pose_fingerprint,
    silhouette_fingerprint,
)
from gaitbench.harness.data.modalities.packed_colour import as_jpeg
from gaitbench.protocols.datasets.walkers import Walkers

SPEC = Walkers(subjects=12, views=(0, 90), frames=12, runs=(2, 0, 0))
KEYS = SPEC.keys()
RNG = np.random.default_rng


def aligned(frames):
    return np.stack([align(np.ascontiguousarray(frame), 64) for frame in frames])


def of_square(frames):
    return silhouette_fingerprint(np.clip(frames, 0, 255).astype(np.uint8)[..., 10:54])


def one_frame_moved(square):
    return np.concatenate([np.roll(square[:1], 1, axis=2), square[1:]])


@pytest.fixture(scope="module")
def masks():
    return [np.array(SPEC.render(key)) for key in KEYS]


@pytest.mark.parametrize(
    ("change", "same"),
    [
        (lambda raw: aligned(raw) + RNG(0).integers(-1, 2, (len(raw), 64, 64)), True),
        (lambda raw: one_frame_moved(aligned(raw)), True),
        (lambda raw: aligned(raw[..., ::-1]), False),
        (lambda raw: aligned(raw)[..., ::-1], False),
        (lambda raw: aligned(raw)[::-1], False),
        (lambda raw: np.roll(aligned(raw), 3, axis=2), False),
        (lambda raw: aligned([cv2.dilate(frame, np.ones((2, 2))) for frame in raw]), False),
    ],
    ids=["rounded", "recentred", "mirrored", "flipped", "backwards", "off centre", "wider"],
)
def test_every_walk_keeps_or_loses_its_fingerprint(masks, change, same):
    ours = b"".join(of_square(aligned(raw)) for raw in masks)
    theirs = b"".join(of_square(change(raw)) for raw in masks)
    assert set(matching_walks(ours, theirs)) == {same}


@pytest.mark.parametrize("energy", [False, True])
def test_two_walks_of_one_person_are_no_closer_than_those_of_two(masks, energy):
    walks = [aligned(raw).mean(axis=0)[None] if energy else aligned(raw) for raw in masks]
    codes = np.array([list(of_square(walk)) for walk in walks], np.uint8)
    distances = np.abs((codes[:, None] - codes).view(np.int8).astype(int)).mean(axis=2)
    twins = np.array([[a != b and (a[0], a[3]) == (b[0], b[3]) for a in KEYS] for b in KEYS])
    # Unrelated bytes are 64 apart on average. The mean of these 24 pairs has an error of 2.7.
    assert distances[twins].mean() == pytest.approx(64, abs=8)


@pytest.mark.parametrize(
    ("change", "same"),
    [
        (lambda pose: pose.round(2), True),
        (lambda pose: pose + RNG(0).normal(0, 1, pose.shape) * (1, 1, 0), False),
        (lambda pose: pose * (-1, 1, 1) + (320, 0, 0), False),
        (lambda pose: pose / (240, 240, 1), False),
        (lambda pose: pose * (1, 1, 0.8), False),
    ],
    ids=["as text", "a pixel off", "mirrored", "other units", "less sure"],
)
def test_poses_keep_or_lose_their_fingerprint(change, same):
    poses = [SPEC.poses(key) for key in KEYS]
    ours, theirs = (b"".join(map(pose_fingerprint, each)) for each in (poses, map(change, poses)))
    assert set(matching_walks(ours, theirs)) == {same}


def test_colour_survives_rounding_but_not_a_mirror_or_swapped_channels():
    def of(crops):
        files = [as_jpeg(np.clip(crop, 0, 255).astype(np.uint8)) for crop in crops]
        return colour_fingerprint([np.frombuffer(file, np.uint8) for file in files])

    crops = np.stack([cv2.resize(one, (88, 128)) for one in RNG(0).uniform(0, 255, (4, 9, 6, 3))])
    others = crops + RNG(1).integers(-1, 2, crops.shape), crops[:, :, ::-1], crops[..., ::-1]
    matches = matching_walks(of(crops) * 3, b"".join(map(of, others)))
    assert matches.tolist() == [True, False, False]


def test_stored_fingerprints_still_match():
    """Boards hold these bytes, so no later version may give others."""
    ramp = np.arange(2 * 64 * 44).reshape(2, 64, 44)
    assert matching_walks(
        silhouette_fingerprint(np.uint8(ramp % 251)), bytes.fromhex("e3f6ae5a574a6fe0")
    ).all()
    assert matching_walks(
        pose_fingerprint(ramp[:, :17, :3] % 7), bytes.fromhex("1d26cb408c39b076")
    ).all()
