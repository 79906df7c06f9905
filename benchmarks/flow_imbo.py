"""flow-imbo's optical flow and butterfly search, beside the obvious versions in the tests.

python -m benchmarks.flow_imbo
"""

import argparse
import itertools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from gaitbench.protocols.datasets.walkers import Walkers
from gaitbench.submissions.flow_imbo.feature_selection import butterfly_masks, validation_frames
from gaitbench.submissions.flow_imbo.optical_flow import horn_schunck
from tests.submissions.flow_imbo import reference

MEMBERS, CLASSES, FRAMES_A_WALK = 30, 3, 5


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    """Return a job's seconds of processor time, and its answer."""
    start = time.process_time()
    answer = job()
    return time.process_time() - start, answer


def flow(height: int, iterations: int) -> None:
    spec = Walkers(subjects=1, views=(90,), frames=16, height=height)
    pairs = list(itertools.pairwise(spec.render(spec.keys()[0]) > 0))
    horn_schunck(*pairs[0])  # Compiling is not timed.
    slow, expected = timed(lambda: [reference.horn_schunck(*p, 1, iterations) for p in pairs])
    fast, found = timed(lambda: [horn_schunck(*pair, 1, iterations) for pair in pairs])
    print(
        f"flow, {height} rows, {iterations} iterations: obvious {1e3 * slow / len(pairs):.1f} ms, "
        f"ours {1e3 * fast / len(pairs):.2f} ms a frame, {slow / fast:.0f}x, "
        f"within {np.abs(np.subtract(found, expected)).max():.0e} pixels"
    )


def butterflies(frames: int, width: int, generations: int) -> None:
    rng = np.random.default_rng(0)
    walks = np.arange(frames) // FRAMES_A_WALK
    targets = walks % CLASSES
    # Like a network's pooled features: never negative, and driven by a few factors.
    factors = rng.normal(size=(frames, 32)) + 0.6 * rng.normal(size=(CLASSES, 32))[targets]
    features = (factors @ rng.normal(size=(32, width)) / 20).clip(0).astype(np.float32)

    def obvious() -> Any:
        rng = np.random.default_rng(1)
        held = validation_frames(walks, rng)
        best, history = reference.search(
            lambda x: reference.neighbour_error(features, targets, held, x > 0.5),
            *(width, float(np.abs(features - features.mean()).mean()), rng, MEMBERS, generations),
        )
        return best > 0.5, history

    slow, (expected, history) = timed(obvious)
    rng = np.random.default_rng(1)
    fast, found = timed(
        lambda: list(butterfly_masks(features, targets, walks, rng, MEMBERS, generations))
    )
    same = np.array_equal(found[-1][0], expected) and found[-1][1] == history[-1]
    print(
        f"search, {frames:,} frames of {width:,} features, {generations} generations: obvious "
        f"{slow:.1f} s, ours {fast:.2f} s, {slow / fast:.0f}x, error {history[0]:.1%} to "
        f"{history[-1]:.1%}, {'the same mask' if same else 'ANOTHER MASK'}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1500)
    parser.add_argument("--features", type=int, default=1650)
    parser.add_argument("--generations", type=int, default=3)
    options = parser.parse_args()
    with threadpool_limits(1):
        for height, iterations in [(120, 24), (120, 100), (240, 100)]:
            flow(height, iterations)
        butterflies(options.frames, options.features, options.generations)


if __name__ == "__main__":
    main()
