"""The three ways of matching tracks to true identities in one clip, as TrackEval makes them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from ...arrays import Bools, Floats, Ints
from ...errors import GaitbenchError
from ...files.limits import TRACK_PAIRS
from ...scenes import annotations, masks

OVERLAP = 0.5
HOTA_OVERLAPS = np.arange(0.05, 0.99, 0.05)
_EPSILON = float(np.finfo(float).eps)
_CONTINUITY = 1000  # outweighs any gain in overlap


class _Frame(NamedTuple):
    """The identities and tracks in one frame, and the IoU of each pair."""

    identities: Ints
    tracks: Ints
    iou: Floats


class MatchedBoxes(NamedTuple):
    """Matched boxes, in the order of their frames."""

    identity: Ints
    track: Ints
    iou: Floats

    def reaching(self, overlap: float) -> "MatchedBoxes":
        kept = _reaches(self.iou, overlap)
        return MatchedBoxes(self.identity[kept], self.track[kept], self.iou[kept])


class ClipTracks:
    """One clip's people and tracks, without the predicted boxes that lie on a distractor."""

    def __init__(self, truth: pd.DataFrame, predictions: pd.DataFrame) -> None:
        if truth["crowd"].any():
            predictions = predictions[~_on_distractors(truth, predictions)]
        truth = annotations.people(truth)
        identity, self.identities = pd.factorize(truth["identity"], sort=True)
        track, self.tracks = pd.factorize(predictions["identity"], sort=True)
        if len(self.identities) * len(self.tracks) > TRACK_PAIRS:
            raise GaitbenchError(
                f"A clip has {len(self.identities):,} people and {len(self.tracks):,} tracks, "
                f"which is over the limit of {TRACK_PAIRS:,} pairs. Give each track one id in all "
                "its frames, or split the clip."
            )
        self.identity_lengths: Ints = np.bincount(identity)
        self.track_lengths: Ints = np.bincount(track)
        self._frames = [
            _Frame(identity[rows], track[columns], iou)
            for rows, columns, iou in _shared_frames(truth, predictions)
        ]
        self.agreement = self._sum_over_frames([f.iou >= OVERLAP for f in self._frames])

    def assignment(self) -> tuple[Ints, Ints, Ints]:
        """Return IDF1's one-to-one match: identities, their tracks, and the frames that agree."""
        identity, track = linear_sum_assignment(self.agreement, maximize=True)
        frames = self.agreement[identity, track].astype(np.int64)
        return identity[frames > 0], track[frames > 0], frames[frames > 0]

    def clear_pairs(self) -> MatchedBoxes:
        """Match frame by frame for MOTA, keeping the last frame's pairs while they overlap."""
        last, matched = np.full(len(self.identities), -1), []
        for frame in self._frames:
            kept = last[frame.identities, None] == frame.tracks
            rows, columns = _match(frame.iou, _CONTINUITY * kept)
            matched.append(pairs := _pairs(frame, rows, columns))
            last[:] = -1
            last[pairs.identity] = pairs.track
        return _join(matched)

    def hota_pairs(self) -> MatchedBoxes:
        """Match frame by frame for HOTA, favouring pairs that are aligned over the whole clip."""
        soft = self._sum_over_frames([_share(frame.iou) for frame in self._frames])
        alignment = soft / (self.identity_lengths[:, None] + self.track_lengths - soft)
        matched = []
        for frame in self._frames:
            gain = alignment[np.ix_(frame.identities, frame.tracks)] * frame.iou
            matched.append(_pairs(frame, *linear_sum_assignment(-gain)))
        return _join(matched)

    def _sum_over_frames(self, values: list[Floats] | list[Bools]) -> Floats:
        total = np.zeros((len(self.identities), len(self.tracks)))
        for frame, value in zip(self._frames, values, strict=True):
            total[np.ix_(frame.identities, frame.tracks)] += value
        return total


def _reaches(iou: Floats, overlap: float) -> Bools:
    return iou >= overlap - _EPSILON


def _on_distractors(truth: pd.DataFrame, predictions: pd.DataFrame) -> Bools:
    crowd, excused = truth["crowd"].to_numpy(), np.zeros(len(predictions), bool)
    for rows, columns, iou in _shared_frames(truth, predictions):
        true, predicted = _match(iou, 0)
        excused[columns[predicted]] = crowd[rows[true]]
    return excused


def _shared_frames(
    truth: pd.DataFrame, predictions: pd.DataFrame
) -> list[tuple[Ints, Ints, Floats]]:
    """Return the rows of each side, and their IoUs, for each frame in which both have a box."""
    true_boxes, boxes = annotations.boxes(truth), annotations.boxes(predictions)
    true, predicted = _by_frame(truth), _by_frame(predictions)
    return [
        (true[n], predicted[n], masks.box_iou(true_boxes[true[n]], boxes[predicted[n]]))
        for n in sorted(true.keys() & predicted.keys())
    ]


def _by_frame(rows: pd.DataFrame) -> dict[int, Ints]:
    frames = rows["frame"].to_numpy()
    order = np.argsort(frames, kind="stable")
    numbers, starts = np.unique(frames[order], return_index=True)
    return dict(zip(numbers.tolist(), np.split(order, starts)[1:], strict=True))


def _match(iou: Floats, bonus: Ints | int) -> tuple[Ints, Ints]:
    gain = np.where(_reaches(iou, OVERLAP), iou + bonus, 0)
    rows, columns = linear_sum_assignment(-gain)
    real = gain[rows, columns] > 0
    return rows[real], columns[real]


def _share(iou: Floats) -> Floats:
    """Return each pair's share of all the overlap that either of its boxes has."""
    rivals = iou.sum(axis=0) + iou.sum(axis=1, keepdims=True) - iou
    return np.asarray(np.divide(iou, rivals, out=np.zeros_like(iou), where=rivals > _EPSILON))


def _pairs(frame: _Frame, rows: Ints, columns: Ints) -> MatchedBoxes:
    return MatchedBoxes(frame.identities[rows], frame.tracks[columns], frame.iou[rows, columns])


def _join(matched: list[MatchedBoxes]) -> MatchedBoxes:
    none = MatchedBoxes(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
    return MatchedBoxes(*map(np.concatenate, zip(none, *matched, strict=True)))
