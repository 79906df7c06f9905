"""Runs the same work on one, two and three ranks, and saves what each rank got.

    python -m tests.submissions.shared.ranks FOLDER

It is a program of its own, so that it can fork the ranks before torch has started any thread.
"""

import contextlib
import multiprocessing
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import torch._dynamo  # The optimisers import it, which takes a second in each rank.
import torch.distributed as dist
from torch import nn

from gaitbench import GaitbenchError, TrainingWalk
from gaitbench.distributed import PKSampler, average_gradients, gather, share, sync_batch_norm
from gaitbench.submissions.deepgaitv2 import DeepGaitV2
from gaitbench.submissions.gaitbase import GaitBase
from gaitbench.submissions.gaitset import GaitSet
from gaitbench.submissions.shared.training_loop import run_training
from tests.submissions.fake_training import FakeTrainingSet

# Ten walks are 3, 3 and 4 on three ranks. Adam would magnify the rounding of tiny gradients.
BATCH = {"identities": 5, "walks": 2, "frames": 3, "shrink": 4, "steps": 3}
CHANGES = {"flip": 0.5, "rotate": 0.5, "perspective": 0.5, "erase": 0.5, "jitter": 1, "girth": 0.5}
TRAINING = BATCH | CHANGES | {"optimiser": "sgd", "rate": 0.02, "mixed_precision": False}
MODELS = {
    GaitBase: {"strips": 4, "channels": (4, 8, 8, 16)},
    DeepGaitV2: {"strips": 4, "channels": (4, 8, 8, 16)},
    GaitSet: {"scales": 2, "channels": (4, 8, 8)},
}


def flat(tensors):
    return torch.cat([tensor.detach().flatten().double() for tensor in tensors])


@patch.object(torch.Tensor, "float", torch.Tensor.double)
def fitted(cls, folder):
    """Trains in float64. In float32, rounding can flip a ReLU or a maximum, and so hide a fault."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(2, 12, 18)
    pixels = [rng.integers(256, size=(length, 64, 44), dtype=np.uint8) for length in lengths]
    walks = [TrainingWalk(p, i % 6, np.arange(len(p)) > 0) for i, p in enumerate(pixels)]
    torch.manual_seed(0)
    model, train = cls(**TRAINING, **MODELS[cls]), FakeTrainingSet(walks, folder)
    model.network.double().register_forward_pre_hook(lambda _, given: given[0].double())
    torch.set_default_dtype(torch.float64)  # For the layers that `fit` adds.
    before = flat(model.network.state_dict().values())
    weights_before = flat(model.network.parameters())
    model.fit(train)
    torch.set_default_dtype(torch.float32)
    return {
        "losses": train.losses,
        "change of weights": flat(model.network.parameters()) - weights_before,
        "change of state": flat(model.network.state_dict().values()) - before,
    }


def batch_norms(dtype):
    """One step of each kind of batch norm. On three ranks, two of them have a single example."""
    torch.manual_seed(0)
    network = nn.Sequential(
        *(nn.Conv2d(2, 3, 1), nn.BatchNorm2d(3, momentum=None), nn.Tanh()),
        *(nn.BatchNorm2d(3).eval(), nn.BatchNorm2d(3, affine=False), nn.Tanh(), nn.Flatten()),
        nn.BatchNorm1d(12, track_running_stats=False),
    ).to(torch.promote_types(dtype, torch.float32))
    images, wanted = torch.randn(4, 2, 2, 2, dtype=dtype) + 3, torch.randn(4, 12)
    with sync_batch_norm(network), torch.autocast("cpu", enabled=dtype is torch.bfloat16):
        outputs = gather(network(share(images)))
    (outputs * wanted).sum().backward()
    average_gradients(network)
    assert not any("forward" in vars(layer) for layer in network)
    return flat([outputs, *network.buffers(), *(weight.grad for weight in network.parameters())])


def error_of(work):
    try:
        work()
    except GaitbenchError as error:
        return str(error)


def work(rank, workers, folder):
    if workers > 1:
        dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=workers)
    found = {cls.name: fitted(cls, folder / f"{cls.name}-{rank}") for cls in MODELS}
    found |= {dtype: batch_norms(getattr(torch, dtype)) for dtype in ("float64", "bfloat16")}
    found["share"] = PKSampler(np.arange(20) % 5, p=4, k=2).share(7)
    found["too few"] = error_of(lambda: share([1, 2]))
    with contextlib.suppress(AttributeError):  # One worker gets as far as the missing network.
        nothing = dict.fromkeys(["steps", "batch", "losses"])
        found["not split"] = error_of(lambda: run_training(None, None, None, **nothing))
    torch.save(found, folder / f"{rank}.pt")


if __name__ == "__main__":
    torch.set_num_threads(1)
    for workers in (1, 2, 3):
        (folder := Path(sys.argv[1], str(workers))).mkdir()
        fork = multiprocessing.get_context("fork").Process
        ranks = [fork(target=work, args=(rank, workers, folder)) for rank in range(workers)]
        for process in ranks:
            process.start()
        for process in ranks:
            process.join()
