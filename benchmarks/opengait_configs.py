"""Which of OpenGait's configurations the `opengait` submission builds and runs.

    python -m benchmarks.opengait_configs CHECKOUT [PART_OF_A_NAME ...]

Each configuration gets one short made-up walk, and keeps the random weights that it was built with.
"""

import argparse
import tempfile
from collections import defaultdict
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from gaitbench import GaitbenchError, Walk
from gaitbench.harness.data.modalities.skeletons.joints import LAYOUTS
from gaitbench.submissions.opengait import OpenGait, OpenGaitClassifier, opengait
from gaitbench.submissions.opengait.checkout import Checkout

FRAMES = 3


def made_up_walk(size: tuple[int, int]) -> Walk:
    """Return a walk of noise that has every built-in input."""
    rng = np.random.default_rng(0)

    def pictures(*shape: int, levels: int = 256) -> np.ndarray:
        return rng.integers(levels, size=(FRAMES, *shape), dtype=np.uint8)

    walk = Walk(pictures(*size))
    vars(walk).update(
        parsing=pictures(64, 44, levels=12),
        skeleton_maps=pictures(2, 64, 64),
        depth=pictures(3, 64, 64),
        raw_rgb=pictures(128, 128, 3),
        raw_masks=pictures(128, 128, levels=2) * 255,
        aspect_ratios=np.full(FRAMES, 0.4, np.float32),
        points=[rng.random((300 + frame, 3), np.float32) for frame in range(FRAMES)],
        smpl=rng.random((FRAMES, 85), np.float32),
        pose=rng.random((FRAMES, 18, 3), np.float32),
        joints=LAYOUTS["openpose-18"],
        joint_layout="openpose-18",
    )
    return walk


def write_random_dinov2(checkout: Path, folder: Path) -> None:
    """Write random weights in place of the file that BigGait's users download."""
    with Checkout(checkout).importable():
        backbone = import_module("modeling.models.BigGait_utils.DINOv2").vit_small(
            logger=mock.Mock()
        )
    (folder / "pretrained_LVMs").mkdir()
    torch.save(backbone.state_dict(), folder / "pretrained_LVMs" / "dinov2_vits14_pretrain.pth")


def run(checkout: Path, config: Path) -> str:
    """Return what a configuration reads and gives, or raise."""
    parameters = {"checkout": str(checkout), "config": str(config)}
    cls = OpenGait if OpenGait.takes_part(parameters) else OpenGaitClassifier
    with mock.patch.object(opengait, "restore"), torch.no_grad():
        model = cls(**parameters, checkpoint=str(config))
        walk = made_up_walk(model.size)
        output = model.embed(walk) if isinstance(model, OpenGait) else model.classify(walk)
    if not output.isfinite().all():
        raise GaitbenchError("Its output is not finite.")
    size = model.size if "silhouettes" in model.inputs else "-"
    return f"{' and '.join(model.inputs)} | {size} | {list(output.shape)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=lambda text: Path(text).resolve())
    parser.add_argument("names", nargs="*", default=[""])
    options = parser.parse_args()
    configs = sorted((options.checkout / "configs").glob("*/*.yaml"))
    configs = [path for path in configs if any(name in str(path) for name in options.names)]
    counts: defaultdict[str, int] = defaultdict(int)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_random_dinov2(options.checkout, Path(folder))
        for config in configs:
            torch.manual_seed(0)
            try:
                outcome = run(options.checkout, config)
                counts[outcome.partition(" |")[0]] += 1
            except Exception as error:
                outcome = f"REFUSED: {type(error).__name__}: {error}"
            print(f"{config.parent.name}/{config.stem} | {outcome}", flush=True)
    print(f"{sum(counts.values())} of {len(configs)} run: {dict(counts)}")


if __name__ == "__main__":
    main()
