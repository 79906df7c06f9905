"""Per-view scoring beside OpenGait's evaluator, on the same embeddings and cores.

python -m benchmarks.scoring OPENGAIT_CHECKOUT [--device cuda]
python -m benchmarks.scoring --views 14 --rank1 90     (all of OU-MVLP, without the peer)
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import opengait_evaluator
from gaitbench.harness.arrays import Floats, Ints
from gaitbench.harness.metrics.distances import backends
from gaitbench.harness.metrics.identification.matching import EmbeddingSpace
from gaitbench.harness.metrics.verification.collectors import ScoreCollector

# The noise that gives about this rank-1 across views, among 4,760 subjects.
NOISE = {"learned": {90: 0.7, 30: 1.12}, "isotropic": {90: 3.1, 30: 4.0}}
_FACTORS = 96


@dataclass(frozen=True)
class Walks:
    embeddings: Floats
    subject: Ints
    view: Ints
    run: Ints


def walks(
    subjects: int,
    views: int,
    runs: int,
    shape: tuple[int, int],
    kind: str,
    rank1: int,
    noise: float = 0,
) -> Walks:
    """Return clusters of subjects, moved by view, by subject and view together, and by run.

    "learned" embeddings vary along a few dozen directions that all parts share, over a floor of
    noise. "isotropic" ones vary in every channel alike, which packs the distances most tightly.
    """
    rng = np.random.default_rng(0)
    normal = partial(rng.standard_normal, dtype=np.float32)
    size, noise = shape[0] * shape[1], noise or NOISE[kind][rank1]
    factors = _FACTORS if kind == "learned" else size
    strengths = (1 + np.arange(_FACTORS, dtype=np.float32)[:, None] / 8) ** -0.5
    mixing, offset = normal((_FACTORS, size)) * strengths, 3 * normal(size)
    people = normal((subjects, factors))
    embeddings = np.empty((views, runs, subjects, size), np.float32)
    for view in range(views):
        seen = people + 0.5 * normal(factors) + 0.6 * noise * normal(people.shape)
        for run in range(runs):
            walk = seen + 0.8 * noise * normal(people.shape)
            if kind == "learned":
                walk = walk @ mixing + normal((subjects, size))
            embeddings[view, run] = walk + offset
    view_of, run_of, subject_of = np.indices((views, runs, subjects)).reshape(3, -1)
    return Walks(embeddings.reshape(-1, *shape), subject_of, view_of, run_of)


def ours(
    data: Walks, metric: str, max_rank: int, everything: bool = False, device: str = "cpu"
) -> Floats:
    """Return rank-1 percentages by probe view and gallery view."""
    space, collector = (
        EmbeddingSpace(data.embeddings, metric, device=device),
        ScoreCollector(data.subject),
    )
    probes, views = np.flatnonzero(data.run == 0), np.unique(data.view)
    cells = np.empty((len(views), len(views)))
    for view in views:
        gallery = np.flatnonzero((data.run == 1) & (data.view == view))
        share = collector.of({"nm": data.view[probes] != view}) if everything else None
        cmc = space.match(probes, gallery, data.subject, max_rank=max_rank, collector=share).cmc
        cells[:, view] = 100 * cmc[:, 0].reshape(len(views), -1).mean(axis=1)
    if everything:
        collector.verification("nm")
        collector.open_set("nm")
    return cells


def theirs(checkout: Path, data: Walks, metric: str, device: str = "cpu") -> Callable[[], Floats]:
    """Return a call of OpenGait's evaluator, with the embeddings already laid out its way."""
    evaluator = opengait_evaluator.load(checkout, device)
    given = {
        "embeddings": np.ascontiguousarray(data.embeddings.swapaxes(1, 2)),
        "labels": data.subject,
        "types": np.array(["00", "01"])[data.run],
        "views": data.view,
    }
    return lambda: opengait_evaluator.rank1_cells(evaluator, given, "OUMVLP", metric)[0]


def product_alone(probes: int, gallery: int, shape: tuple[int, int]) -> Callable[[], None]:
    """Return a call of only the float32 matrix products that a match of this size needs."""
    left, right = (np.ones((shape[0], rows, shape[1]), np.float32) for rows in (probes, gallery))
    out = np.empty((probes, gallery), np.float32)

    def multiply() -> None:
        for first, second in zip(left, right, strict=True):
            np.matmul(first, second.T, out=out)

    return multiply


def race(jobs: dict[str, Callable[[], Any]], repeats: int) -> dict[str, tuple[float, Any]]:
    """Run the jobs in turn, and return each one's median seconds and its answer."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    answers = {}
    for _ in range(repeats):
        for name, job in jobs.items():
            start = time.perf_counter()
            answers[name] = job()
            seconds[name].append(time.perf_counter() - start)
    return {name: (float(np.median(seconds[name])), answers[name]) for name in jobs}


def compare(data: Walks, options: argparse.Namespace) -> None:
    score = partial(ours, data, options.metric, device=options.device)
    jobs: dict[str, Callable[[], Any]] = {
        "OpenGait, rank 1": theirs(options.checkout, data, options.metric, options.device),
        "rank 1": partial(score, 1),
        "CMC to 20": partial(score, 20),
        "CMC, verification, open set": partial(score, 20, True),
    }
    score(1)  # OpenGait's imports are not timed, so neither are ours, nor the start of a GPU.
    results = race(jobs, options.repeats)
    peer_seconds, peer_cells = results["OpenGait, rank 1"]
    for name, (seconds, cells) in results.items():
        across = cells[~np.eye(len(cells), dtype=bool)].mean()
        print(
            f"  {name:28} {seconds:7.2f} s {peer_seconds / seconds:5.1f}x   rank-1 {across:.2f}%, "
            f"cells within {np.abs(cells - peer_cells).max():.3f} points"
        )


def alone(data: Walks, options: argparse.Namespace) -> None:
    job = partial(ours, data, options.metric, 20, True, options.device)
    seconds, _ = race({"all": job}, 1)["all"]
    tracemalloc.start()  # Tracing is slow, so memory has a run of its own.
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"  CMC, verification, open set: {seconds:.1f} s, allocating at most {peak / 1e9:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, nargs="?", help="of OpenGait")
    parser.add_argument("--subjects", type=int, default=4760)
    parser.add_argument("--views", type=int, default=2)
    parser.add_argument("--shape", type=int, nargs=2, default=[16, 256], help="parts, channels")
    parser.add_argument("--metric", choices=["euclidean", "cosine"], default="euclidean")
    parser.add_argument("--kind", choices=list(NOISE), default="learned")
    parser.add_argument("--rank1", type=int, nargs="+", choices=[90, 30], default=[90, 30])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="of both sides")
    parser.add_argument("--float32", action="store_true", help="as on a CPU without fast int8")
    options = parser.parse_args()
    if options.float32:
        backends.fast_int8 = lambda: False
    if options.checkout and options.device == "cpu":
        print("OpenGait is written for CUDA. Here both sides run on the CPU.")
    for rank1 in options.rank1:
        data = walks(options.subjects, options.views, 2, tuple(options.shape), options.kind, rank1)
        print(
            f"{options.views**2} cells of {options.subjects} x {options.subjects}, {options.kind}"
        )
        (compare if options.checkout else alone)(data, options)


if __name__ == "__main__":
    main()
