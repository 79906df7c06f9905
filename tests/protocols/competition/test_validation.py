"""Validation at home uses training walks alone, and nobody is on both of its sides."""

import json
import zipfile

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.cli import app
from gaitbench.harness.hashing import fingerprint
from tests.driving import MEAN

WATCHED = """
class Watched(Recognizer):
    def fit(self, train):
        print("FITTED", *train.classes, len(train))
    def embed(self, walk):
        return walk.silhouettes.mean(axis=0).ravel()
"""


def sides(export):
    """Return the held-out people, their gallery and their probes, from the documented format."""
    walks = json.loads(np.load(export)["competition.json"])["walks"]
    by_person = {}
    for walk, listed in walks.items():
        if "subject" in listed:
            by_person.setdefault(listed["subject"], []).append(walk)
    held = sorted(by_person, key=fingerprint)[:2]
    gallery, probes = (
        [(who, walk) for who in held for walk in by_person[who][start::2]] for start in (0, 1)
    )
    return held, gallery, probes


def rewritten(export, target, change):
    with zipfile.ZipFile(export) as old, zipfile.ZipFile(target, "w") as new:
        members = {name: old.read(name) for name in old.namelist()}
        listing = json.loads(members["competition.json"])
        change(members, listing)
        for name, content in (members | {"competition.json": json.dumps(listing)}).items():
            new.writestr(name, content)
    return target


def test_it_scores_held_out_people_and_reads_no_test_walk(organised, model, tmp_path, capsys):
    def drop_test_walks(members, _):
        for name in [name for name in members if "/" in name and "/t" not in name]:
            del members[name]

    export = rewritten(organised[1].export, tmp_path / "cup.zip", drop_test_walks)
    table = gaitbench.validate(model(WATCHED), export, workers=0)
    held, gallery, probes = sides(export)
    *fitted, count = "".join(capsys.readouterr()).split("FITTED")[-1].splitlines()[0].split()
    assert (len(fitted), count) == (7, "210")
    assert not set(fitted) & set(held)

    with np.load(export) as arrays:
        enrolled, asked = (
            np.stack([arrays[f"silhouettes-64/{walk}"][..., 10:54].mean(0) for _, walk in side])
            for side in (gallery, probes)
        )
    nearest = np.square(asked[:, None] - enrolled).sum(axis=(2, 3)).argmin(axis=1)
    hits = [gallery[at][0] == who for at, (who, _) in zip(nearest, probes, strict=True)]
    assert table.loc["rank1", ["value", "chance"]].tolist() == pytest.approx([np.mean(hits), 0.5])
    assert "not the competition's score" in table.attrs["notes"][0]
    assert gaitbench.results().empty
    assert gaitbench.status()["state"].tolist() == ["done"]


def test_the_training_walks_can_be_handed_out_alone(cup, tmp_path):
    export = gaitbench.export_competition("cup", tmp_path / "training.zip", training_only=True)
    with zipfile.ZipFile(export) as archive:
        assert len(archive.namelist()) == len(cup.key.train) + 1
        listed = " ".join([*archive.namelist(), archive.read("competition.json").decode()])
    assert not [row for row in cup.key.split.test if cup.key.ids[row] in listed]
    alone, whole = (gaitbench.validate("gei", one, workers=0) for one in (export, cup.export))
    assert alone.equals(whole)
    with pytest.raises(GaitbenchError, match="only training walks"):
        gaitbench.predict("gei", export, tmp_path / "none.csv")


def test_a_probe_that_copies_a_gallery_walk_is_dropped(organised, tmp_path, capsys):
    _, gallery, probes = sides(organised[1].export)
    original, copy = gallery[0][1], probes[0][1]

    def duplicate(members, listing):
        members[f"silhouettes-64/{copy}.npy"] = members[f"silhouettes-64/{original}.npy"]
        listing["walks"][copy] = listing["walks"][original]

    export = rewritten(organised[1].export, tmp_path / "cup.zip", duplicate)
    app(["validate", "gei", str(export), "--workers", "0"], standalone_mode=False)
    printed = capsys.readouterr()
    assert f"match {len(probes) - 1} probes" in printed.err
    assert "are duplicates" in printed.out
    assert "not the competition's score" in printed.out


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        ("trained_on = ['walkers/per-view']", {}, "copies of their frames"),
        ("def fit(self, train): pass", {"train_on": "walkers/per-view"}, "copies of their frames"),
        ("trained_on = ['Cup.zip']", {}, "have seen the people"),
        ("trains_on_gallery, fit = True, lambda self, train: None", {}, "trains on the gallery"),
        ("w = np.load(pathlib.Path(__file__).parent / 'w.npy')", {}, "doesn't say what"),
    ],
)
def test_a_model_that_may_know_the_held_out_people_is_refused(cup, model, line, options, message):
    file = model(f"{MEAN}    {line}\n")
    np.save(file.parent / "w.npy", np.random.default_rng(0).random(5000))
    with pytest.raises(GaitbenchError, match=message):
        gaitbench.validate(file, cup.export, workers=0, **options)


def test_an_export_with_no_training_walks_is_refused(organised, tmp_path):
    def drop_training(_, listing):
        listing["walks"] = {k: v for k, v in listing["walks"].items() if "subject" not in v}

    export = rewritten(organised[1].export, tmp_path / "cup.zip", drop_training)
    with pytest.raises(GaitbenchError, match="has no training walks"):
        gaitbench.validate("gei", export, workers=0)
