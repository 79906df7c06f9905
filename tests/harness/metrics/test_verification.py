from functools import cache

import numpy as np
import pytest
from sklearn.metrics import roc_curve

from gaitbench.harness.metrics.identification import matching
from gaitbench.harness.metrics.identification.matching import EmbeddingSpace
from gaitbench.harness.metrics.verification import collectors, impostors
from gaitbench.harness.metrics.verification.collectors import ScoreCollector
from gaitbench.harness.metrics.verification.det import DetCurve
from gaitbench.harness.metrics.verification.weighted_distances import WeightedDistances, thin
from tests.harness.metrics import reference

SUBJECTS = np.arange(900) % 100
PROBES, GALLERIES = np.arange(700), [np.arange(700, 800), np.arange(800, 895)]
CASES = [*reference.HARD, "whole numbers"]


def embed(case):
    if case == "whole numbers":
        return np.sign(reference.embed(SUBJECTS, (1, 16), noise=0.8))
    return reference.embed(SUBJECTS, (2, 8), case, noise=0.8)


def collect(embeddings, metric, sets, galleries=GALLERIES, seed=0, device=None):
    space = EmbeddingSpace(embeddings, metric, device=device)
    result = ScoreCollector(SUBJECTS, seed=seed)
    for gallery in galleries:
        space.match(PROBES, gallery, SUBJECTS, collector=result.of(sets))
    return result


@cache
def exact_curves(case, metric):
    """Return the verification and open-set curves of all the probes."""
    genuine, impostor, searches = [], [], []
    for gallery in GALLERIES:
        matrix = reference.distances(embed(case), metric, PROBES, gallery)
        true = SUBJECTS[PROBES, None] == SUBJECTS[gallery]
        genuine.append(matrix[true])
        impostor.append(matrix[~true])
        present = ~np.isin(SUBJECTS[gallery], ScoreCollector(SUBJECTS).absent)
        for distance, own in zip(matrix[:, present], true[:, present], strict=True):
            searches.append((own.any(), distance.min(), own[distance == distance.min()].mean()))
    mated, nearest, credit = map(np.array, zip(*searches, strict=True))
    pairs = reference.curve(np.concatenate(genuine), np.concatenate(impostor))
    return pairs, reference.curve(nearest[mated], nearest[~mated], credit[mated])


def assert_verifies(got, curve, tolerance=0.002):
    assert got.eer.value == pytest.approx(reference.equal_error(*curve), abs=tolerance)
    for rate, misses in [*got.det, *((r, 1 - e.value) for r, e in got.true_accepts.items())]:
        assert misses == pytest.approx(reference.misses_at(rate, *curve), abs=tolerance)


@pytest.mark.parametrize("path", ["numpy", "int8", "torch"], indirect=True)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("case", CASES)
def test_figures_pooled_over_matches_agree_with_every_pair_sorted(case, metric, path, monkeypatch):
    monkeypatch.setattr(collectors, "_WAITING_SCORES", 10_000)
    monkeypatch.setattr("gaitbench.harness.metrics.verification.det._REPLICATES", 20)
    result = collect(embed(case), metric, {"all": PROBES >= 0})
    pairs, searches = exact_curves(case, metric)
    assert_verifies(result.verification("all"), pairs)
    assert result.open_set("all")[0.1].value == pytest.approx(reference.misses_at(0.1, *searches))


@pytest.mark.parametrize("path", ["numpy", "torch"], indirect=True)
def test_sampling_the_far_impostors_keeps_the_near_ones_exact(path, monkeypatch):
    monkeypatch.setattr(impostors, "_SAMPLED_PAIRS", 20_000)
    got = collect(embed("plain"), "euclidean", {"all": PROBES >= 0}).verification("all")
    curve = exact_curves("plain", "euclidean")[0]
    assert_verifies(got, curve, tolerance=0.005)  # This sample is a fiftieth of the usual least.
    for rate in (1e-3, 1e-4):
        assert 1 - got.true_accepts[rate].value == pytest.approx(reference.misses_at(rate, *curve))


def test_joining_the_blocks_of_a_small_gallery_changes_no_figure(monkeypatch):
    sets = {"early": PROBES < 400, "late": PROBES >= 300}
    joined = collect(embed("plain"), "euclidean", sets)
    monkeypatch.setattr(matching, "_MOST_JOINED", 1)
    apart = collect(embed("plain"), "euclidean", sets)
    for name in sets:
        np.testing.assert_equal(vars(joined.verification(name)), vars(apart.verification(name)))
        assert joined.open_set(name) == apart.open_set(name)


def test_the_reference_curve_is_scikit_learns():
    genuine, impostor = np.random.default_rng(0).integers([[0], [5]], 30, (2, 200))
    false, true, _ = roc_curve(
        np.arange(400) < 200, -np.append(genuine, impostor), drop_intermediate=False
    )
    np.testing.assert_allclose(reference.curve(genuine, impostor), [false, 1 - true])


def test_a_probe_counts_in_each_set_that_lists_it_and_in_no_other():
    embeddings = embed("plain")
    sets = {"early": PROBES < 400, "late": (PROBES >= 300) & (PROBES < 600), "none": PROBES < 0}
    result = collect(embeddings, "euclidean", sets, GALLERIES[:1])
    for name in ("early", "late"):
        matrix = reference.distances(embeddings, "euclidean", PROBES[sets[name]], GALLERIES[0])
        true = SUBJECTS[PROBES[sets[name]], None] == SUBJECTS[GALLERIES[0]]
        eer = reference.equal_error(*reference.curve(matrix[true], matrix[~true]))
        assert result.verification(name).eer.value == pytest.approx(eer, abs=2e-4)
    nothing = result.verification("none")
    assert (nothing.eer, nothing.det.shape) == (None, (0, 2))
    assert set(result.open_set("none").values()) == {None}


def test_a_tally_changes_nothing_that_the_match_returns(path):
    space = EmbeddingSpace(embed("duplicates"), "euclidean")
    share = ScoreCollector(SUBJECTS, absent_share=0.5).of({"all": PROBES >= 0})
    alone, tallied = (
        space.match(PROBES, GALLERIES[0], SUBJECTS, collector=t) for t in (None, share)
    )
    np.testing.assert_equal(vars(alone), vars(tallied))


def test_a_rate_needs_ten_false_accepts_and_an_interval_needs_subjects():
    few = collect(embed("plain"), "euclidean", {"few": SUBJECTS[PROBES] < 4}).verification("few")
    assert [rate for rate, found in few.true_accepts.items() if found] == [1e-2]  # 5,404 pairs
    assert (few.eer.low, few.true_accepts[1e-2].high) == (None, None)


def test_a_perfect_score_still_has_an_interval():
    result = collect(reference.embed(SUBJECTS, (2, 8), noise=0.01), "cosine", {"all": PROBES >= 0})
    for found in (result.verification("all").eer, result.open_set("all")[0.1]):
        assert (found.value, found.low) == (0, 0)
        assert 0.01 < found.high < 0.06


def test_the_seed_fixes_the_absent_subjects_and_the_intervals():
    first, again, other = (
        collect(embed("plain"), "euclidean", {"all": PROBES >= 0}, seed=seed) for seed in (1, 1, 2)
    )
    assert len(first.absent) == 20
    assert first.open_set("all") == again.open_set("all") != other.open_set("all")


def test_a_mask_over_other_probes_is_refused():
    with pytest.raises(ValueError, match="mask of 700 probes"):
        collect(embed("plain"), "euclidean", {"all": np.ones(900, bool)})


def test_thinning_moves_no_count_by_more_than_half_a_run():
    distance = np.random.default_rng(0).lognormal(sigma=20, size=200_000)
    kept, weight = thin(distance, np.ones(len(distance)), 100)
    counts = np.append(0, np.cumsum(weight))[
        distance[kept].searchsorted(np.sort(distance), "right")
    ]
    assert len(kept) < 900
    assert counts[:100].tolist() == list(range(1, 101))
    assert (abs(counts - np.arange(1, 200_001)) <= 1 + counts / 199).all()


def test_intervals_cover_the_truth_when_the_threshold_is_what_varies():
    # Every subject's genuine scores are alike, so an interval at a fixed threshold is too narrow.
    rng, left, right = np.random.default_rng(0), *np.nonzero(~np.eye(40, dtype=bool))
    subject, covered = np.arange(40).repeat(100), 0
    for _ in range(40):
        lure = rng.normal(size=40) * 0.5
        impostor = lure[left] + lure[right] + rng.normal(size=len(left)) * 0.5**0.5
        genuine = WeightedDistances(rng.normal(size=4000) - 1.2816, np.ones(4000), subject, subject)
        found = DetCurve(
            genuine, WeightedDistances(impostor, np.ones(len(left)), left, right), 0
        ).misses_at(0.1)
        covered += found.low <= 0.5 <= found.high
        assert found.high - found.low < 0.45
    assert covered >= 35


def test_ordinary_embeddings_are_tallied_without_measuring_their_pairs(monkeypatch):
    verdicts, judge = [], impostors.trustworthy
    monkeypatch.setattr(impostors, "trustworthy", lambda *a: verdicts.append(judge(*a)) or True)
    collect(embed("plain"), "euclidean", {"all": PROBES >= 0})
    assert verdicts == [True] * 6
