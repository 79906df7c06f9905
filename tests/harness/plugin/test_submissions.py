"""What a submission is given, and what it is told when it is wrong."""

import pickle
import sys

import numpy as np
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.data.hidden import PackedHidden
from gaitbench.harness.data.store.dataset import open_dataset
from gaitbench.harness.results.report.formatting import board_notes
from gaitbench.runner.results.stored import stored_entries
from tests.driving import MEAN, submit

pytestmark = pytest.mark.usefixtures("walkers")


def test_a_six_line_file_scores_as_the_built_in_energy_image_does(model):
    ours, shipped = submit(model(MEAN)), submit("gei")
    assert ours.loc["rank1/nm", "value"] == shipped.loc["rank1/nm", "value"]
    assert ours.loc["rank1-same-view/nm", "value"] > 0.7 > ours.loc["rank1/nm", "value"]
    assert ours["synthetic"].all()


def test_a_test_walk_carries_no_label_and_comes_in_no_telling_order(model, tmp_path):
    log = tmp_path / "seen"
    submit(
        model(f"""
        import pickle
        class Spy(Recognizer):
            def embed(self, walk):
                with open("{log}", "ab") as file:
                    pickle.dump(vars(walk), file)
                return walk.gei.ravel()
        """)
    )
    with log.open("rb") as file:
        seen = []
        while file.peek(1):
            seen.append(pickle.load(file))
    assert {key for walk in seen for key in walk} == {
        "pixels",
        "wanted",
        "_entropy",
        "_packed",
        "_frames",
    }
    assert all(walk["_packed"] == {"hidden": PackedHidden(None)} for walk in seen)  # It is empty.
    dataset = open_dataset("walkers")
    row_of = {w.unpack(44).tobytes(): r for r, w in enumerate(dataset.packed(range(450)))}
    rows = [row_of[walk["pixels"].tobytes()] for walk in seen]
    assert set(rows) == set(range(270, 450))
    subjects = dataset.walks["subject"].to_numpy()[rows]
    assert (subjects[1:] == subjects[:-1]).mean() < 0.3  # Chance is a sixth; sorted is 0.97.


def test_a_constant_embedding_scores_exactly_chance(model):
    scores = submit(
        model("""
        class Constant(Recognizer):
            def embed(self, walk):
                return np.ones(3)
        """)
    )
    assert scores.loc[["rank1/nm", "rank1/cl"], "value"].tolist() == pytest.approx([1 / 6] * 2)


def test_a_float64_embedding_keeps_its_digits_under_a_large_offset(model):
    shifted = submit(model(MEAN.replace(".ravel()", ".ravel().astype(float) + 1e7")))
    assert shifted.loc["rank1/bg", "value"] == submit("gei").loc["rank1/bg", "value"]


def test_size_and_device_are_as_declared_and_parameters_arrive(model):
    file = model("""
        class Tall(Recognizer):
            size = (32, 20)
            def __init__(self, rows=1, text="a"):
                assert self.device in ("cpu", "cuda") and text == "b"
                self.rows = rows
            def embed(self, walk):
                assert walk.silhouettes.shape[1:] == (32, 20) and walk.silhouettes.max() <= 1
                np.testing.assert_allclose(walk.gei, walk.silhouettes.mean(0), atol=1e-6)
                return walk.gei.reshape(self.rows, -1)
        """)
    checked = gaitbench.check(file, parameters={"rows": 4, "text": "b"}, workers=0)
    assert checked["shape"].tolist() == [(4, 160)]
    assert gaitbench.results().empty


def test_torch_modules_are_put_in_evaluation_mode_without_gradients(model):
    file = model("""
        class Dropping(Recognizer):
            def __init__(self):
                import torch
                net = torch.nn.Sequential(torch.nn.Linear(2816, 8), torch.nn.Dropout())
                self.held = {"nets": [net]}
            def embed(self, walk):
                import torch
                assert not torch.is_grad_enabled()
                return self.held["nets"][0](torch.from_numpy(walk.gei.ravel()))
        """)
    assert submit(file)["training"].iloc[0] == "training data undeclared"
    (entry,) = gaitbench.list_entries()
    assert entry.first.cost["parameters"] == 2816 * 8 + 8
    assert entry.first.cost["flops_a_walk"] == 2 * 2816 * 8


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("\nclass A(Recognizer)\n    pass", r"my_model.py:2: syntax error"),
        ("\nx = 1", r"my_model.py defines no recognizer.*gaitbench new"),
        ("\nclass A(Recognizer): pass", r"A has no embed\(\)"),
        (MEAN + MEAN.replace("MeanS", "OtherS"), "several recognizers: MeanSilhouette and Other"),
        ("\nimport absent_library", r"my_model.py:2: importing it raised ModuleNotFoundError"),
        (MEAN + "    metric = 'l1'\n    size = 64", r"(?s)size is 64.*metric is 'l1'"),
        (MEAN + "    files = ['lost.pt']", r"lists lost.pt in `files`"),
        (MEAN + "    def __init__(self, depth): pass", r"--set depth=VALUE"),
        (MEAN.replace("return", "1 / 0; return"), r"(?s)my_model.py:4: embed\(\) raised Zero"),
        (MEAN.replace("return", "raise SystemExit(3); return"), r"embed\(\) raised SystemExit"),
        (MEAN.replace("return", ""), r"my_model.py:3: embed\(\) returned None"),
        (MEAN.replace(".mean(axis=0).ravel()", ""), r"returned the shape \[\d+, 64, 44\]"),
        (MEAN.replace("axis=0", "axis=(1, 2)"), r"changed its shape .* for a walk of \d+ frames"),
        (MEAN.replace(".ravel()", ".ravel() - np.inf"), r"returned an infinity for a walk"),
    ],
)
def test_a_mistake_is_named_with_its_place(model, body, message):
    with pytest.raises(GaitbenchError, match=message):
        submit(model(body))
    assert gaitbench.results().empty


@pytest.mark.parametrize("method", ["embed", "embed_batch"])
def test_a_nan_late_in_the_run_names_its_walk(model, method):
    dataset = open_dataset("walkers")
    (walk,) = dataset.packed([449])
    file = model(f"""
        def one(walk):
            chosen = walk.pixels.sum() == {walk.unpack(44).sum()}
            return walk.gei.ravel() * (np.nan if chosen else 1)
        class Late(Recognizer):
            def {method}(self, given):
                return [one(walk) for walk in given] if isinstance(given, list) else one(given)
        """)
    named = rf"{method}\(\) returned NaN for a walk of {walk.frames} frames \(walkers 015/nm-06/090"
    with pytest.raises(GaitbenchError, match=named):
        submit(file)


def test_an_unknown_parameter_lists_the_real_ones():
    with pytest.raises(GaitbenchError, match=r"no parameter depth.*channels, rate, steps"):
        submit("small-net", parameters={"depth": 3})


def test_one_failing_protocol_keeps_the_others(model):
    with pytest.raises(GaitbenchError, match="no data set named casia-b"):
        submit(model(MEAN), ["casia-b/lt", "walkers/per-view"])
    assert set(gaitbench.results()["protocol"]) == {"walkers/per-view"}


def test_a_model_that_asks_for_an_unknown_input_is_told_which_there_are(model):
    with pytest.raises(GaitbenchError, match=r"lists 'sonar' in its `inputs`"):
        submit(model(MEAN + "    inputs = ['sonar']"), [])


def test_nothing_is_left_beside_the_submission_or_in_the_interpreter(model, monkeypatch):
    helper = model("\nSCALE = 2", "helper_of_mine.py")
    file = model("\nimport helper_of_mine" + MEAN)
    monkeypatch.chdir(file.parent)
    before = list(sys.path)
    submit("my_model.py")
    assert sorted(file.parent.iterdir()) == [helper, file]
    assert sys.path == before
    assert not {"helper_of_mine", "my_model"} & sys.modules.keys()


@pytest.mark.parametrize("kind", ["recognizer", "classifier"])
def test_a_new_file_is_scored_as_it_stands_and_never_overwritten(tmp_path, kind):
    file = gaitbench.new(tmp_path / "first try.py", kind=kind)
    scores = submit(file, [])
    assert set(scores["submission"]) == {"FirstTry"}
    assert np.isfinite(scores["value"]).all()
    with pytest.raises(GaitbenchError, match="File exists"):
        gaitbench.new(file)


def test_a_file_beside_the_submission_is_pointed_out_from_another_folder(model):
    file = model(MEAN + "    def __init__(self): open('weights.pt')")
    with pytest.raises(GaitbenchError, match=r"No such file or directory: 'weights.pt'$"):
        submit(file)
    file.with_name("weights.pt").touch()
    with pytest.raises(GaitbenchError, match=r"weights.pt is beside my_model.py"):
        submit(file)


def test_an_export_of_too_few_subjects_promises_no_intervals(tmp_path):
    gaitbench.add_walkers("few", subjects=5, views=(72, 90), frames=4)
    submit("gei", "few/per-view")
    gaitbench.export(tmp_path / "tables")
    assert "too few subjects" in next(tmp_path.glob("tables/*/ranking.md")).read_text()


def test_a_boards_note_says_whose_it_is_unless_it_is_everyones(model):
    submit("gei")
    submit(model(MEAN))
    entries = sorted(stored_entries(), key=lambda entry: entry.submission.name)
    entries[0].first.notes, entries[1].first.notes = ["Shared."], ["Shared.", "Imported."]
    assert board_notes(entries) == ["Shared.", "Imported (gei)."]
