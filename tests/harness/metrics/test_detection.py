import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as rle

from benchmarks import mask_ap
from gaitbench.harness.errors import GaitbenchError
from gaitbench.harness.metrics.detection.average_precision import score_segmentation
from gaitbench.harness.metrics.detection.coco import COCO_METRICS, SIZES
from gaitbench.harness.metrics.detection.iou import Runs, box_ious, mask_ious
from gaitbench.harness.metrics.detection.matches import Overlaps
from gaitbench.harness.metrics.detection.resampled_ap import ImageResamples
from gaitbench.harness.scenes import annotations
from gaitbench.harness.scenes.formats.coco import read_coco_results, read_coco_truth
from tests.harness.scenes.samples import coco_sample, write

SIDE = 200


def images(count, frames=1):
    names = [f"image {number}" for number in range(count)]
    return pd.DataFrame({"name": names, "frames": frames, "height": SIDE, "width": SIDE})


def box(x, width=20, **more):
    return {"x": x, "y": 0, "width": width, "height": 20, **more}


def score(items, truth, predictions):
    return score_segmentation(items, annotations.table(truth), annotations.table(predictions))


def random_files(folder, seed):
    """Coarse boxes and scores, so that IoUs tie, scores tie, and areas fall on COCO's limits."""
    random = np.random.default_rng(seed)
    ids = random.choice(1000, 4, replace=False).tolist()

    def instance():
        x, y = (8 * random.integers(3, size=2)).tolist()
        w, h = random.choice([24, 32, 40, 96, 104], 2).tolist()
        return {
            "image_id": ids[random.integers(4)],
            "category_id": int(random.choice([1, 1, 1, 5])),
            "bbox": [x, y, w, h],
            "segmentation": [[x, y, x + w, y, x + w, y + h, x + 8, y + h]],
        }

    truth = [instance() | {"id": n + 1, "iscrowd": int(n % 7 == 6)} for n in range(1 + seed % 25)]
    for annotation in truth:
        annotation["area"] = annotation["bbox"][2] * annotation["bbox"][3]
    results = [instance() for _ in range(random.choice([1, 30, 30, 600]))]
    for result in results:
        runs = rle.frPyObjects(result["segmentation"], SIDE, SIDE)[0]
        result["segmentation"] = runs | {"counts": runs["counts"].decode()}
        result["score"] = int(random.integers(1, 9)) / 8
        if seed % 2:
            del result["bbox"]
    document = {
        "info": {},
        "images": [{"id": i, "height": SIDE, "width": SIDE} for i in ids],
        "annotations": truth,
        "categories": [{"id": 1, "name": "person"}, {"id": 5, "name": "dog"}],
    }
    return write(folder / "truth.json", document), write(folder / "results.json", results)


def read(paths):
    items, truth = read_coco_truth(paths[0])
    return items, truth, read_coco_results(paths[1], items)


def coco_metrics(items, truth, predictions, kind):
    metrics = score_segmentation(items, truth, predictions).metrics
    names = (f"{kind}/{name}" for name in COCO_METRICS)
    return {name: metrics[name].value for name in names if name in metrics}


def drawn(items, truth, predictions, kind, counts):
    placed = (rows.assign(image=rows["item"]) for rows in (truth, predictions))
    overlaps = Overlaps(*placed, kind)
    draws = ImageResamples(np.array(counts, np.float32)[:, None], np.arange(len(items)))
    figures = draws.coco({size: overlaps.coco(size) for size in SIZES})
    return {f"{kind}/{name}": values[0] for name, values in figures.items() if values[0] >= 0}


@pytest.mark.parametrize(("kind", "theirs"), [("mask", "segm"), ("box", "bbox")])
def test_the_official_figures_come_out_each_inside_its_interval(kind, theirs):
    report = coco_sample("val2014_fake_eval_res.txt").read_text().split(f"type={theirs}")[1]
    official = [float(figure) for figure in re.findall(r"\] = (\S+)", report)[:12]]
    names = "instances_val2014_100.json", f"instances_val2014_fake{theirs}100_results.json"
    card = score_segmentation(*read([coco_sample(name) for name in names]))
    estimates = [card.metrics[f"{kind}/{name}"] for name in COCO_METRICS]
    assert [round(estimate.value, 3) for estimate in estimates] == official
    assert all(e.low < e.value < e.high < e.low + 0.2 for e in estimates)
    assert card.headline[0] == f"{kind}/ap"
    curve = card.charts[0].lines[f"{kind}, IoU 0.50"]
    assert np.mean(curve, axis=0)[1] == pytest.approx(estimates[1].value)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@given(seed=st.integers(0, 10**6), kind=st.sampled_from(["box", "mask"]))
def test_figures_and_resampled_matches_agree_with_pycocotools(tmp_path_factory, seed, kind):
    paths = random_files(tmp_path_factory.mktemp("coco"), seed)
    stats = zip(COCO_METRICS, mask_ap.theirs(*mask_ap.load(*paths), kind), strict=True)
    expected = {f"{kind}/{name}": value for name, value in stats if value != -1}
    tables = read(paths)
    assert coco_metrics(*tables, kind) == pytest.approx(expected, abs=1e-12)
    # COCO's recall steps are rounded, so that 7/10 falls short of its 0.7. A draw's are exact.
    assert drawn(*tables, kind, [1] * 4) == pytest.approx(expected, abs=0.003)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_ious_equal_those_of_pycocotools_to_the_last_bit():
    random = np.random.default_rng(0)
    # Empty, full, noisy and nearly empty masks, whose runs need from one to four characters.
    shares = [0, 1, 0.5, 0.9, 0.999, 0.1, 1e-3, 1e-5]
    encoded = [rle.encode(np.asfortranarray(random.random((300, 200)) < s)) for s in shares * 2]
    boxes, crowd = random.integers(1, 60, (16, 4)) / 10, np.arange(16) >= 8
    pairs, runs = np.indices((16, 16)).reshape(2, -1), Runs.of([e["counts"] for e in encoded])
    expected = rle.iou(encoded, encoded, crowd.tolist()).ravel()
    np.testing.assert_array_equal(mask_ious(pairs, runs, runs, crowd, 0.0), expected)
    quick = mask_ious(pairs, runs, runs, crowd, 0.5)
    np.testing.assert_array_equal(quick * (quick >= 0.5), expected * (expected >= 0.5))
    expected = rle.iou(boxes, boxes, crowd.tolist()).ravel()
    np.testing.assert_array_equal(box_ious(pairs, boxes, boxes, crowd), expected)


def test_a_mask_cannot_cancel_its_area_with_a_negative_run():
    assert Runs.of([b"0?0B"]).area.tolist() == [16]  # Its runs are 0, 15, 0 and 1.
    with pytest.raises(GaitbenchError, match="negative length"):
        Runs.of([b"0?0@"])


def test_a_draw_scores_as_the_images_would_if_repeated(tmp_path):
    items, truth, predictions = read(random_files(tmp_path, 24))
    predictions["score"] = np.random.default_rng(0).random(len(predictions))
    copies = [0, 0, 0, 2, 3, 3]
    repeated = (
        annotations.join(rows[rows["item"] == old].assign(item=n) for n, old in enumerate(copies))
        for rows in (truth, predictions)
    )
    expected = coco_metrics(images(6), *repeated, "box")
    assert expected["box/ap"] > 0
    assert drawn(items, truth, predictions, "box", [3, 0, 1, 2]) == pytest.approx(expected)


def test_voc_gives_no_second_choice_and_coco_does():
    truth = [box(0), box(4)]
    metrics = score(images(1), truth, [box(0, score=0.9), box(1, score=0.8)]).metrics
    assert metrics["box/ap50"].value == pytest.approx(1)
    assert metrics["box/voc-ap50"].value == pytest.approx(6 / 11)


def test_voc_ap_is_the_best_precision_at_eleven_recalls():
    truth = [box(0), box(30), box(60), box(100, 90, crowd=True)]
    places = [110, 0, 75, 30]  # in the crowd, right, wrong, right
    predictions = [box(x, score=1 - n / 10) for n, x in enumerate(places)]
    value = score(images(1), truth, predictions).metrics["box/voc-ap50"].value
    assert value == pytest.approx((4 * 1 + 3 * 2 / 3) / 11)


def test_counting_takes_confident_people_and_forgives_those_in_a_crowd():
    truth = [box(0), box(0, item=1), box(100, 90, item=1, crowd=True), box(0, item=2)]
    predictions = [box(0), box(30, score=0.4), box(60, label="dog")]
    predictions += [box(0, item=1), box(110, item=1), box(0, item=3), box(30, item=3)]
    card = score(images(4), truth, predictions)
    metrics = card.metrics
    assert card.notes == ["The truth has none of these predicted labels: dog."]
    assert (metrics["count/accuracy"].value, metrics["count/mae"].value) == (2 / 4, 3 / 4)


def test_empty_predictions_score_zero_with_room_for_doubt(tmp_path):
    items, truth = read_coco_truth(coco_sample("instances_val2014_100.json"))
    nothing = read_coco_results(write(tmp_path / "none.json", []), items)
    metrics = score_segmentation(items, truth, nothing).metrics
    precise = [estimate for name, estimate in metrics.items() if not name.startswith("count")]
    assert len(precise) == 26
    assert all(estimate.value == estimate.low == 0 < estimate.high for estimate in precise)


def test_only_annotated_frames_of_the_given_items_are_scored():
    items = images(3, frames=9).assign(annotated=[None, [2, 5], None]).loc[[1]]
    truth = [box(0, item=1, frame=2), box(0, item=1, frame=5), box(0, item=2)]
    predictions = [box(90, item=1, frame=3), *truth[:2]]
    card = score(items, truth, predictions)
    assert card.metrics["box/ap"].value == pytest.approx(1)
    assert card.metrics["box/ap"].low is None
    assert card.outcomes["frame"].tolist() == [2, 5]


def test_one_long_clip_is_resampled_in_stretches():
    truth = [box(0, frame=frame) for frame in range(300)]
    card = score(images(1, frames=300), truth, truth[:150])
    recall = card.metrics["box/ar100"]
    assert len(card.subjects) == 10
    assert recall.low < 0.3 < 0.7 < recall.high  # Resampling frames would give 0.44 to 0.56.


def test_truth_with_nothing_to_find_is_refused():
    with pytest.raises(GaitbenchError, match="nothing to find"):
        score(images(1), [box(0, crowd=True), box(0, label=annotations.IGNORED)], [box(0)])
    with pytest.raises(GaitbenchError, match="nothing to find"):
        score(images(1), [box(0, width=1e9)], [box(0)])  # COCO leaves out an area over 1e10.
