"""The scorecard of detection: average precision of boxes and masks, and errors in counts."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ...arrays import Floats, Ints
from ...errors import GaitbenchError
from ...scenes import annotations
from ...scenes.frames import AnnotatedFrames
from ..scale import error_count
from ..scorecard import Chart, Scorecard
from ..statistics.bootstrap import Bootstrap, draw_counts
from ..statistics.intervals import FEWEST_SUBJECTS
from .coco import COCO_METRICS, SIZES, CocoEvaluation, RankedDetections
from .matches import Overlaps
from .resampled_ap import VOC_STEPS, ImageResamples, bootstrap
from .trials import DetectionTrials

CONFIDENT = 0.5
"""The least score at which a prediction is counted as a person."""

_STRETCHES, _SHORTEST_STRETCH = 10, 25
_COLUMNS = ["AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR100", "ARs", "ARm", "ARl"]


def score_segmentation(
    items: pd.DataFrame, truth: pd.DataFrame, predictions: pd.DataFrame
) -> Scorecard:
    """Score every annotated frame of the items. Predictions in other frames are left out."""
    frames = AnnotatedFrames(items)
    sizes, truth, predictions = _in_images(items, frames, truth, predictions)
    names, unit = _units(items, frames)
    card, draws = Scorecard(names), ImageResamples(draw_counts(len(names)), unit)
    if len(names) > len(items):
        card.notes.append(
            f"With under {FEWEST_SUBJECTS} clips, the intervals resample stretches of them. "
            "They speak for this footage alone."
        )
    if unknown := sorted(set(predictions["label"].unique()) - set(truth["label"].unique())):
        card.notes.append(f"The truth has none of these predicted labels: {', '.join(unknown)}.")
    kinds = _kinds(truth, predictions, card.notes.append)
    curves: dict[str, list[tuple[float, float]]] = {}
    for kind in kinds:
        overlaps = Overlaps(truth, predictions, kind)
        evaluation = _add_coco(card, kind, overlaps, draws)
        card.add_bootstrap(f"{kind}/voc-ap50", _voc(overlaps.voc(), draws))
        curves |= {f"{kind}, IoU 0.{iou}": evaluation.curve(f"ap{iou}") for iou in (50, 75)}
    card.charts.append(
        Chart("precision-recall", "Precision and recall", "recall", "precision", curves)
    )
    rows = {kind: [f"{kind}/{name}" for name in [*COCO_METRICS, "voc-ap50"]] for kind in kinds}
    card.add_table("Average precision and recall", [*_COLUMNS, "VOC AP50"], rows)
    errors = _count_errors(sizes, truth, predictions)
    _add_counts(card, errors, draws)
    card.outcomes = _outcomes(items, frames, errors)
    card.trials[""] = DetectionTrials(sizes, truth, predictions, unit)
    card.headline = [*(f"{kind}/ap" for kind in kinds), f"{kinds[0]}/ap50", "count/accuracy"]
    return card


def _in_images(
    items: pd.DataFrame, frames: AnnotatedFrames, truth: pd.DataFrame, predictions: pd.DataFrame
) -> tuple[Ints, pd.DataFrame, pd.DataFrame]:
    """Return each annotated frame's size, and both tables with only those frames."""
    truth = frames.keep(truth[truth["label"] != annotations.IGNORED])
    if (truth["crowd"] | ~truth["area"].between(*SIZES["all"])).all():
        raise GaitbenchError(
            "The truth marks nothing to find in these scenes, so there is no precision to measure. "
            "Score scenes that have annotations."
        )
    sizes = items[["height", "width"]].to_numpy(np.int64)[frames.position]
    return sizes, truth, frames.keep(predictions)


def _units(items: pd.DataFrame, frames: AnnotatedFrames) -> tuple[list[str], Ints]:
    """Return the names of the units that are resampled, and each image's unit.

    The frames of a clip are too alike to be units. With few clips, each is cut into parts.
    """
    names = [str(name) for name in items["name"]]
    if len(items) >= FEWEST_SUBJECTS:
        return names, frames.position
    lengths = np.bincount(frames.position, minlength=len(items))
    parts = np.clip(lengths // _SHORTEST_STRETCH, 1, _STRETCHES)
    unit = [
        first + np.arange(length) * count // length
        for first, length, count in zip(np.cumsum(parts) - parts, lengths, parts, strict=True)
    ]
    stretches = [
        f"{name}, part {part + 1}" if count > 1 else name
        for name, count in zip(names, parts, strict=True)
        for part in range(count)
    ]
    return stretches, np.concatenate(unit)


def _kinds(
    truth: pd.DataFrame, predictions: pd.DataFrame, note: Callable[[str], None]
) -> list[str]:
    """Return what can be scored: "box", and "mask" too if every instance has one."""
    kinds = ["mask", "box"]
    for side, rows in (("true instances", truth), ("predictions", predictions)):
        if lacking := int(rows["mask"].isna().sum()):
            kinds = ["box"]
            if lacking < len(rows):
                note(f"Masks aren't scored: {lacking:,} of {len(rows):,} {side} have none.")
    return kinds


def _add_coco(
    card: Scorecard, kind: str, overlaps: Overlaps, draws: ImageResamples
) -> CocoEvaluation:
    rankings = {size: overlaps.coco(size) for size in SIZES}
    evaluation, drawn = CocoEvaluation(rankings), draws.coco(rankings)
    for name, value in evaluation.values().items():
        metric = COCO_METRICS[name]
        own = rankings[metric.size]
        units = draws.units_with_truth(own)
        resampled = bootstrap(value, drawn[name], units, own, precision=metric.is_precision)
        card.add_bootstrap(f"{kind}/{name}", resampled)
    return evaluation


def _voc(rankings: list[RankedDetections], draws: ImageResamples) -> Bootstrap:
    each_once = ImageResamples(np.ones((len(draws.counts), 1), np.float32), draws.unit)
    value, drawn = (some.sweep(rankings, VOC_STEPS)[0, 0] for some in (each_once, draws))
    return bootstrap(float(value[0]), drawn, draws.units_with_truth(rankings), rankings)


def _count_errors(sizes: Ints, truth: pd.DataFrame, predictions: pd.DataFrame) -> Floats:
    """Return how far off each image's count is: of people, or of everything if it has none."""
    wanted = [annotations.PERSON] if len(annotations.people(truth)) else truth["label"].unique()
    truth = truth[truth["label"].isin(wanted)]
    found = predictions[predictions["label"].isin(wanted) & (predictions["score"] >= CONFIDENT)]
    # Nobody counted a crowd, so a prediction in one may be counted or not.
    crowds = Overlaps(truth[truth["crowd"]], found, "box")
    true = np.bincount(truth["image"], ~truth["crowd"], len(sizes))
    most = np.bincount(found["image"], minlength=len(sizes))
    fewest = np.bincount(crowds.images, ~crowds.on_crowd(), len(sizes))
    return np.abs(true - np.clip(true, fewest, most))


def _add_counts(card: Scorecard, errors: Floats, draws: ImageResamples) -> None:
    card.add_rate("count/accuracy", (errors == 0) * 1.0, np.ones(len(errors)), draws.unit)
    units = len(card.subjects)
    total, images = (np.bincount(draws.unit, w, units) @ draws.counts for w in (errors, None))
    mean_error = Bootstrap(float(errors.mean()), total / images, units)
    card.add_bootstrap("count/mae", mean_error, error_count("instances"))
    columns = ["count/accuracy", "count/mae"]
    card.add_table("Counting", ["accuracy", "mean absolute error"], {"count": columns})


def _outcomes(
    items: pd.DataFrame, frames: AnnotatedFrames, errors: Floats
) -> dict[str, np.ndarray]:
    return {
        "probe": items["name"].to_numpy(str)[frames.position],
        "frame": frames.frame,
        "set": np.full(len(frames), "count"),
        "credit": (errors == 0) * 1.0,
    }
