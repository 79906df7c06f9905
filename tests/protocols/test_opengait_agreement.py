"""Each protocol that OpenGait also has, beside its evaluator on the same embeddings.

Its splits are read from its own files, and its labels are made into ours as the readers do it.
"""

import json
from itertools import product
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from benchmarks.opengait_evaluator import load, rank1_cells
from gaitbench.harness.execution.requests import Outputs
from gaitbench.protocols.datasets import with_split
from gaitbench.protocols.datasets.walkers import Walkers, casia_b_keys, ou_mvlp_keys
from gaitbench.protocols.protocol import one_protocol

LABELS = ["subject", "condition", "run", "view"]
ROUNDING = 0.00501  # OpenGait rounds each cell to 0.01 points.


@pytest.fixture(scope="module")
def peer(opengait):
    # Threads only wait for each other over these many small matrices.
    with threadpool_limits(1):
        yield load(opengait)


def listed(opengait, name):
    path = opengait / "datasets" / name / f"{name}.json"
    return path, json.loads(path.read_text())


def table(keys, kept=1.0):
    walks = pd.DataFrame(list(keys), columns=LABELS)
    return walks[np.random.default_rng(1).random(len(walks)) < kept].reset_index(drop=True)


def embed(walks, parts=2):
    """Return `[walks, parts, channels]`, in which some probes are right and some are wrong."""
    rng = np.random.default_rng(0)
    subjects, shape = pd.factorize(walks["subject"])[0], (parts, 12 // parts)
    people = rng.normal(size=(subjects.max() + 1, *shape))
    return (people[subjects] + 0.7 * rng.normal(size=(len(walks), *shape))).astype(np.float32)


def ours(name, walks, embeddings, metric="euclidean"):
    applied = one_protocol(name).over(walks, None)
    outputs = Outputs(embeddings, applied.split.test, metric)
    return applied.protocol.kind.score(applied.walks, applied.split, "recognizer", [outputs])


def theirs(walks, embeddings, tested, kind, view="{view}"):
    """Return the test subjects' walks as OpenGait holds them: (label, type, view), parts last."""
    rows = walks["subject"].isin(tested).to_numpy()
    records = walks[rows].to_dict("records")
    return {
        # In float64, so that its shortcut for distances can't turn a near tie.
        "embeddings": embeddings[rows].transpose(0, 2, 1).astype(np.float64),
        "labels": [walk["subject"] for walk in records],
        "types": [kind.format(**walk) for walk in records],
        "views": [view.format(**walk) for walk in records],
    }


def percent(card, metric):
    value = 100 * card.metrics[metric].value
    assert 2 < value < 99.5, "Embeddings that are all right or all wrong would prove nothing."
    return value


def assert_same_cells(card, names, cells):
    matrices = {matrix.name: matrix.values for matrix in card.matrices}
    assert sorted(matrices) == sorted(f"rank1/{name}" for name in names)
    for name, expected in zip(names, cells, strict=True):
        found = 100 * np.array(matrices[f"rank1/{name}"], float)
        np.testing.assert_allclose(found, expected, atol=ROUNDING, rtol=0)
        cross_view = expected[~np.eye(len(expected), dtype=bool)].mean()
        assert percent(card, f"rank1/{name}") == pytest.approx(cross_view, abs=ROUNDING)


def assert_same_pooled(card, names, results):
    for name, (metric, key) in product(names, [("rank1", "Rank@1"), ("map", "mAP")]):
        expected = results[f"scalar/test_accuracy/{name.upper()}-{key}"]
        assert percent(card, f"{metric}/{name}") == pytest.approx(expected, abs=ROUNDING)


@pytest.mark.parametrize(
    ("name", "first_tested", "parts", "metric"),
    [
        *product(["lt"], [75], [1, 4], ["euclidean", "cosine"]),
        ("mt", 63, 2, "euclidean"),
        ("st", 25, 1, "cosine"),
    ],
)
def test_casia_b_agrees_in_every_cell(peer, opengait, name, first_tested, parts, metric):
    walks = table(casia_b_keys())
    tested = [f"{subject:03d}" for subject in range(first_tested, 125)]
    if name == "lt":
        assert tested == listed(opengait, "CASIA-B")[1]["TEST_SET"]
    embeddings = embed(walks, parts)
    data = theirs(walks, embeddings, tested, "{condition}-{run}")
    card = ours(f"casia-b/{name}", walks, embeddings, metric)
    assert_same_cells(card, ["nm", "bg", "cl"], rank1_cells(peer, data, "CASIA-B", metric))


@pytest.mark.parametrize(("parts", "metric"), [(1, "euclidean"), (4, "cosine")])
def test_pooled_casia_b_agrees(peer, opengait, parts, metric):
    walks = table(casia_b_keys())
    embeddings, tested = embed(walks, parts), listed(opengait, "CASIA-B")[1]["TEST_SET"]
    data = theirs(walks, embeddings, tested, "{condition}-{run}")
    results = peer.evaluate_indoor_dataset(data, "CASIA-B", metric[:3], cross_view_gallery=True)
    card = ours("casia-b/pooled", walks, embeddings, metric)
    assert_same_pooled(card, ["nm", "bg", "cl"], results)


def test_ou_mvlp_agrees_where_probes_are_not_enrolled(peer, opengait):
    walks = table(ou_mvlp_keys(Walkers(subjects=120)))
    embeddings = embed(walks)
    data = theirs(walks, embeddings, listed(opengait, "OUMVLP")[1]["TEST_SET"], "{run}")
    card = ours("ou-mvlp/per-view", walks, embeddings)
    assert_same_cells(card, ["nm"], rank1_cells(peer, data, "OUMVLP", "euclidean"))
    assert percent(card, "rank1-enrolled/nm") > percent(card, "rank1/nm") + 1


def test_pooled_ou_mvlp_agrees_where_probes_are_not_enrolled(peer, opengait):
    walks = table(ou_mvlp_keys(Walkers(subjects=120)))
    walks = walks.query("subject != '00004' or run == '00'").reset_index(drop=True)
    embeddings = embed(walks)
    data = theirs(walks, embeddings, listed(opengait, "OUMVLP")[1]["TEST_SET"], "{run}")
    results = peer.evaluate_indoor_dataset(data, "OUMVLP", "euc", cross_view_gallery=True)
    assert_same_pooled(ours("ou-mvlp/pooled", walks, embeddings), ["nm"], results)


@pytest.mark.parametrize(
    ("name", "folder"),
    [("ou-mvlp/per-view", "OUMVLP"), ("ou-mvlp/pooled", "OUMVLP"), ("ccpg/clothing", "CCPG")],
)
def test_numbered_splits_hold_the_subjects_that_it_lists(opengait, name, folder):
    lists = listed(opengait, folder)[1]
    walks = table(product(lists["TRAIN_SET"] + lists["TEST_SET"], ["U0_D0"], ["00"], ["000"]))
    split = one_protocol(name).kind.split(walks)
    assert walks["subject"][split.train].tolist() == lists["TRAIN_SET"]
    assert walks["subject"][split.test].tolist() == lists["TEST_SET"]


def test_gait3d_agrees_and_skips_probes_with_no_other_walk(peer, opengait, monkeypatch):
    path, lists = listed(opengait, "Gait3D")
    probes = [name.split("-") for name in lists["PROBE_SET"][:300]]
    subjects = [subject for subject, _, _ in probes] + lists["TRAIN_SET"][:50]
    others = table(product(subjects, [""], ["seq0", "seq1"], ["camid99_videoid1"]), kept=0.7)
    walks = pd.concat([table((s, "", run, view) for s, view, run in probes), others])
    walks = with_split("gait3d", walks.reset_index(drop=True), path)
    embeddings = embed(walks)
    monkeypatch.chdir(opengait)  # It reads the probes from there.
    data = theirs(walks, embeddings, lists["TEST_SET"], "{view}", "{run}")
    results = peer.evaluate_Gait3D(data, "Gait3D")
    card = ours("gait3d/wild", walks, embeddings)
    assert not set(subjects[:300]) <= set(others["subject"])
    for key in ["Rank-1", "Rank-5", "Rank-10", "mAP", "mINP"]:
        found = percent(card, key.lower().replace("-", ""))
        assert found == pytest.approx(results[f"scalar/test_accuracy/{key}"], abs=1e-4)


def test_ccpg_agrees_per_camera_and_pooled(peer, opengait):
    subjects = [f"{subject:03d}" for subject in range(90, 150)]
    outfits = ["U0_D0", "U0_D0_BG", "U1_D1", "U2_D2", "U3_D3", "U0_D3", "U1_D0"]
    # So sparse that some probes have no match, or only one from their own camera.
    walks = table(product(subjects, outfits, "01", ["01", "02", "03", "10"]), kept=0.35)
    embeddings, tested = embed(walks), listed(opengait, "CCPG")[1]["TEST_SET"]
    data = theirs(walks, embeddings, tested, "{condition}", "{view}_{run}")
    with mock.patch.object(peer, "evaluate_many", wraps=peer.evaluate_many) as pooled:
        cells = list(peer.evaluate_CCPG(data, "CCPG").values())
    names = ["cl", "up", "dn", "bg"]
    assert_same_cells(ours("ccpg/clothing", walks, embeddings), names, cells)

    card = ours("ccpg/pooled", walks, embeddings)
    for name, call in zip(names, pooled.call_args_list, strict=True):
        cmc, ap, inp = peer.evaluate_many(*call.args)  # It only logs these.
        for metric, rate in {"rank1": cmc[0], "rank5": cmc[4], "map": ap, "minp": inp}.items():
            assert percent(card, f"{metric}/{name}") == pytest.approx(100 * rate, abs=1e-4)


def test_sustech1k_agrees_on_its_overlapping_sets(peer, opengait):
    path, lists = listed(opengait, "SUSTech1K")
    subjects = lists["TEST_SET"][:40] + lists["TRAIN_SET"][:10]
    takes = [
        "00-nm",
        "01-nm",
        "01-bg-cr",
        "01-ub",
        "02-nm",
        "02-cl-nt",
        "03-uf-oc",
        "04-cr",
        "05-bg",
    ]
    views = ["000", "000-far", "090", "090-near", "315"]
    keys = ((s, take[3:], take[:2], view) for s, take, view in product(subjects, takes, views))
    walks = with_split("sustech1k", table(keys, kept=0.8), path)
    embeddings = embed(walks)
    data = theirs(walks, embeddings, lists["TEST_SET"], "{run}-{condition}")
    cells = rank1_cells(peer, data, "SUSTech1K", "euclidean")  # ranks 1 to 5, in turn
    names = ["nm", "bg", "cl", "cr", "ub", "uf", "oc", "nt", "overall"]
    card = ours("sustech1k/covariates", walks, embeddings)
    assert_same_cells(card, names, cells[: len(names)])
    for name, fifth in zip(names, cells[-len(names) :], strict=True):
        assert percent(card, f"rank5/{name}") == pytest.approx(peer.de_diag(fifth), abs=ROUNDING)
    assert card.headline[0] == "rank1/overall"
