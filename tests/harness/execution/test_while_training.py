"""Scoring a live model, validation, and a recognizer's own distances."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gaitbench
from benchmarks import retrieval
from gaitbench import GaitbenchError
from gaitbench.harness.data.store.dataset import open_dataset
from gaitbench.harness.metrics.identification.reranking import k_reciprocal
from gaitbench.protocols.kinds.walks.identification import Identification
from gaitbench.protocols.protocol import find_protocols, one_protocol
from gaitbench.runner.results.stored import stored_entries
from tests.driving import MEAN, submit
from tests.peers import from_torchreid

pytestmark = pytest.mark.usefixtures("walkers")
VALIDATION = "walkers/per-view-validation"


class Rows(gaitbench.Recognizer):
    rows = 64

    def embed(self, walk):
        return walk.silhouettes.mean(axis=0)[: self.rows].ravel()


def test_a_live_model_scores_as_it_is_now_and_leaves_nothing(home):
    live = Rows()
    whole = gaitbench.evaluate(live, "walkers/per-view")
    live.rows = 8
    assert not gaitbench.evaluate(live, "walkers/per-view").equals(whole)
    assert sorted(path.name for path in home.iterdir()) == [".scratch", "data"]
    assert not list((home / ".scratch").iterdir())
    assert whole.index[0] == "rank1/mean"
    assert whole["value"].to_dict() == submit("gei")["value"].to_dict()


def test_a_network_in_training_is_scored_in_evaluation_mode_and_left_in_its_own():
    import torch

    class Dropping(Rows):
        def embed(self, walk):
            return self.layers(torch.from_numpy(super().embed(walk)))

    live = Dropping()
    live.layers = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Dropout().eval())
    state = torch.get_rng_state()
    assert gaitbench.evaluate(live, VALIDATION).equals(gaitbench.evaluate(Rows(), VALIDATION))
    assert [layer.training for layer in live.layers] == [True, False]
    assert torch.equal(torch.get_rng_state(), state)
    with pytest.raises(GaitbenchError, match=r"Give an instance of gaitbench\.Recognizer"):
        gaitbench.evaluate(live.layers, VALIDATION)


def test_every_validation_protocol_splits_the_training_subjects_alone():
    walks = open_dataset("walkers").walks
    offered = find_protocols("walkers/*-validation")
    assert {"per-view-validation", "view-validation", "tracking-validation"} <= {
        one.key for one in offered
    }
    assert not any(one.kind.validation for one in find_protocols("walkers/*"))
    for protocol in offered:
        whole = one_protocol(protocol.name.removesuffix("-validation")).kind.split(walks)
        split = protocol.kind.split(walks)
        kept, held = (set(walks["subject"].iloc[rows]) for rows in (split.train, split.test))
        assert len(held) == 2
        assert not kept & held
        assert kept | held == set(walks["subject"].iloc[whole.train])


def test_listed_probes_give_way_to_every_second_walk():
    walks = pd.DataFrame({"subject": np.repeat(list("abcdef"), 3), "run": list("123") * 6})
    walks["role"] = ["train"] * 12 + ["gallery", "probe", "probe"] * 2
    sides = {name: {"role": name} for name in ("train", "gallery", "probe")}
    split = Identification(kind="identification", validation=True, **sides).split(walks)
    assert walks["run"].iloc[split.probes].tolist() == ["2", "2"]
    assert walks["run"].iloc[split.gallery].tolist() == ["1", "3"] * 2


def test_fit_sees_the_figures_of_the_validation_protocol(model, tmp_path):
    file = model(
        MEAN
        + f"""
    def fit(self, train):
        rest, validation = train.split()
        scores = validation and validation.score(self)
        with open("{tmp_path}/seen", "a") as seen:
            print(__import__("json").dumps([len(rest), rest.classes, scores]), file=seen)
    """
    )
    submit(file, ["walkers/per-view", "walkers/single-to-multi", "walkers/unknown-covariates"])
    (count, classes, scores), closed = map(json.loads, (tmp_path / "seen").read_text().splitlines())
    train = gaitbench.training_walks(VALIDATION)
    assert (count, classes) == (len(train), train.classes)
    assert scores == submit("gei", VALIDATION)["value"].to_dict()
    assert closed[2] is None


def test_weights_chosen_on_validation_may_enter_both_and_others_only_the_test(model):
    chosen = model(MEAN + f"    trained_on = ['{VALIDATION}']")
    assert len(submit(chosen, [VALIDATION, "walkers/per-view"])["protocol"].unique()) == 2
    with pytest.raises(GaitbenchError, match="overlap the test subjects"):
        submit(model(MEAN + "    trained_on = ['walkers/per-view']"), VALIDATION)


def test_the_manuals_example_submits_its_best_checkpoint(tmp_path):
    example = Path(__file__).parents[3] / "docs" / "examples" / "own_loop.py"
    done = subprocess.run([sys.executable, example], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    epochs = [line.split()[-1] for line in done.stdout.splitlines() if line.startswith("Epoch")]
    (entry,) = stored_entries()
    assert entry.first.training == f"trained on {VALIDATION}"
    again = submit(example, VALIDATION, parameters={"weights": str(tmp_path / "best.pt")})
    best = max(epochs, key=lambda text: float(text[:-1]))
    assert f"{again.loc['rank1/mean', 'value']:.1%}" == best


@pytest.mark.parametrize("protocol", ["per-view", "known-covariates", "single-to-multi"])
def test_own_distances_replace_the_metric_and_mark_the_result(model, protocol):
    file = model("""
        from scipy.spatial.distance import cdist
        class Upper(Recognizer):
            def embed(self, walk):
                return walk.gei.ravel()
            def distances(self, probes, gallery):
                return cdist(probes[:, 0, :900], gallery[:, 0, :900])
        """)
    plain = model(MEAN.replace("silhouettes.mean(axis=0).ravel()", "gei.ravel()[:900]"), "plain.py")
    own, expected = (submit(one, f"walkers/{protocol}")["value"] for one in (file, plain))
    assert own.to_dict() == pytest.approx(expected[own.index].to_dict(), abs=0.01)
    assert [entry.first.cost["own_distances"] for entry in stored_entries()] == [True, False]


def test_the_order_of_the_embeddings_tells_own_distances_nothing(model):
    body = """
    def distances(self, probes, gallery):
        return abs(np.linspace(0, 1, len(probes))[:, None] - np.linspace(0, 1, len(gallery)))
    """
    assert submit(model(MEAN + body)).loc["rank1/mean", "value"] < 2 / 6


def test_reranking_is_an_entry_of_its_own_that_costs_no_model_time(capfd):
    plain, reranked = submit("gei"), submit("gei", rerank=True)
    assert "180 of 180 walks are in the cache" in capfd.readouterr().err
    assert plain.loc["map/nm", "value"] != reranked.loc["map/nm", "value"]
    assert [entry.first.cost["own_distances"] for entry in stored_entries()] == [False, True]


def test_reranking_of_constants_and_of_a_handful_is_finite():
    assert np.isfinite(k_reciprocal(np.ones((30, 2, 3)), np.ones((40, 2, 3)))).all()
    assert k_reciprocal(np.zeros((1, 1, 1)), np.array([[[5.0]], [[1.0]]])).argmin() == 1


def test_reranking_agrees_with_torchreid():
    from scipy.spatial.distance import cdist

    rng = np.random.default_rng(0)
    points = rng.normal(size=(20, 16))[rng.integers(20, size=300)] + rng.normal(size=(300, 16))
    probes, gallery = points[:80], points[80:]
    pairs = [(probes, gallery), (probes, probes), (gallery, gallery)]

    def run(checkout):
        theirs = retrieval.load(checkout / "torchreid" / "utils", "rerank")
        return {"distances": theirs.re_ranking(*(cdist(*pair) for pair in pairs))}

    expected = from_torchreid("reranking", run)["distances"]
    assert k_reciprocal(probes[:, None], gallery[:, None]) == pytest.approx(expected, abs=1e-5)
