import numpy as np
import pytest

from gaitbench.submissions.flow_imbo import feature_selection
from gaitbench.submissions.flow_imbo.butterfly_search import search
from gaitbench.submissions.flow_imbo.feature_selection import butterfly_masks, density, fusion_mask
from gaitbench.submissions.flow_imbo.neighbour_error import NeighbourError
from tests.submissions.flow_imbo import reference


def examples(rows=400, width=40, seed=0):
    """Three classes that differ in the first five features; the last ten are loud noise."""
    rng = np.random.default_rng(seed)
    targets, features = np.arange(rows) // 4 % 3, rng.normal(size=(rows, width))
    features[:, :5] += targets[:, None]
    features[:, -10:] *= 4
    return features.astype(np.float32), targets, np.arange(rows) // 4


def test_fusion_drops_only_the_column_whose_mean_exceeds_its_density():
    assert density(np.array([0, 4]), 1, 3**0.5) == pytest.approx([0.195, 0.051], abs=5e-4)
    assert fusion_mask(np.tile([0, 0, 0, 4], (6, 1))).tolist() == [True, True, True, False]


@pytest.mark.parametrize("row", [[2, 2, 2], [5, 6, 7]], ids=["no spread", "none passes"])
def test_fusion_keeps_everything_rather_than_nothing(row):
    assert fusion_mask(np.tile(row, (4, 1))).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_search_recovers_a_hidden_mask(seed):
    rng = np.random.default_rng(seed)
    hidden = rng.random(20) > 0.5
    *_, (best, _) = search(lambda x, _: ((x > 0.5) != hidden).sum(), 20, 0.25, rng)
    np.testing.assert_array_equal(best > 0.5, hidden)


@pytest.mark.parametrize("seed", range(5))
def test_the_search_descends_a_bowl_and_never_climbs(seed):
    steps = search(lambda x, _: ((x - 0.3) ** 2).sum(), 5, 0.25, np.random.default_rng(seed))
    costs = [cost for _, cost in steps]
    assert len(costs) == 201
    assert costs == sorted(costs, reverse=True)
    assert costs[-1] < 1e-4 < costs[0]


@pytest.mark.parametrize("separation", [0, 2], ids=["hard", "reaches no error"])
def test_the_search_takes_the_same_steps_as_the_plain_one(separation):
    features, targets, walks = examples()
    features[:, :5] += separation * targets[:, None]
    found = list(butterfly_masks(features, targets, walks, np.random.default_rng(1), 12, 25))

    rng = np.random.default_rng(1)
    held = feature_selection.validation_frames(walks, rng)
    best, history = reference.search(
        lambda x: reference.neighbour_error(features, targets, held, x > 0.5),
        *(40, float(np.abs(features - features.mean()).mean()), rng, 12, 25),
    )
    assert history[-1] < history[0]
    assert (len(found) < len(history)) == bool(separation)
    assert [error for _, error in found] == history[: len(found)]
    np.testing.assert_array_equal(found[-1][0], best > 0.5)


def test_the_search_keeps_the_signal_and_drops_the_noise():
    *_, (mask, _) = butterfly_masks(*examples(), np.random.default_rng(0), 30, 40)
    assert mask[:5].mean() >= 0.8
    assert mask[-10:].mean() <= 0.2


@pytest.mark.parametrize("kind", ["plain", "offset", "ties", "tight clusters", "constant"])
def test_the_error_is_that_of_exact_distances(kind):
    features, targets, _ = examples(600)
    rng = np.random.default_rng(2)
    features = {
        "plain": features,
        "offset": features + 1e4,
        "ties": np.sign(features),
        "tight clusters": features + np.float32(1e4) * rng.integers(2, size=(600, 1), dtype="i1"),
        "constant": features * 0,
    }[kind]
    held = rng.random(600) < 0.4
    error = NeighbourError(features, targets, held)
    for chosen in [*(rng.random((6, 40)) < 0.5), np.zeros(40, bool)]:
        assert error(chosen) == reference.neighbour_error(features, targets, held, chosen)


def test_giving_up_on_a_loser_leaves_its_true_error_to_be_found():
    features, targets, _ = examples(900)
    held, chosen = np.arange(900) < 500, np.ones(40, bool)
    exact = reference.neighbour_error(features, targets, held, chosen)
    error = NeighbourError(features, targets, held)
    assert 0.01 <= error(chosen, 0.01) < exact
    assert error(chosen, exact + 1e-9) == exact


def test_whole_walks_are_held_out():
    walks = np.repeat(np.arange(20), 5)
    held = feature_selection.validation_frames(walks, np.random.default_rng(0))
    assert len(set(walks[held])) == 6
    assert not set(walks[held]) & set(walks[~held])


def test_one_walk_is_not_searched():
    features, targets, _ = examples(8)
    assert not list(butterfly_masks(features, targets, np.zeros(8), np.random.default_rng(0), 6, 3))
