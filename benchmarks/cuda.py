"""Embedding, scoring and training on a GPU, in this process.

    python -m benchmarks.cuda [OPENGAIT_CHECKOUT] [--only training] [--device cuda] [--small]

It needs no Ray, MLflow, database or Streamlit. `--device cpu --small` tries it without a GPU.
Each time is the median of its rounds, after a warm-up, and ends with the answers on the CPU.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

import gaitbench
from benchmarks import scoring
from benchmarks.opengait_models import twin
from gaitbench import Recognizer, Walk, on_device
from gaitbench.distributed import triplet_loss
from gaitbench.harness.machine import hardware
from gaitbench.harness.metrics.identification.matching import EmbeddingSpace
from gaitbench.harness.plugin.torch_support import inference
from gaitbench.submissions.gaitbase import GaitBase

PROTOCOL = "walkers/per-view"


@dataclass(frozen=True)
class Size:
    subjects: int = 20
    frames: int = 82
    walks: int = 128  # That are embedded outside the harness.
    gallery: int = 4760
    steps: int = 30
    rounds: int = 3
    network: dict[str, Any] = field(default_factory=dict)
    opengait: Path | None = None


# With four channels, torch crashes on some AVX2 processors in a strided 1 x 1 backward pass.
SMALL = Size(
    5, 4, 2, 100, 2, 1, {"channels": (8, 8, 8, 8), "identities": 2, "walks": 2, "frames": 2}
)

Case = tuple[str, int, str, Callable[[], object]]
"""A name, how much it does, of what, and the work."""


def built(cls: type[Recognizer], device: str, *arguments: Any, **changes: Any) -> Any:
    """Return a seeded model that has its device from the first line of `__init__`."""
    torch.manual_seed(0)
    return type(cls.__name__, (cls,), {"device": device})(*arguments, **changes)


def by_torch(device: str) -> str:
    """Name a device so that scoring multiplies with torch. Plain "cpu" would mean NumPy."""
    return "cpu:0" if device == "cpu" else device


def embedding(device: str, size: Size) -> Iterator[Case]:
    train = gaitbench.training_walks(PROTOCOL)
    pixels = [train[index].pixels for index in range(size.walks)]
    frames = sum(map(len, pixels))
    exact = built(GaitBase, device, "paper", **size.network)
    rounded = built(GaitBase, device, "paper", precision="bfloat16", **size.network)

    def plainly(walks: Sequence[Walk], device: str) -> Iterable[Tensor]:
        return (torch.from_numpy(walk.silhouettes).to(device) for walk in walks)

    def each(move: Callable[..., Iterable[Tensor]], work: Callable[[Tensor], Tensor]) -> Tensor:
        with inference(exact):
            moved = move([Walk(walk) for walk in pixels], device)
            return torch.stack([work(walk[None]) for walk in moved]).cpu()

    def batched(model: GaitBase) -> None:
        with inference(model):
            for first in range(0, len(pixels), model.batch_size):
                model.embed_batch([Walk(p) for p in pixels[first : first + model.batch_size]]).cpu()

    for name, work in (("Transfers alone", torch.sum), ("GaitBase's layers", exact.network)):
        yield f"{name}, as pageable float32", frames, "frames", partial(each, plainly, work)
        yield f"{name}, by `on_device`", frames, "frames", partial(each, on_device, work)
    yield "`gaitbase`", frames, "frames", partial(batched, exact)
    yield "`gaitbase`, bfloat16", frames, "frames", partial(batched, rounded)
    yield "`evaluate` of `gaitbase`", 1, "runs", partial(gaitbench.evaluate, exact, PROTOCOL)


def matching(device: str, size: Size) -> Iterator[Case]:
    data = scoring.walks(size.gallery, 2, 2, (16, 256), "learned", 90)
    sides = np.flatnonzero(data.run == 0), np.flatnonzero(data.run == 1)
    for name, retrieval in (("CMC", False), ("CMC and mAP", True)):
        for where, on in (("on the CPU", "cpu"), ("by torch on the device", by_torch(device))):
            match = EmbeddingSpace(data.embeddings, "euclidean", device=on).match
            work = partial(match, *sides, data.subject, cameras=data.view, retrieval=retrieval)
            yield f"{name}, 16 parts of 256, {where}", len(sides[0]), "probes", work


def training(device: str, size: Size) -> Iterator[Case]:
    train = gaitbench.training_walks(PROTOCOL)

    def fit() -> None:
        with tempfile.TemporaryDirectory() as folder:
            train.folder = Path(folder)  # Or the fit would resume from the last one's checkpoint.
            built(GaitBase, device, "paper", steps=size.steps, **size.network).fit(train)

    yield "`fit` of `gaitbase`, with its start and its checkpoint", size.steps, "steps", fit
    if size.opengait:
        work = their_steps(size.opengait, built(GaitBase, device, "paper"), size.steps)
        yield "OpenGait's layers in float16, on one batch that is there", size.steps, "steps", work


def their_steps(checkout: Path, ours: GaitBase, steps: int) -> Callable[[], float]:
    """Its network as its trainer runs it, but with our losses, and with no data to load."""
    with mock.patch.object(Recognizer, "device", ours.device):
        network = twin(checkout, "gaitbase", ours.network).network.train()
    settings, device = ours.settings, ours.device
    targets = torch.arange(settings.identities, device=device).repeat_interleave(settings.walks)
    frames = torch.rand(len(targets), settings.frames, 64, 44, device=device)
    optimiser = torch.optim.SGD(network.parameters(), 1e-3, momentum=0.9, weight_decay=5e-4)
    scaler = torch.GradScaler(device)

    def work() -> float:
        for _ in range(steps):
            with torch.autocast(device, torch.float16):
                found = network([[frames], targets, None, None, None])["training_feat"]
            logits = found["softmax"]["logits"].float()
            loss = cross_entropy(16 * logits, targets[:, None].expand(-1, logits.shape[2]))
            loss = loss + triplet_loss(found["triplet"]["embeddings"].mT, targets)
            optimiser.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
        return loss.item()

    return work


def report(cases: Iterable[Case], device: str, rounds: int) -> None:
    for name, amount, unit, work in cases:
        work()
        gpu, seconds = device != "cpu", []
        if gpu:
            torch.cuda.reset_peak_memory_stats(device)
        for _ in range(rounds):
            start = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - start)
        median = statistics.median(seconds)
        peak = f"{torch.cuda.max_memory_allocated(device) / 2**20:,.0f} MB" if gpu else ""
        print(f"| {name} | {median:.3f} s | {amount / median:,.1f} {unit}/s | {peak} |", flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    groups = {cases.__name__: cases for cases in (embedding, matching, training)}
    parser.add_argument("opengait", type=Path, nargs="?", help="its training step is timed too")
    parser.add_argument("--only", choices=groups, nargs="+", default=groups)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--small", action="store_true", help="a tiny network, on a few walks")
    options = parser.parse_args(arguments)
    device, size = options.device, SMALL if options.small else Size(opengait=options.opengait)
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no GPU. Without one, give: --device cpu --small")
    with tempfile.TemporaryDirectory() as home:
        os.environ["GAITBENCH_HOME"] = home
        gaitbench.add_walkers(
            subjects=size.subjects, frames=size.frames, views=(54, 90), quiet=True
        )
        torch.empty(0, device=device)  # A GPU is named once it is in use.
        print(f"{hardware(device)}, torch {torch.__version__}.\n")
        print("| Case | Time | Rate | GPU memory |\n|---|--:|--:|--:|")
        for name in options.only:
            report(groups[name](device, size), device, size.rounds)


if __name__ == "__main__":
    main()
