"""Energy images, reduced by PCA and then projected by LDA to tell the training classes apart."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

from gaitbench import GaitbenchError, Recognizer, TrainingSet, Walk
from gaitbench.submissions.shared.settings import validated


@dataclass(frozen=True)
class Settings:
    components: PositiveInt
    shrinkage: Annotated[float, Field(gt=0, le=1)]
    """How far LDA shrinks the covariance towards the identity matrix.

    Without shrinkage, the covariance is singular when each class has only a few walks.
    """
    lda: bool


class PcaLda(Recognizer):
    name = "pca-lda"
    needs = {"gpus": 0}
    paper = "Han and Bhanu 2006, Individual Recognition Using Gait Energy Image"
    batch_size = 256
    test_parameters = ["metric"]

    def __init__(self, components: int = 150, shrinkage: float = 0.1, lda: bool = True) -> None:
        self.settings = validated(Settings(components, shrinkage, lda))

    def fit(self, train: TrainingSet) -> None:
        images = np.stack([walk.part(walk.train_frames).gei.ravel() for walk in train])
        classes = len(train.classes)
        if self.settings.lda and not 1 < classes < len(train):
            raise GaitbenchError(
                f"pca-lda was given {len(train)} training walks of {classes} classes. LDA needs "
                "two classes, and more walks than classes. For PCA alone, add: --set lda=False"
            )
        stages = [PCA(min(self.settings.components, *images.shape), svd_solver="randomized")]
        if self.settings.lda:
            stages.append(LinearDiscriminantAnalysis("eigen", self.settings.shrinkage))
        with warnings.catch_warnings():
            # A class with one walk adds nothing to the covariance. That needs no warning.
            warnings.filterwarnings("ignore", "Only one sample available")
            self.projection = make_pipeline(*stages).fit(images, train.targets)

    def embed_batch(self, walks: Sequence[Walk]) -> np.ndarray:
        return self.projection.transform(np.stack([walk.gei.ravel() for walk in walks]))
