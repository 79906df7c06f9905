"""Kinds of protocol that a plug-in adds, on a file of embeddings that is small enough to check."""

import textwrap

import numpy as np
import pandas as pd
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.extend import Embeddings, InapplicableError, Outputs
from gaitbench.harness.registry import Registry
from gaitbench.harness.results.entries import load_entries
from gaitbench.protocols import kinds
from gaitbench.protocols.protocol import one_protocol
from tests.plugin_packages import write_package

IMPORTS = "import numpy as np\nfrom gaitbench.extend import *\n"
NEAREST = """
class Mine(ProbeKind):
    gallery: Selection

    def score_probes(self, probes, gallery, embeddings):
        distances = embeddings.distances(probes, gallery)
        nearest = distances == distances.min(axis=1, keepdims=True)
        same = probes["subject"].to_numpy()[:, None] == gallery["subject"].to_numpy()
        return {"rank1": (nearest & same).sum(axis=1) / nearest.sum(axis=1)}
"""
SIDES = """
gallery = { condition = "nm" }
probes.bg = { condition = "bg" }
probes.cl = { condition = "cl" }
"""


def returning(expression):
    return NEAREST.rpartition("return ")[0] + f"return {expression}\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs some source, whose class `Mine` is then the kind `mine`."""
    versions = iter(range(100))

    def install(source):
        folder = tmp_path / f"site-{next(versions)}"
        entries = {"gaitbench.kinds": {"mine": "Mine"}}
        write_package(folder, "lab", IMPORTS + textwrap.dedent(source), entries)
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setattr(kinds, "KINDS", Registry("gaitbench.kinds", kinds.Kind))

    return install


@pytest.fixture
def protocol(tmp_path):
    def write(kind="mine", keys=SIDES):
        path = tmp_path / "protocol.toml"
        path.write_text(f'dataset = "lab"\n[protocols.p]\nkind = "{kind}"\n{keys}')
        return str(path)

    return write


@pytest.fixture
def score(tmp_path, protocol, no_mlflow):
    """Scores noisy embeddings of twelve subjects, and returns the table by metric."""
    labels = pd.MultiIndex.from_product(
        [[f"{n:03}" for n in range(12)], ["nm", "bg", "cl"], ["1", "2"], ["090"]],
        names=["subject", "condition", "run", "view"],
    ).to_frame(index=False)
    rng = np.random.default_rng(0)
    values = rng.normal(size=(12, 2, 4)).repeat(6, axis=0) + 0.7 * rng.normal(size=(72, 2, 4))

    def score(kind="mine", keys=SIDES, order=slice(None), **options):
        columns = {name: column.to_numpy(str)[order] for name, column in labels.items()}
        np.savez(tmp_path / "mine.npz", embeddings=values[order], **columns)
        table = gaitbench.score(tmp_path / "mine.npz", protocol(kind, keys), quiet=True, **options)
        return table.set_index("metric")

    return score


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_kind_that_finds_the_nearest_walk_agrees_with_identification(install, score, metric):
    install(NEAREST)
    names, columns = ["rank1/mean", "rank1/bg", "rank1/cl"], ["value", "low", "high"]
    ours, theirs = score("identification", metric=metric), score(metric=metric)
    assert list(theirs.index) == names
    assert 0.3 < theirs.loc["rank1/mean", "value"] < 1
    np.testing.assert_allclose(theirs[columns], ours.loc[names, columns])


def test_a_seeded_draw_does_not_depend_on_the_order_of_the_walks(install, score):
    install(returning('{"x": (probes["subject"] < "003") * np.linspace(0, 1, len(probes))}'))
    shuffled = np.random.default_rng(1).permutation(72)
    assert score()["value"].tolist() == score(order=shuffled)["value"].tolist()


def test_probes_without_a_credit_are_left_out_and_counted(install, score):
    install(returning('{"x": np.where(probes["subject"] < "003", np.nan, probes["run"] == "1")}'))
    assert score().loc["x/bg", "value"] == pytest.approx(0.5)
    (entry,) = load_entries()
    assert "x/bg leaves out 6 of the 24 probes." in entry.notes


def test_a_change_to_the_code_starts_a_new_board_and_a_comment_does_not(install, score):
    for source in (NEAREST, NEAREST + "# A comment.\n"):
        install(source)
        score()
    assert len({entry.board.id for entry in load_entries()}) == 1
    install(NEAREST.replace("distances.min", "distances.max"))
    score()
    assert len({entry.board.id for entry in load_entries()}) == 2


def test_its_gallery_is_checked_for_labels_and_leaks(install, score):
    install(NEAREST)
    with pytest.raises(GaitbenchError, match=r'gallery: no walk has the condition "mn"'):
        score(keys=SIDES.replace('"nm"', '"mn"'))
    with pytest.raises(GaitbenchError, match="The gallery and the probes share 24 walks"):
        score(keys=SIDES.replace('"nm"', '["nm", "bg"]'))
    with pytest.raises(GaitbenchError, match="fewer than two subjects"):
        score(keys=SIDES.replace('"nm"', '"nm", subject = "001"'))


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        (returning("np.ones(len(probes))"), "must return a dict"),
        (returning('{"x": 0.5}'), "one credit for each of the 24 probes"),
        (returning('{"x": np.full(len(probes), 100)}'), "the credit 100"),
        (returning('{"x": np.full(len(probes), np.nan)}'), "leaves out 24 of the 24"),
        (returning('{probes["condition"].iloc[0]: np.ones(24)}'), "other metrics"),
        ("class Mine(WalkKind):\n  gallery: Selection\n  def score(*_): pass", "not a Scorecard"),
    ],
)
def test_a_score_that_makes_no_sense_is_refused_and_not_stored(install, score, source, fault):
    install(source)
    with pytest.raises(GaitbenchError, match=fault):
        score()
    assert not load_entries()


def test_its_keys_are_validated_like_any_others(install, protocol):
    install(NEAREST.replace("Selection\n", "Selection\n    draws: int = 1\n"))
    with pytest.raises(GaitbenchError, match=r"(?s)gallery: it is missing.*nearest is `draws`"):
        one_protocol(protocol(keys="draw = 3"))


@pytest.mark.parametrize(
    ("kind", "advice"),
    [
        ("identifcation", "The nearest to 'identifcation' is 'identification'"),
        ("one-of-a-kind", "'tracking'.* or install the plug-in that adds 'one-of-a-kind'"),
        ("mine", "can't be loaded: .*not_installed.* pip uninstall lab"),
    ],
)
def test_an_unknown_or_broken_kind_is_reported_with_its_place(install, protocol, kind, advice):
    install("import not_installed")
    with pytest.raises(GaitbenchError, match=rf"protocols\.p\.kind: .*{advice}"):
        one_protocol(protocol(kind))


def test_embeddings_use_a_model_s_own_distance_and_need_the_table_s_index():
    values, rows = np.array([[[1.0, 0]], [[0, 2]], [[-3, 0]]]), np.array([2, 5, 7])
    walks = pd.DataFrame(index=pd.Index([7, 2, 5], name="row"))

    def embeddings(metric="euclidean", **own):
        return Embeddings(rows, Outputs(values, np.arange(3), metric, **own))

    assert embeddings().vectors(walks).tolist() == values[[2, 0, 1]].tolist()
    np.testing.assert_allclose(embeddings().distances(walks[:1], walks), [[0, 4, 13**0.5]])
    np.testing.assert_allclose(embeddings("cosine").distances(walks[:1], walks), [[0, 2, 1]])
    own = embeddings(distances=lambda left, right: left[:, 0] @ right[:, 0].T)
    assert own.distances(walks[:1], walks).tolist() == [[9, -3, 0]]
    with pytest.raises(InapplicableError, match="own distances"):
        own.vectors(walks)
    with pytest.raises(ValueError, match="index"):
        embeddings().vectors(walks.reset_index(drop=True))


WHOLE_CARD = """
import pandas as pd

class Mine(WalkKind):
    def score(self, walks, split, outputs):
        probes = walks.iloc[split.test]
        credit = (probes["run"] == "1").to_numpy(float)
        subjects, names = pd.factorize(probes["subject"], sort=True)
        card = Scorecard(list(names), headline=["mine"])
        card.add_rate("mine", credit, np.ones(len(credit)), subjects)
        card.outcomes = {
            "probe": (probes["subject"] + "/" + probes["run"]).to_numpy(str),
            "set": np.full(len(credit), ""),
            "credit": credit,
        }
        return card
"""


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ('headline=["mine"]', "headline=[]", "no `headline`"),
        ('headline=["mine"]', 'headline=["other"]', "did not add other"),
        ('"credit": credit', '"credit": credit[1:]', "one entry for each probe"),
    ],
)
def test_a_walk_kind_s_scorecard_is_stored_only_if_it_is_whole(install, score, old, new, fault):
    install(WHOLE_CARD.replace(old, new))
    with pytest.raises(GaitbenchError, match=fault):
        score(keys="")
    install(WHOLE_CARD)
    assert score(keys="")["value"].to_dict() == {"mine": pytest.approx(0.5)}


def test_an_exception_in_a_kind_is_reported_as_the_plug_in_s(install, walkers, tmp_path):
    install(returning('probes["camera"]'))
    file = tmp_path / "mine.toml"
    file.write_text(f'dataset = "walkers"\n[protocols.p]\nkind = "mine"\n{SIDES}')
    with pytest.raises(GaitbenchError, match=r"plug-in lab failed at .*lab.py, line 11: KeyError"):
        gaitbench.submit("gei", str(file), workers=0, quiet=True)
