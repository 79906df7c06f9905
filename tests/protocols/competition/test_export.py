"""What an export says, and what an entrant's gaitbench makes of a bad one."""

import io
import json
import re
import shutil
import zipfile

import numpy as np
import pytest
from scipy.stats import binomtest, spearmanr

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.progress import silent
from gaitbench.protocols.competition.key import CompetitionKey
from gaitbench.protocols.competition.write_export import write_export
from gaitbench.protocols.dataset_view import open_dataset_view


def listing(export):
    with zipfile.ZipFile(export) as archive:
        return json.loads(archive.read("competition.json"))


def test_the_bytes_depend_on_no_probes_labels_nor_on_which_are_public(cup):
    fields, probes = cup.key.model_dump(), cup.key.split.probes
    shuffled = np.random.default_rng(0).permutation(probes)
    for label in ("subject", "condition", "run", "view"):
        column = np.array(fields["walks"][label], object)
        column[probes] = column[shuffled]
        assert column.tolist() != fields["walks"][label]
        fields["walks"][label] = column.tolist()
    for name, own in zip(fields["sets"], np.array_split(shuffled, 3), strict=True):
        fields["sets"][name] = fields["sets"][name][0], sorted(own.tolist())
    fields["rules"]["public"] = 0.2
    other, written = CompetitionKey.model_validate(fields), io.BytesIO()
    assert (other.public != cup.key.public)[probes].any()
    write_export(other, open_dataset_view("walkers", silent), written, silent)
    assert written.getvalue() == cup.export.read_bytes()


def test_names_and_timestamps_say_nothing(cup):
    with zipfile.ZipFile(cup.export) as archive:
        *walks, _ = entries = archive.infolist()
        assert not archive.comment
    assert len(walks) == 450
    assert all(re.fullmatch(r"silhouettes-64/[ptw][a-z2-7]{11}\.npy", w.filename) for w in walks)
    marks = {(e.date_time, e.extra, e.comment, e.external_attr) for e in entries}
    assert marks == {((1980, 1, 1, 0, 0, 0), b"", b"", 0o644 << 16)}
    listed = listing(cup.export)
    words = set(re.findall(r'"([^"]*)"', json.dumps(listed)))
    plain = {w for w in words if not re.fullmatch(r"[gpstw][a-z2-7]{11}|[0-9a-f]{32}", w)}
    assert plain == {*listed, "cup", "frames", "arrays", "subject", "silhouettes-64"}
    assert {walk[0] for walk, one in listed["walks"].items() if "subject" in one} == {"t"}


def test_no_order_in_it_follows_the_labels(cup):
    labels = cup.key.table.assign(public=cup.key.public)
    labels.index = cup.key.ids

    def tells(order):
        """Return the labels that neighbours share more or less often than chance."""
        table, told = labels.loc[order], []
        for name in ("subject", "condition", "view", "run", "public"):
            values = table[name].to_numpy()
            chance = (table[name].value_counts(normalize=True) ** 2).sum()
            alike = int((values[1:] == values[:-1]).sum())
            told += [name] * int(binomtest(alike, len(values) - 1, chance).pvalue < 1e-3)
        trend = spearmanr(labels.index.get_indexer(order), np.arange(len(order))).pvalue
        return told + ["row"] * int(trend < 1e-3)

    listed = listing(cup.export)
    with zipfile.ZipFile(cup.export) as archive:
        stored = [name[-16:-4] for name in archive.namelist()[:-1]]
    assert stored == list(listed["walks"]) == sorted(stored)
    for order in (listed["probes"], *listed["galleries"].values()):
        assert order == sorted(order)
    for side in "ptw":
        assert tells([walk for walk in stored if walk[0] == side]) == []
    assert {"subject", "public", "row"} <= set(tells([i for i in cup.key.ids if i[0] == "p"]))


def test_each_competition_has_its_own_secret(cup, tmp_path):
    gaitbench.create_competition("other", "walkers/per-view", tmp_path / "a.zip", training=False)
    assert not listing(cup.export)["walks"].keys() & listing(tmp_path / "a.zip")["walks"].keys()


def test_a_key_is_never_replaced_and_gives_the_export_again(cup, home, tmp_path):
    path = home / "competitions/cup/key.json"
    before = path.read_bytes()
    with pytest.raises(GaitbenchError, match="its key is never replaced"):
        gaitbench.create_competition("cup", "walkers/per-view", tmp_path / "again.zip")
    with pytest.raises(GaitbenchError, match="exists already"):
        gaitbench.create_competition("new", "walkers/per-view", cup.export)
    assert path.read_bytes() == before
    assert path.stat().st_mode & 0o777 == 0o400
    assert gaitbench.list_competitions()["name"].tolist() == ["cup"]
    again = gaitbench.export_competition("cup", tmp_path / "again.zip")
    assert again.read_bytes() == cup.export.read_bytes()


def test_the_key_scores_without_the_data(cup, enter, tmp_path):
    gaitbench.remove_data("walkers")
    gaitbench.add_walkers(subjects=4, views=[90], runs=[1, 0, 0], frames=4)
    assert enter(cup.table())["value"]["rank1/nm"] > 0
    with pytest.raises(GaitbenchError, match="no longer holds the walks"):
        gaitbench.export_competition("cup", tmp_path / "again.zip")
    assert not list(tmp_path.glob("*.zip"))


@pytest.mark.parametrize(
    ("protocol", "rules", "message"),
    [
        ("walkers/robustness", {}, "not one of identification"),
        ("walkers/per-view", {"public": 0.01}, "no public probe"),
        ("walkers/per-view", {"public": 30, "ranks": 0}, r"(?s)--public is 30.*--ranks is 0"),
        ("walkers/per-view", {"inputs": "sonar"}, "--input among"),
        ("own.toml", {}, "in its gallery too"),
    ],
)
def test_a_refused_competition_leaves_nothing(
    protocol, rules, message, walkers, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    own = 'kind = "identification"\nshares = ["walks"]\ngallery = {}\nprobe = { run = "02" }'
    (tmp_path / "own.toml").write_text(f'dataset = "walkers"\n[protocols.own]\n{own}')
    with pytest.raises(GaitbenchError, match=message):
        gaitbench.create_competition("cup", protocol, "cup.zip", **rules)
    assert gaitbench.list_competitions().empty
    assert not (tmp_path / "cup.zip").exists()


def rewritten(cup, path, change):
    """Return a copy of the export's tested walks, with `change(name, content)` for each member."""
    with zipfile.ZipFile(cup.export) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            if "/t" not in name:
                new.writestr(name, change(name, old.read(name)))
    return path


def saved(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        (".json", lambda text: text.replace(b'"format":1', b'"format":2'), "newer gaitbench"),
        (".json", lambda text: text.replace(b'"probes":["', b'"probes":["=1+'), "is damaged"),
        (".json", lambda text: b"[]", "is damaged"),
        (".npy", lambda _: saved(np.zeros((20, 64, 64), np.uint8)), "is damaged"),
        (".npy", lambda _: saved(np.array([print], object)), "is damaged"),
    ],
    ids=["newer", "formula", "no listing", "other frames", "pickle"],
)
def test_a_bad_export_is_refused(part, change, message, cup, tmp_path):
    path = rewritten(cup, tmp_path / "bad.zip", lambda n, c: change(c) if part in n else c)
    with pytest.raises(GaitbenchError, match=message):
        gaitbench.predict("gei", path, tmp_path / "out.csv", workers=0)
    assert not (tmp_path / "out.csv").exists()


def test_predict_says_what_is_wrong_and_replaces_only_its_own_files(cup, model, tmp_path):
    def refused(message, submission="gei", data=cup.export, file=tmp_path / "out.csv", **options):
        with pytest.raises(GaitbenchError, match=message):
            gaitbench.predict(submission, data, file, workers=0, **options)

    (tmp_path / "half.zip").write_bytes(cup.export.read_bytes()[:9999])
    (tmp_path / "mine.csv").write_text("path,subject\n")
    body = "\nclass M(Recognizer):\n    {}\n    def embed(self, walk): return {}"
    refused("only part of one", data=tmp_path / "half.zip")
    refused("no file walkers", data="walkers")
    refused("leave --format out", format="grew")
    refused("holds something other", file=tmp_path / "mine.csv")
    refused("reads pose, and the export has only", model(body.format("inputs = ['pose']", 1)))
    refused("is 128 high", model(body.format("size = (128, 88)", 1), "tall.py"))
    refused("returned NaN", model(body.format("", "[np.nan]"), "nan.py"))
    assert (tmp_path / "mine.csv").read_text() == "path,subject\n"
    again = shutil.copy(cup.predictions, tmp_path / "again.csv")
    gaitbench.predict("gei", cup.export, again, workers=0)
    assert again.read_bytes() == cup.predictions.read_bytes()
