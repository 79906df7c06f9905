"""Bone lengths and limb angles of 3D joints, projected by LDA to tell the training people apart.

The lengths measure the body, and the angles measure how it moves. Use only one of the two to see
how much of a score comes from each.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gaitbench import GaitbenchError, Recognizer, TrainingSet, Walk
from gaitbench.submissions.shared.settings import validated

LIMBS = [
    (f"{side}_{start}", f"{side}_{end}")
    for side in ("left", "right")
    for start, end in [
        ("shoulder", "elbow"),
        ("elbow", "wrist"),
        ("shoulder", "hip"),
        ("hip", "knee"),
        ("knee", "ankle"),
    ]
]
BONES = [*LIMBS, ("left_shoulder", "right_shoulder"), ("left_hip", "right_hip")]
PERCENTILES = [10, 50, 90]

Features = Literal["lengths", "angles", "both"]


@dataclass(frozen=True)
class Settings:
    features: Features
    shrinkage: Annotated[float, Field(gt=0, le=1)]
    """How far LDA shrinks the covariance towards the identity matrix."""


def bone_vectors(walk: Walk) -> np.ndarray:
    """Return each bone from its start to its end, `[frames, bones, 3]`."""
    joints = dict(zip(walk.joints3d_names, walk.joints3d.transpose(1, 0, 2), strict=True))
    if missing := sorted({name for bone in BONES for name in bone} - joints.keys()):
        raise GaitbenchError(
            f"skeleton-lda needs a joint named {missing[0]}. Add the data again with --joints."
        )
    return np.stack([joints[end] - joints[start] for start, end in BONES], axis=1)


def describe(walk: Walk, features: Features) -> np.ndarray:
    """Return numbers that don't depend on where the walker is, or on which way they face."""
    bones = bone_vectors(walk)
    bones = bones[np.isfinite(bones).all(axis=(1, 2))]
    lengths = np.linalg.norm(bones, axis=2)
    directions = bones / np.maximum(lengths[..., None], 1e-6)
    first, second = np.transpose(list(combinations(range(len(BONES)), 2)))
    angles = np.arccos((directions[:, first] * directions[:, second]).sum(axis=2).clip(-1, 1))
    # A median ignores the frames in which the sensor lost a limb.
    parts = {
        "lengths": np.median(lengths, axis=0),
        "angles": np.percentile(angles, PERCENTILES, axis=0).ravel(),
    }
    return np.concatenate([part for name, part in parts.items() if features in (name, "both")])


class SkeletonLda(Recognizer):
    name = "skeleton-lda"
    needs = {"gpus": 0}
    inputs = ["joints3d"]
    metric = "cosine"
    test_parameters = ["metric"]

    def __init__(self, features: Features = "both", shrinkage: float = 0.3) -> None:
        self.settings = validated(Settings(features, shrinkage))

    def fit(self, train: TrainingSet) -> None:
        if not 1 < len(train.classes) < len(train):
            raise GaitbenchError(
                f"skeleton-lda was given {len(train)} training walks of {len(train.classes)} "
                "classes. LDA needs two classes, and more walks than classes."
            )
        rows = [describe(walk, self.settings.features) for walk in train]
        lda = LinearDiscriminantAnalysis("eigen", self.settings.shrinkage)
        self.projection = make_pipeline(StandardScaler(), lda).fit(rows, train.targets)

    def embed(self, walk: Walk) -> np.ndarray:
        return self.projection.transform([describe(walk, self.settings.features)])[0]
