"""GaitBase's inference, beside the same layers run plainly: a walk at a time, in float32.

python -m benchmarks.gaitbase [OPENGAIT_CHECKOUT] [--threads 2] [--device cuda]

OpenGait is written for CUDA, so its time on a CPU says nothing of its time there.
"""

import argparse
import copy
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from benchmarks.opengait_models import twin
from gaitbench import Recognizer, Walk
from gaitbench.harness.data.alignment import align
from gaitbench.harness.metrics.distances.distance import spans
from gaitbench.harness.plugin.torch_support import inference
from gaitbench.protocols.datasets.walkers import Walkers
from gaitbench.submissions.gaitbase import GaitBase
from gaitbench.submissions.opengait.opengait import BLANK_LABELS, OpenGait


class Plain(Recognizer):
    def __init__(self, model: GaitBase) -> None:
        self.network = copy.deepcopy(model.network).to(memory_format=torch.contiguous_format)

    def embed(self, walk: Walk) -> Tensor:
        frames = torch.from_numpy(walk.silhouettes).to(self.device)
        maps = self.network.backbone(frames[:, None])
        return self.network.head(maps.amax(dim=0, keepdim=True))[0]


def embed(model: Recognizer, walks: list[Walk]) -> Tensor:
    """Embed as a worker does. Fetching the answers waits for a GPU to finish."""
    with inference(model):
        batches = (walks[span] for span in spans(len(walks), model.batch_size))
        return torch.cat([torch.stack(list(model.embed_batch(batch))).cpu() for batch in batches])


def as_configured(theirs: OpenGait, walks: list[Walk]) -> Tensor:
    """Embed as OpenGait's GaitBase configuration asks: in float16, and sixteen walks at once."""
    network, found = theirs.network, []
    with torch.no_grad(), torch.autocast("cuda", torch.float16):
        for span in spans(len(walks), 16):
            batch = theirs.collate([([walk.pixels], BLANK_LABELS) for walk in walks[span]])
            found.append(
                network(network.inputs_pretreament(batch))["inference_feat"]["embeddings"].cpu()
            )
    return torch.cat(found).mT.float()


def contestants(
    squares: list[np.ndarray], checkout: Path | None
) -> dict[str, Callable[[], Tensor]]:
    walks = [Walk(frames[:, :, 10:-10].copy()) for frames in squares]
    exact = GaitBase("paper")
    with torch.no_grad():  # Batch norms get statistics, so that folding them is put to the test.
        for walk in walks:
            exact.network(torch.from_numpy(walk.silhouettes[None, :4]).to(exact.device))
    runs = {"the same layers, plainly": partial(embed, Plain(exact), walks)}
    if checkout:
        theirs = twin(checkout, "gaitbase", exact.network)
        runs["OpenGait's layers"] = partial(embed, theirs, list(map(Walk, squares)))
        if exact.device == "cuda":
            runs["OpenGait, float16"] = partial(as_configured, theirs, list(map(Walk, squares)))
    runs["gaitbase"] = partial(embed, exact, walks)
    for precision in ["bfloat16", *["float16"] * (exact.device == "cuda")]:
        rounded = GaitBase("paper", precision=precision)
        rounded.network.load_state_dict(exact.network.state_dict())
        runs[f"gaitbase, {precision}"] = partial(embed, rounded, walks)
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("opengait", type=Path, nargs="?")
    parser.add_argument("--walks", type=int, default=2)
    parser.add_argument("--frames", type=int, default=82, help="in a walk; CASIA-B's mean")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(options.threads)
    Recognizer.device = options.device
    spec = Walkers(
        subjects=max(options.walks, 2), views=(54,), runs=(1, 0, 0), frames=options.frames
    )
    squares = [np.stack([align(frame, 64) for frame in spec.render(key)]) for key in spec.keys()]  # noqa: SIM118 (no dict)
    runs, frames = contestants(squares, options.opengait), sum(map(len, squares))

    answers = {name: run() for name, run in runs.items()}  # And a warm-up.
    seconds: dict[str, list[tuple[float, float]]] = {name: [] for name in runs}
    for _ in range(options.rounds):
        for name, run in runs.items():
            wall, cpu = time.perf_counter(), time.process_time()
            run()
            seconds[name].append((time.perf_counter() - wall, time.process_time() - cpu))

    plain = next(iter(runs))
    apart = (answers[plain][0] - answers[plain][1]).norm()
    print(f"{frames} frames on {options.device}; threads: {options.threads}; medians of rounds.")
    print("Error is the largest move of an embedding, over the distance between two walks.")
    print(f"{'':26}{'frames/s':>10}{'ratio':>7}{'frames/CPU s':>14}{'ratio':>7}{'error':>9}")
    for name, times in seconds.items():
        wall, cpu = frames / np.median(times, axis=0)
        by_wall, by_cpu = np.median(np.divide(seconds[plain], times), axis=0)
        error = (answers[name] - answers[plain]).flatten(1).norm(dim=1).max() / apart
        print(f"{name:26}{wall:10.0f}{by_wall:7.2f}{cpu:14.0f}{by_cpu:7.2f}{error:9.0e}")


if __name__ == "__main__":
    main()
