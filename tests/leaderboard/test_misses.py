"""The misses that a result keeps, held against the distances themselves."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image

import gaitbench
from gaitbench import import_results
from gaitbench.harness.data.store.dataset import open_dataset
from gaitbench.harness.data.walk_names import walk_names
from gaitbench.harness.home import home
from gaitbench.harness.results.misses import Panel, from_outcomes, keep, kept_folder
from gaitbench.leaderboard.privacy import FRAMES, frames_setting, shows_frames
from gaitbench.leaderboard.views.failures import Filter, examples, missed_probes
from gaitbench.leaderboard.views.pictures import PictureFinder
from tests.driving import run, submit
from tests.leaderboard.filling import entry


def misses_of(*which):
    misses = from_outcomes(entry(*which).outcomes())
    assert misses
    return misses


def decoded(uri):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))))


def energy_images():
    data = open_dataset("walkers")
    images = [walk.unpack(44).mean(axis=0) for walk in data.packed(range(len(data.walks)))]
    return dict(zip(walk_names(data.walks), images, strict=True))


def test_the_impostor_is_the_nearest_walk_and_the_true_match_the_nearest_of_its_own(filled):
    images = energy_images()
    for miss in misses_of("gei"):
        probe, true, impostor = (panel.name for panel in miss.panels)
        enrolled = [n for n in images if n[:3] > "009" and "nm-01" <= n[4:9] <= "nm-04"]
        gallery = [name for name in enrolled if name[-3:] == true[-3:]]
        gallery.sort(key=lambda name: np.linalg.norm(images[name] - images[probe]))
        assert true[-3:] != probe[-3:]
        assert impostor == gallery[0]
        assert impostor[:3] != probe[:3]
        assert true == next(name for name in gallery if name[:3] == probe[:3])
    album = PictureFinder("walkers")
    for panel in miss.panels:
        shown = decoded(album.pictures(panel)["energy image"])
        assert np.array_equal(shown, images[panel.name].round())


def test_a_tie_never_shows_the_probe_s_own_subject_as_an_impostor(walkers, model):
    submit(model("\nclass Same(Recognizer):\n    def embed(self, walk): return np.ones(2)"))
    tied = [miss for miss in misses_of("Same") if len(miss.panels) == 2]
    assert {(miss.probe[:3], miss.panels[1].role) for miss in tied} == {("010", "True match")}


def test_a_classifier_s_miss_stands_beside_its_class_and_the_one_chosen(filled):
    named = entry("gei", "walkers/unknown-covariates-side")
    held = named.outcomes()
    chosen = dict(zip(held["probe"], held["classes"][held["predicted"]], strict=True))
    for miss in misses_of("gei", named.board.protocol):
        assert [panel.name[:3] for panel in miss.panels[1:]] == [miss.probe[:3], chosen[miss.probe]]


def test_a_damaged_probe_is_shown_as_the_model_saw_it(walkers, model, tmp_path):
    body = f"""
    class Watcher(Recognizer):
        def embed(self, walk):
            image = np.rint(255 * walk.silhouettes).mean(axis=0).round()
            with open({str(tmp_path / "seen")!r}, "a") as seen:
                print(image.sum(dtype=int), file=seen)
            return walk.gei[::8, ::8].ravel()
    """
    submit(model(body), "walkers/robustness")
    seen = set(map(int, (tmp_path / "seen").read_text().split()))
    hidden = [m for m in misses_of("Watcher", "walkers/robustness") if "occluded/50" in m.set]
    shown = [
        decoded(PictureFinder("walkers").pictures(m.panels[0])["energy image"]) for m in hidden
    ]
    assert shown
    assert all((image.max(axis=1) == 0).sum() >= 32 and image.sum() in seen for image in shown)


def test_trackers_misses_have_scenes_and_crops(walkers, model, tmp_path):
    small = 'most_walks = 12\nevery = 8\nprobe = { view = "090" }\n'
    kinds = f'[protocols.who]\nkind = "reid"\n{small}[protocols.follow]\nkind = "tracking"\n'
    (tmp_path / "own.toml").write_text(f'dataset = "walkers"\n{kinds}most_walks = 6\n')
    body = """
    from gaitbench.submissions.colour_tracker import BackgroundSubtraction, ColourTracker
    class Dim(ColourTracker):
        name = "dim"
        def similarity(self, first, second):
            return -super().similarity(first, second)
    """
    submit(model(body), str(tmp_path / "own.toml"))
    album = PictureFinder("walkers")
    for miss in misses_of("dim", "walkers/who"):
        probe, true, impostor = (panel.name.partition("#")[0] for panel in miss.panels)
        assert probe == true != impostor
        assert all(decoded(album.pictures(panel)["picture"]).ndim == 3 for panel in miss.panels)
    for miss in misses_of("dim", "walkers/follow"):
        assert len(miss.panels) == 3
        for panel in miss.panels:
            assert miss.probe.startswith(panel.name.partition(", frame ")[0])
            picture = decoded(album.pictures(panel)["picture"]).astype(int)
            assert picture.shape[1] <= 380
            assert (np.abs(picture - (255, 105, 200)).max(axis=2) < 40).sum() > 200


def test_an_imported_result_names_its_misses_and_brings_no_pictures(filled, tmp_path, monkeypatch):
    before = misses_of("tracked-gei", "walkers/pairs")
    assert "Wrote 1 " in run("export", tmp_path / "one.zip", "-p", "walkers/pairs").stdout
    monkeypatch.setenv("GAITBENCH_HOME", str(tmp_path / "elsewhere"))
    import_results(tmp_path / "one.zip")
    assert misses_of("tracked-gei", "walkers/pairs") == before
    (_, notice, _) = examples(entry("tracked-gei", "walkers/pairs"), before, frames=True)
    assert "There are no pictures" in notice


def test_pictures_go_with_their_data_set(filled):
    panels = [misses_of("gei")[0].panels[0], *misses_of("background", "walkers/outlines")[0].panels]
    panels += misses_of("tracked-gei", "walkers/pairs")[0].panels
    assert all(map(PictureFinder("walkers").pictures, panels))
    assert not PictureFinder("walkers").pictures(Panel("Scene", "", "../walks.parquet"))
    folder = kept_folder("walkers")
    gaitbench.remove_data("walkers")
    assert not folder.exists()
    assert not any(map(PictureFinder("walkers").pictures, panels))


def test_pictures_stay_when_the_same_data_is_added_again_and_go_when_it_changes(tmp_path):
    folder = tmp_path / "download"
    folder.mkdir()
    for number in range(3):
        Image.new("RGB", (60, 60), (number, 0, 0)).save(folder / f"{number}.png")
        shape = {"label": "person", "shape_type": "rectangle", "points": [[5, 5], [30, 50]]}
        labels = {"imagePath": f"{number}.png", "imageWidth": 60, "imageHeight": 60}
        (folder / f"{number}.json").write_text(json.dumps(labels | {"shapes": [shape]}))
    gaitbench.add_data(folder, name="own", quiet=True)
    name = keep("own", f"{'0' * 32}.jpg", lambda path: path.write_bytes(b"picture"))
    gaitbench.add_data(folder, name="own", quiet=True)
    assert PictureFinder("own").pictures(Panel("Scene", "", name))
    (folder / "2.json").unlink()
    (folder / "2.png").unlink()
    gaitbench.add_data(folder, name="own", quiet=True)
    assert not list(home().rglob(name))


def test_the_search_and_the_csv_have_every_missed_frame(filled):
    outcomes = entry("background", "walkers/outlines").outcomes()
    missed = missed_probes(outcomes)
    assert len(missed) == (outcomes["credit"] == 0).sum() > len(from_outcomes(outcomes))
    assert len({(row["probe"], row["frame"]) for row in missed}) == len(missed)
    for row in missed:
        assert Filter(f"{row['probe']} frame {row['frame']}", "count").probe(row)
    assert not any(map(Filter("nobody", "").probe, missed))


@pytest.mark.parametrize(
    ("options", "headers", "shown"),
    [
        (("127.0.0.1", None), ["Host"], True),
        (("127.0.0.1", None), ["Host", "Forwarded"], False),
        (("127.0.0.1", None, "https://lab.example"), ["Host"], False),
        (("127.0.0.1", False), [], False),
        (("0.0.0.0", None), [], False),
        (("0.0.0.0", True), ["Via"], True),
    ],
)
def test_frames_show_only_on_loopback_or_when_turned_on(monkeypatch, options, headers, shown):
    monkeypatch.setenv(FRAMES, frames_setting(*options))
    assert shows_frames(headers) == shown
