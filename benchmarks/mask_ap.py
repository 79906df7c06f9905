"""Mask AP from JSON files through `gaitbench.score`, beside pycocotools.

    python -m benchmarks.mask_ap FOLDER_OF_COCO_SAMPLE_FILES [--copies 30] [--boxes | --commands]

COCO's 100 sample images are repeated, with new scores for each copy. pycocotools gives the twelve
mask metrics, and with `--boxes` those of the boxes too. `score` always gives both. It also checks
the files, finds intervals and stores the result. Imports and the copy to MLflow are timed only with
`--commands`, which runs each side as a program.
"""

import argparse
import contextlib
import gc
import io
import json
import os
import tempfile
import uuid
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import gaitbench
from benchmarks import running
from benchmarks.scoring import race
from gaitbench.harness.metrics.detection.coco import COCO_METRICS

_PEER = """
import sys
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
truth = COCO(sys.argv[1])
evaluation = COCOeval(truth, truth.loadRes(sys.argv[2]), "segm")
evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
"""
_STRIDE = 10**6  # above the sample's image ids


def load(truth: Path, results: Path) -> tuple[COCO, COCO]:
    with contextlib.redirect_stdout(io.StringIO()):
        loaded = COCO(str(truth))
        return loaded, loaded.loadRes(str(results))


def theirs(truth: COCO, results: COCO, kind: str) -> Any:
    """Return pycocotools' twelve figures for "box" or "mask"."""
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(truth, results, {"box": "bbox", "mask": "segm"}[kind])
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats


def repeat(sample: Path, copies: int, folder: Path) -> tuple[Path, Path]:
    truth = json.loads((sample / "instances_val2014_100.json").read_bytes())
    results = json.loads((sample / "instances_val2014_fakesegm100_results.json").read_bytes())

    def repeated(entries: list[Any], key: str) -> list[Any]:
        return [e | {key: e[key] + copy * _STRIDE} for copy in range(copies) for e in entries]

    truth["images"] = repeated(truth["images"], "id")
    annotations = enumerate(repeated(truth["annotations"], "image_id"), 1)
    truth["annotations"] = [annotation | {"id": number} for number, annotation in annotations]
    results = repeated(results, "image_id")
    # With equal scores the copies would make long runs of hits, which are quicker to resample.
    for result, score in zip(results, np.random.default_rng(0).random(len(results)), strict=True):
        result["score"] = round(float(score), 3)
    paths = folder / "truth.json", folder / "results.json"
    for path, content in zip(paths, (truth, results), strict=True):
        path.write_text(json.dumps(content))
    return paths


def ours(truth: Path, results: Path) -> list[float]:
    """Score and store a new entry, and return its twelve mask figures."""
    with mock.patch("gaitbench.runner.scoring.detections.Mirror", contextlib.nullcontext):
        scores = gaitbench.score(results, truth=truth, name=uuid.uuid4().hex[:8], quiet=True)
    values = scores.set_index("metric")["value"]
    return [values[f"mask/{name}"] for name in COCO_METRICS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Path)
    parser.add_argument("--copies", type=int, default=30)
    parser.add_argument("--repeats", type=int, default=3)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--boxes", action="store_true", help="pycocotools scores the boxes too.")
    mode.add_argument("--commands", action="store_true", help="Time two whole programs.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GAITBENCH_HOME"] = f"{folder}/home"
        os.environ.pop("GAITBENCH_DATABASE_URL", None)
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        small = repeat(options.sample, 1, Path(folder))
        if options.commands:  # The first call makes the home, and Numba compiles.
            running.gaitbench("score", small[1], "--truth", small[0])
        else:
            ours(*small)
        truth, results = repeat(options.sample, options.copies, Path(folder))

        def peer() -> Any:
            loaded = load(truth, results)
            figures = theirs(*loaded, "mask")
            if options.boxes:
                theirs(*loaded, "box")
            return figures

        jobs = {"pycocotools": peer, "gaitbench": lambda: ours(truth, results)}
        if options.commands:
            jobs = {
                "pycocotools": lambda: running.python("-c", _PEER, truth, results),
                "gaitbench": lambda: running.gaitbench(
                    "score", results, "--truth", truth, "--name", uuid.uuid4().hex[:8]
                ),
            }
        gc.freeze()  # Or pycocotools' garbage collections would walk our modules.
        (peer_seconds, expected), (seconds, found) = race(jobs, options.repeats).values()
    print(
        f"{100 * options.copies:,} images: pycocotools {peer_seconds:.2f} s, "
        f"ours {seconds:.2f} s {peer_seconds / seconds:5.1f}x"
    )
    if not options.commands:
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)
        print(f"Mask AP is {expected[0]:.4f}, and all twelve figures agree within 1e-12.")


if __name__ == "__main__":
    main()
