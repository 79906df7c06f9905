"""What some walks or scenes hold: their form, and a fingerprint of each input that is read."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ..harness.arrays import Ints, Pixels
from ..harness.data import fingerprints
from ..harness.scenes import annotations

if TYPE_CHECKING:
    from ..harness.scenes.store.scene_set import SceneSet


@dataclass(frozen=True)
class Content:
    """The content of some rows of a data set's table. It is empty where only labels are known.

    Attributes:
        form: The form of each input that is read, from `harness.data.forms`.
        fingerprints: For each input, `[rows, bytes]`.
        frames: Each row's number of frames, if that differs from the table's.
    """

    form: tuple[str, ...] = ()
    fingerprints: dict[str, Pixels] = field(default_factory=dict)
    frames: list[int] | None = None


def of_scenes(scenes: "SceneSet", items: Ints) -> Pixels:
    """Fingerprint each item's files, its annotated frames, and its truth in any order."""
    truth = scenes.truth(items.tolist())
    texts = annotations.as_text(truth.drop(columns="item")).to_numpy()
    places, listed = truth.groupby("item").indices, scenes.items.iloc[items]
    return fingerprints.as_rows(
        [
            fingerprints.exact_fingerprint(
                digest,
                None if annotated is None else np.asarray(annotated).tolist(),
                sorted(texts[places.get(item, [])].tolist()),
            )
            for item, digest, annotated in listed[["digest", "annotated"]].itertuples()
        ]
    )
