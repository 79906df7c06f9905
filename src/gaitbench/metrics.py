"""Metrics as functions of arrays. They need no data set and no home, and they write no file.

They run the same code as the leaderboard, so they give the same numbers. An array may also be a
list or a torch tensor. Labels may be numbers or text. Rates are fractions from 0 to 1. Bad input
raises `gaitbench.GaitbenchError`.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .harness.arrays import Floats
from .harness.errors import GaitbenchError
from .harness.metrics.from_arrays import checks
from .harness.metrics.from_arrays.ranking import ArraySearch, EmbeddingDistances
from .harness.metrics.plugins.scoring import add_metric
from .harness.metrics.plugins.trials import RankingTrials
from .harness.metrics.scorecard import Scorecard
from .harness.metrics.statistics.intervals import Estimate
from .harness.metrics.statistics.paired_test import Difference, Paired, difference

__all__ = [
    "Difference",
    "EmbeddingDistances",
    "Estimate",
    "box_average_precision",
    "cmc",
    "det_curve",
    "identification",
    "interval",
    "mask_average_precision",
    "mean_average_precision",
    "paired_difference",
    "ranking_trials",
    "tracking",
    "verification",
]

_IDENTIFICATION = ("rank1", "rank1-enrolled", "rank5", "rank10", "rank20", "map", "minp")


def cmc(
    distances: ArrayLike | EmbeddingDistances,
    probe_subjects: ArrayLike,
    gallery_subjects: ArrayLike,
    *,
    probe_cameras: ArrayLike | None = None,
    gallery_cameras: ArrayLike | None = None,
    max_rank: int = 20,
    unenrolled: Literal["miss", "skip"] | None = None,
) -> Floats:
    """Return the cumulative match characteristic: rank-1, rank-2 and so on.

    Walks at the same distance are tied. The result is the mean over all their orders.

    Args:
        distances: A `[probes, gallery]` matrix, in which smaller means nearer. For embeddings,
            pass `EmbeddingDistances(probes, gallery)`. For similarities, pass their negative.
        probe_subjects: Each probe's subject.
        gallery_subjects: Each gallery walk's subject.
        probe_cameras: Each probe's camera or view. With cameras, a probe ignores the gallery walks
            that have both its subject and its camera, as in Market-1501. Gallery walks of subject
            -1 are then junk, and a warning counts them, unless a probe has that subject too.
        gallery_cameras: Each gallery walk's camera or view.
        max_rank: The length of the curve.
        unenrolled: What to do with a probe that has no true match. "miss" counts it as wrong, and
            "skip" leaves it out, as torchreid does. By default it is a miss, with a warning.

    Returns:
        For each rank, the share of probes with a true match at that rank or before it.

    Example:
        >>> distances = [[0.1, 0.5, 0.9], [0.2, 0.4, 0.7]]
        >>> cmc(distances, ["ann", "bob"], ["ann", "bob", "cy"], max_rank=3).tolist()
        [0.5, 1.0, 1.0]
    """
    subjects, cameras = (probe_subjects, gallery_subjects), (probe_cameras, gallery_cameras)
    trials = ArraySearch(distances, subjects, cameras).counted_trials(max_rank, unenrolled)
    return np.array([trials.found_by(rank).mean() for rank in range(1, max_rank + 1)])


def mean_average_precision(
    distances: ArrayLike | EmbeddingDistances,
    probe_subjects: ArrayLike,
    gallery_subjects: ArrayLike,
    *,
    probe_cameras: ArrayLike | None = None,
    gallery_cameras: ArrayLike | None = None,
    unenrolled: Literal["skip"] | None = None,
) -> Estimate:
    """Return mAP: the mean over probes of the mean precision at their true matches.

    Args:
        distances: A `[probes, gallery]` matrix, or `EmbeddingDistances`. See `cmc`.
        probe_subjects: Each probe's subject.
        gallery_subjects: Each gallery walk's subject.
        probe_cameras: Each probe's camera or view. See `cmc`.
        gallery_cameras: Each gallery walk's camera or view.
        unenrolled: A probe with no true match has no precision, so it is always left out.
            "skip" turns off the warning that counts such probes.

    Returns:
        The score, with its 95% interval over subjects.

    Example:
        >>> distances = [[0.1, 0.5, 0.9], [0.2, 0.4, 0.7]]
        >>> mean_average_precision(distances, ["ann", "bob"], ["ann", "bob", "cy"]).value
        0.75
    """
    subjects, cameras = (probe_subjects, gallery_subjects), (probe_cameras, gallery_cameras)
    search = ArraySearch(distances, subjects, cameras)
    card = Scorecard(search.subject_names)
    add_metric(card, "map", "map", search.counted_trials(1, unenrolled))
    return card.metrics["map"]


def identification(
    distances: ArrayLike | EmbeddingDistances,
    probe_subjects: ArrayLike,
    gallery_subjects: ArrayLike,
    *,
    probe_cameras: ArrayLike | None = None,
    gallery_cameras: ArrayLike | None = None,
    unenrolled: Literal["miss", "skip"] | None = None,
) -> dict[str, Estimate]:
    """Return rank-k, mAP and mINP for one gallery, from one pass over the distances.

    Args:
        distances: A `[probes, gallery]` matrix, or `EmbeddingDistances`. See `cmc`.
        probe_subjects: Each probe's subject.
        gallery_subjects: Each gallery walk's subject.
        probe_cameras: Each probe's camera or view. See `cmc`.
        gallery_cameras: Each gallery walk's camera or view.
        unenrolled: "miss" or "skip", for a probe that has no true match. See `cmc`.
            `rank1-enrolled`, `map` and `minp` always leave such a probe out.

    Returns:
        `rank1`, `rank1-enrolled`, `rank5`, `rank10`, `rank20`, `map` and `minp`, each with its
        95% interval over subjects.

    Example:
        >>> distances = EmbeddingDistances([[0.1], [0.4]], [[0.0], [1.0]])
        >>> scores = identification(distances, [1, 2], [1, 2])
        >>> scores["rank1"].value, scores["map"].value
        (0.5, 0.75)
    """
    subjects, cameras = (probe_subjects, gallery_subjects), (probe_cameras, gallery_cameras)
    search = ArraySearch(distances, subjects, cameras)
    card, trials = Scorecard(search.subject_names), search.counted_trials(20, unenrolled)
    for name in _IDENTIFICATION:
        add_metric(card, name, name, trials)
    return card.metrics


def ranking_trials(
    distances: ArrayLike | EmbeddingDistances,
    probe_subjects: ArrayLike,
    gallery_subjects: ArrayLike,
    *,
    probe_cameras: ArrayLike | None = None,
    gallery_cameras: ArrayLike | None = None,
) -> RankingTrials:
    """Return what each probe found. Use it for scores by probe, and to test your own `Metric`.

    Args:
        distances: A `[probes, gallery]` matrix, or `EmbeddingDistances`. See `cmc`.
        probe_subjects: Each probe's subject.
        gallery_subjects: Each gallery walk's subject.
        probe_cameras: Each probe's camera or view. See `cmc`.
        gallery_cameras: Each gallery walk's camera or view.

    Returns:
        One trial for each probe, in order. Its `walks` are the gallery's, and then the probes'.

    Example:
        >>> trials = ranking_trials([[0.1, 0.5], [0.2, 0.4]], ["ann", "bob"], ["ann", "bob"])
        >>> trials.found_by(1).tolist(), trials.nearest.tolist()
        ([1.0, 0.0], [0, 0])
    """
    subjects, cameras = (probe_subjects, gallery_subjects), (probe_cameras, gallery_cameras)
    return ArraySearch(distances, subjects, cameras).trials(20)


def verification(
    distances: ArrayLike | EmbeddingDistances,
    probe_subjects: ArrayLike,
    gallery_subjects: ArrayLike,
    *,
    probe_cameras: ArrayLike | None = None,
    gallery_cameras: ArrayLike | None = None,
) -> dict[str, Estimate]:
    """Return the equal error rate and other scores of one threshold on all pairs of walks.

    A pair is a probe and a gallery walk. For the open-set scores, a fixed random fifth of the
    gallery's subjects is left out of it.

    Args:
        distances: A `[probes, gallery]` matrix, or `EmbeddingDistances`. See `cmc`.
        probe_subjects: Each probe's subject.
        gallery_subjects: Each gallery walk's subject.
        probe_cameras: Each probe's camera or view. See `cmc`.
        gallery_cameras: Each gallery walk's camera or view.

    Returns:
        `eer`; the true accept rates `tar-far-0.01`, `tar-far-0.001` and `tar-far-0.0001`; and the
        open-set miss rates `fnir-fpir-0.01` and `fnir-fpir-0.1`. A score is absent if the data is
        too small to show ten false accepts at its rate.

    Example:
        >>> distances = 1 - np.eye(6)
        >>> verification(distances, range(6), range(6))["eer"].value
        0.0
    """
    subjects, cameras = (probe_subjects, gallery_subjects), (probe_cameras, gallery_cameras)
    card = Scorecard([])
    ArraySearch(distances, subjects, cameras).collected().add_metrics(card, [""])
    if not card.metrics:
        raise GaitbenchError("Verification needs ten pairs of two different subjects. Add walks.")
    return card.metrics


def det_curve(
    distances: ArrayLike | EmbeddingDistances,
    probe_subjects: ArrayLike,
    gallery_subjects: ArrayLike,
    *,
    probe_cameras: ArrayLike | None = None,
    gallery_cameras: ArrayLike | None = None,
) -> Floats:
    """Return the detection error trade-off curve of `verification`.

    Args:
        distances: A `[probes, gallery]` matrix, or `EmbeddingDistances`. See `cmc`.
        probe_subjects: Each probe's subject.
        gallery_subjects: Each gallery walk's subject.
        probe_cameras: Each probe's camera or view. See `cmc`.
        gallery_cameras: Each gallery walk's camera or view.

    Returns:
        `[points, 2]`: rising false accept rates, and the false reject rate at each. The curve
        starts at the lowest rate that the data can measure.

    Example:
        >>> det_curve(1 - np.eye(11), range(11), range(11))[0].tolist()
        [0.1, 0.0]
    """
    subjects, cameras = (probe_subjects, gallery_subjects), (probe_cameras, gallery_cameras)
    return ArraySearch(distances, subjects, cameras).collected().verification("").det


def mask_average_precision(
    true_masks: Sequence[ArrayLike],
    predicted_masks: Sequence[ArrayLike],
    scores: Sequence[ArrayLike],
    *,
    true_labels: Sequence[ArrayLike] | None = None,
    predicted_labels: Sequence[ArrayLike] | None = None,
    crowd: Sequence[ArrayLike] | None = None,
) -> dict[str, Estimate]:
    """Return COCO's average precision and recall of instance masks.

    Every argument has one entry for each image. An image with no instance has an empty list.

    Args:
        true_masks: Each image's true masks, as `[instances, height, width]` of 0 and 1.
        predicted_masks: Each image's predicted masks, of the same height and width.
        scores: The confidence of each predicted mask.
        true_labels: The class of each true mask. By default all masks are of one class.
        predicted_labels: The class of each predicted mask.
        crowd: True for each true mask that is a crowd, which need not be found.

    Returns:
        `ap`, `ap50`, `ap75`, `ap-small`, `ap-medium`, `ap-large`, `ar1`, `ar10`, `ar100`,
        `ar-small`, `ar-medium`, `ar-large` and `voc-ap50`, each with its 95% interval over images.
        A size that no true mask has is absent.

    Example:
        >>> truth, found = np.zeros((2, 1, 10, 10), bool)
        >>> truth[0, :, :5], found[0, :, :3] = True, True  # Their IoU is 0.6.
        >>> result = mask_average_precision([truth], [found], [[0.9]])
        >>> round(result["ap50"].value, 3), result["ap75"].value
        (1.0, 0.0)
    """
    return _average_precision(
        "mask",
        region=("true_masks", true_masks),
        predicted=("predicted_masks", predicted_masks),
        others=(scores, true_labels, predicted_labels, crowd),
    )


def box_average_precision(
    true_boxes: Sequence[ArrayLike],
    predicted_boxes: Sequence[ArrayLike],
    scores: Sequence[ArrayLike],
    *,
    true_labels: Sequence[ArrayLike] | None = None,
    predicted_labels: Sequence[ArrayLike] | None = None,
    crowd: Sequence[ArrayLike] | None = None,
) -> dict[str, Estimate]:
    """Return COCO's average precision and recall of boxes.

    Every argument has one entry for each image. An image with no instance has an empty list.

    Args:
        true_boxes: Each image's true boxes, as `[instances, 4]`: x, y, width and height in pixels.
            Convert boxes that are given by two corners.
        predicted_boxes: Each image's predicted boxes, in the same form.
        scores: The confidence of each predicted box.
        true_labels: The class of each true box. By default all boxes are of one class.
        predicted_labels: The class of each predicted box.
        crowd: True for each true box that is a crowd, which need not be found.

    Returns:
        The same scores as `mask_average_precision`.

    Example:
        >>> result = box_average_precision([[[0, 0, 10, 10]]], [[[0, 0, 10, 6]]], [[0.9]])
        >>> round(result["ap50"].value, 3), result["ap75"].value
        (1.0, 0.0)
    """
    return _average_precision(
        "box",
        region=("true_boxes", true_boxes),
        predicted=("predicted_boxes", predicted_boxes),
        others=(scores, true_labels, predicted_labels, crowd),
    )


def _average_precision(
    kind: str,
    region: tuple[str, object],
    predicted: tuple[str, object],
    others: tuple[object, object, object, object],
) -> dict[str, Estimate]:
    from .harness.metrics.detection.average_precision import score_segmentation
    from .harness.metrics.from_arrays.scenes import detection_tables

    scores, true_labels, labels, crowd = others
    tables = detection_tables(
        kind,
        {"region": region, "label": ("true_labels", true_labels), "crowd": ("crowd", crowd)},
        {"region": predicted, "label": ("predicted_labels", labels), "score": ("scores", scores)},
    )
    return {
        name.removeprefix(f"{kind}/"): estimate
        for name, estimate in score_segmentation(*tables).metrics.items()
        if name.startswith(f"{kind}/")
    }


def tracking(
    truth: ArrayLike | Sequence[ArrayLike], predictions: ArrayLike | Sequence[ArrayLike]
) -> dict[str, Estimate]:
    """Return HOTA, IDF1 and MOTA of tracked boxes, as TrackEval computes them.

    Args:
        truth: One clip's `[boxes, 6]` rows of frame, id, x, y, width and height, or a list of
            clips. These are MOTChallenge's first six columns. Every row is a person to follow.
        predictions: The tracker's rows, in the same form. Its ids need not be the truth's.

    Returns:
        `hota`, `deta`, `assa`, `idf1`, `mota` and the number of identity `switches`. Their 95%
        intervals are over clips, or over people if there are fewer than five clips.

    Example:
        >>> truth = [[frame, 1, 0, 0, 10, 20] for frame in range(4)]
        >>> tracks = [[frame, 7 if frame < 3 else 8, 0, 0, 10, 20] for frame in range(4)]
        >>> result = tracking(truth, tracks)
        >>> result["idf1"].value, result["switches"].value
        (0.75, 1.0)
    """
    from .harness.metrics.from_arrays.scenes import track_tables
    from .harness.metrics.tracking.hota_mota_idf1 import score_tracking

    return score_tracking(*track_tables(truth, predictions)).metrics


def interval(
    correct: ArrayLike, subjects: ArrayLike, *, weights: ArrayLike | None = None
) -> Estimate:
    """Return the mean of some trials, with its 95% interval.

    One person's trials are not independent, so the interval treats the subjects as the sample.

    Args:
        correct: Each trial's result, from 0 (wrong) to 1 (right).
        subjects: Each trial's subject.
        weights: Each trial's weight in the mean. By default they are equal.

    Returns:
        The mean and its interval. With fewer than five subjects, `low` and `high` are None.

    Example:
        >>> rate = interval([1, 1, 1, 0] * 25, np.arange(100) // 2)
        >>> round(rate.low, 2), round(rate.value, 2), round(rate.high, 2)
        (0.65, 0.75, 0.83)
    """
    return _rates({"correct": correct}, subjects, weights).metrics["correct"]


def paired_difference(
    first: ArrayLike, second: ArrayLike, subjects: ArrayLike, *, weights: ArrayLike | None = None
) -> Difference:
    """Test whether one model is better than another on the same trials.

    Args:
        first: The first model's result in each trial, from 0 (wrong) to 1 (right).
        second: The second model's results, in the same order.
        subjects: Each trial's subject.
        weights: Each trial's weight in the mean. By default they are equal.

    Returns:
        The first mean minus the second, with its 95% interval and its p-value.

    Example:
        >>> gap = paired_difference([1, 1] * 20, [1, 0] * 20, np.arange(40) // 2)
        >>> round(gap.estimate.value, 2), gap.significant
        (0.5, True)
    """
    card = _rates({"first": first, "second": second}, subjects, weights)
    sides = [Paired.from_sums(card.sums[side][None]) for side in ("first", "second")]
    return difference(sides[0], sides[1])


def _rates(
    results: dict[str, ArrayLike], subjects: ArrayLike, weights: ArrayLike | None
) -> Scorecard:
    """Return a scorecard with the mean of each named array of results."""
    given = results if weights is None else results | {"weights": weights}
    arrays = {name: checks.numbers(a, name, "[trials]", (1,)) for name, a in given.items()}
    if len(sizes := {len(array) for array in arrays.values()}) > 1:
        raise GaitbenchError(f"These must have one value for each trial: {', '.join(arrays)}.")
    codes, names = checks.encode(checks.labels(subjects, "subjects", sizes.pop(), "trials"))
    shares = arrays.pop("weights", np.ones(len(codes))).astype(float)
    if (shares < 0).any() or not shares.any():
        raise GaitbenchError("Give some trials, with `weights` that are positive or zero.")
    card = Scorecard(names)
    for name, values in arrays.items():
        if values.min() < -1e-9 or values.max() > 1 + 1e-9:
            raise GaitbenchError(f"`{name}` must be from 0 to 1. Divide percentages by 100.")
        card.add_rate(name, values, shares, codes)
    return card
