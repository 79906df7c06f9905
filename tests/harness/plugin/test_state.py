"""The default `save` and `load`, in the cache and after an export."""

import pickle

import numpy as np
import pytest
import safetensors.torch
import torch
from sklearn.decomposition import PCA
from torch import nn

from gaitbench import GaitbenchError, Recognizer
from gaitbench.harness.plugin import state


class Net(Recognizer):
    def __init__(self, steps=1, width=3):
        self.steps, self.shape = steps, (width, 2)
        self.network = nn.Sequential(nn.Conv2d(2, width, 2), nn.BatchNorm2d(width))
        self.network.to(memory_format=torch.channels_last)
        self.tied = nn.ModuleList([self.network[0]])

    def learn(self):
        self.network(torch.randn(4, 2, 3, 3))
        self.network.eval()
        self.mean, self.history = np.asfortranarray(np.eye(3)[:, :2]), [0.5, {"best": None}]
        self.scale, self.none = torch.tensor(2, dtype=torch.bfloat16), np.zeros((0, 3))


def moved(model, folder, new, learn=Net.learn, *, export=True):
    """Train and save a model, and load it into another. Return the names of the files."""
    untrained = state.Untrained.of(model)
    learn(model)
    (folder / "saved").mkdir()
    with state.trained_from(untrained):
        model.save(folder / "saved")
    files = {path.name: path.read_bytes() for path in (folder / "saved").iterdir()}
    files = state.exported(files) if export else files
    for name, content in files.items():
        (folder / name).write_bytes(content)
    new.load(folder)
    return set(files)


@pytest.mark.parametrize("export", [True, False])
def test_a_network_comes_back_as_it_was_and_is_exported_with_no_pickle(tmp_path, export):
    trained, new = Net(), Net(steps=2)
    files = moved(trained, tmp_path, new, export=export)
    assert ("state.pickle" in files) != export
    assert new.steps == (2 if export else 1)  # Training that continues gets its own parameters.
    torch.testing.assert_close(
        new.network.state_dict(), trained.network.state_dict(), rtol=0, atol=0, check_stride=True
    )
    assert new.tied[0].weight is new.network[0].weight
    assert isinstance(new.network[0].weight, nn.Parameter)
    assert new.mean.flags.f_contiguous
    assert (new.mean == trained.mean).all()
    assert (new.history, new.none.shape, new.scale.shape) == (trained.history, (0, 3), ())
    assert "network.1.running_mean" in safetensors.torch.load_file(tmp_path / "tensors.safetensors")


def test_other_objects_are_pickled_without_their_arrays(tmp_path):
    rows = np.random.default_rng(0).normal(size=(40, 500))

    def learn(model):
        model.pca, model.times = PCA(20).fit(rows), lambda value: value * model.steps
        model.optimiser = torch.optim.SGD(model.network.parameters())

    trained, new = Net(), Net(steps=2)
    assert "state.pickle" in moved(trained, tmp_path, new, learn)
    assert (tmp_path / "state.pickle").stat().st_size < trained.pca.components_.nbytes / 5
    assert (new.pca.transform(rows) == trained.pca.transform(rows)).all()
    assert new.optimiser.param_groups[0]["params"][0] is new.network[0].weight
    assert new.times(3) == 6


def test_a_change_to_a_network_that_is_not_in_its_weights_is_kept(tmp_path):
    new = Net()
    moved(Net(), tmp_path, new, lambda model: setattr(model.network[1], "eps", 0.5))
    assert new.network[1].eps == 0.5


def test_weights_of_another_shape_are_refused(tmp_path):
    with pytest.raises(GaitbenchError, match=r"`network.0.bias` was \[3\] .* is \[4\]"):
        moved(Net(), tmp_path, Net(width=4))


def test_a_state_that_is_one_pickle_still_loads(tmp_path):
    content = pickle.dumps({"mean": np.ones(2), "reads_tensors": state._load_storage}, 0)
    (tmp_path / "state.pickle").write_bytes(content.replace(b"state.pickling", b"state"))
    (new := Net()).load(tmp_path)
    assert new.mean.tolist() == [1, 1]
