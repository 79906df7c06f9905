"""Segmenters, trackers and recognizers on scenes, through `submit`."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.protocols.datasets.walkers import Walkers
from gaitbench.runner.results.stored import stored_entries
from tests.driving import MEAN, run, strays, submit
from tests.harness.scenes.samples import coco_sample

pytestmark = pytest.mark.usefixtures("walkers")


# It reads the truth out of the recipe that draws the clip, which no real model may do.
ORACLE = """
from gaitbench.harness.scenes.composition.placed_walkers import visible_parts
def true_masks(clip):
    walks = visible_parts([one.patches() for one in clip._packed.placed_walkers])
    for frame in range(len(clip)):
        masks = np.zeros((len(walks), clip.height, clip.width), bool)
        for mask, walk in zip(masks, walks):
            if frame < len(walk):
                mask[walk[frame].window] = walk[frame].pixels
        seen = masks.any(axis=(1, 2))
        yield Detections(masks=masks[seen], ids=np.flatnonzero(seen))
class Finder(Segmenter):
    def segment_clip(self, clip, frames):
        return (found for frame, found in enumerate(true_masks(clip)) if frame in frames)
class Oracle(Tracker):
    def __init__(self, swap=False):
        self.swap = swap
    def track(self, clip):
        for frame, found in enumerate(true_masks(clip)):
            swapped = self.swap and frame >= 10
            yield Detections(masks=found.masks, ids=found.ids ^ 1 if swapped else found.ids)
"""

NOBODY = """
class Blind(Segmenter):
    def segment(self, image):
        return Detections()
class Lost(Tracker):
    def track(self, clip):
        return self.segmenter.find(clip)
"""


def protocol(tmp_path, kind, extra=""):
    path = tmp_path / f"{kind}.toml"
    path.write_text(f"""
        dataset = "walkers"
        [protocols.my-{kind}]
        kind = "{kind}"
        test = {{ subject = "010..015" }}
        gallery = {{ condition = "nm", run = "1..4" }}
        probe = {{ condition = ["bg", "cl"] }}
        {extra}
        """)
    return str(path)


def test_with_no_overlap_the_score_is_that_of_the_single_walks(tmp_path):
    single = submit("gei", protocol(tmp_path, "identification")).loc["rank1"]
    for kind in ("single-to-multi", "multi-to-multi"):
        apart = submit("gei", protocol(tmp_path, kind, 'arrangements = ["apart"]'))
        assert apart.loc["rank1", "value"] == pytest.approx(single["value"], abs=1e-12)
        assert apart["composed"].all()
    assert 0 < single["value"] < 1
    mingled = submit("gei", protocol(tmp_path, "single-to-multi"))["value"]
    assert mingled["rank1-whole"] == pytest.approx(single["value"])
    assert mingled["loss/occlusion"] == pytest.approx(mingled["rank1-whole"] - mingled["rank1"])
    assert mingled["rank1-visible/occlusion/20-40"] < mingled["rank1-whole/occlusion/20-40"]


@pytest.mark.parametrize("name", ["walkers/single-to-multi", "walkers/multi-to-multi"])
def test_an_oracle_tracker_loses_no_more_than_occlusion_does(model, name):
    alone, tracked = submit("gei", name), submit(model(ORACLE + MEAN), name)
    assert tracked.loc["rank1", "value"] == alone.loc["rank1", "value"]
    losses = tracked.loc[["loss/segmentation", "loss/identity-errors", "missed"], "value"]
    assert losses.tolist() == [0, 0, 0]
    assert tracked.loc["missed-gallery", "value"] == 0
    assert tracked["board"].iloc[0] != alone["board"].iloc[0]


def test_switches_are_charged_to_identity_and_not_to_segmentation(model):
    names = ["walkers/single-to-multi", "walkers/tracking"]
    scores = submit(model(ORACLE + MEAN), names, parameters={"swap": True})["value"]
    assert scores["loss/segmentation"] == 0
    assert scores["loss/identity-errors"] > 0.1
    assert scores["switches"] >= 100


def test_an_oracle_finds_and_follows_everyone(model):
    scores = submit(model(ORACLE), ["walkers/segmentation", "walkers/tracking"])["value"]
    perfect = ["mask/ap", "box/ap", "count/accuracy", "hota", "idf1", "mota"]
    assert scores[perfect].tolist() == pytest.approx([1] * 6)


def test_empty_predictions_score_zero(model):
    names = [f"walkers/{name}" for name in ("segmentation", "tracking", "multi-to-multi")]
    scores = submit(model(NOBODY + MEAN), names)["value"]
    assert scores[["mask/ap", "box/ap", "hota", "idf1", "mota", "rank1"]].tolist() == [0] * 6
    assert scores[["missed", "missed-gallery"]].tolist() == pytest.approx([1, 1])


def test_a_classifier_enrols_by_training_and_agrees_with_nearest_neighbours(model):
    from tests.protocols.kinds.test_classification import NEIGHBOUR

    for name in ("walkers/single-to-multi", "walkers/multi-to-multi"):
        ours = submit(model(NEIGHBOUR), name).loc["rank1", "value"]
        assert ours == pytest.approx(submit("gei", name).loc["rank1", "value"])


def test_the_baselines_run_through_ray_as_they_do_in_one_process():
    names = [f"walkers/{name}" for name in ("single-to-multi", "tracking", "reid", "segmentation")]
    done = run("submit", "tracked-gei", "--json", *(word for n in names for word in ("-p", n)))
    assert done.returncode == 0, done.stderr
    assert not strays()
    here = submit("tracked-gei", names, fresh=True)["value"]
    there = {
        n: m["value"] for r in json.loads(done.stdout)["results"] for n, m in r["metrics"].items()
    }
    assert here.to_dict() == pytest.approx(there)
    assert here["rank1/first-frame"] > 0.9
    assert here["hota"] > 0.1


def test_each_class_is_fitted_on_its_own_data_and_gets_the_ones_that_it_uses(model):
    file = model("""
        class Boxes(Segmenter):
            def fit(self, train):
                frame = train[0]
                assert train.classes == ["background", "person"] and (frame.truth.labels == 1).all()
                assert frame.truth.masks.shape[1:] == frame.image.shape[:2]
                self.box = frame.truth.boxes[:1]
            def segment(self, image):
                return {"boxes": self.box, "labels": [1]}
        class Looks(Tracker):
            def fit(self, train):
                assert self.segmenter.box.shape == (1, 4)
                assert len(crops(train[0].image, train[0].truth)) == len(train.ids[0])
                self.people = len(np.unique(np.concatenate(train.ids)))
            def describe(self, crop):
                assert self.people == 270 and crop.mask.shape == crop.rgb.shape[:2]
                return crop.rgb[crop.mask].mean(axis=0)
            def similarity(self, first, second):
                return SIGN * np.abs(first[:, None] - second).sum(axis=2)
        SIGN = -1
        """)
    right = submit(file, "walkers/reid")
    file.write_text(file.read_text() + "SIGN = 1")
    wrong = submit(file, "walkers/reid").loc["rank1/market", "value"]
    assert right.loc["rank1/market", "value"] > 0.8 > 0.1 > wrong
    assert right["training"].iloc[0] == "fitted on walkers/reid"
    with pytest.raises(GaitbenchError, match=r"the tracker's track\(\)"):
        submit(file, "walkers/tracking")


def test_scenes_are_cached_and_the_cache_is_rechecked(model, tmp_path, monkeypatch):
    log = tmp_path / "calls"
    file = model(f"""
        class Counted(Segmenter):
            def segment(self, image):
                open("{log}", "a").write("x")
                return Detections(boxes=[[0, 0, int(os.environ["WIDE"]), 100]])
        """)
    calls = []
    for wide in ("50", "50", "60"):
        monkeypatch.setenv("WIDE", wide)
        submit(file, "walkers/segmentation")
        calls.append(len(log.read_text()))
        log.unlink()
    assert calls[1] <= 12 < 150 < min(calls[0], calls[2])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("yield Detections(masks=np.ones((1, 5, 5)), ids=[1])", r"`masks` is \[1, 5, 5\], but the"),
        ("yield Detections(boxes=[[0, 0, 5, 5]])", "Give `ids`"),
        ("yield Detections(boxes=[[0, 0, np.nan, 5]], ids=[1])", "NaN"),
        ("yield Detections(boxes=[[9, 0, 5, 5]], ids=[1])", "ends before it starts"),
        ("yield [0, 0, 5, 5]", "not list"),
        ("return []", "gave only 0 frames of 6"),
    ],
)
def test_a_bad_detection_is_named_with_its_scene(model, body, message):
    file = model(f"\nclass Bad(Tracker):\n def track(self, clip):\n  for _ in clip:\n   {body}")
    with pytest.raises(GaitbenchError, match=r"my_model.py.*for the scene scene-\d+ of") as raised:
        submit(file, "walkers/tracking")
    raised.match(message)


def test_a_segmenter_that_depends_on_chance_is_refused(model):
    body = "return Detections(boxes=[[0, 0, 99 * np.random.rand(), 9]])"
    with pytest.raises(GaitbenchError, match="computed again"):
        gaitbench.check(
            model(f"\nclass A(Segmenter):\n def segment(self, image):\n  {body}"), workers=0
        )


@pytest.mark.parametrize("kind", ["segmenter", "tracker"])
def test_a_new_file_passes_its_check_and_is_scored_by_default(tmp_path, kind):
    file = gaitbench.new(tmp_path / "mine.py", kind=kind)
    assert kind in gaitbench.check(file, workers=0)["role"].tolist()
    assert submit(file, [])["protocol"].nunique() == 1


def test_a_torchvision_detector_is_wrapped_in_a_few_lines(model):
    file = model("""
        import torch, torchvision
        class Wrapped(Segmenter):
            def __init__(self):
                self.net = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(
                    weights_backbone=None, num_classes=2, min_size=64, box_score_thresh=0.0)
            def segment(self, image):
                return self.net([torch.from_numpy(image).permute(2, 0, 1) / 255])[0]
        """)
    assert gaitbench.check(file, workers=0)["role"].tolist() == ["segmenter"]


def test_mask_rcnn_trains_and_its_weights_load_again_without_training(tmp_path, home):
    few = protocol(tmp_path, "segmentation", 'train = { subject = "001..009" }\nmost_walks = 6')
    Path(few).write_text(Path(few).read_text().replace("gallery", "# gallery"))
    small = {"side": 64, "channels": 16, "pretrained": False}
    trained = submit("mask-rcnn", few, parameters={**small, "steps": 12})
    losses = [loss for _, loss in stored_entries()[0].details[0].curves["loss"]]
    assert np.mean(losses[-3:]) < losses[0]
    (weights,) = home.glob("cache/fits/*/checkpoints/weights.pt")
    loaded = submit("mask-rcnn", few, parameters={**small, "weights": str(weights)})
    assert loaded["value"].equals(trained["value"])
    assert loaded["training"].iloc[0] == "training data undeclared"


def test_a_closed_protocol_takes_the_classifier_and_trains_on_the_gallery(tmp_path, model):
    file = model(
        MEAN
        + """
class Guess(Classifier):
    uses = ["recognizer"]
    def fit(self, train):
        assert train.classes == self.recognizer.seen == [f"{n:03}" for n in range(10, 16)]
    def classify(self, walk):
        return np.zeros(6)
MeanSilhouette.fit = lambda self, train: setattr(self, "seen", train.classes)
"""
    )
    scores = submit(file, protocol(tmp_path, "single-to-multi", "closed = true"))
    assert scores.loc["rank1", "value"] == pytest.approx(1 / 6)


def test_a_result_on_single_walks_says_which_stages_were_skipped():
    submit("tracked-gei")
    assert "tracked-gei skipped its segmenter and tracker" in stored_entries()[0].first.notes[-1]


def test_pictures_show_a_submissions_tracks(tmp_path):
    plain = gaitbench.picture("walkers/tracking", tmp_path / "plain.png", frame=3)
    drawn = gaitbench.picture(
        "walkers/tracking", tmp_path / "drawn.png", frame=3, submission="colour-tracker"
    )
    orange = [(cv2.imread(str(path)) == (0, 159, 230)).all(axis=2).sum() for path in (plain, drawn)]
    assert orange[0] == 0 < orange[1]
    assert (
        run(
            "picture", "walkers/segmentation", tmp_path / "a.avi", "--submission", "background"
        ).returncode
        == 0
    )
    assert cv2.VideoCapture(str(tmp_path / "a.avi")).get(cv2.CAP_PROP_FRAME_COUNT) >= 18


def test_annotated_recordings_run_through_the_same_protocols(tmp_path, model):
    """Each clip shows one walker, or two side by side, outlined as LabelMe does it."""
    spec, rows = Walkers(frames=12), ["path,annotations,role"]
    clips = {f"alone{s}": ([s], "01", "") for s in "1234"}
    clips |= {
        f"{role}{pair}": (pair, run, role)
        for pair in ("12", "34")
        for run, role in (("02", "gallery"), ("03", "probe"))
    }
    for name, (subjects, take, role) in clips.items():
        (tmp_path / name).mkdir()
        walks = [spec.render((f"00{s}", "nm", take, "090"))[:11] for s in subjects]
        for frame, masks in enumerate(zip(*walks, strict=True)):
            image, shapes = np.hstack(masks), []
            for place, (subject, mask) in enumerate(zip(subjects, masks, strict=True)):
                outline = max(
                    cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len
                )
                points = (outline[:, 0] + np.array([160 * place, 0])).tolist()
                shapes.append({"label": f"p{subject}", "points": points, "shape_type": "polygon"})
            cv2.imwrite(str(tmp_path / name / f"{frame}.png"), image)
            size = {"imageHeight": 120, "imageWidth": image.shape[1], "imagePath": f"{frame}.png"}
            (tmp_path / name / f"{frame}.json").write_text(json.dumps({"shapes": shapes, **size}))
        rows.append(f"{name},{name},{role}")
    (tmp_path / "scenes.csv").write_text("\n".join(rows))
    gaitbench.add_data(tmp_path / "scenes.csv", name="lab")
    assert gaitbench.show_data("lab").counts["tracks"].tolist() == [12]
    scores = gaitbench.submit("tracked-gei", workers=0).set_index(["protocol", "metric"])
    assert len(scores.index.levels[0]) == 5
    assert not scores["composed"].any()
    for name in ("lab/single-to-multi", "lab/multi-to-multi"):
        assert scores.loc[(name, "rank1-visible"), "value"] >= 0.5
        assert (name, "rank1-whole") not in scores.index
    assert scores.loc[("lab/tracking", "idf1"), "value"] > 0.5
    closed = gaitbench.submit("small-net", "lab/*-closed", workers=0)
    assert closed["protocol"].nunique() == 2
    assert not closed["leaky"].any()


def test_crops_are_matched_across_cameras(tmp_path):
    colours = {"0001": (200, 0, 0), "0002": (0, 200, 0), "0003": (0, 0, 200)}
    crops = [("query", s, 1, c) for s, c in colours.items()]
    crops += [("bounding_box_test", s, 1, c) for s, c in colours.items()]
    # From the other camera, the third person looks like nobody, and a distractor like them.
    others = {**colours, "0003": (99, 99, 99), "0000": colours["0003"]}
    crops += [("bounding_box_test", s, 2, c) for s, c in others.items()]
    for number, (folder, subject, camera, colour) in enumerate(crops):
        (tmp_path / "market" / folder).mkdir(parents=True, exist_ok=True)
        path = tmp_path / "market" / folder / f"{subject}_c{camera}s1_{number:06}_00.png"
        cv2.imwrite(str(path), np.full((32 + number, 16, 3), colour, np.uint8))
    gaitbench.add_data(tmp_path / "market")
    scores = submit("colour-tracker", [])
    assert scores.loc["rank1/market", "value"] == pytest.approx(2 / 3)
    assert not scores["complete"].any()


@pytest.mark.parametrize(
    ("kind", "metric", "value"), [("segm", "mask/ap", 0.320), ("bbox", "box/ap", 0.505)]
)
def test_coco_results_are_scored_by_the_command(kind, metric, value):
    results = coco_sample(f"instances_val2014_fake{kind}100_results.json")
    done = run("score", results, "--truth", coco_sample("instances_val2014_100.json"), "--json")
    (result,) = json.loads(done.stdout)["results"]
    assert result["metrics"][metric]["value"] == pytest.approx(value, abs=5e-4)
    assert result["self_reported"]


def test_motchallenge_tracks_are_scored_against_their_truth(tmp_path):
    def write(name, identity):
        lines = [f"{frame},{identity(frame)},10,10,20,40,1,1,1" for frame in range(1, 11)]
        (tmp_path / name).write_text("\n".join(lines))
        return tmp_path / name

    truth, tracks = write("gt.txt", lambda _: 1), write("mine.txt", lambda frame: 1 + (frame > 6))
    scores = gaitbench.score(tracks, truth=truth).set_index("metric")["value"]
    assert scores[["idf1", "mota", "switches"]].tolist() == pytest.approx([0.6, 0.9, 1])
    with pytest.raises(GaitbenchError, match="--truth"):
        gaitbench.score(tracks)
