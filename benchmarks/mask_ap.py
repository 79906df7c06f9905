"""Mask AP on 3,000 images, beside pycocotools. COCO's 100 sample images are repeated.

python -m benchmarks.mask_ap FOLDER_OF_COCO_SAMPLE_FILES
"""

import argparse
import contextlib
import gc
import io
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from benchmarks.scoring import race
from gaitbench.harness.metrics.detection.average_precision import coco_metrics, score_segmentation
from gaitbench.harness.scenes.formats.coco import read_coco_results, read_coco_truth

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
    paths = folder / "truth.json", folder / "results.json"
    for path, content in zip(paths, (truth, repeated(results, "image_id")), strict=True):
        path.write_text(json.dumps(content))
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Path)
    parser.add_argument("--copies", type=int, default=30)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = repeat(options.sample, options.copies, Path(folder))

        def read() -> Any:
            items, truth = read_coco_truth(paths[0])
            return items, truth, read_coco_results(paths[1], items)

        tables, loaded = read(), load(*paths)
        # Untimed: pycocotools fills its polygons in place, as our reader has, and Numba compiles.
        expected = theirs(*loaded, "mask")
        score_segmentation(*tables)
        gc.freeze()  # or each side's garbage collections would walk the other's data
        jobs = {
            "pycocotools, twelve mask figures": lambda: theirs(*loaded, "mask"),
            "gaitbench, the same": lambda: coco_metrics(*tables, "mask"),
            "gaitbench, masks and boxes with intervals": lambda: score_segmentation(*tables),
            "pycocotools, from the files": lambda: theirs(*load(*paths), "mask"),
            "gaitbench, from the files": lambda: coco_metrics(*read(), "mask"),
        }
        timings = race(jobs, options.repeats)
    np.testing.assert_allclose(list(timings["gaitbench, the same"][1].values()), expected)
    print(f"{len(tables[0]):,} images, mask AP {expected[0]:.4f} on both sides")
    peer = 0.0
    for name, (seconds, _) in timings.items():
        peer = seconds if name.startswith("pycocotools") else peer
        print(f"{name:45}{seconds:8.3f} s{peer / seconds:7.1f}x")


if __name__ == "__main__":
    main()
