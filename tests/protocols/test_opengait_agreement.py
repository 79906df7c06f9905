"""Each protocol that OpenGait also has, compared with its evaluator on the same embeddings.

OpenGait's results are recorded, so no checkout is needed. See `tests/peers.py`.
"""

import json
from itertools import product
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from benchmarks.opengait_evaluator import load, rank1_cells
from gaitbench.harness.execution.messages import Outputs
from gaitbench.protocols.datasets import with_split
from gaitbench.protocols.datasets.walkers import Walkers, casia_b_keys, ou_mvlp_keys
from gaitbench.protocols.protocol import one_protocol
from tests.peers import digest, from_opengait

LABELS = ["subject", "condition", "run", "view"]
OU_MVLP_TESTED = [*(f"{subject:05d}" for subject in range(2, 10307, 2)), "10307"]
ROUNDING = 0.00501  # OpenGait rounds each cell to 0.01 points.


def evaluated(name, evaluate):
    """Return the recorded result of `evaluate(OpenGait's evaluator module)`."""

    def run(checkout):
        # Threads only wait for each other over these many small matrices.
        with threadpool_limits(1):
            return evaluate(load(checkout))

    return from_opengait(name, run)


def cells_of(name, data, dataset, metric="euclidean"):
    """Return OpenGait's percentages, as `[probe set, probe view, gallery view]`."""
    results = evaluated(name, lambda peer: {"cells": rank1_cells(peer, data, dataset, metric)})
    return results["cells"]


def pooled_of(name, data, dataset, metric="euclidean"):
    def evaluate(peer):
        return peer.evaluate_indoor_dataset(data, dataset, metric[:3], cross_view_gallery=True)

    return evaluated(name, evaluate)


def listed(checkout, dataset):
    path = checkout / "datasets" / dataset / f"{dataset}.json"
    return path, json.loads(path.read_text())


def numbered(start, stop, digits, step=1):
    return [f"{number:0{digits}d}" for number in range(start, stop, step)]


def assert_listed(dataset, **sides):
    """Check lists of subjects against the hashes of those in OpenGait's split file."""

    def run(checkout):
        lists = listed(checkout, dataset)[1]
        return {side: digest(lists[side]) for side in ("TRAIN_SET", "TEST_SET")}

    recorded = from_opengait(f"subjects-{dataset.lower()}", run)
    for side, subjects in sides.items():
        assert digest(subjects) == recorded[side].tolist()


def split_file(folder, dataset, **lists):
    """Write a split of our own, in OpenGait's format and at its usual path."""
    path = folder / "datasets" / dataset / f"{dataset}.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(lists))
    return path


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
    return applied.protocol.kind.score(applied.walks, applied.split, [outputs])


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
def test_casia_b_agrees_in_every_cell(name, first_tested, parts, metric):
    walks, tested = table(casia_b_keys()), numbered(first_tested, 125, 3)
    if name == "lt":
        assert_listed("CASIA-B", TEST_SET=tested)
    embeddings = embed(walks, parts)
    data = theirs(walks, embeddings, tested, "{condition}-{run}")
    cells = cells_of(f"casia-b-{name}-{parts}-{metric}", data, "CASIA-B", metric)
    assert_same_cells(ours(f"casia-b/{name}", walks, embeddings, metric), ["nm", "bg", "cl"], cells)


@pytest.mark.parametrize(("parts", "metric"), [(1, "euclidean"), (4, "cosine")])
def test_pooled_casia_b_agrees(parts, metric):
    walks = table(casia_b_keys())
    embeddings = embed(walks, parts)
    data = theirs(walks, embeddings, numbered(75, 125, 3), "{condition}-{run}")
    results = pooled_of(f"casia-b-pooled-{parts}-{metric}", data, "CASIA-B", metric)
    card = ours("casia-b/pooled", walks, embeddings, metric)
    assert_same_pooled(card, ["nm", "bg", "cl"], results)


def test_ou_mvlp_agrees_where_probes_are_not_enrolled():
    assert_listed("OUMVLP", TEST_SET=OU_MVLP_TESTED)
    walks = table(ou_mvlp_keys(Walkers(subjects=120)))
    embeddings = embed(walks)
    data = theirs(walks, embeddings, OU_MVLP_TESTED, "{run}")
    card = ours("ou-mvlp/per-view", walks, embeddings)
    assert_same_cells(card, ["nm"], cells_of("ou-mvlp-per-view", data, "OUMVLP"))
    assert percent(card, "rank1-enrolled/nm") > percent(card, "rank1/nm") + 1


def test_pooled_ou_mvlp_agrees_where_probes_are_not_enrolled():
    walks = table(ou_mvlp_keys(Walkers(subjects=120)))
    walks = walks.query("subject != '00004' or run == '00'").reset_index(drop=True)
    embeddings = embed(walks)
    data = theirs(walks, embeddings, OU_MVLP_TESTED, "{run}")
    results = pooled_of("ou-mvlp-pooled", data, "OUMVLP")
    assert_same_pooled(ours("ou-mvlp/pooled", walks, embeddings), ["nm"], results)


@pytest.mark.parametrize(
    ("name", "dataset", "numbers"),
    [
        ("ou-mvlp/per-view", "OUMVLP", (1, 10308, 5)),
        ("ou-mvlp/pooled", "OUMVLP", (1, 10308, 5)),
        ("ccpg/clothing", "CCPG", (0, 200, 3)),
    ],
)
def test_numbered_splits_hold_the_subjects_that_it_lists(name, dataset, numbers):
    walks = table(product(numbered(*numbers), ["U0_D0"], ["00"], ["000"]))
    split, subjects = one_protocol(name).kind.split(walks), walks["subject"]
    assert_listed(dataset, TRAIN_SET=subjects[split.train], TEST_SET=subjects[split.test])


def test_gait3d_agrees_and_skips_probes_with_no_other_walk(tmp_path, monkeypatch):
    tested, trained = numbered(0, 600, 4, step=2), numbered(1, 100, 4, step=2)
    probes = [(subject, f"camid{n % 39}_videoid2", "seq0") for n, subject in enumerate(tested)]
    names = ["-".join(probe) for probe in probes]
    path = split_file(tmp_path, "Gait3D", PROBE_SET=names, TEST_SET=tested, TRAIN_SET=trained)
    others = table(product(tested + trained, [""], ["seq0", "seq1"], ["camid99_videoid1"]), 0.7)
    walks = pd.concat([table((s, "", run, view) for s, view, run in probes), others])
    walks = with_split("gait3d", walks.reset_index(drop=True), path)
    embeddings = embed(walks)
    monkeypatch.chdir(tmp_path)  # It reads the probes from there.
    data = theirs(walks, embeddings, tested, "{view}", "{run}")
    results = evaluated("gait3d", lambda peer: peer.evaluate_Gait3D(data, "Gait3D"))
    card = ours("gait3d/wild", walks, embeddings)
    assert not set(tested) <= set(others["subject"])
    for key in ["Rank-1", "Rank-5", "Rank-10", "mAP", "mINP"]:
        found = percent(card, key.lower().replace("-", ""))
        assert found == pytest.approx(results[f"scalar/test_accuracy/{key}"], abs=1e-4)


@pytest.mark.parametrize(("dataset", "name"), [("Gait3D", "wild"), ("SUSTech1K", "covariates")])
def test_the_real_split_files_are_read(opengait, dataset, name):
    path, lists = listed(opengait, dataset)
    probes = [probe.split("-") for probe in lists.get("PROBE_SET", [])]
    keys = [(subject, "", run, view) for subject, view, run in probes]
    keys += product(lists["TRAIN_SET"] + lists["TEST_SET"], ["nm"], ["00", "01"], ["000"])
    walks = with_split(dataset.lower(), table(keys), path)
    split = one_protocol(f"{dataset.lower()}/{name}").kind.split(walks)
    assert set(walks["subject"][split.train]) == set(lists["TRAIN_SET"])
    assert set(walks["subject"][split.test]) == set(lists["TEST_SET"])
    if probes:
        assert sorted(split.probes) == list(range(len(probes)))


def test_ccpg_agrees_per_camera_and_pooled():
    outfits = ["U0_D0", "U0_D0_BG", "U1_D1", "U2_D2", "U3_D3", "U0_D3", "U1_D0"]
    # So sparse that some probes have no match, or only one from their own camera.
    walks = table(product(numbered(90, 150, 3), outfits, "01", ["01", "02", "03", "10"]), kept=0.35)
    embeddings = embed(walks)
    data = theirs(walks, embeddings, numbered(100, 200, 3), "{condition}", "{view}_{run}")

    def evaluate(peer):
        with mock.patch.object(peer, "evaluate_many", wraps=peer.evaluate_many) as pooled:
            cells = list(peer.evaluate_CCPG(data, "CCPG").values())
        # It only logs the pooled scores, so they are computed again.
        scores = [peer.evaluate_many(*call.args) for call in pooled.call_args_list]
        return {"cells": cells, "pooled": [[cmc[0], cmc[4], ap, inp] for cmc, ap, inp in scores]}

    results, names = evaluated("ccpg", evaluate), ["cl", "up", "dn", "bg"]
    assert_same_cells(ours("ccpg/clothing", walks, embeddings), names, results["cells"])
    card = ours("ccpg/pooled", walks, embeddings)
    for name, rates in zip(names, results["pooled"], strict=True):
        for metric, rate in zip(["rank1", "rank5", "map", "minp"], rates, strict=True):
            assert percent(card, f"{metric}/{name}") == pytest.approx(100 * rate, abs=1e-4)


def test_sustech1k_agrees_on_its_overlapping_sets(tmp_path):
    tested, trained = numbered(0, 80, 4, step=2), numbered(1, 20, 4, step=2)
    path = split_file(tmp_path, "SUSTech1K", TEST_SET=tested, TRAIN_SET=trained)
    takes = ["00-nm", "01-nm", "01-bg-cr", "01-ub", "02-nm"]
    takes += ["02-cl-nt", "03-uf-oc", "04-cr", "05-bg"]
    views = ["000", "000-far", "090", "090-near", "315"]
    keys = ((s, take[3:], take[:2], v) for s, take, v in product(tested + trained, takes, views))
    walks = with_split("sustech1k", table(keys, kept=0.8), path)
    embeddings = embed(walks)
    data = theirs(walks, embeddings, tested, "{run}-{condition}")
    names = ["nm", "bg", "cl", "cr", "ub", "uf", "oc", "nt", "overall"]

    def evaluate(peer):
        cells = rank1_cells(peer, data, "SUSTech1K", "euclidean")  # ranks 1 to 5, in turn
        fifth = [peer.de_diag(each) for each in cells[-len(names) :]]
        return {"cells": cells[: len(names)], "rank5": fifth}

    results = evaluated("sustech1k", evaluate)
    card = ours("sustech1k/covariates", walks, embeddings)
    assert_same_cells(card, names, results["cells"])
    for name, fifth in zip(names, results["rank5"], strict=True):
        assert percent(card, f"rank5/{name}") == pytest.approx(fifth, abs=ROUNDING)
    assert card.headline[0] == "rank1/overall"


def test_casia_e_agrees_in_every_cell_but_those_of_view_270():
    assert_listed("CASIA-E", TRAIN_SET=numbered(1, 201, 3), TEST_SET=numbered(201, 1015, 3))
    scenes = ["scene1", "scene2", "scene3", "scene3_s"]
    runs = ["-".join(parts) for parts in product("HL", scenes, "12")]
    subjects = [*numbered(198, 225, 3), "1000", "1014"]
    walks = table(product(subjects, ["nm", "bg", "cl"], runs, ["000", "090", "135", "270"]), 0.5)
    walks = walks.query("subject != '203' or condition != 'nm'").reset_index(drop=True)
    embeddings = embed(walks)
    typed = walks.assign(
        kind=[f"{w.run[:-2]}-{w.condition}-{w.run[-1]}" for w in walks.itertuples()]
    )
    data = theirs(typed, embeddings, numbered(201, 1015, 3), "{kind}")
    card = ours("casia-e/per-view", walks, embeddings)
    assert_same_cells(card, ["nm", "bg", "cl"], cells_of("casia-e", data, "CASIA-E"))


LISTED = {
    "CCGR-MINI": ("ccgr-mini/covariates", ("{subject}", "{type}", "", "{view}"), "NM9", "0_9.avi"),
    "FreeGait": ("freegait/wild", ("{subject}", "", "{view}", "{type}"), "devid_9", "seq_99"),
}


def listed_walks(dataset, lists, path):
    """Return most of the listed walks and some others, with our labels and with OpenGait's."""
    name, form, kind, view = LISTED[dataset]
    named = [walk.split("-") for walk in lists.get("PROBE_SET", []) + lists["GALLERY_SET"]]
    named += [[subject, kind, view] for subject in lists["TRAIN_SET"] + lists["TEST_SET"]]
    records = [dict(zip(["subject", "type", "view"], walk, strict=True)) for walk in named]
    walks = table(([part.format(**walk) for part in form] for walk in records), kept=0.7)
    return name, with_split(name.partition("/")[0], walks, path)


def assert_same_listed(dataset, lists, path, evaluate):
    name, walks = listed_walks(dataset, lists, path)
    embeddings = embed(walks)
    levels = ("{condition}", "{view}") if dataset == "CCGR-MINI" else ("{view}", "{run}")
    data = theirs(walks, embeddings, lists["TEST_SET"], *levels)
    method = f"evaluate_{dataset.replace('-', '_')}"
    results = evaluate(lambda peer: getattr(peer, method)(data, dataset))
    card = ours(name, walks, embeddings)
    assert "have no gallery walk" in " ".join(card.notes)
    for key in ["Rank-1", "Rank-5", "Rank-10", "mAP", "mINP"]:
        found = percent(card, key.lower().replace("-", ""))
        assert found == pytest.approx(results[f"scalar/test_accuracy/{key}"], abs=1e-4)


@pytest.mark.parametrize("dataset", LISTED)
def test_ccgr_mini_and_freegait_agree(tmp_path, monkeypatch, dataset):
    tested = numbered(601, 801, 3)
    lists = {"TRAIN_SET": numbered(101, 120, 3), "TEST_SET": tested}
    lists["GALLERY_SET"] = [f"{subject}-a1-b{run}" for subject, run in product(tested[9:], "12")]
    if dataset == "FreeGait":
        lists["PROBE_SET"] = [f"{subject}-a2-b{run}" for subject, run in product(tested, "12")]
    path = split_file(tmp_path, dataset, **lists)
    monkeypatch.chdir(tmp_path)
    assert_same_listed(dataset, lists, path, lambda run: evaluated(dataset.lower(), run))


@pytest.mark.parametrize("dataset", LISTED)
def test_ccgr_mini_and_freegait_agree_on_their_real_split_files(opengait, monkeypatch, dataset):
    path, lists = listed(opengait, dataset)
    monkeypatch.chdir(opengait)
    assert_same_listed(dataset, lists, path, lambda run: run(load(opengait)))
