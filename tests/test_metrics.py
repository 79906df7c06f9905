"""`gaitbench.metrics`, against slow references, other libraries and the boards."""

import doctest
import subprocess
import sys
from dataclasses import astuple

import numpy as np
import pytest
import torch
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import gaitbench
from benchmarks import scoring
from gaitbench import GaitbenchError, metrics
from gaitbench.metrics import EmbeddingDistances
from tests.harness.metrics import reference
from tests.harness.metrics.test_tracking import random_sequence, theirs
from tests.peers import FIXTURES

SUBJECTS = np.arange(240) % 30
PROBES, GALLERY = np.arange(120), np.arange(120, 240)
SIDES = SUBJECTS[PROBES], SUBJECTS[GALLERY]


def both_forms(case, metric="euclidean"):
    embeddings = reference.embed(SUBJECTS, (2, 8), case, noise=1)
    matrix = reference.distances(embeddings, metric, PROBES, GALLERY)
    return matrix, EmbeddingDistances(embeddings[PROBES], embeddings[GALLERY], metric)


def values(estimates):
    return {name: estimate.value for name, estimate in estimates.items()}


def test_every_public_name_has_an_example_that_runs():
    finder, runner = doctest.DocTestFinder(recurse=False), doctest.DocTestRunner()
    for name in metrics.__all__:
        (test,) = finder.find(getattr(metrics, name), name, globs=dict(vars(metrics)))
        assert test.examples, name
        assert not runner.run(test).failed, name


def test_no_home_is_made_and_torch_is_not_imported(home):
    code = (
        "import sys; from gaitbench import metrics;"
        "metrics.identification(metrics.EmbeddingDistances([[0]], [[0], [1]]), [1], [1, 2]);"
        "metrics.tracking([[0, 1, 0, 0, 5, 5]], []);"
        "assert not {'torch', 'sqlalchemy', 'ray'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert not home.exists()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("case", ["plain", "duplicates", "constant"])
def test_cmc_and_map_equal_the_slow_reference(case, metric):
    matrix, embedded = both_forms(case, metric)
    slow = [reference.credits(row, SIDES[1] == SIDES[0][p], 25) for p, row in enumerate(matrix)]
    cmc, ap, inp = (np.mean(column, axis=0) for column in zip(*slow, strict=True))
    for distances in (matrix, embedded):
        np.testing.assert_allclose(metrics.cmc(distances, *SIDES, max_rank=25), cmc)
        assert metrics.mean_average_precision(distances, *SIDES).value == pytest.approx(ap)
        got = values(metrics.identification(distances, *SIDES))
        assert (got["rank5"], got["map"], got["minp"]) == pytest.approx((cmc[4], ap, inp))


@pytest.mark.parametrize("case", ["plain", "duplicates"])
def test_verification_equals_the_slow_reference(case):
    matrix, embedded = both_forms(case)
    same = SIDES[0][:, None] == SIDES[1]
    curve = reference.curve(matrix[same], matrix[~same])
    for distances in (matrix, matrix - 100, embedded):
        got = values(metrics.verification(distances, *SIDES))
        assert got["eer"] == pytest.approx(reference.equal_error(*curve), abs=2e-3)
        assert got["tar-far-0.01"] == pytest.approx(1 - reference.misses_at(0.01, *curve), abs=3e-3)
        assert "tar-far-0.0001" not in got
        points = metrics.det_curve(distances, *SIDES)
        slow = [reference.misses_at(rate, *curve) for rate in points[:, 0]]
        np.testing.assert_allclose(points[:, 1], slow, atol=5e-3)


def test_scores_and_intervals_equal_a_board_s(tmp_path, no_mlflow):
    _, embedded = both_forms("plain")
    np.savez(
        tmp_path / "mine.npz",
        embeddings=np.concatenate([embedded.gallery, embedded.probes]),
        subject=np.concatenate(SIDES[::-1]),
        role=["gallery"] * 120 + ["probe"] * 120,
    )
    gaitbench.score(tmp_path / "mine.npz")
    board = gaitbench.list_entries()[0].first.metrics
    ours = metrics.identification(embedded, *SIDES) | metrics.verification(embedded, *SIDES)
    assert list(ours) == list(board)
    for name, estimate in ours.items():
        assert astuple(estimate) == pytest.approx(board[name], abs=1e-6), name


def test_scores_equal_those_recorded_from_opengait_and_torchreid():
    """tests/harness/metrics/test_peers.py makes the same inputs, and records the outputs."""
    walks = scoring.walks(60, 3, 2, (4, 32), "learned", 30)
    sides = np.arange(60), np.flatnonzero((walks.view > 0) & (walks.subject > 4))
    given = EmbeddingDistances(*(walks.embeddings[side] for side in sides), "cosine")
    labels = [walks.subject[side] for side in sides]
    peer = np.load(FIXTURES / "opengait" / "cmc-ap-inp-cosine.npz")
    np.testing.assert_allclose(metrics.cmc(given, *labels, unenrolled="skip"), peer["cmc"], 1e-6)
    got = values(metrics.identification(given, *labels, unenrolled="skip"))
    assert (got["map"], got["minp"]) == pytest.approx((peer["ap"].mean(), peer["inp"].mean()))

    sides = np.split(np.random.default_rng(0).permutation(360), [200])
    given = EmbeddingDistances(*(walks.embeddings.reshape(360, -1)[side] for side in sides))
    labels = [walks.subject[side] for side in sides]
    options = {"probe_cameras": walks.view[sides[0]], "gallery_cameras": walks.view[sides[1]]}
    options["unenrolled"] = "skip"
    peer = np.load(FIXTURES / "torchreid" / "camera-filter.npz")
    np.testing.assert_allclose(metrics.cmc(given, *labels, **options), peer["cmc"], 1e-6)
    mean_ap = metrics.mean_average_precision(given, *labels, **options)
    assert mean_ap.value == pytest.approx(peer["map"])


def test_an_unenrolled_probe_is_a_miss_and_is_counted_in_a_warning():
    given = [[0, 1], [0, 1]], ["a", "x"], ["a", "b"]
    with pytest.warns(UserWarning, match="1 of the 2 probes"):
        assert metrics.cmc(*given)[0] == 0.5
    assert metrics.cmc(*given, unenrolled="skip")[0] == 1


def test_tensors_and_labels_of_any_type_are_read():
    distances = torch.tensor([[1, 0], [0, 1]], dtype=torch.bfloat16, requires_grad=True)
    assert metrics.cmc(distances, torch.tensor([2.0, 1.0]), ["1", "2"])[0] == 1


@pytest.mark.parametrize("kind", ["segm", "bbox"])
def test_average_precision_equals_pycocotools(kind):
    random = np.random.default_rng(0)
    sides = [], []
    for image in range(6):
        for side, count in zip(sides, (image, 2 * (5 - image)), strict=True):
            boxes = np.hstack(
                [random.integers(8, size=(count, 2)), random.integers(25, 45, (count, 2))]
            )
            masks = np.zeros((count, 60, 70), np.uint8)
            for mask, (x, y, width, height) in zip(masks, boxes, strict=True):
                mask[y : y + height, x : x + width] = 1
            side.append((masks, boxes, random.integers(2, size=count), random.random(count)))

    def records(side):
        for image, instances in enumerate(side):
            for mask, box, label, luck in zip(*instances, strict=True):
                yield {
                    "image_id": image,
                    "category_id": label,
                    "score": luck,
                    "iscrowd": int(luck < 0.2),
                    "area": mask.sum(),
                    "bbox": box.tolist(),
                    "segmentation": rle.encode(np.asfortranarray(mask)),
                }

    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": image, "height": 60, "width": 70} for image in range(6)],
        "categories": [{"id": 0}, {"id": 1}],
        "annotations": [record | {"id": n} for n, record in enumerate(records(sides[0]), 1)],
    }
    truth.createIndex()
    peer = COCOeval(truth, truth.loadRes(list(records(sides[1]))), kind)
    peer.evaluate(), peer.accumulate(), peer.summarize()

    true, found = (list(zip(*side, strict=True)) for side in sides)
    function = metrics.mask_average_precision if kind == "segm" else metrics.box_average_precision
    got = function(
        true[kind == "bbox"],
        found[kind == "bbox"],
        found[3],
        true_labels=true[2],
        predicted_labels=found[2],
        crowd=[luck < 0.2 for luck in true[3]],
    )
    assert 0 < got["ap"].value < got["ap"].high < 1
    assert list(values(got).values())[:-1] == pytest.approx(peer.stats[peer.stats >= 0])


@pytest.mark.parametrize("clips", [1, 5])
def test_tracking_equals_trackeval(tmp_path, clips):
    trackeval = pytest.importorskip("trackeval", reason="pip install --no-deps trackeval")
    random = np.random.default_rng(clips)
    sequences = [random_sequence(random) for _ in range(clips)]
    sequences = [([[*row[:6], 1, 1, 1] for row in truth], tracks) for truth, tracks in sequences]
    expected, _ = theirs(trackeval, tmp_path, sequences, "MOT17")
    sides = [[np.array(rows)[:, :6] for rows in side] for side in zip(*sequences, strict=True)]
    if clips == 1:
        sides = [side[0] for side in sides]
    assert values(metrics.tracking(*sides)) == pytest.approx(expected)


def test_a_model_that_finds_nothing_scores_zero():
    assert metrics.box_average_precision([[[0, 0, 5, 5]]], [[]], [[]])["ap"].value == 0
    assert metrics.mask_average_precision([np.ones((1, 4, 4))], [[]], [[]])["ap"].value == 0
    assert metrics.tracking([[[0, 1, 0, 0, 5, 5]], []], [[], []])["hota"].value == 0


def test_intervals_are_over_subjects_and_not_over_trials():
    correct = np.arange(1000) < 700
    few, many = (metrics.interval(correct, np.arange(1000) // each) for each in (100, 1))
    assert few.low < many.low < many.value == pytest.approx(0.7)
    assert metrics.interval([1, 0], ["a", "b"], weights=[3, 1]) == metrics.Estimate(0.75)
    assert not metrics.paired_difference(correct, correct, np.arange(1000) // 10).significant


EYE, AB, BOX, MASK = np.eye(2), ["a", "b"], [[[0, 0, 5, 5]]], [np.ones((1, 4, 4))]
BAD_CALLS = {
    "must be .probes, gallery.": lambda: metrics.cmc([0, 1], AB, AB),
    "infinity in row 1": lambda: metrics.cmc([[0, 1], [np.nan, 0]], AB, AB),
    "differ in length": lambda: metrics.cmc([[0, 1], [0]], AB, AB),
    "real numbers": lambda: metrics.cmc([AB, AB], AB, AB),
    "each of the 2 probes": lambda: metrics.cmc(EYE, ["a"], AB),
    "no label in row 1": lambda: metrics.cmc(EYE, [1, np.nan], [1, 2]),
    "0 probes": lambda: metrics.cmc(np.zeros((0, 2)), [], AB),
    "only one subject": lambda: metrics.cmc(EYE, AB, ["a", "a"]),
    "of '1', .* of '001'": lambda: metrics.cmc(EYE, [1, 2], ["001", "002"]),
    "or neither": lambda: metrics.cmc(EYE, AB, AB, probe_cameras=AB),
    "another camera": lambda: metrics.cmc(EYE, AB, AB, probe_cameras=AB, gallery_cameras=AB),
    "max_rank": lambda: metrics.cmc(EYE, AB, AB, max_rank=0),
    "unenrolled": lambda: metrics.cmc(EYE, AB, AB, unenrolled="drop"),
    "first numbers": lambda: metrics.cmc(EmbeddingDistances(EYE, np.ones((2, 3))), AB, AB),
    "'cosine'": lambda: metrics.cmc(EmbeddingDistances(EYE, EYE, "l1"), AB, AB),
    "ten pairs": lambda: metrics.verification(EYE, AB, AB),
    "each of the 1 images": lambda: metrics.box_average_precision(BOX, BOX * 2, [[1]]),
    "2 values for 1": lambda: metrics.box_average_precision(BOX, BOX, [[1, 1]]),
    "negative size": lambda: metrics.box_average_precision(BOX, [[[0, 0, -1, 1]]], [[1]]),
    "masks > 0.5": lambda: metrics.mask_average_precision(MASK, [MASK[0] / 3], [[1]]),
    "Resize": lambda: metrics.mask_average_precision(MASK, [np.ones((1, 5, 4))], [[1]]),
    "nothing to find": lambda: metrics.mask_average_precision([[]], MASK, [[1]]),
    "six numbers": lambda: metrics.tracking(np.ones((3, 9)), []),
    "two boxes": lambda: metrics.tracking(np.ones((2, 6)), []),
    "2 clips": lambda: metrics.tracking([np.ones((1, 6))] * 2, np.ones((1, 6))),
    "percentages": lambda: metrics.interval([90, 80], AB),
    "each trial": lambda: metrics.paired_difference([1, 0], [1], AB),
    "positive or zero": lambda: metrics.interval([1, 0], AB, weights=[1, -1]),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_bad_input_is_refused_with_its_cause(message):
    with pytest.raises(GaitbenchError, match=message):
        BAD_CALLS[message]()
