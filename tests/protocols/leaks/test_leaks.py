"""Leaks are found by content and population, and honest transfers pass."""

import json
import shutil

import cv2
import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.data.alignment import align
from gaitbench.harness.data.frame_hashes import FrameHashes, silhouette_hashes
from gaitbench.harness.data.packed_walk import pack
from gaitbench.harness.data.store.dataset import open_dataset
from gaitbench.protocols.datasets.walkers import Walkers
from gaitbench.protocols.leaks import populations
from gaitbench.protocols.leaks.trained_on import mentions
from gaitbench.runner.results.stored import stored_entries
from tests.driving import MEAN, run, submit
from tests.harness.data.trees import encode, figure, walk_files, write

pytestmark = pytest.mark.usefixtures("no_mlflow")

FITTED = MEAN + "    def fit(self, train): pass\n"
OVERLAP = "overlap the test subjects"
SPEC = Walkers(subjects=6, views=(90,), runs=(2, 0, 0), frames=40)
ROLES = {"01": "gallery", "02": "probe"}


def declaring(model, *names):
    return model(MEAN + f"    trained_on = {list(names)!r}\n", "declared.py")


@pytest.fixture(scope="module")
def films():
    """Two walks of each of six people, by subject and run."""
    return {(key[0], key[2]): SPEC.render(key) for key in SPEC.keys()}  # noqa: SIM118


@pytest.fixture
def add(tmp_path):
    """Adds walks, given as `(subject, role, frames)`, through a manifest."""

    def added(name, walks):
        folder, rows = tmp_path / name, ["path,subject,role,run"]
        shutil.rmtree(folder, ignore_errors=True)
        for number, (subject, role, frames) in enumerate(walks):
            write(folder, walk_files(f"w{number}", frames))
            rows.append(f"w{number},{subject},{role},{number}")
        (folder / "manifest.csv").write_text("\n".join(rows))
        gaitbench.add_data(folder / "manifest.csv", name=name)
        return f"{name}/gallery-probe"

    return added


def enrolled_walks(films, subjects=("005", "006")):
    return [(s, ROLES[run], frames) for (s, run), frames in films.items() if s in subjects]


def training_set(films, subjects, change=lambda frames: frames):
    """Return some people's walks under other names, and two strangers, as a manifest needs."""
    strangers = [(s, ROLES[r], f[:2]) for (s, r), f in films.items() if s in ("003", "004")]
    walks = [(f"other-{s}", "train", change(f)) for (s, _), f in films.items() if s in subjects]
    return walks + strangers


def resized(frames, scale):
    return [cv2.resize(f, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC) for f in frames]


def aligned(frames, height):
    return [align(frame, height) for frame in frames]


COPIES = {
    "renamed": lambda frames: frames,
    "less one frame": lambda frames: frames[:-1],
    "a short piece": lambda frames: frames[11:14],
    "every third frame": lambda frames: frames[::3],
    "aligned and cut": lambda frames: [f[:, 10:54] for f in aligned(frames, 64)],
    "aligned at another height": lambda frames: aligned(frames, 128),
    "enlarged and mirrored": lambda frames: [f[:, ::-1] for f in resized(aligned(frames, 64), 2)],
}


@pytest.mark.parametrize("copy", COPIES)
def test_training_on_copies_of_the_test_walks_is_refused(add, films, model, copy):
    tested = add("lab", enrolled_walks(films))
    lent = add("copies", training_set(films, ("005", "006"), COPIES[copy]))
    with pytest.raises(GaitbenchError, match=f"{OVERLAP} of lab/gallery-probe: .* copies"):
        submit(model(FITTED), tested, train_on=lent)
    with pytest.raises(GaitbenchError, match=OVERLAP):
        submit(declaring(model, lent), tested)
    assert gaitbench.results().empty


def test_a_short_test_walk_is_found_in_a_sample_of_long_training_walks(
    add, films, model, monkeypatch
):
    monkeypatch.setattr(populations, "MOST_FRAMES", 40)  # About every fourth frame.
    tested = add("lab", [(s, role, f[9:17]) for s, role, f in enrolled_walks(films)])
    lent = add("copies", training_set(films, ("005", "006")))
    with pytest.raises(GaitbenchError, match="2 of them"):
        submit(model(FITTED), tested, train_on=lent)


def test_common_frames_and_equal_ids_do_not_refuse_other_people(add, films, model):
    white = np.full_like(films["001", "01"][0], 255)
    cards = [cv2.resize(figure(seed), white.shape[::-1]) for seed in (1, 2, 3)]

    def padded(frames, stray):
        return [white, *cards[:2], *frames, *([cards[2]] if stray else []), white]

    walks = enrolled_walks(films, ("004", "005", "006"))
    tested = add("lab", [(s, r, padded(f, s == "005")) for s, r, f in walks])
    others = {"001": "005", "002": "006"}
    walks = [(others[s], "train", padded(f, True)) for (s, _), f in films.items() if s in others]
    walks += [(s, role, [figure(9 + n)]) for n, (s, role, _) in enumerate(enrolled_walks(films))]
    walks = [(f"x{s}" if role != "train" else s, role, f) for s, role, f in walks]
    assert not submit(model(FITTED), tested, train_on=add("others", walks)).empty


def test_a_resized_copy_inside_one_manifest_is_refused_until_it_is_taken_out(
    add, films, model, tmp_path
):
    honest = enrolled_walks(films) + training_set(films, ("001", "002"))[:4]
    copies = training_set(films, ("005", "006"), COPIES["aligned at another height"])[:4]
    with pytest.raises(GaitbenchError, match="its training walks hold copies"):
        submit(model(FITTED), add("lab", honest + copies))
    with pytest.raises(GaitbenchError, match="its training walks hold copies"):
        gaitbench.create_competition("cup", "lab/gallery-probe", tmp_path / "cup.zip")
    gaitbench.remove_data("lab")
    assert not submit(model(FITTED), add("lab", honest)).empty


def test_a_removed_data_set_is_remembered_until_the_user_deletes_the_record(
    add, films, model, home
):
    add("old-lab", training_set(films, ("005", "006")))
    gaitbench.remove_data("old-lab")
    tested = add("lab", enrolled_walks(films))
    for text in ("old-lab/gallery-probe", "Old Lab (all subjects)"):
        with pytest.raises(GaitbenchError, match=f"{OVERLAP}.*when it was removed"):
            submit(declaring(model, text), tested)
    honest = add("strangers", enrolled_walks(films, ("001", "002")))
    assert not submit(declaring(model, "old-lab"), honest).empty
    (record,) = (home / "removed-data").glob("old-lab-*")
    shutil.rmtree(record)
    assert not submit(declaring(model, "old-lab"), tested).empty


def casia_b(folder, films, subjects):
    """Write walkers as CASIA-B's subjects, with a gallery and a probe each."""
    for subject, ours in subjects.items():
        for film, take in (("01", "nm-01"), ("02", "nm-05")):
            write(folder, walk_files(f"{subject}/{take}/090", films[ours, film][:6]))
    return folder


PEOPLE = {"001": "001", "030": "002", "080": "003", "081": "004"}


def test_forms_and_removed_aliases_of_one_population_share_their_subjects(films, model, tmp_path):
    tree = casia_b(tmp_path / "b", films, PEOPLE)
    gaitbench.add_data(tree, name="my-copy", layout="casia-b")
    gaitbench.remove_data("my-copy")
    for number, (subject, take) in enumerate((s, t) for s in PEOPLE for t in ("nm-01", "nm-05")):
        image = encode(cv2.resize(figure(number), (64, 64)))
        write(tmp_path / "gei", {f"{subject}/{take}/{subject}-{take}-090.png": image})
    gaitbench.add_data(tmp_path / "gei", name="energy")
    for text in ("my-copy", "casia-b-pose", "ImageNet, CASIA-B", "casia-b-video/lt"):
        with pytest.raises(GaitbenchError, match=f"{OVERLAP} of energy/st"):
            submit(declaring(model, text), "energy/st")
    file = declaring(model, "my-copy/lt", "casia-b-pose/lt", "OU-ISIR-D", "CASIA-C (all subjects)")
    assert not submit(file, "energy/lt").empty


def test_a_manifest_of_a_published_data_sets_folders(films, model, tmp_path):
    tree = casia_b(tmp_path / "GaitDatasetB-silh", films, PEOPLE)
    rows = [
        f"{tree}/{subject}/{take}/090,p{number},{role}"
        for number, subject in enumerate(["030", "080"])
        for take, role in (("nm-01", "gallery"), ("nm-05", "probe"))
    ]
    (tmp_path / "manifest.csv").write_text("\n".join(["path,subject,role", *rows]))
    gaitbench.add_data(tmp_path / "manifest.csv", name="mine")
    for evidence in ("folder that is named after casia-b", "copies of their frames"):
        with pytest.raises(GaitbenchError, match=f"1 of them, from p0 to p0.*{evidence}"):
            submit(declaring(model, "casia-b/lt"), "mine/gallery-probe")
        assert not submit(declaring(model, "casia-b/st"), "mine/gallery-probe").empty
        gaitbench.add_data(tree, layout="casia-b")


def test_the_result_says_which_training_data_could_not_be_compared(add, films, model):
    submit(declaring(model, "CASIA-B"), add("lab", enrolled_walks(films)))
    assert "casia-b is not added here" in " ".join(stored_entries()[0].notes)


def test_trimmed_poses_are_found(model, tmp_path):
    poses = {key: SPEC.poses(key) for key in SPEC.keys() if key[0] > "002"}  # noqa: SIM118

    def added(name, rows):
        for number, (_, _, values) in enumerate(rows):
            np.save(tmp_path / f"{name}{number}.npy", values)
        lines = [f"{name}{n}.npy,{row[0]},{row[1]},{n}" for n, row in enumerate(rows)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["pose,subject,role,run", *lines]))
        gaitbench.add_data(tmp_path / f"{name}.csv", name=name)

    def rows(subjects, cut=slice(None)):
        return [(k[0], ROLES[k[2]], v[cut]) for k, v in poses.items() if k[0] in subjects]

    added("lab", rows(("005", "006")))
    added("pieces", rows(("003", "006"), slice(5, 9)))
    added("others", rows(("003", "004")))
    body = """
    class Joints(Recognizer):
        inputs, trained_on = ["pose"], ["%s"]
        def embed(self, walk):
            return walk.pose.mean(axis=0).ravel()
    """
    with pytest.raises(GaitbenchError, match="1 of them, from 006"):
        submit(model(body % "pieces"), "lab/gallery-probe")
    assert not submit(model(body % "others"), "lab/gallery-probe").empty


def test_scenes_are_found_under_other_names_and_in_another_file_format(model, tmp_path):
    def added(name, seeds, suffix):
        images = [
            {"id": n, "file_name": f"{name}{n}{suffix}", "height": 90, "width": 120} for n in seeds
        ]
        boxes = [{"id": n, "image_id": n, "category_id": 1, "bbox": [20, 5, 60, 80]} for n in seeds]
        listing = {
            "images": images,
            "annotations": boxes,
            "categories": [{"id": 1, "name": "person"}],
        }
        files = {image["file_name"]: encode(figure(image["id"]), suffix) for image in images}
        write(tmp_path / name, files | {"instances.json": json.dumps(listing).encode()})
        gaitbench.add_data(tmp_path / name, name=name)

    added("street", range(1, 11), ".png")
    added("again", range(1, 11), ".bmp")
    added("elsewhere", range(11, 21), ".png")
    body = """
    class Box(Segmenter):
        trained_on = ["%s"]
        def segment(self, image):
            return Detections(boxes=np.array([[20.0, 5, 80, 85]]), scores=np.ones(1))
    """
    with pytest.raises(GaitbenchError, match="copies of their frames"):
        submit(model(body % "again"), "street/segmentation")
    assert not submit(model(body % "elsewhere"), "street/segmentation").empty


def test_walks_that_are_composed_into_test_scenes_count_as_tested(add, films, model):
    add("lab", enrolled_walks(films))
    add("copies", training_set(films, ("005",), COPIES["less one frame"]))
    with pytest.raises(GaitbenchError, match=f"{OVERLAP} of lab/single-to-multi: 1 of them"):
        submit(declaring(model, "copies"), "lab/single-to-multi")


def test_scenes_whose_people_are_not_enrolled_are_an_error(add, films):
    walks = [(s + role, role, frames) for s, role, frames in enrolled_walks(films)]
    add("lab", walks)
    with pytest.raises(GaitbenchError, match="no probe's subject has a walk in the gallery"):
        submit("gei", "lab/single-to-multi")


def test_walkers_of_another_seed_are_other_people(model):
    for name, seed in (("first", 0), ("twin", 0), ("second", 1)):
        gaitbench.add_walkers(name, subjects=5, frames=4, views=[90], runs=[5, 0, 0], seed=seed)
    with pytest.raises(GaitbenchError, match=OVERLAP):
        submit(declaring(model, "twin"), "first/per-view")
    assert not submit(declaring(model, "second"), "first/per-view").empty


@pytest.mark.parametrize("height", [64, 128])
def test_predict_checks_the_blind_walks_by_content(add, films, model, tmp_path, height):
    tested = add("lab", enrolled_walks(films, ("001", "002", "005", "006")))
    gaitbench.create_competition("cup", tested, tmp_path / "cup.zip", public=0.5, heights=[height])
    add("copies", training_set(films, ("001", "002", "005", "006"), COPIES["less one frame"]))
    add("others", enrolled_walks(films, ("003", "004")))

    def predict(name):
        file = model(MEAN + f"    trained_on, size = ['{name}'], ({height}, 44)\n")
        gaitbench.predict(file, tmp_path / "cup.zip", tmp_path / "out.csv", workers=0)

    with pytest.raises(GaitbenchError, match=OVERLAP):
        predict("copies")
    assert not (tmp_path / "out.csv").exists()
    predict("others")


def test_score_and_evaluate_and_ray_make_the_same_check(add, films, model, tmp_path):
    tested = add("lab", enrolled_walks(films))
    lent = add("copies", training_set(films, ("005", "006"), COPIES["less one frame"]))
    labels = {"subject": ["005", "005", "006", "006"], "role": ["gallery", "probe"] * 2}
    np.savez(tmp_path / "e.npz", embeddings=np.eye(4), run=list("1234"), **labels)
    with pytest.raises(GaitbenchError, match=OVERLAP):
        gaitbench.score(tmp_path / "e.npz", tested, trained_on=[lent])

    class Live(gaitbench.Recognizer):
        trained_on = (lent,)

        def embed(self, walk):
            return walk.gei.ravel()

    with pytest.raises(GaitbenchError, match=OVERLAP):
        gaitbench.evaluate(Live(), tested)
    done = run("submit", model(FITTED), "-p", tested, "--train-on", lent, "--workers", 1)
    assert done.returncode == 1
    assert OVERLAP in " ".join(done.stderr.split())


def test_fit_gets_no_validation_subjects_that_its_weights_have_seen(walkers, model):
    body = """    trained_on = ['%s']
    def fit(self, train):
        assert (train.split()[1] is None) == %s
    """
    submit(model(MEAN + body % ("walkers/per-view", True)))
    submit(model(MEAN + body % ("walkers/per-view-validation", False)))


def test_frames_are_hashed_once_and_not_at_all_for_a_protocols_own_subjects(
    add, films, model, home, monkeypatch
):
    gaitbench.add_walkers(subjects=5, frames=4, views=[90], runs=[5, 0, 0], seed=3)
    submit(declaring(model, "walkers/per-view", "ImageNet"))
    assert not list(home.glob("data/*/*/hashes-*"))
    tested = add("lab", enrolled_walks(films))
    submit(declaring(model, "walkers"), tested)
    monkeypatch.delattr(populations, "hash_frames")
    assert not submit(declaring(model, "walkers"), tested).empty


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("casia-b-gei", "casia-b"),
        ("casia-b-gei/lt", "casia-b/lt"),
        ("CASIA_B/LT", "casia-b/lt"),
        ("CASIA-B, CASIA-C", "casia-b casia-c"),
        ("casia-b/lt + casia-c/covariates", "casia-b/lt casia-c/covariates"),
        ("CASIA-C (all subjects)", "casia-c"),
        ("CASIA-A/B/C", "casia-a casia-b casia-c"),
        ("CASIA Gait Dataset B and C", "casia-b casia-c"),
        ("CASIA", "casia-a casia-b casia-c casia-e"),
        ("CASIA-E and CCGR", "casia-e ccgr-mini"),
        ("CASIA-B*/lt, sustech1k-sync", "casia-b/lt sustech1k"),
        ("pretrained on OUMVLP, then Gait3D-Parsing", "gait3d ou-mvlp"),
        ("OU-ISIR treadmill B", "ou-isir-b"),
        ("CASIA-B/OU-MVLP", "casia-b/ou-mvlp ou-mvlp"),
        ("CASIA B", "casia-b"),
        ("GaitDatasetC-silh", "casia-c"),
        ("the training part of my_lab", "my-lab"),
        ("ImageNet and d", "d"),
        ("coco/segmentation", "coco/segmentation"),
        *((text, "") for text in ("OU-ISIR-D", "OU-ISIR D", "CASIA-D", "CASIA-WebFace", "OU-LP")),
        *(
            (text, "")
            for text in ("ImageNet", "COCO train2017", "not-my-lab", "site-2023", "CCVID")
        ),
    ],
)
def test_free_text_names_data_sets(text, named):
    found = mentions(text, {"my-lab", "d", "coco", "site-2024"})
    assert set(found) <= {*mentions(text, {"my-lab", "d", "coco", "casia"})} or text == "CASIA"
    assert " ".join(sorted("/".join(filter(None, mention)) for mention in found)) == named


def test_finding_and_sampling_hashes_agree_with_plain_loops():
    rng = np.random.default_rng(0)
    # Values that differ only in their high bits pass the filter, and must still be told apart.
    walks = [rng.integers(30, size=(n, 2)).astype(np.uint64) << 22 for n in (5, 0, 1, 40, 9)]
    hashes = FrameHashes.collect(zip("abcde", walks, strict=True))
    wanted = np.array([3, 4, 17], np.uint64) << 22
    expected = [
        (number, column, value)
        for number, walk in enumerate(walks)
        for frame in walk
        for column, value in enumerate(frame)
        if value in wanted
    ]
    assert sorted(zip(*hashes.find(wanted), strict=True)) == sorted(expected)
    sample = hashes.sample(np.array([True, True, True, True, False]), most=5)
    assert sample.lengths.tolist() == [2, 0, 1, 4]
    assert sample.values.tolist() == [
        *walks[0][[0, 2]].tolist(),
        *walks[2].tolist(),
        *walks[3][::10].tolist(),
    ]


def test_different_walks_of_one_person_share_no_hash_and_still_frames_have_no_motion():
    gaitbench.add_walkers(subjects=3, frames=40, views=[90], runs=[4, 0, 0])
    walks = open_dataset("walkers").packed(range(12))
    hashes = [set(silhouette_hashes(walk).ravel().tolist()) - {0} for walk in walks]
    assert len(set().union(*hashes)) == sum(map(len, hashes)) > sum(walk.frames for walk in walks)
    still = pack(np.repeat(walks[0].unpack(64)[:1], 30, axis=0))
    assert not silhouette_hashes(still)[:, 1].any()
    assert not silhouette_hashes(pack(np.full((30, 64, 30), 255, np.uint8))).any()
