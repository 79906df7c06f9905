"""Embedding, scoring and training on a GPU, in this process.

    python -m benchmarks.cuda [OPENGAIT_CHECKOUT] [--only training] [--device cuda] [--small]

With the checkout, `scorecard`, `training` and `models` are timed beside OpenGait.
It needs no Ray, MLflow, database or Streamlit. `--device cpu --small` tries it without a GPU.
Each time is the median of its rounds, after a warm-up, and ends with the answers on the CPU.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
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
from gaitbench.harness.optimiser.mode import Optimiser
from gaitbench.harness.plugin.torch_support import inference
from gaitbench.submissions.gaitbase import GaitBase

PROTOCOL = "walkers/per-view"


@dataclass(frozen=True)
class Size:
    subjects: int = 20
    frames: int = 82
    walks: int = 128  # That are embedded outside the harness.
    gallery: int = 4760
    steps: int = 100
    rounds: int = 3
    network: dict[str, Any] = field(default_factory=dict)
    opengait: Path | None = None


# With four channels, torch crashes on some AVX2 processors in a strided 1 x 1 backward pass.
SMALL = Size(
    5, 4, 2, 100, 2, 1, {"channels": (8, 8, 8, 8), "identities": 2, "walks": 2, "frames": 2}
)

Case = tuple[str, int, str, Callable[[], object]]
"""A name, an amount, its unit and the work. A group's peer has a name that starts "OpenGait"."""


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
    exact.trainable = False  # Its weights are left as they are.
    rounded = built(GaitBase, device, "paper", precision="bfloat16", **size.network)

    def plainly(walks: Sequence[Walk], device: str) -> Iterable[Tensor]:
        return (torch.from_numpy(walk.silhouettes).to(device) for walk in walks)

    def each(move: Callable[..., Iterable[Tensor]], work: Callable[[Tensor], Tensor]) -> Tensor:
        with inference(exact):
            moved = move([Walk(walk) for walk in pixels], device)
            return torch.stack([work(walk[None]) for walk in moved]).cpu()

    def batched(model: GaitBase, optimiser: Optimiser) -> None:
        with inference(model), optimiser:
            for first in range(0, len(pixels), model.batch_size):
                model.embed_batch([Walk(p) for p in pixels[first : first + model.batch_size]]).cpu()

    for name, work in (("Transfers alone", torch.sum), ("GaitBase's layers", exact.network)):
        yield f"{name}, as pageable float32", frames, "frames", partial(each, plainly, work)
        yield f"{name}, by `on_device`", frames, "frames", partial(each, on_device, work)
    yield "`gaitbase`", frames, "frames", partial(batched, exact, Optimiser())
    yield "`gaitbase`, bfloat16", frames, "frames", partial(batched, rounded, Optimiser())
    yield "`evaluate` of `gaitbase`", 1, "runs", partial(gaitbench.evaluate, exact, PROTOCOL)


def matching(device: str, size: Size) -> Iterator[Case]:
    data = scoring.walks(size.gallery, 2, 2, (16, 256), "learned", 90)
    sides = np.flatnonzero(data.run == 0), np.flatnonzero(data.run == 1)
    for name, retrieval in (("CMC", False), ("CMC and mAP", True)):
        for where, on in (("on the CPU", "cpu"), ("by torch on the device", by_torch(device))):
            match = EmbeddingSpace(data.embeddings, "euclidean", device=on).match
            work = partial(match, *sides, data.subject, cameras=data.view, retrieval=retrieval)
            yield f"{name}, 16 parts of 256, {where}", len(sides[0]), "probes", work


def scorecard(device: str, size: Size) -> Iterator[Case]:
    data, cells = scoring.walks(size.gallery, 3, 2, (16, 256), "learned", 90), 9
    work = partial(scoring.ours, data, "euclidean", 20, True, by_torch(device))
    yield "CMC, verification and open set", cells, "cells", work
    if size.opengait:
        peer = scoring.theirs(size.opengait, data, "euclidean", device)
        np.testing.assert_allclose(work(), peer(), atol=0.05)  # Its distances are not exact.
        yield "OpenGait's rank-1 alone", cells, "cells", peer


def training(device: str, size: Size) -> Iterator[Case]:
    train = gaitbench.training_walks(PROTOCOL)

    def fit() -> None:
        with tempfile.TemporaryDirectory() as folder:
            train.folder = Path(folder)  # Or the fit would resume from the last one's checkpoint.
            built(GaitBase, device, "paper", steps=size.steps, **size.network).fit(train)

    yield "`fit` of `gaitbase`, with its start and its checkpoint", size.steps, "steps", fit
    if size.opengait:
        batch = {name: value for name, value in size.network.items() if name != "channels"}
        ours = built(GaitBase, device, "paper", **batch)
        work = their_steps(size.opengait, ours, size.steps)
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


def report(cases: Sequence[Case], device: str, rounds: int) -> None:
    """Run each case once, which gives its memory, and then time the cases in turn."""
    peaks = {}
    for name, *_, work in cases:
        if gpu := device != "cpu":
            torch.cuda.reset_peak_memory_stats(device)
        work()
        peaks[name] = f"{torch.cuda.max_memory_allocated(device) / 2**20:,.0f} MB" if gpu else ""
    timed = scoring.race({name: work for name, *_, work in cases}, rounds)
    peer = next((seconds for name, (seconds, _) in timed.items() if name.startswith("OpenGait")), 0)
    for name, amount, unit, _ in cases:
        seconds = timed[name][0]
        rate, ratio = f"{amount / seconds:,.1f} {unit}/s", f"{peer / seconds:.2f}x" if peer else ""
        print(f"| {name} | {seconds:.3f} s | {rate} | {ratio} | {peaks[name]} |", flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    groups = {cases.__name__: cases for cases in (embedding, matching, scorecard, training)}
    names = [*groups, "models"]
    parser.add_argument("opengait", type=Path, nargs="?", help="a checkout, for the peer")
    parser.add_argument("--only", choices=names, nargs="+", default=names)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--small", action="store_true", help="a tiny network, on a few walks")
    options = parser.parse_args(arguments)
    device, size = options.device, SMALL if options.small else Size()
    size = replace(size, opengait=options.opengait)
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no GPU. Without one, give: --device cpu --small")
    with tempfile.TemporaryDirectory() as home:
        os.environ["GAITBENCH_HOME"] = home
        gaitbench.add_walkers(
            subjects=size.subjects, frames=size.frames, views=(54, 90), quiet=True
        )
        torch.empty(0, device=device)  # A GPU is named once it is in use.
        print(f"{hardware(device)}, torch {torch.__version__}.\n")
        print("| Case | Time | Rate | Against OpenGait | GPU memory |\n|---|--:|--:|--:|--:|")
        for name in options.only:
            if name in groups:
                report(list(groups[name](device, size)), device, size.rounds)
        if size.opengait and "models" in options.only:
            from benchmarks import models  # It imports timm, which is slow.

            print()
            sizes = [f"--walks={max(size.walks, 3)}", f"--rounds={size.rounds}", "--data=walkers"]
            models.main(
                [str(size.opengait), *sizes, "--device", device, "--only", *models.OPENGAIT]
            )


if __name__ == "__main__":
    main()
