"""Unchanged torch models in a bare loop, and in the worker that `gaitbench submit` runs.

    python -m benchmarks.models [OPENGAIT_CHECKOUT] [--only NAME ...] [--walks 4] [--device cuda]

The walks come from a data set that you have added, by default CASIA-A. The timm networks download
their weights. The others get seeded ones, and batch norms that were measured on a walk. OpenGait is
written for CUDA, so its time on a CPU says nothing of its time there. TF32 is off on both sides.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any
from unittest import mock

import numpy as np
import torch

from benchmarks import opengait_models
from benchmarks.submissions import timm_frames
from gaitbench import Recognizer, Walk
from gaitbench.harness.arrays import Floats, Pixels
from gaitbench.harness.data.packed_walk import PackedWalk, cut, pack
from gaitbench.harness.data.store.dataset import open_dataset
from gaitbench.harness.execution.messages import ModelInstance, ModelSetup, State, WalkInput
from gaitbench.harness.execution.worker.worker import Worker, WorkerEnv
from gaitbench.harness.machine import hardware
from gaitbench.harness.optimiser.steps import STEPS
from gaitbench.harness.plugin import preflight
from gaitbench.harness.plugin.torch_support import inference
from gaitbench.runner.built_ins import read_source
from gaitbench.submissions.gaitbase import GaitBase
from gaitbench.submissions.opengait import OpenGait

OPENGAIT = {f"opengait-{name}": name for name in opengait_models.CONFIGS}
TIMM = {
    "resnet": "resnet50.a1_in1k",
    "convnext": "convnext_atto.d2_in1k",
    "transformer": "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
}
NAMES = [*OPENGAIT, "gaitbase", *TIMM]


@dataclass(frozen=True)
class Case:
    """One model, as an object with its own loop, and as a submission with its fitted state."""

    model: Recognizer
    bare_loop: Callable[[Sequence[Pixels]], Floats]
    submission: str
    parameters: dict[str, Any] = field(default_factory=dict)
    state: State | None = None


@dataclass(frozen=True)
class Measured:
    """The median seconds of the bare loop and of the worker, and how their embeddings differ."""

    bare: float
    worker: float
    ratio: float
    cpu_ratio: float
    movement: float
    same_ranks: bool
    optimised: bool


def opengait_case(name: str, checkout: Path, sample: Pixels, folder: Path, chosen: Any) -> Case:
    parameters = opengait_models.write_checkpoint(checkout, name, sample, folder / "weights.pt")
    model = OpenGait(**parameters, **chosen)
    loop = partial(opengait_models.their_embeddings, model)
    return Case(model, loop, "opengait", parameters | chosen)


def gaitbase_case(sample: Pixels, folder: Path, chosen: Any) -> Case:
    """The bare loop has the layers in torch's usual layout, and in float32."""
    torch.manual_seed(0)
    model = GaitBase("paper")
    network = model.network.to(memory_format=torch.contiguous_format)

    def embed(walk: Walk) -> torch.Tensor:
        return network(torch.from_numpy(walk.silhouettes).to(model.device)[None])[0]

    opengait_models.measure_batch_norms(network, lambda: embed(Walk(cut(sample, 44))))
    model.save(folder)
    state = {file.name: file.read_bytes() for file in folder.iterdir()}
    return Case(model, partial(each_walk, embed), "gaitbase", {"preset": "paper"} | chosen, state)


def timm_case(network: str) -> Case:
    model = timm_frames.TimmFrames(network)
    return Case(model, partial(each_walk, model.embed), timm_frames.__file__, {"network": network})


def each_walk(embed: Callable[[Walk], torch.Tensor], walks: Sequence[Pixels]) -> Floats:
    return np.stack([np.atleast_2d(embed(Walk(walk)).float().cpu().numpy()) for walk in walks])


def make_case(name: str, options: argparse.Namespace, sample: Pixels, folder: Path) -> Case:
    chosen = {"precision": options.precision} if options.precision else {}
    with mock.patch.object(Recognizer, "device", options.device):
        if name in OPENGAIT:
            case = opengait_case(OPENGAIT[name], options.opengait, sample, folder, chosen)
        else:
            case = timm_case(TIMM[name]) if name in TIMM else gaitbase_case(sample, folder, chosen)
    case.model.device = options.device
    return case


def measure(
    case: Case, walks: Sequence[PackedWalk], options: argparse.Namespace, folder: Path
) -> Measured:
    """Time the two ways in turn, after a run that builds the model and warms both up."""
    frames = [walk.unpack(case.model.size[1]) for walk in walks]
    inputs = [WalkInput(walk) for walk in walks]
    source = read_source(case.submission, case.parameters)
    with closing(Worker(source, WorkerEnv(options.device, folder, folder, ()))) as worker:
        batch_size = worker.describe().roles["recognizer"].batch_size
        worker.load(ModelInstance(ModelSetup("recognizer", case.state), 0, None))

        first = len(walks) if options.device == "cuda" else 1  # A GPU plans for each new size.
        steps = tuple(options.steps)
        if not worker.run(inputs[:first], batch_size, None, steps=steps).pays:
            steps = ()  # As the preflight decides.

        def bare(count: int) -> Floats:
            with inference(case.model):
                return case.bare_loop(frames[:count])

        def in_worker(count: int) -> Floats:
            batch = worker.run(inputs[:count], batch_size, None, steps=steps)
            if batch.optimiser_error:
                print(f"The worker ran without the optimiser: {batch.optimiser_error}")
            return batch.values

        bare(first)
        rounds = [
            [timed(way, len(walks)) for way in (bare, in_worker)] for _ in range(options.rounds)
        ]
    (expected, _), (found, _) = rounds[-1]
    seconds = np.array([[times for _, times in ways] for ways in rounds])  # [round, way, clock]
    metric = case.model.metric
    return Measured(
        *np.median(seconds[:, :, 0], axis=0),
        *np.median(seconds[:, 0] / seconds[:, 1], axis=0),
        preflight.change(expected, found, metric) / preflight.spacing(expected, metric),
        np.array_equal(ranks(expected), ranks(found)),
        bool(steps),
    )


def timed(way: Callable[[int], Floats], count: int) -> tuple[Floats, tuple[float, float]]:
    """Return some embeddings, with their wall time and their CPU time."""
    wall, cpu = time.perf_counter(), time.process_time()
    embeddings = way(count)
    return embeddings, (time.perf_counter() - wall, time.process_time() - cpu)


def ranks(embeddings: Floats) -> np.ndarray:
    """Return for each walk the order of all walks, from the nearest to the farthest."""
    points = embeddings.astype(np.float64)
    return np.argsort([np.linalg.norm(points - one, axis=2).mean(axis=1) for one in points])


def read_walks(name: str, count: int, most_frames: int | None) -> list[PackedWalk]:
    """Return walks that are spread over a data set, so of several subjects and views."""
    dataset = open_dataset(name)
    rows = np.linspace(0, len(dataset.walks) - 1, count).round().astype(int)
    return [pack(walk.unpack(64)[:most_frames]) for walk in dataset.packed(np.unique(rows))]


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("opengait", type=Path, nargs="?", help="needed for its five models")
    parser.add_argument("--only", choices=NAMES, nargs="+", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--data", default="casia-a", help="the name of a data set")
    parser.add_argument("--walks", type=int, default=4, help="at least 3; try 64 on a GPU")
    parser.add_argument("--frames", type=int, help="the most of each walk; by default, all")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--precision",
        choices=["float32", "bfloat16", "float16"],
        help="of OpenGait's models on both sides, and of `gaitbase` in the worker",
    )
    parser.add_argument("--steps", nargs="*", choices=STEPS, default=STEPS, help="of the optimiser")
    options = parser.parse_args(arguments)
    options.only = options.only or [n for n in NAMES if options.opengait or n not in OPENGAIT]
    if not options.opengait and OPENGAIT.keys() & options.only:
        parser.error("give the folder of OpenGait's checkout, to run its models")
    if options.walks < 3:
        parser.error("ranks need at least 3 walks")
    return options


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse(arguments)
    torch.set_num_threads(options.threads)
    walks = read_walks(options.data, options.walks, options.frames)
    frames, sample = sum(walk.frames for walk in walks), walks[0].unpack(64)[::8][:8]
    torch.empty(0, device=options.device)  # A GPU is named once it is in use.
    print(f"{hardware(options.device)}, torch {torch.__version__}, threads: {options.threads}.")
    print(f"{len(walks)} walks of {options.data}, {frames:,} frames, rounds: {options.rounds}.")
    print("Movement is the largest of an embedding, as a share of the distance between walks.\n")
    print("| Model | Bare, frames/s | Worker | Ratio | In CPU time | Movement | Ranks | Steps |")
    print("|---|--:|--:|--:|--:|--:|---|---|")
    ratios = {}
    for name in options.only:
        with tempfile.TemporaryDirectory(prefix="gaitbench-") as scratch:
            case = make_case(name, options, sample, Path(scratch))
            found = measure(case, walks, options, Path(scratch))
        ratios[name] = found.ratio
        print(
            f"| {name} | {frames / found.bare:,.0f} | {frames / found.worker:,.0f} "
            f"| {found.ratio:.2f}x | {found.cpu_ratio:.2f}x | {found.movement:.0e} "
            f"| {'the same' if found.same_ranks else '**different**'} "
            f"| {'taken' if found.optimised else 'none'} |",
            flush=True,
        )
    if OPENGAIT.keys() <= ratios.keys():
        mean = geometric_mean(ratios[name] for name in OPENGAIT)
        print(f"\nThe geometric mean of OpenGait's five models: {mean:.2f}x")


if __name__ == "__main__":
    main()
