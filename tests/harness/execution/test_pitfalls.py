"""What often goes wrong in evaluations of gait, where no other test follows it to the score."""

import numpy as np
import pytest
import torch

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.results.entries import load_entries
from tests.driving import MEAN, run, submit
from tests.harness.data.trees import figure

pytestmark = pytest.mark.usefixtures("no_mlflow")

NETWORK = """
import torch
class Network(Recognizer):
    def __init__(self, a=1, b=2):
        self.layer = torch.nn.Conv2d(1, a + b, 9, 8).to(self.device)
    def embed(self, walk):
        found = self.layer(torch.from_numpy(walk.silhouettes).to(self.device)[:, None]).amax(0)
        return found.flatten()
"""


@pytest.fixture
def lab(tmp_path):
    """Three people, with walks of six frames but for a probe of one and a probe of two."""
    rows = ["path,subject,role"]
    for subject, probe in enumerate([1, 2, 6]):
        for role, frames in (("gallery", 6), ("probe", probe)):
            walk = np.stack([figure(subject)] * frames)
            walk[:, 40, 40:80] = 255 * (role == "probe")
            np.save(tmp_path / f"{subject}{role}.npy", walk)
            rows.append(f"{subject}{role}.npy,s{subject},{role}")
    (tmp_path / "lab.csv").write_text("\n".join(rows))
    gaitbench.add_data(tmp_path / "lab.csv")
    return "lab/gallery-probe"


def cached(home):
    return {
        folder: np.fromfile(folder / "values", "f4") for folder in home.glob("cache/outputs/*/")
    }


def test_walks_of_one_and_two_frames_are_scored(lab, model):
    submit(model(MEAN), lab)
    assert load_entries()[0].outcomes()["credit"].tolist() == [1, 1, 1]


def test_a_walk_too_short_for_the_model_is_named_with_its_length(lab, model):
    with pytest.raises(GaitbenchError, match=r"IndexError for a walk of 1 frame \(lab s0/"):
        submit(model(MEAN.replace("mean(axis=0)", "take(1, axis=0)")), lab)


def test_the_same_parameters_in_another_order_are_one_cache_entry(lab, model, home):
    file = model(MEAN + "    def __init__(self, a=1, b=None): pass")
    submit(file, lab, parameters={"a": 3, "b": {"x": 1, "y": 2}})
    submit(file, lab, parameters={"b": {"x": 1, "y": 2}, "a": 3})
    assert len(cached(home)) == len(load_entries()) == 1
    # A model can see the order inside a dict, as with a dict of layers, so that makes a new one.
    submit(file, lab, parameters={"a": 3, "b": {"y": 2, "x": 1}})
    assert len(cached(home)) == len(load_entries()) == 2


def test_a_network_runs_without_nccl_or_any_process_group(lab, model, monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_available", lambda: False)
    monkeypatch.delattr(torch.distributed, "init_process_group")
    assert submit(model(NETWORK), lab)["complete"].all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_embeddings_on_a_gpu_agree_with_those_without_one(lab, model, home, monkeypatch):
    submit(file := model(NETWORK), lab)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert run("submit", file, "-p", lab, "--workers", 0).returncode == 0
    np.testing.assert_allclose(*cached(home).values(), atol=1e-5)
