"""From OpenGait's pickles to its CASIA-B table, with its own model and evaluator.

    python -m benchmarks.opengait_table CHECKOUT PICKLES [CONFIG CHECKPOINT]

It prints the cells as JSON. Without a configuration, the model is the energy image.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import torch

from benchmarks import opengait_evaluator


def rank1_cells(checkout: Path, pickles: Path, *model: str) -> np.ndarray:
    """Return percentages, `[condition, probe view, gallery view]`."""
    files = [path for path in sorted(pickles.glob("*/*/*/*.pkl")) if path.parts[-4] >= "075"]
    walks = (pickle.loads(path.read_bytes()) for path in files)
    if model:
        from benchmarks.opengait_models import opengait, their_embeddings

        with torch.no_grad():
            embeddings = their_embeddings(opengait.OpenGait(str(checkout), *model), walks)
        embeddings = embeddings.swapaxes(1, 2)
    else:
        cut = (walk[..., 10:54] / np.float32(255) for walk in walks)
        embeddings = np.stack([walk.mean(axis=0).reshape(-1, 1) for walk in cut])
    data = {"embeddings": np.ascontiguousarray(embeddings)}
    for name, place in (("labels", -4), ("types", -3), ("views", -2)):
        data[name] = [path.parts[place] for path in files]
    evaluator = opengait_evaluator.load(checkout)
    return np.array(opengait_evaluator.rank1_cells(evaluator, data, "CASIA-B", "euclidean"))


if __name__ == "__main__":
    print(json.dumps(rank1_cells(*map(Path, sys.argv[1:3]), *sys.argv[3:]).tolist()))
