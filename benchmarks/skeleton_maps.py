"""Compare gaitbench's skeleton maps with those of OpenGait's script: their pixels and their time.

python -m benchmarks.skeleton_maps OPENGAIT_CHECKOUT
"""

import runpy
import sys
import time
from pathlib import Path

import numpy as np
import yaml

from gaitbench.harness.data.modalities.skeletons.skeleton_maps import skeleton_maps
from gaitbench.protocols.datasets.walkers import Walkers


def main(checkout: Path) -> None:
    script = runpy.run_path(str(checkout / "datasets/pretreatment_heatmap.py"))
    file = checkout / "configs/skeletongait/pretreatment_heatmap.yaml"
    config = yaml.safe_load(file.read_text())
    theirs = script["GenerateHeatmapTransform"](**script["replace_variables"](config, config))
    walkers = Walkers()
    walks = [walkers.poses(key).astype(np.float32) for key in walkers.keys()[::397]]
    skeleton_maps(walks[1])  # Its first call imports scikit-learn.
    tools = {
        "gaitbench": skeleton_maps,
        "OpenGait, from float64": lambda poses: theirs(poses.astype(np.float64)),
        "OpenGait, from float32": lambda poses: theirs(poses.copy()),
    }
    ours = None
    for name, draw in tools.items():
        start = time.process_time()
        maps = np.concatenate([draw(poses) for poses in walks])
        milliseconds = 1000 * (time.process_time() - start) / len(maps)
        ours = maps.astype(int) if ours is None else ours
        errors = np.abs(maps - ours)
        print(
            f"{name}: {milliseconds:.2f} ms of CPU a frame. {np.count_nonzero(errors):,} of "
            f"{errors.size:,} pixels differ from gaitbench's, by at most {errors.max()}."
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
