"""The scorecard of tracking: HOTA, IDF1, MOTA and identity switches, on boxes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...arrays import Floats, Ints
from ...errors import GaitbenchError
from ...scenes import annotations
from ...scenes.frames import AnnotatedFrames
from ..scale import RATE, Scale, error_count
from ..scorecard import Scorecard
from ..statistics.bootstrap import Bootstrap, draw_counts
from ..statistics.intervals import FEWEST_SUBJECTS
from .matches import HOTA_OVERLAPS, ClipTracks, MatchedBoxes

Counts = dict[str, Floats]
"""Sums that add up over clips: `[rows]`, or `[rows, HOTA_OVERLAPS]`."""

_TITLES = {"hota": "HOTA", "deta": "DetA", "assa": "AssA", "idf1": "IDF1", "mota": "MOTA"}
_SCALES = {"mota": Scale(minimum=None), "switches": error_count("switches")}
_ASSIGNED = {"item": "int64", "identity": "str", "track": "str", "frames": "int64"}


def score_tracking(
    items: pd.DataFrame | None, truth: pd.DataFrame, predictions: pd.DataFrame
) -> Scorecard:
    """Score the people's tracks in the items' annotated frames. With no `items`, all count."""
    if items is not None:
        frames = AnnotatedFrames(items)
        truth, predictions = frames.keep(truth), frames.keep(predictions)
    if not len(annotations.people(truth)):
        raise GaitbenchError("The truth has no people to follow. Score clips that have tracks.")
    # Empty clips count too, so that every tracker is resampled over the same ones.
    clips = dict(_clips(truth, predictions, [] if items is None else items.index.tolist()))
    titles = {item: str(item if items is None else items.at[item, "name"]) for item in clips}
    people = [f"{titles[i]}/{who}" for i, clip in clips.items() for who in clip.identities]
    by_clip = [_count_clip(clip) for clip in clips.values()]
    totals = {name: np.concatenate([each[name] for each in by_clip]) for name in by_clip[0]}
    is_person = totals["true"] > 0

    if len(clips) >= FEWEST_SUBJECTS:
        card, widen = Scorecard(list(titles.values())), 1.0
        unit = np.repeat(np.arange(len(clips)), [len(each["true"]) for each in by_clip])
    else:
        # Errors come in pairs when two people swap tracks, which at worst doubles the variance.
        card, widen = Scorecard(people), float(np.sqrt(2))
        # Tracks that follow nobody go to each person in turn, so all models have the same units.
        unit = (np.where(is_person, is_person.cumsum(), (~is_person).cumsum()) - 1) % len(people)
        card.notes.append(
            f"With under {FEWEST_SUBJECTS} clips, the intervals resample people. "
            "They speak for this footage alone."
        )
    by_unit = {name: _by_unit(sums, unit, len(card.subjects)) for name, sums in totals.items()}
    _add_metrics(card, by_unit, widen)
    card.outcomes = {
        "probe": np.array(people),
        "set": np.full(len(people), "tracking"),
        "credit": totals["id_hits"][is_person] / totals["true"][is_person],
    }
    return card


def assign_tracks(truth: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    """Return IDF1's one-to-one match within each item: `item`, `identity`, `track`, `frames`.

    `frames` counts those in which the two boxes overlap by half. Whoever has none has no row.
    """
    rows = [
        (item, clip.identities[identity], clip.tracks[track], frames)
        for item, clip in _clips(truth, predictions)
        for identity, track, frames in zip(*clip.assignment(), strict=True)
    ]
    return pd.DataFrame(rows, columns=list(_ASSIGNED)).astype(_ASSIGNED)


def _clips(
    truth: pd.DataFrame, predictions: pd.DataFrame, items: Sequence[int] = ()
) -> Iterator[tuple[int, ClipTracks]]:
    predictions = predictions[predictions["label"] == annotations.PERSON]
    _check_identities(annotations.people(truth), "The truth")
    _check_identities(predictions, "The tracks")
    true, predicted = (rows.groupby("item").indices for rows in (truth, predictions))
    for item in sorted({*items, *np.union1d(truth["item"], predictions["item"]).tolist()}):
        yield (
            item,
            ClipTracks(truth.iloc[true.get(item, [])], predictions.iloc[predicted.get(item, [])]),
        )


def _check_identities(rows: pd.DataFrame, side: str) -> None:
    faulty = rows[(rows["identity"] == "") | rows.duplicated(["item", "frame", "identity"])]
    if len(faulty):
        item, frame, identity = faulty.iloc[0][["item", "frame", "identity"]]
        fault = f"two boxes of {identity}" if identity else "a box with no identity"
        raise GaitbenchError(
            f"{side}, frame {frame} of item {item}: there is {fault}. "
            "Give each person in a frame an identity of their own."
        )


def _count_clip(clip: ClipTracks) -> Counts:
    """Return one clip's counts, with a row for each identity and each track that follows nobody.

    A track's false boxes are counted in the row of the identity that it follows most.
    """
    people, tracks = clip.agreement.shape
    stray = ~clip.agreement.any(axis=0)
    follows = clip.agreement.argmax(axis=0) if people else np.zeros(tracks, np.int64)
    owner = np.where(stray, people + stray.cumsum() - 1, follows)
    owners = people + int(stray.sum())

    def count(rows: Ints, weights: Floats | Ints | None = None) -> Floats:
        return np.bincount(rows, weights, owners).astype(np.float64)

    predicted = count(owner, clip.track_lengths)
    identity, track, frames = clip.assignment()
    clear, hota = clip.clear_pairs(), clip.hota_pairs()
    levels = [hota.reaching(overlap) for overlap in HOTA_OVERLAPS]
    return {
        "true": count(np.arange(people), clip.identity_lengths),
        "id_hits": count(identity, frames),
        "id_false": predicted - count(owner[track], frames),
        "clear_hits": count(clear.identity),
        "clear_false": predicted - count(owner[clear.track]),
        "switches": count(_switched(clear)),
        "hota_hits": np.stack([count(p.identity) for p in levels], axis=1),
        "hota_false": np.stack([predicted - count(owner[p.track]) for p in levels], axis=1),
        "association": np.stack([count(p.identity, _association(clip, p)) for p in levels], axis=1),
    }


def _switched(pairs: MatchedBoxes) -> Ints:
    """Return the identity of each match whose track is not that identity's last, however old."""
    order = np.argsort(pairs.identity, kind="stable")
    identity, track = pairs.identity[order], pairs.track[order]
    return identity[np.flatnonzero((np.diff(identity) == 0) & (np.diff(track) != 0))]


def _association(clip: ClipTracks, pairs: MatchedBoxes) -> Floats:
    """Return, for each match, the frames its identity and track share over those either has."""
    keys = pairs.identity * len(clip.tracks) + pairs.track
    _, pair, counts = np.unique(keys, return_inverse=True, return_counts=True)
    either = clip.identity_lengths[pairs.identity] + clip.track_lengths[pairs.track] - counts[pair]
    return np.asarray(counts[pair] / either)


def _by_unit(sums: Floats, unit: Ints, units: int) -> Floats:
    totals = np.zeros((units, *sums.shape[1:]))
    np.add.at(totals, unit, sums)
    return totals


def _add_metrics(card: Scorecard, totals: Counts, widen: float) -> None:
    units = len(card.subjects)
    counts = np.vstack([np.ones(units), draw_counts(units).T])  # first, the data itself
    for name, values in _metrics({name: counts @ sums for name, sums in totals.items()}).items():
        span = units if name == "switches" else 1  # That is one switch in every unit.
        bootstrap = Bootstrap(float(values[0]), values[1:], units, span, widen)
        card.add_bootstrap(name, bootstrap, _SCALES.get(name, RATE))
    switches = card.metrics["switches"]
    if switches.low is not None and switches.high is not None:  # They come in whole numbers.
        low, high = float(np.floor(switches.low)), float(np.ceil(switches.high))
        card.metrics["switches"] = replace(switches, low=low, high=high)
    card.headline = ["hota", "idf1", "mota", "switches"]
    card.add_table("Tracking", [*_TITLES.values(), "switches"], {"boxes": [*_TITLES, "switches"]})


def _metrics(total: Counts) -> Counts:
    true = np.maximum(total["true"], 1)
    detection = total["hota_hits"] / (true[:, None] + total["hota_false"])
    association = total["association"] / np.maximum(total["hota_hits"], 1)
    return {
        "hota": np.sqrt(detection * association).mean(axis=1),
        "deta": detection.mean(axis=1),
        "assa": association.mean(axis=1),
        "idf1": 2 * total["id_hits"] / (true + total["id_hits"] + total["id_false"]),
        "mota": (total["clear_hits"] - total["clear_false"] - total["switches"]) / true,
        "switches": total["switches"],
    }
