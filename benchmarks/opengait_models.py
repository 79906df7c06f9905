"""OpenGait's models, from a checkout, with made-up weights or with the weights of ours."""

from collections.abc import Callable, Iterable
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch import nn

from gaitbench import Walk
from gaitbench.harness.arrays import Floats, Pixels
from gaitbench.submissions.opengait import opengait
from gaitbench.submissions.opengait.network import CudaMeans

CONFIGS = {
    "gaitset": "configs/gaitset/gaitset.yaml",
    "gaitpart": "configs/gaitpart/gaitpart.yaml",
    "gaitgl": "configs/gaitgl/gaitgl.yaml",
    "gaitbase": "configs/gaitbase/gaitbase_da_casiab.yaml",
    "deepgaitv2": "configs/deepgaitv2/DeepGaitV2_casiab.yaml",
}


def twin(checkout: Path, name: str, ours: nn.Module, config: str = "") -> opengait.OpenGait:
    """Their layers come in our order, followed by any that serve training alone."""

    def restore(theirs: nn.Module, *_: object, **__: object) -> None:
        pairs = zip(theirs.state_dict().values(), ours.state_dict().values(), strict=False)
        for their, our in pairs:
            assert their.squeeze().shape == our.squeeze().shape
            their.copy_(our.reshape(their.shape))

    config = config or CONFIGS[name]
    with mock.patch.object(opengait, "restore", restore):
        return opengait.OpenGait(str(checkout), config, checkpoint=config)


def write_checkpoint(checkout: Path, name: str, sample: Pixels, file: Path) -> dict[str, str]:
    """Save seeded weights for a model. Return the parameters with which `opengait` loads them."""
    torch.manual_seed(0)
    parameters = {"checkout": str(checkout.resolve()), "config": CONFIGS[name]}
    with mock.patch.object(opengait, "restore"):
        model = opengait.OpenGait(**parameters, checkpoint=CONFIGS[name])
    for layer in model.network.modules():
        if isinstance(layer, nn.Conv2d | nn.Conv3d):
            nn.init.xavier_uniform_(layer.weight)
    measure_batch_norms(model.network, lambda: model.embed(Walk(sample)))
    torch.save(model.network.state_dict(), file)
    return parameters | {"checkpoint": str(file)}


def measure_batch_norms(network: nn.Module, run: Callable[[], object]) -> None:
    """Give a network's batch norms the statistics of one run, so that folding them is tested."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm3d):
            layer.train().momentum = 1.0
            nn.init.uniform_(layer.weight, 0.5, 1.5)
            nn.init.normal_(layer.bias, 0, 0.2)
    with torch.no_grad():
        run()
    network.eval()


def their_embeddings(model: opengait.OpenGait, walks: Iterable[Pixels]) -> Floats:
    """Return `[walks, parts, channels]` from OpenGait's own classes, as its test phase calls them.

    That gives each GPU one walk at a time, and fetches each embedding before the next.
    """
    network, found = model.network, []
    for frames in walks:
        with CudaMeans(model.device):
            batch = network.inputs_pretreament(model.collate([([frames], model.labels)]))
        (embedding,) = network(batch)["inference_feat"]["embeddings"]
        found.append(embedding.T.float().cpu().numpy())
    return np.stack(found)
