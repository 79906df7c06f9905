"""Which results share a board: the same data in any container, and never another form of it."""

import json
import pickle
import shutil
import sqlite3
import tarfile
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest

import gaitbench
from gaitbench.harness.data.store.dataset import open_dataset
from gaitbench.harness.data.store.ingest import write_dataset
from gaitbench.harness.process_pool import ProcessPool
from gaitbench.harness.progress import silent
from gaitbench.harness.results.entries import load_boards, load_entries, published
from gaitbench.harness.results.marks import mark_labels
from gaitbench.protocols.datasets import generated
from gaitbench.protocols.datasets.walkers import Walkers
from tests.driving import MEAN, submit
from tests.fixtures.make_home import HERE, SPEC
from tests.harness.data.trees import encode, figure, film, filmed, npy, skeletons, walk_files, write
from tests.harness.scenes.samples import sequence

pytestmark = pytest.mark.usefixtures("no_mlflow", "in_folder")

WALKS = [(f"{subject}{role}", subject, role) for subject in "abcd" for role in ("gallery", "probe")]
READER = """
class Reader(Recognizer):
    inputs, size = {inputs}, {size}
    def embed(self, walk):
        return np.ravel(walk.pose.mean(axis=0) if "pose" in self.inputs else walk.gei)
"""


@pytest.fixture
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def board(model):
    """Scores a model that reads some inputs, and returns the id of its board."""

    def score(name, *inputs, size=(64, 44), protocol="gallery-probe"):
        file = model(READER.format(inputs=list(inputs or ["silhouettes"]), size=size))
        (found,) = set(submit(file, f"{name}/{protocol}")["board"])
        return found

    return score


def stored(board_id):
    return next(board for board in load_boards() if board.id == board_id)


def frames(place):
    return np.array([figure(3 * place + frame) for frame in range(3)])


def manifest(name, to=None, **columns):
    """Add the eight walks. Each column is a function from a walk's place to its array or frames."""
    lines = [",".join([*columns, "subject", "role", "run"])]
    for place, (walk, subject, role) in enumerate(WALKS):
        cells = []
        for column, make in columns.items():
            cell, made = f"{name}/{column}-{walk}", make(place)
            if isinstance(made, list):
                write(Path(), walk_files(cell, made))
            elif isinstance(made, bytes):
                write(Path(), {(cell := f"{cell}.pkl"): made})
            else:
                write(Path(), {(cell := f"{cell}.npy"): npy(made)})
            cells.append(cell)
        lines.append(",".join([*cells, subject, role, role]))
    Path(f"{name}.csv").write_text("\n".join(lines))
    gaitbench.add_data(f"{name}.csv", to=to)


def pickled(name, place, noise=0):
    cut = open_dataset(name).packed([place])[0].unpack(44).astype(int)
    cut += np.random.default_rng(place).integers(-noise, noise + 1, cut.shape) * (cut % 255 > 0)
    return pickle.dumps(cut.astype(np.uint8))


def test_containers_and_rounding_share_a_board_and_one_mirrored_walk_does_not(board, capsys):
    manifest("arrays", path=frames)
    manifest("folders", path=lambda place: list(frames(place)))
    manifest("pickles", path=partial(pickled, "arrays", noise=1))
    manifest("mirror", path=lambda place: frames(place)[..., :: -1 if place == 5 else 1])
    assert board("arrays") == board("folders") == board("pickles") != board("mirror")
    assert "the silhouettes differ in 1 of the 8" in " ".join("".join(capsys.readouterr()).split())
    assert all(board.intensities == b"" for board in load_boards())


def test_enlarged_pickles_and_cropped_masks_move_only_the_models_that_read_them(board):
    manifest("whole", path=frames)
    manifest("pickles", path=partial(pickled, "whole"))
    manifest("taller", path=lambda place: np.pad(frames(place), [(0, 0), (9, 0), (0, 0)]))
    first = board("whole")
    assert board("whole", size=(128, 88)) == first != board("pickles", size=(128, 88))
    assert board("whole", "masks") == first != board("taller", "masks")
    assert board("pickles") == board("taller") == first


def other_estimator(place):
    """The same confidences, as the first release compared nothing else."""
    return skeletons(place) + np.random.default_rng(place).normal(0, 2, (3, 17, 3)) * (1, 1, 0)


def test_two_estimators_get_two_boards_and_silhouette_models_stay(board):
    manifest("lab", path=frames)
    manifest("one", pose=skeletons)
    manifest("two", pose=other_estimator)
    plain, one, two = board("lab"), board("one", "pose"), board("two", "pose")
    manifest("joined-one", to="lab", pose=skeletons)
    assert (board("lab"), board("lab", "pose")) == (plain, one)
    both = board("lab", "pose", "silhouettes")
    manifest("joined-two", to="lab", pose=other_estimator)
    assert (board("lab"), board("lab", "pose")) == (plain, two)
    assert len({plain, one, two, both, board("lab", "pose", "silhouettes")}) == 5
    assert [mark_labels(stored(each)) for each in (plain, one, both)] == [
        [],
        ["poses"],
        ["with poses"],
    ]


def test_other_colour_gets_another_board(board):
    manifest("day", path=frames, rgb=lambda place: filmed(frames(place)))
    manifest("red", path=frames, rgb=lambda place: filmed(frames(place), clothes=(0, 0, 200)))
    assert board("day") == board("red")
    assert len({board("day"), board("day", "rgb"), board("red", "rgb")}) == 3
    assert mark_labels(stored(board("day", "rgb"))) == ["with colour"]


def test_masks_from_video_are_marked(board):
    spec, lines = (
        Walkers(subjects=2, views=(90,), runs=(2, 0, 0), frames=8),
        ["path,background,subject,role"],
    )
    for key, role in zip(spec.keys(), ["gallery", "probe"] * 2, strict=True):
        masks = np.pad(spec.render(key), [(0, 0), (8, 8), (8, 8)])
        film(Path(f"{key[0]}{role}.avi"), filmed(masks))
        Path(f"{key[0]}{role}.png").write_bytes(encode(filmed(masks * 0)[0]))
        lines.append(f"{key[0]}{role}.avi,{key[0]}{role}.png,{key[0]},{role}")
    Path("films.csv").write_text("\n".join(lines))
    gaitbench.add_data("films.csv")
    assert mark_labels(stored(board("films"))) == ["masks from video (background)"]


def test_energy_images_are_marked_everywhere_and_have_no_published_figures(board, monkeypatch):
    takes = [f"nm-0{run}" for run in range(1, 7)] + ["bg-01", "bg-02", "cl-01", "cl-02"]
    walks = [(f"{s:03d}", t, v) for s in range(75, 81) for t in takes for v in ("000", "090")]
    files = {
        f"{s}/{t}/{s}-{t}-{v}.png": encode(cv2.resize(figure(seed), (44, 64)))
        for seed, (s, t, v) in enumerate(walks)
    }
    gaitbench.add_data(write(Path("gei"), files))
    monkeypatch.setattr(
        "gaitbench.protocols.protocol.AppliedProtocol.complete", lambda *_, **__: True
    )
    measured = stored(board("casia-b-gei", protocol="lt"))
    assert (measured.form, mark_labels(measured)) == (["energy-images"], ["energy images"])
    assert published(measured) == measured.published == []

    table = open_dataset("casia-b-gei").walks
    labels = {name: table[name].to_numpy(str) for name in ("subject", "condition", "run", "view")}
    np.savez("e.npz", embeddings=np.random.default_rng(0).random((len(table), 4)), **labels)
    reported = [gaitbench.score("e.npz", p)["board"][0] for p in ("casia-b-gei/lt", "casia-b/lt")]
    assert ["energy images" in mark_labels(stored(each)) for each in reported] == [True, False]

    gaitbench.create_competition("cup", "casia-b-gei/lt", "cup.zip", public=0.5, training=False)
    gaitbench.predict("gei", "cup.zip", "mine.csv", workers=0)
    assert "energy images" in mark_labels(
        stored(gaitbench.score_entry("cup", "mine.csv", team="A")["board"][0])
    )


def test_a_protocol_under_another_name_shares_its_board(walkers):
    text = 'dataset = "walkers"\n[protocols.{}]\nkind = "identification"\n'
    text += 'gallery = {{ run = "01" }}\nprobe = {{ run = "02" }}'
    for name in "ab":
        Path(f"{name}.toml").write_text(text.format(name))
    assert set(submit("gei", "a.toml")["board"]) == set(submit("gei", "b.toml")["board"])


def test_scenes_with_other_truth_or_images_get_another_board():
    for name in ("a", "b", "image"):
        sequence(Path(name, "clip"))
    sequence(Path("truth", "clip"), "1,1,6,5,10,10,1,1,1\n")
    first = min(path for path in Path("image").rglob("*") if path.suffix in (".png", ".jpg"))
    cv2.imwrite(first, 255 - cv2.imread(first))
    found = []
    for name in ("a", "b", "image", "truth"):
        gaitbench.add_data(name, name=name)
        found += set(submit("background", f"{name}/segmentation")["board"])
    assert found[0] == found[1]
    assert len(set(found)) == 3


def test_imports_join_the_same_data_and_no_other(board, monkeypatch):
    manifest("pickles", path=frames)
    manifest("rounded", path=partial(pickled, "pickles", noise=1))
    manifest("mirror", path=lambda place: frames(place)[..., ::-1])
    board("rounded")
    board("mirror")
    gaitbench.export_results("theirs.zip", "*")
    monkeypatch.setenv("GAITBENCH_HOME", "ours")
    gaitbench.add_data("pickles.csv")
    (ours,) = set(submit("gei", "pickles/gallery-probe")["board"])
    gaitbench.import_results("theirs.zip")
    joined = {entry.first.protocol: entry.board.id == ours for entry in load_entries()}
    assert [joined[f"{name}/gallery-probe"] for name in ("rounded", "mirror")] == [True, False]


def unpack_old_home(*changes):
    """Run some SQL on its database as that release left it. Return the id of walkers/runs."""
    with tarfile.open(HERE / "home-0.1.0.tar.xz") as archive:
        archive.extractall(filter="data")
    with closing(sqlite3.connect("home/results.db")) as database:
        database.executescript(";".join(changes))
    return next(board.id for board in load_boards() if board.protocol == "walkers/runs")


def add_old_walkers(name, *, mirrored):
    """Mirror them after alignment, which leaves every mean intensity exactly as it was."""
    spec, old = Walkers(**SPEC), open_dataset("walkers")
    walks = [walk.unpack(44)[..., :: -1 if mirrored else 1] for walk in old.packed(old.walks.index)]
    recordings = sorted(generated.recordings(spec), key=lambda each: each.key)
    copies = [replace(r, read=w.copy) for r, w in zip(recordings, walks, strict=True)]
    with ProcessPool() as pool:
        write_dataset(name, generated.origin(spec), copies, pool, silent)
    Path(f"{name}.toml").write_text(Path("runs.toml").read_text().replace("walkers", name))
    assert open_dataset(name).walks["intensity"].equals(old.walks["intensity"])


def test_a_mirrored_copy_cannot_be_the_first_to_join_an_old_board(model):
    old = unpack_old_home()
    add_old_walkers("mirror", mirrored=True)
    add_old_walkers("copy", mirrored=False)
    found = [submit(model(MEAN), f"{name}.toml")["board"].iloc[0] for name in ("mirror", "copy")]
    assert found[0] != old == found[1]


@pytest.mark.parametrize("imported_first", [True, False])
def test_an_old_archive_and_new_results_meet_without_the_old_data(monkeypatch, imported_first):
    old = unpack_old_home()
    monkeypatch.setenv("GAITBENCH_HOME", "elsewhere")
    gaitbench.add_walkers(**SPEC)
    if imported_first:
        gaitbench.import_results("results.zip")
    (ours,) = set(submit("gei", "runs.toml")["board"])
    gaitbench.import_results("results.zip")
    assert [board.id for board in load_boards() if board.protocol == "walkers/runs"] == [ours]
    assert (ours == old) == imported_first
    add_old_walkers("mirror", mirrored=True)
    assert set(submit("gei", "mirror.toml")["board"]) != {ours}


def test_an_old_board_that_mixed_two_copies_is_marked_and_closed(home):
    old = unpack_old_home(
        "UPDATE result SET protocol = 'mirror/runs' "
        "WHERE submission_id IN (SELECT id FROM submission WHERE name = 'Bands')"
    )
    add_old_walkers("mirror", mirrored=True)
    info = home / "data" / "mirror" / "info.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | {"form": None}))
    assert set(submit("gei", "runs.toml")["board"]) != {old}
    assert "mixed data" in mark_labels(stored(old))


def test_an_old_board_of_energy_images_is_marked_at_once():
    old = unpack_old_home(
        "UPDATE result SET protocol = replace(protocol, 'walkers', 'casia-b-gei')"
    )
    assert "energy images" in mark_labels(stored(old))


def test_poses_do_not_join_an_old_board_of_silhouettes(model):
    old = unpack_old_home()
    file = model(READER.format(inputs=["pose"], size=(64, 44)))
    assert set(submit(file, "runs.toml")["board"]) != {old}
    assert stored(old).form == ["silhouettes"]
    assert list(Path("home/data/walkers").glob("*/64/checksums.parquet"))


def test_casia_a_shares_a_board_with_its_pickles_but_not_when_half_is_mirrored(casia_a, board):
    gaitbench.add_data(casia_a)
    dataset = open_dataset("casia-a")
    for name in ("pickles", "mirror"):
        for row, walk in dataset.walks.iterrows():
            cut = dataset.packed([row])[0].unpack(44)
            cut = cut[..., ::-1].copy() if name == "mirror" and row % 2 else cut
            path = f"{walk.subject}/{walk['view']}_{walk.run}/000/000.pkl"
            write(Path(name), {path: pickle.dumps(cut)})
        gaitbench.add_data(shutil.make_archive(name, "tar", name), name=name)
    found = [board(name, protocol="per-view") for name in ("casia-a", "pickles", "mirror")]
    assert found[0] == found[1] != found[2]
