"""Ties get their expected credit, so a model that tells nobody apart scores the chance level."""

import numpy as np
import pytest

import gaitbench
from gaitbench.harness.metrics.identification import reid
from gaitbench.protocols.kinds.scenes.reid import RankedQueries
from tests.driving import submit

CONSTANT = """
class Constant(Recognizer):
    def embed(self, walk):
        return np.ones(2)
"""
UNEVEN = """
dataset = "walkers"
[protocols.uneven]
kind = "identification"
exclude_same = "view"
gallery = [{ subject = "010..013", condition = "nm" }, { subject = "010", condition = "cl" }]
probe = { subject = "010..014", condition = "bg" }
[protocols.together]
kind = "single-to-multi"
test = { subject = "010..013", view = "090" }
gallery = { condition = "nm", run = "1..2" }
probe = { condition = "nm", run = "3..4" }
"""


def test_a_constant_model_scores_the_chance_level(walkers, model, tmp_path):
    (tmp_path / "own.toml").write_text(UNEVEN)
    protocols = ["walkers/per-view", "walkers/unknown-covariates", str(tmp_path / "own.toml")]
    submit(model(CONSTANT), protocols)
    entries = gaitbench.list_entries()
    assert len(entries) == 4
    for entry in entries:
        chance = entry.board.chance
        assert set(entry.headline) <= chance.keys()
        exact = {name: level for name, level in chance.items() if not name.startswith("tar-")}
        assert {name: entry.estimate(name).value for name in exact} == pytest.approx(exact)
        assert not [name for name in chance if name.startswith(("loss", "gap", "fnir"))]
    per_view = gaitbench.list_entries("walkers/per-view")[0].board.chance
    assert per_view["rank1/cl/090"] == pytest.approx(1 / 6)
    assert {"map/nm", "minp/nm", "rank5/nm", "eer/nm"} <= per_view.keys()


@pytest.mark.parametrize("form", ["market", "single-shot"])
def test_equal_distances_between_crops_score_the_chance_level(form):
    people, queries, gallery = np.array([0, 1, 3, 0, 0, 0, 1, 1, 2]), np.arange(3), np.arange(3, 9)
    cameras = np.array(list("aab")), np.array(list("abbaba"))
    match = getattr(reid, form.replace("-", "_"))
    matches = match(np.zeros((3, 6)), people[queries], people[gallery], cameras=cameras)
    ranked = RankedQueries(form, queries, gallery, matches, cameras)
    for metric, credit in {
        "rank1": matches.cmc[:, 0],
        "rank2": matches.cmc[:, 1],
        "map": matches.ap,
    }.items():
        assert ranked.at_random(people, metric) == pytest.approx(credit)
