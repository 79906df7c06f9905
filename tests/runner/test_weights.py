"""Weights and embeddings that leave the home in which they were trained."""

import json
import shutil
from contextlib import nullcontext

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.execution.cache import size_limit
from gaitbench.harness.hashing import fingerprint
from gaitbench.protocols.datasets.walkers import Walkers, write_casia_b_tree
from tests.driving import submit

MODEL = """
class Centred(Recognizer):
    test_parameters = ["metric"]
    metric = "cosine"

    def __init__(self, rows=64, rate=1.0, token=""):
        self.rate, self.mean = rate, np.zeros((rows, 44))

    def fit(self, train):
        print("fitting")
        chosen = np.random.choice(len(train), 5)
        self.mean += self.rate * np.mean([train[i].gei[: len(self.mean)] for i in chosen], axis=0)

    def embed(self, walk):
        return (walk.gei[: len(self.mean)] - self.mean).ravel()
"""
CLASSIFIER = """
class Nearest(Classifier):
    uses = ["recognizer"]

    def fit(self, train):
        rows = np.stack([self.recognizer.embed(walk) for walk in train])
        self.means = tuple(rows[train.targets == k].mean(0) for k in range(len(train.classes)))

    def classify(self, walk):
        return -np.linalg.norm(np.stack(self.means) - self.recognizer.embed(walk), axis=1)
"""
PROTOCOL = """
dataset = "{}"
[protocols.mine]
kind = "identification"
gallery = {{ condition = "nm" }}
probe = {{ condition = "bg" }}
{}
"""
PER_VIEW, CLOSED = "walkers/per-view", "walkers/unknown-covariates-side"


@pytest.fixture(autouse=True)
def in_folder(walkers, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def move(tmp_path, monkeypatch, small_walkers):
    """Moves to a new home, which has the same walkers unless it is `empty`."""

    def go(*, empty=False):
        monkeypatch.setenv("GAITBENCH_HOME", str(tmp_path / "other"))
        if not empty:
            shutil.copytree(small_walkers, tmp_path / "other")

    return go


def protocol(tmp_path, sides="", dataset="walkers"):
    (path := tmp_path / f"{fingerprint(sides, dataset)}.toml").write_text(
        PROTOCOL.format(dataset, sides)
    )
    return str(path)


def trained(file, protocols=PER_VIEW, folder="trained", **options):
    scores = submit(file, protocols, quiet=True, **options)
    return scores, gaitbench.weights(scores["id"].iloc[0], folder, quiet=True)


def card_of(folder):
    return json.loads((folder / "card.json").read_text())


def test_weights_give_the_same_scores_in_another_home_and_are_refused_on_their_people(
    model, move, tmp_path, capsys
):
    file, secret = model(MODEL), {"token": "hf_" + "a1B2" * 9}
    scores, folder = trained(file, seeds=2, parameters={"rows": 50, **secret})
    card = card_of(folder)
    (seen,) = card["roles"]["recognizer"]["seen"]["training"]
    assert (seen["population"], seen["subjects"]) == ("walkers", [f"{n:03}" for n in range(1, 10)])
    assert card["pickles"] == []
    assert not {secret["token"], str(tmp_path)} & set((folder / "card.json").read_text().split('"'))
    move()
    capsys.readouterr()
    options = {"weights": folder, "parameters": secret, "quiet": True}
    assert submit(file, **options)["value"].equals(scores["value"])
    (entry,) = gaitbench.list_entries()
    assert (len(entry.results), entry.first.training) == (2, "trained on walkers/per-view")
    other = submit(file, **options | {"parameters": secret | {"metric": "euclidean"}})
    assert not other["value"].equals(scores["value"])
    with pytest.raises(GaitbenchError, match="9 of them, from 001 to 009"):
        submit(file, protocol(tmp_path), **options)
    with pytest.raises(GaitbenchError, match="was scored from a folder of weights"):
        gaitbench.weights(entry.id, "again")

    loaded = gaitbench.load_model(file, folder, parameters=secret, seed=1)
    second = entry.results[1].metrics["rank1/mean"][0]
    assert gaitbench.evaluate(loaded, PER_VIEW).loc["rank1/mean", "value"] == second
    with pytest.raises(GaitbenchError, match="9 of them"):
        gaitbench.evaluate(loaded, protocol(tmp_path))
    assert "fitting" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "parameters", "pickled"),
    [
        ("pca-lda", {"components": 10}, True),
        ("gaitbase", {"steps": 1, "energy": True, "channels": (8, 8, 8, 8)}, False),
        ("backbone", {"steps": 1, "backbone": "lenet", "side": 32}, True),
    ],
)
def test_a_built_in_is_written_out_and_loaded(name, parameters, pickled, move, tmp_path):
    sides = 'train = { subject = "001..002", view = "090" }\n'
    few = protocol(tmp_path, sides + 'test = { subject = "003..005", view = "090" }')
    _, folder = trained(name, few, parameters=parameters)
    assert bool(card_of(folder)["pickles"]) == pickled
    (before,) = gaitbench.list_entries()
    move()
    submit(name, few, weights=folder, quiet=True)
    no_steps = {"steps": 0} if "steps" in parameters else {}
    with pytest.raises(GaitbenchError, match="can't continue") if not no_steps else nullcontext():
        submit(name, few, init_weights=folder, parameters=no_steps, quiet=True)
    for entry in gaitbench.list_entries():
        assert not any("replaced" in note for note in entry.notes)
        assert entry.first.output_summary == before.first.output_summary


def test_copies_under_other_names_are_found_after_the_training_data_is_gone(model, move, tmp_path):
    file = model(MODEL)
    write_casia_b_tree(tmp_path / "tree", Walkers(subjects=4, views=(90,), frames=6))
    for name, prefix in (("lab", "a"), ("renamed", "b")):
        walks = sorted(tmp_path.glob("tree/*/*-01/090"))
        rows = [f"{walk},{prefix}{walk.parts[-3]},{walk.parts[-2][:2]}\n" for walk in walks]
        (tmp_path / f"{name}.csv").write_text("".join(["path,subject,condition\n", *rows]))
    gaitbench.add_data("lab.csv", name="lab")
    halves = 'train = { subject = "first 50%" }\ntest = { subject = "not first 50%" }'
    scores = submit(file, protocol(tmp_path, halves, "lab"))
    gaitbench.remove_data("lab")
    folder = gaitbench.weights(scores["id"].iloc[0], "trained")
    move(empty=True)
    gaitbench.add_data("renamed.csv", name="renamed")
    unseen, everyone = protocol(tmp_path, halves, "renamed"), protocol(tmp_path, "", "renamed")
    assert submit(file, unseen, weights=folder)["value"].equals(scores["value"])
    with pytest.raises(GaitbenchError, match=r"from b001 to b002\. The training data has copies"):
        submit(file, everyone, weights=folder)
    gaitbench.embed(file, "renamed", "out.npz", weights=folder, workers=0)
    shutil.rmtree(tmp_path / "other")
    with pytest.raises(GaitbenchError, match="from b001 to b002"):
        gaitbench.score("out.npz", everyone)


def test_a_changed_folder_or_another_model_is_refused(model, tmp_path):
    file = model(MODEL)
    _, folder = trained(file, seeds=2)
    first, second = (f"seed-{seed}/recognizer/arrays.safetensors" for seed in (0, 1))

    def refused(message, change=lambda copy: None, file=file, **options):
        shutil.rmtree(copy := tmp_path / "copy", ignore_errors=True)
        change(shutil.copytree(folder, copy))
        with pytest.raises(GaitbenchError, match=message):
            submit(file, weights=copy, quiet=True, **options)

    def forge(copy):
        card = {key: value for key, value in card_of(copy).items() if key != "checksum"}
        card["files"][f"seed-0/recognizer/../../{first}"] = card["files"][first]
        (copy / "card.json").write_text(json.dumps(card | {"checksum": fingerprint(card)}))

    edited = (folder / "card.json").read_text().replace('"001",', "")
    refused("card.json was edited", lambda copy: (copy / "card.json").write_text(edited))
    refused("has no card.json", lambda copy: (copy / "card.json").unlink())
    refused("arrays.safetensors is missing", lambda copy: (copy / second).unlink())
    refused("edited, replaced or damaged", lambda copy: shutil.copy(copy / first, copy / second))
    hashes = "frame-hashes.safetensors"
    refused(f"{hashes} is not the file", lambda copy: shutil.copy(copy / first, copy / hashes))
    refused("which is no weights", forge)
    refused("has no recognizer of the class Centred", file="gei")
    refused("rate was 1.0, and is now 2", parameters={"rate": 2})
    refused("has no seed 2", seeds=3)
    refused("give --init-weights", train_on=PER_VIEW)
    inside = MODEL.replace('print("fitting")', "load_model(__file__, 'trained')")
    with pytest.raises(GaitbenchError, match="can't call load_model"):
        submit(model(inside, "outer.py"))
    wider = model(MODEL.replace("(rows, 44)", "(rows, 44, 1)"))
    refused(r"`mean` was \[64, 44\]", file=wider)

    (folder / "seed-0/recognizer/state.pickle").write_text("It isn't on the card, so is not read.")
    submit(model(MODEL.replace(".ravel()", ".ravel() ** 3")), weights=folder)
    assert "before my_model.py changed" in gaitbench.list_entries()[-1].notes[0]


def test_several_roles_and_a_closed_set(model, move):
    file = model(MODEL + CLASSIFIER)
    scores, folder = trained(file, CLOSED)
    assert card_of(folder)["pickles"] == ["seed-0/classifier/state.pickle"]
    _, alone = trained(file, folder="alone")
    _, twice = trained(file, "walkers/known-covariates-side", "twice")
    move()
    assert submit(file, CLOSED, weights=folder)["value"].equals(scores["value"])
    for weights, name, message in [
        (folder, PER_VIEW, "overlap the test subjects"),
        (twice, CLOSED, "overlap the test subjects"),
        (twice, "walkers/known-covariates-side", "this one has seen all"),
        (alone, "walkers/view", "needs a classifier, and alone holds a recognizer"),
    ]:
        with pytest.raises(GaitbenchError, match=message):
            submit(file, name, weights=weights)


def test_training_continues_and_the_new_card_has_both_training_sets(model, tmp_path):
    file, test = model(MODEL), 'test = { subject = "010..015" }'
    early, late = (
        protocol(tmp_path, f'train = {{ subject = "{subjects}" }}\n{test}')
        for subjects in ("001..003", "004..005")
    )
    _, start = trained(file, early, "start")
    _, scratch = trained(file, late, "scratch")
    _, both = trained(file, late, "both", init_weights=start, parameters={"rate": 0.5})
    means = [gaitbench.load_model(file, folder).mean for folder in (start, scratch, both)]
    np.testing.assert_allclose(means[2], means[0] + 0.5 * means[1])
    training = card_of(both)["roles"]["recognizer"]["seen"]["training"]
    assert [one["subjects"] for one in training] == [["001", "002", "003"], ["004", "005"]]
    sides = 'train = { subject = "004..005" }\ntest = { subject = ["003", "011"] }'
    for options in ({"weights": both}, {"init_weights": start}):
        with pytest.raises(GaitbenchError, match="from 003 to 003"):
            submit(file, protocol(tmp_path, sides), **options)


REPLACING = """
class Replacing(Recognizer):
    def __init__(self, how="new"):
        self.how, self.constant = how, np.ones(44)

    def fit(self, train):
        change = train[0].gei * self.constant
        self.mean = change + self.mean if self.how == "sum" else change
        self.spread = self.mean.std(axis=0) + 1

    def embed(self, walk):
        return ((walk.gei - self.mean) / self.spread).ravel()
"""


def test_a_fit_that_replaces_the_loaded_weights_is_refused_or_says_so(model, tmp_path):
    file = model(REPLACING)
    sides = 'train = { subject = "001..003" }\ntest = { subject = "010..015" }'
    _, start = trained(file, few := protocol(tmp_path, sides))
    with pytest.raises(GaitbenchError, match=r"replaces self\.spread without using the loaded"):
        submit(file, few, init_weights=start)
    assert len(gaitbench.list_entries()) == 1
    for seeds in (1, 2):  # The second run finds the first seed's fit in the cache.
        submit(file, few, init_weights=start, parameters={"how": "sum"}, seeds=seeds)
    notes = [" ".join(run.notes) for entry in gaitbench.list_entries() for run in entry.runs]
    assert sorted("replaced all the weights" in text for text in notes) == [False, True, True]


def test_only_our_own_files_are_replaced_and_only_if_the_cache_has_them(model, home, tmp_path):
    file = model(MODEL)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "card.json").write_text("mine")
    with pytest.raises(GaitbenchError, match="not from an earlier export"):
        trained(file, folder="mine")
    scores, folder = trained(file, seeds=2)
    (folder / "notes.txt").write_text("mine")
    trained(file, parameters={"rate": 2})
    assert {path.name for path in folder.glob("[!.]*")} == {
        *("card.json", "frame-hashes.safetensors", "notes.txt", "seed-0")
    }
    with pytest.raises(GaitbenchError, match="Several trained models fit Centred"):
        gaitbench.weights("Centred", folder)

    for record in home.glob("cache/fits/*/result-*.json"):  # As for a fit of an earlier gaitbench.
        record.unlink()
    with pytest.raises(GaitbenchError, match=r"Run its command again.*--seeds 2"):
        gaitbench.weights(scores["id"].iloc[0], "again")
    with pytest.raises(GaitbenchError, match="the cache has no copy of them"):
        trained(file, seeds=2)
    assert (tmp_path / "mine" / "card.json").read_text() == "mine"


def test_a_long_fit_outlives_the_size_limit_and_a_fresh_fit(model, monkeypatch):
    monkeypatch.setattr(size_limit, "LONG_SECONDS", 1e-9)
    monkeypatch.setenv("GAITBENCH_CACHE_GB", "0")
    unseeded = MODEL.replace(
        "np.random.choice", "time.sleep(0.1) or np.random.default_rng().choice"
    )
    file = model(unseeded)
    first, second = submit(file), submit(file, fresh=True)
    assert submit(file).equals(second)
    folder = gaitbench.weights(first["id"].iloc[0], "trained")
    assert submit(file, weights=folder)["value"].equals(first["value"])


def test_embed_and_score_equal_submit_in_a_home_with_no_data(model, move, tmp_path):
    file = model(MODEL)
    scores, closed = submit(file), submit(file, CLOSED)
    gaitbench.embed(file, "walkers", "open.npz", workers=0)
    gaitbench.embed(file, "walkers", "closed.npz", train_on=CLOSED, workers=0)
    declared = model(MODEL + '\n    trained_on = ["walkers"]', "declared.py")
    gaitbench.embed(declared, "walkers", "declared.npz", workers=0)
    (tmp_path / "mine.npz").write_text("mine")
    with pytest.raises(GaitbenchError, match="didn't write it"):
        gaitbench.embed(file, "walkers", "mine.npz", workers=0)
    move(empty=True)
    for name, on, expected in (("open.npz", PER_VIEW, scores), ("closed.npz", CLOSED, closed)):
        assert gaitbench.score(name, on).set_index("metric")["value"].equals(expected["value"])
    assert gaitbench.list_entries()[0].first.training == "trained on walkers/per-view"
    arrays = dict(np.load("open.npz"))
    edited = arrays | {"gaitbench_card": str(arrays["gaitbench_card"]).replace('"001",', "")}
    for outputs, on, message in [
        ("open.npz", protocol(tmp_path), "9 of them, from 001 to 009"),
        ("closed.npz", PER_VIEW, "6 of them"),
        ("declared.npz", PER_VIEW, "6 of them"),
        ("open.npz", "casia-b/lt", "holds embeddings of walkers"),
        (edited, PER_VIEW, "its card was edited"),
    ]:
        with pytest.raises(GaitbenchError, match=message):
            gaitbench.score(outputs, on)


def test_a_file_of_embeddings_has_the_other_labels_and_the_duplicates(tmp_path, move):
    write_casia_b_tree(tmp_path / "tree", Walkers(subjects=3, views=(90,), frames=6))
    walks = sorted(tmp_path.glob("tree/*/nm-0[123]/090"))
    walks.append(shutil.copytree(walks[0], tmp_path / "copy/001/nm-04/090"))
    rows = [
        f"{walk},{walk.parts[-3]},{'gallery' if '-01' in walk.parts[-2] else 'probe'}\n"
        for walk in walks
    ]
    (tmp_path / "lab.csv").write_text("".join(["path,subject,role\n", *rows]))
    gaitbench.add_data("lab.csv", name="lab")
    gaitbench.embed("gei", "lab", "out.npz", workers=0)
    assert str(tmp_path).encode("utf-32-le") not in (tmp_path / "out.npz").read_bytes()
    move(empty=True)
    with pytest.raises(GaitbenchError, match="duplicates, with 6 frames alike"):
        gaitbench.score("out.npz")
    arrays = dict(np.load("out.npz"))  # The copy is the first walk.
    gaitbench.score({name: one[1:] if one.ndim else one for name, one in arrays.items()})
    (entry,) = gaitbench.list_entries()
    assert (entry.board.counts["probes"]["walks"], entry.first.training) == (6, "no training")
