"""Giving predictions the true identities, so that each person's walk can be cut from them."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from ...scenes import annotations, masks
from .hota_mota_idf1 import assign_tracks

LEAST_OVERLAP = 0.1


def by_track(truth: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    """Give each person one whole track, by IDF1's match. Its switches stay in it."""
    assigned = assign_tracks(truth, predictions)[["item", "identity", "track"]]
    return predictions.rename(columns={"identity": "track"}).merge(assigned, on=["item", "track"])


def by_size(people: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    """Give the only person of each clip the largest mask of each frame, whatever its track."""
    largest = predictions.sort_values("area", kind="stable").groupby(["item", "frame"]).tail(1)
    return largest.drop(columns="identity").merge(people[["item", "identity"]], on="item")


def by_frame(items: pd.DataFrame, truth: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    """Match masks one to one in each frame alone, as a tracker that never switched would."""
    truth = annotations.people(truth)
    truth = truth[truth["mask"].notna()]
    true_masks, found_masks = truth["mask"].to_numpy(), predictions["mask"].to_numpy()
    sizes = dict(zip(items.index, items[["height", "width"]].to_numpy().tolist(), strict=True))
    present = truth.groupby(["item", "frame"]).indices
    people, rows = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    for place, found in predictions.groupby(["item", "frame"]).indices.items():
        if (true := present.get(place)) is not None:
            size = sizes[place[0]]  # type: ignore[index]
            overlaps = masks.mask_iou(true_masks[true].tolist(), found_masks[found].tolist(), *size)
            person, mask = linear_sum_assignment(overlaps, maximize=True)
            kept = overlaps[person, mask] >= LEAST_OVERLAP
            people.append(true[person[kept]])
            rows.append(found[mask[kept]])
    identities = truth["identity"].to_numpy()[np.concatenate(people)]
    return predictions.iloc[np.concatenate(rows)].assign(identity=identities)
