"""The clustering detector, stage by stage. Nothing here is downloaded."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from torchvision.models.detection.image_list import ImageList

import gaitbench
from gaitbench import Detections, TrainingFrame, TrainingWalk, Walk
from gaitbench.submissions.clustering_frcnn import clustering_frcnn, fuzzy_kmeans
from gaitbench.submissions.clustering_frcnn import detector as frcnn
from gaitbench.submissions.clustering_frcnn.letterbox import letterbox
from gaitbench.submissions.clustering_frcnn.retinex import min_max_scale, retinex
from gaitbench.submissions.clustering_frcnn.settings import PRESETS
from gaitbench.submissions.shared import detection
from tests.submissions.fake_training import FakeTrainingSet

TINY = {"pretrained": False, "backbone": "test_resnet", "channels": 16, "hidden": 32, "side": 64}


def scene(seed):
    """A red walker and a green one, on either side of a grey picture."""
    rng, image = np.random.default_rng(seed), np.full((48, 64, 3), 60, np.uint8)
    labels, corners = rng.permutation([1, 2]), rng.integers([[0, 0], [34, 0]], [[14, 16], [48, 16]])
    for label, (left, top) in zip(labels, corners, strict=True):
        image[top : top + 30, left : left + 14, label - 1] = 250
    boxes = np.hstack([corners, corners + np.array([14, 30])]).astype(float)
    return TrainingFrame(image, Detections(boxes, labels=labels))


@pytest.fixture(scope="module")
def paper():
    return frcnn.Detector(replace(PRESETS["paper"], pretrained=False), 128, classes=4).eval()


@pytest.mark.parametrize("scales", [(15, 80, 250), (0.8, 3)])
@pytest.mark.parametrize("shape", [(3, 90, 61), (1, 1, 7)])
def test_retinex_is_its_definition(scales, shape):
    image = 255 * (np.random.default_rng(0).random(shape) > 0.5).astype(np.uint8)
    image[:, 20:] = 0  # Errors in a blur show most where it is dark.
    light = image + 1.0
    blurs = [gaussian_filter(light, c / 2**0.5, axes=(1, 2), truncate=7) for c in scales]
    assert retinex(image, scales) == pytest.approx(np.log(light / blurs).mean(axis=0), abs=1e-3)


def test_retinex_of_a_constant_image_is_zero():
    flat = retinex(np.full((3, 40, 50), 77, np.uint8))
    assert not flat.any()
    assert not min_max_scale(flat).any()


def test_retinex_cancels_a_gain_without_its_offset():
    image = np.random.default_rng(0).uniform(5, 80, (3, 40, 50))
    assert retinex(3 * image, offset=0) == pytest.approx(retinex(image, offset=0), abs=1e-5)


def test_a_box_goes_into_the_letterbox_and_out_again():
    image = np.zeros((100, 200), np.uint8)
    image[25:75, 50:100] = 255
    boxed = letterbox(image, 128, replace(PRESETS["paper"], retinex=False))
    inside = boxed.to_square(np.array([[50, 25, 100, 75]]))
    assert inside.tolist() == [[32, 48, 64, 80]]
    assert boxed.square[:, 48:80, 32:64].mean() == pytest.approx(1)
    assert boxed.square.sum() == pytest.approx(3 * 32 * 32)
    assert boxed.to_image(inside)[0].tolist() == pytest.approx([50, 25, 100, 75])
    assert boxed.to_image(torch.tensor([[0.0, 0, 128, 128]])).tolist() == [[0, 0, 200, 100]]


def test_a_mirrored_box_still_bounds_its_mask():
    masks = torch.zeros(1, 4, 10, dtype=torch.uint8)
    masks[0, :, 1:3] = 1
    example = masks.float(), {"boxes": torch.tensor([[1.0, 0, 3, 4]]), "masks": masks}
    image, target = detection.mirrored(example)
    assert target["boxes"].tolist() == [[7, 0, 9, 4]]
    assert image[0, :, 7:9].all()
    assert target["masks"][0, :, 7:9].all()
    assert example[1]["boxes"].tolist() == [[1, 0, 3, 4]]


@torch.no_grad()
def test_the_papers_detector_has_its_size(paper):
    images = torch.zeros(1, 3, 128, 128)
    maps = list(paper.backbone(images).values())
    (anchors,) = paper.proposer.anchor_generator(ImageList(images, [(128, 128)]), maps)
    assert len(anchors) == 4_080
    assert paper.proposer.anchor_generator.sizes == ((8,), (16,), (32,), (64,))
    assert sum(weights.numel() for weights in paper.heads.box_head.parameters()) == 13_895_680


def test_boxes_are_encoded_as_the_paper_has_it(paper):
    anchor, box = torch.tensor([[0.0, 0, 10, 20]]), torch.tensor([[5.0, 10, 25, 20]])
    for coder in (paper.proposer.box_coder, paper.heads.box_coder):
        offsets = coder.encode_single(box, anchor)
        assert offsets[0].tolist() == pytest.approx([1, 0.25, np.log(2), np.log(0.5)])
        assert torch.allclose(coder.decode_single(offsets, anchor), box)


@pytest.mark.parametrize(("gap", "loss"), [(0.5, 0.125), (2, 1.5), (-2, 1.5)])
def test_smooth_l1(gap, loss):
    assert frcnn.box_loss(torch.tensor([[gap, 0.0, 0, 0]] * 3), torch.zeros(3, 4), 1.0) == loss


@torch.no_grad()
def test_boxes_keep_their_precision_under_autocast():
    detector = frcnn.Detector(replace(PRESETS["quick"], **TINY, threshold=0), 64, 3).eval()
    with torch.autocast("cpu", torch.bfloat16):
        (found,), _ = detector.detect([torch.rand(3, 64, 64)])
    assert not torch.equal(found.boxes, found.boxes.bfloat16().float())


def test_the_robust_distance_runs_from_l1_to_squared_l2():
    gaps = torch.tensor([3.0, -4.0], dtype=torch.float64)
    assert fuzzy_kmeans.robust_distance(gaps, 1e-9) == pytest.approx(7)
    assert fuzzy_kmeans.robust_distance(gaps, 1e9) == pytest.approx(25)


def blobs():
    torch.manual_seed(0)
    labels = torch.arange(3).repeat(40)
    return 12 * torch.eye(3, dtype=torch.float64)[labels] + torch.randn(120, 3), labels


def test_clustering_never_raises_its_objective_and_finds_three_blobs():
    points, labels = blobs()
    objectives = []
    for centres in fuzzy_kmeans.update_centres(points, points[:3] / 4, 1.0):
        shares = fuzzy_kmeans.memberships(points, centres, 1.0)
        assert shares.min() >= 0
        assert shares.sum(dim=1) == pytest.approx(1)
        objectives.append(
            (shares**2 * fuzzy_kmeans.robust_distance(points[:, None] - centres, 1)).sum()
        )
    assert len(objectives) > 3
    assert (np.diff(objectives) <= 1e-9).all()
    assert torch.equal(shares.argmax(dim=1), labels)
    assert (centres - 12 * torch.eye(3)).abs().max() < 0.6


def test_a_centre_has_all_of_a_point_that_lies_on_it():
    centres = torch.tensor([[0.0, 0], [1, 1]])
    assert fuzzy_kmeans.memberships(centres, centres, 1.0).tolist() == [[1, 0], [0, 1]]


def test_clusters_follow_the_classes_and_survive_features_that_never_vary():
    points, labels = blobs()
    padded = torch.hstack([points, torch.ones(120, 20)])
    clusters = fuzzy_kmeans.FuzzyClusters(padded, labels, components=8, sigma=1.0)
    assert clusters.axes.shape == (23, 3)
    assert torch.equal(clusters(padded).argmax(dim=1), labels)
    alike = fuzzy_kmeans.FuzzyClusters(torch.ones(4, 5), torch.arange(4) % 2, 8, 1.0)
    assert alike(torch.ones(1, 5)).tolist() == [[0.5, 0.5]]


def test_it_learns_to_box_count_and_name_the_annotations_classes(tmp_path):
    torch.manual_seed(0)
    segmenter = clustering_frcnn.FrcnnSegmenter(**TINY, batch=4, steps=120, steps_each=3, rate=3e-3)
    segmenter.fit(FakeTrainingSet(map(scene, range(40)), tmp_path, ["background", "red", "green"]))
    assert segmenter.detector.classify.in_features == TINY["hidden"] + 2
    assert segmenter.detector.classify.weight[:, -2:].any()
    unseen = scene(99)
    with torch.no_grad():
        found = segmenter.segment(unseen.image)
    found = found[:2][found.boxes[:2, 0].argsort()]
    assert found.labels.tolist() == unseen.truth.labels.tolist()
    assert found.boxes.numpy() == pytest.approx(unseen.truth.boxes, abs=5)


def test_the_paper_preset_takes_a_step_in_each_stage(tmp_path):
    options = {"pretrained": False, "steps": 1, "cluster_epochs": 1, "sampled": 16}
    classifier = clustering_frcnn.FrcnnClassifier("paper", **options)
    walks = [
        TrainingWalk(np.zeros((1, 64, 44), np.uint8), n % 2, np.ones(1, bool)) for n in range(3)
    ]
    for number, walk in enumerate(walks):
        walk.masks = np.zeros((1, 120, 160), bool)
        walk.masks[0, 20:100, 40 : 40 + 20 * number] = True  # The first is blank.
    train = FakeTrainingSet(walks, tmp_path, ["nm", "bg"])
    classifier.fit(train)
    assert [list(step) for step in train.losses] == [["detector loss"], ["classifier loss"]]


@torch.no_grad()
def test_a_frame_with_no_box_has_no_class_and_is_embedded_whole(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(3, 64, 44), dtype=np.uint8)
    train = FakeTrainingSet([TrainingWalk(pixels, 0, np.ones(3, bool))], tmp_path, "ab")
    blind = clustering_frcnn.FrcnnClassifier(**TINY, epochs=0, threshold=1)
    keen = clustering_frcnn.FrcnnClassifier(**TINY, epochs=0, threshold=0)
    recognizer = clustering_frcnn.FrcnnRecognizer(**TINY, epochs=0, threshold=1)
    for model in (blind, keen, recognizer):
        model.fit(train)
    walk = Walk(pixels)
    walk.wanted[1] = False
    assert not train.losses
    assert not blind.classify(walk).any()
    assert keen.classify(walk).sum(dim=1).tolist() == pytest.approx([1, 0, 1])
    assert recognizer.embed(walk).norm() == pytest.approx(1)


def test_only_the_recognizer_trains_for_longer(tmp_path):
    walks = [TrainingWalk(np.full((2, 64, 44), 255, np.uint8), 0, np.ones(2, bool))] * 2
    steps = []
    for kind in (clustering_frcnn.FrcnnClassifier, clustering_frcnn.FrcnnRecognizer):
        train = FakeTrainingSet(walks, tmp_path / kind.__name__, "ab")
        kind(**TINY, steps=1, batch=2, clustering=False).fit(train)
        steps.append(len(train.losses))
    assert steps == [1, 3]


def test_it_passes_no_judgement_of_its_own():
    folder = Path(clustering_frcnn.__file__).parent
    sources = list(folder.glob("*.py"))
    assert not any("suspicious" in source.read_text().lower() for source in sources)


@pytest.mark.usefixtures("walkers")
def test_every_stage_passes_the_preflight():
    small = TINY | {"steps": 2, "cluster_images": 16, "frames": 2}
    checked = gaitbench.check("clustering-frcnn", parameters=small, workers=0, quiet=True)
    assert checked["role"].tolist() == ["segmenter", "recognizer", "classifier"]
