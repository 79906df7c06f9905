"""What the pieces of a metric's name mean: `rank1/cl` is rank-1 for the probes in a coat.

The built-in metrics are defined here. Other terms are stored with a result: its data set defines
the conditions, and a kind of protocol or a plug-in metric defines its own.
"""

import re
from collections.abc import Iterable

from ..entries import Entry

_METRICS = {
    "rank1": "the share of probes whose nearest gallery item is the right person",
    r"rank(\d+)": "the share of probes with the right person among their {} nearest gallery items",
    "rank1-enrolled": "rank1 over only the probes whose subject is in the gallery",
    "rank1-same-(.+)": "rank1 where the probe and the gallery have the same {}",
    "map": "mean average precision, which is high if all true matches come early",
    "minp": "mean inverse negative penalty: the precision at a probe's last true match",
    "eer": "equal error rate, at which false accepts are as common as false rejects",
    "tar-far-(.+)": "true accept rate, at a false accept rate of {}",
    "fnir-fpir-(.+)": "the share of enrolled probes that are missed, at a false alarm rate of {}",
    "accuracy": "the share of test samples that get the right class",
    "accuracy-unknown": "accuracy after training without the covariates",
    "gap": "accuracy minus accuracy-unknown",
    "precision": "the share of a class's predictions that are right, averaged over the classes",
    "recall": "the share of a class's samples that are found, averaged over the classes",
    "f1": "the harmonic mean of a class's precision and recall, averaged over the classes",
    "specificity": "the share of other samples that a class rejects, averaged over the classes",
    "false-discovery-rate": "one minus precision",
    "false-negative-rate": "one minus recall",
    "one-vs-rest-accuracy": "accuracy on 'this class or not', which is high even for guessing",
    "rank1-whole": "rank1 with the true masks, as if each person were alone",
    "rank1-visible": "rank1 with the visible part of the true masks",
    "rank1-segmented": "rank1 with the model's masks, each given to the right person",
    "rank1-tracked": "rank1 with the model's masks and tracks",
    "loss": "the points of rank1 that one cause takes away",
    "missed": "the share of people who get no track",
    "missed-gallery": "the share of gallery walks that give no usable mask",
    "mask": "scored by the overlap of masks",
    "box": "scored by the overlap of boxes",
    "hota": "higher order tracking accuracy, for finding people and for following them",
    "deta": "detection accuracy: how well people are found in each frame",
    "assa": "association accuracy: how well a track keeps to one person",
    "idf1": "the F1 score of the boxes that have the right identity",
    "mota": "one minus the errors for each true box: misses, false boxes and switches",
    "switches": "the number of times that a person's track changes",
    "count/accuracy": "the share of frames in which the number of people is right",
    "count/mae": "the mean error in the number of people in a frame",
}
_DETECTION = {
    "ap": "average precision, over overlaps (IoU) from 0.5 to 0.95",
    r"ap(\d+)": "average precision at an overlap (IoU) of 0.{}",
    "ap-(.+)": "ap for {} people",
    r"ar(\d+)": "average recall, with at most {} detections in an image",
    "ar-(.+)": "average recall for {} people",
    "voc-ap50": "Pascal VOC's average precision, with 11 levels of recall",
}
_MEAN = {"mean": "the mean of the probe sets"}


def explain(entries: Iterable[Entry], metrics: Iterable[str]) -> dict[str, str]:
    """Return the meaning of each term in some metrics' names, which are of one board's entries.

    The metrics come before the conditions. A term that nobody has defined is left out.
    """
    newest = max(entries, key=lambda entry: entry.first.created)
    stored = {term: text for table in newest.tables for term, text in table.terms.items()}
    heads: dict[str, str | None] = {}
    labels: dict[str, str | None] = {}
    for name in metrics:
        head, *rest = [name] if name in _METRICS else name.split("/")
        heads[head] = stored.get(head) or _look_up(_METRICS, head)
        known = _DETECTION if head in ("mask", "box") else _MEAN
        labels |= {label: stored.get(label) or _look_up(known, label) for label in rest}
    return {term: text for term, text in (heads | labels).items() if text}


def _look_up(patterns: dict[str, str], term: str) -> str | None:
    for pattern, text in patterns.items():
        if found := re.fullmatch(pattern, term):
            return text.format(*found.groups())
    return None


def glossary_text(terms: dict[str, str]) -> str:
    """Return the terms as sentences, such as `cl: in a coat.`"""
    return " ".join(f"{term}: {text}." for term, text in terms.items())
