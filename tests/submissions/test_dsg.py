"""The dual-subject gait model, stage by stage. Nothing here is downloaded."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch

import gaitbench
from gaitbench import Crop, Detections, GaitbenchError, TrainingFrame, TrainingWalk, Walk
from gaitbench.submissions.dsg import (
    detectors,
    dsg,
    mask_branch,
    region_network,
    regions,
    siamese,
    tracking,
)
from gaitbench.submissions.dsg.settings import PRESETS
from gaitbench.submissions.shared.feature_maps import LastMap
from tests.submissions.fake_training import FakeTrainingSet

RED, BLUE = (220, 30, 30), (30, 30, 220)


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


def figure(stride=8, side=64):
    """A stick figure's uint8 silhouette."""
    image = np.zeros((64, 64), np.uint8)
    cv2.circle(image, (32, 7), 6, 255, -1)
    cv2.rectangle(image, (26, 13), (38, 36), 255, -1)
    for foot in (32 - stride, 32 + stride):
        cv2.line(image, (32, 34), (foot, 62), 255, 5)
    return cv2.resize(image, (side, side))


def stroll(widest, side=64):
    return np.stack([figure(stride, side) for stride in range(0, widest, 2)])


def crossing(frame):
    """Red walks right in front of blue, who walks left. They are listed from left to right."""
    image, masks = np.full((48, 96, 3), 90, np.uint8), np.zeros((2, 48, 96), bool)
    lefts = np.array([4 + 8 * frame, 80 - 8 * frame])
    for mask, left in zip(masks, lefts, strict=True):
        mask[6:42, left : left + 12] = True
    masks[1] &= ~masks[0]
    image[masks[0]], image[masks[1]] = RED, BLUE
    boxes = np.array([[left, 6, left + 12, 42] for left in lefts], float)
    truth = Detections(boxes, masks, np.ones(2), np.ones(2, int), np.arange(2))
    return TrainingFrame(image, truth[np.argsort(lefts)])


def frames(tmp_path, examples):
    return FakeTrainingSet(examples, tmp_path, ["background", "person"])


def test_the_papers_recognition_network_has_its_size():
    network = region_network.RegionNetwork(replace(PRESETS["paper"], pretrained=False), classes=20)
    assert size(network.convolutions) == 14_714_688
    assert network.width == 512 * 7 * 7
    assert size(network) == 27_570_516


def test_the_quick_preset_keeps_a_grid_of_features_for_each_region():
    network = region_network.RegionNetwork(replace(PRESETS["quick"], pretrained=False), classes=2)
    assert network.width == 256 * 8 * 4


@pytest.mark.parametrize("side", [64, 112, 300])
def test_a_mask_returns_to_its_place_in_the_image(side):
    person = np.pad(figure(side=side) > 127, [(30, 9), (50, 21)])
    branch = mask_branch.MaskBranch()
    # In place of the network: the bright pixels in the box.
    branch.forward = lambda given: torch.where(given[:, 3:4] > 0, given[:, :2], -2)
    image = np.dstack([person * np.uint8(255)] * 3)
    (box,) = mask_branch.people_in(person.astype(np.uint8))[1]
    boxes = np.array([box + np.array([-3, -3, 3, 3]), [0, 0, 20, 20]])
    found = branch.log_odds(image, boxes)[..., 0] > 0
    assert (found[0] ^ person).sum() < 0.03 * person.sum()
    assert not found[1].any()


def test_people_with_the_same_box_are_kept_and_a_repeated_mask_is_dropped():
    odds = np.full((4, 20, 30, 2), -9.0)
    odds[..., :24, 1] = 9
    odds[0, :, :12, 0], odds[1, :, :11, 0], odds[2, :, 10:, 0] = 3, 5, 4  # The last box is empty.
    boxes, scores = np.tile([0.0, 0, 30, 20], (4, 1)), np.array([0.9, 0.6, 0.7, 1])
    found = mask_branch.separate_people(odds, boxes, scores)
    columns = [np.flatnonzero(mask.any(axis=0)).tolist() for mask in found.masks]
    assert columns == [list(range(10)), list(range(10, 24))]
    assert not len(mask_branch.separate_people(odds[:0], boxes[:0], scores[:0]))


def test_the_quick_segmenter_trains_on_frames_with_nobody_in_them(tmp_path):
    empty = replace(crossing(0), truth=crossing(0).truth[:0])
    train = frames(tmp_path, [empty, crossing(4)])
    dsg.DsgSegmenter(pretrained=False, side=32, segmenter_epochs=1).fit(train)
    assert [list(each) for each in train.losses] == [["loss"], ["masks loss"], ["masks loss"]]


def test_the_papers_segmenter_stands_on_mobilenet_v2():
    body = LastMap(detectors.MOBILENET, pretrained=False)
    assert size(body) == 2_223_872
    assert body(torch.zeros(1, 3, 64, 96))["0"].shape == (1, 1280, 2, 3)


def test_attention_keeps_the_shape_and_enlarges_nothing():
    attention, maps = siamese.Cbam(64), 5 * torch.randn(2, 64, 9, 5)
    assert size(attention) == 1_122
    weighed = attention(maps)
    assert weighed.shape == maps.shape
    assert (weighed.abs() <= maps.abs()).all()
    assert not torch.equal(weighed, maps)


@torch.no_grad()
def test_pair_scores_are_symmetric_and_are_the_networks():
    tracker, looks = dsg.DsgTracker(), np.random.default_rng(0).random((5, 128), np.float32)
    scores = tracker.similarity(looks, looks)
    assert scores == pytest.approx(scores.T)
    plain = tracker.network.same(torch.from_numpy(abs(looks[:, None] - looks))).sigmoid()
    assert scores == pytest.approx(plain[..., 0].numpy(), abs=1e-6)


@torch.no_grad()
def test_a_description_ignores_what_is_outside_the_mask():
    tracker, mask = dsg.DsgTracker(), figure() > 0
    plain, busy = (np.where(mask[..., None], RED, wall).astype(np.uint8) for wall in (0, 200))
    assert np.array_equal(tracker.describe(Crop(plain, mask)), tracker.describe(Crop(busy, mask)))
    assert not np.allclose(tracker.describe(Crop(plain, None)), tracker.describe(Crop(busy, None)))


def test_the_energy_image_ignores_order_and_keeps_a_still_frame():
    walk = stroll(14)
    assert np.array_equal(*(region_network.energy_image(Walk(w)) for w in (walk, walk[::-1])))
    assert np.array_equal(region_network.energy_image(Walk(walk[[3, 3, 3]])), walk[3])


def test_most_votes_win_and_chances_only_break_ties():
    assert regions.vote(np.array([[0.51, 0.49], [0.51, 0.49], [0, 1]])).argmax() == 0
    assert regions.vote(np.array([[0.6, 0.4], [0.1, 0.9]])).argmax() == 1


def test_a_blank_image_has_one_region():
    assert regions.propose_regions(np.zeros((224, 224), np.uint8), 31).tolist() == [
        [0, 0, 224, 224]
    ]


def test_regions_are_distinct_large_filled_and_repeatable():
    image = region_network.energy_image(Walk(stroll(16, side=224)))
    boxes = regions.propose_regions(image, 31)
    assert 8 < len(boxes) == len(np.unique(boxes, axis=0)) <= 32
    assert (boxes[:, 2:] >= 32).all()
    assert (np.diff(boxes[:, 2] * boxes[:, 3]) <= 0).all()
    assert all((image[y : y + h, x : x + w] > 0).mean() >= 0.1 for x, y, w, h in boxes)
    assert np.array_equal(regions.propose_regions(image, 5), boxes[:6])


def test_training_regions_come_from_training_frames_and_with_mirror_images(tmp_path):
    pixels = np.stack([np.roll(figure(), 9, axis=1), figure(20)])
    walks = [TrainingWalk(pixels, target, np.array([True, False])) for target in (1, 0)]
    settings = replace(PRESETS["quick"], regions=0, region_size=(64, 64))
    taught = region_network.TrainingRegions(FakeTrainingSet(walks, tmp_path, "ab"), settings)
    assert taught.targets.tolist() == [1, 1, 0, 0]
    assert np.array_equal(taught[np.arange(2)], [pixels[0], pixels[0, :, ::-1]])


def test_a_cap_on_walks_leaves_no_class_out():
    targets = np.array([0] * 20 + [1] * 3 + [2])
    assert np.bincount(targets[region_network.balanced_subset(targets, 6)]).min() == 1
    assert sorted(targets[region_network.balanced_subset(targets, 1)]) == [0, 1, 2]
    assert len(region_network.balanced_subset(targets, None)) == 24


@pytest.mark.parametrize(
    ("counts", "frame"),
    [([0] * 20 + [1, 2, 2], 21), ([1] * 7 + [2] * 3, 7), ([3] + [2] * 9, 1), ([0, 0], 0)],
)
def test_people_are_enrolled_when_everyone_is_first_seen(counts, frame):
    assert tracking.gallery_frame(counts) == frame


def test_the_gallery_never_changes_and_no_two_people_share_an_id():
    looks = [[0.0], [], [0.0, 9.0], [1.0, 2.0], [8.0, 3.0], [30.0, 9.0, 0.0]]
    galleries = []

    def similarity(seen, gallery):
        galleries.append(gallery.ravel().tolist())
        return -((seen - gallery.T) ** 2)

    seen = [
        (Detections(masks=np.eye(3, dtype=bool)[: len(each), None]), np.array(each)[:, None])
        for each in looks
    ]
    found = [each for each in tracking.track_by_appearance(seen, similarity) if len(each)]
    assert [each.ids.tolist() for each in found[:4]] == [[1], [1, 2], [1, 2], [2, 1]]
    assert len(found[4]) == 2
    assert np.array_equal(found[3].masks, seen[4][0].masks)
    assert galleries == [[0, 9]] * 5


def test_two_walkers_keep_their_ids_after_crossing(tmp_path):
    torch.manual_seed(0)
    clip, tracker = [crossing(frame) for frame in range(10)], dsg.DsgTracker(tracker_epochs=30)
    tracker.fit(frames(tmp_path, clip[:3]))
    found = [replace(frame.truth, ids=None, labels=np.full(2, "person")) for frame in clip]
    tracker.segmenter = SimpleNamespace(find=lambda images: found)
    with torch.no_grad():
        tracks = list(tracker.track([frame.image for frame in clip]))
    assert [each.ids.tolist() for each in tracks] == [(f.truth.ids + 1).tolist() for f in clip]
    assert tracks[0].ids.tolist() != tracks[-1].ids.tolist()


def test_the_paper_preset_takes_a_step_in_scenes(tmp_path, monkeypatch):
    options = {"preset": "paper", "pretrained": False, "side": 64}
    segmenter = dsg.DsgSegmenter(**options, segmenter_steps=1)
    build = detectors.build_full_size
    monkeypatch.setattr(detectors, "build_full_size", lambda *given: few_boxes(build(*given)))
    for stage in (segmenter, dsg.DsgTracker(**options, tracker_steps=1)):
        train = frames(tmp_path / type(stage).__name__, [crossing(0), crossing(9)])
        stage.fit(train)
        assert len(train.losses) == 1
    assert segmenter.network.rpn.anchor_generator.num_anchors_per_location() == [15]
    assert segmenter.network.backbone.body.conv_stem.weight.grad is not None


def few_boxes(network):
    network.roi_heads.fg_bg_sampler.batch_size_per_image = 4
    return network


@pytest.mark.parametrize("held", [0, 2**30])
def test_the_paper_preset_takes_a_step_on_regions(tmp_path, monkeypatch, held):
    monkeypatch.setattr(region_network, "CACHE_BYTES", held)
    classifier = dsg.DsgClassifier("paper", pretrained=False, regions=1, epochs=1)
    pixels = stroll(8, side=224)
    train = FakeTrainingSet([TrainingWalk(pixels, 1, np.ones(len(pixels), bool))], tmp_path, "ab")
    classifier.fit(train)
    assert len(train.losses) == 1
    assert all(parameter.grad is None for parameter in classifier.network.convolutions.parameters())


def test_data_that_a_stage_cannot_learn_from_is_explained(tmp_path):
    frame = crossing(0)
    with pytest.raises(GaitbenchError, match="fewer than two"):
        dsg.DsgTracker().fit(frames(tmp_path, [replace(frame, truth=frame.truth[:1])]))
    boxed = replace(frame, truth=replace(frame.truth, masks=None))
    with pytest.raises(GaitbenchError, match="only boxes"):
        dsg.DsgSegmenter(pretrained=False).fit(frames(tmp_path, [boxed]))
    with pytest.raises(GaitbenchError, match="region_size can't be"):
        dsg.DsgClassifier(region_size=(8, 8))


@pytest.mark.usefixtures("walkers")
def test_every_stage_passes_the_preflight():
    small = {
        "pretrained": False,
        "side": 32,
        "segmenter_steps": 2,
        "tracker_steps": 2,
        "mask_steps": 2,
    }
    small |= {"backbone": "test_efficientnet", "regions": 2, "epochs": 1, "most_walks": 8}
    checked = gaitbench.check("dsg", parameters=small, workers=0, quiet=True)
    assert set(checked["role"]) == {"segmenter", "tracker", "recognizer", "classifier"}
