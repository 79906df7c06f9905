"""The files for GREW's and HID's servers."""

from pathlib import Path

import numpy as np
import pytest

import gaitbench
from benchmarks import opengait_evaluator
from gaitbench import GaitbenchError
from tests.harness.data.trees import encode, write
from tests.peers import digest, from_opengait

WEIGHTS = np.linspace(1, 2, 64 * 44)  # So that no walks tie.
MEAN = """
class Weighted(Recognizer):
    def embed(self, walk):
        return walk.gei.ravel() * np.linspace(1, 2, 64 * 44)
"""
FITTED = f"""{MEAN}
    def fit(self, train):
        assert (len(train), len(train.classes)) == (2, 1)
"""
GALLERY = [
    (f"{subject:05d}", f"g{subject:03d}Vid{run}") for subject in range(1, 13) for run in "ab"
]
PROBES = [("probe", video) for video in ("01DdvEHX", "01dDVehx", "1234e567", "Zzzzzzzz")]
WALKS = np.zeros((28, 2, 64, 44), np.uint8)
WALKS[..., 4:-4, 4:-4] = 255 * np.random.default_rng(0).integers(0, 2, (28, 2, 56, 36))
PLACES = {
    "grew": ("train", "test/gallery", "test/probe"),
    "hid": ("train", "HID2022_test_gallery", "probe_phase1"),
}


def release(form, folder):
    train, gallery, probe = PLACES[form]
    paths = [f"{gallery}/{subject}/{video}" for subject, video in GALLERY]
    paths += [f"{probe}/{video}" for _, video in PROBES]
    walks = dict(zip(paths, WALKS, strict=True))
    walks |= {f"{train}/00001/trained{run}": WALKS[run, :, ::-1] for run in range(2)}
    files = {f"{p}/{k + 1:05d}.png": encode(f) for p, w in walks.items() for k, f in enumerate(w)}
    return write(folder / form, files)


def predicted(form, folder, file):
    gaitbench.add_data(release(form, folder), layout="hid" if form == "hid" else None)
    return gaitbench.predict(file, form, folder / "ours.csv", format=form, workers=0).read_text()


@pytest.mark.parametrize("form", PLACES)
def test_each_probe_gets_the_subjects_of_its_nearest_gallery_walks(form, model, tmp_path):
    header, *rows = predicted(form, tmp_path, model(FITTED)).splitlines()
    means = WALKS.mean(axis=1).reshape(28, -1) * WEIGHTS
    expected = []
    for (_, video), mean in zip(PROBES, means[24:], strict=True):
        nearest = [GALLERY[k][0] for k in np.linalg.norm(means[:24] - mean, axis=1).argsort()]
        labels = [name.lstrip("0") for name in nearest[:20]] if form == "grew" else nearest[:1]
        expected.append(",".join([video, *labels]))
    assert sorted(rows) == sorted(expected)
    ranks = ",".join(f"rank{rank}" for rank in range(1, 21))
    assert header == {"grew": f"videoId,{ranks}", "hid": "videoID,label"}[form]


@pytest.mark.parametrize("form", PLACES)
def test_opengaits_evaluator_writes_the_same_file(form, model, tmp_path, monkeypatch):
    ours = predicted(form, tmp_path, model(MEAN)).splitlines()
    labels, views = zip(*GALLERY, *PROBES, strict=True)
    data = {
        "embeddings": (WALKS.mean(axis=1).reshape(28, -1) * WEIGHTS / 255)[..., None],
        "labels": list(labels),
        "types": ["01", "02"] * 12 + ["03"] * 4,
        "views": list(views),
    }
    monkeypatch.chdir(tmp_path)

    def run(checkout):
        evaluator = opengait_evaluator.load(checkout)
        evaluator.mkdir = lambda name: Path(name).mkdir()
        options = {"rerank": False} if form == "hid" else {}
        getattr(evaluator, f"{form.upper()}_submission")(data, form.upper(), **options)
        header, *rows = next(tmp_path.glob("*_result/*.csv")).read_text().splitlines()
        return {"hash": digest([header, *sorted(rows)])}

    theirs = from_opengait(f"upload-{form}", run)["hash"]
    assert digest([ours[0], *sorted(ours[1:])]) == theirs.tolist()


def test_a_manifest_can_list_the_probes(tmp_path):
    lines = ["path,subject,run"]
    for place in (0, 2, 24):
        np.save(tmp_path / f"{place}.npy", WALKS[place % 22])
        lines.append(",".join([f"{place}.npy", *(GALLERY + PROBES)[place]]))
    (tmp_path / "mine.csv").write_text("\n".join(lines))
    gaitbench.add_data(tmp_path / "mine.csv", name="mine")
    path = gaitbench.predict("gei", "mine", tmp_path / "out.csv", format="hid", workers=0)
    assert path.read_text() == "videoID,label\n01DdvEHX,00002\n"
    with pytest.raises(GaitbenchError, match="2 gallery walks, and a grew file needs 1 and 20"):
        gaitbench.predict("gei", "mine", tmp_path / "grew.csv", format="grew", workers=0)
